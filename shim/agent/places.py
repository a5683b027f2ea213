"""Names an op of a Dynamo graph, and finds it in the user's source."""

import inspect
import os
import re
from types import FrameType
from typing import Any

import torch

from .channel import Message

_NOT_THE_USERS = tuple(os.path.dirname(file) + os.sep for file in (torch.__file__, __file__))
_FRAME = re.compile(r'^\s*File "(.*)", line (\d+)(?:, in (.*))?', re.MULTILINE)


def _is_users(file: str) -> bool:
    return not file.startswith(_NOT_THE_USERS) and not file.startswith(("<eval_with", "<frozen"))


def _absolute(file: str) -> str:
    return file if file.startswith("<") else os.path.abspath(file)


def caller(frame: FrameType | None = None) -> Message:
    """The innermost line outside PyTorch on this thread's stack, from `frame` outwards."""
    frame = frame or inspect.currentframe()
    while frame and not _is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return {"file": _absolute(frame.f_code.co_filename), "line": frame.f_lineno} if frame else {}


def compile_frames() -> list[FrameType]:
    """The frames of the calls of torch.compile that are in progress, from the innermost out."""
    frames = []
    frame = inspect.currentframe()
    while frame:
        if frame.f_code.co_name == "compile_wrapper" and "_dynamo" in frame.f_code.co_filename:
            frames.append(frame)
        frame = frame.f_back
    return frames


def call_site() -> Message:
    """The line that called the compiled function or model."""
    return caller(next(iter(compile_frames()), None))


def _name(node: Any) -> str:
    if node.op == "call_module":
        return type(node.graph.owning_module.get_submodule(node.target)).__name__
    name = str(getattr(node.target, "__name__", node.target))
    if name == "getattr":
        return str(node.args[1])
    return name.split(".", maxsplit=1)[0].removeprefix("__").removesuffix("__")


def _module(node: Any) -> str:
    """Dynamo's `L['self']._modules['h']._modules['5'].mlp` becomes `h.5.mlp`."""
    stack = list((node.meta.get("nn_module_stack") or {}).values())
    if not stack:
        return ""
    words = re.findall(r"\w+", stack[-1][0])
    words = [word for word in words if word not in ("getattr", "_modules", "_orig_mod")]
    if words[:1] in (["L"], ["G"]):
        words = words[1:]
    # `fn` is PyTorch's name for a stock module that is compiled on its own.
    return ".".join(words[1:] if words[:1] in (["self"], ["fn"]) else words)


def describe(node: Any) -> Message:
    """An op inside a stock module has no line of the user's; diverge gives it the caller's."""
    stack = [
        {"file": _absolute(file), "line": int(line), "function": function}
        for file, line, function in _FRAME.findall(node.meta.get("stack_trace") or "")
        if _is_users(file)
    ]
    place: Message = {"op": _name(node), "module": _module(node), "name": node.name, "stack": stack}
    return {**place, "file": stack[-1]["file"], "line": stack[-1]["line"]} if stack else place


def input_name(node: Any) -> str:
    """Dynamo's `l_self_modules_conv_parameters_weight_` becomes `self.conv.weight`."""
    name = re.sub(r"^(state_)?[lg]_|_$", "", node.name)
    return re.sub(r"_(modules|parameters|buffers)_", ".", name)
