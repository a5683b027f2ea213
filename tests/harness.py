"""Runs the real program, and reads what it left behind."""

import functools
import json
import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from safetensors.numpy import load_file

TESTS = Path(__file__).parent
EXAMPLES = TESTS.parent / "examples"
PROGRAMS = TESTS / "programs"
# Only so that a hang fails; nothing here measures speed.
PATIENCE_S = int(os.environ.get("TEST_PATIENCE_S", "1200"))


def environment(**extra):
    # diverge would name the test that runs it.
    inherited = {k: v for k, v in os.environ.items() if k != "PYTEST_CURRENT_TEST"}
    # Some faults depend on how a loop is split between threads.
    return {**inherited, "OMP_NUM_THREADS": "1", **{k: str(v) for k, v in extra.items()}}


def execute(command, *, cwd=None, stdin="", **extra):
    return subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=environment(**extra),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        check=False,
    )


@functools.cache
def torch_version(python):
    ask = "from importlib.metadata import version; print(version('torch').split('+')[0])"
    return execute([python, "-c", ask]).stdout.strip()


def node_modules():
    if not shutil.which("npm"):
        pytest.skip("no npm: the editor's tests need Node.js")
    made = execute([TESTS / "environment", "node"])
    assert made.returncode == 0, made.stderr
    return made.stdout.strip()


@functools.cache
def has_cuda(python):
    ask = "from importlib.metadata import requires; print(requires('torch'))"
    return "nvidia-" in execute([python, "-c", ask]).stdout


def debugger_path(name):
    path = os.environ.get("CUDA_GDB") if name == "cuda-gdb" else None
    return path or shutil.which(name) or pytest.skip(f"no {name}: put it in PATH, or set CUDA_GDB")


def lines_with(script, text):
    lines = Path(script).read_text().splitlines()
    found = [number for number, line in enumerate(lines, 1) if text in line]
    assert found, f"{script} has no {text!r}"
    return found


def line_with(script, text):
    return lines_with(script, text)[0]


def wait_until(condition, patience=PATIENCE_S):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    capture: Path
    diverge: Path

    @functools.cached_property
    def answer(self):
        """As the run printed it, without what the script did. It is empty if there is none."""
        found = re.search(r"diverge: [^\n]*   seed \d+.*", self.stderr, re.DOTALL)
        return found[0] if found else ""

    @functools.cached_property
    def full(self):
        return execute([self.diverge, "report", "--full", self.capture]).stdout

    @functools.cached_property
    def report(self):
        return json.loads((self.capture / "report.json").read_text())

    def tensors(self, **wanted):
        wanted = {"kind": "result", **wanted}
        return [t for t in self.report["tensors"] if all(t[k] == v for k, v in wanted.items())]

    def findings_on(self, line):
        return [f for f in self.report["findings"] if (f.get("culprit") or {}).get("line") == line]

    def open_entries(self):
        return [note for note in self.report["unchecked"] if note["essential"]]

    def load(self, tensor):
        return load_file(self.capture / tensor["path"])


@dataclass
class Tool:
    build: Path
    python: str
    folders: object

    @property
    def diverge(self):
        return self.build / "diverge"

    @property
    def version(self):
        return torch_version(self.python)

    def run(self, *words, **options):
        folder = self.folders.mktemp("run")
        command = [self.diverge, "--batch", "--python", self.python, "--out", folder / "capture"]
        done = execute([*command, *words], **{"cwd": folder, **options})
        run = Run(done.returncode, done.stdout, done.stderr, folder / "capture", self.diverge)
        assert "--full" in words or run.answer.count("\n") <= 40, run.answer
        return run

    def alone(self, *words, **options):
        return execute([self.python, *words], **{"cwd": self.folders.mktemp("alone"), **options})
