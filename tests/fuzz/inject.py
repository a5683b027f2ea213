"""Runs one generated program, and damages the C++ that Inductor generates for it."""

import functools
import re

import torch
import torch._inductor.config
from torch._inductor.graph import GraphLowering

KERNEL = re.compile(r"^(\w+) = async_compile\.cpp_pybinding\(.*?'''\)", re.MULTILINE | re.DOTALL)


def wrong_constant(code, constant):
    return code.replace(f"({constant})", f"({constant + 0.01})")


def index_off_by_one(code, number, names):
    """Every load of one input is one element late."""
    for kernel in KERNEL.finditer(code):
        call = re.search(rf"^ +{kernel[1]}\((.*)\)$", code, re.MULTILINE)[1].split(", ")
        formals = re.findall(r"(\w+)[,)]", re.search(r"kernel\([^)]*\)", kernel[0])[0])
        if names[number] in call:
            pointer = formals[call.index(names[number])]
            text = kernel[0].replace(f"{pointer} + ", f"{pointer} + 1 + ")
            code = code.replace(kernel[0], text.replace(f"{pointer}[", f"{pointer}[1 + "))
    return code


def dropped_tail(code):
    """The last loop that loads anything skips its tail."""
    tails = list(re.finditer(r"if\(C10_UNLIKELY\((?=[^}]*(loadu|_ptr\d+\[))", code))
    return f"{code[: tails[-1].end()]}false && {code[tails[-1].end() :]}" if tails else code


def damage_next_compile(kind, target):
    """A compile after that one gives the right code, as it would if the cache were stale."""
    codegen = GraphLowering.codegen

    def damaged(graph):
        GraphLowering.codegen = codegen
        code, *rest = codegen(graph)
        if kind == "constant":
            code.value = wrong_constant(code.value, target)
        elif kind == "index":
            # The graph takes its inputs in the order of their first use, which is their own.
            names = sorted(graph.graph_inputs, key=lambda name: int(re.search(r"\d+", name)[0]))
            code.value = index_off_by_one(code.value, target, names)
        else:
            code.value = dropped_tail(code.value)
        return code, *rest

    GraphLowering.codegen = damaged


def make_inputs(seed, shape, count, dtype, backward):
    torch.manual_seed(seed)
    # Each input has an element to spare, for the index that is off by one.
    rows = torch.randn(count, shape[0] * shape[1] * shape[2] + 1)
    rows = (rows if dtype.is_floating_point else (rows * 40).long()).to(dtype)
    return [row.clone()[:-1].view(shape).requires_grad_(backward) for row in rows]


def first_of(result):
    return result[0] if isinstance(result, tuple) else result


def run(function, seed, *settings):
    shape, count, dtype, dynamic, backward, fault = settings
    torch._dynamo.reset()
    shapes = [shape, (shape[0] + 1, shape[1], shape[2] + 5)] if dynamic else [shape]
    make = functools.partial(
        make_inputs, seed, count=count, dtype=getattr(torch, dtype), backward=backward
    )
    try:
        wanted = [first_of(function(*make(each))) for each in shapes]
    except RuntimeError:
        print("program", seed, "is not valid", flush=True)
        return
    if fault:
        damage_next_compile(*fault)
    compiled, same = torch.compile(function, dynamic=dynamic), True
    try:
        with torch._inductor.config.patch(fx_graph_cache=not fault):
            for each, want in zip(shapes, wanted, strict=True):
                got = first_of(compiled(*make(each)))
                if got.requires_grad:
                    got.backward(torch.randn_like(got))
                same &= torch.allclose(
                    got.double(), want.double(), rtol=1e-5, atol=1e-5, equal_nan=True
                )
    except torch._dynamo.exc.BackendCompilerFailed:
        print("program", seed, "does not compile", flush=True)
        return
    print("program", seed, "agrees" if same else "differs", flush=True)
