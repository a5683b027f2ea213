"""Shows diverge one tensor, and runs whatever replays it asks for before it lets us go on."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Container
from typing import Any

from .. import budget, channel, native, places, protocol
from ..kernels.observation import Observation
from ..reference import alternatives, evaluate, experiments, precisions, slabs
from ..reference.error_model import NoisyFloat64, cause_of_rounding
from ..reference.evaluate import References
from ..reference.experiments import OwnError
from ..reference.interpreter import Visit
from ..reference.local import CompiledValues, Local, Patch
from ..reference.op_classes import OpClass, class_of
from ..reference.program import Ref, Step, Storage, defined_elements, free_with
from ..reference.record import Eager
from ..reference.unrounded import Rewrite, Unrounded
from ..shadow.plan import Plan
from .draws import Draws
from .outcome import Defined

_PRECISIONS = {
    "eager": precisions.EAGER,
    "float64": precisions.FLOAT64,
    "float32": precisions.FLOAT32,
}


def defined_part(observation: Observation, ref: Ref) -> Patch | None:
    """Leaves out the elements that are uninitialised in eager. None if that leaves nothing."""
    seen, defined = observation.seen, defined_elements(ref)
    if defined is not None:
        seen = defined if seen is None else defined & seen
        if not seen.any():
            return None
    return Patch(ref, observation.data, seen, observation.stored, id=None)


def show_tensor(
    compiled: Patch,
    references: References,
    *,
    op: int | None,
    order: int | None = None,
    origin: protocol.Origin | None = None,
    result: protocol.ResultFacts | None = None,
    output: protocol.OutputFacts | None = None,
    region: protocol.Region | None = None,
    written: Any = None,
    candidate: protocol.Candidate | None = None,
    trial: "Trial | None" = None,
) -> protocol.TensorReply:
    """Shows it beside its references. One that has a region has a `trial`, and gets its last
    reply."""
    expected, slab = references.of(compiled.ref), None
    if tuple(compiled.data.shape) == compiled.ref.sizes:
        slab = trial.first_slab() if trial else slabs.plain_slab(compiled.ref)
    with native.describing() as describe:
        message = protocol.Tensor(
            kind="output" if output else "result" if region else "read" if result else "inner",
            op=op,
            order=order,
            origin=origin,
            result=result,
            output=output,
            step=None,
            region=region,
            compiled=describe(compiled.data),
            seen=describe(compiled.seen),
            eager=describe(expected["eager"]),
            float64=describe(expected["float64"]),
            written=describe(written),
            candidate=candidate,
            slab=slab,
        )
        reply = channel.ask(message)
        return (
            answer_replays(reply, trial.replay, (compiled.data, compiled.seen)) if trial else reply
        )


def _packed(tensor: Any, slab: protocol.Slab | None) -> Any:
    return tensor.contiguous() if slab and tensor is not None else tensor


def answer_replays(
    reply: protocol.TensorReply,
    run: Callable[[protocol.Replay, protocol.Slab | None], Any],
    shown: tuple[Any, Any],
) -> protocol.TensorReply:
    """Gives the first reply that asks for no replay. `shown` is the tensor, and its mask."""
    latest = None
    while replay := reply.replay:
        tensor, why, broken, slab = None, None, False, reply.slab
        copies = [None, None]
        try:
            if slab and slab != latest and not slabs.of_tensor(shown[0], slab).is_contiguous():
                copies = [t if t is None else slabs.of_tensor(t, slab).contiguous() for t in shown]
            tensor, latest = _packed(run(replay, slab), slab), slab
        except Exception as error:
            why = channel.explain(error)
            broken = budget.is_shortage(error) or not isinstance(error, channel.UnsupportedError)
        with native.describing() as describe:
            compiled, seen = map(describe, copies)
            reply = channel.ask(protocol.Replayed(describe(tensor), compiled, seen, why, broken))
    return reply


def _is_exact(step: Step) -> bool:
    return class_of(step.name) in (OpClass.EXACT, OpClass.ROUNDED_ONCE)


def _is_given_infinity(step: Step) -> bool:
    args, kwargs = step.arguments
    return any(type(each) is float and math.isinf(each) for each in (*args, *kwargs.values()))


def _accumulates(step: Step) -> bool:
    """In a backward, autograd adds up the gradients of a tensor that several ops used.

    That sum is no op's doing, though it is recorded under the op whose gradient came last.
    """
    return step.name == "add" and step.by_autograd


class Trials:
    """A call's recorded eager run, and what its trials have established for the later ones."""

    def __init__(self, module: Any, eager: Eager) -> None:
        self.eager = eager
        free_with(self, eager.storages)
        self.references = References(eager.random_ops)
        self.known = CompiledValues()
        self.draws = Draws(self.references)
        self.draws.offers = {op: [] for op in eager.random_ops}
        self.defined: Defined = {}
        self.constant: dict[Step, bool] = {}
        # Whatever a trial has replayed, or begun from.
        self.reached: set[Storage] = set()
        # The call's own inputs, by where they lie.
        self.inputs: dict[Storage, tuple[str, Ref]] = {}
        names = map(places.input_name, module.graph.find_nodes(op="placeholder"))
        for name, ref in zip(names, eager.inputs_before, strict=False):
            self.name_input(name, ref)
        self.unrounded_forward: Unrounded | None = None

        # The rest is about the current pass.
        self.backward = False
        # The ops whose results are in the lowered graph; None if that is not known.
        self.surviving: set[int] | None = None
        # By diverge's id, for the tensors that an experiment may be about.
        self.errors: dict[int, OwnError] = {}
        self.steps: dict[int, list[Step]] = {}
        self.rewrites: dict[int, Rewrite] = {}
        self.inputs_shown: set[str] = set()

    def name_input(self, name: str, ref: Ref | None) -> None:
        if ref:
            self.inputs.setdefault(ref.storage, (name, ref))

    def show_inputs(self, given: dict[str, Ref]) -> None:
        for name in [name for name in given if name not in self.inputs_shown]:
            self.inputs_shown.add(name)
            tensor = self.references.eager.read(given[name])
            with native.describing() as describe:
                channel.ask(protocol.Input(name, describe(tensor)))

    def begin_pass(self, plan: Plan | None, *, backward: bool) -> None:
        self.backward, self.surviving = backward, None
        if plan:
            claimed = (self.eager.results.get(key, {}).values() for key in plan.claimed())
            self.surviving = {result.op for result in itertools.chain(*claimed)}
            # A body counts as whole until it is entered.
            untold = (r for r in self.eager.ordered if r.visit or r.op not in plan.traced)
            self.surviving.update(result.op for result in untold)

    def enter_body(self, plan: Plan, visit: Visit) -> bool:
        """Whether eager has any of its results, in that run of it."""
        claimed = (self.eager.results.get(key, {}) for key in plan.claimed())
        ops = {r.op for each in claimed for own, r in each.items() if own[: len(visit)] == visit}
        if ops and self.surviving is not None:
            self.surviving -= (self.eager.ops_in[visit] & plan.traced) - ops
        self.draws.withdraw(ops)
        return bool(ops)

    def end_pass(self) -> None:
        self.known.end_pass()
        self.errors.clear()
        self.steps.clear()
        self.rewrites.clear()
        if self.unrounded_forward:
            self.unrounded_forward.runs.clear()
        self.inputs_shown.clear()

    def held(self) -> Counter[Any]:
        """Its bytes on each device."""
        rows = (
            row
            for run in (self.references.eager, self.references.float64)
            for row in run.rows.values()
        )
        counts: Counter[Any] = Counter()
        for tensor in (*rows, *(p.data for own in self.known.patches.values() for p in own)):
            counts[tensor.device] += tensor.nbytes
        return counts

    def is_constant(self, step: Step) -> bool:
        """Called in the order of steps, so that what is missing here was seen, and is data."""
        makers = [storage.step for storage in step.reads]
        takes_shape = step.name.endswith("_like") or step.name.startswith("new_")
        self.constant[step] = takes_shape or all(m and self.constant.get(m) for m in makers)
        return self.constant[step]

    def changed_run(self, experiment: protocol.Experiment) -> evaluate.Evaluation:
        if experiment.what == "error":
            return experiments.WithError(self.errors[experiment.ids[0]])
        if experiment.what == "signs":
            return experiments.WithError(self.errors[experiment.ids[0]].signs_alone())
        if experiment.what == "unrounded":
            steps = (self.steps[number] for number in experiment.ids)
            return experiments.WithoutRounding(set(itertools.chain(*steps)))
        return experiments.WithInputsMoved()


