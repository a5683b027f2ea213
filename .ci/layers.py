"""Checks that imports and includes point one way. Usage: python .ci/layers.py [ROOT]"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Lowest first. A layer may use itself and those before it. "." is the files directly in shim/agent/
# or in plugin/. Of the former, startup.py stands apart, as it starts all the rest.
# fmt: off
AGENT_LAYERS = [
    ".", "guest", "virtual", "shadow", "reference", "kernels", "examine", "repro", "uncompiled",
    "intercept", "helpers", "startup",
]
C_LAYERS = [
    "util", "tensor", "verdict", "model", "capture", "report", "protocol", "process", "debugger",
    "examine", "crash", "session", "rerun", "extract", "dap", "doctor", "tui", ".",
]
# fmt: on
MOST_AT_THE_TOP = 12
# They take their options from cli.h.
FRONT_ENDS = ("dap", "doctor", "tui")
# They read the report's members, and never its JSON.
WITHOUT_JSON = ("report", "tui")

_INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')
_JSON = re.compile(r'#\s*include\s*[<"](?:jansson|util/json)\.h|\b(?:fields?|json)(?:_\w+)?\(')


def _agent_layer(agent: Path, module: list[str]) -> str:
    """`module` is a dotted name within the agent."""
    head = module[0] if module else ""
    return head if head in AGENT_LAYERS or (head and (agent / head).is_dir()) else "."


def _imports(path: Path, package: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The line and dotted name of each import of the agent's own, wherever in the file it is."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = ["agent", *package][: len(package) + 2 - node.level] if node.level else []
            module = node.module.split(".") if node.module else []
            names = [[*base, *module, alias.name] for alias in node.names]
        else:
            continue
        yield from ((node.lineno, name[1:]) for name in names if name[0] in ("agent", "_diverge"))


def _wrong_way(layers: list[str], own: str, used: str) -> bool:
    """A folder that is in no layer is reported at its own files."""
    return used in layers and layers.index(used) > layers.index(own)


def check_agent(root: Path) -> Iterator[str]:
    agent = root / "shim/agent"
    count = sum(path.is_file() for path in agent.iterdir())
    if count > MOST_AT_THE_TOP:
        yield f"shim/agent: {count} files lie at its top, where {MOST_AT_THE_TOP} may"
    for path in sorted(agent.rglob("*.py")):
        shown, module = path.relative_to(root), list(path.relative_to(agent).with_suffix("").parts)
        own = _agent_layer(agent, module)
        if own not in AGENT_LAYERS:
            yield f"{shown}:1: {own} is in no layer of .ci/layers.py"
            continue
        for line, name in _imports(path, module[:-1]):
            if _wrong_way(AGENT_LAYERS, own, _agent_layer(agent, name)):
                yield f"{shown}:{line}: imports {'.'.join(name)}, which is in a higher layer"


def _c_layer(path: Path) -> str:
    """`path` is relative to the root."""
    if path.parts[0] == "tui":
        return "tui"
    return path.parts[1] if len(path.parts) > 2 else "."


def _included_layer(root: Path, source: Path, header: str) -> str | None:
    """A header is sought as the compiler seeks it. None for one of another part, such as shim.h."""
    for folder in (source.parent, root / "plugin", root / "tui"):
        found = (folder / header).resolve()
        if found.is_file() and any(found.is_relative_to(root / top) for top in ("plugin", "tui")):
            return _c_layer(found.relative_to(root))
    return None


def check_c(root: Path) -> Iterator[str]:
    for path in sorted([*root.glob("plugin/**/*.[ch]"), *root.glob("tui/**/*.[ch]")]):
        shown = path.relative_to(root)
        own = _c_layer(shown)
        if own not in C_LAYERS:
            yield f"{shown}:1: {own} is in no layer of .ci/layers.py"
            continue
        for line, text in enumerate(path.read_text("utf-8").split("\n"), 1):
            if own in WITHOUT_JSON and _JSON.search(text.partition("//")[0]):
                yield f"{shown}:{line}: uses JSON, where it should read the report's members"
            include = _INCLUDE.match(text)
            if not include or (include[1] == "cli.h" and own in FRONT_ENDS):
                continue
            used = _included_layer(root, path, include[1])
            if used and _wrong_way(C_LAYERS, own, used):
                yield f"{shown}:{line}: includes {include[1]}, which is in a higher layer"


def main() -> int:
    root = (Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent).resolve()
    faults = [*check_agent(root), *check_c(root)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
