"""The classes of the modules that a graph's ops lie in, and how to leave each uncompiled.

A line names the class, since Dynamo's path to a module starts from a frame's local, such as
`args[0]`, that the user's script has no name for. It thereby also mends every layer.
"""

import keyword
import sys
from collections.abc import Iterator
from typing import Any

import torch

from .. import places
from ..protocol import Json
from ..shadow import nesting

_LIBRARY_FOLDERS = ("/site-packages/", "/dist-packages/")


def _stack(node: Any) -> dict[str, type]:
    """By Dynamo's key for each call, from the outermost."""
    stack = node.meta.get("nn_module_stack") or {}
    return {
        key: kind
        for key, (_, kind) in stack.items()
        if isinstance(kind, type) and not kind.__module__.startswith("torch._dynamo")
    }


def _is_name(word: str) -> bool:
    return word.isidentifier() and not keyword.iskeyword(word)


def _line(kind: type) -> Json:
    home, name = kind.__module__, kind.__name__
    is_there = _is_name(name) and getattr(sys.modules.get(home), "__dict__", {}).get(name) is kind
    if vars(torch.nn).get(name) is kind:
        return {"line": f"torch.compiler.disable(torch.nn.{name})"}
    if is_there and home in ("__main__", "__mp_main__"):
        return {"line": f"torch.compiler.disable({name})"}
    if is_there and all(map(_is_name, home.split("."))):
        return {"line": f"from {home} import {name}; torch.compiler.disable({name})"}
    found = f"for c in set(map(type, model.modules())) if c.__name__ == {name!a}"
    return {"line": f"[torch.compiler.disable(c) {found}]", "needs_model": True}


def _is_a_librarys(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__dict__", {}).get("__file__") or ""
    return not places.is_users(file) or any(folder in file for folder in _LIBRARY_FOLDERS)


def _called_in_bodies(module: Any) -> Iterator[type]:
    """Those that a branch or a loop calls, whether or not it ran. No graph can break there."""
    for node in module.graph.nodes:
        kind = nesting.kind_of(node)
        for body in nesting.bodies_of(module, node) if kind else ():
            if kind in nesting.INLINED:
                yield from _called_in_bodies(body)
                continue
            around = _stack(node)
            for inner in nesting.all_nodes(body):
                yield from (own for key, own in _stack(inner).items() if key not in around)


class Classes:
    """Those that one line reaches count as one, since each module may have its own class."""

    def __init__(self, module: Any) -> None:
        self.unbreakable = {_line(kind)["line"] for kind in set(_called_in_bodies(module))}
        self.numbers: dict[type, int] = {}
        self.described: list[Json] = []

    def _number(self, kind: type) -> int:
        if kind not in self.numbers:
            facts = _line(kind)
            lines = [known["line"] for known in self.described]
            if facts["line"] not in lines:
                facts["name"] = kind.__name__.encode(errors="replace").decode()
                facts["library"] = _is_a_librarys(kind)
                facts["unbreakable"] = facts["line"] in self.unbreakable
                self.described.append(facts)
            self.numbers[kind] = [*lines, facts["line"]].index(facts["line"])
        return self.numbers[kind]

    def around(self, node: Any) -> list[int]:
        """The numbers of those that a node lies in, from the outermost."""
        return list(map(self._number, _stack(node).values()))
