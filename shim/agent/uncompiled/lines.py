"""Finds the user's lines in a run: of an op, of a change to the state, and of an exception."""

import contextlib
import linecache
import pickle
import random
import sys
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch

from .. import places, protocol
from ..guest import tracebacks
from . import state
from .accounts import Before
from .state import State
from .variables import Variables

_WATCHING_S = 3
_HOOK_CALLERS = ("torch/utils/hooks.py", "torch/autograd/graph.py")
# Built-in functions that answer otherwise in each process, besides those of `time`.
_UNSTEADY = frozenset(("urandom", "getrandom", "getpid", "id", "now", "today", "utcnow"))


def _calls_hook(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    in_module = file.endswith("torch/nn/modules/module.py")
    return file.endswith(_HOOK_CALLERS) or (
        in_module and "hook(" in linecache.getline(file, frame.f_lineno)
    )


def line_at(frame: FrameType | None) -> protocol.Line:
    """The user's innermost line; and for one inside a hook, the line that the hook was run for."""
    site = places.caller(frame)
    line = protocol.Line(site.file, site.line)
    inner = None
    while frame and frame.f_code.co_name != "call_function_as":
        if inner and _calls_hook(frame):
            owner = places.caller(frame)
            line.hook = protocol.Hook(inner.f_code.co_name, owner.file, owner.line)
            break
        inner = frame if places.is_users(frame.f_code.co_filename) else None
        frame = frame.f_back
    return line


def is_users_backward(frame: FrameType | None) -> bool:
    """Whether autograd has called Python of the user's, such as the backward of a Function."""
    while frame and not places.is_users(frame.f_code.co_filename):
        if frame.f_code.co_filename.endswith("torch/autograd/graph.py"):
            return False
        frame = frame.f_back
    return frame is not None


def random_state() -> bytes:
    """That of Python's and NumPy's generators."""
    numpy = sys.modules.get("numpy.random")
    return pickle.dumps((random.getstate(), numpy and numpy.get_state(legacy=False)))


class Lines:
    """Follows an uncompiled run line by line, to learn which line last changed each path."""

    def __init__(self, before: Before, take: Callable[[], State], variables: Variables) -> None:
        self.variables = variables
        self.before = before
        self.take = take
        self.changes: dict[str, str] = {}
        self.changed_at: dict[str, protocol.Line] = {}
        self.latest: protocol.Line | None = None
        self.returned_at: protocol.Line | None = None
        self.seconds_left: float = _WATCHING_S
        self.is_unsteady = False
        self.random = random_state()
        # The lines that drew from Python's or NumPy's generator.
        self.drew_at: list[protocol.Line] = []
        # PyTorch's built-in functions that are running, from the outermost in.
        self.calling: list[str] = []

    def line_of(self, path: str) -> protocol.Line | None:
        if state.is_in_result(path):
            return self.returned_at
        return self.changed_at.get(path) if self.seconds_left > 0 else None

    def _trace(self, frame: FrameType, event: str, _value: Any) -> Any:
        file = frame.f_code.co_filename
        if not places.is_users(file) or state.is_pythons(file):
            return None
        if self.seconds_left > 0:
            start = time.monotonic()
            changes = self.before.changes(self.take())
            for path in changes.keys() | self.changes.keys():
                if changes.get(path) != self.changes.get(path) and self.latest:
                    self.changed_at[path] = self.latest
            self.changes = changes
            before, self.random = self.random, random_state()
            if before != self.random and self.latest and self.latest not in self.drew_at:
                self.drew_at.append(self.latest)
            self.seconds_left -= time.monotonic() - start
        self.latest = line_at(frame.f_back if event == "return" else frame)
        if event == "return":
            self.returned_at = line_at(frame)
        self.variables.follow(frame, event)
        return self._trace

    def _profile(self, frame: FrameType, event: str, function: Any) -> None:
        file = frame.f_code.co_filename
        if not event.startswith("c_") or tracebacks.is_agents(file):
            return
        module, name = function.__module__ or "", function.__name__
        self.is_unsteady |= places.is_users(file) and (module == "time" or name in _UNSTEADY)
        if module.startswith("torch") or issubclass(type(function.__self__), torch.Tensor):
            self.calling[len(self.calling) - (event != "c_call") :] = [name] * (event == "c_call")

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """Only a fork may do this, as it takes the place of the script's own tracer."""
        sys.settrace(self._trace)
        sys.setprofile(self._profile)
        try:
            yield
        finally:
            sys.setprofile(None)
            sys.settrace(None)


def refused_at(error: BaseException) -> protocol.Line | None:
    """The line that Dynamo was tracing when it raised."""
    stack = vars(error).get("real_stack") or ()
    users = [frame for frame in stack if places.is_users(frame.filename)]
    return protocol.Line(places.absolute(users[-1].filename), users[-1].lineno) if users else None


def raised_at(error: BaseException) -> protocol.Line | None:
    for entry in reversed(tracebacks.entries(error)):
        if places.is_users(entry.tb_frame.f_code.co_filename):
            return protocol.Line(
                places.absolute(entry.tb_frame.f_code.co_filename), entry.tb_lineno
            )
    return None
