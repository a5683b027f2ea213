// What every unit test needs: cmocka, and tensors that are quick to make.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tensor/tensor.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define RUN_TESTS(...)                                                                             \
	int main(void)                                                                             \
	{                                                                                          \
		const struct CMUnitTest tests[] = { __VA_ARGS__ };                                 \
		return cmocka_run_group_tests(tests, NULL, NULL);                                  \
	}
#define T cmocka_unit_test

static uint64_t seed;

// SplitMix64.
static inline int64_t below(int64_t limit)
{
	uint64_t z = seed += 0x9e3779b97f4a7c15;
	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return (int64_t)((z ^ z >> 31) % (uint64_t)limit);
}

// A contiguous view of `data`. A matrix with no rows is a vector.
static inline struct tensor matrix(const char *dtype, const void *data, int64_t rows,
				   int64_t columns)
{
	struct tensor tensor = { .dtype = dtype_by_name(dtype),
				 .data = data,
				 .n_dims = rows ? 2 : 1 };
	tensor.sizes[0] = rows;
	tensor.strides[0] = columns;
	tensor.sizes[tensor.n_dims - 1] = columns;
	tensor.strides[tensor.n_dims - 1] = 1;
	return tensor;
}

#define VECTOR(dtype, array) matrix(dtype, array, 0, ARRAY_SIZE(array))
