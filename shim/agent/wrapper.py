"""Reads the Python that Inductor generates to call its kernels, and adds calls to a listener.

The instrumented function is the real one, statement for statement, except that each launch
`f(...)` becomes `listener.launch(index, f, locals())(...)` and is followed by at least one
`listener.checkpoint(index, locals())`.
"""

import ast
import copy
import dataclasses
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from . import memory
from .channel import UnsupportedError

LISTENER = "_diverge_listener"
# The checkpoint after a launch that leaves no known buffer.
NO_BUFFERS = -1

_LIBRARIES = ("extern_kernels.", "torch.ops.", "aten.", "inductor_ops.", "_quantized.")
_BINDINGS = "// Python bindings to call"
_BLOCKS = ("body", "orelse")


class Listener(Protocol):
    def launch(self, index: int, function: Any, scope: dict[str, Any]) -> Any: ...
    def checkpoint(self, index: int, scope: dict[str, Any]) -> None: ...


@dataclass(frozen=True)
class Kernel:
    name: str
    kind: str  # "cpp", "triton", "library", "subgraph" or "other"
    source: str = ""
    argtypes: tuple[str, ...] = ()

    def written(self) -> list[int]:
        """The positions of the arguments that it may write."""
        kinds = enumerate(self.argtypes)
        return [at for at, kind in kinds if kind.endswith("*") and not kind.startswith("const ")]


def checkpoint_line(index: int) -> str:
    return f"{LISTENER}.checkpoint({index}, locals())"


def _checkpoint_index(statement: ast.stmt) -> int | None:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "checkpoint"), [index, _])):
            return int(ast.literal_eval(index)) if name == LISTENER else None
    return None


def _definition(statement: ast.stmt) -> Kernel | None:
    match statement:
        case ast.FunctionDef(name):
            return Kernel(name, "subgraph")
        case ast.Assign(
            [ast.Name(name)], ast.Call(ast.Attribute(ast.Name("async_compile"), how), arguments)
        ):
            texts = [a.value for a in arguments if isinstance(a, ast.Constant)]
            source = max((text for text in texts if isinstance(text, str)), key=len, default="")
            if how == "cpp_pybinding":
                return Kernel(name, "cpp", source, tuple(ast.literal_eval(arguments[0])))
            return Kernel(name, "triton" if how == "triton" else "other", source)
    return None


class Source:
    """A generated module: its kernels, and the function `call` that launches them."""

    def __init__(self, text: str) -> None:
        self.text = text
        module = ast.parse(text)
        self.kernels = {k.name: k for s in module.body if (k := _definition(s))}
        scopes: list[ast.Module | ast.ClassDef] = [
            module,
            *(s for s in module.body if isinstance(s, ast.ClassDef)),
        ]
        calls = [
            statement
            for scope in scopes
            for statement in scope.body
            if isinstance(statement, ast.FunctionDef) and statement.name == "call"
        ]
        if not calls:
            raise UnsupportedError("its kernels are called from C++ (cpp_wrapper), not from Python")
        self.call = calls[-1]

    def launched_by(self, statement: ast.stmt) -> tuple[ast.Call, Kernel] | None:
        call = statement.value if isinstance(statement, ast.Expr | ast.Assign) else None
        if not isinstance(call, ast.Call):
            return None
        name = ast.unparse(call.func)
        if kernel := self.kernels.get(name.removesuffix(".run")):
            return call, kernel
        if name.startswith(_LIBRARIES):
            name = name.removeprefix("extern_kernels.").removeprefix("torch.ops.")
            return call, Kernel(name.removesuffix(".default"), "library")
        if name.startswith("self.partitions["):
            return call, Kernel(name.removeprefix("self."), "subgraph")
        if name.endswith(".copy_"):
            return call, Kernel("copy_", "library")
        return None


def _graft(real: list[ast.stmt], shadow: list[ast.stmt]) -> list[ast.stmt] | None:
    """The real statements with the shadow's checkpoints, or None if the two differ otherwise."""
    grafted = []
    remaining = iter(real)
    for statement in shadow:
        if _checkpoint_index(statement) is not None:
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


