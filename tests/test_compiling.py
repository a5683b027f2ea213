import pytest
from harness import PROGRAMS, line_with

WAYS = PROGRAMS / "ways.py"


@pytest.fixture(scope="module")
def ways(tool):
    run = tool.run("--check-dynamo", WAYS)
    assert run.report["script_status"] == 0, run.stderr
    return run


def on(run, marker, **wanted):
    return run.tensors(line=line_with(WAYS, f"# {marker}"), **wanted)


@pytest.mark.parametrize(
    "marker", ["decorator", "before the break", "mutation", "thread", "optimizer", "branch"]
)
def test_op_is_seen_and_agrees(ways, marker):
    tensors = on(ways, marker)
    assert tensors
    assert not any(tensor["out_of_tolerance"] for tensor in tensors)


def test_only_dropout_diverges(ways):
    assert [(f["verdict"], f["culprit"]["op"]) for f in ways.report["findings"]] == [
        ("rng", "dropout")
    ]
    assert ways.report["faithful"]


def test_only_what_is_out_of_reach_is_unchecked(ways):
    whys = {note["why"] for note in ways.report["unchecked"]}
    assert whys == {
        # Half of it is uninitialised.
        "result differs, but it varies between two uncompiled runs too",
        # The second run watches one thread.
        "with compilation off, the script made other calls",
    }


def test_later_calls_are_checked_and_a_reset_starts_afresh(ways):
    assert [tensor["call"] for tensor in on(ways, "decorator")] == [1, 1]
    assert ways.report["calls_checked_at_outputs"] == 3


def test_module_paths_and_the_line_of_a_stock_module(ways):
    (linear,) = on(ways, "module", op="linear", dtype="bfloat16")
    assert linear["module"] == "layers.0"
    assert {tensor["module"] for tensor in on(ways, "stock module")} == {"0"}


def test_graph_break_gives_two_graphs_and_prints_once(ways):
    (before,), (after,) = on(ways, "before the break"), on(ways, "after the break")
    assert after["graph"] == before["graph"] + 1
    assert ways.stdout == "between two graphs\n"


def test_each_shape_is_examined_with_its_fused_values(ways):
    assert [t["shape"] for t in on(ways, "recompiled")] == [[5, 19], [4, 19], [3, 19]]
    fused = on(ways, "dynamic", op="erf")
    assert [(t["held"], t["seen"]) for t in fused] == [("fused", 125), ("fused", 96)]


def test_backward_is_checked_with_the_compiled_mask(ways):
    gradients = on(ways, "dropout", phase="backward") + on(ways, "trained", phase="backward")
    assert {tensor["op"] for tensor in gradients} == {"matmul", "dropout", "sigmoid", "square"}
    assert not any(tensor["out_of_tolerance"] for tensor in gradients)


def test_graph_without_kernels_is_checked_at_its_output(ways):
    assert on(ways, "no kernel") or on(ways, "no kernel", kind="output")


def test_uninitialised_elements_are_left_out(ways):
    tensors = on(ways, "half filled", op="setitem") + on(ways, "half filled", kind="output")
    assert {(t["seen"], t["elements"], t["max_abs"]) for t in tensors} == {(95, 190, 0)}


@pytest.mark.slow
def test_under_pytest(tool):
    if tool.alone("-c", "import pytest").returncode:
        pytest.skip(f"{tool.python} has no pytest")
    script = PROGRAMS / "compiled_in_pytest.py"
    run = tool.run(
        "-m", "pytest", "-q", "-c", "/dev/null", "--noconftest", "-pno:cacheprovider", script
    )
    assert "1 passed" in run.stdout
    assert (run.status, run.report["verdict"]) == (0, "none")
    assert [t["op"] for t in run.tensors(line=line_with(script, "# compiled"))] == ["sin", "add"]
    assert (run.report["unchecked"], run.report["calls_against_python"]) == ([], 1)
