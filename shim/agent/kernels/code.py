"""One compiled graph's generated code, with what the shadow compile says about it."""

import functools
import math
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from .. import channel, native, operators, places, protocol, tensors
from ..channel import UnsupportedError
from ..shadow.plan import Plan, Site, Stored, Value
from .parse import Kernel, Source
from .twin import Twin
from .twin_cpp import CppTwin
from .twin_triton import TritonTwin
from .wrapper import NO_BUFFERS, Wrapper

_TWINS: dict[str, Callable[..., Twin]] = {"cpp": CppTwin, "triton": TritonTwin}


def fused_in(kernel: Kernel) -> str:
    return f"the values fused in {kernel.name}"


def _why_untapped(kernel: Kernel) -> str:
    if kernel.kind == "subgraph":
        return "taps do not reach into this kind of subgraph"
    if kernel.kind == "cpp":
        return "it is a template, so it is checked at its buffers"
    return "taps do not reach into this kind of kernel, so it is checked at its buffers"


def _is_attentions_seed(value: Value) -> bool:
    """Without dropout, a GPU's fused attention returns its seed and offset unwritten."""
    makers = value.node.all_input_nodes if value.node.target is operator.getitem else []
    is_integer = value.dtype is not None and not value.dtype.is_floating_point
    return is_integer and any("attention" in operators.op_name(node.target) for node in makers)


def _take_real_names(plan: Plan, text: str) -> None:
    """A kernel is named after its ops. Code from a cache may have been made for equivalent ones."""
    pairs = zip(Source(plan.source).kernels, Source(text).kernels, strict=False)
    if names := {own: real for own, real in pairs if own != real}:
        plan.source = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), plan.source)
        for each in plan.family().values():
            each.taps = each.taps and {names.get(n, n): taps for n, taps in each.taps.items()}


