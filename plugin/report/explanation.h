// A finding's words as they are being written, by explain.c and the files that it calls.
#pragma once

#include "model/finding.h"
#include "util/buffer.h"

struct explanation {
	const struct finding *finding;
	const char *culprit;
	struct buffer summary;
	struct arena *arena;
	struct texts evidence; // the list is on the heap
};

// Adds a line of evidence.
void say(struct explanation *account, const char *format, ...) PRINTF_LIKE(2, 3);

void explain_amplified(struct explanation *account);
// The faults outside the graph.
void explain_difference(struct explanation *account);
void explain_breach(struct explanation *account);
