"""Watches the shadow compile lower a graph, and notes which buffer holds which value, and when."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from .. import internals, tensors
from ..operators import op_name, written_arguments
from . import nesting, scores, tags
from .plan import SUMS, Plan, Site, Stored, Value, boundary_line
from .tap_index import Tapper
from .tap_lines import TapWriter

# The shadow is never run, so none of its kernels is built.
_STUB = """
import types
runner = types.SimpleNamespace(partitions=[], recursively_apply_fns=lambda wrappers: None)
def call(args):
    raise NotImplementedError
"""


@dataclass
class _Holding:
    value: Value
    box: Any
    # How many operations existed once the value was lowered. Later ones change it, not make it.
    operations: int


def _resolve(box: Any) -> tuple[str, Any] | None:
    """The buffer that a lowered value is, and the layout if it is a view of that buffer."""
    ir = internals.get("ir")
    layout = None
    while not isinstance(box, ir.Buffer):
        if isinstance(box, ir.ReinterpretView):
            layout = layout or (list(box.layout.stride), box.layout.offset)
        elif not isinstance(box, ir.StorageBox | ir.TensorBox):
            return None
        box = box.data
    return box.get_name(), layout


class Lowering:
    """One GraphLowering of the shadow compile. A body that is lowered apart has its own."""

    def __init__(self, graph: Any, tapper: Tapper | None, outer: Plan | None) -> None:
        self.graph = graph
        self.tapper = tapper
        if tapper:
            tapper.watch_merges(graph.sizevars)
        if tapper and not outer:
            tapper.sums.clear()
        options = internals.get("inductor_config").get_config_copy()
        constants = {
            node.target: functools.reduce(getattr, node.target.split("."), graph.module)
            for node in graph.module.graph.find_nodes(op="get_attr")
        }
        build_options = {name: v for name, v in options.items() if name.startswith("cpp.")}
        self.plan = Plan(graph.module, bool(graph.is_backward), constants, build_options)
        self.plan.taps = {} if tapper else None
        if outer:
            self.plan.backward, self.plan.boundaries = outer.backward, outer.boundaries
            outer.bodies[graph.name] = self.plan
        # The first of this graph's own boundaries.
        self.first: int | None = None
        self.lowering: Value | None = None
        # By name, the value that each operation was made for; and that of the latest to be run.
        self.made_for: dict[str, Value] = {}
        self.running: Value | None = None
        self.live: dict[int | None, list[_Holding]] = {}
        self.places: list[tuple[_Holding, str, Any]] = []
        self.just_run: list[str] = []
        self.run_by: dict[str, int] = {}

    def _retire(self, holdings: list[_Holding]) -> None:
        for holding in holdings:
            if place := _resolve(holding.box):
                self.places.append((holding, *place))
            if self.tapper:
                self.tapper.stop_reads(holding.box)

    def lower_node(self, lower: Callable[[], Any], node: Any) -> Any:
        computes = node.op == "call_function"
        changed = written_arguments(node.target, node.args, node.kwargs) if computes else []
        # Lowering an op that works in place can point its argument's box at other contents.
        for target in changed:
            self._retire(self.live.pop(tensors.fake_storage(target), []))
        first_buffer, first_operation = len(self.graph.buffers), len(self.graph.operations)
        self.lowering = value = Value(node, [], None)
        try:
            result = lower()
        finally:
            self.lowering = None
        for operation in self.graph.operations[first_operation:]:
            self.made_for[operation.get_operation_name()] = value
        self._hold(value, result, None if changed else first_buffer)
        for target in changed:
            if isinstance(target, torch.fx.Node) and (made_up := tags.written_by(node, target)):
                written = Value(made_up, [], None)
                self.plan.written.setdefault(node, []).append(written)
                self._hold(written, self.graph.env[made_up.meta[tags.WRITTEN]], None)
        return result

    def _hold(self, value: Value, result: Any, first_buffer: int | None) -> None:
        """`first_buffer` is the first that its lowering made; None if it works in place."""
        node = value.node
        computes = node.op == "call_function"
        self.plan.values[node] = value
        if (
            not isinstance(result, internals.get("ir.TensorBox"))
            or tensors.fake_storage(node) is None
        ):
            return
        try:
            value.sizes, value.dtype = list(result.get_size()), result.get_dtype()
        except NotImplementedError:
            return
        is_view = getattr(node.target, "is_view", False)
        if (is_view or not computes) and not tags.is_tagged(node):
            return
        value.worth_seeing = True
        holding = _Holding(value, result.data, len(self.graph.operations))
        self.live.setdefault(tensors.fake_storage(node), []).append(holding)
        if self.tapper and computes and not value.dtype.is_complex and 0 not in value.sizes:
            self.tapper.tap_reads(value, result.data)
            if first_buffer is not None and (loops := self._pointwise(result.data, first_buffer)):
                self.tapper.tap_computation(value, loops)
            if first_buffer is not None and op_name(node.target) in SUMS:
                self._note_sum(value, first_buffer)

    def _note_sum(self, value: Value, first_buffer: int) -> None:
        """A long sum is split in two, and it is the first part that takes the terms."""
        for buffer in self.graph.buffers[first_buffer:]:
            if isinstance(getattr(buffer, "data", None), internals.get("ir.Reduction")):
                if self.tapper and value.dtype.is_floating_point:
                    self.tapper.sums[buffer.get_name()] = value
                return

    def _pointwise(self, box: Any, first_buffer: int) -> Any:
        """The loop that computes a value, if it is one loop that gives each element once."""
        ir = internals.get("ir")
        loops = box.data if isinstance(box, ir.StorageBox) else None
        # index_put, for one, is a copy that is then scattered into.
        if (
            isinstance(loops, ir.ComputedBuffer)
            and any(loops is buffer for buffer in self.graph.buffers[first_buffer:])
            and loops.get_name() not in self.graph.mutated_buffers
        ):
            loops = loops.data
        return loops if type(loops) is ir.Pointwise else None

    def add_boundary(self, only: set[str] | None = None) -> None:
        """After the operations that have just run; or after those of them in `only`."""
        # A mixed-order reduction does the work of the operation that it removes.
        removed = getattr(self.graph.scheduler, "removed_ops", ())
        self.just_run += [name for name in removed if name not in self.run_by]
        done = [name for name in self.just_run if only is None or name in only]
        self.run_by.update(dict.fromkeys(done, len(self.plan.boundaries)))
        if done or self.first is None:
            self.first = len(self.plan.boundaries) if self.first is None else self.first
            self.graph.wrapper_code.writeline(boundary_line(len(self.plan.boundaries)))
            self.plan.boundaries.append([])
        self.just_run = [name for name in self.just_run if name not in self.run_by]

    def bodies(self) -> list[Any]:
        """Those of the node that is being lowered."""
        return nesting.bodies_of(self.plan.module, self.lowering.node) if self.lowering else []

    def mark_run(self, operations: list[str]) -> None:
        if self.first is None:
            self.add_boundary()
        self.just_run += operations
        self.running = self.made_for.get(operations[-1]) if operations else None

    def add_site(self, name: str) -> None:
        """The operation that is running calls the function of that name."""
        if name in self.plan.bodies and self.running:
            bodies = nesting.bodies_of(self.plan.module, self.running.node)
            site = Site(self.running, bodies.index(self.plan.bodies[name].module))
            self.plan.sites.setdefault(name, []).append(site)

    def _writes(self) -> tuple[dict[str, str], dict[str, list[tuple[int, str]]]]:
        """The buffer that owns each buffer's memory, and the operations that write it in place."""
        owners: dict[str, str] = {}
        for buffer in reversed(self.graph.buffers):
            for base in buffer.get_inputs_that_alias_output()[:1]:
                owners[buffer.get_name()] = owners.get(base, base)
        writes: dict[str, list[tuple[int, str]]] = {}
        for number, operation in enumerate(self.graph.operations):
            for output in operation.get_outputs():
                for name in output.get_mutation_names():
                    entry = number, operation.get_operation_name()
                    writes.setdefault(owners.get(name, name), []).append(entry)
        return owners, writes

    def finish(self) -> None:
        """Assign each stored value to the first boundary at which it is whole."""
        if (first := self.first) is None:
            return
        for holdings in self.live.values():
            self._retire(holdings)
        owners, writes = self._writes()
        makers = {
            output.get_name(): operation.get_operation_name()
            for operation in self.graph.operations
            for output in operation.get_outputs()
        }
        never_stored = {*self.graph.removed_buffers, *self.graph.inplaced_to_remove}
        for holding, name, layout in self.places:
            if name in never_stored or (name in makers and makers[name] not in self.run_by):
                continue
            changes = writes.get(owners.get(name, name), [])
            earlier = [op for number, op in changes if number < holding.operations]
            later = [op for number, op in changes if number >= holding.operations]
            if not all(op in self.run_by for op in earlier):
                continue
            whole = max(self.run_by.get(op, first) for op in [makers.get(name, ""), *earlier])
            if all(self.run_by.get(op, whole + 1) > whole for op in later):
                self.plan.boundaries[whole].append(Stored(holding.value, name, layout))


