"""Public reports and correct programs. Their expected findings are model-labelled.

A case first runs alone. Where this PyTorch has its fault, diverge must name a line marked
`# culprit`, and have those marked `# source` among its sources. Where it does not, diverge must
accuse nobody, and the case does not count as passed. The fault must show on each version in
`seen_on`, unless the CPU lacks the flag that the case `needs`.
"""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import TESTS, lines_with

CASES = {case["name"]: case for case in json.loads((TESTS / "cases/cases.json").read_text())}
# One for each kind of finding. The long tests run the rest.
QUICK = ["avg_pool_ceil_grad", "fault_behind_noise", "half_round_trip_skipped"]
SLOW = [
    "correct_bfloat16_steps",
    "correct_cpp_wrapper",
    "dropout_redrawn_in_backward",
    "signed_zero_add_folded",
    "stale_float_eps",
]
MARKS = {**dict.fromkeys(QUICK, ()), **dict.fromkeys(SLOW, pytest.mark.slow)}


def shows_fault(case, alone, version):
    # Stray memory can hold the right values by chance.
    if alone.returncode or (case.get("unstable") and version in case["seen_on"]):
        return True
    difference = float(re.search(r"^max diff (\S+)", alone.stdout, re.MULTILINE)[1])
    return not difference <= case.get("diverges_above", 1e-4)


def skip_or_fail_unshown(case, version):
    if "needs" in case and case["needs"] not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"the fault needs a CPU with {case['needs']}; nobody was accused")
    if version in case["seen_on"]:
        pytest.fail(f"the fault does not show, though it was seen on PyTorch {version}")
    pytest.skip(f"the fault does not show on PyTorch {version}; nobody was accused")


def check(tool, case):
    script = TESTS / "cases" / case.get("script", f"{case['name']}.py")
    alone = tool.alone(script, *case.get("args", []))
    run = tool.run(script, *case.get("args", []))
    report = run.report
    if not case.get("unstable"):
        assert (run.stdout, report["script_status"]) == (alone.stdout, alone.returncode)
    assert run.status == {"none": 0, "unknown": 2}.get(report["verdict"], 1), run.stderr

    if case.get("correct"):
        assert alone.returncode == 0, alone.stderr
        assert report["verdict"] in case["verdicts"], run.stderr
        return
    if not shows_fault(case, alone, tool.version):
        assert report["verdict"] in ("none", "rounding", "precision"), run.stderr
        skip_or_fail_unshown(case, tool.version)
    assert report["verdict"] in case["verdicts"], run.stderr
    if "# culprit" in script.read_text() or "# source" not in script.read_text():
        assert report["culprit"]["line"] in lines_with(script, "# culprit"), run.stderr
    assert report["culprit"]["phase"] == case.get("phase", "forward")
    if "# source" in script.read_text():
        assert set(lines_with(script, "# source")) <= {s["line"] for s in report["sources"][:3]}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=MARKS.get(name, pytest.mark.long)) for name in CASES],
)
def test_case(tool, name):
    check(tool, CASES[name])


@pytest.mark.parametrize(
    ("case", "verdict", "outcome"),
    [
        ({"correct": True, "verdicts": ["none"]}, "rounding", AssertionError),
        ({"seen_on": ["1.0"]}, "none", pytest.fail.Exception),
        ({"seen_on": ["1.0"], "needs": "processor"}, "none", pytest.fail.Exception),
        ({"seen_on": ["1.0"], "needs": "no_such_flag"}, "none", pytest.skip.Exception),
        ({"seen_on": ["0.9"]}, "none", pytest.skip.Exception),
        ({"seen_on": ["0.9"]}, "miscompile", AssertionError),
    ],
)
def test_no_case_passes_without_showing_what_it_expects(case, verdict, outcome):
    printed = {"stdout": "max diff 0.0\n", "stderr": ""}
    report = {"verdict": verdict, "script_status": 0}
    tool = SimpleNamespace(
        version="1.0",
        alone=lambda *_: SimpleNamespace(returncode=0, **printed),
        run=lambda *_: SimpleNamespace(status=int(verdict != "none"), report=report, **printed),
    )
    # A skip that escaped would skip this test too.
    with pytest.raises((AssertionError, pytest.fail.Exception, pytest.skip.Exception)) as raised:
        check(tool, {"name": "imagined", **case})
    assert raised.type is outcome
