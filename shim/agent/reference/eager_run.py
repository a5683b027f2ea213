"""Runs the graph that Dynamo captured op by op, on copies of a call's inputs."""

import contextlib
import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from .. import internals, tensors
from ..channel import UnsupportedError
from ..guest.isolation import Settings
from ..shadow import nesting, results
from .interpreter import Interpreter
from .real_results import Matcher, OpCall
from .sandbox import CustomCall, Sandbox

_TRANSFORMS = frozenset(
    (
        "_grad_increment_nesting",
        "_jvp_increment_nesting",
        "_enter_dual_level",
    )
)


@dataclass(frozen=True)
class Seed:
    """Where a gradient enters the graph: at an output, or at the tensor that it is a view of.

    The inputs, as they are afterwards, count as further outputs.
    """

    output: int
    base: bool


@dataclass(frozen=True)
class Inputs:
    """The state that a call began in."""

    values: list[Any]
    requires_grad: list[bool]
    computed: list[bool]  # it has a grad_fn, so the graph may change it in place
    settings: Settings
    # The real forward's calls of custom ops.
    calls: list[OpCall]
    # The ids of the large storages that the graph only reads. No run copies them.
    read_only: frozenset[int] = frozenset()

    def sandbox(self, *, keeps: bool = False) -> Sandbox:
        sandbox = Sandbox(self.settings.random, Matcher(self.calls), keeps=keeps)
        sandbox.checks_layouts, sandbox.shared = True, self.read_only
        return sandbox


@dataclass(frozen=True)
class Backward:
    """What a call's backward began with, and its real calls of custom ops."""

    seeds: list[Seed]
    tangents: list[Any]
    calls: list[OpCall]
    # If it changes any of the call's inputs: by position, what those that it could then held.
    inputs: dict[int, Any] = field(default_factory=dict)


@dataclass(eq=False)
class PlainRun:
    """An eager run that is not recorded. `custom_calls` are those of its last phase."""

    outputs: list[Any] = field(default_factory=list)
    inputs: list[Any] = field(default_factory=list)
    gradients: list[Any] = field(default_factory=list)
    custom_calls: list[CustomCall] = field(default_factory=list)


class _Computed(torch.autograd.Function):  # type: ignore[misc]
    """Gives a tensor a grad_fn without moving it."""

    @staticmethod
    def forward(context: Any, tensor: Any, _leaf: Any) -> Any:
        context.mark_dirty(tensor)
        return tensor

    @staticmethod
    def backward(_context: Any, gradient: Any) -> Any:
        return None, gradient


def unpack_lists(module: Any) -> None:
    """Makes an input of each item of a list that the graph takes, as compiled autograd's does."""
    graph = module.graph
    for node in graph.find_nodes(op="placeholder"):
        if not isinstance(examples := node.meta.get("example_value"), list | tuple):
            continue
        with graph.inserting_before(node):
            items = [graph.placeholder(f"{node.name}{at}") for at in range(len(examples))]
        for user in list(node.users):
            if user.target is not operator.getitem or not isinstance(user.args[1], int):
                raise UnsupportedError("it takes a list, and uses that as a whole")
            user.replace_all_uses_with(items[user.args[1]])
            graph.erase_node(user)
        graph.erase_node(node)


def lift_state(module: Any) -> list[Any]:
    """Turn the tensors that a graph holds into further inputs, and return them.

    A call may change them, as it does an optimizer's state, so they are saved like any input.
    """
    graph, state = module.graph, []
    body = next(node for node in graph.nodes if node.op != "placeholder")
    with graph.inserting_before(body):
        lifted = {
            node: graph.placeholder(f"state_{node.name}")
            for node in list(graph.find_nodes(op="get_attr"))
            if tensors.is_plain(operator.attrgetter(node.target)(module))
        }
    for node, placeholder in lifted.items():
        state.append(operator.attrgetter(node.target)(module))
        node.replace_all_uses_with(placeholder)
        graph.erase_node(node)
    for node in graph.nodes:
        if node.op == "call_module" and list(module.get_submodule(node.target).buffers()):
            raise UnsupportedError(f"running {node.target} again might change its buffers")
    return state


