"""Records the graph that Inductor lowered, run op by op: the counterpart of the values in an op."""

from typing import Any

from .. import budget, internals, tensors
from ..guest.isolation import Settings
from ..shadow import tags
from ..shadow.plan import Plan, Value
from .interpreter import Interpreter
from .program import Recorder, Ref, Storage, free_with
from .real_results import Matcher, OpCall
from .sandbox import Sandbox
from .unrounded import Counterpart, Unrounded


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
        self.spent = plan.only_returned() if plan.backward else set()

    def get_attr(self, target: str, args: Any, kwargs: Any) -> Any:
        return super().get_attr(target, args, kwargs) if self.caller else self.constants[target]

    def run_node(self, node: Any) -> Any:
        if self.caller:
            return super().run_node(node)
        value = self.plan.values.get(node)
        self.recorder.current_op = lambda: value.op if value else None
        # A node that a pattern put in takes Inductor's IR, not tensors, and cannot run eagerly.
        if self.failed.isdisjoint(node.all_input_nodes) and not getattr(
            node.target, "_inductor_lowering_function", False
        ):
            # A node that fails leaves its value, and all after it, without an inner reference.
            # The ops' own results do not need one: they are compared with eager's program.
            try:
                result = super().run_node(node)
                if value and value.worth_seeing and tensors.is_plain(result):
                    self.found[value] = self.recorder.ref(result)
                for written in self.plan.written.get(node, ()):
                    if tensors.is_plain(held := self.env.get(written.node.meta[tags.WRITTEN])):
                        self.found[written] = self.recorder.ref(held)
                # Recording needs a gradient no longer, and all of them together are large.
                is_spent = value in self.spent and [user.op for user in node.users] == ["output"]
                return (
                    self.recorder.ref(result) if is_spent and tensors.is_plain(result) else result
                )
            except Exception as error:
                if budget.is_shortage(error):
                    raise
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


def record(
    plan: Plan,
    inputs: list[Any],
    settings: Settings,
    calls: list[OpCall],
    forward: Unrounded | None,
) -> tuple[dict[Value, Ref], Unrounded]:
    """`forward` is for a backward."""
    interpreter = _LoweredInterpreter(plan, Sandbox(settings.random, Matcher(calls)))
    recorder = interpreter.recorder
    written = {tensors.storage_id(inputs[at]) for at in plan.written_inputs()}
    recorder.sandbox.shared = {*map(tensors.storage_id, filter(tensors.is_large, inputs))} - written
    values = tensors.Copier(shared=recorder.sandbox.shared).copy(inputs)
    for value, original in zip(values, inputs, strict=True):
        recorder.bind(value, original)
    before = [recorder.ref(value) if tensors.is_plain(value) else None for value in values]
    constants = {
        recorder.ref(c).storage for c in interpreter.constants.values() if tensors.is_plain(c)
    }
    with settings.plain().applied(), recorder:
        returned = interpreter.run(*values, enable_io_processing=False)
    outputs = [
        each if isinstance(each, Ref) else recorder.ref(each)
        for each in internals.get("leaves")(returned)
        if isinstance(each, Ref) or tensors.is_plain(each)
    ]
    saved = _saved_inputs(plan, before, forward) if forward else {}
    after = (recorder.ref(value) for value, ref in zip(values, before, strict=True) if ref)
    changed = [ref for ref in after if ref.storage.step]
    unrounded = Unrounded(constants, saved, outputs, changed)
    free_with(unrounded, recorder.storages())
    return interpreter.found, unrounded
