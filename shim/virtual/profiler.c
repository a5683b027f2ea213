// CUPTI, through which PyTorch's profiler watches a device. The real one crashes on this driver.
// With these it warns, and records the host alone.
#include "virtual.h"

enum {
	CUPTI_NOT_INITIALIZED = 15,
};

#define REFUSED(name)                                                                              \
	EXPORT int name(void)                                                                      \
	{                                                                                          \
		return CUPTI_NOT_INITIALIZED;                                                      \
	}

REFUSED(cuptiActivityDisable)
REFUSED(cuptiActivityEnable)
REFUSED(cuptiActivityEnableCudaEventDeviceTimestamps)
REFUSED(cuptiActivityEnableDriverApi)
REFUSED(cuptiActivityEnableRuntimeApi)
REFUSED(cuptiActivityFlushAll)
REFUSED(cuptiActivityPopExternalCorrelationId)
REFUSED(cuptiActivityPushExternalCorrelationId)
REFUSED(cuptiActivityRegisterCallbacks)
REFUSED(cuptiActivityRegisterTimestampCallback)
REFUSED(cuptiActivitySetAttribute)
REFUSED(cuptiEnableCallback)
REFUSED(cuptiEnableDomain)
REFUSED(cuptiFinalize)
REFUSED(cuptiGetVersion)
REFUSED(cuptiSubscribe)
REFUSED(cuptiUnsubscribe)

EXPORT int cudaProfilerStart(void)
{
	return STATUS_OK;
}

EXPORT int cudaProfilerStop(void)
{
	return STATUS_OK;
}

EXPORT int cuptiGetResultString(int result, const char **ret)
{
	*ret = "the virtual GPU has no profiler";
	return 0;
}
