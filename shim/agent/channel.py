"""The agent's line to diverge: one message out, one reply back. protocol.py specifies both.

Every Python child of the script imports this module. protocol.py is imported only once there is
something to say: it takes time, and needs modules such as `ast` and `copy`, whose names a child may
have given to files of its own.
"""

from __future__ import annotations

import os
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from . import ledger

if TYPE_CHECKING:
    from .protocol import Unchecked, Where
    from .wire import Message, Reply


class _Lock:
    def __init__(self) -> None:
        self.inner: Any = threading.RLock()

    def __enter__(self) -> None:
        self.inner.acquire()

    def __exit__(self, *_exception: object) -> None:
        self.inner.release()

    @contextmanager
    def released(self) -> Iterator[None]:
        """For the script's own code, which may wait for another thread's compiled call."""
        held = self.inner._release_save()
        try:
            yield
        finally:
            self.inner._acquire_restore(held)


# Held for a whole exchange, and for a whole pass: backward may run on another thread.
lock = _Lock()
_fd = -1
_socket = 0
# Connects a child process and introduces it. That waits until the child has something to say.
_join: Callable[[], None] | None = None
_may_join = False
_is_joining = False
# By graph, the messages that describe it: those that diverge has had from this process, and those
# that it has had only from the process that this one is a fork of.
_described: dict[int, list[bytes]] = {}
_inherited: dict[int, list[bytes]] = {}


class ClosedError(Exception):
    """diverge has stopped listening. The script carries on alone."""


# How the virtual GPU begins to say what it cannot run.
UNMODELLED = "the virtual GPU does not model"


class UnsupportedError(Exception):
    """Something that diverge cannot observe. The message tells the user what."""

    def __init__(self, message: str, remedy: str | None = None) -> None:
        super().__init__(message)
        self.remedy = remedy


def connect(fd: int) -> None:
    global _fd, _socket
    _fd, _socket = fd, os.fstat(fd).st_ino
    os.set_inheritable(fd, False)


def let_children_join(join: Callable[[], None], *, is_child: bool) -> None:
    global _join, _may_join
    _join, _may_join = join, is_child


def _leave_parent() -> None:
    global _may_join, _is_joining
    lock.inner = lock.inner if lock.inner._is_owned() else threading.RLock()
    close()
    _may_join, _is_joining = _join is not None, False
    _inherited.update(_described)
    _described.clear()


os.register_at_fork(after_in_child=_leave_parent)


def close() -> None:
    global _fd
    if is_connected():
        os.close(_fd)
    _fd = -1


def forget() -> None:
    """For a fork in which the descriptor is gone, and must not even be looked at."""
    global _fd, _join, _may_join
    _fd, _join, _may_join, ledger.address = -1, None, False, ""


def _try_joining() -> None:
    global _may_join, _is_joining
    with lock:
        if _join is None or not _may_join or _is_joining:
            return
        _is_joining = True
        try:
            _join()
        except ClosedError:
            pass
        except Exception as error:
            give_up(explain(error))
        finally:
            _may_join = _is_joining = False


def is_open() -> bool:
    """Whether diverge is listening. A child process connects when this is first asked."""
    if _may_join:
        _try_joining()
    return is_connected()


def is_connected() -> bool:
    """The script may have closed the descriptor, and given its number to a file of its own."""
    try:
        return _fd >= 0 and os.fstat(_fd).st_ino == _socket
    except OSError:
        return False


def _exchange(line: bytes) -> bytes:
    unsent = memoryview(line)
    with lock:
        if not is_open():
            raise ClosedError
        try:
            while unsent:
                unsent = unsent[os.write(_fd, unsent) :]
            reply = b""
            while not reply.endswith(b"\n"):
                part = os.read(_fd, 65536)
                if not part:
                    raise OSError
                reply += part
        except OSError:
            close()
            raise ClosedError from None
        except BaseException:
            # After an interrupt, the next reply would answer the wrong question.
            close()
            raise
    return reply


def ask(message: Message[Reply]) -> Reply:
    """Report an event, and stay parked until diverge says what to do."""
    from . import wire  # noqa: PLC0415 (see above)

    line, graph = wire.encode(message), getattr(message, "graph", -1)
    with lock:
        if graph in _inherited:
            _described[graph] = _inherited.pop(graph)
            for earlier in _described[graph]:
                _exchange(earlier)
        if message.event in ("graph", "code"):
            _described.setdefault(graph, []).append(line)
        reply = _exchange(line)
    return wire.decode(message.reply, reply)


def tell(message: Message[object]) -> None:
    """Report an event that matters only if diverge is still listening."""
    try:
        ask(message)
    except ClosedError:
        return


def give_up(why: str) -> None:
    from .protocol import Fatal  # noqa: PLC0415 (see above)

    tell(Fatal(why))
    close()


def describe(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0][:300]}" if lines else type(error).__name__


def trace(error: Exception) -> None:
    """Prints a failure of the agent's own, if DIVERGE_TRACE_AGENT asks for that."""
    if os.environ.get("DIVERGE_TRACE_AGENT") and not isinstance(error, UnsupportedError):
        os.write(2, "".join(traceback.format_exception(error)).encode(errors="replace"))


def explain(error: Exception) -> str:
    """In words, a failure of the agent's own."""
    trace(error)
    return str(error) if isinstance(error, UnsupportedError) else describe(error)


def _unchecked(
    what: str,
    why: str,
    where: Where | None,
    *,
    essential: bool,
    abandoned: bool = False,
    remedy: str | None = None,
) -> Unchecked:
    from .protocol import Unchecked, Where  # noqa: PLC0415 (see above)

    return Unchecked(
        *(where or Where()).parts(),
        what=what,
        why=why,
        essential=essential,
        abandoned=abandoned,
        remedy=remedy,
    )


def note_unchecked(what: str, why: str, where: Where | None = None) -> None:
    """Lists something that was not checked, though the results can be judged without it."""
    tell(_unchecked(what, why, where, essential=False))


def leave_open(
    what: str,
    why: str,
    where: Where | None = None,
    *,
    abandoned: bool = False,
    remedy: str | None = None,
) -> None:
    """Opens an entry in the ledger that nothing will close: nobody knows if these results agree."""
    from . import wire  # noqa: PLC0415 (see above)

    entry = _unchecked(what, why, where, essential=True, abandoned=abandoned, remedy=remedy)
    try:
        ask(entry)
    except Exception:
        ledger.append(wire.encode(entry))


@contextmanager
def attempting(
    what: str, where: Where | None = None, *, essential: bool = False, abandons: bool = False
) -> Iterator[None]:
    """A failure of ours never reaches the script; it is reported as something not checked.

    `essential` says that without this, nobody knows whether the results agree. A failure of such a
    block that `abandons` also ends the examination in progress.
    """
    try:
        yield
    except ClosedError:
        if essential:
            leave_open(what, "the agent lost its socket to diverge", where, abandoned=abandons)
    except Exception as error:
        if essential:
            remedy = error.remedy if isinstance(error, UnsupportedError) else None
            leave_open(what, explain(error), where, abandoned=abandons, remedy=remedy)
        else:
            note_unchecked(what, explain(error), where)
        # Its frames may hold the script's gradients, and autograd copies one that is held.
        error.__traceback__ = None
