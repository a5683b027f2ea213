"""Runs tests/direct, which imports the agent and needs no compiler, in the PyTorch under test."""

import pytest
from harness import TESTS


def test_the_agents_modules(tool):
    if tool.alone("-c", "import pytest").returncode:
        pytest.skip(f"{tool.python} has no pytest")
    options = ["-q", "-c", "/dev/null", "--noconftest", "-pno:cacheprovider"]
    done = tool.alone("-m", "pytest", *options, TESTS / "direct", PYTHONPATH=TESTS.parent / "shim")
    assert done.returncode == 0, done.stdout + done.stderr
