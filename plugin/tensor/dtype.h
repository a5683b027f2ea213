// PyTorch's element types: their layout, their default tolerances and how to read them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum dtype_kind {
	DTYPE_INTEGER, // bool too
	DTYPE_FLOAT,
	DTYPE_COMPLEX,
};

struct dtype {
	const char *name; // PyTorch's, without "torch."
	int code;	  // c10::ScalarType
	enum dtype_kind kind;
	size_t size;
	const char *safetensors; // NULL where safetensors has no such type, or only lately
	const char *part;	 // for a complex type, the type of its two parts
	int fraction_bits;	 // a normal number has 2^fraction_bits steps to its binade
	int min_exponent;	 // of the smallest normal number
	double rtol;		 // the defaults of torch.testing.assert_close
	double atol;
	// Reads `count` elements, `step` bytes apart. NULL for complex types: read their parts.
	void (*load)(const char *from, ptrdiff_t step, size_t count, double *to);
};

extern const struct dtype dtypes[];
extern const size_t n_dtypes;

// NULL for a type that is not supported.
const struct dtype *dtype_by_code(int code);
const struct dtype *dtype_by_name(const char *name);

// One real element, exactly: a double cannot hold every 64-bit integer.
long double dtype_read(const struct dtype *dtype, const char *from);
// The gap between neighbouring values of the type around `value`; 1 for integers.
double dtype_ulp(const struct dtype *dtype, double value);

// Kernels compute such a float in float32.
static inline bool dtype_is_narrow(const struct dtype *dtype)
{
	return dtype->kind != DTYPE_INTEGER && dtype->fraction_bits < 23;
}

static inline bool dtype_fits_double(const struct dtype *dtype)
{
	return dtype->kind == DTYPE_FLOAT || (dtype->kind == DTYPE_INTEGER && dtype->size < 8);
}
