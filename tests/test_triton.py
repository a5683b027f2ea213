"""Inductor's Triton kernels under Triton's interpreter. Nothing here runs on a GPU."""

import re

import pytest
from harness import EXAMPLES, PROGRAMS, TESTS, line_with, need_triton

ON_DEVICE = PROGRAMS / "on_device.py"


def interpret(tool, *words):
    need_triton(tool)
    return tool.run(PROGRAMS / "interpreted.py", *words)


def reasons(run):
    return [note["why"] for note in run.report["unchecked"] if "Dynamo" not in note["what"]]


def kernels_of(run):
    return [launch["name"] for code in run.report["code"] for launch in code["launches"]]


@pytest.fixture(scope="module")
def kinds(tool):
    return interpret(tool, ON_DEVICE, "kinds")


def test_every_kind_of_kernel_is_tapped_faithfully(kinds):
    report = kinds.report
    assert (report["verdict"], report["faithful"], reasons(kinds)) == ("none", True, []), (
        kinds.stderr
    )
    assert sorted(name[:10] for name in kernels_of(kinds)) == [
        "triton_per",
        "triton_poi",
        "triton_poi",
        "triton_red",
    ]
    assert any("YBLOCK" in path.read_text() for path in (kinds.capture / "kernels").iterdir())
    (call,) = report["calls"]
    assert call["values_seen"] == call["values"]
    assert call["marker_stops"] >= 2 * call["launches"] == 2 * call["twins"]
    fused = {tensor["op"] for tensor in kinds.tensors(held="fused", max_abs=0)}
    assert fused >= {"mul", "abs", "sub", "pad", "add"}


@pytest.mark.parametrize("capability", [80, 90])
def test_tapped_kernels_compile_and_launch_as_the_real_ones(tool, kinds, capability):
    done = tool.alone(PROGRAMS / "cubins.py", TESTS.parent / "shim", kinds.capture, capability)
    built = dict(line.split() for line in done.stdout.splitlines())
    assert list(built) == kernels_of(kinds), done.stderr
    assert "0" not in built.values()


def test_relu_fault_inside_a_fused_reduction(tool):
    run = interpret(tool, ON_DEVICE, "fused_relu")
    assert run.stdout == tool.alone(PROGRAMS / "interpreted.py", ON_DEVICE, "fused_relu").stdout
    (finding,) = run.report["findings"]
    assert (finding["verdict"], finding["stage"]) == ("miscompile", "codegen")
    assert finding["culprit"]["line"] == line_with(ON_DEVICE, "active = torch.relu")
    (relu,) = run.tensors(op="relu")
    assert (relu["held"], relu["kernel"][:10]) == ("fused", "triton_per")


def test_pool_flatten_sum(tool):
    if tool.version != "2.12.1":
        pytest.skip("only PyTorch 2.12.1 has this fault")
    run = interpret(tool, EXAMPLES / "pool_flatten_sum.py")
    finding = run.report["findings"][0]
    assert (finding["fault"], finding["culprit"]["op"]) == ("read", "sum")
    assert finding["kernel"].startswith("triton_")
    assert finding["read"]["damage"]["stride"] == "written with row stride 1617, read with 1632"


@pytest.mark.slow
@pytest.mark.costly
def test_correct_programs_are_cleared(tool):
    run = interpret(tool, ON_DEVICE, "correct")
    assert (run.stdout.count("max diff"), run.report["script_status"]) == (9, 0), run.stderr
    assert {finding["verdict"] for finding in run.report["findings"]} <= {"rounding"}, run.stderr
    assert run.report["verdict"] in ("none", "rounding")
    assert run.report["faithful"]
    # A fork cannot stand in, and two of the programs write to tensors that they were given.
    assert run.report["calls_against_python"] >= 7
    assert [why for why in reasons(run) if not why.startswith("a fork cannot use the GPU")] == []


def test_a_users_kernel_is_an_op_of_its_own(tool):
    if tool.version.startswith("2.10."):
        pytest.skip("without a driver to analyse the kernel, PyTorch 2.10 drops it as dead code")
    run = interpret(tool, ON_DEVICE, "users_kernel")
    (finding,) = run.report["findings"]
    assert [op["op"] for op in finding["ops"]] == [finding["culprit"]["op"]] == ["relu"], run.stderr
    (own,) = run.tensors(line=line_with(ON_DEVICE, "kernel[(2,)]"))
    assert (own["kernel"][:7], own["max_abs"]) == ("add_one", 0)


