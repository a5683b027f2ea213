"""Names an op of a Dynamo graph, and finds it in the user's source."""

import functools
import inspect
import linecache
import os
import re
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch

from . import protocol
from .protocol import Where

_NOT_THE_USERS = tuple(os.path.dirname(file) + os.sep for file in (torch.__file__, __file__))
# path_is_in_library() in C has the same folders.
_IN_LIBRARY = re.compile(r"(site|dist)-packages/|lib(64)?/python3")
_COMMANDS = os.path.dirname(sys.executable)

# What stands between the quotes of a string's repr.
_QUOTED = r"""(?:(?<=')(?:[^'\\]|\\.)*(?=')|(?<=")(?:[^"\\]|\\.)*(?="))"""
# One step of Dynamo's path to a module. It writes a child as `.name` even if that is no identifier,
# with the escapes of a repr, unless the name holds a quote or a closing bracket.
_STEP = re.compile(
    r"""\.([^.'"\]]+?)(?=\Z|\.|\[\w+\]|\[['"]|, ['"])"""
    rf"""|\[['"]({_QUOTED})['"]\]|, ['"]({_QUOTED})['"]\)|\[(\w+)\]"""
)
# The steps of such a path that name no module.
_PLUMBING = ("_modules", "_orig_mod", "__dict__", "__self__")
_PATH = re.compile(rf"(?:getattr\()*[LG]((?:{_STEP.pattern})+)")


def is_users(file: str) -> bool:
    return not file.startswith(_NOT_THE_USERS) and not file.startswith(("<eval_with", "<frozen"))


@functools.cache
def _is_own(file: str) -> bool:
    return is_users(file) and not _IN_LIBRARY.search(file) and os.path.dirname(file) != _COMMANDS


def valid(name: str) -> str:
    """Python holds a byte that is not UTF-8 as a surrogate. diverge writes each as U+FFFD."""
    return re.sub(r"[\ud800-\udfff]", "\ufffd", name)


def absolute(file: str) -> str:
    return valid(file if file.startswith("<") else os.path.abspath(file))


def _frames(trace: str) -> Iterator[re.Match[str]]:
    """The file, line and function of each frame in a formatted traceback.

    A traceback does not escape names, so one with a newline can read as several frames. Formatting
    it put each file in linecache, which says where such a name ends.
    """
    # A script may have given linecache a Path.
    names = (name for name in list(linecache.cache) if isinstance(name, str) and "\n" in name)
    known = sorted(names, key=len, reverse=True)
    file = "|".join([*map(re.escape, known), ".*", "(?s:.*?)"])
    frame = rf'(?:^  |\A)File "({file})", line (\d+)(?:, in (.*))?$'
    return re.finditer(frame, trace, re.MULTILINE)


def caller(frame: FrameType | None = None) -> Where:
    """The innermost line outside PyTorch on this thread's stack, from `frame` outwards."""
    frame = frame or inspect.currentframe()
    while frame and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return Where(file=absolute(frame.f_code.co_filename), line=frame.f_lineno) if frame else Where()


def _stack() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame:
        yield frame
        frame = frame.f_back


def _is_compile_wrapper(frame: FrameType) -> bool:
    return frame.f_code.co_name == "compile_wrapper" and "_dynamo" in frame.f_code.co_filename


def compile_frames() -> list[FrameType]:
    """The frames of the calls of torch.compile that are in progress, from the innermost out."""
    return list(filter(_is_compile_wrapper, _stack()))


def _is_pytorchs_own_compiled(frame: FrameType) -> bool:
    code = frame.f_code
    return not is_users(code.co_filename) and "__compiled_fn" in "".join(code.co_names)


def _starts_call(frame: FrameType) -> bool:
    return _is_compile_wrapper(frame) or _is_pytorchs_own_compiled(frame)


def call_site() -> Where:
    """The line that called the compiled function or model.

    After a graph break, that can be a function of PyTorch's, such as an optimiser's `step`.
    """
    return caller(next(filter(_starts_call, _stack()), None))


def own_line() -> Where:
    """The innermost line of the user's own, and not of a library, that led to the compiled call."""
    frame = next(filter(_starts_call, _stack()), None) or inspect.currentframe()
    while frame and not _is_own(frame.f_code.co_filename):
        frame = frame.f_back
    return caller(frame) if frame else Where()


def _name(node: Any) -> str:
    if node.op == "call_module":
        return type(node.graph.owning_module.get_submodule(node.target)).__name__
    name = str(getattr(node.target, "__name__", node.target))
    if name == "getattr":
        return str(node.args[1])
    return name.split(".", maxsplit=1)[0].removeprefix("__").removesuffix("__")


def _steps(path: str) -> list[str]:
    """The names along a path to a module. Where it goes through other calls, its words."""
    if whole := _PATH.fullmatch(path):
        escaped = ("".join(step) for step in _STEP.findall(whole[1]))
        encoded = (name.encode("latin-1", "backslashreplace") for name in escaped)
        return [valid(name.decode("unicode_escape", "replace")) for name in encoded]
    words = [word for word in re.findall(r"\w+", path) if word != "getattr"]
    return words[1:] if words[:1] in (["L"], ["G"]) else words


def _module(node: Any) -> str:
    """Dynamo's `L['self']._modules['h']._modules['5'].mlp` becomes `h.5.mlp`."""
    stack = list((node.meta.get("nn_module_stack") or {}).values())
    if not stack:
        return ""
    words = [word for word in _steps(stack[-1][0]) if word not in _PLUMBING]
    # A decorator gets the model as its first argument.
    if words[:2] == ["args", "0"]:
        return ".".join(words[2:])
    # `fn` is PyTorch's name for a stock module that is compiled on its own.
    return ".".join(words[1:] if words[:1] in (["self"], ["fn"]) else words)


def describe(node: Any) -> protocol.Op:
    """An op inside a stock module has no line of the user's; diverge gives it the caller's."""
    frames = _frames(node.meta.get("stack_trace") or "")
    stack = [
        protocol.Frame(absolute(file), int(line), function)
        for file, line, function in (frame.groups("") for frame in frames)
        if is_users(file)
    ]
    file, line = (stack[-1].file, stack[-1].line) if stack else (None, None)
    return protocol.Op(_name(node), _module(node), node.name, stack, file, line)


def _escaped(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def _with_escaped_files(trace: str) -> str:
    for frame in reversed(list(_frames(trace))):
        trace = trace[: frame.start(1)] + _escaped(frame[1]) + trace[frame.end(1) :]
    return trace


def graph_text(module: Any) -> str:
    """A graph as Python, with comments that name the user's lines.

    PyTorch copies a file's name into a comment as it is, where a line break would end the comment.
    """
    graphs = [part.graph for part in module.modules() if isinstance(part, torch.fx.GraphModule)]
    traces = {
        node: node.stack_trace for graph in graphs for node in graph.nodes if node.stack_trace
    }
    try:
        for node, trace in traces.items():
            node.stack_trace = _with_escaped_files(trace)
        text = module.print_readable(print_output=False)
    finally:
        for node, trace in traces.items():
            node.stack_trace = trace
    return "\n".join(map(_escaped, text.split("\n")))


def input_name(node: Any) -> str:
    """Dynamo's `l_self_modules_conv_parameters_weight_` becomes `self.conv.weight`."""
    name = re.sub(r"^(state_)?[lg]_|_$", "", node.name)
    return re.sub(r"_(modules|parameters|buffers)_", ".", name)
