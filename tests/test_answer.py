"""The default report: what leads it, what is folded, and the user's own terms."""

import json
import re
import shlex
import shutil

import pytest
from harness import PROGRAMS, TESTS, execute, line_with
from terminal import Terminal

LATE_NAN = PROGRAMS / "late_nan.py"
USER = PROGRAMS / "library_user.py"


def first_with_nan(run):
    return next(int(line.split()[0]) for line in run.stdout.splitlines() if "nan" in line)


def leading_words(run):
    return " ".join(run.answer.split("\n\n")[1].split())


def test_a_nan_that_eager_has_too_leads_and_changes_no_verdict(any_tool):
    run = any_tool.run(LATE_NAN, "overflow")
    assert (run.status, run.report["verdict"], first_with_nan(run)) == (0, "none", 9), run.stderr
    assert run.stdout == any_tool.alone(LATE_NAN, "overflow").stdout
    assert len(run.report["not_finite"]) == 1
    assert leading_words(run).startswith(
        "NaN: the first appears in graph 0, call 17 (training step 9), at truediv"
        f" (late_nan.py:{line_with(LATE_NAN, '# overflow')}). Eager has it too, from the same"
        " inputs. So it comes from the model or its data. - It comes from an infinity that begins"
        f" at exp (late_nan.py:{line_with(LATE_NAN, '# infinity')}). none: "
    )
    assert re.search(r"^ \* +\d+  truediv .* first NaN$", run.answer, re.MULTILINE)


def test_a_nan_from_a_rounding_is_a_finding_that_matters(any_tool):
    run = any_tool.run(LATE_NAN, "rounding")
    (event,) = run.report["not_finite"]
    assert (event["step"], event["compiled"], event["eager"]) == (first_with_nan(run), True, False)
    assert (event["op"], event["line"]) == ("sqrt", line_with(LATE_NAN, "# rounding"))
    assert (
        "Only the compiled code has it: from the same inputs, eager does not. precision: no op is"
        " miscompiled, but a rounding decides whether the result is finite."
    ) in leading_words(run)
    number = int(re.search(r"diverge workaround --finding (\d+) ", run.answer)[1])
    finding = run.report["findings"][number - 1]
    assert (finding["concern"], finding["call"]) == ("not_finite", event["call"])


@pytest.mark.slow
def test_a_nan_is_still_found_after_a_fault(any_tool):
    run = any_tool.run(LATE_NAN, "fault")
    (event,) = run.report["not_finite"]
    assert (event["op"], event["step"], event["eager"]) == ("sqrt", first_with_nan(run), False)
    found = [(f["culprit"]["op"], f["step"]) for f in run.report["findings"]]
    assert (found, run.open_entries()) == ([("log1p", 1)], [])


@pytest.mark.slow
def test_a_nan_in_a_weight_is_not_put_down_to_the_op_that_reads_it(any_tool):
    run = any_tool.run(LATE_NAN, "weights")
    (event,) = run.report["not_finite"]
    assert (event["step"], event["call"], first_with_nan(run)) == (7, 13, 7)
    assert re.search(r"It is in the input \S*2\.bias already, and linear ", leading_words(run))


@pytest.mark.slow
def test_what_comes_later_is_not_hidden_by_what_came_first(any_tool):
    script = PROGRAMS / "harmless_first.py"
    run = any_tool.run(script)
    assert run.stdout == any_tool.alone(script).stdout
    found = [(e["op"], e["call"], e.get("step")) for e in run.report["not_finite"]]
    assert found == [("log", 1, 1), ("sqrt", 3, None)], run.stderr
    assert [(f["concern"], f["call"]) for f in run.report["findings"]] == [
        ("none", 1),
        ("unstable", 3),
    ]
    assert "but rounding alone changes the result outright" in leading_words(run)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site-packages", numbered=False)
    shutil.copy(PROGRAMS / "tiny_library.py", folder)
    return folder


def run_with_library(tool, library, how):
    script = shutil.copy(USER, tool.folders.mktemp("user"))
    return tool.run(script, how, PYTHONPATH=library)


@pytest.fixture(scope="module")
def deep_fault(any_tool, library):
    return run_with_library(any_tool, library, "fault")


def test_a_fault_in_every_layer_is_said_once(deep_fault):
    line = line_with(PROGRAMS / "tiny_library.py", "# layer")
    assert len(deep_fault.report["findings"]) == 24, deep_fault.stderr
    assert leading_words(deep_fault).startswith(
        f"miscompile: relu (tiny_library.py:{line}, module layers.0.mlp.1) gives wrong values from"
        " right inputs. - That is in a library. Your own line that leads there is"
        f" library_user.py:{line_with(USER, '# call')}."
    )
    assert "found in 23 more places, in module layers.*.mlp.*." in leading_words(deep_fault)
    assert re.search(
        r"^    embed +1 .*\n [>*]  layers\.0-23 +\d+ .* culprit: relu in mlp\.1\n",
        deep_fault.answer,
        re.MULTILINE,
    )
    assert deep_fault.full.count("\nmiscompile: relu") == 24
    assert deep_fault.full.count("  relu [layers.") == 24


