// Streams, events and CUDA graphs. Work is done as it is given, so nothing is ever waited for.
#include "virtual.h"

#include <stdlib.h>
#include <time.h>

// A stream or an event. A stream joins a recording by waiting for an event that is part of it.
struct handle {
	int64_t graph; // that it last helped to record
	int priority;
	double time_ms;
};

enum {
	// The default streams are small numbers.
	LEAST_HANDLE = 3,
};

static int64_t graph_of(const struct handle *handle)
{
	bool records =
		(uintptr_t)handle >= LEAST_HANDLE && handle->graph == diverge_virtual_gpu.recording;
	return records ? handle->graph : 0;
}

bool stream_is_recording(const void *stream)
{
	return graph_of(stream);
}

EXPORT int cudaStreamCreateWithPriority(struct handle **ret, unsigned flags, int priority)
{
	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return status_note(STATUS_NO_MEMORY);
	(*ret)->priority = priority;
	return STATUS_OK;
}

EXPORT int cudaStreamGetPriority(const struct handle *stream, int *ret)
{
	*ret = (uintptr_t)stream < LEAST_HANDLE ? 0 : stream->priority;
	return STATUS_OK;
}

EXPORT int cudaDeviceGetStreamPriorityRange(int *least_ret, int *greatest_ret)
{
	*least_ret = 0;
	*greatest_ret = -5;
	return STATUS_OK;
}

EXPORT int cudaStreamSynchronize(const struct handle *stream)
{
	return graph_of(stream) ? status_note(STATUS_CAPTURING) : status_of_device();
}

EXPORT int cudaStreamQuery(const struct handle *stream)
{
	return cudaStreamSynchronize(stream);
}

EXPORT int cudaDeviceSynchronize(void)
{
	return diverge_virtual_gpu.recording ? status_note(STATUS_CAPTURING) : status_of_device();
}

EXPORT int cudaEventCreateWithFlags(struct handle **ret, unsigned flags)
{
	return cudaStreamCreateWithPriority(ret, flags, 0);
}

EXPORT int cudaEventDestroy(struct handle *event)
{
	free(event);
	return STATUS_OK;
}

EXPORT int cudaEventRecord(struct handle *event, const struct handle *stream)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	event->time_ms = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
	event->graph = graph_of(stream);
	return status_of_device();
}

EXPORT int cudaEventRecordWithFlags(struct handle *event, const struct handle *stream,
				    unsigned flags)
{
	return cudaEventRecord(event, stream);
}

EXPORT int cudaStreamWaitEvent(struct handle *stream, const struct handle *event, unsigned flags)
{
	if (graph_of(event) && (uintptr_t)stream >= LEAST_HANDLE)
		stream->graph = event->graph;
	return status_of_device();
}

EXPORT int cudaEventSynchronize(const struct handle *event)
{
	return status_of_device();
}

EXPORT int cudaEventQuery(const struct handle *event)
{
	return status_of_device();
}

EXPORT int cudaEventElapsedTime(float *ret, const struct handle *start, const struct handle *end)
{
	*ret = (float)(end->time_ms - start->time_ms);
	return STATUS_OK;
}

EXPORT int cudaEventElapsedTime_v2(float *ret, const struct handle *start, const struct handle *end)
{
	return cudaEventElapsedTime(ret, start, end);
}

// A graph, and what is instantiated from it, is only its number. The agent keeps its work.
EXPORT int cudaStreamBeginCapture(struct handle *stream, int mode)
{
	static int64_t graphs;
	if (diverge_virtual_gpu.recording || (uintptr_t)stream < LEAST_HANDLE)
		return status_note(STATUS_CAPTURING);
	diverge_virtual_gpu.recording = stream->graph = ++graphs;
	return STATUS_OK;
}

EXPORT int cudaStreamEndCapture(const struct handle *stream, int64_t *ret)
{
	*ret = graph_of(stream);
	diverge_virtual_gpu.recording = 0;
	return status_note(*ret ? STATUS_OK : STATUS_INVALID_VALUE);
}

EXPORT int cudaStreamIsCapturing(const struct handle *stream, int *ret)
{
	*ret = stream_is_recording(stream);
	return STATUS_OK;
}

// Further arguments ask for the nodes so far, and there are none to give.
EXPORT int cudaStreamGetCaptureInfo(const struct handle *stream, int *status_ret, int64_t *id_ret,
				    int64_t *graph_ret)
{
	if (id_ret)
		*id_ret = graph_of(stream);
	if (graph_ret)
		*graph_ret = graph_of(stream);
	return cudaStreamIsCapturing(stream, status_ret);
}

EXPORT int cudaStreamGetCaptureInfo_v2(const struct handle *stream, int *status_ret,
				       int64_t *id_ret, int64_t *graph_ret)
{
	return cudaStreamGetCaptureInfo(stream, status_ret, id_ret, graph_ret);
}

EXPORT int cudaThreadExchangeStreamCaptureMode(const int *mode)
{
	return STATUS_OK;
}

// PyTorch asks only so as to warn of an empty graph.
EXPORT int cudaGraphGetNodes(int64_t graph, void *nodes, size_t *count_ret)
{
	*count_ret = 1;
	return STATUS_OK;
}

EXPORT int cudaGraphInstantiateWithFlags(int64_t *ret, int64_t graph, uint64_t flags)
{
	*ret = graph;
	return STATUS_OK;
}

EXPORT int cudaGraphLaunch(int64_t graph, const struct handle *stream)
{
	return status_note(diverge_virtual_gpu.replay(graph));
}

EXPORT int cudaGraphDestroy(int64_t graph)
{
	return STATUS_OK;
}

EXPORT int cudaGraphExecDestroy(int64_t graph)
{
	return STATUS_OK;
}
