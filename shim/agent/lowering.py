"""Watches the shadow compile lower a graph, and notes which buffer holds which value, and when."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from . import internals, memory, wrapper
from .plan import Plan, Stored, Value
from .program import written_arguments

# The shadow is never run, so none of its kernels is built.
_STUB = "def call(args):\n    raise NotImplementedError\n"


@dataclass
class _Holding:
    value: Value
    box: Any
    # How many operations existed once the value was lowered. Later ones change it, not make it.
    operations: int


def _fake_storage(node: Any) -> int | None:
    example = node.meta.get("val") if isinstance(node, torch.fx.Node) else None
    if isinstance(example, torch.Tensor) and example.layout == torch.strided:
        return memory.storage_id(example)
    return None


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
    """One GraphLowering of the shadow compile. Its subgraphs, such as branches, are left alone."""

    def __init__(self, graph: Any) -> None:
        self.graph = graph
        constants = {
            node.target: functools.reduce(getattr, node.target.split("."), graph.module)
            for node in graph.module.graph.find_nodes(op="get_attr")
        }
        self.plan = Plan(graph.module, bool(graph.is_backward), constants)
        self.live: dict[int | None, list[_Holding]] = {}
        self.places: list[tuple[_Holding, str, Any]] = []
        self.just_run: list[str] = []
        self.run_by: dict[str, int] = {}

    def _retire(self, holdings: list[_Holding]) -> None:
        self.places += [(h, *place) for h in holdings if (place := _resolve(h.box))]

    def lower_node(self, lower: Callable[[], Any], node: Any) -> Any:
        if node.op == "call_function":
            # Lowering an op that works in place can point its argument's box at other contents.
            for target in written_arguments(node.target, node.args, node.kwargs):
                self._retire(self.live.pop(_fake_storage(target), []))
        result = lower()
        if isinstance(result, internals.get("ir.TensorBox")) and _fake_storage(node) is not None:
            try:
                value = Value(node, list(result.get_size()), result.get_dtype())
            except NotImplementedError:
                return result
            self.plan.values[node] = value
            holding = _Holding(value, result.data, len(self.graph.operations))
            self.live.setdefault(_fake_storage(node), []).append(holding)
        return result

    def add_checkpoint(self) -> None:
        self.run_by.update(dict.fromkeys(self.just_run, len(self.plan.checkpoints)))
        if self.just_run or not self.plan.checkpoints:
            self.graph.wrapper_code.writeline(wrapper.checkpoint_line(len(self.plan.checkpoints)))
            self.plan.checkpoints.append([])
        self.just_run.clear()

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

    def finish(self, source: str) -> None:
        """Assign each stored value to the first checkpoint at which it is whole."""
        self.plan.source = source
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
            whole = max(self.run_by.get(op, 0) for op in [makers.get(name, ""), *earlier])
            if all(self.run_by.get(op, whole + 1) > whole for op in later):
                self.plan.checkpoints[whole].append(Stored(holding.value, name, layout))


class Watcher:
    """Hooks Inductor for one shadow compile, which lowers a forward and perhaps a backward."""

    def __init__(self) -> None:
        self.lowerings: list[Lowering] = []

    def current(self) -> Lowering | None:
        graph = internals.get("V").graph
        return self.lowerings[-1] if self.lowerings and self.lowerings[-1].graph is graph else None

    def _run(self, original: Callable[..., Any], graph: Any, *args: Any) -> Any:
        if type(graph) is internals.get("GraphLowering") and graph.name is None:
            self.lowerings.append(Lowering(graph))
        return original(graph, *args)

    def _run_node(self, original: Callable[..., Any], graph: Any, node: Any) -> Any:
        lowering = self.current()
        if not lowering or lowering.graph is not graph or node.graph is not graph.module.graph:
            return original(graph, node)
        return lowering.lower_node(lambda: original(graph, node), node)

    def _mark_run(self, original: Callable[..., Any], node: Any) -> Any:
        if lowering := self.current():
            if not lowering.plan.checkpoints:
                lowering.add_checkpoint()
            lowering.just_run += node.get_operation_names()
        return original(node)

    def _free_buffers(self, original: Callable[..., Any], scheduler: Any) -> Any:
        if lowering := self.current():
            lowering.add_checkpoint()
        return original(scheduler)

    def _codegen(self, original: Callable[..., Any], graph: Any) -> Any:
        lowering = self.current()
        code, *rest = original(graph)
        if not lowering:
            return code, *rest
        lowering.finish(code.value)
        return internals.get("ValueWithLineMap")(_STUB, []), *rest

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Relies on the scheduler freeing buffers only once it has emitted their kernel's call."""
        with (
            internals.wrap("GraphLowering.run", self._run),
            internals.wrap("GraphLowering.run_node", self._run_node),
            internals.wrap("GraphLowering.codegen", self._codegen),
            internals.wrap("SchedulerNode.mark_run", self._mark_run),
            internals.wrap("Scheduler.free_buffers", self._free_buffers),
        ):
            yield
