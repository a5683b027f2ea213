"""The whole life of a process that runs the scripts that `diverge extract` tries.

Each runs in a fork, so that PyTorch is imported once and no script sees another's settings.
"""

import contextlib
import dataclasses
import functools
import json
import os
import runpy
import signal
import traceback
from pathlib import Path
from typing import Any

from .. import channel, internals, protocol

_PATIENCE_S = 900


class _Saved:
    """Gives a script the inputs that a capture holds."""

    def __init__(self, files: list[protocol.InputFile]) -> None:
        self.files = files
        self.storages: dict[int, Any] = {}

    def __call__(self, number: int, dtype: Any, offset: int, shape: Any, **where: Any) -> Any:
        import torch  # noqa: PLC0415 (its environment is set first)

        if number not in self.storages:
            file = self.files[number]
            # PyTorch takes only a path that is UTF-8.
            with open(bytes(file.path), "rb") as opened:
                path = f"/proc/self/fd/{opened.fileno()}"
                whole = torch.from_file(path, size=file.end, dtype=torch.uint8)
            self.storages[number] = whole[file.start :].to(where["device"], copy=True)
        row = self.storages[number]
        strides = where.get("strides") or torch.empty(shape, device="meta").stride()
        return row.new_empty(0, dtype=dtype).set_(row.untyped_storage(), offset, shape, strides)


def _keep(folder: Path, name: str, results: list[Any]) -> None:
    from ..repro.results import save  # noqa: PLC0415 (as above)

    (folder / name).parent.mkdir(exist_ok=True)
    save(folder / name, results)


def _widening() -> Any:
    from ..repro.widening import Widening  # noqa: PLC0415 (as above)

    return Widening()


def _run(path: str, saved: _Saved) -> protocol.Idle:
    """A script has failed only if its last line, the assertion, says so."""
    keep = functools.partial(_keep, Path(path).parent)
    try:
        runpy.run_path(path, {"saved": saved, "keep": keep, "Widening": _widening}, "__main__")
    except BaseException as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
        if isinstance(error, AssertionError) and lines == [Path(path).read_bytes().count(b"\n")]:
            return protocol.Idle("failed", None)
        why = channel.explain(error) if isinstance(error, Exception) else "it exited"
        return protocol.Idle("broke", why)
    return protocol.Idle("passed", None)


def _run_in_fork(path: str, saved: _Saved) -> protocol.Idle:
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        signal.alarm(_PATIENCE_S)
        os.write(writer, json.dumps(dataclasses.astuple(_run(path, saved))).encode())
        os._exit(0)
    os.close(writer)
    status = os.waitpid(child, 0)[1]
    # A compile worker may still hold the pipe open.
    os.set_blocking(reader, False)
    with open(reader, "rb") as pipe:
        said = pipe.read()
    how = signal.strsignal(os.WTERMSIG(status)) if os.WIFSIGNALED(status) else "it exited"
    return protocol.Idle(*json.loads(said)) if said else protocol.Idle("broke", how)


def _preload() -> None:
    """Importing the compiler asks CUDA for its devices, and then no fork can use one."""
    import torch  # noqa: PLC0415 (as above)

    if (child := os.fork()) == 0:
        os._exit(torch.cuda.is_available())
    if os.waitpid(child, 0)[1] == 0:
        internals.get("compiler")
        # This builds and loads test programs, once in each process.
        with contextlib.suppress(Exception):
            internals.get("vector_instructions")()


def main() -> None:
    try:
        orders = channel.ask(protocol.ForkServer())
        os.environ.update(orders.environment)
        _preload()
        idle = protocol.Idle(None, None)
        while True:
            idle = _run_in_fork(channel.ask(idle).path, _Saved(orders.files))
    except Exception as error:
        channel.give_up(channel.explain(error))
    os._exit(0)
