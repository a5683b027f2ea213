"""The copy of a build that carries the GPU checks to another machine."""

import shutil
import sys

import pytest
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


@pytest.mark.long
def test_its_checks_pass_under_the_interpreter(any_tool, kit):
    (diverge,) = kit.rglob("bin/diverge")
    script = kit / "tests/gpu/check.py"
    done = execute([sys.executable, script, diverge, "--python", any_tool.python, "--interpreted"])
    assert done.stdout.endswith("10 passed, 0 failed\n"), done.stdout
