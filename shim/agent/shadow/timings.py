"""Lets a shadow compile and its real one share what autotuning measured, so that they choose alike.

PyTorch's own caches do that too, unless the script has turned them off. A timing is taken from the
other compile only: two real compiles still measure for themselves.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class _Thread(threading.local):
    in_shadow = False


_thread = _Thread()
# What the real compiles measured, and then what the shadows did.
_measured: tuple[dict[Any, Any], dict[Any, Any]] = ({}, {})


@contextmanager
def in_shadow() -> Iterator[None]:
    try:
        _thread.in_shadow = True
        yield
    finally:
        _thread.in_shadow = False


def _shared(key: Any, measure: Callable[[], Any]) -> Any:
    """A real backward is compiled after its shadow."""
    own, other = _measured[_thread.in_shadow], _measured[not _thread.in_shadow]
    if key in other:
        return other[key] if _thread.in_shadow else other.pop(key)
    own[key] = measure()
    return own[key]


def look_up(
    real: Callable[..., Any],
    cache: Any,
    choices: list[Any],
    op: str,
    inputs: str,
    benchmark: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Stands in for the look-up of the timings of a template's choices."""

    def benchmark_once(wanted: list[Any]) -> dict[Any, float]:
        names = [choice.hash_key() for choice in wanted]
        times = _shared((op, inputs, *names), lambda: [*map(benchmark(wanted).get, wanted)])
        return dict(zip(wanted, times, strict=True))

    return real(cache, choices, op, inputs, benchmark and benchmark_once, *args, **kwargs)


def time_kernel(
    real: Callable[..., Any], backend: Any, module: Any, *args: Any, **kwargs: Any
) -> Any:
    """Stands in for the timing of one kernel, by which a fusion is decided."""
    time_ms = _shared(module.key, lambda: real(backend, module, *args, **kwargs)[0])
    return time_ms, module.__file__