def test_the_tui_opens_on_the_answer_and_goes_down_the_modules(any_tool, deep_fault, tmp_path):
    with Terminal(tmp_path, 80, 24) as terminal:
        terminal.start(any_tool.diverge, "view", deep_fault.capture)
        screen = terminal.expect("q quit")
        assert screen.startswith("[0 answer]")
        assert " ".join(screen.split("\n", 1)[1].split()).startswith(
            leading_words(deep_fault)[:190]
        )
        assert re.search(r"^ checked: 1 graph", screen, re.MULTILINE)
        assert re.search(r"^ > ▸ 0 .* culprit: relu in mlp\.1$", screen, re.MULTILINE)
        terminal.press("j", "Enter")
        terminal.expect(r"^   ▾ 1 .*\n.* ▸ norm .*\n \*  ▸ mlp .* culprit: relu in 1$")
        terminal.press("Enter", "Enter", "Enter")
        terminal.expect(r"\[2 tensor\].*\nrelu \(tiny_library.py:\d+, module layers\.1")
        terminal.press("Escape", "h", "h", "h", "h", "h", "h")
        terminal.expect(r"^ \* ▸ 1 .* culprit: relu in mlp\.1$")


def test_rounding_in_a_language_model_is_nothing_to_fix(tool, library):
    """Its residual stream is stored rounded by the kernel that also squares it unrounded."""
    run = run_with_library(tool, library, "bfloat16")
    agree, difference = run.stdout.split()
    (finding,) = run.report["findings"]
    assert (finding["fault"], finding["concern"]) == ("amplified", "none"), run.stderr
    assert finding["output_difference"] == pytest.approx(float(difference))
    words = leading_words(run)
    assert words.startswith(f"{finding['verdict']}: no op is miscompiled, and there is nothing to")
    assert f"the compiled error is {finding['float64_ratio']:.2g} times eager's" in words
    assert f"top-1 agrees at {agree} of 14 positions" in words
    assert f"inputs moves eager's own by {finding['noise_floor']:.2g}" in words


@pytest.mark.slow
def test_each_failing_test_is_named(any_tool, tmp_path):
    if any_tool.alone("-c", "import pytest").returncode:
        pytest.skip(f"{any_tool.python} has no pytest")
    script = shutil.copy(PROGRAMS / "three_tests.py", tmp_path)
    run = any_tool.run("-m", "pytest", script, cwd=tmp_path)
    names = [f["test"].partition("::")[2] for f in run.report["findings"]]
    assert names == ["test_head[wrong (a)]", "test_head[wrong too]"], run.stdout
    words = leading_words(run)
    assert "In test three_tests.py::test_head[wrong (a)]: graph 1, call 1" in words
    assert "in 1 more place, in test three_tests.py::test_head[wrong too]." in words


@pytest.mark.parametrize("name", ["it's a $(capture)", "-dash", "new\nline"])
def test_the_next_commands_run_as_they_are_printed(build, tmp_path, name):
    shutil.copytree(TESTS / "fixtures/format-1", tmp_path / name)
    answer = execute([build / "diverge", "report", "--", name], cwd=tmp_path).stdout
    command = re.search(r"diverge( report --full .*)", answer)[1]
    full = execute(["bash", "-c", shlex.quote(str(build / "diverge")) + command], cwd=tmp_path)
    assert full.stdout == execute([build / "diverge", "report", "--full", tmp_path / name]).stdout
    assert "\nmiscompile: " in full.stdout


def test_no_number_of_findings_or_length_of_text_makes_it_longer(build, tmp_path):
    saved = shutil.copytree(TESTS / "fixtures/format-1", tmp_path / "saved")
    report = json.loads((saved / "report.json").read_text())
    (finding,) = report["findings"]
    long = "word " * 2000
    report["findings"] = [
        {**finding, "verdict": verdict, "culprit": {**finding["culprit"], "line": line}}
        | {"summary": long, "evidence": [long] * 50, "test": long}
        for verdict in ("miscompile", "unknown", "rng", "precision", "rounding")
        for line in range(100)
    ]
    report["unchecked"] = [
        {"what": f"{n} {long}", "why": long, "essential": n % 2 == 0} for n in range(100)
    ]
    (saved / "report.json").write_text(json.dumps(report))
    answer = execute([build / "diverge", "report", saved]).stdout
    assert answer.count("\n") <= 40
    said = re.findall(r"^([a-z]+): ", answer, re.MULTILINE)
    assert {"miscompile", "unknown", "rng", "precision", "rounding", "checked", "next"} <= set(said)
