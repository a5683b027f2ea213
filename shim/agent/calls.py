"""One call of a compiled graph: save what it starts from, let it run, then look at what it did.

The script always receives the outputs of the real pass.
"""

import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch

from . import (
    channel,
    devices,
    internals,
    isolation,
    memory,
    native,
    options,
    places,
    real_pass,
    recipe,
    references,
    uncompiled,
)
from .channel import Message, UnsupportedError
from .examination import Examination
from .isolation import Settings
from .kernels import Code
from .outcome import Outcome
from .plan import Plan
from .references import Inputs, Seed
from .replay import LARGE_WEIGHT, Run

_thread = threading.local()


@dataclass(eq=False)
class Graph:
    number: int
    module: Any
    # Tensors that the graph holds; `module` takes them after its own arguments.
    state: list[Any]
    cached: bool
    # The ranges of calls to look at, each a first and a last; or None for all.
    chosen: list[list[int]] | None
    # What torch.compile was given; and from the first call on, every setting that is changed.
    patches: dict[str, Any]
    options: Message | None = None
    calls: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    plans: list[Plan] = field(default_factory=list)
    codes: dict[int, Code] = field(default_factory=dict)


def current_phase() -> "Phase | None":
    """The phase that this thread's next compiled code belongs to. It is handed out once."""
    phase: Phase | None = vars(_thread).pop("phase", None)
    return phase


def is_examining() -> bool:
    return bool(getattr(_thread, "examining", False))


@contextmanager
def _examining(what: str, place: Message) -> Iterator[None]:
    _thread.examining = True
    attempt = channel.attempting(what, essential=True, abandoned=True, **place)
    try:
        with channel.lock, attempt, isolation.aside():
            yield
    finally:
        _thread.examining = False


class Phase:
    """The forward or the backward of one call."""

    def __init__(self, graph: Graph, number: int, signature: str, forward: "Phase | None") -> None:
        self.graph = graph
        self.backward = forward is not None
        where = forward.place if forward else places.call_site()
        self.place: Message = {**where, "graph": graph.number, "backward": self.backward}
        self.place["call"] = number
        request = channel.ask("call", signature=signature, **self.place)
        self.treatment: str = request["do"]
        self.traced: bool = request["trace"]
        self.copier = memory.Copier()
        self.run: Run | None = None
        # For a backward: the storages of large weights. Autograd sees that they are unchanged.
        self.weights: set[int] = set()

    def _code(self, compiled: Any, entry: Any) -> Code:
        if id(compiled) not in self.graph.codes:
            plans = [plan for plan in self.graph.plans if plan.backward == self.backward]
            plan = plans[-1] if plans else None
            code = Code(entry, compiled.source_code, plan)
            code.announce(self.place, cached=self.graph.cached)
            self.graph.codes[id(compiled)] = code
        return self.graph.codes[id(compiled)]

    def run_kernels(
        self, real: Callable[[], Any], compiled: Any, entry: Any, inputs: list[Any]
    ) -> Any:
        place: Message = {"graph": self.graph.number, "backward": self.backward}
        with channel.attempting("the values inside it", **place), isolation.unobserved():
            code = self._code(compiled, entry)
            with torch.inference_mode(False), torch.no_grad():
                storages = {memory.storage_id(given) for given in filter(memory.is_plain, inputs)}
                copies = self.copier.copy(inputs, only=storages - self.weights)
                copies = [c.detach() if getattr(c, "requires_grad", False) else c for c in copies]
                weights = self.weights | {
                    memory.storage_id(copy)
                    for copy, given in zip(copies, inputs, strict=True)
                    if isinstance(given, torch.nn.Parameter)
                }
                self.run = Run(code, copies, Settings.current().plain(), weights)
        # The originals may be freed as the kernels run, as they would be without us.
        self.copier = memory.Copier()
        if self.run is None:
            return real()
        with real_pass.observed(self.run.code, self.place, stops=self.treatment == "examine"):
            return real()


def _signature(args: tuple[Any, ...]) -> str:
    return str(hash(tuple(arg.shape for arg in args if memory.is_plain(arg))))


def _autograd_node(outputs: list[Any], first: int) -> tuple[Any, dict[int, Seed]]:
    """The call's own node in the autograd graph, and the output behind each of its tangents."""
    node = None
    seeds: dict[int, Seed] = {}
    for at, output in enumerate(outputs):
        if not isinstance(output, torch.Tensor):
            continue
        for tensor in (output, output._base) if output._is_view() else (output,):
            function = tensor.grad_fn
            if "CompiledFunction" in type(function).__name__ and function._sequence_nr() >= first:
                node = function
                seeds.setdefault(tensor.output_nr, Seed(at, base=tensor is not output))
                break
    return node, seeds


