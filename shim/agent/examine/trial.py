"""Shows diverge one tensor, and runs whatever replays it asks for before it lets us go on."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .. import channel, native
from ..channel import Message
from ..reference import evaluate, experiments, precisions
from ..reference.error_model import NoisyFloat64, cause_of_rounding
from ..reference.evaluate import References
from ..reference.experiments import OwnError
from ..reference.local import CompiledValues, Local, Patch
from ..reference.program import Ref, Step, Storage
from .draws import Draws

_PRECISIONS = {
    "eager": precisions.EAGER,
    "float64": precisions.FLOAT64,
    "float32": precisions.FLOAT32,
}


def show(event: str, fields: Message, **tensors: Any) -> Message:
    with native.describing() as describe:
        described = {name: describe(tensor) for name, tensor in tensors.items()}
        return channel.ask(event, **fields, **described)


@dataclass(frozen=True)
class Subject:
    """A compiled tensor, and the tensor of eager's program that it should equal."""

    ref: Ref
    data: Any
    seen: Any
    stored: bool
    # It is only a window on a storage that something else made.
    is_view: bool
    is_output: bool = False
    # It may not be the tensor that `ref` stands for.
    doubtful: bool = False
    # Replays it through the graph that Inductor lowered.
    lowered: Callable[[], Any] | None = None


def _accumulates(step: Step) -> bool:
    """In a backward, autograd adds up the gradients of a tensor that several ops used.

    That sum is no op's doing, though it is recorded under the op whose gradient came last.
    """
    return step.name == "add"


