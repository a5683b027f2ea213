"""PyTorch's own test inputs for one op of `op_db`, and a compiled call on them.

Usage: python samples.py DEVICE DTYPE, to list the ops that take that dtype.
"""

import itertools
import random
import sys
import warnings

import torch
from torch.testing._internal import common_methods_invocations
from torch.utils._pytree import tree_leaves

OPS = {
    ".".join(filter(None, (op.name, op.variant_test_name))): op
    for op in common_methods_invocations.op_db
}
# Its random ops seed the generator as they run, which would break each graph.
common_methods_invocations.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)
# They go into one graph, so that an op costs one compile.
SAMPLES = 3
LARGEST = 200_000


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def runs_eagerly(op, sample):
    try:
        with torch.no_grad():
            op(sample.input, *sample.args, **sample.kwargs)
    except Exception:
        return False
    return True


def choose(op, device, dtype, seed):
    """The largest sample, and some at random."""
    backward = op.supports_autograd and dtype in op.supported_backward_dtypes(device)
    made = itertools.islice(op.sample_inputs(device, dtype, requires_grad=backward), 60)
    sized = []
    for sample in made:
        found = tensors_in((sample.input, sample.args, sample.kwargs))
        size = max((tensor.numel() for tensor in found), default=0)
        if size <= LARGEST and all(tensor.layout == torch.strided for tensor in found):
            sized.append((size, sample))
    *rest, largest = [sample for _, sample in sorted(sized, key=lambda pair: pair[0])] or [None]
    chosen = [largest, *random.Random(seed).sample(rest, min(len(rest), SAMPLES - 1))]
    return [((s.input, *s.args), s.kwargs) for s in chosen if s and runs_eagerly(op, s)]


def prepare(name, device, dtype, seed):
    print("begins", name, flush=True)
    warnings.simplefilter("ignore")
    torch._dynamo.reset()
    torch.manual_seed(seed)
    return OPS[name].op, choose(OPS[name], device, getattr(torch, dtype), seed)


def backward(results):
    roots = [t for t in tensors_in(results) if t.requires_grad and t.layout == torch.strided]
    if roots:
        torch.autograd.backward(roots, [torch.randn_like(root) for root in roots])


if __name__ == "__main__":
    device, dtype = sys.argv[1], getattr(torch, sys.argv[2])
    print(*(name for name, op in OPS.items() if dtype in op.supported_dtypes(device)), sep="\n")