class Watcher:
    """Hooks Inductor for one shadow compile, which lowers a forward and perhaps a backward."""

    def __init__(self, *, taps: bool, is_proxy: bool) -> None:
        self.is_proxy = is_proxy
        self.lowerings: dict[Any, Lowering] = {}
        self.writer = TapWriter(lambda: now.plan if (now := self.current()) else None)
        self.tapper = Tapper(self._consumer, self.writer.emit) if taps else None

    def _consumer(self) -> Value | None:
        return lowering.lowering if (lowering := self.current()) else None

    def current(self) -> Lowering | None:
        graph = internals.get("V").graph
        return self.lowerings.get(getattr(graph, "root_graph", graph))

    def _run(self, original: Callable[..., Any], graph: Any, *args: Any) -> Any:
        outer = self.lowerings.get(getattr(graph, "parent", None))
        if type(graph) is internals.get("GraphLowering") and graph.name is None:
            self.lowerings[graph] = Lowering(graph, self.tapper, None)
        elif outer and graph.module in outer.bodies():
            self.lowerings[graph] = Lowering(graph, self.tapper, outer.plan)
        return original(graph, *args)

    def _run_node(self, original: Callable[..., Any], graph: Any, node: Any) -> Any:
        lowering = self.current()
        if not lowering or lowering.graph is not graph or node.graph is not graph.module.graph:
            return original(graph, node)
        return lowering.lower_node(lambda: original(graph, node), node)

    def _begin_pointwise(
        self, original: Callable[..., Any], body: Any, *args: Any, **kwargs: Any
    ) -> None:
        original(body, *args, **kwargs)
        if self.tapper and (lowering := self.current()) and lowering.lowering:
            scores.watch(body, lowering.lowering.node, lowering.plan, self.tapper)

    def _mark_run(self, original: Callable[..., Any], node: Any) -> Any:
        if lowering := self.current():
            lowering.mark_run(list(node.get_operation_names()))
        return original(node)

    def _call_body(self, original: Callable[..., Any], wrapper: Any, body: Any) -> Any:
        if lowering := self.current():
            lowering.add_site(body.graph.name)
        return original(wrapper, body)

    def _after_boundary(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if lowering := self.current():
            lowering.add_boundary()
        return original(*args, **kwargs)

    def _combine(self, original: Callable[..., Any], *args: Any) -> Any:
        """One combined node may take several kernels, and marks all their operations first."""
        with (
            internals.wrap("ComboKernel.call_kernel", self._call_part),
            internals.wrap("TritonKernel.call_kernel", self._call_part),
        ):
            return original(*args)

    def _call_part(
        self, original: Callable[..., Any], kernel: Any, *args: Any, **kwargs: Any
    ) -> None:
        original(kernel, *args, **kwargs)
        parts = getattr(kernel, "sub_kernels", [kernel])
        nodes = (node for part in parts for node in part.features.scheduler_nodes())
        if lowering := self.current():
            lowering.add_boundary({name for node in nodes for name in node.get_operation_names()})

    def _codegen(self, original: Callable[..., Any], graph: Any) -> Any:
        lowering = self.current()
        code, *rest = original(graph)
        if lowering:
            lowering.finish()
        if not lowering or graph.name is not None:
            return code, *rest
        lowering.plan.source = code.value
        if self.is_proxy:
            lowering.plan.is_proxy = True
            lowering.plan.attributes = {**graph.constants, **graph.torchbind_constants}
        getattr(graph.wrapper_code, "kernel_sources", {}).clear()
        return internals.get("ValueWithLineMap")(_STUB, []), *rest

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Relies on the scheduler freeing buffers only once it has emitted their kernel's call."""
        with (
            internals.wrap("GraphLowering.run", self._run),
            internals.wrap("GraphLowering.run_node", self._run_node),
            internals.wrap("GraphLowering.codegen", self._codegen),
            internals.wrap("PointwiseLowering.__init__", self._begin_pointwise),
            internals.wrap("WrapperCodegen.codegen_subgraph_common", self._call_body),
            internals.wrap("SchedulerNode.mark_run", self._mark_run),
            internals.wrap("Scheduler.free_buffers", self._after_boundary),
            internals.wrap("SIMDScheduling._codegen_nodes", self._after_boundary),
            internals.wrap("SIMDScheduling.codegen_combo_kernel", self._combine),
            ExitStack() as stack,
        ):
            if self.tapper:
                stack.enter_context(self.tapper.following())
                stack.enter_context(self.writer.collecting())
            yield
