"""The agent's line to diverge: one JSON event out, one JSON request back."""

import json
import os
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

Message = dict[str, Any]

# Held for a whole exchange, and for a whole pass: backward may run on another thread.
lock = threading.RLock()
_fd = -1


class ClosedError(Exception):
    """diverge has stopped listening. The script carries on alone."""


class UnsupportedError(Exception):
    """Something that diverge cannot observe. The message tells the user what."""


def connect(fd: int) -> None:
    global _fd
    _fd = fd
    os.set_inheritable(fd, False)
    os.register_at_fork(after_in_child=close)


def close() -> None:
    global _fd
    fd, _fd = _fd, -1
    if fd >= 0:
        os.close(fd)


def is_open() -> bool:
    return _fd >= 0


def ask(event: str, **fields: Any) -> Message:
    """Report an event, and stay parked until diverge says what to do."""
    line = json.dumps({"event": event, **fields}, ensure_ascii=False) + "\n"
    unsent = memoryview(line.replace("\\u0000", "\\ufffd").encode(errors="replace"))
    with lock:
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


def explain(error: Exception) -> str:
    if isinstance(error, UnsupportedError):
        return str(error)
    if os.environ.get("DIVERGE_TRACE_AGENT"):
        traceback.print_exception(error)
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0][:300]}" if lines else type(error).__name__


@contextmanager
def attempting(what: str, *, essential: bool = False, **place: Any) -> Iterator[None]:
    """A failure of ours never reaches the script; it is reported as something not checked.

    `essential` says that without this, nobody knows whether the results agree.
    """
    try:
        yield
    except ClosedError:
        return
    except Exception as error:
        tell("unchecked", what=what, why=explain(error), essential=essential, **place)
