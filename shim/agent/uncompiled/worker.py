"""What only a fork may do: silence the whole process, and change it for one run."""

import contextlib
import functools
import gc
import io
import logging
import random
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from .. import channel, internals, protocol
from ..guest import isolation
from . import graphs, lines, runs, threads
from .runs import Run
from .tracing import Stopped
from .variables import Variables


def _refuse_collective(*_args: Any, **_kwargs: Any) -> None:
    raise Stopped("it talks to other processes")


@functools.cache
def _refuse_collectives() -> Any:
    """The threads that would carry them out are gone. The kernels last as long as the library."""
    library = torch.library.Library("c10d", "IMPL")
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith("c10d::"):
            library.impl(name, _refuse_collective, "CPU")
    return library


def prepare(fork_handlers: list[Any], scripts_threads: int) -> None:
    """`fork_handlers` are those that os.fork() would have run."""
    threads.pass_for(scripts_threads)
    # The script's garbage has finalizers that delete its files.
    gc.freeze()
    channel.forget()
    sys.dont_write_bytecode = True
    sys.settrace(None)
    sys.setprofile(None)
    for handler in fork_handlers:
        if getattr(handler, "__module__", None) in ("threading", "logging"):
            handler()
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.FileIO(fd, "w", closefd=False), "utf-8", "replace") for fd in (1, 2)
    )
    for owner, name in (
        (logging.Logger, "_log"),
        (warnings, "showwarning"),
        # Dynamo saves these around a compile wherever there is a GPU.
        (torch.cuda, "get_rng_state"),
        (torch.cuda, "set_rng_state"),
    ):
        setattr(owner, name, lambda *_, **__: None)
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        _refuse_collectives()
    # Each run of a body makes a progress bar, whose own lock would be a file.
    if progress := sys.modules.get("tqdm"):
        progress.tqdm.set_lock(threading.RLock())
    # Unpacking under the script's checkpoint would compute its whole region again.
    if torch._C._autograd._top_saved_tensors_default_hooks(True):
        torch.autograd.graph.saved_tensors_hooks(torch.detach, lambda saved: saved).__enter__()


def _change(order: protocol.Run) -> None:
    if order.change == "chance":
        random.seed(order.seed)
        if numpy := sys.modules.get("numpy.random"):
            numpy.seed(order.seed)
        # Dynamo takes NumPy's draws from PyTorch's generator.
        if order.code != "uncompiled":
            torch.default_generator.manual_seed(order.seed)
    elif order.change == "compiling":
        # The script may have imported them by name.
        for function in runs.is_compiling_functions():
            function.__code__ = (lambda: True).__code__
    elif order.change == "guards":
        internals.get("forget_compiled_code")()


@contextlib.contextmanager
def _noting_tracing(run: Run, changed: list[str], variables: Variables) -> Iterator[None]:
    """Dynamo runs some of the script's code as it traces, so its changes happen twice."""

    def convert(real: Any, *args: Any, **kwargs: Any) -> Any:
        with isolation.unobserved():
            before = run.call.state().texts
        try:
            return real(*args, **kwargs)
        finally:
            with isolation.unobserved():
                after = run.call.state().texts
            changed.extend(path for path, _ in before.items() ^ after.items())

    with internals.wrap("ConvertFrameAssert.__call__", convert), variables.following_dynamo():
        yield


def perform(run: Run) -> protocol.Account:
    order = run.order
    _change(order)
    if order.code == "uncompiled":
        threads.show_scripts_number()
    run.before.random = random.getstate()
    around: Any = contextlib.nullcontext()
    changed: list[str] = []
    variables = Variables(order.impose)
    if order.code == "uncompiled" and (order.traced or order.impose):
        run.lines = lines.Lines(run.before, run.call.state, variables)
        around = run.lines.following()
    elif order.traced:
        around = _noting_tracing(run, changed, variables)
    elif order.change == "guards":
        around = variables.following_dynamo()
    draws, captures = lines.random_state(), graphs.captures
    message = run.message(run.perform(around))
    if graphs.captures > captures and not run.request.may_compile:
        raise Stopped(runs.NOT_REUSED)
    message.assignments = variables.assignments()
    message.changed_by_tracing = min(changed, default=None)
    if run.lines and run.lines.is_unsteady:
        message.chance = "clock"
    elif run.lines and draws != lines.random_state():
        message.chance = "draws"
        message.drew_at = run.lines.drew_at[0] if len(run.lines.drew_at) == 1 else None
    return message
