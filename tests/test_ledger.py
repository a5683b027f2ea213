"""Status 0 means checked: whatever was not compared with eager is named, and makes the run fail."""

import json
import os
import shutil
import signal

import pytest
from harness import PROGRAMS, TESTS, execute, line_with

BYPASSING = PROGRAMS / "bypassing.py"
RESULTS = PROGRAMS / "results.py"
CUSTOM_OPS = PROGRAMS / "custom_ops.py"


def named(run, script, marker):
    line = line_with(script, f"# {marker}")
    return " ".join(f"{n['what']}: {n['why']}" for n in run.open_entries() if n["line"] == line)


def bypassing(tool, kind, verdict="unknown"):
    run = tool.run("--allow=rounding,precision,rng,miscompile,crash", BYPASSING, kind)
    assert (run.status, run.report["verdict"]) == (2, verdict), run.stderr
    assert run.report["script_status"] == 0, run.stderr
    return run


def test_what_compiles_nothing_of_its_own_opens_no_entry(tool):
    run = tool.run(BYPASSING, "harmless")
    assert (run.status, run.report["script_status"]) == (0, 0), run.stderr
    assert run.stdout == f"[] {os.environ.get('PYTHONPATH')}\n" * 2 + "False False\n"


@pytest.mark.slow
def test_other_backends_and_other_ways_into_inductor_are_named(tool):
    run = bypassing(tool, "here", "miscompile")
    verdicts = [finding["verdict"] for finding in run.report["findings"]]
    assert verdicts == ["miscompile", "rounding"]
    assert "The backend is meddle" in run.full
    assert "the backend aot_eager" in named(run, BYPASSING, "aot_eager")
    assert "writes a file" in named(run, BYPASSING, "aot_eager")
    assert "without Dynamo" in named(run, BYPASSING, "without Dynamo")
    assert "Dynamo raised" in named(run, BYPASSING, "Dynamo raised")
    assert "torch.func" in named(run, BYPASSING, "transforms")
    assert "that eager's has not" in named(run, BYPASSING, "unused output")
    assert "a second time" in named(run, BYPASSING, "two losses")
    assert "loaded without the graph" in run.full
    allowed = execute([tool.diverge, "report", "--allow=unknown,miscompile", run.capture])
    assert (allowed.returncode, "its default backend" in " ".join(allowed.stdout.split())) == (
        0,
        True,
    )


@pytest.mark.slow
def test_a_child_that_the_agent_cannot_enter_is_named(any_tool):
    (isolated,) = bypassing(any_tool, "isolated").open_entries()
    assert "-I -c import torch" in isolated["what"]


@pytest.mark.long
def test_ahead_of_time_models_that_cannot_be_checked_are_named(tool):
    run = bypassing(tool, "ahead_of_time")
    assert "buffers of its own" in named(run, BYPASSING, "packaged")
    assert "AOTInductor" in named(run, BYPASSING, "loaded")


@pytest.mark.slow
def test_a_script_that_closes_the_socket_is_named_and_its_files_are_left_alone(any_tool):
    run = bypassing(any_tool, "closed")
    assert "closed diverge's socket" in named(run, BYPASSING, "closed")
    assert run.stdout == "{0}\n"


@pytest.mark.slow
def test_a_worker_that_outlives_the_script_is_named(any_tool):
    run = any_tool.run(BYPASSING, "left_running")
    os.kill(int(run.stdout), signal.SIGKILL)
    assert (run.status, "still running" in run.open_entries()[0]["why"]) == (2, True)


@pytest.fixture(scope="module")
def results(tool):
    run = tool.run(RESULTS)
    assert run.report["script_status"] == 0, run.stderr
    return run