class Call:
    def __init__(self, graph: Graph, number: int, args: tuple[Any, ...]) -> None:
        self.graph = graph
        self.number = number
        self.signature = _signature(args)
        self.forward = Phase(graph, number, self.signature, None)
        self.backward: Phase | None = None
        self.examination: Examination | None = None
        self.seeds: dict[int, Seed] = {}
        # For each input of the call's autograd node, which of our inputs it is.
        self.receivers: list[int | None] = []
        self.tangents: list[Any] = []
        self.inputs: Inputs
        self.weights = {
            memory.storage_id(arg)
            for arg in filter(memory.is_plain, args)
            if isinstance(arg, torch.nn.Parameter) and arg.nbytes >= LARGE_WEIGHT
        }

    def save(self, args: tuple[Any, ...]) -> None:
        if any(isinstance(arg, list | tuple) for arg in args):
            raise UnsupportedError("its inputs come in lists, as under compiled autograd")
        settings = Settings.current()
        with isolation.aside():
            with channel.attempting("its settings", graph=self.graph.number):
                self.graph.options = self.graph.options or options.describe(self.graph.patches)
            self.inputs = Inputs(
                self.forward.copier.copy(args),
                [getattr(arg, "requires_grad", False) for arg in args],
                [getattr(arg, "grad_fn", None) is not None for arg in args],
                settings,
            )

    def _needs_examining(self, phase: Phase, outcome: Outcome) -> bool:
        if phase.treatment != "check":
            return phase.treatment == "examine"
        seeds = list(self.seeds.values()) if phase.backward else []
        outputs, inputs, gradients = references.run_plainly(
            self.graph.module, self.inputs, seeds, self.tangents
        )
        pairs = zip(
            [*outcome.outputs, *outcome.inputs],
            gradients if phase.backward else [*outputs, *inputs],
            strict=True,
        )
        with native.describing() as describe:
            described = [
                [*map(describe, pair)] for pair in pairs if all(map(memory.is_plain, pair))
            ]
            return bool(channel.ask("check", pairs=described, **phase.place)["do"] == "examine")

    def _examine(self, examination: Examination, phase: Phase, outcome: Outcome | None) -> None:
        request = examination.examine(phase.place, phase.run, outcome)
        phase.run = None
        if request["do"] == "recipe":
            with channel.attempting("what diverge extract needs", **phase.place):
                recipe.show(self.graph.module, self.inputs, self.graph.options or {}, phase.place)

    def _examine_forward(self, outcome: Outcome | None) -> Examination:
        examination = Examination(self.graph.module, self.inputs, list(self.seeds.values()))
        self._examine(examination, self.forward, outcome)
        return examination

    def finish_forward(self, args: tuple[Any, ...], outputs: list[Any]) -> None:
        outcome = Outcome(outputs, list(args))
        if self.forward.traced:
            with channel.attempting("what Dynamo captured", **self.forward.place):
                uncompiled.show_graph(self.graph.module, self.inputs, self.forward.place)
        if self._needs_examining(self.forward, outcome):
            self.examination = self._examine_forward(outcome)

    def await_backward(self, node: Any, edges: list[Any]) -> None:
        """The hooks own this call from now on, so it is freed with the autograd graph."""

        def receiver(target: Any, number: int) -> int | None:
            for at, edge in enumerate(edges):
                if edge and (getattr(target, "variable", target) is edge[0]) and edge[1] == number:
                    return at
            return None

        self.receivers = [receiver(*following) for following in node.next_functions]
        node.register_prehook(internals.get("disable_dynamo")(self._before_backward))
        node.register_hook(internals.get("disable_dynamo")(self._after_backward))

    def _before_backward(self, tangents: Any) -> None:
        self.backward = None
        if not channel.is_open() or devices.is_recording():
            return
        with _examining("its backward", {**self.forward.place, "backward": True}):
            if any(t is not None and at not in self.seeds for at, t in enumerate(tangents)):
                raise UnsupportedError("a gradient flows into an input that it changed in place")
            backward = Phase(self.graph, self.number, self.signature, self.forward)
            backward.weights = self.weights
            if backward.treatment != "skip":
                self.tangents = backward.copier.copy(tangents[at] for at in self.seeds)
                _thread.phase = self.backward = backward

    def _after_backward(self, gradients: Any, _tangents: Any) -> None:
        current_phase()
        backward, self.backward = self.backward, None
        if backward is None or not channel.is_open():
            return
        with _examining("its backward", backward.place):
            outcome = Outcome([None] * len(self.inputs.values), [])
            for at, gradient in zip(self.receivers, gradients, strict=True):
                if at is not None and gradient is not None:
                    outcome.outputs[at] = gradient
            if self._needs_examining(backward, outcome):
                examination = self.examination or self._examine_forward(None)
                examination.give_tangents(self.tangents)
                self._examine(examination, backward, outcome)
        self.examination = None
        self.tangents = []


def _gradient_edge(value: Any) -> tuple[Any, int] | None:
    if not getattr(value, "requires_grad", False):
        return None
    return (value, 0) if value.grad_fn is None else (value.grad_fn, value.output_nr)


def _is_rehearsal(args: tuple[Any, ...]) -> bool:
    """As it splits a graph for DDP, Dynamo calls each part with tensors that have no data."""
    tracing = internals.get("TracingContext").try_get() is not None
    return tracing and any(isinstance(arg, internals.get("FakeTensor")) for arg in args)


def observe(graph: Graph, compiled: Any, args: tuple[Any, ...]) -> Any:
    if is_examining() or not channel.is_open() or _is_rehearsal(args):
        return compiled(*args)
    number = next(graph.calls)
    if graph.chosen and not any(first <= number <= last for first, last in graph.chosen):
        return compiled(*args)
    if devices.is_recording():
        why = "the script records them into a CUDA graph of its own, so nothing runs"
        channel.tell("unchecked", what="some of its calls", why=why, graph=graph.number)
        return compiled(*args)
    with channel.lock:
        inputs = (*args, *graph.state)
        call = None
        with channel.attempting("its results", essential=True, graph=graph.number):
            begun = Call(graph, number, inputs)
            if begun.forward.treatment != "skip" or begun.forward.traced:
                begun.save(inputs)
                call = begun
        if call is None:
            return compiled(*args)

        edges = [_gradient_edge(value) for value in inputs]
        first = internals.get("sequence_number")()
        _thread.phase = call.forward
        try:
            result = compiled(*args)
        finally:
            current_phase()

        with _examining("its results", call.forward.place):
            outputs = internals.get("leaves")(result)
            node, call.seeds = _autograd_node(outputs, first)
            call.finish_forward(inputs, outputs)
            if node is not None and call.forward.treatment != "skip":
                call.await_backward(node, edges)
        return result
