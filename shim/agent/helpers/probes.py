"""Edits a Triton kernel so that it says which block meets one element, and what it holds there.

A cubin has no variables for a debugger to read, so the kernel itself copies them out.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..kernels import parse

_SHOWN = re.compile(r"\w*tmp\d\w*|[xyz]\d+|r\d_\d+")


@dataclass(frozen=True)
class Site:
    """A place where the element may be met: after `line`, where `where` equals the target."""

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
            continue
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names = [*(name for name in names if name != node.id), node.id]
        yield statement, names


def _site(line: int, where: ast.expr, value: ast.expr, mask: ast.expr | None) -> Site:
    masked = "True" if mask is None or ast.unparse(mask) == "None" else ast.unparse(mask)
    return Site(line, ast.unparse(where), masked, ast.unparse(value))


def stores(source: str) -> Iterator[Site]:
    for statement, _ in _statements(parse.triton_function(source).body, []):
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(_, "store" | "atomic_add"), [to, value, *rest])):
                yield _site(statement.end_lineno or 0, to, value, next(iter(rest), None))


def tap(line: int, text: str) -> Site:
    """From those fields of a protocol.Tap."""
    call = ast.parse(text.replace("@", "0"), mode="eval").body
    assert isinstance(call, ast.Call)
    return _site(line, *call.args[2:5])


def probed(source: str, site: Site) -> tuple[list[str], list[str]]:
    """The source's lines with a probe, and the variables that it shows after the value itself."""
    body = parse.triton_function(source).body
    *_, (_, names) = (pair for pair in _statements(body, []) if pair[0].lineno <= site.line)
    names = [name for name in names if _SHOWN.fullmatch(name)]
    lines = source.split("\n")
    before = lines[site.line - 1]
    added = [
        f"diverge_hit = diverge.meet(diverge_probe, {site.where}, {site.mask})",
        *(
            f"diverge.show(diverge_shown, {row}, diverge_hit, {name})"
            for row, name in enumerate([site.value, *names])
        ),
    ]
    indent = before[: len(before) - len(before.lstrip())]
    lines[site.line - 1] += "".join(f"\n{indent}{line}" for line in added)
    return lines, names
