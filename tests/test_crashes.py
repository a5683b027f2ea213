"""Kernels that die, hang or leave their buffers, and scripts that are cut short."""

import os
import signal
import subprocess

import numpy as np
import pytest
from harness import PATIENCE_S, PROGRAMS, environment, execute, line_with
from terminal import Terminal

CRASHING = PROGRAMS / "crashing.py"


def assert_names_the_line(run, text):
    (finding,) = run.report["findings"]
    assert (run.status, finding["verdict"]) == (1, "crash"), run.stderr
    assert finding["kernel"] == "cpp_fused_add_atan_mul_0"
    assert [op["op"] for op in finding["ops"]] == ["mul", "atan", "add"]
    source = (run.capture / run.report["code"][0]["launches"][0]["path"]).read_text()
    assert text in source.split("\n")[finding["kernel_line"] - 1]
    assert finding["culprit"]["line"] == line_with(CRASHING, "doubled.atan")
    return finding


def assert_has_the_inputs(run):
    saved = run.report["saved_launches"][-1]
    stored = run.load(saved)[str(saved["arguments"][0]["storage"])]
    assert (stored.view(np.float32)[0], saved["arguments"][0]["shape"]) == (77, [5, 19])


def test_a_segmentation_fault(tool):
    run = tool.run(CRASHING, "segv", 1)
    assert_names_the_line(run, "(volatile int *)8")
    assert_has_the_inputs(run)
    assert "Segmentation fault" in run.stderr
    markdown = execute([tool.diverge, "report", "--format=markdown", run.capture]).stdout
    assert "(volatile int *)8" in markdown.partition("```cpp")[2]
    refused = execute([tool.diverge, "workaround", run.capture])
    assert (refused.returncode, "the process died" in refused.stdout) == (1, True)


def test_an_abort_in_a_later_call_under_faulthandler(any_tool):
    run = any_tool.run(CRASHING, "abort", 3, PYTHONFAULTHANDLER=1)
    assert assert_names_the_line(run, "abort()")["call"] == 3
    assert_has_the_inputs(run)


def test_an_illegal_instruction_in_a_call_that_is_not_observed(any_tool):
    run = any_tool.run("--calls=1", CRASHING, "illegal", 2)
    assert_names_the_line(run, "__builtin_trap")
    assert "Its arguments were not saved" in run.stderr


@pytest.mark.long
def test_a_hang(any_tool):
    # The kernel is built first, so that the time is not spent on that.
    assert any_tool.alone(CRASHING, "hang", 0).returncode == 0
    run = any_tool.run("--timeout=45", CRASHING, "hang", 1)
    assert assert_names_the_line(run, "spin")["fault"] == "hang"
    assert_has_the_inputs(run)


@pytest.mark.parametrize(
    ("fault", "verb", "name", "offset"),
    [
        ("read", "reads", "in", 380),
        ("write", "writes", "out", 380),
        ("underrun", "reads", "in", -4),
    ],
)
def test_an_access_outside_a_buffer_with_every_number_right(any_tool, fault, verb, name, offset):
    run = any_tool.run(CRASHING, fault, 1)
    (finding,) = run.report["findings"]
    assert (run.status, finding["verdict"], finding["fault"]) == (1, "miscompile", "out_of_bounds")
    assert f"{verb} outside its buffers: {name}_ptr0 has 380 bytes" in finding["summary"]
    assert finding["summary"].endswith(f"at offset {offset}.")
    assert not any(tensor["out_of_tolerance"] for tensor in run.report["tensors"])
    # Two ops use that argument, so neither is accused.
    assert finding["culprit"] is None


@pytest.mark.slow
def test_a_buffer_of_whole_pages_is_fenced_at_its_start_too(any_tool):
    (finding,) = any_tool.run(CRASHING, "underrun", 1, 1024).report["findings"]
    assert finding["fault"] == "out_of_bounds"
    assert "in_ptr0 has 77,824 bytes" in finding["summary"]
    assert finding["summary"].endswith("at offset -4.")


def test_a_crash_outside_a_kernel_accuses_none(any_tool, tmp_path):
    (tmp_path / "wild.py").write_text(
        "import ctypes, torch\ntorch.compile(lambda x: x.t())(torch.eye(2))\nctypes.string_at(8)"
    )
    run = any_tool.run(tmp_path / "wild.py")
    assert (run.status, run.report["findings"]) == (2, [])
    assert "(Segmentation fault) outside compiled code" in run.report["trouble"]


STUCK = "import threading\nprint(flush=True) or threading.Event().wait()\n"


def test_a_timeout_says_where_the_script_was(any_tool, tmp_path):
    (tmp_path / "ждёт.py").write_text(STUCK)
    run = any_tool.run("--timeout", "8s", "ждёт.py", cwd=tmp_path)
    assert run.status == 2
    assert "timed out after 8 s outside compiled code, at ждёт.py:2" in run.stderr
    assert run.report["stopped_at"] == {"file": "ждёт.py", "line": 2}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_says_where_the_script_was(any_tool, tmp_path, number):
    (tmp_path / "stuck.py").write_text(STUCK)
    with subprocess.Popen(
        [any_tool.diverge, "--python", any_tool.python, "stuck.py"],
        cwd=tmp_path,
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as diverge:
        diverge.stdout.readline()
        os.kill(diverge.pid, number)
        try:
            printed = diverge.communicate(timeout=PATIENCE_S)[1]
        finally:
            diverge.kill()
    assert "interrupted outside compiled code, at stuck.py:2" in printed
    assert diverge.returncode == 2


def test_ctrl_c_on_a_terminal_says_where_the_script_was(any_tool, tmp_path):
    (tmp_path / "stuck.py").write_text(STUCK.replace("print(", "print('waiting', "))
    with Terminal(tmp_path, 120, 50) as terminal:
        terminal.start(any_tool.diverge, "--batch", "--python", any_tool.python, "stuck.py")
        terminal.wait_for("waiting")
        terminal.press("C-c")
        terminal.expect("interrupted outside compiled code, at stuck.py:2")
        assert terminal.wait_for_shell() == 2
