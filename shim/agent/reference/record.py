"""Runs the two graphs that the compiled side is compared with, and records them as programs.

"Eager" is the graph that Dynamo captured, run op by op, with autograd for its backward. The graph
that Inductor lowered, run the same way, is the counterpart of the values inside an op.
"""

import contextlib
import operator
from dataclasses import dataclass, field
from typing import Any

import torch

from .. import internals, tensors
from ..guest.isolation import Settings
from ..shadow import gradients, provenance
from ..shadow.plan import Key, Plan, Value
from .eager_run import Inputs, Interpreter, Seed, differentiate, entries_of, scratch
from .program import Custom, Recorder, Ref, Storage
from .real_results import Matcher, OpCall
from .sandbox import Sandbox
from .unrounded import Counterpart, Unrounded


@dataclass(eq=False)
class Result:
    """A tensor that one of the user's ops gave, or the gradient that its backward gave."""

    ref: Ref
    op: int
    order: int
    backward: bool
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
    """The recorded eager run. Its lists have a Ref for each tensor, and None for other things."""

    results: dict[Key, Result] = field(default_factory=dict)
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
    random_ops: set[int | None] = field(default_factory=set)
    backward_failure: Exception | None = None
    numbers: dict[int, Number] = field(default_factory=dict)
    # By phase, with True for the backward.
    customs: dict[bool, list[Custom]] = field(default_factory=lambda: {False: [], True: []})
    # None of its ops needs a sandbox.
    pure: bool = False


def identities(values: list[Any]) -> list[int]:
    first: dict[int, int] = {}
    return [first.setdefault(id(value), at) for at, value in enumerate(values)]


def _addresses_memory(node: Any) -> bool:
    """What `as_strided` shows depends on its argument's layout, even if it shows every element."""
    return "as_strided" in str(node.target)


class _EagerInterpreter(Interpreter):
    def __init__(self, module: Any, sandbox: Sandbox) -> None:
        super().__init__(module)
        self.recorder = Recorder(sandbox)
        self.eager = Eager()
        self.backward_ops: dict[int, int] = {}
        # The nodes whose result is a number read out of a computed tensor.
        self.read_out: set[Any] = set()
        # For each op whose result holds no tensor, the tensors that it took.
        self.tensorless: dict[Any, list[Ref]] = {}

    def add_result(self, key: Key, ref: Ref, op: int) -> Result:
        result = Result(ref, op, len(self.eager.ordered), backward=key[0] != "result")
        self.eager.ordered.append(result)
        self.eager.by_ref.setdefault(ref, result)
        self.eager.results[key] = result
        return result

    def note_gradient(self, key: Key, tensor: Any) -> None:
        """A gradient that is only handed on stays the result of the op that made it."""
        if not tensors.is_plain(tensor):
            return
        ref = self.recorder.ref(tensor)
        maker = ref.storage.step.op if ref.storage.step else None
        if known := self.eager.by_ref.get(ref):
            if known.backward:
                self.eager.results[key] = known
        elif ref not in self.eager.tangents:
            self.add_result(key, ref, maker if key[0] == "total" and maker is not None else key[1])

    def run_node(self, node: Any) -> Any:
        if not node.op.startswith("call_"):
            return super().run_node(node)
        op = node.meta[provenance.POSITION]
        arguments = tensors.tensors_in(self.fetch_args_kwargs_from_env(node))
        before = {id(t): self.recorder.ref(t) for t in arguments if tensors.is_plain(t)}
        versions = [*map(provenance.version_of, arguments)]
        watch = gradients.Watch(op, arguments)
        self.recorder.current_op = lambda: op
        self.recorder.doubtful = not self.read_out.isdisjoint(node.all_input_nodes)

        result = super().run_node(node)

        is_number = isinstance(result, float) or node.target in ("item", "tolist")
        carries_one = self.recorder.doubtful and not tensors.tensors_in(result)
        if (is_number or carries_one) and (
            self.recorder.doubtful or any(self.recorder.ref(t).storage.step for t in arguments)
        ):
            self.read_out.add(node)
        if not tensors.tensors_in(result):
            self.tensorless[node] = list(before.values())
        results = provenance.results_of(node, arguments, result)
        for which, tensor in enumerate(results):
            # An op that hands on its argument unchanged has no result of its own.
            if tensors.is_plain(tensor) and before.get(id(tensor)) != self.recorder.ref(tensor):
                own = self.add_result(("result", op, which), self.recorder.ref(tensor), op)
                own.selects = not own.ref.is_whole() or _addresses_memory(node)
        if tensors.is_plain(base := provenance.base_written(arguments, versions)):
            self.add_result(("result", op, len(results)), self.recorder.ref(base), op)
        watch.hook(node.target, results, self.note_gradient)
        self.backward_ops.update(dict.fromkeys(watch.numbers(), op))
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
            sorted(own.meta[provenance.POSITION] for own in computing),
            any(ref.storage.step for own in read for ref in self.tensorless[own]),
            self.tensorless[node][0] if read == [node] and node.target == "item" else None,
        )

    def backward_op(self) -> int | None:
        node = internals.get("current_autograd_node")()
        return self.backward_ops.get(node._sequence_nr()) if node else None

    def refs(self, values: list[Any]) -> list[Ref | None]:
        return [self.recorder.ref(v) if isinstance(v, torch.Tensor) else None for v in values]

    def record_backward(self, entries: list[Any], leaves: list[Any]) -> None:
        # The real tangents come later, and are then given to these storages.
        tangents = [torch.ones_like(entry) for entry in entries]
        for tangent in tangents:
            self.recorder.bind(tangent, None)
        self.eager.tangents = [self.recorder.ref(tangent) for tangent in tangents]
        self.recorder.current_op = self.backward_op
        self.recorder.doubtful = bool(self.read_out)
        # So do the real results of custom ops.
        self.recorder.sandbox.matcher = Matcher([])
        self.recorder.customs = self.eager.customs[True]
        with self.recorder:
            found = differentiate(entries, tangents, leaves)
        self.eager.gradients = self.refs(found)


