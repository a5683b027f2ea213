"""Large tensors, shared weights, and too little memory."""

import re

import pytest
from harness import PROGRAMS, line_with

LARGE = PROGRAMS / "large.py"


def limit_data(room):
    """Lines of a script that has imported re and resource."""
    return (
        "used = int(re.search(r'VmData:\\s*(\\d+)', open('/proc/self/status').read())[1]) << 10\n"
        f"resource.setrlimit(resource.RLIMIT_DATA, (used + {room}, -1))\n"
    )


@pytest.mark.slow
def test_a_fault_in_the_last_rows_of_a_large_tensor_is_placed_and_described(tool):
    run = tool.run(LARGE, "clipped")
    (finding,) = run.report["findings"]
    assert (finding["verdict"], finding["culprit"]["line"]) == (
        "miscompile",
        line_with(LARGE, "# culprit"),
    ), run.stderr
    (wrong,) = run.tensors(op="neg")
    damage = finding["damage"]
    assert (damage["elements"], damage["where"]) == (3000, "the last 3 batches")
    saved = run.load(wrong)
    assert (saved["compiled"][-3:] == 100).all()
    assert saved["compiled"][tuple(damage["worst_at"])] == damage["compiled"]
    assert abs(saved["float64"] - saved["eager"]).max() < 1e-3
    # Nobody asked for the rest in float64.
    assert run.tensors(op="softmax")[0]["compiled_vs_float64"] is None
    assert "--taps all" in run.full


@pytest.mark.long
def test_all_taps_give_every_value_of_a_large_graph(any_tool):
    run = any_tool.run("--taps=all", "--keep=none", LARGE, "clipped")
    assert run.report["culprit"]["line"] == line_with(LARGE, "# culprit")
    assert run.tensors(op="softmax")[0]["compiled_vs_float64"]["max_abs"] < 1e-6
    assert "exp" in [value["value"] for value in run.report["inner_values"]]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["training", "decaying"])
def test_weights_that_are_shared_stay_as_the_script_leaves_them(any_tool, how):
    run = any_tool.run("--keep=none", LARGE, how)
    assert (run.status, run.stdout) == (0, any_tool.alone(LARGE, how).stdout), run.stderr
    assert all(call["ops_checked"] == len(call["ops"]) for call in run.report["calls"])
    assert run.report["calls_against_python"]


@pytest.mark.slow
def test_a_weight_that_changes_under_its_reference_accuses_nobody(any_tool):
    run = any_tool.run("--keep=none", LARGE, "changed_meanwhile")
    (entry,) = run.open_entries()
    assert (run.report["verdict"], run.report["findings"]) == ("unknown", []), run.stderr
    assert (entry["call"], entry["phase"]) == (1, "backward")
    assert "one of its weights was changed" in entry["why"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "why"),
    [("saved_and_changed", "changed after its forward"), ("raced", "another thread")],
)
def test_an_input_that_the_script_changes_unseen_accuses_nobody(any_tool, how, why):
    run = any_tool.run(LARGE, how)
    assert (run.report["verdict"], run.report["findings"]) == ("unknown", []), run.stderr
    assert any(why in entry["why"] for entry in run.open_entries()), run.stderr


@pytest.mark.slow
def test_a_backward_that_cannot_be_recorded_leaves_the_script_its_memory(any_tool, tmp_path):
    script = tmp_path / "tight.py"
    script.write_text(
        "import re, resource, torch\n"
        "model = torch.nn.Sequential(*(torch.nn.Linear(3072, 3072) for _ in range(3)))\n"
        "step, x = torch.compile(model), torch.ones(8, 3072)\n"
        "step(x).sum().backward(), model.zero_grad()\n"
        f"{limit_data(175_000_000)}"
        "step(x).sum().backward()\n"
    )
    run = any_tool.run("--calls=2", "--keep=none", script)
    assert (run.status, run.report["script_status"]) == (2, 0), run.stderr
    assert "can be spared" in run.open_entries()[0]["why"]


@pytest.mark.slow
def test_with_too_little_memory_the_script_finishes_and_the_reason_is_given(any_tool, tmp_path):
    script = tmp_path / "tight.py"
    script.write_text(
        "import re, resource, torch\n"
        "step, x = torch.compile(lambda x: x.sin() * 2), torch.ones(30_000_000)\n"
        "step(x)\n"
        f"{limit_data(200_000_000)}"
        "print(step(x).max().item() > 1)\n"
    )
    run = any_tool.run("--calls=2", script)
    (entry,) = run.open_entries()
    assert (run.status, run.report["script_status"], run.stdout) == (2, 0, "True\n"), run.stderr
    assert "need another 120 MB of memory" in entry["why"]


@pytest.mark.long
def test_long_work_leaves_lines_of_progress_in_a_log(any_tool):
    run = any_tool.run(LARGE, "slowly")
    assert re.search(
        r"^diverge: \[\d+:\d\d\] examining graph 1, call 1: kernel \d of 3, ",
        run.stderr,
        re.MULTILINE,
    ), run.stderr


@pytest.mark.long
def test_slabs_and_shared_weights_on_the_virtual_gpu(cuda_tool):
    run = cuda_tool.run("--virtual-gpu", "--keep=none", LARGE, "clipped", DEVICE="cuda")
    assert run.report["culprit"]["line"] == line_with(LARGE, "# culprit"), run.stderr
    assert run.report["findings"][0]["damage"]["where"] == "the last 3 batches"
    run = cuda_tool.run("--virtual-gpu", "--keep=none", LARGE, "training", DEVICE="cuda")
    assert (run.report["findings"], run.open_entries()) == ([], []), run.stderr
