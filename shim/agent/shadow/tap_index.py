"""Finds the variable that holds each value inside a fused loop, and the element that it is.

Inductor lowers a value to a function from an index to an expression, and fuses by calling one
such function from another. Each is wrapped to note what it returns, as the value is computed and
as each consumer reads it. The element's index must not join the loop body's own indices, where it
would change how loops are merged and ordered. It travels in a list beside them instead, through
each of the body's transformations.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sympy
import torch

from .. import internals
from . import tags
from .plan import Slot, Value

# On a loop body, its list of indices; on one of its nodes, [(slot, position in that list,
# position there of a folded value's own expression)].
_INDICES = "diverge_indices"
_TAPS = "diverge_taps"
# On a loop body, its own index expressions when those indices were worked out.
_BASIS = "diverge_basis"
# On a lowered value's box, the values that it holds.
_VALUES = "diverge_values"
# On an index expression that stands for values: [(slot, index, expression)], its own the last.
_FOLDED = "diverge_folded"
# Stands for a loop variable that was lost. No tap that needs it is emitted.
LOST = sympy.Symbol("lost", integer=True, nonnegative=True)

Loader = Callable[[Sequence[Any]], Any]


def _unwrapped(result: Any) -> Any:
    """A traced node; or, for a constant or index arithmetic, what holds its expression."""
    while not isinstance(result, torch.fx.Proxy):
        if getattr(result, "is_symbolic", False):
            return result
        if not hasattr(result, "value"):
            return None
        result = result.value
    return result.node


def _flat_index(index: Sequence[Any], sizes: Sequence[Any]) -> Any:
    flat, stride = sympy.Integer(0), 1
    for position, size in zip(reversed(index), reversed(sizes), strict=True):
        flat += position * stride
        stride *= size
    return flat


def _substitute(indices: Sequence[Any], replacements: dict[Any, Any]) -> list[Any]:
    substitute = internals.get("sympy_subs")
    return [substitute(index, replacements) for index in indices]


def _chain(arguments: Sequence[Sequence[Any]]) -> list[Any]:
    return [index for group in arguments for index in group]


def _indices(body: Any) -> list[Any]:
    """One fusion rewrites a body's expressions in place, so that it visits other elements."""
    indices: list[Any] = vars(body).get(_INDICES, [])
    rewritten = vars(body).get(_BASIS, body.indexing_exprs) != body.indexing_exprs
    return [LOST] * len(indices) if rewritten else indices


