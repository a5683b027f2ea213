"""Each compiled call is compared with the user's own Python, in a fork that has no effect."""

import pytest
from harness import PROGRAMS, execute, line_with, lines_with
from terminal import Terminal

FAULTS = PROGRAMS / "python_faults.py"
HABITS = PROGRAMS / "python_habits.py"
EFFECTS = PROGRAMS / "python_effects.py"
ON_DEVICE = PROGRAMS / "python_on_device.py"

# By marker: the kind of difference, the stage, the phase, and whether a guard is missing.
EXPECTED = {
    "constant": ("changed", "dynamo", "forward", True),
    "slight": ("changed", "dynamo", "forward", True),
    "dropped": ("dropped", "dynamo", "forward", True),
    "added": ("added", "dynamo", "forward", True),
    "mutation": ("dropped", "dynamo", "forward", True),
    "state": ("value", "dynamo", "forward", True),
    "order": ("value", "dynamo", "forward", True),
    "alias": ("added", "dynamo", "forward", True),
    "per thread": ("value", "dynamo", "forward", True),
    "rate": ("changed", "dynamo", "forward", True),
    "own backward": ("changed", "dynamo", "backward", True),
    "strides": ("value", "backend", "forward", False),
    "number": ("value", "dynamo", "forward", True),
    "swallowed": ("exception", "dynamo", "forward", True),
    "after a break": ("changed", "dynamo", "forward", True),
    "among draws": ("changed", "dynamo", "forward", True),
    "forward hook": ("hook", "dynamo", "forward", True),
    "backward hook": ("hook", "dynamo", "backward", True),
    "recording hook": ("hook", "dynamo", "forward", True),
    "frozen": ("frozen", "dynamo", "forward", False),
    "other op": ("changed", "backend", "forward", False),
    "other gradient": ("added", "backend", "backward", False),
    "tangent": ("derivative", "backend", "forward", False),
    "detached": ("detached", "backend", "forward", False),
    "beside a detach": ("derivative", "backend", "forward", False),
    "among other guards": ("changed", "dynamo", "forward", True),
    "given as an argument": ("number", "dynamo", "forward", False),
    "assigned in a cell": ("number", "dynamo", "forward", False),
    "assigned in a callee": ("number", "dynamo", "forward", False),
    "assigned in a loop": ("number", "dynamo", "forward", False),
    "assigned for a branch": ("number", "dynamo", "forward", False),
    "another number is innocent": ("changed", "dynamo", "forward", False),
}

BREACHES = ["write", "alias", "fake"]


@pytest.fixture(scope="module")
def faults(tool):
    run = tool.run(FAULTS)
    assert (run.status, run.report["script_status"]) == (1, 0), run.stderr
    return run


def finding_on(run, marker, script=FAULTS):
    (finding,) = run.findings_on(line_with(script, f"# {marker}"))
    return finding


@pytest.mark.parametrize("marker", EXPECTED)
def test_a_difference_is_placed_and_named(faults, marker):
    finding = finding_on(faults, marker)
    difference = finding["difference"]
    assert (finding["verdict"], finding["fault"]) == ("miscompile", "captured")
    assert EXPECTED[marker] == (
        difference["kind"],
        finding["stage"],
        finding["culprit"]["phase"],
        difference["reused"] is not None,
    )


@pytest.mark.parametrize("kind", BREACHES)
def test_a_custom_op_is_held_to_its_registration_though_it_was_dropped(faults, kind):
    finding = finding_on(faults, f"breach: {kind}")
    assert (finding["stage"], finding["breach"]["kind"]) == ("registration", kind)


def test_nothing_else_is_accused_or_left_open(faults):
    verdicts = sorted(finding["verdict"] for finding in faults.report["findings"])
    assert verdicts == ["crash", *["miscompile"] * (len(EXPECTED) + len(BREACHES)), "rng"], (
        faults.stderr
    )
    assert faults.open_entries() == []


def test_a_missing_guard_names_the_call_whose_graph_was_reused(faults):
    finding = finding_on(faults, "constant")
    difference, line = finding["difference"], line_with(FAULTS, "# first call")
    assert (difference["reused"]["line"], difference["reused"]["call"]) == (line, 1)
    assert (difference["python_op"], difference["compiled_op"]) == ("mul with 5", "mul with 2")
    assert f"call 1 from python_faults.py:{line}" in finding["evidence"][0]


def test_a_hook_and_a_changed_value_are_named(faults):
    hook = finding_on(faults, "forward hook")["difference"]["hook"]
    assert (hook["name"], hook["line"]) == ("halve", line_with(FAULTS, "output / 2"))
    finding = finding_on(faults, "state")
    assert (finding["difference"]["what"], finding["captured"], finding["uncompiled"]) == (
        "settings.log",
        "a list of 0",
        "a list of 1",
    )


def test_a_wrong_number_is_given_as_each_side_has_it(faults):
    difference = finding_on(faults, "assigned in a callee")["difference"]
    assert (difference["python_op"], difference["compiled_op"]) == ("width = 10", "width = 11")


