// Prints the seconds that memcpy() takes for a float32 tensor, and compare() for two of them.
#include "tensor/compare.h"
#include "util/clock.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
	COUNT = 1 << 26,
	REPEATS = 5,
};

int main(void)
{
	auto_free float *got = xcalloc(COUNT, sizeof(float));
	auto_free float *want = xcalloc(COUNT, sizeof(float));
	uint32_t state = 1;
	for (size_t i = 0; i < COUNT; i++) {
		state = state * 1664525 + 1013904223;
		want[i] = (float)(state >> 8) / 0x1p23F - 1;
	}
	struct tensor sides[2] = {
		{ dtype_by_name("float32"), 1, { COUNT }, { 1 }, .data = (char *)got }
	};
	sides[1] = sides[0];
	sides[1].data = (char *)want;

	double copying = INFINITY;
	double comparing = INFINITY;
	int64_t different = 0;
	for (int repeat = 0; repeat < REPEATS; repeat++) {
		int64_t start = clock_ms();
		memcpy(got, want, COUNT * sizeof(float));
		copying = fmin(copying, (double)(clock_ms() - start));
		// As after a kernel, half of the elements differ in the last place.
		for (size_t i = 0; i < COUNT; i += 2)
			got[i] = nextafterf(got[i], 2);
		start = clock_ms();
		different = compare(&sides[0], &sides[1],
				    &(struct compare_options){ .tolerance = { 1.3e-6, 1e-5 } })
				    .different;
		comparing = fmin(comparing, (double)(clock_ms() - start));
	}
	printf("%d %f %f\n", COUNT, copying / 1e3, comparing / 1e3);
	return different == COUNT / 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}
