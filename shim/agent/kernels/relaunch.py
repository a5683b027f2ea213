"""Runs a compiled graph's kernels again, one at a time, each beside its twin."""

import functools
import os
from collections import Counter
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from .. import channel, native, operators, protocol, tensors
from ..guest.isolation import Settings
from ..reference.real_results import Matcher, OpCall
from ..reference.sandbox import Sandbox
from ..shadow import nesting
from ..shadow.plan import Plan, Site, Value
from . import bounds
from .arguments import Arguments
from .candidates import Candidates
from .code import Code, fused_in
from .exact_sum import ExactSum
from .faithful import Taps, TwinTrial
from .observation import Observation
from .parse import Kernel
from .twin import Before, Launch

_HINTED_ALIGNMENT = 16


class LaunchObserver(Protocol):
    def clears(self, buffers: list[Observation], *, spares: bool = False) -> bool:
        """Whether a kernel's buffers are plainly right. `spares`: if so, its twin is not run."""

    def show(
        self, launch: int, buffers: list[Observation], taps: Taps, tuned: Candidates | None
    ) -> None:
        """Called after each launch."""

    def enter(
        self, site: Site, earlier: int, run: "Run", symbols: dict[str, Any]
    ) -> "LaunchObserver | None":
        """The observer for one run of a body, if it is of interest. The op that runs it has run it
        `earlier` times."""

    def finish(self) -> None:
        """Called after the last launch."""


def _aligned(given: Any) -> Any:
    """Inductor copies an input that is not, before it calls its generated code."""
    if not tensors.is_plain(given) or given.data_ptr() % _HINTED_ALIGNMENT == 0:
        return given
    copy = tensors.guarded_empty(given.device, given.shape, given.stride(), given.dtype)
    count = tensors.reach(given.shape, given.stride())
    tensors.flat(copy).copy_(given.as_strided((count,), (1,)))
    return copy


@dataclass(eq=False)
class Run:
    """What one run of a compiled graph's code began with."""

    code: Code
    inputs: list[Any]
    settings: Settings
    # The storages of those inputs that are a model's weights.
    weights: set[int]
    calls: list[OpCall]
    # The positions of the inputs that the kernels take to be aligned.
    aligned: set[int]
    # That of the whole graph, or of a body.
    function: str = "call"
    # As record.Route has them. The real pass fills this in.
    bodies: dict[int, list[int]] = field(default_factory=dict)
    # If `code` is a proxy: the tensors that the real code returned, and then those that it changed.
    real: list[Any] | None = None

    @property
    def plan(self) -> Plan | None:
        return self.code.plans.get(self.function)

    def tangents(self) -> list[Any]:
        nodes = self.plan.module.graph.find_nodes(op="placeholder") if self.plan else []
        pairs = zip(nodes, self.inputs, strict=False)
        return [
            given
            for node, given in pairs
            if node.name.startswith("tangents") and tensors.is_plain(given)
        ]

    def note_body(self, launch: int) -> None:
        site = self.code.sites[launch]
        if site.caller.op is not None:
            self.bodies.setdefault(site.caller.op, []).append(site.role)

    def written(self) -> list[int]:
        return self.plan.written_inputs() if self.plan else []

    def inputs_to_relaunch(self) -> list[Any]:
        """Large weights that the graph only reads are not copied again."""
        written = set(self.written())
        copied = {
            tensors.storage_id(given)
            for at, given in enumerate(self.inputs)
            if tensors.is_plain(given)
            and (
                tensors.storage_id(given) not in self.weights
                or at in written
                or not tensors.is_large(given)
            )
        }
        inputs = tensors.Copier(tensors.guarded_bytes).copy(self.inputs, only=copied)
        return [_aligned(given) if at in self.aligned else given for at, given in enumerate(inputs)]

    def relaunch(self, where: protocol.Where, observer: LaunchObserver, *, all_twins: bool) -> None:
        if self.plan is None:
            return
        for node in nesting.all_nodes(self.plan.module):
            operators.refuse_effects(node.target)
        inputs = self.inputs_to_relaunch()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as workers, self.settings.applied():
            sandbox = Sandbox(self.settings.random, Matcher(self.calls), repeats=True)
            shared = _Shared(where, sandbox, None if all_twins else workers)
            for twin in self.code.twins.values() if all_twins else ():
                twin.start_building(workers)
            _Relaunch(self, shared, self.plan.bind_symbols(self.inputs), observer).go(inputs)

    def exact_sum(self, symbols: dict[str, Any], value: Value, exponent: int) -> Any:
        """Call this during a relaunch."""
        sandbox = Sandbox(self.settings.random, Matcher(self.calls), repeats=True)
        with ThreadPoolExecutor(1) as workers:
            listener = ExactSum(self.code, value, symbols, sandbox, workers)
            return listener.run(self.function, self.inputs_to_relaunch(), exponent)


@dataclass(frozen=True)
class _Shared:
    """What a graph's relaunch has in common with those of its bodies."""

    where: protocol.Where
    sandbox: Sandbox
    # With workers to build them, twins are run only where the buffers leave a doubt.
    workers: Executor | None
    met: Counter[int] = field(default_factory=Counter)


