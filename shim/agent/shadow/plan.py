"""What a shadow compile learns about one lowered graph: its values, and where to find them."""

import contextlib
import itertools
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import sympy
import torch

from .. import operators, tensors

# The name by which an instrumented wrapper knows its listener.
LISTENER = "_diverge_listener"
# The lowered ops that add up terms.
SUMS = ("sum", "mean")
# Among the sizes that taps use: the exponent of the power of two that a sum's terms are cut to.
QUANTUM = "quantum"


class Key(NamedTuple):
    """What an op gave the user: a result, or a gradient (see gradients.py)."""

    kind: Literal["result", "gradient", "total"]
    op: int
    which: int
    # Among the plain tensors that a subclass holds.
    part: int = 0


def _is_view_of(node: Any, source: Any) -> bool:
    is_view = getattr(node.target, "is_view", False)
    return is_view and tensors.fake_storage(node) == tensors.fake_storage(source)


@dataclass(eq=False)
class Value:
    """A node of the graph that Inductor lowered."""

    node: Any
    sizes: list[Any]
    dtype: Any
    # It is a tensor, and more than an input or a view that no op of the user's returned.
    worth_seeing: bool = False
    op: int | None = None
    keys: list[Key] = field(default_factory=list)
    rewritten: bool = False  # a graph pass made or changed it
    # The ops whose own result a pass replaced with this value.
    given_by_a_pass: set[int] = field(default_factory=set)
    # It is in a body of flex_attention, which is traced for one score and is here for them all.
    per_score: bool = False

    def shape(self, symbols: dict[str, Any]) -> list[int]:
        return [evaluate(size, symbols) for size in self.sizes]

    def traced_strides(self, symbols: dict[str, Any]) -> list[int] | None:
        """The strides that the compiler believes eager gives it."""
        if self.per_score:
            return None
        with contextlib.suppress(KeyError):
            strides = self.node.meta["val"].stride()
            return [
                evaluate(s.node.expr if isinstance(s, torch.SymInt) else s, symbols)
                for s in strides
            ]
        return None


@dataclass(frozen=True)
class Stored:
    """A value that lies in one of the wrapper's variables."""

    value: Value
    variable: str
    # For a view of that variable: its strides and offset.
    layout: tuple[list[Any], Any] | None

    def find(self, scope: dict[str, Any], symbols: dict[str, Any]) -> Any:
        """None if the variable has gone: a kernel that works in place takes over its memory."""
        buffer: Any = scope.get(self.variable)
        if not tensors.is_plain(buffer) or buffer.dtype != self.value.dtype:
            return None
        with contextlib.suppress(LookupError, RuntimeError):
            symbols = {**scope, **symbols}
            shape = self.value.shape(symbols)
            if self.layout is None:
                return buffer if list(buffer.shape) == shape else None
            strides = [evaluate(stride, symbols) for stride in self.layout[0]]
            offset = buffer.storage_offset() + evaluate(self.layout[1], symbols)
            return buffer.as_strided(shape, strides, offset)
        return None


@dataclass(frozen=True)
class Slot:
    """What one tap stores: a value as it is computed, or as one consumer reads it."""

    value: Value
    reader: Value | None
    # The compiler made it part of an index expression, so that it has no variable.
    folded: bool = False
    # This stores nothing. It cuts the terms of the sum `value`; see kernels/exact_sum.py.
    cuts: bool = False

    def dtype(self) -> Any:
        """Kernels compute the narrow floats in float32, and a tap keeps what they computed."""
        dtype = self.value.dtype
        if dtype == torch.float64 or (dtype == torch.bool and not self.folded):
            return dtype
        return torch.float32 if dtype.is_floating_point else torch.int64


@dataclass(frozen=True)
class TapLine:
    after: int  # this many lines that are not blank; in a Triton kernel, from its `def`
    slot: Slot
    variable: str
    text: str  # with "@" for the slot's number
    indent: str


@dataclass(frozen=True)
class Site:
    """A call, in a wrapper, of the function that was generated for a body."""

    # The higher-order op, and which of its bodies this is.
    caller: Value
    role: int