class Tapper:
    """`emit(slot, index, variable, folded)` is called as a kernel's code is generated."""

    def __init__(
        self, consumer: Callable[[], Value | None], emit: Callable[[Slot, Any, Any, Any], None]
    ) -> None:
        self.consumer = consumer
        self.emit = emit
        self.tracing: list[Any] = []
        # For each body being run, its indices in terms of its caller's; None if nobody needs them.
        self.running: list[list[Any] | None] = []
        # For a variable merged into another loop: that loop's variable, a divisor and a size.
        self.merges: dict[Any, tuple[Any, Any, Any]] = {}
        # By the name of its first buffer, each sum of floats.
        self.sums: dict[str, Value] = {}

    def _note(self, node: Any, slot: Slot, index: Any, folded: Any = None) -> None:
        indices = vars(self.tracing[-1])[_INDICES]
        taps = node.meta.setdefault(_TAPS, [])
        # A consumer that inlines a value reads the very variable that was computed.
        if not any(noted.value is slot.value and indices[at] == index for noted, at, _ in taps):
            taps.append((slot, len(indices), None if folded is None else len(indices) + 1))
            indices += [index] if folded is None else [index, folded]

    def _noting(self, load: Loader, slots: Sequence[Slot]) -> Loader:
        def load_and_note(index: Sequence[Any]) -> Any:
            result = load(index)
            found = _unwrapped(result) if self.tracing else None
            for slot in slots if found is not None else ():
                sizes = [] if slot.value.per_score else slot.value.sizes
                if len(index) < len(sizes):
                    continue
                # A broadcast read has more dimensions, and any index where the size is one.
                own = zip(index[len(index) - len(sizes) :], sizes, strict=True)
                flat = _flat_index([0 if s == 1 else i for i, s in own], sizes)
                if isinstance(found, torch.fx.Node):
                    self._note(found, slot, flat)
                elif slot.reader is None and tags.is_tagged(slot.value.node):
                    vars(found).setdefault(_FOLDED, []).append((slot, flat, None))
            return result

        return load_and_note

    def _fold(
        self, original: Callable[..., Any], handler: Any, name: str, args: Any, kwargs: Any
    ) -> Any:
        """Values that become part of a larger expression keep their own, if they are integers."""
        result = original(handler, name, args, kwargs)
        operands = (a for a in args if getattr(a, "is_symbolic", False))
        for operand in operands if getattr(result, "is_symbolic", False) else ():
            own = sympy.sympify(operand.value.expr)
            vars(result).setdefault(_FOLDED, []).extend(
                (dataclasses.replace(slot, folded=True), index, own if older is None else older)
                for slot, index, older in vars(operand).get(_FOLDED, ())
                if not slot.value.dtype.is_floating_point and (older is not None or own.is_integer)
            )
        return result

    def _materialise(self, original: Callable[..., Any], handler: Any, given: Any) -> Any:
        result = original(handler, given)
        folded = vars(given).get(_FOLDED, ()) if getattr(given, "is_symbolic", False) else ()
        if folded and self.tracing and isinstance(node := _unwrapped(result), torch.fx.Node):
            for note in folded:
                self._note(node, *note)
        return result

    def tap_computation(self, value: Value, loops: Any) -> None:
        object.__setattr__(loops, "inner_fn", self._noting(loops.inner_fn, [Slot(value, None)]))

    def tap_reads(self, value: Value, box: Any) -> None:
        if _VALUES not in vars(box):
            self._tap_loader(box, vars(box).setdefault(_VALUES, []))
        vars(box)[_VALUES].append(value)

    def tap_score(self, value: Value, box: Any) -> None:
        """Where the template has it is not the index that it is read at; see scores.py."""
        if isinstance(box.data, internals.get("ir.Pointwise")):
            self.tap_computation(value, box.data)
        else:
            vars(box)["make_loader"] = functools.partial(
                self._noting, box.make_loader(), [Slot(value, None)]
            )

    def stop_reads(self, box: Any) -> None:
        """After an op has changed it in place, a read of the box is not a read of the old value."""
        vars(box).get(_VALUES, []).clear()

    def _tap_loader(self, box: Any, values: list[Value]) -> None:
        make_loader = box.make_loader

        def make_noting_loader() -> Loader:
            reader = self.consumer()
            return self._noting(make_loader(), [Slot(value, reader or value) for value in values])

        vars(box)["make_loader"] = make_noting_loader

    def _expand(self, original: Callable[..., Any], cls: Any, source: Any, sizes: Any) -> Any:
        """A broadcast of a buffer addresses its memory directly, past the buffer's own loader."""
        view = original(cls, source, sizes)
        box = source.data if isinstance(source, internals.get("ir.TensorBox")) else source
        if isinstance(view, internals.get("ir.ReinterpretView")) and _VALUES in vars(box):
            self._tap_loader(view, vars(box)[_VALUES])
        return view

    def _trace(self, original: Callable[..., Any], body: Any, *args: Any, **kwargs: Any) -> None:
        vars(body)[_INDICES] = []
        self.tracing.append(body)
        try:
            original(body, *args, **kwargs)
        finally:
            self.tracing.pop()
        vars(body)[_BASIS] = dict(body.indexing_exprs)

    def watch_merges(self, size_variables: Any) -> None:
        """Merging adjacent loops puts the whole index in the inner one and zero in the outer."""
        simplify = size_variables._simplify_loops

        def simplify_and_note(variables: Any, sizes: Any, formulas: Any) -> Any:
            merged_sizes, reindex, prune = simplify(variables, sizes, formulas)
            kept = reindex([sympy.Integer(1)] * len(merged_sizes))
            survivor, divisor = None, 1
            for variable, size, survives in reversed([*zip(variables, sizes, kept, strict=True)]):
                if survives:
                    survivor, divisor = variable, 1
                self.merges[variable] = survivor, divisor, size
                divisor *= size
            return merged_sizes, reindex, prune

        size_variables._simplify_loops = simplify_and_note

    def _unmerged(self, ranges: dict[Any, Any], given: dict[Any, Any]) -> dict[Any, Any]:
        """What each old loop variable is, given what a copy of its body passes for it."""
        true = dict(given)
        modular = internals.get("ModularIndexing")
        for variable, size in ranges.items():
            if given[variable] != 0 or size == 1:
                continue
            survivor, divisor, _ = self.merges.get(variable, (None, 1, 1))
            if survivor in given:
                true[variable] = modular(given[survivor], divisor, size)
                true[survivor] = modular(given[survivor], 1, ranges[survivor])
            else:
                true[variable] = LOST
        return true

    def _copy(
        self, original: Callable[..., Any], body: Any, other: Any, arguments: Any, *rest: Any
    ) -> None:
        original(body, other, arguments, *rest)
        given = dict(zip(other.var_ranges, _chain(arguments), strict=True))
        old = _indices(other)
        distinct = list(dict.fromkeys(old))
        simplify = internals.get("V").graph.sizevars.simplify_with_ranges
        moved = _substitute(distinct, self._unmerged(other.var_ranges, given))
        new = {i: simplify(m, body.var_ranges) for i, m in zip(distinct, moved, strict=True)}
        vars(body)[_INDICES] = [new[index] for index in old]
        vars(body)[_BASIS] = dict(body.indexing_exprs)

    def _run(self, original: Callable[..., Any], body: Any, *arguments: Any, **kwargs: Any) -> Any:
        # Inductor also runs bodies to analyse them, with no kernel.
        needed = self.tracing or isinstance(internals.get("V").kernel, internals.get("Kernel"))
        given = dict(zip(body.var_ranges, _chain(arguments), strict=False))
        self.running.append(_substitute(_indices(body), given) if needed else None)
        try:
            return original(body, *arguments, **kwargs)
        finally:
            self.running.pop()

    def _replace_indirect(
        self, original: Callable[..., Any], body: Any, old: Any, new: Any
    ) -> None:
        original(body, old, new)
        indices = self.running[-1] if self.running else None
        if indices and str(old) != str(new):
            indices[:] = [_substitute([i], {old: new})[0] if i.has(old) else i for i in indices]

    def _run_node(self, original: Callable[..., Any], interpreter: Any, node: Any) -> Any:
        indices = self.running[-1] if self.running else None
        if indices is not None and not self.tracing and node.target == "reduction":
            self._cut_terms(interpreter.env.get(node.args[-1]))
        result = original(interpreter, node)
        for slot, at, folded_at in node.meta.get(_TAPS, ()) if indices else ():
            assert indices is not None
            folded = None if folded_at is None else indices[folded_at]
            if not self.tracing:
                self.emit(slot, indices[at], getattr(result, "value", result), folded)
            elif isinstance(traced := _unwrapped(result), torch.fx.Node):
                self._note(traced, slot, indices[at], folded)
        return result

    def _cut_terms(self, terms: Any) -> None:
        running = internals.get("V").kernel.current_node
        if running and (value := self.sums.get(running.node.get_name())):
            self.emit(Slot(value, None, cuts=True), None, getattr(terms, "value", terms), None)

    @contextmanager
    def following(self) -> Iterator[None]:
        """Relies on every loop body being either traced or copied from another."""
        with (
            internals.wrap("ExpandView.create", self._expand),
            internals.wrap("IndexPropagation.propagate_sympy", self._fold),
            internals.wrap("IndexPropagation.unwrap", self._materialise),
            internals.wrap("LoopBody._init_with_tracing", self._trace),
            internals.wrap("LoopBody._init_with_copy", self._copy),
            internals.wrap("LoopBody.__call__", self._run),
            internals.wrap("LoopBody.replace_indirect", self._replace_indirect),
            internals.wrap("LoopInterpreter.run_node", self._run_node),
        ):
            yield
