#include "tensor/dtype.h"

#include "util/alloc.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "long double must hold every 64-bit integer");

enum {
	CODE_INT64 = 4,
	CODE_UINT64 = 29,
};

static inline double power_of_two(int exponent)
{
	uint64_t bits = (uint64_t)(exponent + 1023) << 52;
	double value;
	memcpy(&value, &bits, sizeof(value));
	return value;
}

// The finite reading of a sign, exponent and fraction, `width` bits in all.
static inline double small_float(unsigned bits, int width, int fraction_bits, int bias)
{
	unsigned sign = 1U << (width - 1);
	unsigned one = 1U << fraction_bits;
	int exponent = (int)((bits & (sign - 1)) >> fraction_bits);
	unsigned significand = (bits & (one - 1)) + (exponent ? one : 0);
	double size = significand * power_of_two((exponent ? exponent : 1) - bias - fraction_bits);
	return bits & sign ? -size : size;
}

static inline double from_float16(uint16_t bits)
{
	if ((bits & 0x7c00) != 0x7c00)
		return small_float(bits, 16, 10, 15);
	if (bits & 0x3ff)
		return NAN;
	return bits & 0x8000 ? -INFINITY : INFINITY;
}

static inline double from_bfloat16(uint16_t bits)
{
	uint32_t wide = (uint32_t)bits << 16;
	float value;
	memcpy(&value, &wide, sizeof(value));
	return value;
}

// The plain loop lets the compiler vectorise the contiguous case.
#define LOADER(name, type, expression)                                                             \
	static void load_##name(const char *from, ptrdiff_t step, size_t count, double *to)        \
	{                                                                                          \
		type x;                                                                            \
		if (step == (ptrdiff_t)sizeof(x)) {                                                \
			for (size_t i = 0; i < count; i++) {                                       \
				memcpy(&x, from + i * sizeof(x), sizeof(x));                       \
				to[i] = (double)(expression);                                      \
			}                                                                          \
			return;                                                                    \
		}                                                                                  \
		for (size_t i = 0; i < count; i++) {                                               \
			memcpy(&x, from + (ptrdiff_t)i * step, sizeof(x));                         \
			to[i] = (double)(expression);                                              \
		}                                                                                  \
	}

LOADER(boolean, uint8_t, x != 0)
LOADER(uint8, uint8_t, x)
LOADER(uint16, uint16_t, x)
LOADER(uint32, uint32_t, x)
LOADER(uint64, uint64_t, x)
LOADER(int8, int8_t, x)
LOADER(int16, int16_t, x)
LOADER(int32, int32_t, x)
LOADER(int64, int64_t, x)
LOADER(float16, uint16_t, from_float16(x))
LOADER(bfloat16, uint16_t, from_bfloat16(x))
LOADER(float32, float, x)
LOADER(float64, double, x)
LOADER(e5m2, uint8_t, from_float16((uint16_t)(x << 8)))
LOADER(e4m3fn, uint8_t, (x & 0x7f) == 0x7f ? NAN : small_float(x, 8, 3, 7))
LOADER(e5m2fnuz, uint8_t, x == 0x80 ? NAN : small_float(x, 8, 2, 16))
LOADER(e4m3fnuz, uint8_t, x == 0x80 ? NAN : small_float(x, 8, 3, 8))
LOADER(e8m0fnu, uint8_t, x == 0xff ? NAN : power_of_two(x - 127))

#define INTEGER(name_, code_, size_, stored, load_)                                                \
	{                                                                                          \
		.name = (name_), .code = (code_), .kind = DTYPE_INTEGER, .size = (size_),          \
		.safetensors = (stored), .load = (load_)                                           \
	}
#define FLOAT(name_, code_, size_, stored, load_, ...)                                             \
	{                                                                                          \
		.name = (name_), .code = (code_), .kind = DTYPE_FLOAT, .size = (size_),            \
		.safetensors = (stored), .load = (load_), __VA_ARGS__                              \
	}
