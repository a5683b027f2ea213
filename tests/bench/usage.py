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
SAMPLING_S = 0.05


@dataclass
class Usage:
    cpu_s: float
    wall_s: float
    peak_mb: float
    status: int
    printed: str


def proportional_mb(pid):
    """A page that several processes share counts once among them."""
    sizes = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return sum(map(int, re.findall(r"^Pss: +(\d+)", sizes, re.MULTILINE))) / 2**10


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
        return proportional_mb(pid) + sum(resident_mb(child, command) for child in children)
    return 0


def measure(*command, cache=None, limit_mb=None, **settings):
    """Runs on one thread. The kernel cache is empty unless `cache` names one.

    `limit_mb` is the most data that any one process may have.
    """
    if limit_mb:
        command = "prlimit", f"--data={int(limit_mb * 2**20)}", *command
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
            env={**os.environ, "OMP_NUM_THREADS": "1", **places, **settings},
            cwd=scratch,
            stdout=printed,
            stderr=printed,
        )
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            peak = max(peak, resident_mb(process.pid))
            time.sleep(SAMPLING_S)
        wall, before = time.perf_counter() - start, os.times()
        process.wait()
        with suppress(ChildProcessError):
            while True:
                os.wait()
        cpu = sum(os.times()[2:4]) - sum(before[2:4])
        printed.seek(0)
        return Usage(cpu, wall, peak, process.returncode, printed.read())