class _Relaunch:
    def __init__(
        self, run: Run, shared: _Shared, symbols: dict[str, Any], observer: LaunchObserver
    ) -> None:
        assert run.plan is not None
        self.run, self.code, self.plan = run, run.code, run.plan
        self.shared = shared
        self.where, self.sandbox, self.workers = shared.where, shared.sandbox, shared.workers
        self.symbols = symbols
        self.observer = observer
        self.index = -1
        self.observations: list[Observation] = []
        self.arguments: Arguments | None = None
        # The latest launch, and what its arguments were before it.
        self.latest: tuple[Launch, Before] | None = None
        # How often each higher-order op has called each function.
        self.visits: Counter[tuple[Value, str]] = Counter()
        # The wrapper's own tensors for those that the latest launch has written.
        self.finished: list[Any] = []

    def go(self, inputs: list[Any]) -> Any:
        outputs = self.code.wrapper.relaunch(self, self.run.function, inputs)
        self.settle()
        self.observer.finish()
        return outputs

    def _visit(self, index: int, function: Any, args: list[Any]) -> Any:
        site, name = self.code.sites[index], self.code.launches[index].name
        copies = tensors.Copier().copy(args)
        run = replace(self.run, inputs=copies, weights=set(), aligned=set(), function=name)
        symbols = {**self.symbols, **self.code.plans[name].bind_symbols(args)}
        observer = self.observer.enter(site, self.visits[site.caller, name], run, symbols)
        self.visits[site.caller, name] += 1
        if observer is None:
            return self.sandbox.around(function)(args)
        return _Relaunch(run, self.shared, symbols, observer).go(args)

    def settle(self) -> None:
        # A loop comes back to its launches, and its results are shown after the last time.
        if self.index in self.code.sites and not self.observations:
            return
        observations, self.observations = self.observations, []
        arguments, self.arguments = self.arguments, None
        latest, self.latest = self.latest, None
        tuned = self._candidates(*latest) if latest else None
        taps = self._look_inside(observations, *latest) if latest else Taps()
        self.observer.show(self.index, observations, taps, tuned)
        if arguments:
            stored = [(s.value.node.name, s.data) for s in observations]
            arguments.show(self.index, stored, self.plan.tap_sizes(self.symbols))
        # The wrapper would hold them all until it returns.
        while self.finished:
            self.finished.pop().set_()

    def _candidates(self, real: Launch, before: Before) -> Candidates | None:
        kernel = self.code.launches[self.index]
        if kernel.kind != "triton":
            return None
        return Candidates(self.code, self.index, real, before, self.symbols)

    def _look_inside(self, buffers: list[Observation], real: Launch, before: Before) -> Taps:
        if (twin := self.code.twins.get(self.index)) is None:
            return Taps()
        with channel.attempting(fused_in(twin.kernel), self.where):
            if self.workers and self.observer.clears(buffers, spares=True):
                return Taps(passed_by={slot.value for slot in twin.slots})
            if self.workers:
                twin.start_building(self.workers)
            trial = TwinTrial(self.index, real, before, self.symbols)
            return trial.run(twin, buffers, self.observer.clears)
        return Taps()

    def launch(self, index: int, function: Any, scope: dict[str, Any]) -> Any:
        # Sizes that depend on data are among the wrapper's variables.
        self.symbols.update({name: n for name, n in scope.items() if isinstance(n, int)})
        scope.clear()
        self.settle()
        self.index = index
        save = channel.ask(protocol.Kernel(index)).save
        kernel = self.code.launches[index]
        if index in self.code.sites:
            return functools.partial(self._visit, index, function)
        if kernel.kind in ("library", "subgraph"):
            return self.sandbox.around(function)
        return functools.partial(self._run_kernel, function, kernel, save)

    def _run_kernel(
        self, function: Any, kernel: Kernel, save: bool, /, *args: Any, **kwargs: Any
    ) -> Any:
        launch = Launch(self.code.wrapper.binding(kernel), args, kwargs)
        if kernel.name in (self.plan.taps or ()) and not self.code.is_attention(self.index):
            with channel.attempting(f"whether {kernel.name} stays inside its buffers", self.where):
                bounds.check(function, kernel, launch, self.index, self.plan.build_options)
        repeats = self.index in self.code.twins or (
            kernel.kind == "triton" and not kernel.is_users()
        )
        saves = save and bool(kernel.argtypes) and not kernel.is_users()
        if repeats or saves:
            before = Before(kernel, args)
            self.latest = (launch, before) if repeats else None
            self.arguments = Arguments(kernel, launch, before) if saves else None
        return function(*args, **kwargs)

    def boundary(self, index: int, scope: dict[str, Any]) -> None:
        occasion = self.code.occasion(index, self.shared.met)
        with native.describing() as describe:
            if buffers := list(map(describe, self.code.buffers(index, scope))):
                channel.ask(protocol.Buffers(occasion, self.index, buffers))
        for stored in self.code.stored_at(index):
            if (data := stored.find(scope, self.symbols)) is not None:
                if final := stored.value in self.code.final and tensors.is_large(data):
                    self.finished += [data] * (stored.layout is None)
                    data = data.detach()
                self.observations.append(
                    Observation(stored.value, self.index, data, stored=True, final=final)
                )
        scope.clear()
