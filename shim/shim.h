// The library that the agent loads into the script's process, and the layout of what diverge
// reads from that process. The shim is a guest: it never aborts or prints, and it finds libtorch's
// C functions at run time, so one build serves every PyTorch.
//
// agent/native.py declares the same functions and constants for ctypes.
#pragma once

#include <stdint.h>

#define SHIM_EXPORT __attribute__((visibility("default")))

enum {
	SHIM_ABI = 4,
	SHIM_MAX_DIMS = 64,
};

// A tensor in host memory.
struct shim_tensor {
	uint64_t data;
	int32_t dtype; // c10::ScalarType
	int32_t n_dims;
	int64_t sizes[SHIM_MAX_DIMS];
	int64_t strides[SHIM_MAX_DIMS];
	void *handle; // keeps the memory alive
};

enum shim_event {
	SHIM_BEGIN, // a real pass starts; the items are the addresses of its C++ kernels
	SHIM_ENTER, // launch `index` comes next
	SHIM_LEAVE, // checkpoint `index` is reached; the items are its buffers, as shim_tensors
	SHIM_END,
};

// Why the process is at diverge_marker().
struct shim_stop {
	int64_t event;
	int64_t index;
	int64_t n_items;
	uint64_t items; // the address of an array of addresses
};

// Where one tap of a twin stores its value.
enum shim_tap_kind {
	SHIM_TAP_FLOAT32,
	SHIM_TAP_FLOAT64,
	SHIM_TAP_INT64,
	SHIM_TAP_BOOL,
};

struct shim_tap {
	void *data; // NULL turns the tap off. tap.hpp relies on this being first, and on the size.
	uint8_t *seen; // set to 1 for each element stored
	int64_t count;
	int64_t kind;
	int64_t misplaced; // stores dropped because their index lay outside the value
};

// The element at which a kernel's debug build stops: one that a tap meets, or one in memory.
struct shim_trap {
	int64_t slot; // the tap, or -1. trap.hpp relies on this being first.
	int64_t index;
	const uint8_t *watched; // or NULL
	int64_t size;
	uint8_t last[16]; // the bytes that were last seen there
	int64_t stop_at;  // which meeting calls the marker, from 1; 0 for none
	int64_t hits;
	int64_t lane; // of the latest meeting; -1 if that is not known
	double value; // that the tap last had
};

// Memory between two margins that nothing may touch.
struct shim_fence {
	uint8_t *data;
	int64_t size;
	int64_t strayed; // 0, 1 for a read, or 2 for a write
	int64_t offset;	 // from `data`, of a byte that was touched
	uint8_t *mapping;
	int64_t length;
};

// How a worker ended. But for the first, it is the worker's exit status.
enum shim_ending {
	SHIM_PARKED = 100,
	SHIM_DIED,
	SHIM_TIMED_OUT,
	SHIM_WROTE,
	SHIM_USED_DESCRIPTOR,
	SHIM_CONNECTED,
	SHIM_SIGNALLED,
	SHIM_STARTED, // a process
	SHIM_WAITED,
	SHIM_TOUCHED_SHARED,
	SHIM_CALLED_SYSTEM, // in any other way that is not known to be harmless
};

SHIM_EXPORT int diverge_abi(void);
// Lets `ancestor` and its children trace this process where Yama restricts ptrace.
SHIM_EXPORT void diverge_allow_tracing(int ancestor);

// Finds libtorch, which must be loaded already. Returns NULL, or the name of what is missing.
SHIM_EXPORT const char *diverge_bind(void);
// Takes over an AtenTensorHandle. A device tensor is copied to the host. NULL if libtorch refuses.
SHIM_EXPORT struct shim_tensor *diverge_describe(void *handle);
SHIM_EXPORT void diverge_release(struct shim_tensor *tensor);

// Fills in diverge_current_stop and calls diverge_marker(), where the debugger has a breakpoint.
SHIM_EXPORT void diverge_stop(int64_t event, int64_t index, int64_t n_items, const uint64_t *items);
SHIM_EXPORT void diverge_marker(void);
SHIM_EXPORT extern struct shim_stop diverge_current_stop;

// Twins find their taps and the graph's symbolic sizes here, so that no address or size is
// compiled into them and their arguments are those of the real kernel.
SHIM_EXPORT void diverge_use_taps(struct shim_tap *taps, const int64_t *sizes);
SHIM_EXPORT extern struct shim_tap *diverge_taps;
SHIM_EXPORT extern const int64_t *diverge_sizes;
SHIM_EXPORT void diverge_tap_real(int64_t slot, int64_t index, double value);
SHIM_EXPORT void diverge_tap_integer(int64_t slot, int64_t index, int64_t value);

// Maps `size` bytes that end, or else begin, just at a margin. Returns 0 if there is no room.
SHIM_EXPORT int diverge_fence_init(struct shim_fence *fence, int64_t size, int at_end);
SHIM_EXPORT void diverge_fence_deinit(struct shim_fence *fence);
// Until it is called with no fences, an access to a margin is noted, and then let through.
SHIM_EXPORT void diverge_watch_fences(struct shim_fence *fences, int64_t count);

SHIM_EXPORT extern struct shim_trap diverge_trap;
SHIM_EXPORT void diverge_trap_tap(int64_t index, int64_t lane, double value);
// Follows each store. `start` is where a vector's first lane went, or NULL.
SHIM_EXPORT void diverge_trap_store(const void *start);

// Ends the calling thread's idle OpenMP threads, which start again when they are needed. With GNU's
// runtime, a fork's first parallel region would wait for them for ever.
SHIM_EXPORT void diverge_rest_threads(void);
// Makes a confined fork with one thread, whose only descriptor is `socket`, and returns as fork()
// does. A fork that cannot be confined ends at once. The caller holds Python's global lock and its
// import lock. `fork_handlers` is Python's list of at-fork functions, which do not run.
SHIM_EXPORT int diverge_snapshot(int socket, void *fork_handlers);
// In that fork: forks a worker, which has so many seconds to live.
SHIM_EXPORT int diverge_start_worker(int seconds);
// Stops the calling worker for good, so that its memory can still be read.
SHIM_EXPORT void diverge_park_worker(void);
// Returns 0 or a shim_ending.
SHIM_EXPORT int diverge_await_worker(int worker);
SHIM_EXPORT void diverge_end_worker(int worker);
