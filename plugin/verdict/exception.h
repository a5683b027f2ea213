// What it means that a compile, or a compiled call, raised an exception.
#pragma once

#include "tensor/tensor.h"

enum exception_outcome {
	EXCEPTION_UNDECIDED, // eager's run says nothing about it
	EXCEPTION_EAGERS_TOO,
	EXCEPTION_OF_CRASH, // it follows from a crash that has its own finding
	EXCEPTION_FAULT,
};

// For an argument of a custom op, on each side.
bool exception_argument_agrees(const struct tensor *compiled, const struct tensor *eager);
enum exception_outcome exception_judge(bool arguments_agree, bool eager_raised, bool crashed);