def test_an_exception_that_eager_does_not_raise_is_a_crash(results):
    crashes = [f for f in results.report["findings"] if f["verdict"] == "crash"]
    assert [(f["at"]["line"], f["phase"], f["compiling"]) for f in crashes] == [
        (line_with(RESULTS, "# compile error"), "forward", True),
        (line_with(RESULTS, "# runtime error"), "forward", False),
        (line_with(RESULTS, "# backward compile error"), "backward", True),
        (line_with(RESULTS, "# backward runtime error"), "backward", False),
    ]
    assert crashes[1]["summary"].endswith("RuntimeError: unhandled error")
    assert (results.status, results.report["calls_raising"]) == (1, 1)


def test_a_wrong_number(results):
    (finding,) = results.findings_on(line_with(RESULTS, "# number"))
    assert (finding["verdict"], finding["fault"]) == ("miscompile", "number")
    assert (finding["form"]["compiled"], finding["form"]["eager"]) == ("192", "128")


@pytest.mark.parametrize(
    ("marker", "call"),
    [("small values", 6), ("after draws", 6), ("beside noise", 2), ("behind its own noise", 2)],
)
def test_a_later_call_that_is_wrong(results, marker, call):
    found = results.findings_on(line_with(RESULTS, f"# {marker}"))
    (finding,) = (f for f in found if f["verdict"] == "miscompile")
    assert (finding["culprit"]["op"], finding["call"]) == ("relu", call)
    assert results.tensors(id=finding["tensor"])[0]["path"]


def test_later_calls_that_show_nothing_new_are_not_listed(results):
    (dropout,) = (f for f in results.report["findings"] if f["verdict"] == "rng")
    assert [c["call"] for c in results.report["calls"] if c["graph"] == dropout["graph"]] == [1, 6]
    listed = results.report["tensors"] + results.report["inner_values"]
    assert sorted((results.capture / "tensors").iterdir()) == sorted(
        results.capture / tensor["path"] for tensor in listed if tensor["path"]
    )


def test_a_backward_is_found_by_any_name_and_through_a_changed_input(results):
    (finding,) = results.findings_on(line_with(RESULTS, "# renamed"))
    assert (finding["verdict"], finding["phase"]) == ("miscompile", "backward")
    assert results.tensors(line=line_with(RESULTS, "# changed input"), phase="backward")


def test_the_correct_calls_among_those_are_cleared(results):
    grave = [f for f in results.report["findings"] if f["verdict"] in ("miscompile", "unknown")]
    assert (len(grave), results.open_entries()) == (6, []), results.stderr


@pytest.mark.slow
def test_giving_a_custom_op_its_result_hides_nothing(tool):
    run = tool.run(CUSTOM_OPS, "wrong")
    assert [(f["fault"], f["culprit"]["line"], f["call"]) for f in run.report["findings"]] == [
        ("values", line_with(CUSTOM_OPS, "# before a custom op"), 2),
        *(
            ("registration", line_with(CUSTOM_OPS, f"# {marker}"), 1)
            for marker in ("undeclared", "dropped", "wrong fake", "wrong and asserted")
        ),
        ("alias", line_with(CUSTOM_OPS, "# overlapping"), 1),
    ], run.stderr
    assert [tuple(f["breach"].values()) for f in run.report["findings"] if "breach" in f] == [
        ("tests::sneaky", "write", "x", None),
        ("tests::unseen", "dropped", None, None),
        *[("tests::turned", "fake", "strides [1, 6]", "strides [16, 1]")] * 2,
    ]
    assert "and not the compiler" in " ".join(run.full.split())
    assert "other strides" in named(run, CUSTOM_OPS, "strided")


def test_an_open_entry_fails_a_released_capture_too(build, tmp_path):
    saved = shutil.copytree(TESTS / "fixtures/format-1", tmp_path / "saved")
    report = json.loads((saved / "report.json").read_text())
    report["unchecked"].append({"what": "its results", "why": "a reason", "essential": True})
    (saved / "report.json").write_text(json.dumps(report))
    done = execute([build / "diverge", "report", "--allow=miscompile", saved])
    assert (done.returncode, "its results: a reason" in done.stdout) == (2, True)
