"""Reads a kernel's TTIR, as MLIR prints it without locations."""

import functools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_VALUE = re.compile(r"%[\w.$#-]+")
_STATEMENT = re.compile(r'(?:(%[^=]*) = )?"?([\w.]+)"?(.*)')
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_ELEMENT = r"i\d+|b?f\d+\w*"
_TYPE = re.compile(rf"(?:tensor<((?:\d+x)*))?(!tt\.ptr<)?(?<![^\s(<x])({_ELEMENT})\b")
_BOUND = re.compile(r"(%[\w.$-]+) = (%[\w.$#-]+)")
_PARAMETER = re.compile(r"(%[\w.$-]+): ([^%]*)")
_JUMP = re.compile(r"(\^\w+)(?:\(([^:)]*))?")


@dataclass(frozen=True)
class Type:
    shape: tuple[int, ...]
    is_pointer: bool
    # As MLIR names it, such as "i1" or "bf16". For a pointer, what it points to.
    element: str


@dataclass(eq=False)
class Block:
    """A basic block, and not one of a grid's."""

    parameters: list[str]
    ops: list["Op"] = field(default_factory=list)


# Its blocks by label. It is entered at "".
Region = dict[str, Block]


@dataclass(eq=False)
class Op:
    name: str
    results: list[str]
    operands: list[str]
    # All that follows its name.
    text: str
    regions: list[Region] = field(default_factory=list)

    @functools.cached_property
    def types(self) -> list[Type]:
        """Those that it spells out. The last is usually its result's."""
        return types_in(self.text.rpartition(" : ")[2])

    @functools.cached_property
    def word(self) -> str:
        """The keyword that comes first, such as a comparison's predicate."""
        return self.text.split()[0].rstrip(",")

    def attribute(self, name: str) -> str | None:
        found = re.search(
            rf'\b{name} = (?:"((?:[^"\\]|\\.)*)"|array<i\d+: (.*?)>|([\w-]+))', self.text
        )
        return found[found.lastindex or 0] if found else None

    def number(self, name: str) -> int:
        return int(self.attribute(name) or 0)

    def jumps(self) -> list[tuple[str, list[str]]]:
        """For a branch, each label with the values that it is given."""
        return [(label, _VALUE.findall(given)) for label, given in _JUMP.findall(self.text)]


@dataclass(eq=False)
class Kernel:
    functions: dict[str, Region]
    entry: Region
    # For each parameter, its type, and what the compiler was told divides it.
    parameters: list[tuple[Type, int]]
    # The most elements in one value.
    largest: int


def types_in(text: str) -> list[Type]:
    return [
        Type(tuple(map(int, sizes.split("x")[:-1])), bool(pointer), element)
        for sizes, pointer, element in _TYPE.findall(text)
    ]


def _results(text: str | None) -> list[str]:
    names: list[str] = []
    for name, _, count in (part.strip().partition(":") for part in (text or "").split(",")):
        names += [f"{name}#{at}" for at in range(int(count))] if count else filter(None, [name])
    return names


def _read_op(line: str, lines: Iterator[str]) -> Op:
    match = _STATEMENT.fullmatch(line)
    assert match, line
    op = Op(match[2], _results(match[1]), _VALUE.findall(_STRING.sub("", match[3])), match[3])
    parameters = []
    if op.name == "tt.func":
        parameters = [name for name, _ in _PARAMETER.findall(op.text)]
    elif op.name in ("scf.for", "scf.while"):
        parameters = [name for name, _ in _BOUND.findall(op.text)]
        op.operands = [name for name in op.operands if name not in parameters]
    while line.endswith("{"):
        region, line = _read_region(parameters, lines)
        op.regions.append(region)
        parameters = []
    return op


def _read_region(parameters: list[str], lines: Iterator[str]) -> tuple[Region, str]:
    """Also returns the line that closes it."""
    block = Block(parameters)
    region = {"": block}
    while not (line := next(lines)).startswith("}"):
        if not line.startswith("^"):
            block.ops.append(_read_op(line, lines))
        elif block.ops:
            block = region[re.split("[(:]", line)[0]] = Block(_VALUE.findall(line))
        else:
            block.parameters = _VALUE.findall(line)
    return region, line


@functools.cache
def read(text: str) -> Kernel:
    lines = (line.strip() for line in text.partition("module")[2].splitlines()[1:])
    module, _ = _read_region([], filter(None, lines))
    functions = {callee(op): op.regions[0] for op in module[""].ops}
    entry = next(op for op in module[""].ops if op.word == "public")
    hints = [
        (types_in(rest)[0], re.search(r"tt\.divisibility = (\d+)", rest))
        for _, rest in _PARAMETER.findall(entry.text)
    ]
    return Kernel(
        functions,
        entry.regions[0],
        [(kind, int(hint[1]) if hint else 1) for kind, hint in hints],
        max((math.prod(kind.shape) for kind in types_in(text)), default=1),
    )


def callee(op: Op) -> str:
    """The name of the function that an op defines or calls."""
    return re.split(r"\((?:%|\))", op.text.partition("@")[2])[0]