class Trials:
    """What one call's trials have established, which the later ones build on."""

    def __init__(self, references: References) -> None:
        self.references = references
        self.known = CompiledValues()
        self.draws = Draws(references)
        # By diverge's id, for the tensors that it may ask to carry to the outputs.
        self.errors: dict[int, OwnError] = {}
        self.steps: dict[int, list[Step]] = {}
        self.constant: dict[Step, bool] = {}
        # Whatever a trial has replayed, or begun from.
        self.reached: set[Storage] = set()
        # The call's own inputs, by where they lie; and those that this pass has shown.
        self.inputs: dict[Storage, tuple[str, Ref]] = {}
        self.inputs_shown: set[str] = set()

    def name_input(self, name: str, ref: Ref | None) -> None:
        if ref:
            self.inputs.setdefault(ref.storage, (name, ref))

    def _show_inputs(self, given: dict[str, Ref]) -> None:
        for name in [name for name in given if name not in self.inputs_shown]:
            self.inputs_shown.add(name)
            show("input", {"name": name}, tensor=self.references.eager.read(given[name]))

    def end_pass(self) -> None:
        self.known.end_pass()
        self.errors.clear()
        self.steps.clear()
        self.inputs_shown.clear()

    def _local(self, subject: Subject, precision: precisions.Precision, depth: str) -> Local:
        # An output is first held against the same value as a kernel left it.
        trusts_own = subject.is_view and not (subject.is_output and depth != "seen")
        own: Storage | None = None if trusts_own else subject.ref.storage
        return Local(precision, self.known, depth, own)

    def _is_constant(self, step: Step) -> bool:
        """Called in the order of steps, so that what is missing here was seen, and is data."""
        makers = [storage.step for storage in step.reads]
        takes_shape = step.name.endswith("_like") or step.name.startswith("new_")
        self.constant[step] = takes_shape or all(m and self.constant.get(m) for m in makers)
        return self.constant[step]

    def _region(self, subject: Subject, local: Local, *, backward: bool) -> Message:
        ref = subject.ref
        steps, unseen = local.steps(ref), local.unseen_steps(ref)
        storages = [*local.starts(ref, steps), *(s for step in steps for s in step.outputs())]
        random = self.draws.open_steps(storages)
        # A constant cannot be tapped.
        doers = [
            s for s in unseen if not self._is_constant(s) and not (backward and _accumulates(s))
        ]
        patches = local.patches_under(ref, steps)
        return {
            "ops": [op for op in dict.fromkeys(s.op for s in doers or unseen) if op is not None],
            "inputs": [p.id for p in local.patches_under(ref, unseen) if p.id is not None],
            "from_buffers": all(patch.stored for patch in patches),
            "half": any(storage.dtype in precisions.HALVES for storage in storages),
            "cause": cause_of_rounding(unseen),
            "inexact": subject.doubtful or any(step.inexact for step in steps),
            "random_op": random[0].op if random else None,
        }

    def _replay(self, subject: Subject, request: Message, random: list[Step]) -> Any:
        name = request["lane"]
        if name == "lowered":
            return subject.lowered() if subject.lowered else None
        if name == "redrawn":
            self.draws.redraw(random)
        precision = (
            NoisyFloat64(request["sample"])
            if name == "noisy"
            else _PRECISIONS.get(name, precisions.EAGER)
        )
        return self._local(subject, precision, request["depth"]).tensor(subject.ref)

    def run(
        self, subject: Subject, fields: Message, surviving: set[int] | None, *, backward: bool
    ) -> Message:
        """`surviving` has the ops whose results the compiler kept, if that is known."""
        ref = subject.ref
        local = self._local(subject, precisions.EAGER, "seen")
        steps = local.steps(ref)
        random = self.draws.open_steps(local.starts(ref, steps))
        self.reached.update(local.starts(ref, steps), *(step.outputs() for step in steps))
        fields = {**fields, **self._region(subject, local, backward=backward)}
        fields["hidden"] = [op for op in fields["ops"][:-1] if surviving is None or op in surviving]
        starts = local.starts(ref, local.unseen_steps(ref))
        given = dict(self.inputs[storage] for storage in starts if storage in self.inputs)
        fields["given"] = list(given)
        tensors = {**self.references.of(ref), "compiled": subject.data, "seen": subject.seen}
        request = show("tensor", fields, **tensors)

        replayed = None
        while request["do"] == "replay":
            try:
                tensor, why = self._replay(subject, request, random), None
            except Exception as error:
                tensor, why = None, channel.explain(error)
            if request["lane"] in ("eager", "redrawn") and request["depth"] == "seen":
                replayed = tensor
            request = show("replayed", {"why": why}, tensor=tensor)

        # A later op, or a part of this one, could agree without depending on the draws.
        if request.get("agreed") and subject.seen is None:
            self.draws.agreed.update(step for step in random if step.op == fields["op"])
        if request.get("inputs"):
            self._show_inputs(given)
        if request.get("pin"):
            self.references.pin(ref, subject.data, subject.seen)
        if request.get("adopt"):
            self.known.add(Patch(ref, subject.data, subject.seen, subject.stored, request["id"]))
        if request.get("keep") and replayed is not None:
            self.errors[request["id"]] = OwnError(ref, subject.data, replayed, subject.seen)
        if "id" in request:
            self.steps[request["id"]] = steps
        return request

    def _changed_run(self, request: Message) -> evaluate.Evaluation:
        if request["what"] == "error":
            return experiments.WithError(self.errors[request["ids"][0]])
        if request["what"] == "unrounded":
            steps = (self.steps[number] for number in request["ids"])
            return experiments.WithoutRounding(set(itertools.chain(*steps)))
        return experiments.WithInputsMoved()

    def carry(self, request: Message, outputs: dict[int, tuple[Ref, Any]]) -> Message:
        """Show some outputs of a changed eager run, each beside eager's and the compiled one."""
        chosen = [outputs[number] for number in request["outputs"]]
        with native.describing() as describe:
            triples = []
            try:
                changed = self._changed_run(request)
                changed.wanted = {ref.storage for ref, _ in chosen}.__contains__
                for ref, compiled in chosen:
                    tensors = changed.tensor(ref).to(ref.dtype), self.references.eager.tensor(ref)
                    triples.append([*map(describe, tensors), describe(compiled)])
            except Exception as error:
                return channel.ask("carried", why=channel.explain(error))
            return channel.ask("carried", triples=triples)