class Code:
    """One compiled graph's generated code, with the shadow's plan if that describes it."""

    def __init__(self, entry: Any, text: str | None, plan: Plan | None) -> None:
        if entry is None or not text:
            raise UnsupportedError("its generated code is not available")
        if plan and plan.source:
            _take_real_names(plan, text)
        family = plan.family() if plan else {}
        self.wrapper = Wrapper(entry, text, plan.source if plan else None, family)
        self.launches = self.wrapper.launches
        self.plan = plan if self.wrapper.grafted else None
        # By the name of its function.
        self.plans = family if self.plan else {}
        self.sites = dict(self._find_sites())
        self.twins: dict[int, Twin] = {}
        self.tapped: set[Value] = set()
        # For each sum, a launch, and what makes its twin that cuts the terms.
        self.summing: dict[Value, tuple[int, Callable[[], Twin]]] = {}

    def _plan_of(self, launch: int) -> Plan:
        return self.plans.get(self.wrapper.launchers[launch]) or self.plans["call"]

    def _find_sites(self) -> Iterator[tuple[int, Site]]:
        """The launches of the functions of bodies."""
        earlier: Counter[str] = Counter()
        for index, kernel in enumerate(self.launches):
            if kernel.name in self.plans:
                yield index, self._plan_of(index).sites[kernel.name][earlier[kernel.name]]
                earlier[kernel.name] += 1

    def announce(self, graph: int, *, backward: bool, cached: bool) -> None:
        shadow = self.wrapper.shadow
        for plan in self.plans.values() if shadow else ():
            assert shadow is not None
            self._make_twins(plan, shadow.kernels, protocol.Where(graph, backward=backward))
        options = self.plan.build_options if self.plan else {}
        message = protocol.Code(
            graph=graph,
            backward=backward,
            source=self.wrapper.source.text,
            lowered=places.graph_text(self.plan.module) if self.plan else None,
            launches=self._describe_launches(),
            options={name: v for name, v in options.items() if isinstance(v, int | str | None)},
            cached=cached,
            unplanned=bool(shadow and not self.plan),
            differs=bool(shadow and not (self.plan and self.wrapper.has_shadows_kernels())),
        )
        channel.ask(message)

    def _describe_launches(self) -> list[protocol.CodeLaunch]:
        stores: list[list[protocol.Store]] = [[] for _ in self.launches]
        for boundary, launch in self.wrapper.boundaries.items():
            arguments = self.wrapper.sites[launch][1] if launch >= 0 else []
            for stored in self.stored_at(boundary):
                if stored.variable in arguments and stored.layout is None:
                    value, argument = stored.value, arguments.index(stored.variable)
                    stores[launch].append(protocol.Store(argument, value.node.name, value.op))
        return [
            protocol.CodeLaunch(
                name=kernel.name,
                kind=kernel.kind,
                source=kernel.source,
                line=self.wrapper.sites[index][0],
                argtypes=list(kernel.argtypes),
                library=native.kernel_library(self.wrapper.binding(kernel)),
                atomic="atomic_add" in kernel.source.replace("atomic_add_found", ""),
                taps=self.twins[index].describe_taps() if index in self.twins else [],
                stores=stores[index],
            )
            for index, kernel in enumerate(self.launches)
        ]

    def _make_twins(self, plan: Plan, shadows: dict[str, Kernel], where: protocol.Where) -> None:
        if plan.taps is None:
            return
        remaining = {name: iter(launches) for name, launches in plan.taps.items()}
        for index, kernel in enumerate(self.launches):
            is_own = self._plan_of(index) is plan and index not in self.sites
            if kernel.kind == "library" or kernel.is_users() or not is_own:
                continue
            with channel.attempting(fused_in(kernel), where):
                if kernel.name not in remaining:
                    raise UnsupportedError(_why_untapped(kernel))
                lines = next(remaining[kernel.name], [])
                make = functools.partial(_TWINS[kernel.kind], plan, kernel, shadows[kernel.name])
                if taps := [line for line in lines if not line.slot.cuts]:
                    self.twins[index] = make(taps)
                    self.tapped.update(slot.value for slot in self.twins[index].slots)
                for slot in {line.slot for line in lines if line.slot.cuts}:
                    own = [line for line in lines if line.slot == slot or not line.slot.cuts]
                    self.summing[slot.value] = index, functools.cache(functools.partial(make, own))

    def is_generated(self, launch: int) -> bool:
        kernel = self.launches[launch]
        return kernel.kind in _TWINS and not kernel.is_users()

    def is_attention(self, launch: int) -> bool:
        twin = self.twins.get(launch)
        return twin is not None and any(slot.value.per_score for slot in twin.slots)

    def writes_its_input(self, launch: int) -> bool:
        """Whether it is given one variable twice, to read and to write."""
        names = self.wrapper.sites[launch][1]
        written = self.launches[launch].written() if self.is_generated(launch) else []
        return any(names.count(names[at]) > 1 for at in written)

    def stored_at(self, boundary: int) -> list[Stored]:
        """A view is taken from its buffer only if no tap shows how kernels really read it."""
        stored = self.plan.boundaries[boundary] if self.plan and boundary != NO_BUFFERS else []
        stored = [s for s in stored if not _is_attentions_seed(s.value)]
        return [s for s in stored if s.layout is None or s.value not in self.tapped]

    def last_launches(self, plan: Plan) -> dict[Value, int]:
        """For each of its values that may be seen, the last launch that can show it."""
        last: dict[Value, int] = {}
        for boundary, launch in self.wrapper.boundaries.items():
            last.update({stored.value: launch for stored in self.stored_at(boundary)})
        for launch, twin in self.twins.items():
            last.update({s.value: max(launch, last.get(s.value, launch)) for s in twin.slots})
        return {value: launch for value, launch in last.items() if value.node in plan.values}

    @functools.cached_property
    def final(self) -> set[Value]:
        """A backward's gradients that one launch writes, and that nothing touches afterwards."""
        if not (self.plan and self.plan.backward) or len(self.wrapper.codes) > 1:
            return set()
        uses, lines = self.wrapper.last_uses(), [line for line, _ in self.wrapper.sites]
        launches: dict[int | None, set[int]] = defaultdict(set)
        for boundary, launch in self.wrapper.boundaries.items():
            following = lines[launch + 1] if launch + 1 < len(lines) else math.inf
            for stored in self.stored_at(boundary):
                own = launches[tensors.fake_storage(stored.value.node)]
                own.add(launch)
                if uses.get(stored.variable, math.inf) >= following:
                    own.add(launch + 1)
        returned = self.plan.only_returned()
        return {v for v in returned if len(launches[tensors.fake_storage(v.node)]) == 1}

    def occasion(self, boundary: int, met: Counter[int]) -> int:
        """A number for this meeting with a boundary, which `met` counts. A body's recur."""
        met[boundary] += 1
        return boundary + (met[boundary] - 1) * len(self.plan.boundaries if self.plan else ())

    def buffers(self, boundary: int, scope: dict[str, Any]) -> list[Any]:
        """The buffers that are whole at a boundary, for their digests."""
        launch = self.wrapper.boundaries.get(boundary, -1)
        if launch < 0 or self.launches[launch].starts_collective():
            return []
        variables = {
            stored.variable: scope.get(stored.variable)
            for stored in self.stored_at(boundary)
            if stored.layout is None
            and operators.op_name(stored.value.node.target) not in operators.UNINITIALISED
        }
        return [buffer for buffer in variables.values() if tensors.is_plain(buffer)]
