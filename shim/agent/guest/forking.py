"""Finds Python's list of the functions that run in a forked child, so that ours can skip them.

They reseed `random`, and may be the script's own. Python has no way to ask for the list.
"""

import gc
import os
from typing import Any

handlers: list[Any] = []


def find_handlers() -> None:
    """Call this before the script starts, while there are few objects to search."""
    global handlers

    def marker() -> None:
        pass

    os.register_at_fork(after_in_child=marker)
    (handlers,) = (each for each in gc.get_referrers(marker) if isinstance(each, list))
