"""Chooses the calls that are compared with Python, so that a long run pays little for it."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass

# Every call is compared while that has taken no more than this, or this share of the run.
_FREE_S = 3
_SHARE = 0.08
# Otherwise a line's call is, once its number is this many times that of the last one compared.
_GROWTH = 1.5
# A line is given up after so many calls that could not be compared.
_MOST_FAILURES = 3

_began = time.monotonic()
_spent = 0.0


@dataclass
class Function:
    """What one call of torch.compile returned."""

    is_faulty: bool = False


@dataclass
class Site:
    """The calls of one function from one line."""

    calls: int = 0
    # The number of the last one that was due.
    latest: int = 0
    failures: int = 0
    # Its results are compared in no other way, so each call must be.
    owes: bool = False
    told_of_skipping: bool = False

    def give_up(self) -> None:
        self.failures = _MOST_FAILURES

    def is_given_up(self) -> bool:
        return self.failures >= _MOST_FAILURES

    def take_turn(self) -> bool:
        affordable = _spent <= max(_FREE_S, _SHARE * (time.monotonic() - _began))
        is_due = self.owes or affordable or self.calls >= _GROWTH * self.latest
        self.latest = self.calls if is_due else self.latest
        return is_due


@contextlib.contextmanager
def spending() -> Iterator[None]:
    global _spent
    start = time.monotonic()
    try:
        yield
    finally:
        _spent += time.monotonic() - start
