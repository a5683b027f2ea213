"""Runs higher-order ops as plain Python, so that each op in their bodies is seen on its own."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, Protocol

import torch

from .. import internals
from ..shadow import nesting, scores

# Which of their bodies run, and how often, depends on data.
DECIDING = frozenset(("cond", "switch", "while_loop"))
# Their backward goes through the runs of the body from the last to the first.
CARRYING = frozenset(("while_loop", "scan"))
ATTENTION = "flex_attention"


class Call(Protocol):
    """One call of a higher-order op."""

    target: Any

    def run(self, body: Any, *args: Any) -> Any: ...

    def choose(self, own: int) -> int:
        """Which of its bodies to run next, where eager would take that one."""

    def note(self, which: int, tensor: Any) -> None:
        """A tensor inside it that counts as one more of its results."""


class _StandIn(torch.nn.Module):  # type: ignore[misc]
    """For a body that PyTorch's own code calls, or interprets."""

    def __init__(self, call: Call, body: Any) -> None:
        super().__init__()

        def forward(*args: Any) -> Any:
            return call.run(body, *args)

        self.forward, self.graph = forward, torch.fx.Graph()
        inputs = body.graph.find_nodes(op="placeholder")
        own = tuple(self.graph.placeholder(node.name) for node in inputs)
        self.graph.output(self.graph.call_function(forward, own))


def _around(call: Call, *args: Any, **kwargs: Any) -> Any:
    own = (_StandIn(call, a) if isinstance(a, torch.fx.GraphModule) else a for a in args)
    return call.target(*own, **kwargs)


def _checkpoint(call: Call, body: Any, *args: Any, **_options: Any) -> Any:
    """Eager would compute the same values again for the backward, draws included."""
    return call.run(body, *args)


def _region(call: Call, body: Any, _name: str, *args: Any) -> Any:
    return call.run(body, *args)


def _cond(call: Call, test: Any, true: Any, false: Any, operands: Any, **_options: Any) -> Any:
    return call.run((true, false)[call.choose(0 if test else 1)], *operands)


def _switch(call: Call, index: Any, branches: Any, operands: Any, **_options: Any) -> Any:
    return call.run(branches[call.choose(int(index))], *operands)


def _while_loop(
    call: Call, test: Any, body: Any, carried: Any, others: Any, **_options: Any
) -> Any:
    first = carried
    while call.choose(1 if call.run(test, *carried, *others) else 0):
        carried = call.run(body, *carried, *others)
    if carried is first:
        return internals.get("map_leaves")(torch.Tensor, torch.clone, tuple(carried))
    return carried


def _stacked(rows: list[list[Any]]) -> list[Any]:
    return [None if each[0] is None else torch.stack(each) for each in zip(*rows, strict=True)]


def _scan(call: Call, body: Any, carried: Any, inputs: Any, others: Any, **options: Any) -> Any:
    if not inputs or not len(inputs[0]):
        return call.target(body, carried, inputs, others, **options)
    rows = []
    for at in range(len(inputs[0])):
        results = call.run(body, *carried, *(each[at] for each in inputs), *others)
        results = internals.get("leaves")(results)
        carried, row = results[: len(carried)], results[len(carried) :]
        rows.append(row)
    return (*carried, *_stacked(rows))


def _map(call: Call, body: Any, inputs: Any, others: Any, **_options: Any) -> Any:
    slices = ([each[at] for each in inputs] for at in range(len(inputs[0])))
    return tuple(_stacked([call.run(body, *each, *others) for each in slices]))


def _attention(
    call: Call,
    query: Any,
    key: Any,
    value: Any,
    score_mod: Any,
    block_mask: Any,
    scale: float,
    _kernel_options: Any,
    score_others: Any = (),
    mask_others: Any = (),
) -> Any:
    """Its bodies take one score. They are given all at once, with an index of each."""
    dtype = torch.promote_types(query.dtype, torch.float32)
    key, value = (t.repeat_interleave(query.size(1) // key.size(1), dim=1) for t in (key, value))
    raw = query.to(dtype) @ key.to(dtype).mT * scale
    call.note(scores.WHICH, raw)
    ranges = map(functools.partial(torch.arange, device=raw.device), raw.shape)
    indices = [index.contiguous() for index in torch.meshgrid(*ranges, indexing="ij")]
    modified = call.run(score_mod, raw, *indices, *score_others)
    kept = call.run(block_mask[-1], *indices, *mask_others)
    masked = torch.where(kept, modified.to(dtype), -math.inf).expand(raw.shape)
    result = torch._safe_softmax(masked, -1).to(query.dtype) @ value
    laid_out = internals.get("attention_layout")(result, query.stride())
    return laid_out, masked.logsumexp(-1) / math.log(2), masked.amax(-1) / math.log(2)


def takes_all_scores(bodies: list[Any]) -> bool:
    """Whether every op in the bodies of flex_attention gives one number for one score."""
    nodes = itertools.chain(*(body.graph.nodes for body in bodies))
    examples = (node.meta.get("example_value") for node in nodes if node.op.startswith("call_"))
    return not any(isinstance(example, torch.Tensor) and example.dim() for example in examples)


RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(nesting.CHECKPOINTS, _checkpoint),
    "autograd_function_apply": _around,
    "register_hook": _around,
    "wrap": _around,
    "wrap_with_set_grad_enabled": _around,
    "wrap_with_autocast": _around,
    "invoke_subgraph": _region,
    "cond": _cond,
    "switch": _switch,
    "while_loop": _while_loop,
    "scan": _scan,
    "map_impl": _map,
    ATTENTION: _attention,
}
