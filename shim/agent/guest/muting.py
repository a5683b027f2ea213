"""Drops what one thread prints, logs and warns of. Other threads are left alone.

Passes, fake kernels and eager ops run again under the agent, and must not speak twice.
"""

import functools
import gc
import logging
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any


class _Thread(threading.local):
    """It also stands for the pattern of a warnings filter, which fits only on a muted thread.

    Both forms of `match` are C functions, so no thread is preempted as it goes through the filters.
    """

    muted = False
    match: Any = staticmethod(().__contains__)
    before_collecting = False

    def mute(self, muted: bool) -> None:
        self.muted, self.match = muted, id if muted else ().__contains__


_thread = _Thread()
_lock = threading.Lock()
_installed = ExitStack()
_users = 0


def _write(write: Callable[[str], Any], text: str) -> Any:
    return len(text) if _thread.muted else write(text)


def _collecting(phase: str, _information: Any) -> None:
    """A finalizer is the script's, on whichever thread it runs."""
    if phase == "start":
        _thread.before_collecting = _thread.muted
    _thread.mute(phase != "start" and _thread.before_collecting)


def _remove(items: list[Any], item: Any) -> None:
    with suppress(ValueError):
        items.remove(item)


def _mute_stream(stream: Any) -> None:
    """The stream stays in its place, since another thread may be redirecting it."""
    if hasattr(stream, "__dict__") and hasattr(stream, "write") and "write" not in vars(stream):
        vars(stream)["write"] = functools.partial(_write, stream.write)
        _installed.callback(vars(stream).pop, "write", None)


def _install() -> None:
    _mute_stream(sys.stdout)
    _mute_stream(sys.stderr)
    logger: Any = logging.Logger
    handle = logger.handle
    logger.handle = lambda self, record: None if _thread.muted else handle(self, record)
    _installed.callback(setattr, logger, "handle", handle)
    filters: Any = warnings.filters
    filters.insert(0, entry := ("ignore", _thread, Warning, None, 0))
    _installed.callback(_remove, filters, entry)
    gc.callbacks.append(_collecting)
    _installed.callback(_remove, gc.callbacks, _collecting)


@contextmanager
def muted() -> Iterator[None]:
    global _users
    before = _thread.muted
    try:
        with _lock:
            _users += 1
            if _users == 1:
                _install()
        _thread.mute(True)
        yield
    finally:
        _thread.muted, _thread.match = before, id if before else ().__contains__
        with _lock:
            _users -= 1
            if not _users:
                _installed.close()