@dataclass(eq=False)
class Plan:
    """For a graph, or for one of the bodies that Inductor lowers apart."""

    module: Any
    backward: bool
    # Freezing deletes constants from the module once it has compiled.
    constants: dict[str, Any]
    # The settings that the C++ compiler's flags follow, which may have been this graph's alone.
    build_options: dict[str, Any]
    values: dict[Any, Value] = field(default_factory=dict)
    # By the node that writes them in place, the values that have no node of their own.
    written: dict[Any, list[Value]] = field(default_factory=dict)
    # Results that a pass folded to one number. Another may then have removed them altogether.
    folded: dict[Value, float] = field(default_factory=dict)
    # A graph and its bodies have one list.
    boundaries: list[list[Stored]] = field(default_factory=list)
    source: str = ""
    # By kernel name, the taps of each of its launches; None if it was compiled without taps.
    taps: dict[str, list[list[TapLine]]] | None = None
    # The symbolic sizes that taps use.
    tap_symbols: list[str] = field(default_factory=list)
    # By the name of its function, each body that this calls; and those calls, in order.
    bodies: dict[str, "Plan"] = field(default_factory=dict)
    sites: dict[str, list[Site]] = field(default_factory=dict)
    # The real kernels are called from C++, so that this is built to stand in for them.
    is_proxy: bool = False
    # For that, the constants that its wrapper names.
    attributes: dict[str, Any] = field(default_factory=dict)
    # The user's ops that were seen as they were traced.
    traced: set[int] = field(default_factory=set)
    # For a forward: the results that its backward computes again.
    recomputed: set[Key] = field(default_factory=set)

    def family(self) -> dict[str, "Plan"]:
        """By the name of its function: itself, as `call`, and its bodies to any depth."""
        found = {"call": self}
        for name, body in self.bodies.items():
            found |= {name if own == "call" else own: p for own, p in body.family().items()}
        return found

    def claimed(self) -> set[Key]:
        values = (value for plan in self.family().values() for value in plan.values.values())
        return {key for value in values for key in value.keys}

    def written_inputs(self) -> list[int]:
        """The positions of the inputs that the graph changes."""
        nodes = self.module.graph.nodes
        changed = (operators.written_arguments(n.target, n.args, n.kwargs) for n in nodes)
        written = set(map(tensors.fake_storage, itertools.chain(*changed))) - {None}
        placeholders = enumerate(self.module.graph.find_nodes(op="placeholder"))
        return [at for at, node in placeholders if tensors.fake_storage(node) in written]

    def only_returned(self) -> set[Value]:
        """The values that nothing reads or changes, whichever view it takes of them."""
        nodes = self.module.graph.nodes
        used = {
            tensors.fake_storage(source)
            for node in nodes
            for source in node.all_input_nodes
            if node.op != "output" and not _is_view_of(node, source)
        }
        used.update(map(tensors.fake_storage, self.module.graph.find_nodes(op="placeholder")))
        used.add(None)
        return {v for node, v in self.values.items() if tensors.fake_storage(node) not in used}

    def computed_values(self) -> list[Value]:
        return [v for v in self.values.values() if v.worth_seeing and v.node.op == "call_function"]

    def tap_sizes(self, symbols: dict[str, Any]) -> list[int]:
        return [int(symbols.get(name, 1)) for name in self.tap_symbols]

    def comes_from_a_pass(self, result: Value, op: int) -> bool:
        """Whether a graph pass touched anything between an op's inputs and its result."""
        pending, visited = [result], {result}
        while pending:
            value = pending.pop()
            if value.rewritten or op in value.given_by_a_pass:
                return True
            for node in value.node.all_input_nodes:
                source = self.values.get(node)
                is_own = source and source.op == result.op and all(k.op == op for k in source.keys)
                if source and is_own and source not in visited:
                    visited.add(source)
                    pending.append(source)
        return False

    def bind_symbols(self, inputs: list[Any]) -> dict[str, Any]:
        symbols: dict[str, Any] = {}
        placeholders = self.module.graph.find_nodes(op="placeholder")
        for node, given in zip(placeholders, inputs, strict=True):
            example = node.meta.get("val")
            pairs = [(example, given)]
            if isinstance(example, torch.Tensor) and isinstance(given, torch.Tensor):
                examples = [*example.shape, *example.stride()]
                pairs = list(zip(examples, [*given.shape, *given.stride()], strict=False))
            for size, number in pairs:
                if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol:
                    symbols.setdefault(str(size.node.expr), number)
        return symbols


def boundary_line(index: int) -> str:
    """The statement that marks, in a wrapper, where `Plan.boundaries[index]` are whole."""
    return f"{LISTENER}.boundary({index}, locals())"


def evaluate(expression: Any, symbols: dict[str, Any]) -> int:
    """Raises KeyError for a size that is not known yet."""
    free = getattr(expression, "free_symbols", ())
    if free:
        expression = expression.xreplace({s: sympy.Integer(symbols[str(s)]) for s in free})
    return int(expression)
