// What is wrong in a finding, and which part of the compiler did it. docs/verdicts.md explains
// each.
#pragma once

#include "util/record.h"
#include "verdict/verdict.h"

enum fault {
	FAULT_OTHER, // one that a later release wrote
	FAULT_VALUES,
	FAULT_READ,
	FAULT_OVERWRITTEN, // right when it was computed, and wrong when the script received it
	FAULT_VIEW,	   // an output shows other elements of an input than in eager
	FAULT_LOST_WRITE,  // a write in place does not reach a tensor that shares the memory
	FAULT_ZERO_SIGN,
	FAULT_DTYPE,
	FAULT_SHAPE,
	FAULT_STRIDES,
	FAULT_ALIAS,
	FAULT_IDENTITY,
	FAULT_INPUT_CHANGED,
	FAULT_NUMBER, // an output that is no tensor
	FAULT_DRAWS,
	FAULT_AMPLIFIED,
	FAULT_UNPLACED,	    // wrong, but among ops that could not be told apart
	FAULT_UNEXPLAINED,  // out of tolerance, after something that could not be tried
	FAULT_CAPTURED,	    // the call does not do what the user's own Python does
	FAULT_REGISTRATION, // of a custom op
	FAULT_EXCEPTION,
	// These are about a whole kernel.
	FAULT_OUT_OF_BOUNDS,
	FAULT_CONFIGURATION, // one that the autotuner did not choose this time
	FAULT_SIGNAL,
	FAULT_HANG,
	FAULT_DEVICE,
};

enum stage {
	STAGE_UNKNOWN,
	STAGE_DYNAMO,
	STAGE_TRACING, // a decomposition, or AOTAutograd
	STAGE_PASS,
	STAGE_CODEGEN,
	STAGE_CACHE,
	STAGE_BACKEND, // one that is not Inductor
	STAGE_REGISTRATION,
};

extern const struct type fault_type, stage_type;

static inline bool fault_is_of_kernel(enum fault fault)
{
	return fault >= FAULT_OUT_OF_BOUNDS;
}

// For a fault from FAULT_CAPTURED on, which no trial leads to. The others have a diagnosis.
static inline enum verdict fault_verdict(enum fault fault)
{
	return fault == FAULT_EXCEPTION || fault >= FAULT_SIGNAL ? VERDICT_CRASH
								 : VERDICT_MISCOMPILE;
}
