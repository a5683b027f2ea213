"""Finds the custom ops of a real pass that broke what their registration declares.

The compiler takes a registration at its word, so after such an op no reference can be trusted.
"""

import contextlib
import operator
from collections.abc import Iterator
from typing import Any, NoReturn

import torch

from .. import channel, internals, protocol, tensors
from ..channel import UnsupportedError
from ..reference import sandbox
from ..reference.real_results import OpCall
from ..shadow import nesting

# The ops, with the forms of their arguments and results, whose fake kernels have been tried.
_tried: set[Any] = set()


def _nodes_of(module: Any, target: Any) -> list[Any]:
    nodes = (node for node in nesting.all_nodes(module) if node.op == "call_function")
    return [node for node in nodes if node.target in (target, target.overloadpacket)]


def _is_used(nodes: list[Any], position: int) -> bool:
    """A fake kernel may well be careless about a result that nobody takes."""
    users = [user for node in nodes for user in node.users]
    taken = [user for user in users if user.target is operator.getitem]
    is_whole = any(isinstance(node.meta.get("example_value"), torch.Tensor) for node in nodes)
    if is_whole:
        return bool(users)
    return len(taken) < len(users) or any(u.users and u.args[1] == position for u in taken)


def _form(tensor: Any) -> dict[str, Any]:
    """A dimension of one element has no stride to speak of."""
    pairs = zip(tensor.shape, tensor.stride(), strict=True)
    strides = [stride if size > 1 and tensor.numel() else None for size, stride in pairs]
    return {"dtype": tensor.dtype, "shape": list(tensor.shape), "strides": strides}


def _shown(tensor: Any, part: str) -> str:
    if part == "dtype":
        return tensors.dtype_name(tensor.dtype)
    return str(list(tensor.shape if part == "shape" else tensor.stride()))


def _wrong_fakes(call: OpCall, nodes: list[Any]) -> Iterator[tuple[str, str]]:
    results = internals.get("leaves")(call.result)
    plain = filter(tensors.is_plain, (*call.arguments, *results))
    key = call.signature, repr([*map(_form, plain)]), id(nodes[0])
    if call.raised or key in _tried:
        return
    fakes = []
    # A fake kernel that needs the compiler's symbols for its sizes raises here.
    with contextlib.suppress(Exception):
        fakes = internals.get("leaves")(sandbox.fake_result(call.target, (), call.named))
    for position, (real, fake) in enumerate(zip(results, fakes, strict=False)):
        if tensors.is_plain(real) and isinstance(fake, torch.Tensor) and _is_used(nodes, position):
            for part, value in _form(real).items():
                if value != _form(fake)[part]:
                    yield f"{part} {_shown(real, part)}", f"{part} {_shown(fake, part)}"
    _tried.add(key)


def _harmful_views(call: OpCall, node: Any) -> list[str]:
    """An undeclared view does no harm that eager would not, until it is written to."""
    if any(result.alias_info for result in call.target._schema.returns):
        return []
    results = tensors.tensors_in(node.meta.get("example_value"))
    is_written = any(map(tensors.was_written, results))
    return call.viewed_arguments() if is_written else []


def _report(place: protocol.Place, op: int | None, **facts: Any) -> NoReturn:
    channel.ask(protocol.Breach(*place.parts(), op=op, **facts))
    raise UnsupportedError(
        f"the custom op {facts['name']} breaks its registration, which no reference can follow",
        "Mend that, and run diverge again.",
    )


def check(module: Any, calls: list[OpCall], place: protocol.Place) -> None:
    """Reports the first breach among a phase's real calls, and then raises."""
    for call in (call for call in calls if call.named is not None):
        nodes = [] if place.backward else _nodes_of(module, call.target)
        earlier = sum(other.target is call.target for other in calls[: calls.index(call)])
        node = nodes[min(earlier, len(nodes) - 1)] if nodes else None
        op = node.meta[nesting.POSITION] if node else None
        name = call.target.name()
        if call.undeclared:
            _report(place, op, name=name, kind="write", real=call.undeclared, declared=None)
        for argument in _harmful_views(call, node) if node else ():
            _report(place, op, name=name, kind="alias", real=argument, declared=None)
        for real, fake in _wrong_fakes(call, nodes) if nodes else ():
            _report(place, op, name=name, kind="fake", real=real, declared=fake)


def report_dropped(target: Any, op: int | None, place: protocol.Place) -> NoReturn:
    """For an op that eager calls, and the compiled code does not."""
    if target._schema.returns or target._schema.is_mutable:
        raise sandbox.never_called(target)
    _report(place, op, name=target.name(), kind="dropped", real=None, declared=None)
