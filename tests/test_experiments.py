"""Faults that the error model allows, and what only looks like them."""

import pytest
from harness import PROGRAMS, line_with

SLIGHT = PROGRAMS / "slight.py"
# Each with its stage, and the experiment that shows it.
FAULTS = {
    "pass:exp:bfloat16:8:512:0.01": ("pass", "float64"),
    "pass:tanh_gradient:bfloat16:8:512:0.01": ("pass", "float64"),
    "kernel:layer_norm:float32:8:4096:1e-5": ("codegen", "step"),
    "kernel:row_sum:float32:2:1000000:term": ("codegen", "exact_sum"),
}
MORE_FAULTS = {
    "pass:row_sum:float32:2:1000000:term": ("pass", "float64"),
    "kernel:exp:bfloat16:8:512:0.01": ("codegen", "step"),
    "kernel:column_mean:float32:40961:16:1e-5": ("codegen", "exact_sum"),
}


# Their tensors are tried in slabs, and their steps wait until they are asked for.
LARGE_FAULTS = {
    "pass:exp:bfloat16:2100:4096:0.01": ("pass", "float64"),
    "kernel:layer_norm:float32:1100:4096:1e-5": ("codegen", "step"),
    "kernel:row_sum:float32:8:1000000:term": ("codegen", "exact_sum"),
}


def check(run, faults):
    found = [
        (f["graph"], f["culprit"]["line"], f["stage"], f.get("proof"))
        for f in run.report["findings"]
        if f["verdict"] in ("crash", "miscompile", "unknown")
    ]
    assert found == [
        (graph, line_with(SLIGHT, f"# {fault.split(':')[1]}"), *how)
        for graph, (fault, how) in enumerate(faults.items())
    ], run.stderr


@pytest.mark.slow
@pytest.mark.costly
def test_a_slight_fault_is_placed_by_experiment(tool):
    check(tool.run("--keep", "none", SLIGHT, *FAULTS), FAULTS)


@pytest.mark.slow
def test_slight_faults_in_large_tensors(any_tool):
    check(any_tool.run("--keep", "none", SLIGHT, *LARGE_FAULTS), LARGE_FAULTS)


@pytest.mark.long
def test_more_slight_faults(tool):
    check(tool.run("--keep", "none", SLIGHT, *MORE_FAULTS), MORE_FAULTS)


@pytest.mark.parametrize(
    ("fault", "broken"),
    [
        pytest.param(
            "pass:exp:bfloat16:8:512:0.01",
            "reference.unrounded:Rewrite:eager",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "kernel:exp:bfloat16:8:512:0.01",
            "reference.precisions:NumbersRounded:call",
            marks=pytest.mark.long,
        ),
        pytest.param(
            "kernel:column_mean:float32:40961:16:1e-5",
            "kernels.exact_sum:ExactSum:run",
            marks=pytest.mark.long,
        ),
    ],
)
def test_an_experiment_that_breaks_off_leaves_its_op_open(any_tool, fault, broken):
    run = any_tool.run("--keep", "none", "--allow=rounding,precision", SLIGHT, fault, BROKEN=broken)
    (entry,) = run.open_entries()
    line = line_with(SLIGHT, f"# {fault.split(':')[1]}")
    assert (run.status, entry["line"], entry["why"]) == (2, line, "MemoryError"), run.stderr


@pytest.mark.long
def test_slight_faults_in_triton_kernels(cuda_tool):
    run = cuda_tool.run("--virtual-gpu", "--keep", "none", SLIGHT, *MORE_FAULTS, DEVICE="cuda")
    check(run, MORE_FAULTS)


@pytest.mark.slow
@pytest.mark.costly
def test_rearranged_and_inaccurate_ops_are_not_accused(tool):
    run = tool.run(PROGRAMS / "rearranged.py")
    assert run.report["script_status"] == 0, run.stderr
    assert run.report["verdict"] in ("none", "rounding", "precision"), run.stderr
    assert run.report["unchecked"] == []


@pytest.mark.slow
@pytest.mark.costly
def test_each_of_several_writes_to_a_tensor_is_judged_on_its_own_result(tool):
    script = PROGRAMS / "writes_in_turn.py"
    run = tool.run("--keep", "none", script)
    lines = [(f["culprit"] or {}).get("line") for f in run.report["findings"]]
    marks = (
        "# after the writes",
        "# among the writes",
        "# gives what",
        "# a view of",
        "# before a write",
        "# shows only",
        "# and in its",
        "# and in its",
    )
    assert lines == [line_with(script, mark) for mark in marks], run.stderr
    assert {finding["stage"] for finding in run.report["findings"][-4:]} == {"pass"}
    assert [note for note in run.report["unchecked"] if "lanes" not in note["what"]] == []
