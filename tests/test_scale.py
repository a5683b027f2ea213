"""Large graphs, long runs and several ranks."""

import json
import shutil

import pytest
from harness import PROGRAMS, TESTS, execute, line_with

TRAINING = PROGRAMS / "training.py"
DEEP = TESTS / "cases/fault_in_deep_model.py"


def size_of(capture):
    return sum(path.stat().st_size for path in capture.rglob("*") if path.is_file())


@pytest.mark.slow
@pytest.mark.costly
def test_a_large_graph_gets_a_twin_only_where_a_buffer_is_in_doubt(tool):
    run = tool.run(DEEP)
    (call,), (finding,) = run.report["calls"], run.report["findings"]
    assert (finding["culprit"]["line"], finding["culprit"]["module"]) == (
        line_with(DEEP, "F.relu"),
        "4",
    )
    # A kernel that shows no buffer cannot be cleared by one.
    launches = json.loads((run.capture / run.report["code"][0]["origins"]).read_text())["launches"]
    without_buffers = sum(bool(launch["taps"]) and not launch["stores"] for launch in launches)
    assert call["twins"] == 1 + without_buffers < call["twins_spared"]
    assert call["ops_checked"] == len(call["ops"])
    assert "--taps all" in run.full


def test_ops_that_nothing_depends_on_are_listed(any_tool, tmp_path):
    script = tmp_path / "dead.py"
    script.write_text(
        "import torch\ntorch.compile(lambda x: (x.cos(), x.abs() + 1)[1])(torch.ones(9))"
    )
    report = any_tool.run("--taps=needed", script).report
    assert [note["op"] for note in report["unchecked"] if note["op"]] == ["cos"]
    assert [(call["ops_checked"], call["twins"]) for call in report["calls"]] == [(2, 0)]


@pytest.mark.slow
def test_a_fault_is_found_at_the_step_where_it_first_shows(any_tool):
    run = any_tool.run(TRAINING, 200, 150)
    finding = run.report["findings"][0]
    assert (finding["verdict"], finding["culprit"]["op"], finding["call"]) == (
        "miscompile",
        "clamp",
        150,
    )
    assert sorted({call["call"] for call in run.report["calls"]}) == [1, 150]
    short = any_tool.run(TRAINING, 3, 2)
    assert size_of(run.capture) == pytest.approx(size_of(short.capture), rel=0.01)


@pytest.mark.slow
def test_only_the_chosen_calls_are_examined(any_tool):
    run = any_tool.run("--calls", "2,7-8,19-", TRAINING, 20, 5)
    assert sorted({call["call"] for call in run.report["calls"]}) == [2, 7, 8, 19, 20]
    assert (run.report["findings"][0]["call"], run.report["calls_checked_at_outputs"]) == (7, 0)
    assert "--calls leaves them out" in run.full
    assert run.stdout == any_tool.alone(TRAINING, 20, 5).stdout
    never = any_tool.run("--calls=9", TRAINING, 2, 1)
    assert (never.status, never.report["verdict"]) == (2, "unknown")
    assert "before any call that --calls names" in never.stderr


@pytest.mark.parametrize("calls", ["0", "3-2", "1,", "-4", "x", "1 2"])
def test_a_bad_list_of_calls(build, calls):
    done = execute([build / "diverge", f"--calls={calls}", TRAINING])
    assert (done.returncode, "--calls takes numbers from 1" in done.stderr) == (2, True)


@pytest.mark.slow
def test_each_rank_has_a_capture_and_the_report_names_the_first_at_fault(tool, tmp_path):
    torchrun = [tool.python, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [tool.diverge, "--batch", "--python", tool.python, TRAINING, 6, 4, 1]
    done = execute([*torchrun, *command], cwd=tmp_path, GLOO_SOCKET_IFNAME="lo")
    assert done.stdout.count("loss") == 2, done.stderr

    ranks = tmp_path / "training.ranks.diverge"
    said = execute([tool.diverge, "report", ranks])
    assert said.returncode == 1
    assert "In training step 4, rank 1: graph 0, call 4" in said.stdout
    assert "ranks: 1 miscompile, 1 none. This is the report of rank 1." in said.stdout
    said = execute([tool.diverge, "report", "--full", ranks])
    assert "rank 0: none\nrank 1: miscompile at clamp" in said.stdout
    assert "The first is on rank 1: clamp" in said.stdout
    report = json.loads(execute([tool.diverge, "report", "--format=json", ranks]).stdout)
    assert (report["rank"], report["findings"][0]["call"]) == (1, 4)
    assert [rank["trouble"] for rank in report["ranks"]] == [None, None]

    shutil.rmtree(ranks / "rank-1")
    said = execute([tool.diverge, "report", ranks])
    assert (said.returncode, "rank 1: unknown; cannot open" in said.stdout) == (2, True)


def test_a_kernel_that_shows_no_buffer_is_not_spared_its_twin(any_tool, tmp_path):
    """It writes only a copy of the view, for the product to read."""
    (tmp_path / "copied.py").write_text(
        "import torch, torch._inductor.config as config\n"
        "config.cpp.inject_relu_bug_TESTING_ONLY = 'accuracy'\n"
        "model = torch.compile(lambda x, w: x.relu().t()[::2].t().expand(2, 8, 20) @ w)\n"
        "model(torch.randn(8, 40), torch.randn(2, 20, 40))\n"
    )
    run = any_tool.run("--taps=needed", tmp_path / "copied.py")
    assert (run.report["verdict"], run.report["culprit"]["op"]) == ("miscompile", "relu"), (
        run.stderr
    )
    assert run.report["calls"][0]["twins_spared"] == 0
