// A quick test of whether a kernel's buffer is right, which spares the kernel its twin.
//
// It accuses nobody and clears no op: the buffer is still tried. If it lets a fault through, the
// trial finds that fault, but among ops that were not seen.
#pragma once

#include "tensor/tensor.h"

// From the mean of some elements' exponents, which a mask's huge values cannot swamp.
double screen_typical_size(const struct tensor *tensor);
// `replayed` is eager's result on the same inputs. If it clears, this also gives the buffer's
// HOLDS_ bits.
bool screen_clears(const struct tensor *compiled, const struct tensor *replayed,
		   unsigned *holds_ret);
