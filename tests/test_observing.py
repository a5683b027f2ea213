"""Observing changes nothing."""

from pathlib import Path

import pytest
from harness import PROGRAMS


def test_script_prints_the_same_with_cold_and_warm_caches(tool, tmp_path):
    words = [PROGRAMS / "sensitive.py", "two words", "$HOME", "--out"]
    given = {"stdin": "typed\n", "PYTHONPATH": tmp_path}
    for temperature in ("cold", "warm"):
        alone = tool.alone(*words, TORCHINDUCTOR_CACHE_DIR=tmp_path / "alone", **given)
        run = tool.run(*words, TORCHINDUCTOR_CACHE_DIR=tmp_path / "observed", **given)
        assert "the custom op ran" in alone.stdout, alone.stderr
        assert run.stdout == alone.stdout
        assert (run.report["script_status"], run.report["verdict"], run.status) == (3, "rng", 1)
        assert {code["cached"] for code in run.report["code"]} == {temperature == "warm"}
        assert run.tensors(op="batch_norm", phase="backward")
        assert run.tensors(op="sin", held="fused")


def test_an_unseeded_script_gets_a_seed_that_is_reported(any_tool):
    script = PROGRAMS / "unseeded.py"
    first = any_tool.run(script)
    again = any_tool.run("--seed", first.report["seed"], script)
    other = any_tool.run("--seed", "7", script)
    assert first.stdout == again.stdout
    assert set(first.stdout.split()).isdisjoint(other.stdout.split())
    assert other.report["seed"] == 7
    assert "seed 7" in other.stderr


def test_a_breakpoint_does_not_change_a_kernels_first_instruction(any_tool):
    if "avx512f" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("the processor has no AVX-512")
    run = any_tool.run("--debugger", "gdb", PROGRAMS / "first_instruction.py")
    assert run.stdout == "38.0\n", run.stderr
    assert run.report["calls"][0]["kernel_stops"] == 1
