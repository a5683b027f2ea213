"""Measures a command and everything that it starts."""

import ctypes
import os
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Usage:
    cpu_s: float
    wall_s: float
    peak_mb: float
    status: int
    printed: str


def own_mb(pid, name):
    """diverge's forks share most of their memory with the script."""
    if name.startswith("diverge-fork"):
        sizes = Path(f"/proc/{pid}/smaps_rollup").read_text()
        return sum(map(int, re.findall(r"^Private_\w+: +(\d+)", sizes, re.MULTILINE))) / 2**10
    return (
        int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
    )


def resident_mb(pid, parent=None):
    """Of a process and its descendants, without the C++ compiler or a fork before its exec."""
    with suppress(OSError, ValueError):
        command = Path(f"/proc/{pid}/cmdline").read_bytes()
        name = Path(f"/proc/{pid}/comm").read_text()
        is_ours = name.startswith(("script-keeper", "diverge-fork"))
        if (command == parent and not is_ours) or name.startswith(("cc1", "ld", "as\n")):
            return 0
        children = [
            c for f in Path(f"/proc/{pid}/task").glob("*/children") for c in f.read_text().split()
        ]
        return own_mb(pid, name) + sum(resident_mb(child, command) for child in children)
    return 0


def measure(*command, cache=None, **settings):
    """The kernel cache is empty unless `cache` names one. Memory is sampled every 20 ms."""
    # Orphans, such as compile workers, then come to this process and are counted.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryDirectory() as scratch, open(f"{scratch}/printed", "w+") as printed:
        # The precompiled header lies in TMPDIR, and so is built afresh too.
        places = {
            "TORCHINDUCTOR_CACHE_DIR": f"{cache or scratch}/kernels",
            "TMPDIR": cache or scratch,
        }
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(
            [*map(str, command)],
            env={**os.environ, **places, **settings},
            cwd=scratch,
            stdout=printed,
            stderr=printed,
        )
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            peak = max(peak, resident_mb(process.pid))
            time.sleep(0.02)
        wall, before = time.perf_counter() - start, os.times()
        process.wait()
        with suppress(ChildProcessError):
            while True:
                os.wait()
        cpu = sum(os.times()[2:4]) - sum(before[2:4])
        printed.seek(0)
        return Usage(cpu, wall, peak, process.returncode, printed.read())
