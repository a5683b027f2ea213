"""Adds calls to a listener to the Python that launches a graph's kernels.

An instrumented function is the real one, statement for statement, except that each launch
`f(...)` becomes `listener.launch(index, f, locals())(...)` and is followed by at least one
`listener.boundary(index, locals())`.
"""

import ast
import copy
import dataclasses
import functools
import pickle
import threading
import types
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from .. import tensors
from ..guest import hooking
from ..shadow.plan import LISTENER, boundary_line
from .parse import Kernel, Source, partition_called_by, without_bindings

# The boundary after a launch that leaves no known buffer.
NO_BUFFERS = -1

_BLOCKS = ("body", "orelse")


class Listener(Protocol):
    def launch(self, index: int, function: Any, scope: dict[str, Any]) -> Any: ...
    def boundary(self, index: int, scope: dict[str, Any]) -> None: ...


def _boundary_index(statement: ast.stmt) -> int | None:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "boundary"), [index, _])):
            return int(ast.literal_eval(index)) if name == LISTENER else None
    return None


def _computes_from(statement: ast.stmt, variables: list[str]) -> bool:
    if not isinstance(statement, ast.Assign):
        return False
    return any(isinstance(n, ast.Name) and n.id in variables for n in ast.walk(statement.value))


def _graft(real: list[ast.stmt], shadow: list[ast.stmt]) -> list[ast.stmt] | None:
    """The real statements with the shadow's boundaries, or None if the two differ otherwise."""
    grafted = []
    remaining = iter(real)
    for statement in shadow:
        if _boundary_index(statement) is not None:
            grafted.append(statement)
            continue
        own = copy.copy(next(remaining, None))
        if own is None or type(own) is not type(statement):
            return None
        for block in _BLOCKS:
            if isinstance(getattr(own, block, None), list):
                inner = _graft(getattr(own, block), getattr(statement, block))
                if inner is None:
                    return None
                setattr(own, block, inner)
        if ast.dump(own) != ast.dump(statement):
            return None
        grafted.append(own)
    return None if next(remaining, None) else grafted


def _inputs(function: ast.FunctionDef) -> list[str]:
    for statement in function.body:
        match statement:
            case ast.Assign([ast.Tuple(names)], ast.Name("args")):
                return [*map(ast.unparse, names)]
    return []


def _copied(function: ast.FunctionDef) -> ast.FunctionDef:
    """Several times as fast as deepcopy."""
    own: ast.FunctionDef = pickle.loads(pickle.dumps(function))
    return own


def _with_inputs_of(shadow: ast.FunctionDef, real: ast.FunctionDef) -> list[ast.stmt]:
    """The real statements, with the shadow's names for the inputs.

    A backward's are numbered as they are traced, and a first trace may have made more nodes.
    """
    copied = _copied(real)
    names = dict(zip(_inputs(real), _inputs(shadow), strict=False))
    uses = [node for node in ast.walk(copied) if isinstance(node, ast.Name)]
    if {use.id for use in uses if use.id not in names}.isdisjoint(names.values()):
        for use in uses:
            use.id = names.get(use.id, use.id)
    return copied.body


def _graft_all(
    real: dict[str, ast.FunctionDef], shadow: Source
) -> dict[str, list[ast.stmt]] | None:
    bodies = {}
    for name, function in real.items():
        other = shadow.functions.get(name) or shadow.bodies.get(name)
        body = _graft(_with_inputs_of(other, function), other.body) if other else None
        if body is None:
            return None
        bodies[name] = body
    return bodies


