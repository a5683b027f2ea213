"""Reads the code that Inductor generates: its Python module, and the kernels in that.

What the agent assumes about the spelling of that code belongs here.
"""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .. import operators
from ..channel import UnsupportedError
from ..protocol import KernelKind

_LIBRARIES = ("extern_kernels.", "torch.ops.", "aten.", "inductor_ops.", "_quantized.")
_PARTITION = re.compile(r"self\.partitions\[(\d+)\]")
_HEURISTICS = "triton_heuristics."
_TRITON_VARIABLE = re.compile(r"\w*tmp\d\w*|[xyz]\d+|r\d_\d+")
_STORE_ELSEWHERE = re.compile(r"tl\.(store|atomic_\w+)\((?!out_ptr)")
# How generated Python and generated C++ name an op.
_MENTION = re.compile(r'torch\.ops\.(\w+)\.|"(\w+)::\w+"')
_DECLARED = re.compile(r"\s*(?:auto )?(tmp\d+) =")

# The rest are for C++ kernels.
_BINDINGS = "// Python bindings to call"
_WRITES = re.compile(r"\s*(?!auto |return ).*out_ptr\d+.*;$")
_VECTOR_STORE = re.compile(r"\.store\((.*)\);$")
_SIGNATURE = re.compile(r"\bkernel\(([^)]*)\)")
# What ops.masked() computes is a named lambda. Other lambdas are called where they stand.
_REGION = re.compile(r"\bauto \w+ = \[&\]$")
# The pointer of a load: before an index, before an offset, or alone as a call's first argument.
_POINTER = re.compile(r"\b\w+_ptr\d+(?=\[| \+ )|(?<=\()\w+_ptr\d+(?=[,)])")
# PyTorch 2.10 loads a whole vector of bools as a mask even in a loop's tail: there is no count.
_WHOLE_MASK = re.compile(r"VecMask<[^>]*>::from\(\w+_ptr\d+( \+ [^,]*)?\);$")


@dataclass(frozen=True)
class Kernel:
    name: str
    kind: KernelKind
    source: str = ""
    argtypes: tuple[str, ...] = ()
    # For a Triton kernel, how Inductor configures it: "pointwise", "template", "user_autotune"...
    heuristic: str = ""

    def written(self) -> list[int]:
        """The positions of the arguments that it may write."""
        kinds = enumerate(self.argtypes)
        return [at for at, kind in kinds if kind.endswith("*") and not kind.startswith("const ")]

    def parameters(self) -> list[str]:
        """The names of a C++ kernel's arguments; none if its signature is not recognised."""
        signature = _SIGNATURE.search(self.source)
        return re.findall(r"(\w+)\s*(?:,|$)", signature[1]) if signature else []

    def starts_collective(self) -> bool:
        """Its buffers are filled only by the time of a later launch, which waits."""
        return self.name.startswith("_c10d_functional.") and ".wait_" not in self.name

    def is_users(self) -> bool:
        return self.heuristic == "user_autotune"


def mentions_custom(text: str) -> bool:
    """Whether a wrapper, in either language, calls an op that is not PyTorch's."""
    return not all(operators.is_pytorchs(python or cpp) for python, cpp in _MENTION.findall(text))


def declared(lines: list[str]) -> list[str]:
    """The temporaries that these lines of a kernel declare, in order."""
    return [match[1] for line in lines if (match := _DECLARED.match(line))]


def without_bindings(built: str) -> str | None:
    """A C++ kernel's own source, from the file that Inductor built; None if that is not one."""
    source, bindings, _ = built.partition(_BINDINGS)
    return source if bindings else None


def last_include(lines: list[str]) -> int:
    """The position of the line of a C++ kernel after which more declarations may go."""
    return max(at for at, line in enumerate(lines) if line.startswith("#include"))


def with_parameter(source: str, declaration: str) -> str:
    """A C++ kernel that takes one more argument, after its own."""
    return _SIGNATURE.sub(lambda own: f"kernel({own[1]}, {declaration})", source, count=1)