class Wrapper:
    """The real `call` of one compiled graph, which can be run with a listener."""

    def __init__(self, entry: Any, text: str, shadow_text: str | None) -> None:
        self.source = Source(text)
        self.function = getattr(entry, "__func__", entry)
        self.owner = [entry.__self__] if self.function is not entry else []
        self.source.kernels = {name: self._as_built(k) for name, k in self.source.kernels.items()}
        self.launches: list[Kernel] = []
        # For each launch, its line in the wrapper and its arguments as they are written there.
        self.sites: list[tuple[int, list[str]]] = []
        # The launch that each checkpoint follows; -1 before the first.
        self.checkpoints: dict[int, int] = {}

        call = copy.deepcopy(self.source.call)
        self.shadow = Source(shadow_text) if shadow_text else None
        grafted = _graft(call.body, self.shadow.call.body) if self.shadow else None
        self.matches_shadow = grafted is not None
        call.body = self._instrument(grafted or call.body)
        call.decorator_list = []
        module = ast.fix_missing_locations(ast.Module([call], []))
        compiled = compile(module, self.function.__code__.co_filename, "exec")
        self.code = next(c for c in compiled.co_consts if isinstance(c, types.CodeType))

    def _as_built(self, kernel: Kernel) -> Kernel:
        """The source beside a kernel's library is what runs, even if the wrapper's text is not."""
        try:
            library = Path(self.binding(kernel).__self__.__file__)
            source, bindings, _ = (
                library.with_suffix(".cpp").read_text("utf-8").partition(_BINDINGS)
            )
        except (AttributeError, OSError, ValueError):
            return kernel
        differs = bindings and source.strip() != kernel.source.strip()
        return dataclasses.replace(kernel, source=source) if differs else kernel

    def _instrument(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        result = []
        for at, statement in enumerate(statements):
            result.append(statement)
            for block in _BLOCKS:
                if isinstance(getattr(statement, block, None), list):
                    setattr(statement, block, self._instrument(getattr(statement, block)))
            if (index := _checkpoint_index(statement)) is not None:
                self.checkpoints[index] = len(self.launches) - 1
            elif launched := self.source.launched_by(statement):
                call, kernel = launched
                text = (
                    f"{LISTENER}.launch({len(self.launches)}, {ast.unparse(call.func)}, locals())"
                )
                call.func = ast.parse(text, mode="eval").body
                self.launches.append(kernel)
                self.sites.append((statement.lineno, [*map(ast.unparse, call.args)]))
                if not self._checkpoint_comes_first(statements[at + 1 :]):
                    result += ast.parse(checkpoint_line(NO_BUFFERS)).body
        return result

    def _checkpoint_comes_first(self, statements: list[ast.stmt]) -> bool:
        for statement in statements:
            if self.source.launched_by(statement):
                break
            if _checkpoint_index(statement) is not None:
                return True
        return False

    def has_shadows_kernels(self) -> bool:
        return self.shadow is not None and self.shadow.kernels == self.source.kernels

    def binding(self, kernel: Kernel) -> Any:
        return self.function.__globals__.get(kernel.name)

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        """Whoever calls the real function in this block, the listener hears of its launches."""
        original = self.function.__code__
        self.function.__globals__[LISTENER] = listener
        self.function.__code__ = self.code
        try:
            yield
        finally:
            self.function.__code__ = original
            self.function.__globals__[LISTENER] = Bystander()

    def replay(self, listener: Listener, inputs: list[Any]) -> Any:
        """Run the real kernels again, on buffers with guard zones."""
        names = {LISTENER: listener, "empty_strided_cpu": memory.guarded_empty}
        function: Callable[..., Any] = types.FunctionType(
            self.code, {**self.function.__globals__, **names}
        )
        return function(*self.owner, inputs)


class Bystander:
    """For another thread that entered the instrumented function just as it was put away."""

    def launch(self, _index: int, function: Any, _scope: dict[str, Any]) -> Any:
        return function

    def checkpoint(self, _index: int, _scope: dict[str, Any]) -> None:
        return
