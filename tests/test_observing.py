"""Observing changes nothing."""

import random
import re
from pathlib import Path

import pytest
from harness import PROGRAMS


@pytest.mark.costly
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


@pytest.mark.slow
def test_cached_code_of_an_equivalent_op_is_seen_inside(any_tool, tmp_path):
    script = tmp_path / "twice.py"
    script.write_text(
        "import torch\n"
        "torch.compile(lambda x: x.sign() * 2)(torch.ones(9))\n"
        "torch.compile(lambda x: x.sgn() * 2)(torch.ones(9))\n"
    )
    run = any_tool.run(script)
    assert run.tensors(op="sgn", held="fused"), run.stderr


@pytest.mark.slow
def test_an_unseeded_script_gets_a_seed_that_is_reported(any_tool):
    script = PROGRAMS / "unseeded.py"
    first = any_tool.run(script)
    again = any_tool.run("--seed", first.report["seed"], script)
    other = any_tool.run(script)
    assert first.stdout == again.stdout
    assert set(first.stdout.split()).isdisjoint(other.stdout.split())
    assert f"seed {other.report['seed']}" in other.stderr


def test_each_rank_draws_a_seed_of_its_own_or_takes_the_one_for_it(any_tool, tmp_path):
    (tmp_path / "draw.py").write_text("import random\nprint(random.random())\n")

    def drawn(rank, *flags):
        return any_tool.run(*flags, tmp_path / "draw.py", RANK=rank, WORLD_SIZE=2).stdout

    assert drawn(0) != drawn(1)
    assert drawn(1, "--seed=5,7") == f"{random.Random(7).random()}\n"


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 5))]
)
def test_threads_signals_generators_and_custom_ops(tool, tmp_path, seed):
    def written(folder):
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    for name in ("alone", "observed"):
        (tmp_path / name).mkdir()
    # PyTorch's own tracebacks differ after a hit, which only the second run would have.
    uncached = {"TORCHINDUCTOR_FX_GRAPH_CACHE": 0, "TORCHINDUCTOR_AUTOGRAD_CACHE": 0}
    alone = tool.alone(PROGRAMS / "busy.py", seed, cwd=tmp_path / "alone", **uncached)
    run = tool.run("--allow=rng", PROGRAMS / "busy.py", seed, cwd=tmp_path / "observed", **uncached)
    assert (alone.returncode, "False\n" in alone.stdout, "lost" in alone.stdout) == (
        0,
        False,
        False,
    )
    assert run.stdout.splitlines() == alone.stdout.splitlines()
    assert run.status == 0, run.stderr
    # The profiler's own lines begin with the time, and so does a line of progress.
    said = (
        re.sub(r"(.*\d\d:\d\d:\d\d|diverge: \[).*\n", "", text)
        for text in (run.stderr, alone.stderr)
    )
    assert next(said).partition("diverge: ")[0] == next(said)
    assert written(tmp_path / "observed") == written(tmp_path / "alone")
    assert written(tmp_path / "alone")["jitter.txt"]


@pytest.mark.parametrize(
    "kind", ["correct", pytest.param("called_from_cpp", marks=pytest.mark.slow)]
)
def test_a_custom_op_runs_only_when_the_script_calls_it(tool, kind):
    run = tool.run(PROGRAMS / "custom_ops.py", kind)
    assert (run.status, run.report["script_status"]) == (0, 0), run.stderr
    assert run.stdout == tool.alone(PROGRAMS / "custom_ops.py", kind).stdout


def test_a_breakpoint_does_not_change_a_kernels_first_instruction(any_tool):
    if "avx512f" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("the processor has no AVX-512")
    run = any_tool.run("--debugger", "gdb", PROGRAMS / "first_instruction.py")
    assert run.stdout == "38.0\n", run.stderr
    assert run.report["calls"][0]["kernel_stops"] == 1
