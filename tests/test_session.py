import json
import os
import re
import signal
import subprocess

import pytest
from harness import EXAMPLES, PROGRAMS, environment, execute, is_running, wait_until
from terminal import Terminal

DIAG_EMBED = EXAMPLES / "diag_embed_normalize.py"


def step(tool, folder, steps, then):
    command = [tool.build / "stepper", steps, then, "--python", tool.python, "--out", folder]
    return execute([*command, DIAG_EMBED]).stdout.splitlines()


def test_session_steps_by_kernel_and_resumes(any_tool, tmp_path):
    first, second, printed, last = step(any_tool, tmp_path, 2, "resume")
    assert first.startswith("paused before 0 cpp_fused")
    assert second == "paused before 1 convolution"
    assert printed.startswith("max diff")
    assert last == "rounding: no trouble"


def test_interrupting_a_paused_session_keeps_what_was_captured(any_tool, tmp_path):
    last = step(any_tool, tmp_path, 3, "interrupt")[-1]
    assert last.startswith("unknown: interrupted while diverge examined cpp_fused")
    tensors = json.loads((tmp_path / "report.json").read_text())["tensors"]
    assert [tensor["op"] for tensor in tensors] == ["conv2d"]


@pytest.mark.parametrize(
    ("victim", "number", "status", "message"),
    [
        ("diverge", signal.SIGTERM, 2, "interrupted outside compiled code"),
        ("diverge", signal.SIGKILL, -signal.SIGKILL, "diverge was killed"),
        ("debugger", signal.SIGKILL, 2, "ended unexpectedly"),
    ],
)
def test_no_process_outlives_a_signal(any_tool, tmp_path, victim, number, status, message):
    command = [any_tool.diverge, "--python", any_tool.python, "--out", tmp_path]
    with subprocess.Popen(
        [*command, PROGRAMS / "waiting.py"], stdout=subprocess.PIPE, env=environment()
    ) as diverge:
        script, debugger = map(int, diverge.stdout.readline().split())
        second = execute([*command, PROGRAMS / "waiting.py"])
        os.kill(diverge.pid if victim == "diverge" else debugger, number)
        assert diverge.wait() == status
    wait_until(lambda: not is_running(script) and not is_running(debugger))
    assert "another run is writing" in second.stderr
    report = execute([any_tool.diverge, "report", tmp_path])
    assert report.returncode == 2
    assert message in report.stdout
    assert " sin " in report.stdout


def test_progress_shows_on_a_terminal_and_is_then_erased(any_tool, tmp_path):
    with Terminal(tmp_path, 120, 50) as terminal:
        terminal.start(any_tool.diverge, "--batch", "--python", any_tool.python, DIAG_EMBED)
        screen = terminal.wait_for("every table")
        log = terminal.raw()
    assert re.search(r"diverge: \[\d+:\d\d\] compiling", log)
    assert re.search(r"diverge: \[\d+:\d\d\] examining graph 0, call 1: kernel \d of \d", log)
    assert "\nmax diff" in screen
    assert "compiling" not in screen
    assert "examining" not in screen
    assert " diverge view diag_embed_normalize.diverge" in screen
