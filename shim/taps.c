// Stores the values that a twin's taps copy out. Where an element is computed more than once,
// by one thread or by several, any one of the results is kept.
#include "shim.h"

#include <stdbool.h>
#include <stddef.h>

const int64_t *diverge_sizes;
struct shim_tap *diverge_taps;

void diverge_use_taps(struct shim_tap *taps, const int64_t *sizes)
{
	diverge_taps = taps;
	diverge_sizes = sizes;
}

static inline void store(int64_t slot, int64_t index, double real, int64_t integer)
{
	struct shim_tap *tap = &diverge_taps[slot];
	if (index < 0 || index >= tap->count) {
		__atomic_add_fetch(&tap->misplaced, 1, __ATOMIC_RELAXED);
		return;
	}
	tap->seen[index] = 1;
	switch ((enum shim_tap_kind)tap->kind) {
	case SHIM_TAP_FLOAT32:
		((float *)tap->data)[index] = (float)real;
		break;
	case SHIM_TAP_FLOAT64:
		((double *)tap->data)[index] = real;
		break;
	case SHIM_TAP_INT64:
		((int64_t *)tap->data)[index] = integer;
		break;
	case SHIM_TAP_BOOL:
		((uint8_t *)tap->data)[index] = real != 0;
		break;
	}
}

void diverge_tap_real(int64_t slot, int64_t index, double value)
{
	// Vector kernels sometimes hold a bool or a small integer in a float.
	bool fits = value > -0x1p63 && value < 0x1p63;
	store(slot, index, value, fits ? (int64_t)value : 0);
}

void diverge_tap_integer(int64_t slot, int64_t index, int64_t value)
{
	store(slot, index, (double)value, value);
}
