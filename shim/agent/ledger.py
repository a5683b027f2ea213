"""Opens an entry in diverge's ledger from a process that has no channel.

That is one that has closed its socket, or could not connect. diverge holds a file in memory, which
any process of the same user can append to through /proc.
"""

import contextlib
import os

# The file's path, a space, and where that path leads.
address = ""
# The ranges of calls that --calls names. The others open no entry.
chosen: list[tuple[int, int]] = []
_written: set[bytes] = set()


def is_chosen(call: int) -> bool:
    return not chosen or any(first <= call <= last for first, last in chosen)


def owner() -> int:
    """diverge's process id."""
    return int(address.split("/")[2])


def is_reachable() -> bool:
    """Once diverge has ended, the path may be another process's."""
    path, _, target = address.partition(" ")
    try:
        return os.readlink(path) == target
    except OSError:
        return False


def append(line: bytes) -> None:
    """`line` is an encoded protocol.Unchecked."""
    if line in _written or not is_reachable():
        return
    with contextlib.suppress(OSError), open(address.partition(" ")[0], "ab", buffering=0) as file:
        file.write(line)
        _written.add(line)