class Trial:
    """The replays that decide whether one compiled tensor is wrong.

    A view is only a window on a storage that something else made. `lowered` computes the tensor
    through the graph that Inductor lowered. Replays start from `known`, if not from all that is.
    """

    def __init__(
        self,
        trials: Trials,
        compiled: Patch,
        op: int | None,
        *,
        is_view: bool,
        is_output: bool = False,
        lowered: Callable[[protocol.Slab | None], Any] | None = None,
        known: CompiledValues | None = None,
    ) -> None:
        self.trials = trials
        self.known = known or trials.known
        self.compiled = compiled
        self.op = op
        self.is_view = is_view
        self.is_output = is_output
        self.lowered = lowered
        # Eager's result on the tensor's own inputs.
        self.replayed: Any = None
        # Tries the steps of these ops, if they have waited for that.
        self.try_steps: Callable[[list[int]], None] | None = None
        self.ops: list[int] = []
        # What serves every slab: small tensors, and steps that cannot be cut.
        self.runs: dict[tuple[str, str], Local] = {}
        self.is_redrawn = False

        ref = compiled.ref
        self.nearest = nearest = self._local(precisions.EAGER, "seen")
        self.steps, self.unseen = nearest.steps(ref), nearest.unseen_steps(ref)
        starts = nearest.starts(ref, self.steps)
        self.random = trials.draws.open_steps(starts)
        self.storages = [*starts, *(storage for step in self.steps for storage in step.outputs())]
        trials.reached.update(self.storages)
        self.alternatives: list[alternatives.Alternative] = []
        # The call's own inputs that the unseen steps read.
        read = nearest.starts(ref, self.unseen)
        self.given = dict(trials.inputs[storage] for storage in read if storage in trials.inputs)

    def _local(self, precision: precisions.Precision, depth: str) -> Local:
        # An output is first held against the same value as a kernel left it.
        trusts_own = self.is_view and not (self.is_output and depth != "seen")
        own = None if trusts_own else self.compiled.ref.storage
        return Local(precision, self.known, depth, own)

    def first_slab(self) -> protocol.Slab | None:
        if not slabs.is_large(*self.storages):
            return None
        # These are the replays that every slab may need.
        depths = ["seen", *["stored"] * (self.known.has_suspects() and not self.is_output)]
        sources: list[slabs.Source] = [self._local(precisions.FLOAT64, depth) for depth in depths]
        return slabs.plan(self.compiled.ref, self.storages, sources)

    def region(
        self, *, doubtful: bool, folded: bool = False, waiting: Container[int | None] = ()
    ) -> protocol.Region:
        """`doubtful` says that the tensor may not be the one that its ref stands for; `folded` that
        it is a constant, which no earlier op can have spoilt. The steps of the `waiting` ops have
        not been tried."""
        trials, ref, nearest = self.trials, self.compiled.ref, self.nearest
        # A constant cannot be tapped.
        doers = [
            step for step in self.unseen if not trials.is_constant(step) and not _accumulates(step)
        ]
        ops = [op for op in dict.fromkeys(s.op for s in doers or self.unseen) if op is not None]
        self.ops = ops
        random = trials.draws.open_steps(self.storages)
        hidden = [op for op in ops[:-1] if trials.surviving is None or op in trials.surviving]
        patches = nearest.patches_under(ref, self.unseen)
        arrived = functools.cache(lambda: self._arrived(patches))
        self.alternatives = [*alternatives.lost_writes(ref, self.unseen, arrived)]
        if folded:
            hidden = []
        elif len(ops) > 1 and not hidden:
            self.alternatives += alternatives.other_numbers(self.unseen)
        return protocol.Region(
            ops=ops,
            hidden=hidden,
            inputs=[patch.id for patch in patches if patch.id is not None],
            given=list(self.given),
            alternatives=[
                protocol.Alternative(each.op, isinstance(each, alternatives.LostWrite))
                for each in self.alternatives
            ],
            from_buffers=all(patch.stored for patch in nearest.patches_under(ref, self.steps)),
            half=any(storage.dtype in precisions.HALVES for storage in self.storages),
            cause=cause_of_rounding(self.unseen),
            doubtful=doubtful or any(step.doubtful for step in self.steps),
            random_op=random[0].op if random else None,
            steps_wait=any(op in waiting for op in ops),
            fills=any(map(_is_given_infinity, self.unseen)),
        )

    def _arrived(self, patches: list[Patch]) -> set[Storage]:
        """Eager's storages whose counterparts the same ops read in the lowered graph."""
        if (counterpart := self.compiled.counterpart) is None:
            return set()
        read = alternatives.read_by({step.op for step in self.unseen}, counterpart.ref)
        return {
            p.ref.storage for p in patches if p.counterpart and p.counterpart.ref.storage in read
        }

    def _rewrite(self) -> Rewrite | None:
        ref, counterpart = self.compiled.ref, self.compiled.counterpart
        starts = self.nearest.patches_under(ref, self.steps)
        if counterpart is None or self.is_view:
            return None
        return Rewrite(ref, counterpart, [(p.ref, p.seen, p.counterpart) for p in starts])

    def _redraw(self) -> None:
        if not self.is_redrawn:
            self.trials.draws.redraw(self.random)
            self.is_redrawn, self.replayed = True, None
            self.runs.clear()

    def _replayed(self) -> Any:
        if self.replayed is None:
            self.replayed = self._local(precisions.EAGER, "seen").tensor(self.compiled.ref)
        return self.replayed

    def replay(self, replay: protocol.Replay, slab: protocol.Slab | None) -> Any:
        name, depth, ref = replay.precision, replay.depth, self.compiled.ref
        if name == "steps":
            # Their taps need the room.
            self.replayed = None
            return self.try_steps(self.ops) if self.try_steps else None
        if name == "graph":
            self.runs.clear()
            return self.trials.references.in_float64(ref)
        if name == "lowered":
            return self.lowered(slab) if self.lowered else None
        if name == "residual":
            return rewrite.residual(replay.sample, slab) if (rewrite := self._rewrite()) else None
        if name == "alternative":
            local = functools.partial(self._local, depth=depth)
            whole = self.alternatives[replay.sample].replay(self.compiled, local)
            return slabs.of_tensor(whole, slab)
        if name == "redrawn":
            self._redraw()
            name = "eager"
        # Its own error is against eager's very bits, which most ops give only to a whole tensor.
        if (name, depth) == ("eager", "seen") and not (slab and all(map(_is_exact, self.steps))):
            return slabs.of_tensor(self._replayed(), slab)
        if name == "noisy":
            return self._local(NoisyFloat64(replay.sample), depth).slab(ref, slab)
        run = self.runs.get((name, depth)) or self._local(_PRECISIONS[name], depth)
        if slab:
            self.runs[name, depth] = run
        return run.slab(ref, slab)

    def conclude(self, reply: protocol.TensorReply) -> None:
        """Obeys the last reply."""
        trials, compiled = self.trials, self.compiled
        # A later op, or a part of this one, could agree without depending on the draws.
        if reply.agreed and compiled.seen is None:
            own = (step for step in self.random if step.op == self.op)
            trials.draws.agreed.update(step for step in own if step not in trials.draws.lost)
        if reply.inputs:
            trials.show_inputs(self.given)
        if reply.pin:
            trials.references.pin(compiled.ref, compiled.data, compiled.seen)
            trials.draws.lost.update(self.random)
            trials.draws.taken.update([compiled.ref.storage] if compiled.is_whole() else [])
        if reply.id is None:
            return
        compiled.id, compiled.suspect = reply.id, not reply.agreed
        if compiled.suspect and (rewrite := self._rewrite()):
            trials.rewrites[reply.id] = rewrite
        trials.steps[reply.id] = self.steps
        if reply.keep:
            replayed = self._replayed()
            trials.errors[reply.id] = OwnError(compiled.ref, compiled.data, replayed, compiled.seen)
        if reply.adopt:
            trials.known.add(compiled)
