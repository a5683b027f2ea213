// Checks what Dynamo captured in one compiled call against the same call with compilation off.
//
// The two sides do not have the same ops, so they are aligned by source line. The last tensor of
// each visit to a line, as captured, must be among the tensors that the line gives uncompiled, no
// earlier than the previous match.
#pragma once

#include "verdict/evidence.h"

enum {
	FINGERPRINT_SAMPLES = 1024,
};

// Enough of a tensor to recognise it in another process.
struct fingerprint {
	bool is_input;
	bool is_output; // of its graph
	int64_t line;	// any number that stands for one line of one file
	uint64_t form;	// and for one dtype and shape
	uint64_t digest;
	double tolerance; // a share of the samples' root mean square
	double *samples;  // evenly spaced
	size_t n_samples;
};

struct trace {
	struct fingerprint *items;
	size_t count;
};

enum alignment_result {
	ALIGNMENT_AGREES,
	ALIGNMENT_FAULT,
	ALIGNMENT_UNCLEAR, // the sides differ, but they did not start from the same values
};

struct alignment {
	enum alignment_result result;
	int64_t captured;   // the first tensor that has no match
	int64_t uncompiled; // the last that its line gave instead, or NOBODY
};

struct alignment align(const struct trace *captured, const struct trace *uncompiled);