def test_a_template_is_checked_at_its_buffers(any_tool):
    run = interpret(any_tool, ON_DEVICE, "template")
    assert run.report["verdict"] == "none", run.stderr
    assert reasons(run) == ["it is a template, so it is checked at its buffers"]
    assert run.tensors(op="abs")[0]["kernel"].startswith("triton_tem")


def test_tf32_is_rounding_only_where_it_is_allowed(any_tool):
    allowed = interpret(any_tool, ON_DEVICE, "tf32_allowed")
    assert (allowed.report["verdict"], allowed.report["sources"][0]["cause"]) == (
        "rounding",
        "tf32",
    )
    assert "TF32" in allowed.stderr
    refused = interpret(any_tool, ON_DEVICE, "cut_to_tf32")
    assert (refused.report["verdict"], refused.report["culprit"]["op"]) == ("miscompile", "matmul")


def test_the_interpreter_gives_cpp_kernels_no_allowance_for_tf32(any_tool):
    run = any_tool.run(PROGRAMS / "interpreter_unused.py", TRITON_INTERPRET=1)
    assert run.report["verdict"] == "miscompile", run.stderr
    assert (run.report["culprit"]["op"], kernels_of(run)[-1][:3]) == ("matmul", "cpp")


def test_a_compile_that_chooses_triton_for_itself_may_use_tf32(any_tool):
    run = interpret(any_tool, ON_DEVICE, "tf32_allowed_in_one_compile")
    assert run.report["verdict"] == "rounding", run.stderr
    assert run.report["sources"][0]["cause"] == "tf32"


def test_the_order_of_atomic_additions_is_rounding(any_tool):
    run = interpret(any_tool, ON_DEVICE, "atomic_sum")
    assert (run.report["verdict"], run.report["faithful"]) == ("rounding", False), run.stderr
    main, *others = run.report["sources"]
    assert (main["op"], main["cause"]) == ("index_add", "atomic")
    assert all(source["own_error"] < 1e-6 for source in others)
    assert any("atomic additions" in why for why in reasons(run))


def test_calls_that_a_graph_records_or_replays_are_told_apart(tool):
    run = interpret(tool, ON_DEVICE, "replayed_layers")
    report = run.report
    assert report["verdict"] == "none", run.stderr
    assert "def partition_0" in (run.capture / report["code"][0]["wrapper"]).read_text()
    assert [(c["call"], c["cuda_graph"], c["twins"] > 0) for c in report["calls"]] == [
        (1, None, True)
    ] * 2
    said = [(n["call"], re.search(r"CUDA graph (\w+)", n["what"])) for n in report["unchecked"]]
    assert {(call, how[1]) for call, how in said if how} == {(2, "recorded"), (3, "replayed")}
    assert (report["calls_replayed"], report["calls_checked_at_outputs"]) == (4, 6)


def test_a_wrong_replay_accuses_no_op(any_tool):
    run = interpret(any_tool, ON_DEVICE, "replayed_stale")
    assert (run.report["verdict"], run.report["culprit"]) == ("unknown", None)
    assert run.report["calls"][-1]["cuda_graph"] == "replayed"
    assert "CUDA graph" in run.report["findings"][0]["summary"]


def test_a_fault_on_the_device_names_its_kernel(any_tool):
    run = interpret(any_tool, ON_DEVICE, "index_out_of_range")
    finding = run.report["findings"][0]
    assert (run.status, finding["verdict"], finding["call"]) == (1, "crash", 2), run.stderr
    assert "index" in finding["kernel"]
    assert "device-side assert" in finding["summary"]
    # The script meets the error too.
    assert run.report["script_status"] == 1


def test_a_write_past_a_buffer(any_tool):
    run = interpret(any_tool, ON_DEVICE, "one_too_many")
    (finding,) = run.report["findings"]
    assert (finding["fault"], finding["culprit"]["op"]) == ("out_of_bounds", "add"), run.stderr
    assert "writes outside its buffers: out_ptr0 has 380 bytes" in finding["summary"]
