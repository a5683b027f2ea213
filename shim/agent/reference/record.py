"""Records eager as a program: the graph that Dynamo captured, run op by op, and its backward."""

import operator
import traceback
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any

import torch

from .. import internals, tensors
from ..shadow import gradients, nesting, results
from ..shadow.nesting import POSITION
from ..shadow.plan import Key
from . import higher_order, wrappers
from .eager_run import Inputs, Seed, differentiate, entries_of, scratch
from .interpreter import Call, Interpreter, Visit
from .program import Custom, Recorder, Ref, Storage
from .real_results import Matcher
from .sandbox import Sandbox


@dataclass(frozen=True)
class Route:
    """How the compiled code went through its higher-order ops, for eager to go the same way."""

    # For each op that decides by data, which of its bodies it ran, in order.
    bodies: dict[int, list[int]] = field(default_factory=dict)
    # The calls of flex_attention whose scores have taps, and the ops in their bodies that have.
    scored: set[int | None] = field(default_factory=set)


@dataclass(eq=False)
class Result:
    """A tensor that one of the user's ops gave, or the gradient that its backward gave."""

    ref: Ref
    op: int
    order: int
    backward: bool
    visit: Visit
    is_gradient: bool
    # A view that decides which elements it shows, and does not just renumber them.
    selects: bool = False

    @property
    def is_view(self) -> bool:
        return self.ref.storage.step is None or self.ref.storage.step.op != self.op


@dataclass(frozen=True)
class Number:
    """An output that is no tensor."""

    value: Any
    # The ops that computed it, from sizes and other numbers.
    ops: list[int]
    from_data: bool
    # The tensor that it was read out of, if that is all that was done.
    source: Ref | None


@dataclass(eq=False)
class Eager:
    """The recorded eager run. Its lists have a Ref for each tensor, and None for other things.

    Its inputs, outputs, tangents and gradients are as wrappers.spread() gives them.
    """

    results: dict[Key, dict[Visit, Result]] = field(default_factory=dict)
    ordered: list[Result] = field(default_factory=list)
    # The first result at each tensor; views can make it again.
    by_ref: dict[Ref, Result] = field(default_factory=dict)
    inputs_before: list[Ref | None] = field(default_factory=list)
    inputs_after: list[Ref | None] = field(default_factory=list)
    outputs: list[Ref | None] = field(default_factory=list)
    # For each output, the op that returned it, and the first input or output that is that object.
    output_ops: list[int | None] = field(default_factory=list)
    identities: list[int] = field(default_factory=list)
    tangents: list[Ref] = field(default_factory=list)
    gradients: list[Ref | None] = field(default_factory=list)
    # By position, the inputs that the backward changes, as it leaves them.
    changed_by_backward: dict[int, Ref] = field(default_factory=dict)
    random_ops: set[int | None] = field(default_factory=set)
    backward_failure: Exception | None = None
    numbers: dict[int, Number] = field(default_factory=dict)
    # By phase, with True for the backward.
    customs: dict[bool, list[Custom]] = field(default_factory=lambda: {False: [], True: []})
    # None of its ops needs a sandbox.
    pure: bool = False
    storages: set[Storage] = field(default_factory=set)
    # By its place, how often each loop ran its body; for those whose backward goes in reverse.
    trips: dict[tuple[Visit, int], int] = field(default_factory=dict)
    # The ops that have a result in each run of a body.
    ops_in: dict[Visit, set[int]] = field(default_factory=lambda: defaultdict(set))
    # On its own it would have taken another branch, or left a loop at another time.
    rerouted: bool = False
    # It has a branch or a loop as one op.
    decides_unseen: bool = False
    # What wrappers.layout() gives for its outputs, tangents and gradients.
    layouts: dict[str, list[Any]] = field(default_factory=dict)

    @property
    def bytes(self) -> int:
        return sum(storage.length * storage.dtype.itemsize for storage in self.storages)

    def results_for(self, keys: list[Key], visit: Visit) -> list[Result]:
        found = (self.results.get(key, {}).get(visit) for key in keys)
        return list(dict.fromkeys(filter(None, found)))


def identities(values: list[Any]) -> list[int]:
    first: dict[int, int] = {}
    return [first.setdefault(id(value), at) for at, value in enumerate(values)]


def _addresses_memory(node: Any) -> bool:
    """What `as_strided` shows depends on its argument's layout, even if it shows every element."""
    return "as_strided" in str(node.target)