def record_eager(module: Any, inputs: Inputs, seeds: list[Seed]) -> Eager:
    interpreter = _EagerInterpreter(module, inputs.sandbox())
    eager = interpreter.eager
    interpreter.recorder.customs = eager.customs[False]
    with inputs.settings.applied():
        values, leaves = scratch(inputs)
        for value, original in zip(values, inputs.values, strict=True):
            interpreter.recorder.bind(value, original)
        eager.inputs_before = interpreter.refs(values)
        with interpreter.recorder:
            outputs = internals.get("leaves")(interpreter.run(*values))
    eager.inputs_after = interpreter.refs(values)
    eager.outputs = interpreter.refs(outputs)
    eager.random_ops = {step.op for step in interpreter.recorder.steps if step.random}
    eager.identities = identities([*values, *outputs])
    returned = internals.get("leaves")(module.graph.find_nodes(op="output")[0].args)
    eager.output_ops = [
        node.meta[provenance.POSITION] if getattr(node, "op", "").startswith("call_") else None
        for node in returned
    ]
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
            eager.backward_failure = error
    eager.pure = not (interpreter.recorder.sandbox.needed or eager.backward_failure)
    return eager


class _LoweredInterpreter(Interpreter):
    def __init__(self, plan: Plan, sandbox: Sandbox) -> None:
        super().__init__(plan.module)
        self.recorder = Recorder(sandbox)
        copies = tensors.Copier().copy(
            c if tensors.is_plain(c) else None for c in plan.constants.values()
        )
        self.constants = dict(plan.constants)
        for name, copy in zip(plan.constants, copies, strict=True):
            if copy is not None:
                self.recorder.bind(copy, plan.constants[name])
                self.constants[name] = copy
        self.plan = plan
        self.found: dict[Value, Ref] = {}
        self.failed: set[Any] = set()

    def get_attr(self, target: str, _args: Any, _kwargs: Any) -> Any:
        return self.constants[target]

    def run_node(self, node: Any) -> Any:
        value = self.plan.values.get(node)
        self.recorder.current_op = lambda: value.op if value else None
        # A node that a pattern put in takes Inductor's IR, not tensors, and cannot run eagerly.
        if self.failed.isdisjoint(node.all_input_nodes) and not getattr(
            node.target, "_inductor_lowering_function", False
        ):
            # A node that fails leaves its value, and all after it, without an inner reference.
            # The ops' own results do not need one: they are compared with eager's program.
            with contextlib.suppress(Exception):
                result = super().run_node(node)
                if value and value.worth_seeing and tensors.is_plain(result):
                    self.found[value] = self.recorder.ref(result)
                for written in self.plan.written.get(node, ()):
                    if tensors.is_plain(
                        held := self.env.get(written.node.meta[provenance.WRITTEN])
                    ):
                        self.found[written] = self.recorder.ref(held)
                return result
        self.failed.add(node)
        return None


def _saved_inputs(
    plan: Plan, inputs: list[Ref | None], forward: Unrounded
) -> dict[Storage, tuple[Ref, Counterpart]]:
    """A forward returns what it saves last. A backward takes that first, and then its tangents."""
    pairs = zip(plan.module.graph.find_nodes(op="placeholder"), inputs, strict=True)
    saved = [ref for node, ref in pairs if ref and not node.name.startswith("tangents")]
    return {
        ref.storage: (ref, Counterpart(forward, source))
        for ref, source in zip(reversed(saved), reversed(forward.outputs), strict=False)
        if source.storage.step and ref.sizes == source.sizes and ref.is_whole()
    }


def record_lowered(
    plan: Plan,
    inputs: list[Any],
    settings: Settings,
    calls: list[OpCall],
    forward: Unrounded | None,
) -> tuple[dict[Value, Ref], Unrounded]:
    """`forward` is for a backward."""
    interpreter = _LoweredInterpreter(plan, Sandbox(settings.random, Matcher(calls)))
    recorder = interpreter.recorder
    values = tensors.Copier().copy(inputs)
    for value, original in zip(values, inputs, strict=True):
        recorder.bind(value, original)
    before = [recorder.ref(value) if tensors.is_plain(value) else None for value in values]
    constants = {
        recorder.ref(c).storage for c in interpreter.constants.values() if tensors.is_plain(c)
    }
    with settings.plain().applied(), recorder:
        returned = interpreter.run(*values, enable_io_processing=False)
    outputs = [recorder.ref(t) for t in internals.get("leaves")(returned) if tensors.is_plain(t)]
    saved = _saved_inputs(plan, before, forward) if forward else {}
    after = (recorder.ref(value) for value, ref in zip(values, before, strict=True) if ref)
    changed = [ref for ref in after if ref.storage.step]
    return interpreter.found, Unrounded(constants, saved, outputs, changed)
