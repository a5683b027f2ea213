"""One call of a compiled graph: save what it starts from, let it run, then look at what it did.

The script always receives the outputs of the real pass.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

from .. import channel, devices, internals, places, tensors
from ..channel import Message, UnsupportedError
from ..examine import dynamo, later_calls, raising
from ..examine.examination import Examination
from ..examine.outcome import Outcome, with_zeros
from ..guest import isolation
from ..guest.isolation import Settings
from ..kernels.relaunch import LARGE_WEIGHT
from ..reference import eager_run
from ..reference.eager_run import Backward, Inputs, PlainRun, Seed
from ..repro import options, recipe
from . import backward, bypasses, phases
from .phases import UNWATCHED, Graph, Phase, examining

_RECORDING = "the script records it into a CUDA graph of its own, whose replays cannot be seen"


def _signature(args: tuple[Any, ...]) -> str:
    return str(hash(tuple(arg.shape for arg in args if tensors.is_plain(arg))))


class Call:
    def __init__(self, graph: Graph, number: int, args: tuple[Any, ...]) -> None:
        self.graph = graph
        self.number = number
        self.signature = _signature(args)
        self.forward = Phase(graph, number, self.signature, None)
        self.examination: Examination | None = None
        self.seeds: dict[int, Seed] = {}
        # For each gradient that the call's autograd node returns, which of our inputs it is for.
        self.receivers: dict[int, int | None] = {}
        # The tangents of the latest backward that autograd filled with zeros: unused outputs.
        self.unused: set[int] = set()
        self.inputs: Inputs
        self.weights = {
            tensors.storage_id(arg)
            for arg in filter(tensors.is_plain, args)
            if isinstance(arg, torch.nn.Parameter) and arg.nbytes >= LARGE_WEIGHT
        }

    def save(self, args: tuple[Any, ...]) -> None:
        if any(isinstance(arg, list | tuple) for arg in args):
            raise UnsupportedError("its inputs come in lists, as under compiled autograd")
        if self.graph.options is None:
            eager_run.refuse_transforms(self.graph.module)
        settings = Settings.current()
        with isolation.aside():
            with channel.attempting("its settings", graph=self.graph.number):
                self.graph.options = self.graph.options or options.describe(self.graph.patches)
            self.inputs = Inputs(
                self.forward.copier.copy(args),
                [getattr(arg, "requires_grad", False) for arg in args],
                [getattr(arg, "grad_fn", None) is not None for arg in args],
                settings,
                self.forward.recording.calls,
            )

    def _run_plainly(self, given: Backward | None, run: PlainRun) -> PlainRun:
        pure = bool(given) in self.graph.pure
        eager_run.run_plainly(self.graph.module, self.inputs, given, run, pure=pure)
        return run

    def _record(self, given: Backward | None = None) -> Examination:
        examination = Examination(self.graph.module, self.inputs, list(self.seeds.values()))
        if examination.eager.pure:
            self.graph.pure.update({False, bool(self.seeds)})
        if given:
            examination.begin_backward(given)
        return examination

    def _needs_examining(self, phase: Phase, outcome: Outcome, given: Backward | None) -> bool:
        if phase.treatment != "check":
            return phase.treatment != "skip"
        eager = self._run_plainly(given, PlainRun())
        recorded = functools.partial(self._record, given)
        return not later_calls.agrees(phase.place, self.graph.defined, outcome, eager, recorded)

    def _examine(self, examination: Examination, phase: Phase, outcome: Outcome | None) -> None:
        is_later = phase.treatment != "examine" or outcome is None
        request = examination.examine(phase.place, phase.run, outcome, later=is_later)
        phase.run = None
        self.graph.defined.update(examination.defined)
        if request["do"] == "recipe":
            with channel.attempting("what diverge extract needs", **phase.place):
                recipe.show(self.graph.module, self.inputs, self.graph.options or {}, phase.place)

    def _examine_forward(self, outcome: Outcome | None) -> Examination:
        examination = self._record()
        self._examine(examination, self.forward, outcome)
        return examination

    def finish_forward(self, args: tuple[Any, ...], outputs: list[Any]) -> None:
        outcome = Outcome(outputs, list(args))
        if self.forward.traced:
            with channel.attempting("what Dynamo captured", essential=True, **self.forward.place):
                dynamo.show_graph(self.graph.module, self.inputs, self.forward.place)
        if self._needs_examining(self.forward, outcome, None):
            self.examination = self._examine_forward(outcome)

    def show_exception(
        self, error: BaseException, phase: Phase, given: Backward | None, *, compiling: bool = False
    ) -> None:
        with examining("its exception", phase.place):
            if not compiling and raising.is_scripts(error):
                channel.ask("cut_short", **phase.place)
            else:
                run = functools.partial(self._run_plainly, given)
                raising.show(error, phase.place, run, compiling=compiling)

    def _begin_backward(self, tangents: list[Any]) -> tuple[Phase, Backward] | None:
        if devices.is_recording():
            raise UnsupportedError(_RECORDING)
        phase = Phase(self.graph, self.number, self.signature, self.forward)
        if phase.treatment == "skip":
            return None
        others = (t for at, t in enumerate(tangents) if at not in self.seeds and t is not None)
        if any(tangent.any() for tangent in others):
            raise UnsupportedError("a gradient flows into a result that eager's graph lacks")
        phase.weights = self.weights
        copies = phase.copier.copy(tangents[at] for at in self.seeds)
        return phase, Backward(list(self.seeds.values()), copies, phase.recording.calls)

    def _finish_backward(self, phase: Phase, given: Backward, gradients: Any) -> None:
        outcome = Outcome([None] * len(self.inputs.values), [])
        for position, at in self.receivers.items():
            if at is not None:
                outcome.outputs[at] = gradients[position]
            elif gradients[position] is not None:
                raise UnsupportedError(
                    "it gives a gradient to a tensor that its inputs are views of"
                )
        if self._needs_examining(phase, outcome, given):
            examination = self.examination or self._examine_forward(None)
            examination.begin_backward(given)
            self._examine(examination, phase, outcome)
        if self.unused and any(g is not None and not g.isfinite().all() for g in outcome.outputs):
            self._check_without_unused(given, outcome)

    def _check_without_unused(self, given: Backward, outcome: Outcome) -> None:
        """Both sides multiply an unused output's gradient by zero. The script's eager would not."""
        used = [at for at, number in enumerate(self.seeds) if number not in self.unused]
        seeds, tangents = ([items[at] for at in used] for items in (given.seeds, given.tangents))
        eager = self._run_plainly(Backward(seeds, tangents, given.calls), PlainRun())
        for at, pair in enumerate(zip(outcome.outputs, eager.gradients, strict=True)):
            compiled, own = with_zeros(*pair)
            if compiled is not None and (own.isfinite() & ~compiled.isfinite()).any():
                raise UnsupportedError(
                    f"the gradient of input {at} has a NaN or an infinity that eager's has not,"
                    " from the backward of an output that the loss does not use",
                    "Detach that output inside the compiled function.",
                )

    def note_unused(self, tangents: Any) -> None:
        self.unused = {at for at in self.seeds if tangents[at] is None}

    def run_backward(self, real: Callable[..., Any], node: Any, *args: Any) -> Any:
        place = {**self.forward.place, "backward": True}
        begun = None
        with examining("its backward", place):
            begun = self._begin_backward(backward.tangents_in(args))
        if begun is None:
            return _run_unwatched(place, real, node, *args)
        phase, given = begun
        try:
            with phases.expecting(phase):
                gradients = real(node, *args)
        except BaseException as error:
            self.show_exception(error, phase, given)
            raise
        with examining("its backward", place):
            self._finish_backward(phase, given, gradients)
        self.examination = None
        # With create_graph, the gradients have a backward of their own, which PyTorch refuses.
        for gradient in gradients:
            if backward.is_in_python(getattr(gradient, "grad_fn", None)):
                backward.intercept(gradient.grad_fn, functools.partial(_run_unwatched, place))
        return gradients


def _run_unwatched(place: Message, real: Callable[..., Any], *args: Any) -> Any:
    try:
        with phases.expecting(UNWATCHED):
            return real(*args)
    except Exception as error:
        if not raising.is_scripts(error):
            why = f"it raised {channel.describe(error)}, and was not compared with eager"
            channel.leave_open("its exception", why, **place)
        raise


def _skip(place: Message, compiled: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    first = internals.get("sequence_number")()
    result = _run_unwatched(place, compiled, *args)
    node, _ = backward.find_node(internals.get("leaves")(result), list(args), first)
    if node is not None:
        backward.intercept(node, functools.partial(_run_unwatched, {**place, "backward": True}))
    return result


def _is_rehearsal(args: tuple[Any, ...]) -> bool:
    """As it splits a graph for DDP, Dynamo calls each part with tensors that have no data."""
    tracing = internals.get("TracingContext").try_get() is not None
    return tracing and any(isinstance(arg, internals.get("FakeTensor")) for arg in args)


def _begin(graph: Graph, place: Message, inputs: tuple[Any, ...]) -> Call | None:
    with channel.attempting("its results", essential=True, **place):
        if devices.is_recording():
            raise UnsupportedError(_RECORDING)
        call = Call(graph, place["call"], inputs)
        if call.forward.treatment != "skip" or call.forward.traced:
            call.save(inputs)
            return call
    return None


def observe(graph: Graph, compiled: Callable[..., Any], *args: Any) -> Any:
    if phases.is_examining() or _is_rehearsal(args):
        with phases.expecting(UNWATCHED):
            return compiled(*args)
    if not channel.is_open():
        bypasses.note_unobserved()
        return compiled(*args)
    number = next(graph.calls)
    place: Message = {"graph": graph.number, "call": number, "backward": False}
    if graph.chosen and not any(first <= number <= last for first, last in graph.chosen):
        return _skip(place, compiled, args)
    with channel.lock:
        inputs = (*args, *graph.state)
        call = _begin(graph, {**places.call_site(), **place}, inputs)
        if call is None:
            return _skip(place, compiled, args)

        edges = [backward.edge_of(value) for value in inputs]
        first = internals.get("sequence_number")()
        try:
            with phases.expecting(call.forward):
                result = compiled(*args)
        except BaseException as error:
            call.show_exception(error, call.forward, None)
            raise

        outputs = internals.get("leaves")(result)
        node, call.seeds = backward.find_node(outputs, list(inputs), first)
        hook: Callable[..., Any] = functools.partial(_run_unwatched, {**place, "backward": True})
        with examining("its results", call.forward.place):
            call.finish_forward(inputs, outputs)
            if node is not None and call.forward.treatment != "skip":
                call.receivers = backward.receivers(node, edges)
                if len(call.seeds) > 1:
                    backward.before(node, call.note_unused)
                hook = call.run_backward
        if node is not None:
            backward.intercept(node, hook)
        return result