#define COMPLEX(name_, code_, size_, stored, part_, ...)                                           \
	{                                                                                          \
		.name = (name_), .code = (code_), .kind = DTYPE_COMPLEX, .size = (size_),          \
		.safetensors = (stored), .part = (part_), __VA_ARGS__                              \
	}
#define STEPS(fraction, exponent) .fraction_bits = (fraction), .min_exponent = (exponent)
#define HALF STEPS(10, -14), .rtol = 1e-3, .atol = 1e-5
#define SINGLE STEPS(23, -126), .rtol = 1.3e-6, .atol = 1e-5
#define DOUBLE STEPS(52, -1022), .rtol = 1e-7, .atol = 1e-7

const struct dtype dtypes[] = {
	INTEGER("bool", 11, 1, "BOOL", load_boolean),
	INTEGER("uint8", 0, 1, "U8", load_uint8),
	INTEGER("uint16", 27, 2, "U16", load_uint16),
	INTEGER("uint32", 28, 4, "U32", load_uint32),
	INTEGER("uint64", CODE_UINT64, 8, "U64", load_uint64),
	INTEGER("int8", 1, 1, "I8", load_int8),
	INTEGER("int16", 2, 2, "I16", load_int16),
	INTEGER("int32", 3, 4, "I32", load_int32),
	INTEGER("int64", CODE_INT64, 8, "I64", load_int64),
	FLOAT("float16", 5, 2, "F16", load_float16, HALF),
	FLOAT("bfloat16", 15, 2, "BF16", load_bfloat16, STEPS(7, -126), .rtol = 1.6e-2,
	      .atol = 1e-5),
	FLOAT("float32", 6, 4, "F32", load_float32, SINGLE),
	FLOAT("float64", 7, 8, "F64", load_float64, DOUBLE),
	FLOAT("float8_e5m2", 23, 1, "F8_E5M2", load_e5m2, STEPS(2, -14)),
	FLOAT("float8_e4m3fn", 24, 1, "F8_E4M3", load_e4m3fn, STEPS(3, -6)),
	FLOAT("float8_e5m2fnuz", 25, 1, NULL, load_e5m2fnuz, STEPS(2, -15)),
	FLOAT("float8_e4m3fnuz", 26, 1, NULL, load_e4m3fnuz, STEPS(3, -7)),
	FLOAT("float8_e8m0fnu", 44, 1, NULL, load_e8m0fnu, STEPS(0, -127)),
	COMPLEX("complex32", 8, 4, NULL, "float16", HALF),
	COMPLEX("complex64", 9, 8, "C64", "float32", SINGLE),
	COMPLEX("complex128", 10, 16, NULL, "float64", DOUBLE),
};

const size_t n_dtypes = ARRAY_SIZE(dtypes);

const struct dtype *dtype_by_code(int code)
{
	for (size_t i = 0; i < n_dtypes; i++)
		if (dtypes[i].code == code)
			return &dtypes[i];
	return NULL;
}

const struct dtype *dtype_by_name(const char *name)
{
	for (size_t i = 0; i < n_dtypes; i++)
		if (strcmp(dtypes[i].name, name) == 0)
			return &dtypes[i];
	return NULL;
}

long double dtype_read(const struct dtype *dtype, const char *from)
{
	if (dtype->code == CODE_INT64 || dtype->code == CODE_UINT64) {
		uint64_t bits;
		memcpy(&bits, from, sizeof(bits));
		return dtype->code == CODE_INT64 ? (long double)(int64_t)bits : (long double)bits;
	}
	double value;
	dtype->load(from, 0, 1, &value);
	return value;
}

double dtype_ulp(const struct dtype *dtype, double value)
{
	if (dtype->kind == DTYPE_INTEGER)
		return 1;
	uint64_t bits;
	memcpy(&bits, &value, sizeof(bits));
	int exponent = (int)(bits >> 52 & 0x7ff) - 1023;
	if (exponent < dtype->min_exponent)
		exponent = dtype->min_exponent;
	return power_of_two(exponent) * power_of_two(-dtype->fraction_bits);
}
