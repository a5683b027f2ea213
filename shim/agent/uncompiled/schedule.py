"""Chooses the calls that are compared with Python, so that a long run pays little for it."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass

# Every call is compared while that has taken no more than this, or this share of the run.
_FREE_S = 3
_SHARE = 0.08
# These first calls from each line always are, and then those whose number is a power of this.
_FIRST = 3
_GROWTH = 4
# A line is given up after so many calls that could not be compared.
_MOST_FAILURES = 3

_began = time.monotonic()
_spent = 0.0


@dataclass
class Site:
    """The calls of one function from one line."""

    calls: int = 0
    failures: int = 0
    # Its results are compared in no other way, so each call must be.
    owes: bool = False
    told_of_skipping: bool = False

    def give_up(self) -> None:
        self.failures = _MOST_FAILURES

    def is_given_up(self) -> bool:
        return self.failures >= _MOST_FAILURES

    def is_due(self) -> bool:
        number = self.calls
        while number % _GROWTH == 0:
            number //= _GROWTH
        affordable = _spent <= max(_FREE_S, _SHARE * (time.monotonic() - _began))
        return self.owes or self.calls <= _FIRST or number == 1 or affordable


@contextlib.contextmanager
def spending() -> Iterator[None]:
    global _spent
    start = time.monotonic()
    try:
        yield
    finally:
        _spent += time.monotonic() - start