def test_an_exception_that_only_dynamo_raises_is_a_crash(faults):
    finding = finding_on(faults, "refused")
    assert (finding["verdict"], finding["compiling"]) == ("crash", True)


def test_a_culprit_that_is_in_the_graph_has_its_position_there(faults):
    culprit = finding_on(faults, "constant")["culprit"]
    (tensor,) = faults.tensors(graph=culprit["graph"], op_index=culprit["op_index"])
    assert (tensor["op"], tensor["line"]) == ("mul", culprit["line"])


def test_the_viewer_walks_through_findings_that_have_no_tensor(faults, build, tmp_path):
    with Terminal(tmp_path) as terminal:
        terminal.start(build / "diverge", "view", faults.capture)
        terminal.expect("q quit")
        terminal.tmux("send-keys", "--", *"n2n3n4n7n1n0jl1" * 5, "5")
        terminal.expect("A guard is")
        terminal.press("q")
        assert terminal.wait_for_shell() == 1


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_the_saved_report_says_the_same(faults, build, form):
    done = execute([build / "diverge", "report", "--format", form, faults.capture])
    assert (done.returncode, "Unsupported" in done.stdout) == (1, True), done.stderr


def test_extract_refuses_a_fault_outside_the_graph(faults, build, tmp_path):
    number = 1 + faults.report["findings"].index(finding_on(faults, "other op"))
    done = execute([build / "diverge", "extract", f"--finding={number}", faults.capture, tmp_path])
    assert (done.returncode, "own source shows it" in done.stdout) == (1, True)


def test_calls_that_agree_are_all_compared_and_the_script_cannot_tell(tool):
    alone, run = tool.alone(HABITS), tool.run(HABITS)
    assert (run.stdout, run.report["script_status"]) == (alone.stdout, 0), run.stderr
    assert [run.stderr.count(f"{word}\n") for word in ("warned", "UserWarning: a warning")] == [
        3,
        1,
    ]
    # PyTorch 2.10 leaves the stock transformer uncompiled.
    notes = [note for note in run.report["unchecked"] if "made no graph" not in note["why"]]
    assert (run.status, notes) == (0, []), run.stderr
    assert run.report["calls_against_python"] == 33


@pytest.mark.slow
def test_what_may_differ_rightly_is_explained(any_tool):
    run = any_tool.run(HABITS, "rightly")
    assert {finding["verdict"] for finding in run.report["findings"]} <= {"rng"}, run.stderr
    assert (run.report["script_status"], run.open_entries()) == (0, [])
    whys = " ".join(note["why"] for note in run.report["unchecked"])
    for words in (
        "reads the clock",
        "is_compiling()",
        "from Python or NumPy",
        "changed calls",
        "need not run constant",
        "use_reentrant",
    ):
        assert words in whys


def test_a_difference_is_left_open_if_a_fork_cannot_repeat_the_call(any_tool):
    run = any_tool.run(PROGRAMS / "unrepeatable.py")
    (entry,) = run.open_entries()
    assert (run.status, "a guard may be missing" in entry["why"]) == (2, True)
    assert "does not reuse the graphs" in entry["why"]


def test_each_effect_happens_once_and_nothing_hangs(any_tool):
    run = any_tool.run(EFFECTS)
    assert run.stdout.splitlines() == [
        "1",
        "[1, 1, 2]",
        "b'x' 1 1.0 1 1 1",
        r"[1, b'first\n'] b'second\n' []",
    ], run.stderr
    assert (run.status, run.report["calls_against_python"]) == (0, 3)
    source = EFFECTS.read_text().splitlines()
    notes = run.report["unchecked"]
    assert [note["line"] for note in notes] == lines_with(EFFECTS, "(x)  # ")
    for note in notes:
        assert source[note["line"] - 1].partition("# ")[2] in note["why"]


@pytest.mark.slow
def test_a_long_run_is_sampled_and_a_late_fault_is_found(any_tool):
    run = any_tool.run(PROGRAMS / "python_late.py")
    assert run.findings_on(line_with(PROGRAMS / "python_late.py", "# late")), run.stderr
    assert 3 < run.report["calls_against_python"] < 600
    assert "only some are" in run.full


@pytest.mark.slow
def test_where_a_fork_cannot_work_the_call_is_repeated_in_process(cuda_tool):
    alone = cuda_tool.run("--virtual-gpu", "--calls", "1000000", ON_DEVICE)
    run = cuda_tool.run("--virtual-gpu", ON_DEVICE)
    assert (run.stdout, run.report["script_status"]) == (alone.stdout, 0), run.stderr
    assert finding_on(run, "stale", ON_DEVICE)["difference"]["kind"] == "changed"
    whys = {note["line"]: note["why"] for note in run.report["unchecked"]}
    source = ON_DEVICE.read_text().splitlines()
    for line in lines_with(ON_DEVICE, "# not repeated: "):
        assert source[line - 1].partition("repeated: ")[2] in whys[line]
    assert line_with(ON_DEVICE, "# repeated") not in whys
