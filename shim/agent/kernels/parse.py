"""Reads the Python module that Inductor generates: its kernels, and what launches them."""

import ast
import re
from dataclasses import dataclass

from ..channel import UnsupportedError

_LIBRARIES = ("extern_kernels.", "torch.ops.", "aten.", "inductor_ops.", "_quantized.")
_PARTITION = re.compile(r"self\.partitions\[(\d+)\]")
_HEURISTICS = "triton_heuristics."


@dataclass(frozen=True)
class Kernel:
    name: str
    kind: str  # "cpp", "triton", "library", "subgraph" or "other"
    source: str = ""
    argtypes: tuple[str, ...] = ()
    # For a Triton kernel, how Inductor configures it: "pointwise", "template", "user_autotune"...
    heuristic: str = ""

    def written(self) -> list[int]:
        """The positions of the arguments that it may write."""
        kinds = enumerate(self.argtypes)
        return [at for at, kind in kinds if kind.endswith("*") and not kind.startswith("const ")]

    def is_users(self) -> bool:
        return self.heuristic == "user_autotune"


def _heuristic(statement: ast.stmt) -> str | None:
    match statement:
        case ast.FunctionDef(decorator_list=[ast.Call(function), *_]):
            name = ast.unparse(function)
            return name.removeprefix(_HEURISTICS) if name.startswith(_HEURISTICS) else None
    return None


def triton_function(source: str) -> ast.FunctionDef:
    """The kernel itself, among the helpers in its source."""
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.FunctionDef) and _heuristic(statement):
            return statement
    raise UnsupportedError("its source has no Triton kernel")


def _triton_argtype(name: str) -> str:
    if name.startswith(("out_ptr", "in_out_ptr", "ws_ptr", "sem_ptr")):
        return "void*"
    return "const void*" if name.startswith(("in_ptr", "arg_")) else "scalar"


def _triton_kernel(name: str, source: str) -> Kernel:
    function = triton_function(source)
    argtypes = [_triton_argtype(a.arg) for a in function.args.args if a.annotation is None]
    return Kernel(name, "triton", source, tuple(argtypes), _heuristic(function) or "")


def _definition(statement: ast.stmt, lines: list[str]) -> Kernel | None:
    match statement:
        # Recent releases paste each Triton kernel's own module into this one.
        case ast.FunctionDef(name) if _heuristic(statement):
            start = max(n for n in range(statement.lineno) if lines[n] == "import triton")
            return _triton_kernel(name, "\n".join([*lines[start : statement.end_lineno], ""]))
        case ast.FunctionDef(name, ast.arguments(args=[ast.arg("args")])):
            return Kernel(name, "subgraph")
        case ast.Assign(
            [ast.Name(name)], ast.Call(ast.Attribute(ast.Name("async_compile"), how), arguments)
        ):
            texts = [a.value for a in arguments if isinstance(a, ast.Constant)]
            source = max((text for text in texts if isinstance(text, str)), key=len, default="")
            if how == "cpp_pybinding":
                return Kernel(name, "cpp", source, tuple(ast.literal_eval(arguments[0])))
            if how == "triton":
                return _triton_kernel(name, source)
            return Kernel(name, "other", source)
    return None


def _called_by(statement: ast.stmt) -> ast.Call | None:
    call = statement.value if isinstance(statement, ast.Expr | ast.Assign) else None
    return call if isinstance(call, ast.Call) else None


def partition_called_by(statement: ast.stmt) -> str | None:
    call = _called_by(statement)
    match = _PARTITION.fullmatch(ast.unparse(call.func)) if call else None
    return f"partition_{match[1]}" if match else None


class Source:
    """`functions` has `call`, and the partitions of it that CUDA graphs may record."""

    def __init__(self, text: str) -> None:
        self.text = text
        module, lines = ast.parse(text), text.split("\n")
        self.kernels = {k.name: k for s in module.body if (k := _definition(s, lines))}
        scopes: list[ast.Module | ast.ClassDef] = [
            module,
            *(s for s in module.body if isinstance(s, ast.ClassDef)),
        ]
        self.functions = {
            statement.name: statement
            for scope in scopes
            for statement in scope.body
            if isinstance(statement, ast.FunctionDef)
            and re.fullmatch(r"call|partition_\d+", statement.name)
        }
        if "call" not in self.functions:
            raise UnsupportedError("its kernels are called from C++ (cpp_wrapper), not from Python")

    def launched_by(self, statement: ast.stmt) -> tuple[ast.Call, Kernel] | None:
        call = _called_by(statement)
        if call is None:
            return None
        name = ast.unparse(call.func)
        if kernel := self.kernels.get(name.removesuffix(".run")):
            return call, kernel
        if name.startswith(_LIBRARIES):
            name = name.removeprefix("extern_kernels.").removeprefix("torch.ops.")
            return call, Kernel(name.removesuffix(".default"), "library")
        if name.endswith(".copy_"):
            return call, Kernel("copy_", "library")
        return None
