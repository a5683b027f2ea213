// Splits work on a large tensor among threads.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	MOST_SHARES = 16,
};

// How many threads so many elements pay for, on the processors at hand.
int shares_for(int64_t elements);
// Calls `work` with each of `count` structures of `size` bytes, side by side, and waits for all.
void shares_run(void *(*work)(void *share), void *shares, size_t size, int count);
