"""Shows diverge what each of the autotuner's candidates makes of a launch's inputs."""

from collections.abc import Iterator

from .. import protocol
from ..kernels import candidates
from ..kernels.candidates import Candidates
from ..kernels.observation import Observation
from ..reference.local import CompiledValues
from ..reference.record import Result
from .lifetimes import Lifetimes
from .trial import Trial, defined_part, show_tensor


def _results(
    lifetimes: Lifetimes, observations: list[Observation]
) -> Iterator[tuple[Result, Observation]]:
    pairs = ((r, o) for o in observations for r in lifetimes.results.get(o.value, ()))
    for result, observation in sorted(pairs, key=lambda pair: pair[0].order):
        if observation.reader is None and tuple(observation.data.shape) == result.ref.sizes:
            yield result, observation


def show(lifetimes: Lifetimes, known: CompiledValues, tuned: Candidates) -> None:
    """`known` has the buffers from before the launch, and nothing else."""

    def is_right(result: Result, observation: Observation, candidate: protocol.Candidate) -> bool:
        if (compiled := defined_part(observation, result.ref)) is None:
            return True
        trial = Trial(lifetimes.trials, compiled, result.op, is_view=result.is_view, known=known)
        reply = show_tensor(
            compiled,
            lifetimes.trials.references,
            op=result.op,
            order=result.order,
            origin=lifetimes.origin(observation),
            region=trial.region(doubtful=False),
            candidate=candidate,
            trial=trial,
        )
        return reply.agreed

    for number, group in enumerate(tuned.groups()):
        names = [*map(candidates.describe, group.configs)]
        candidate = protocol.Candidate(number, names, chosen=number == 0)
        right = [is_right(*pair, candidate) for pair in _results(lifetimes, group.buffers)]
        # The chosen one's taps have been shown in the usual way.
        for pair in _results(lifetimes, group.taps() if number and not all(right) else []):
            if not is_right(*pair, candidate):
                break
