"""Measures the smallest fault that diverge places on its line, by op and dtype, as a table.

Usage: python smallest.py DIVERGE PYTHON [--virtual-gpu]
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SCRIPT = Path(__file__).resolve().parent.parent / "programs/slight.py"
SHAPES = {
    "exp": "8:4096",
    "gelu": "8:4096",
    "softmax": "8:4096",
    "layer_norm": "8:4096",
    "row_sum": "2:1000000",
    "column_mean": "40961:16",
    "matmul": "64:512",
    "tanh_gradient": "8:4096",
}
SIZES = {
    "float32": [1e-6, 3e-6, 1e-5, 1e-4, 1e-3],
    "float16": [1e-3, 3e-3, 1e-2, 3e-2, 1e-1],
    "bfloat16": [1e-2, 3e-2, 1e-1],
}
# The longer sum overflows there.
SHORTER = {("row_sum", "float16"): "2:10000"}
PLACES = ["pass", "kernel"]


def caught(command, faults):
    """Raises if a line is accused that has no fault."""
    lines = SCRIPT.read_text().splitlines()
    arguments = [
        f"{where}:{op}:{dtype}:{SHORTER.get((op, dtype), SHAPES[op])}:{size}"
        for (op, dtype, where), size in faults
    ]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [*command, "--batch", "--keep", "none", "--out", f"{folder}/c", SCRIPT, *arguments],
            env={
                **os.environ,
                "OMP_NUM_THREADS": "1",
                "DEVICE": "cuda" if "--virtual-gpu" in command else "cpu",
            },
            capture_output=True,
            check=False,
        )
        report = json.loads(Path(folder, "c/report.json").read_text())
    assert report["script_status"] == 0
    accused = [f for f in report["findings"] if f["verdict"] == "miscompile"]
    for finding in accused:
        op = faults[finding["graph"]][0][0]
        assert lines[finding["culprit"]["line"] - 1].endswith(f"# {op}"), finding["summary"]
    return dict(faults[finding["graph"]] for finding in accused)


def measure(command, where):
    # A product of matrices is a library's, and has no generated kernel.
    cells = [(op, d, where) for op in SHAPES for d in SIZES if (op, where) != ("matmul", "kernel")]
    smallest = {}
    for rung in range(max(map(len, SIZES.values()))):
        left = [cell for cell in cells if cell not in smallest and rung < len(SIZES[cell[1]])]
        if left:
            smallest |= caught(command, [(cell, SIZES[cell[1]][rung]) for cell in left])
    return dict.fromkeys(cells, "missed") | smallest


def main():
    diverge, python, *flags = sys.argv[1:]
    command = [diverge, "--python", python, *flags]
    with ThreadPoolExecutor() as pool:
        halves = pool.map(lambda where: measure(command, where), PLACES)
        smallest = {cell: size for half in halves for cell, size in half.items()}
    columns = [*itertools.product(SIZES, PLACES)]
    print("| Op | Input |", " | ".join(f"{dtype}, {where}" for dtype, where in columns), "|")
    print("| --- " * (2 + len(columns)) + "|")
    for op, shape in SHAPES.items():
        row = (str(smallest.get((op, *column), "")) for column in columns)
        print(f"| {op} | {shape.replace(':', ' by ')} |", " | ".join(row), "|")


if __name__ == "__main__":
    main()
