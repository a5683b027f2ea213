"""The agent's line to diverge: one JSON event out, one JSON request back."""

import json
import os
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import ledger

Message = dict[str, Any]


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


class ClosedError(Exception):
    """diverge has stopped listening. The script carries on alone."""


class UnsupportedError(Exception):
    """Something that diverge cannot observe. The message tells the user what."""

    def __init__(self, message: str, remedy: str | None = None) -> None:
        super().__init__(message)
        self.remedy = remedy


def connect(fd: int) -> None:
    global _fd, _socket
    _fd, _socket = fd, os.fstat(fd).st_ino
    os.set_inheritable(fd, False)
    os.register_at_fork(after_in_child=_leave_parent)


def _leave_parent() -> None:
    lock.inner = lock.inner if lock.inner._is_owned() else threading.RLock()
    close()


def close() -> None:
    global _fd
    if is_open():
        os.close(_fd)
    _fd = -1


def is_open() -> bool:
    """The script may have closed the descriptor, and given its number to a file of its own."""
    try:
        return _fd >= 0 and os.fstat(_fd).st_ino == _socket
    except OSError:
        return False


def ask(event: str, **fields: Any) -> Message:
    """Report an event, and stay parked until diverge says what to do."""
    line = json.dumps({"event": event, **fields}, ensure_ascii=False) + "\n"
    unsent = memoryview(line.replace("\\u0000", "\\ufffd").encode(errors="replace"))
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
    request: Message = json.loads(reply)
    return request


def tell(event: str, **fields: Any) -> None:
    """Report an event that needs no answer."""
    try:
        ask(event, **fields)
    except ClosedError:
        return


def give_up(message: str) -> None:
    tell("fatal", message=message)
    close()


def describe(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0][:300]}" if lines else type(error).__name__


def explain(error: Exception) -> str:
    """In words, a failure of the agent's own."""
    if isinstance(error, UnsupportedError):
        return str(error)
    if os.environ.get("DIVERGE_TRACE_AGENT"):
        os.write(2, "".join(traceback.format_exception(error)).encode(errors="replace"))
    return describe(error)


def leave_open(what: str, why: str, **fields: Any) -> None:
    """Opens an entry in the ledger that nothing will close: nobody knows if these results agree."""
    entry = {"what": what, "why": why, "essential": True, **fields}
    try:
        ask("unchecked", **entry)
    except Exception:
        ledger.append(entry)


@contextmanager
def attempting(what: str, *, essential: bool = False, **place: Any) -> Iterator[None]:
    """A failure of ours never reaches the script; it is reported as something not checked.

    `essential` says that without this, nobody knows whether the results agree.
    """
    try:
        yield
    except ClosedError:
        if essential:
            leave_open(what, "the agent lost its socket to diverge", **place)
    except Exception as error:
        if essential:
            leave_open(what, explain(error), remedy=getattr(error, "remedy", None), **place)
        else:
            tell("unchecked", what=what, why=explain(error), **place)
