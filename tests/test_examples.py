"""The four reports that the tool was built around."""

import numpy as np
import pytest
from harness import EXAMPLES, debugger_path, execute, line_with

DIAG_EMBED = EXAMPLES / "diag_embed_normalize.py"


@pytest.mark.parametrize("debugger", ["gdb", "cuda-gdb"])
def test_diag_embed_normalize(tool, debugger, tmp_path):
    trace = tmp_path / "mi.log"
    run = tool.run("--debugger", debugger_path(debugger), DIAG_EMBED, DIVERGE_TRACE_MI=trace)
    report = run.report
    calls = {
        "conv2d": "self.conv(",
        "batch_norm": "self.norm(",
        "relu": "F.relu",
        "diag_embed": "torch.diag_embed",
        "erf": "torch.erf",
        "normalize": "F.normalize",
    }
    for op, text in calls.items():
        line = line_with(DIAG_EMBED, text)
        assert [tensor["line"] for tensor in run.tensors(op=op)] == [line]
        assert f" {line}  {op}" in run.stderr

    (fused,) = run.tensors(op="diag_embed")
    stored = run.load(fused)
    assert fused["held"] == "fused"
    assert stored["compiled"].shape == (2, 8, 16, 16, 16)
    assert np.abs(stored["compiled"] - stored["eager"]).max() == fused["max_abs"]
    assert any(v["op"] == "diag_embed" and v["dtype"] == "bool" for v in report["inner_values"])
    assert 2e-7 < fused["max_abs"] < 2e-6

    assert (report["verdict"], run.status, report["faithful"]) == ("rounding", 1, True)
    assert report["first_divergence"]["op"] == report["culprit"]["op"] == "normalize"
    assert [source["op"] for source in report["sources"][:2]] == ["erf", "batch_norm"]
    assert report["sources"][0]["less_accurate"]
    assert report["findings"][0]["gain"] > 1e11
    assert report["findings"][0]["noise_floor"] > 1

    # The debugger stopped on both C++ kernels, and on each side of them and of the convolution.
    (call,) = report["calls"]
    assert (call["launches"], call["kernel_stops"], call["reproduced"]) == (3, 2, True)
    assert call["marker_stops"] >= 6
    assert trace.read_text().count("breakpoint-hit") == 2 + call["marker_stops"] + 2
    kernel = report["code"][0]["launches"][2]["path"]
    assert "at::vec" in (run.capture / kernel).read_text(), "this PyTorch generates scalar kernels"
    assert run.stdout == tool.alone(DIAG_EMBED).stdout
    assert execute([tool.diverge, "report", run.capture]).stdout in run.stderr


def test_pool_flatten_sum(tool):
    if tool.version != "2.12.1":
        pytest.skip("the fault is in PyTorch 2.12.1")
    script = EXAMPLES / "pool_flatten_sum.py"
    run = tool.run(script)
    assert float(run.stdout.split()[-1]) > 0.1
    (written,) = run.tensors(op="adaptive_avg_pool2d")
    (read,) = run.tensors(misread=True)
    assert written["out_of_tolerance"] == 0
    assert (read["written_by"]["op"], read["read_by"]["op"]) == ("adaptive_avg_pool2d", "sum")
    assert read["first_out_of_tolerance"] == 1617
    assert run.report["verdict"] == "miscompile"
    for place in ("first_divergence", "culprit"):
        assert run.report[place]["line"] == line_with(script, "rows.sum")
    assert "every batch but the first; written with row stride 1617, read with 1632" in run.stderr


def test_digamma_trapezoid(tool):
    report = tool.run(EXAMPLES / "digamma_trapezoid.py").report
    assert report["verdict"] == "rounding"
    assert report["first_divergence"]["op"] == report["culprit"]["op"] == "polygamma"
    assert {source["op"] for source in report["sources"][:3]} >= {"conv2d", "group_norm"}


def test_fractional_pool_rng(tool):
    run = tool.run("--allow", "rng", EXAMPLES / "fractional_pool_rng.py")
    assert (run.report["verdict"], run.status) == ("rng", 0)
    assert run.report["culprit"]["op"].startswith("fractional_max_pool2d")
    assert "Given the compiled draws, eager agrees" in run.stderr


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("digamma_trapezoid", "rounding"),
        ("diag_embed_normalize", "rounding"),
        ("fractional_pool_rng", "rng"),
    ],
)
def test_a_verdict_is_the_same_on_100_seeds(any_tool, tmp_path, name, verdict):
    head, _, tail = (EXAMPLES / f"{name}.py").read_text().partition("torch.manual_seed(0)")
    loop = "for seed in range(100):\n    torch._dynamo.reset()\n    torch.manual_seed(seed)"
    tail = tail.replace("manual_seed(42)", "manual_seed(seed)").replace("\n", "\n    ")
    head = head.replace("force_disable_caches = True", "force_disable_caches = False")
    (tmp_path / "seeds.py").write_text(head + loop + tail)
    report = any_tool.run("--keep", "none", tmp_path / "seeds.py").report
    assert [finding["verdict"] for finding in report["findings"]] == [verdict] * 100