def with_masked_loads(source: str, replace: Callable[[str, bool], str]) -> list[str]:
    """The lines of a C++ kernel, with `replace(name, alone)` for the pointer of each masked load.

    A pointer is `alone` if neither an index nor an offset follows it.
    """

    def replaced(pointer: re.Match[str]) -> str:
        return replace(pointer[0], pointer.string[pointer.end()] in ",)")

    lines = []
    depth, region = 0, None
    for line in source.split("\n"):
        is_masked = region is not None or _WHOLE_MASK.search(line)
        lines.append(_POINTER.sub(replaced, line) if is_masked else line)
        depth += line.count("{") - line.count("}")
        if region is None and _REGION.search(line):
            region = depth
        elif region == depth:
            region = None
    return lines


def _first_argument(arguments: str) -> str:
    depth = 0
    for at, character in enumerate(arguments):
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            return arguments[:at]
    return arguments


def stores(lines: list[str]) -> list[tuple[int, str | None]]:
    """The position of each line of a C++ kernel that writes a buffer, and a vector's address."""
    return [
        (at, _first_argument(vector[1]) if (vector := _VECTOR_STORE.search(line)) else None)
        for at, line in enumerate(lines)
        if _WRITES.match(line)
    ]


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


@dataclass(frozen=True)
class Site:
    """A Triton kernel meets an element after `line`, if `where` is its address or its index."""

    line: int
    where: str
    mask: str
    value: str


def _statements(body: list[ast.stmt], outer: list[str]) -> Iterator[tuple[ast.stmt, list[str]]]:
    """Each simple statement, with the variables that are in scope once it has run."""
    names = list(outer)
    for statement in body:
        if isinstance(statement, ast.For | ast.If):
            yield from _statements(statement.body, names)
            yield from _statements(statement.orelse, names)
            continue
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names = [*(name for name in names if name != node.id), node.id]
        yield statement, names


def _site(line: int, where: ast.expr, value: ast.expr, mask: ast.expr | None) -> Site:
    masked = "True" if mask is None or ast.unparse(mask) == "None" else ast.unparse(mask)
    return Site(line, ast.unparse(where), masked, ast.unparse(value))


def triton_stores(source: str) -> Iterator[Site]:
    for statement, _ in _statements(triton_function(source).body, []):
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(_, "store" | "atomic_add"), [to, value, *rest])):
                yield _site(statement.end_lineno or 0, to, value, next(iter(rest), None))


def triton_tap(line: int, text: str) -> Site:
    """From those fields of a protocol.Tap."""
    call = ast.parse(text.replace("@", "0"), mode="eval").body
    assert isinstance(call, ast.Call)
    return _site(line, *call.args[2:5])


def triton_variables(source: str, line: int) -> list[str]:
    """The temporaries and indices that are in scope once that line has run."""
    body = triton_function(source).body
    *_, (_, names) = (pair for pair in _statements(body, []) if pair[0].lineno <= line)
    return [name for name in names if _TRITON_VARIABLE.fullmatch(name)]


def _triton_argtype(name: str) -> str:
    if name.startswith(("out_ptr", "in_out_ptr", "ws_ptr", "sem_ptr")):
        return "void*"
    return "const void*" if name.startswith(("in_ptr", "arg_")) else "scalar"


def _triton_kernel(name: str, source: str) -> Kernel:
    function = triton_function(source)
    argtypes = [_triton_argtype(a.arg) for a in function.args.args if a.annotation is None]
    heuristic = _heuristic(function) or ""
    # Attention's templates also write to some of their inputs, under other names.
    if heuristic == "template" and _STORE_ELSEWHERE.search(source):
        argtypes = [kind.removeprefix("const ") for kind in argtypes]
    return Kernel(name, "triton", source, tuple(argtypes), heuristic)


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
        # Those of the bodies of higher-order ops.
        self.bodies = {
            statement.name: statement
            for statement in module.body
            if isinstance(statement, ast.FunctionDef)
            and statement.name not in self.functions
            and self.kernels.get(statement.name) == Kernel(statement.name, "subgraph")
        }
        if "call" not in self.functions:
            raise UnsupportedError("its kernels are not called from Python")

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