class _Call(Call):
    interpreter: "_EagerInterpreter"

    def __init__(self, interpreter: "_EagerInterpreter", node: Any) -> None:
        super().__init__(interpreter, node)
        self.op = node.meta[POSITION]
        self.remaining = interpreter.remaining.get(self.op)
        self.doubtful = interpreter.recorder.doubtful

    def run(self, body: Any, *args: Any) -> Any:
        recorder = self.interpreter.recorder
        if self.remaining:
            self.remaining.popleft()
        outer = recorder.current_op, recorder.doubtful, recorder.by_autograd
        try:
            return super().run(body, *args)
        finally:
            recorder.current_op, recorder.doubtful, recorder.by_autograd = outer
            if nesting.kind_of(self.node) in higher_order.CARRYING:
                self.interpreter.eager.trips[self.interpreter.visit, self.op] = min(
                    self.runs.values()
                )

    def choose(self, own: int) -> int:
        chosen = self.remaining[0] if self.remaining else 0
        self.interpreter.eager.rerouted |= chosen != own
        return chosen

    def note(self, which: int, tensor: Any) -> None:
        ref = self.interpreter.recorder.ref(tensor)
        self.interpreter.add_result(Key("result", self.op, which), ref, self.op)


class _EagerInterpreter(Interpreter):
    caller: _Call | None

    def __init__(self, module: Any, sandbox: Sandbox, route: Route) -> None:
        super().__init__(module)
        self.recorder = Recorder(sandbox)
        self.eager = Eager()
        self.scored = route.scored
        # What is left of the route.
        self.remaining = {op: deque(bodies) for op, bodies in route.bodies.items()}
        self.backward_ops: dict[int, int] = {}
        # The nodes whose result is a number read out of a computed tensor.
        self.read_out: set[Any] = set()
        # For each op whose result holds no tensor, the tensors that it took.
        self.tensorless: dict[Any, list[Ref]] = {}

    def enter(self, node: Any) -> Call | None:
        kind, op = nesting.kind_of(node), node.meta[POSITION]
        if kind == higher_order.ATTENTION:
            bodies = nesting.bodies_of(self.module, node)
            inside = {own.meta[POSITION] for body in bodies for own in body.graph.nodes}
            is_tapped = not self.scored.isdisjoint({op, *inside})
            is_followed = is_tapped and higher_order.takes_all_scores(bodies)
        else:
            is_followed = kind not in higher_order.DECIDING or op in self.remaining
            # Rounding inside a loop may change its trips, which no allowance covers.
            self.recorder.doubtful |= not is_followed
            self.eager.decides_unseen |= not is_followed
        return _Call(self, node) if is_followed else None

    def add_result(self, key: Key, ref: Ref, op: int) -> Result:
        backward = bool(self.eager.tangents)
        result = Result(
            ref, op, len(self.eager.ordered), backward, self.visit, key.kind != "result"
        )
        self.eager.ordered.append(result)
        self.eager.ops_in[self.visit].add(op)
        self.eager.by_ref.setdefault(ref, result)
        self.eager.results.setdefault(key, {})[self.visit] = result
        return result

    def note_gradient(self, key: Key, tensor: Any) -> None:
        """A gradient that is only handed on stays the result of the op that made it."""
        if not tensors.is_plain(tensor):
            return
        ref = self.recorder.ref(tensor)
        maker = ref.storage.step.op if ref.storage.step else None
        if known := self.eager.by_ref.get(ref):
            if known.backward:
                self.eager.results.setdefault(key, {})[self.visit] = known
        elif ref not in self.eager.tangents:
            self.add_result(
                key, ref, maker if key.kind == "total" and maker is not None else key.op
            )

    def _note_numbers(self, node: Any, read: list[Ref], result: Any) -> None:
        doubtful, is_tensorless = self.recorder.doubtful, not tensors.tensors_in(result)
        is_number = isinstance(result, float) or node.target in ("item", "tolist")
        if (is_number or (doubtful and is_tensorless)) and (
            doubtful or any(ref.storage.step for ref in read)
        ):
            self.read_out.add(node)
        if is_tensorless:
            self.tensorless[node] = read

    def run_node(self, node: Any) -> Any:
        if not node.op.startswith("call_"):
            return super().run_node(node)
        op, recorder = node.meta[POSITION], self.recorder
        arguments = tensors.tensors_in(self.fetch_args_kwargs_from_env(node))
        before = {id(t): recorder.ref(t) for t in tensors.parts(*arguments) if tensors.is_plain(t)}
        versions = [*map(results.version_of, arguments)]
        watch = gradients.Watch(op, arguments)
        recorder.current_op, recorder.by_autograd = (lambda: op), False
        recorder.doubtful = not self.read_out.isdisjoint(node.all_input_nodes)
        recorder.doubtful |= bool(self.caller and self.caller.doubtful)

        result = super().run_node(node)

        self._note_numbers(node, list(before.values()), result)
        found = results.results_of(node, arguments, result)
        for key, tensor in results.keyed(node, op, found):
            # An op that hands on its argument unchanged has no result of its own.
            if tensors.is_plain(tensor) and before.get(id(tensor)) != recorder.ref(tensor):
                own = self.add_result(key, recorder.ref(tensor), op)
                own.selects = not own.ref.is_whole() or _addresses_memory(node)
        if (base := results.base_written(arguments, versions)) is not None:
            self.add_result(Key("result", op, len(found)), recorder.ref(tensors.parts(base)[0]), op)
        watch.hook(node, found, self.note_gradient)
        for number in watch.numbers():
            self.backward_ops.setdefault(number, op)
        return result

    def number(self, node: Any, value: Any) -> Number:
        behind, pending = set(), [node] if isinstance(node, torch.fx.Node) else []
        while pending:
            if (own := pending.pop()) in self.tensorless and own not in behind:
                behind.add(own)
                pending += own.all_input_nodes
        read = [own for own in behind if self.tensorless[own]]
        computing = (
            own for own in behind if own not in read and own.target is not operator.getitem
        )
        return Number(
            value,
            sorted(own.meta[POSITION] for own in computing),
            any(ref.storage.step for own in read for ref in self.tensorless[own]),
            self.tensorless[node][0] if read == [node] and node.target == "item" else None,
        )

    def backward_op(self) -> int | None:
        node = internals.get("current_autograd_node")()
        return self.backward_ops.get(node._sequence_nr()) if node else None

    def refs(self, values: list[Any]) -> list[Ref | None]:
        spread = wrappers.spread(values)
        return [self.recorder.ref(v) if isinstance(v, torch.Tensor) else None for v in spread]

    def record_backward(self, entries: list[Any], leaves: list[Any]) -> None:
        # The real tangents come later, and are then given to these storages.
        tangents = [wrappers.tangent_for(entry) for entry in entries]
        for part in tensors.parts(*tangents):
            self.recorder.bind(part, None)
        self.eager.tangents = [*filter(None, self.refs(tangents))]
        self.eager.layouts["tangent"] = wrappers.layout(tangents)
        self.recorder.current_op, self.recorder.by_autograd = self.backward_op, True
        self.recorder.doubtful = bool(self.read_out) or self.eager.decides_unseen
        # So do the real results of custom ops.
        self.recorder.sandbox.matcher = Matcher([])
        self.recorder.customs = self.eager.customs[True]
        with self.recorder:
            found = differentiate(entries, tangents, leaves)
        self.eager.gradients = self.refs(found)
        self.eager.layouts["gradient"] = wrappers.layout(found)


