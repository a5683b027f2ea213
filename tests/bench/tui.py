"""Times `diverge view` on a capture with 10,000 rows and a tensor of 1 GiB.

Usage: python tui.py DIVERGE

The capture is the format-1 fixture, enlarged. The baseline is what a viewer that loads things would
pay: parsing the report and reading the tensor file, in Python. Both find files in the page cache.
"""

import fcntl
import json
import os
import pty
import re
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

FIXTURE = Path(__file__).parent.parent / "fixtures/format-1"
ROWS = 10_000
SHAPE = [16, 4096, 4096]
WIDTH, HEIGHT = 200, 50
REPEATS = 10
REDRAW = b"\x0c"
# Each view, and the keys that are timed in it.
KEYS = {
    "answer": "0jGg",
    "timeline": "1jGg nff",
    "tensor": "2jl]Gyxwn",
    "map": "3jlw",
    "source": "4j",
    "verdict": "5j",
}


def enlarge(folder):
    """Returns the large tensor's file."""
    shutil.copytree(FIXTURE, folder)
    report = json.loads((folder / "report.json").read_text())
    wrong = next(t for t in report["tensors"] if t["id"] == report["findings"][0]["tensor"])
    right = report["tensors"][0]
    ops = report["calls"][0]["ops"]
    for index in range(len(ops) + 1, ROWS + 1):
        ops.append({**ops[0], "op_index": index})
        report["tensors"].append({**right, "op_index": index, "id": ROWS + index})
    eager = np.random.default_rng(0).random(SHAPE, np.float32)
    compiled = eager.copy()
    compiled[1:, :, -6:] += 1
    first = [1, 0, SHAPE[2] - 6]
    wrong.update(shape=SHAPE, elements=eager.size, seen=eager.size, max_abs_at=first, damage=None)
    wrong["out_of_tolerance"] = compiled[1:, :, -6:].size
    wrong["first_out_of_tolerance"] = int(np.ravel_multi_index(first, SHAPE))
    save_file({"compiled": compiled, "eager": eager}, folder / wrong["path"])
    (folder / "report.json").write_text(json.dumps(report, indent=1))
    return folder / wrong["path"]


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


class Viewer:
    def __init__(self, diverge, capture):
        self.terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", HEIGHT, WIDTH, 0, 0))
        self.began = time.perf_counter()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", diverge, "view", capture],
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
            env={**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8"},
        )
        os.close(theirs)

    def frame(self, keys=b""):
        """Returns the next frame that is drawn from a cleared screen to its last word."""
        os.write(self.terminal, keys)
        drawn = b""
        while b"quit" not in drawn.partition(b"\x1b[2J")[2]:
            drawn += os.read(self.terminal, 1 << 16)
        return drawn

    def megabytes(self, field):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024


def measure(viewer, baseline):
    viewer.frame()
    opening = time.perf_counter() - viewer.began
    print(f"open: {opening:.2f} s, {opening / baseline:.2f} of the baseline's {baseline:.2f} s")
    for view, keys in KEYS.items():
        # Each time covers two frames: the key's own, and a whole redraw.
        times = [seconds(viewer.frame, key.encode() + REDRAW) * 1e3 for key in keys * REPEATS]
        print(f"{view}: median {statistics.median(times):.1f} ms, worst {max(times):.1f} ms")
    start = time.perf_counter()
    while b"reading" in viewer.frame(b"3" + REDRAW).partition(b"\x1b[2J")[2]:
        time.sleep(0.1)
    print(f"the rest of the heat map: {time.perf_counter() - start:.1f} s")
    print(
        f"memory: {viewer.megabytes('RssAnon'):.0f} MiB of its own, and at most "
        f"{viewer.megabytes('VmHWM'):.0f} MiB with mapped pages"
    )


def main():
    with tempfile.TemporaryDirectory() as scratch:
        capture = Path(scratch, "capture")
        large = enlarge(capture)
        os.sync()
        baseline = seconds(load_file, large)
        baseline += seconds(lambda: json.loads((capture / "report.json").read_text()))
        viewer = Viewer(sys.argv[1], capture)
        try:
            measure(viewer, baseline)
        finally:
            viewer.process.kill()
            viewer.process.wait()


if __name__ == "__main__":
    main()
