// The virtual GPU's library: as much of the CUDA runtime and driver as PyTorch calls.
//
// It is loaded before PyTorch, so its functions take the place of the real ones. They keep CUDA's
// names and signatures, with plain types for CUDA's. Nothing runs here: shim/agent/virtual/
// computes.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

// Those of cudaError_t's values that are given.
enum status {
	STATUS_OK = 0,
	STATUS_INVALID_VALUE = 1,
	STATUS_NO_MEMORY = 2,
	STATUS_FORKED = 3,
	STATUS_NO_DEVICE = 100,
	STATUS_INVALID_DEVICE = 101,
	STATUS_ILLEGAL_ADDRESS = 700,
	STATUS_ASSERTION = 710,
	STATUS_MISALIGNED = 716,
	STATUS_UNMODELLED = 801,
	STATUS_CAPTURING = 900,
};

enum {
	DEVICES = 2,
	// Memory is handed out in these, as CUDA's driver does.
	PAGE_BITS = 21,
	PAGES = 1 << 16,
	// In `owners`, a page of pinned host memory. A device's pages have its number plus one.
	OWNER_HOST = 0xff,
};

#define ARENA_BYTES ((size_t)PAGES << PAGE_BITS)
#define DEVICE_BYTES (ARENA_BYTES / DEVICES)

// What the agent reads and writes. shim/agent/virtual/runtime.py mirrors it.
struct virtual_gpu {
	// Device addresses begin here, and fault on the host. Their bytes lie ARENA_BYTES further.
	char *arena;
	// The first fault of a kernel. As on a GPU it is sticky: every later wait or copy fails.
	int32_t fault;
	int32_t version; // of CUDA, as 13000
	// The number of the CUDA graph that is being recorded; or 0.
	int64_t recording;
	// What was last asked for that is not modelled, in words; or NULL.
	const char *unmodelled;
	int (*replay)(int64_t graph);
	uint8_t owners[PAGES];
};

extern EXPORT struct virtual_gpu diverge_virtual_gpu;

// Returns `status`, and keeps it for cudaGetLastError().
int status_note(int status);
// For a call that needs a working device.
int status_of_device(void);
int device_current(void);
bool stream_is_recording(const void *stream);