def record_eager(module: Any, inputs: Inputs, seeds: list[Seed], route: Route) -> Eager:
    interpreter = _EagerInterpreter(module, inputs.sandbox(), route)
    eager = interpreter.eager
    interpreter.recorder.customs = eager.customs[False]
    with inputs.settings.applied():
        values, leaves = scratch(inputs)
        for value, original in zip(
            tensors.parts(*values), tensors.parts(*inputs.values), strict=True
        ):
            interpreter.recorder.bind(value, original)
        eager.inputs_before = interpreter.refs(values)
        with interpreter.recorder:
            outputs = internals.get("leaves")(interpreter.run(*values))
    eager.inputs_after = interpreter.refs(values)
    eager.outputs = interpreter.refs(outputs)
    eager.identities = identities([*wrappers.spread(values), *wrappers.spread(outputs)])
    eager.layouts["output"] = wrappers.layout(outputs)
    returned = internals.get("leaves")(module.graph.find_nodes(op="output")[0].args)
    ops = [
        node.meta[POSITION] if getattr(node, "op", "").startswith("call_") else None
        for node in returned
    ]
    eager.output_ops = [ops[at] for at in wrappers.owners(outputs)]
    for at, (node, output) in enumerate(zip(returned, outputs, strict=True)):
        if not isinstance(output, torch.Tensor):
            eager.numbers[at] = interpreter.number(node, output)
        # Dynamo returns a float as a tensor, and reads it out again.
        elif getattr(node, "target", None) is torch.scalar_tensor and output.dtype == torch.float64:
            number = interpreter.number(node.args[0], output)
            eager.numbers.update({at: number} if number.source else {})
    if seeds:
        try:
            interpreter.record_backward(entries_of([*outputs, *values], seeds), leaves)
        except Exception as error:
            # Its frames hold the gradients so far.
            traceback.clear_frames(error.__traceback__)
            eager.backward_failure = error
        pairs = enumerate(zip(eager.inputs_after, interpreter.refs(values), strict=True))
        eager.changed_by_backward = {at: new for at, (old, new) in pairs if new and new != old}
    eager.random_ops = {step.op for step in interpreter.recorder.steps if step.random}
    eager.storages = interpreter.recorder.storages()
    # Another call may take another branch.
    decides = any(nesting.kind_of(n) in higher_order.DECIDING for n in nesting.all_nodes(module))
    eager.pure = not (interpreter.recorder.sandbox.needed or eager.backward_failure or decides)
    return eager
