"""Keeps the references within the memory that is free, on the host and on a device.

Each large allocation is claimed first. If there is no room, whatever can be computed again is
dropped; and if that is not enough, the work that needed it is given up.
"""

import contextlib
import ctypes
import re
import resource
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import torch

from .channel import UnsupportedError

# Smaller allocations are not claimed. They, and diverge's own pieces, come out of the reserve.
_LEAST = 4 << 20
_RESERVE = 96 << 20
# How much freed memory may add to the peak.
_WASTE = 32 << 20
# What is held while the script runs takes at most this share of the memory that is free.
_KEPT_SHARE = 1 / 3
# Reading what is free takes a millisecond. One reading serves for so long, and for claims that add
# up to this share of it.
_READING_SECONDS = 0.2
_READING_SHARE = 1 / 8
# For each version of cgroups: its folder, and the names of the limit, the usage and the page cache.
_CGROUPS = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", ""),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


class ShortOfMemoryError(UnsupportedError, MemoryError):
    def __init__(self, needed: int, free: int, device: Any) -> None:
        super().__init__(
            f"its references need another {needed / 1e6:,.0f} MB of"
            f" {'memory' if device.type == 'cpu' else 'the memory of the GPU'}, and only"
            f" {max(free, 0) / 1e6:,.0f} MB can be spared",
            "Give the run more memory, or the script a smaller batch.",
        )


def is_shortage(error: Exception) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate" in str(error)


class Cache(Protocol):
    def shed(self) -> None:
        """Drops whatever can be computed again."""


caches: weakref.WeakSet[Cache] = weakref.WeakSet()
_peak = 0
# By device, what is left of the latest reading, and when that expires.
_readings: dict[Any, tuple[float, float]] = {}
_libc = ctypes.CDLL(None)


def _number(text: str, name: str) -> int:
    found = re.search(rf"^{name}:?\s+(\d+)( kB)?", text, re.MULTILINE)
    return int(found[1]) << (10 if found[2] else 0) if found else 0


def _room_in(folder: Path, limit: str, usage: str, prefix: str) -> int:
    most = int((folder / limit).read_text())
    counts = (folder / "memory.stat").read_text()
    # The kernel gives up cached files before it kills anything.
    cached = sum(_number(counts, f"{prefix}{kind}_file") for kind in ("active", "inactive"))
    mapped = _number(counts, f"{prefix}mapped_file" if prefix else "file_mapped")
    return most - int((folder / usage).read_text()) + max(0, cached - mapped)


def _room_in_cgroups(root: Path) -> Iterator[int]:
    """A container shows only some of them, and one with no limit has "max" for it."""
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers not in _CGROUPS:
                continue
            mount, *names = _CGROUPS[controllers]
            for group in (Path(path), *Path(path).parents):
                with contextlib.suppress(OSError, ValueError):
                    yield _room_in(root / mount / group.relative_to("/"), *names)


def free_on_host(root: Path = Path("/")) -> int:
    """The least that the machine, a cgroup or one of this process's limits has left."""
    rooms = [_number((root / "proc/meminfo").read_text(), "MemAvailable"), *_room_in_cgroups(root)]
    for kind, used in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            rooms.append(limit - _number((root / "proc/self/status").read_text(), used))
    return min(rooms)


def _free_on_gpu(device: Any) -> int:
    index = torch.cuda.current_device() if device.index is None else device.index
    free, total = torch.cuda.mem_get_info(index)
    allowed = total * torch.cuda.get_per_process_memory_fraction(index)
    held, used = torch.cuda.memory_reserved(index), torch.cuda.memory_allocated(index)
    return int(min(free + held, allowed) - used)


def _spare(device: Any, owed: int | None) -> int:
    free = (_free_on_gpu(device) if device.type == "cuda" else free_on_host()) - _RESERVE
    return free if owed is None else int((free - owed) * _KEPT_SHARE)


def _resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def give_back() -> None:
    """The C library holds on to freed memory, which no other process can then use."""
    _libc.malloc_trim(0)


def _limit_waste() -> None:
    """Memory that is given back is slow to use again, so that is done only near a new peak."""
    global _peak
    if _resident() > _peak:
        give_back()
        _peak = max(_peak, _resident() + _WASTE)


def _has_room(count: int, device: Any, owed: int | None) -> bool:
    left, expires = _readings.pop(device, (0, 0))
    if owed is not None:
        return count <= _spare(device, owed)
    if count > left or time.monotonic() > expires:
        if count > (spare := _spare(device, None)):
            return False
        left, expires = spare * _READING_SHARE, time.monotonic() + _READING_SECONDS
    _readings[device] = left - count, expires
    return True


def claim(count: int, device: Any, *, owed: int | None = None) -> None:
    """Raises unless so many bytes can be had.

    If they are held while the script runs, `owed` is what that is known to need meanwhile.
    """
    if count < _LEAST:
        return
    _limit_waste()
    if _has_room(count, device := torch.device(device), owed):
        return
    for cache in list(caches):
        cache.shed()
    give_back()
    if count > (spare := _spare(device, owed)):
        raise ShortOfMemoryError(count, spare, device)


def may_keep(counts: dict[Any, int], owed: int) -> bool:
    """Whether so many bytes on each device, which are held already, can stay as the script runs."""
    return all(
        count < _LEAST or count * (1 - _KEPT_SHARE) <= _spare(device, owed)
        for device, count in counts.items()
    )
