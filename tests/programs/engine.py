"""A backend of its own, which hands the graph to Inductor in pieces around a custom op.

A marked line has a planted fault. The last case's backend puts the pieces together wrongly.
"""

import planted  # noqa: F401
import torch
import torch._inductor
from torch.fx.passes.split_module import split_module

torch.manual_seed(0)


@torch.library.custom_op("engine::attend", mutates_args=["cache"])
def attend(x: torch.Tensor, cache: torch.Tensor) -> torch.Tensor:
    cache.add_(x.mean(0))
    return torch.softmax(x @ x.T, -1) @ x + cache


attend.register_fake(lambda x, _cache: torch.empty_like(x))


def piecewise(graph, _inputs):
    piece, pieces = 0, {}
    for node in graph.graph.nodes:
        apart = "attend" in str(node.target)
        pieces[node] = piece + apart
        piece += 2 * apart
    split = split_module(graph, None, pieces.get, keep_original_order=True)
    for name, part in list(split.named_children()):
        if not any("attend" in str(node.target) for node in part.graph.nodes):
            inputs = [
                node.meta["example_value"] for node in part.graph.find_nodes(op="placeholder")
            ]
            delattr(split, name)
            vars(split)[name] = torch._inductor.standalone_compile(
                part, inputs, dynamic_shapes="from_tracing_context"
            )
    return split


def careless(graph, inputs):
    split = piecewise(graph, inputs)
    return lambda *args: [result * 2 for result in split(*args)]


def right(x, cache, weight):
    for _ in range(2):
        hidden = (x @ weight + 100).sin() * 3 - x
        x = attend(hidden, cache)
    return x.cos()


def wrong(x, cache, weight):
    hidden = attend(x @ weight, cache)
    return hidden.atan() * 2  # in a piece


def doubled(x, cache, weight):
    return attend(x @ weight, cache).exp()  # put together wrongly


for model, backend, dtype in (
    (right, piecewise, torch.bfloat16),
    (wrong, piecewise, torch.float32),
    (doubled, careless, torch.float32),
):
    compiled = torch.compile(model, backend=backend, fullgraph=True)
    cache, weight = torch.zeros(32, dtype=dtype), torch.randn(32, 32, dtype=dtype) / 6
    with torch.inference_mode():
        for _ in range(2):
            print(compiled(torch.randn(4, 32, dtype=dtype), cache, weight).sum().item())
