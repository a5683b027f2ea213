"""Faults that are too small for the error model, each in a graph of its own.

An argument is WHERE:OP:DTYPE:ROWS:COLUMNS:SIZE. WHERE is `pass` or `kernel`. One step of OP is
scaled by 1 + SIZE; or, if SIZE is `term`, a sum lacks one of its terms. With 0 there is no fault.
BROKEN=MODULE:CLASS:METHOD makes that method of the agent fail.
"""

import contextlib
import importlib
import os
import sys
from unittest import mock

import torch
import torch._inductor.config
import torch.nn.functional as F
from torch._inductor import ir, lowering
from torch._inductor.codegen.common import CSEProxy
from torch._inductor.virtualized import ops

aten = torch.ops.aten
DEVICE = os.environ.get("DEVICE", "cpu")


def exp(x):
    half = x * 0.5
    grown = half.exp()  # exp
    return grown * 2


def gelu(x):
    half = x * 0.5
    gated = F.gelu(half)  # gelu
    return gated * 2


def softmax(x):
    half = x * 0.5
    weights = half.softmax(-1)  # softmax
    return weights * 2


def layer_norm(x):
    half = x * 0.5
    normed = F.layer_norm(half, x.shape[-1:])  # layer_norm
    return normed * 2


def row_sum(x):
    sizes = x.abs()
    total = sizes.sum(-1)  # row_sum
    return total * 2


def column_mean(x):
    shifted = x + 1
    typical = shifted.mean(0)  # column_mean
    return typical * 2


def matmul(x):
    half = x * 0.5
    product = half @ x.T  # matmul
    return product * 2


def tanh_gradient(x):
    half = x * 0.5
    squashed = half.tanh()  # tanh_gradient
    return squashed.exp() + x


# The step that is damaged: as the graph has it, and as a kernel's generator does.
STEPS = {
    "exp": (aten.exp.default, "exp"),
    "gelu": (aten.erf.default, "erf"),
    "softmax": (aten.div.Tensor, "truediv"),
    "layer_norm": (aten.rsqrt.default, "rsqrt"),
    "row_sum": (aten.sum.dim_IntList, None),
    "column_mean": (aten.mean.dim, None),
    "matmul": (aten.mm.default, None),
    "tanh_gradient": (aten.sub.Tensor, "sub"),
}


def in_a_pass(target, size):
    def spoil(graph):
        for node in graph.find_nodes(op="call_function", target=target):
            change = (aten.sub.Tensor, 1.0) if size == "term" else (aten.mul.Tensor, 1 + size)
            with graph.inserting_after(node):
                wrong = graph.call_function(change[0], (node, change[1]))
            wrong.meta.update(node.meta)
            node.replace_all_uses_with(wrong, lambda user, wrong=wrong: user is not wrong)

    return torch._inductor.config.patch(post_grad_custom_post_pass=spoil)


def in_a_function(name, size):
    def scaled(self, *operands):
        result = CSEProxy._default(self, name, operands, {})
        return self.mul(result, self.constant(1 + size, torch.float32))

    return mock.patch.object(CSEProxy, name, scaled, create=True)


def in_a_sum(size):
    create = ir.Reduction.create.__func__

    # A sum that is split calls it again for its parts, with no keywords.
    def short(cls, *part, **given):
        if part:
            return create(cls, *part, **given)
        load = given["inner_fn"]

        def lacking(index, inner):
            is_lost = ops.eq(ops.index_expr(inner[0], torch.int64), ops.constant(7, torch.int64))
            return ops.where(is_lost, ops.constant(0, given["src_dtype"]), load(index, inner))

        return create(cls, **{**given, "inner_fn": lacking})

    def scaling(cls, *part, **given):
        if part:
            return create(cls, *part, **given)
        total = create(cls, **given)
        total.realize()
        return lowering.mul(total, 1 + size)

    return mock.patch.object(
        ir.Reduction, "create", classmethod(short if size == "term" else scaling)
    )


def damage(where, name, size):
    target, function = STEPS[name]
    if not size:
        return contextlib.nullcontext()
    if where == "pass":
        return in_a_pass(target, size)
    return in_a_function(function, size) if function else in_a_sum(size)


def run(where, name, dtype, rows, columns, size):
    torch.manual_seed(0)
    torch._dynamo.reset()
    x = torch.randn(int(rows), int(columns), device=DEVICE).to(getattr(torch, dtype))
    with damage(where, name, size if size == "term" else float(size)):
        result = torch.compile(globals()[name])(x.requires_grad_(name.endswith("gradient")))
        if result.requires_grad:
            result.backward(torch.randn_like(result))


def break_in_the_agent(module, owner, method):
    failing = mock.Mock(side_effect=MemoryError)
    setattr(getattr(importlib.import_module(f"_diverge.{module}"), owner), method, failing)


if __name__ == "__main__":
    # The damaged code must not be cached under the key of right code.
    torch._inductor.config.fx_graph_cache = False
    if broken := os.environ.get("BROKEN"):
        break_in_the_agent(*broken.split(":"))
    for argument in sys.argv[1:]:
        run(*argument.split(":"))
