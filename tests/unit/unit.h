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
