"""Holds the custom ops of a captured graph to their registrations, as the graph runs in a fork.

The script's own call cannot show a breach by an op that the compiler dropped as unused.
"""

from collections.abc import Callable, Iterator
from typing import Any

from .. import internals, operators, places, protocol, tensors
from ..guest import isolation
from ..reference.real_results import same_bits


def overload_of(node: Any) -> Any:
    """The custom op that a node calls; or None."""
    target = node.target
    if isinstance(target, internals.get("OpOverloadPacket")):
        target = getattr(target, target.overloads()[0])
    return target if node.op == "call_function" and operators.is_custom(target) else None


def _is_opaque(node: Any) -> bool:
    """The compiler traces through a composite op, and so needs no declaration of it."""
    target = overload_of(node)
    is_known = target is not None and (target is node.target or len(node.target.overloads()) == 1)
    return is_known and not target._can_decompose()


def _breaches(
    node: Any, read: list[tuple[str, Any, Any]], result: Any
) -> Iterator[tuple[protocol.BreachKind, str, str | None]]:
    yield from (("write", name, None) for name, now, before in read if not same_bits(before, now))
    declares_views = any(each.alias_info for each in overload_of(node)._schema.returns)
    fakes = tensors.tensors_in(node.meta.get("example_value"))
    for real, fake in zip(tensors.tensors_in(result), fakes, strict=False):
        if tensors.is_plain(real) and tensors.was_written(fake) and not declares_views:
            own = tensors.storage_id(real)
            yield from (
                ("alias", name, None) for name, t, _ in read if tensors.storage_id(t) == own
            )
        # Dynamo takes a fake kernel's sizes as constants.
        is_fixed = len(fakes) == 1 and all(type(size) is int for size in fake.shape)
        if is_fixed and fake.shape != real.shape:
            yield "fake", f"shape {list(real.shape)}", f"shape {list(fake.shape)}"


def run(node: Any, interpreter: Any, found: Callable[[protocol.Breached], None]) -> Any:
    """Runs any node."""
    if not _is_opaque(node):
        return interpreter.run_node(node)
    target = overload_of(node)
    args, kwargs = interpreter.fetch_args_kwargs_from_env(node)
    with isolation.copying():
        declared = tensors.tensors_in(operators.written_arguments(target, args, kwargs))
        written = set(map(tensors.storage_id, filter(tensors.is_plain, declared)))
        read = [
            (name, tensor, tensor.detach().clone())
            for name, value in operators.bound(target, args, kwargs).items()
            for tensor in filter(tensors.is_plain, tensors.tensors_in(value))
            if tensors.storage_id(tensor) not in written
        ]
    result = interpreter.run_node(node)
    with isolation.copying():
        for kind, real, fake in _breaches(node, read, result):
            op = places.describe(node)
            line = protocol.Line(op.file, op.line)
            found(protocol.Breached(target.name(), kind, real, fake, op.op, line))
    return result
