"""A compiled graph, and the forward or backward of one call of it, as its kernels run."""

import functools
import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch

from .. import channel, protocol, tensors
from ..channel import UnsupportedError
from ..examine import raising
from ..examine.examination import Learnt, SavedPhase
from ..guest import devices, isolation
from ..guest.isolation import Settings
from ..kernels import parse, proxy, wrapper
from ..kernels.code import Code
from ..kernels.relaunch import Run
from ..reference.real_results import Recording
from ..shadow.plan import Plan
from . import real_pass


@dataclass(eq=False)
class Graph:
    number: int
    module: Any
    # Tensors that the graph holds; `module` takes them after its own arguments.
    state: list[Any]
    # What torch.compile was given; and from the first call on, every setting that is changed.
    patches: dict[str, Any]
    options: protocol.Json | None = None
    cached: bool = False
    # AOTInductor compiled it.
    ahead_of_time: bool = False
    calls: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    plans: list[Plan] = field(default_factory=list)
    codes: dict[int, Code] = field(default_factory=dict)
    learnt: Learnt = field(default_factory=Learnt)
    # The positions of the inputs that it may change, once a call has had a large one.
    written: set[int] | None = None

    @functools.cached_property
    def backward_writes(self) -> bool:
        """Whether its backward changes an input, as that of an autograd.Function may."""
        return any(plan.backward and plan.written_inputs() for plan in self.plans)


class Expected(Protocol):
    def run_kernels(
        self, real: Callable[[], Any], compiled: Any, entry: Any, inputs: list[Any]
    ) -> Any: ...


class _Unwatched:
    """Stands for a phase that the user has left out, or that the ledger already lists."""

    def run_kernels(
        self, real: Callable[[], Any], _compiled: Any, _entry: Any, _inputs: list[Any]
    ) -> Any:
        return real()


UNWATCHED: Any = _Unwatched()


class _Thread(threading.local):
    expected: Expected | None = None
    examining = False


_thread = _Thread()


@contextmanager
def expecting(phase: Expected) -> Iterator[None]:
    """This thread's next compiled code belongs to this phase."""
    outer, _thread.expected = _thread.expected, phase
    try:
        # This may be a call inside a custom op, whose own call has a listener.
        with wrapper.unheard():
            yield
    finally:
        _thread.expected = outer


def take_expected() -> Expected | None:
    phase, _thread.expected = _thread.expected, None
    return phase


def run_unwatched(place: protocol.Place, real: Callable[..., Any], *args: Any) -> Any:
    """Runs a phase that is not observed. If it raises, that is left open."""
    try:
        with expecting(UNWATCHED):
            return real(*args)
    except Exception as error:
        if not raising.is_scripts(error):
            why = f"it raised {channel.describe(error)}, and was not compared with eager"
            channel.leave_open("its exception", why, place.where())
        raise


def refuse_recording() -> None:
    if devices.is_recording():
        raise UnsupportedError(
            "the script records it into a CUDA graph of its own, whose replays cannot be seen"
        )


def is_examining() -> bool:
    return _thread.examining


@contextmanager
def examining(what: str, place: protocol.Place) -> Iterator[None]:
    """A failure in this block leaves the call's entry in the ledger open."""
    attempt = channel.attempting(what, place.where(), essential=True, abandons=True)
    try:
        _thread.examining = True
        with channel.lock, attempt, isolation.aside():
            yield
    finally:
        _thread.examining = False


class Phase(SavedPhase):
    """Making one opens its entry in the ledger."""

    def __init__(
        self, graph: Graph, place: protocol.Place, signature: str, occasion: protocol.Occasion
    ) -> None:
        reply = channel.ask(protocol.Call(*place.parts(), signature, occasion))
        super().__init__(place, reply.do, reply.trace)
        self.graph = graph
        self.signature = signature
        self.occasion = occasion
        self.copier = tensors.Copier()
        self.recording = Recording()
        # For a backward: the storages of large weights. Autograd sees that they are unchanged.
        self.weights: set[int] = set()

    def _code(self, compiled: Any, entry: Any) -> Code:
        if id(compiled) not in self.graph.codes:
            plans = [plan for plan in self.graph.plans if plan.backward == self.place.backward]
            plan = plans[-1] if plans else None
            if plan and plan.is_proxy:
                with isolation.aside():
                    code = proxy.build(plan)
            else:
                code = Code(entry, compiled.source_code, plan)
            code.announce(self.graph.number, backward=self.place.backward, cached=self.graph.cached)
            self.graph.codes[id(compiled)] = code
        return self.graph.codes[id(compiled)]

    def _save_run(self, code: Code, inputs: list[Any], aligned: set[int]) -> Run:
        storages = {tensors.storage_id(given) for given in filter(tensors.is_plain, inputs)}
        copied = {key for key, _, _ in self.copier.blocks}
        tensors.claim_copies(inputs, {*self.weights, *self.copier.shared, *copied}, self.owed)
        copies = self.copier.copy(inputs, only=storages - self.weights)
        copies = [c.detach() if getattr(c, "requires_grad", False) else c for c in copies]
        if self.place.backward:
            self.sources = tensors.weak_storages(inputs)
        weights = self.weights | {
            tensors.storage_id(copy)
            for copy, given in zip(copies, inputs, strict=True)
            if isinstance(given, torch.nn.Parameter)
        }
        return Run(code, copies, Settings.current().plain(), weights, self.recording.calls, aligned)

    def run_kernels(
        self, real: Callable[[], Any], compiled: Any, entry: Any, inputs: list[Any]
    ) -> Any:
        where = protocol.Where(self.graph.number, backward=self.place.backward)
        with channel.attempting("the values inside it", where), isolation.copying():
            aligned = set(compiled.inputs_to_check)
            self.run = self._save_run(self._code(compiled, entry), inputs, aligned)
        # The originals may be freed as the kernels run, as they would be without us.
        self.copier = tensors.Copier()
        if self.run and not (self.run.plan and self.run.plan.is_proxy):
            stops = self.treatment == "examine"
            with real_pass.observed(self.run, self.place, self.recording, stops=stops):
                return real()
        changed = [inputs[at] for at in self.run.written()] if self.run else []
        outputs = self._run_unheard(real, compiled.source_code or "")
        if self.run:
            made = tensors.tensors_in((outputs, changed))
            self.run.real = isolation.keeping(lambda: tensors.Copier().copy(made))
        return outputs

    def _run_unheard(self, real: Callable[[], Any], source: str) -> Any:
        if parse.mentions_custom(source):
            with channel.lock, self.recording:
                return real()
        return real()
