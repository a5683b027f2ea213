"""What a buffer or a tap shows of one value."""

from dataclasses import dataclass
from typing import Any

from ..shadow.plan import Value


@dataclass(frozen=True)
class Observation:
    """A value as the compiled side had it. `data` is borrowed until the next launch."""

    value: Value
    launch: int
    data: Any
    stored: bool = False  # it was read from the real kernel's buffer
    seen: Any = None  # which elements of it, if not all
    reader: Value | None = None
    trusted: bool = True
    final: bool = False  # no later kernel touches that buffer, so `data` may be kept
    variable: int = 0  # the same for taps of one launch that read the same variables