class Wrapper:
    """The real `call` of one compiled graph, which can be run with a listener."""

    def __init__(
        self, entry: Any, text: str, shadow_text: str | None, bodies: Container[str]
    ) -> None:
        """`bodies` names the functions of bodies that the shadow has boundaries in."""
        self.source = Source(text)
        self.function = getattr(entry, "__func__", entry)
        self.is_method = self.function is not entry
        self.source.kernels = {name: self._as_built(k) for name, k in self.source.kernels.items()}
        self.launches: list[Kernel] = []
        # For each launch, its line in the wrapper and its arguments as they are written there.
        self.sites: list[tuple[int, list[str]]] = []
        # For each launch, the assignments between it and its boundary that use its arguments.
        self.sequels: list[list[ast.stmt]] = []
        # For each launch, the function that makes it.
        self.launchers: list[str] = []
        # The launch that each boundary follows; -1 before the first.
        self.boundaries: dict[int, int] = {}
        self.codes: dict[str, types.CodeType] = {}
        self.originals: dict[str, types.CodeType] = {}
        self.listeners = 0

        self.shadow = Source(shadow_text) if shadow_text else None
        self.bodies = {name: f for name, f in self.source.bodies.items() if name in bodies}
        self.definitions = {**self.source.functions, **self.bodies}
        self.grafted = _graft_all(self.definitions, self.shadow) if self.shadow else None
        # The latest launch so far of the function that is being instrumented, or its partitions.
        self.latest = -1
        self._compile("call")

    def _compile_body(self, name: str) -> None:
        outer, self.latest = self.latest, -1
        self._compile(name)
        self.latest = outer

    def _compile(self, name: str) -> None:
        function = (copy.copy if self.grafted else _copied)(self.definitions[name])
        function.body = self._instrument(
            self.grafted[name] if self.grafted else function.body, name
        )
        function.decorator_list = []
        module = ast.fix_missing_locations(ast.Module([function], []))
        compiled = compile(module, self.function.__code__.co_filename, "exec")
        self.codes[name] = next(c for c in compiled.co_consts if isinstance(c, types.CodeType))

    def _as_built(self, kernel: Kernel) -> Kernel:
        """The source beside a kernel's library is what runs, even if the wrapper's text is not."""
        try:
            library = Path(self.binding(kernel).__self__.__file__)
            source = without_bindings(library.with_suffix(".cpp").read_text("utf-8"))
        except (AttributeError, OSError, ValueError):
            return kernel
        if source is None or source.strip() == kernel.source.strip():
            return kernel
        return dataclasses.replace(kernel, source=source)

    def _instrument(self, statements: list[ast.stmt], launcher: str) -> list[ast.stmt]:
        result = []
        for at, statement in enumerate(statements):
            result.append(statement)
            for block in _BLOCKS:
                if isinstance(getattr(statement, block, None), list):
                    setattr(statement, block, self._instrument(getattr(statement, block), launcher))
            if (index := _boundary_index(statement)) is not None:
                self.boundaries[index] = self.latest
            elif partition := partition_called_by(statement):
                self._compile(partition)
            elif launched := self.source.launched_by(statement):
                call, kernel = launched
                text = (
                    f"{LISTENER}.launch({len(self.launches)}, {ast.unparse(call.func)}, locals())"
                )
                call.func = ast.parse(text, mode="eval").body
                self.latest = len(self.launches)
                self.launches.append(kernel)
                self.launchers.append(launcher)
                self.sites.append((statement.lineno, [*map(ast.unparse, call.args)]))
                sequel, has_boundary = self._until_boundary(statements[at + 1 :])
                self.sequels.append([s for s in sequel if _computes_from(s, self.sites[-1][1])])
                if not has_boundary:
                    result += ast.parse(boundary_line(NO_BUFFERS)).body
                if self.grafted and kernel.name in self.bodies.keys() - self.codes.keys():
                    self._compile_body(kernel.name)
        return result

    def _until_boundary(self, statements: list[ast.stmt]) -> tuple[list[ast.stmt], bool]:
        """Those before the first boundary, and whether that comes before any launch."""
        for at, statement in enumerate(statements):
            if self.source.launched_by(statement) or partition_called_by(statement):
                break
            if _boundary_index(statement) is not None:
                return statements[:at], True
        return [], False

    def scope_after(self, launch: int, args: list[Any], symbols: dict[str, Any]) -> dict[str, Any]:
        """The variables that a launch with these arguments would leave at its boundary.

        A mixed-order reduction, for one, leaves partial sums for the wrapper to add up.
        """
        scope = {**symbols, **dict(zip(self.sites[launch][1], args, strict=True))}
        code = compile(
            ast.Module(self.sequels[launch], []), self.function.__code__.co_filename, "exec"
        )
        exec(code, dict(self.function.__globals__), scope)
        return scope

    def last_uses(self) -> dict[str, int]:
        """For each variable of `call`, the last line that does more than check or return it."""
        lines: dict[str, int] = {}
        pending: list[ast.AST] = [self.definitions["call"]]
        while pending:
            match node := pending.pop():
                case ast.Return():
                    continue
                case ast.Call(ast.Name(name)) if name.startswith("assert_"):
                    continue
                case ast.Name(name):
                    lines[name] = max(node.lineno, lines.get(name, 0))
            pending += ast.iter_child_nodes(node)
        return lines

    def has_shadows_kernels(self) -> bool:
        return self.shadow is not None and self.shadow.kernels == self.source.kernels

    def binding(self, kernel: Kernel) -> Any:
        return self.function.__globals__.get(kernel.name)

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        """The listener hears of the launches that the real function makes on this thread."""
        names = self.function.__globals__
        functions = {name: self.function if name == "call" else names[name] for name in self.codes}
        outer = _current.listener
        names[LISTENER] = _current
        try:
            self.listeners += 1
            _current.listener = listener
            for name, function in functions.items():
                self.originals.setdefault(name, function.__code__)
                function.__code__ = self.codes[name]
            yield
        finally:
            _current.listener = outer
            self.listeners -= 1
            for name in [] if self.listeners else self.originals:
                functions[name].__code__ = self.originals[name]

    def relaunch(self, listener: Listener, name: str, inputs: list[Any]) -> Any:
        """Run the real kernels again, on buffers with guard zones, and past any CUDA graph."""
        names = {**self.function.__globals__, LISTENER: listener}
        for device in ("cpu", "cuda"):
            names[f"empty_strided_{device}"] = functools.partial(tensors.guarded_empty, device)
        functions = {own: types.FunctionType(code, names) for own, code in self.codes.items()}
        partitions = {
            int(own.rpartition("_")[2]): functions[own]
            for own in functions.keys() - {"call", *self.bodies}
        }
        is_method = self.is_method and name == "call"
        owner = [types.SimpleNamespace(partitions=partitions)] if is_method else []
        return functions[name](*owner, inputs)


class _Current(threading.local):
    """Another thread may run the instrumented function too, with a listener of its own or none."""

    listener: Listener | None = None

    def launch(self, index: int, function: Any, scope: dict[str, Any]) -> Any:
        if (listener := self.listener) is None:
            return function
        return hooking.visit(lambda: function, lambda _: listener.launch(index, function, scope))

    def boundary(self, index: int, scope: dict[str, Any]) -> None:
        if listener := self.listener:
            hooking.visit(scope.clear, lambda _: listener.boundary(index, scope))


_current = _Current()


@contextmanager
def unheard() -> Iterator[None]:
    outer, _current.listener = _current.listener, None
    try:
        yield
    finally:
        _current.listener = outer