def refuse_transforms(module: Any) -> None:
    """Their tensors have no storage to record, and all threads share forward-mode AD's level."""
    for node in nesting.all_nodes(module):
        if getattr(node.target, "__name__", "") in _TRANSFORMS:
            raise UnsupportedError("it uses grad or jvp of torch.func, or forward-mode AD")


def scratch(inputs: Inputs) -> tuple[list[Any], list[Any]]:
    """Copies of the inputs for a run to spoil, and the leaf that takes each one's gradient."""
    values = tensors.Copier(shared=inputs.read_only).copy(inputs.values)
    leaves: list[Any] = [None] * len(values)
    for at, value in enumerate(values):
        if inputs.computed[at] and inputs.settings.grad:
            leaves[at] = value.detach().requires_grad_()
            _Computed.apply(value, leaves[at])
        elif inputs.requires_grad[at]:
            leaves[at] = value.requires_grad_()
    return values, leaves


def entries_of(outputs: list[Any], seeds: list[Seed]) -> list[Any]:
    return [
        outputs[s.output]._base if s.base and outputs[s.output]._is_view() else outputs[s.output]
        for s in seeds
    ]


def differentiate(entries: list[Any], tangents: list[Any], leaves: list[Any]) -> list[Any]:
    wanted = [leaf for leaf in leaves if leaf is not None]
    found = iter(torch.autograd.grad(entries, wanted, tangents, allow_unused=True))
    return [None if leaf is None else next(found) for leaf in leaves]


def run_noting(module: Any, inputs: Inputs, note: Callable[[Any, list[Any]], None]) -> None:
    """Calls `note` with each op's node and results."""

    class Noting(Interpreter):
        def run_node(self, node: Any) -> Any:
            arguments = tensors.tensors_in(self.fetch_args_kwargs_from_env(node))
            result = super().run_node(node)
            if node.op.startswith("call_"):
                note(node, tensors.parts(*results.results_of(node, arguments, result)))
            return result

    Noting(module).run(*scratch(inputs)[0])


class PlainEager:
    """Runs a call without recording it. A sandbox slows each op, so a `pure` phase has none."""

    def __init__(self, runner: Callable[..., Any], inputs: Inputs) -> None:
        self.runner = runner
        self.inputs = inputs
        self.sandbox = inputs.sandbox(keeps=True)
        # Filled in as far as eager gets.
        self.run = PlainRun(custom_calls=self.sandbox.custom_calls)
        self.leaves: list[Any] = []

    def _mode(self, *, pure: bool) -> Any:
        return contextlib.nullcontext() if pure and not self.inputs.read_only else self.sandbox

    def forward(self, *, pure: bool) -> None:
        with self.inputs.settings.applied():
            self.run.inputs, self.leaves = scratch(self.inputs)
            with self._mode(pure=pure):
                self.run.outputs = internals.get("leaves")(self.runner(*self.run.inputs))

    def backward(self, given: Backward, *, pure: bool) -> None:
        entries = entries_of([*self.run.outputs, *self.run.inputs], given.seeds)
        tangents = [
            torch.zeros_like(entry) if tangent is None else tangent
            for entry, tangent in zip(entries, given.tangents, strict=True)
        ]
        self.sandbox.matcher = Matcher(given.calls, self.inputs.calls)
        self.sandbox.checks_layouts = False
        self.sandbox.custom_calls.clear()
        with self._mode(pure=pure):
            self.run.gradients = differentiate(entries, tangents, self.leaves)


def _gives_plain_values(node: Any) -> bool:
    """A node that gives nothing changes PyTorch's state, as a `with` block does."""
    if node.op == "output":
        return True
    leaves = internals.get("leaves")(node.meta.get("example_value"))
    kinds = internals.get("FakeTensor") | torch.SymInt | torch.SymFloat | torch.SymBool | int
    return nesting.kind_of(node) is None and all(isinstance(leaf, kinds) for leaf in leaves)


def runner_of(module: Any) -> Callable[..., Any]:
    """The graph as a function. Most need nothing of the interpreter, which is slower."""
    if not all(map(_gives_plain_values, module.graph.nodes)):
        return lambda *inputs: Interpreter(module).run(*inputs)
    code = module.graph.python_code("self")
    exec(code.src, names := dict(code.globals))
    return functools.partial(names["forward"], module)
