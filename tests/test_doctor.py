import shutil
import sys

import pytest
from harness import execute


def doctor(tool, *words, before=(), **settings):
    done = execute([*before, tool.diverge, "doctor", *words], **settings)
    lines = done.stdout.replace("\n" + " " * 23, " ").splitlines()
    return done.returncode, {line[7:23].strip(): (line[:7].strip(), line[23:]) for line in lines}


def failures(checks):
    return {subject: words for subject, (mark, words) in checks.items() if mark == "FAILED"}


@pytest.mark.slow
def test_a_working_machine(cuda_tool):
    status, checks = doctor(
        cuda_tool, "--python", cuda_tool.python, "--debugger=gdb", "--virtual-gpu"
    )
    assert (status, failures(checks)) == (0, {})
    assert checks["PyTorch"][1].startswith(cuda_tool.version)
    working = ["compiler", "ptrace", "C++ kernels", "virtual GPU", "element"]
    assert [checks[subject][0] for subject in working] == ["ok"] * len(working)
    assert checks["device stops"][0] == "note"
    assert {"driver", "GPU"} < set(checks)


def test_everything_missing_is_said_at_once(any_tool):
    status, checks = doctor(any_tool, "--python", sys.executable, "--debugger", "/no/gdb")
    failed = failures(checks)
    assert (status, list(failed)) == (2, ["PyTorch", "debugger"])
    assert "pip install torch" in failed["PyTorch"]
    assert "/no/gdb" in failed["debugger"]
    assert "not tried" in checks["known faults"][1]


def test_the_command_that_installs_a_debugger_has_a_line_to_itself(any_tool, tmp_path):
    (tmp_path / "conda").symlink_to(shutil.which("false"))
    done = execute([any_tool.diverge, "doctor", "--python", sys.executable], PATH=tmp_path)
    assert "conda install -y -c conda-forge gdb" in map(str.strip, done.stdout.splitlines())


def test_no_compiler_and_no_ptrace(any_tool):
    before = [any_tool.build / "tests/no_ptrace"]
    status, checks = doctor(
        any_tool,
        "--python",
        any_tool.python,
        before=before,
        CXX="/no/c++",
        ASAN_OPTIONS="detect_leaks=0",
    )
    failed = failures(checks)
    assert (status, list(failed)) == (2, ["compiler", "ptrace"])
    assert "install g++" in failed["compiler"]
    assert "ptrace_scope" in failed["ptrace"]


def test_programs_that_are_something_else(any_tool):
    status, checks = doctor(any_tool, "--python", "true", "--debugger", "true")
    assert (status, list(failures(checks))) == (2, ["interpreter", "debugger"])
