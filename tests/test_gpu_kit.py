"""The copy of a build that carries the GPU checks to another machine."""

import json
import shutil
import sys

import pytest
from cases import CASES
from harness import execute


@pytest.fixture(scope="module")
def kit(build, tmp_path_factory):
    made = execute(["make", "-C", build, "gpu-kit"])
    assert made.returncode == 0, made.stderr
    return shutil.copytree(build / "gpu-kit", tmp_path_factory.mktemp("kit") / "elsewhere")


def test_it_needs_only_the_c_library_and_skips_without_a_gpu(any_tool, kit):
    (diverge,) = kit.rglob("bin/diverge")
    libraries = execute(["ldd", diverge]).stdout
    assert "libc.so" in libraries
    assert not [name for name in ("jansson", "curses", "tinfo") if name in libraries]
    command = ["make", "-sC", kit, "--no-print-directory", "check-gpu", f"PYTHON={any_tool.python}"]
    done = execute(command, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(f"skipped: {any_tool.python} has no GPU to use: ")


def check(kit, tool, results, *words):
    (diverge,) = kit.rglob("bin/diverge")
    command = [sys.executable, kit / "tests/gpu/check.py", diverge, "--python", tool.python]
    done = execute([*command, "--virtual", "--results", results, *words])
    lines = map(json.loads, results.read_text().splitlines())
    return done, {line["case"]: line["outcome"] for line in lines}


@pytest.mark.slow
def test_it_runs_a_case_from_where_it_was_copied(cuda_tool, kit, tmp_path):
    words = "--only", "second_device", "--only", "device_breakpoint"
    done, outcomes = check(kit, cuda_tool, tmp_path / "results", *words)
    assert outcomes == {"second_device": "passed", "device_breakpoint": "skipped"}, done.stdout
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "1 passed, 1 skipped")


def test_it_ends_in_time_and_says_what_it_did_not_run(cuda_tool, kit, tmp_path):
    done, outcomes = check(kit, cuda_tool, tmp_path / "results", "--limit", "0.5")
    assert (done.returncode, set(outcomes)) == (1, set(CASES))
    assert outcomes["fused_multiply_add"] == "timed out"
    assert outcomes["correct_programs"] == "not run"
