"""Connects a child process to diverge, and says who it is and when it is in a compiled call."""

import contextlib
import os
import struct
import sys
from collections.abc import Callable
from typing import Any

from .. import channel, ledger, protocol
from ..guest import hooking

# Takes the result of a call and its exception.
End = Callable[[Any, BaseException | None], None]
_CREDENTIALS = struct.Struct("3i")


def connect() -> None:
    """Once diverge has ended, anybody may have the socket's name."""
    # Under the `socket` module, which the script may have patched.
    sockets: Any = __import__("_socket")
    if not ledger.is_reachable():
        raise channel.ClosedError
    try:
        with contextlib.closing(sockets.socket(sockets.AF_UNIX)) as line:
            line.setblocking(True)
            line.connect("\0" + ledger.address)
            peer = line.getsockopt(sockets.SOL_SOCKET, sockets.SO_PEERCRED, _CREDENTIALS.size)
            if _CREDENTIALS.unpack(peer)[0] != ledger.owner():
                raise channel.ClosedError
            channel.connect(line.detach())
    except OSError:
        raise channel.ClosedError from None


def _rank() -> tuple[int, int] | tuple[None, None]:
    distributed: Any = sys.modules.get("torch.distributed")
    with contextlib.suppress(AttributeError):
        if distributed.is_initialized():
            return distributed.get_rank(), distributed.get_world_size()
    with contextlib.suppress(KeyError, ValueError):
        rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        if 0 <= rank < size < 2**31:
            return rank, size
    return None, None


def introduction() -> protocol.Joining:
    processes: Any = sys.modules.get("multiprocessing.process")
    is_named = processes and processes.parent_process()
    words = [*map(str, sys.argv)] or [""]
    file = getattr(sys.modules.get("__main__"), "__file__", None)
    return protocol.Joining(
        str(file or words[0]),
        words[1:],
        str(processes.current_process().name) if is_named else None,
        *_rank(),
    )


def _tell(*, active: bool) -> None:
    hooking.visit(lambda: None, lambda _real: channel.tell(protocol.Calling(active)))


def announce_call(begin: Callable[[], tuple[End | None, bool]]) -> tuple[End, bool]:
    """Has diverge know that a call is under way, from before `begin` until after its end."""
    caller, end = os.getpid(), None

    def finish(result: Any, error: BaseException | None) -> None:
        try:
            if end:
                end(result, error)
        finally:
            # A fork that was made in the call has not announced it.
            if os.getpid() == caller:
                _tell(active=False)

    try:
        _tell(active=True)
        end, compiles = begin()
    except BaseException as error:
        finish(None, error)
        raise
    return finish, compiles
