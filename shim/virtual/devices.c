// The devices, what they say of themselves, and their errors.
#include "virtual.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NO_KERNELS "the virtual GPU does not model kernels written in CUDA C++"
#define NO_CALL "the virtual GPU does not model one of the CUDA runtime's calls"

struct virtual_gpu diverge_virtual_gpu;
// The process that first asked for the devices. As with a real driver, its forks cannot use them.
static pid_t owner;
static _Thread_local int last_status;
static _Thread_local int current;

int status_note(int status)
{
	if (status)
		last_status = status;
	return status;
}

int status_of_device(void)
{
	return status_note(owner && owner != getpid() ? STATUS_FORKED : diverge_virtual_gpu.fault);
}

int device_current(void)
{
	return current;
}

EXPORT int cudaPeekAtLastError(void)
{
	return diverge_virtual_gpu.fault ? diverge_virtual_gpu.fault : last_status;
}

EXPORT int cudaGetLastError(void)
{
	int status = cudaPeekAtLastError();
	last_status = STATUS_OK;
	return status;
}

// A call that is missing here reaches the real runtime, which fails for want of a driver.
EXPORT const char *cudaGetErrorString(int status)
{
	switch (status) {
	case STATUS_OK:
		return "no error";
	case STATUS_INVALID_VALUE:
		return "invalid argument";
	case STATUS_NO_MEMORY:
		return "out of memory";
	case STATUS_FORKED:
		return "initialization error";
	case STATUS_NO_DEVICE:
		return "no CUDA-capable device is detected";
	case STATUS_INVALID_DEVICE:
		return "invalid device ordinal";
	case STATUS_ILLEGAL_ADDRESS:
		return "an illegal memory access was encountered";
	case STATUS_ASSERTION:
		return "device-side assert triggered";
	case STATUS_MISALIGNED:
		return "misaligned address";
	case STATUS_CAPTURING:
		return "operation not permitted when stream is capturing";
	case STATUS_UNMODELLED:
		return NO_KERNELS;
	default:
		diverge_virtual_gpu.unmodelled = NO_CALL;
		return NO_CALL;
	}
}

static int count_visible(void)
{
	const char *visible = getenv("CUDA_VISIBLE_DEVICES");
	if (!visible)
		return DEVICES;
	return !*visible || *visible == '-' ? 0 : strchr(visible, ',') ? DEVICES : 1;
}

EXPORT int cudaGetDeviceCount(int *ret)
{
	static int count = -1;
	owner = owner ? owner : getpid();
	count = count < 0 ? count_visible() : count;
	*ret = count;
	return status_note(count ? STATUS_OK : STATUS_NO_DEVICE);
}

EXPORT int cudaGetDevice(int *ret)
{
	*ret = current;
	return STATUS_OK;
}

EXPORT int cudaSetDevice(int device)
{
	int count;
	cudaGetDeviceCount(&count);
	if (device < 0 || device >= count)
		return status_note(STATUS_INVALID_DEVICE);
	current = device;
	return STATUS_OK;
}

// An H100's, by their offsets in the struct cudaDeviceProp of CUDA 12 and of CUDA 13. Those of type
// size_t fit in their low half.
static const struct property {
	size_t offsets[2];
	int32_t value;
} properties[] = {
	{ { 296, 296 }, 48 << 10 },  // sharedMemPerBlock
	{ { 304, 304 }, 65536 },     // regsPerBlock
	{ { 308, 308 }, 32 },	     // warpSize
	{ { 320, 320 }, 1024 },	     // maxThreadsPerBlock
	{ { 360, 360 }, 9 },	     // major
	{ { 388, 384 }, 132 },	     // multiProcessorCount
	{ { 612, 592 }, 5120 },	     // memoryBusWidth
	{ { 616, 596 }, 50 << 20 },  // l2CacheSize
	{ { 624, 604 }, 2048 },	     // maxThreadsPerMultiProcessor
	{ { 640, 624 }, 228 << 10 }, // sharedMemPerMultiprocessor
	{ { 648, 632 }, 65536 },     // regsPerMultiprocessor
	{ { 696, 672 }, 227 << 10 }, // sharedMemPerBlockOptin
	{ { 712, 688 }, 32 },	     // maxBlocksPerMultiProcessor
};

enum {
	OFFSET_OF_MEMORY = 288,
	SMALLER_PROPERTIES_BYTES = 1008,
};

static int describe(char *ret, bool is_13)
{
	static const char name[] = "Virtual H100";
	const size_t bytes = DEVICE_BYTES;
	memset(ret, 0, SMALLER_PROPERTIES_BYTES);
	memcpy(ret, name, sizeof(name));
	memcpy(ret + OFFSET_OF_MEMORY, &bytes, sizeof(bytes));
	for (size_t i = 0; i < sizeof(properties) / sizeof(*properties); i++)
		memcpy(ret + properties[i].offsets[is_13], &properties[i].value, sizeof(int32_t));
	return STATUS_OK;
}

EXPORT int cudaGetDeviceProperties_v2(char *ret, int device)
{
	return describe(ret, false);
}

EXPORT int cudaGetDeviceProperties(char *ret, int device)
{
	return describe(ret, true);
}

EXPORT int cudaDeviceGetAttribute(int *ret, int attribute, int device)
{
	enum {
		CLOCK_KHZ = 13,
		MEMORY_CLOCK_KHZ = 36
	};
	*ret = attribute == CLOCK_KHZ ? 1980000 : 2619000;
	return status_note(attribute == CLOCK_KHZ || attribute == MEMORY_CLOCK_KHZ ? STATUS_OK
										   : -1);
}

EXPORT int cudaDriverGetVersion(int *ret)
{
	*ret = diverge_virtual_gpu.version;
	return STATUS_OK;
}

EXPORT int cudaRuntimeGetVersion(int *ret)
{
	return cudaDriverGetVersion(ret);
}

EXPORT int cudaDeviceCanAccessPeer(int *ret, int device, int peer)
{
	*ret = 0;
	return STATUS_OK;
}

// These take more arguments. An op that the agent has not taken over must not pass for done.
EXPORT int cudaLaunchKernel(void)
{
	diverge_virtual_gpu.unmodelled = NO_KERNELS;
	return status_note(STATUS_UNMODELLED);
}

EXPORT int __cudaLaunchKernel(void) // NOLINT(bugprone-reserved-identifier)
{
	return cudaLaunchKernel();
}

EXPORT int cudaLaunchKernelExC(void)
{
	return cudaLaunchKernel();
}

// PyTorch finds these two by opening libcuda.so.1, which is this library's soname.
EXPORT int cuDevicePrimaryCtxGetState(int device, unsigned *flags_ret, int *active_ret)
{
	*flags_ret = 0;
	*active_ret = 1;
	return STATUS_OK;
}

EXPORT int cuCtxGetCurrent(void **ret)
{
	*ret = &diverge_virtual_gpu;
	return STATUS_OK;
}
