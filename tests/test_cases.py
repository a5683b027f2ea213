"""Public reports and correct programs. Their expected findings are model-labelled.

A case first runs alone. Where this PyTorch has its fault, diverge must name a line marked
`# culprit`. Where it does not, or the case is known to be missed, diverge must accuse nobody.
"""

import json
import re

import pytest
from harness import TESTS, lines_with, torch_version

CASES = {case["name"]: case for case in json.loads((TESTS / "cases/cases.json").read_text())}
# One for each kind of finding. The long tests run the rest.
QUICK = ["avg_pool_ceil_grad", "fault_behind_noise", "half_round_trip_skipped"]
SLOW = [
    "copysign_output_strides",
    "correct_bfloat16_steps",
    "correct_cpp_wrapper",
    "dropout_redrawn_in_backward",
    "flip_repeat_second_shape",
    "legacy_tensor_from_size",
    "signed_zero_add_folded",
    "stale_float_eps",
]
MARKS = {**dict.fromkeys(QUICK, ()), **dict.fromkeys(SLOW, pytest.mark.slow)}


def shows_fault(case, alone, version):
    if case.get("correct"):
        return False
    # Stray memory can hold the right values by chance.
    if alone.returncode or (case.get("unstable") and version in case["seen_on"]):
        return True
    difference = float(re.search(r"^max diff (\S+)", alone.stdout, re.MULTILINE)[1])
    return not difference <= case.get("diverges_above", 1e-4)


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=MARKS.get(name, pytest.mark.long)) for name in CASES],
)
def test_case(tool, name):
    case = CASES[name]
    script = TESTS / "cases" / case.get("script", f"{name}.py")
    alone = tool.alone(script, *case.get("args", []))
    run = tool.run(*case.get("flags", []), script, *case.get("args", []))
    report = run.report
    if not case.get("unstable"):
        assert (run.stdout, report["script_status"]) == (alone.stdout, alone.returncode)
    assert run.status == {"none": 0, "unknown": 2}.get(report["verdict"], 1), run.stderr

    if not shows_fault(case, alone, torch_version(tool.python)):
        assert report["verdict"] in ("none", "rounding", "precision"), run.stderr
        return
    if case.get("missed"):
        assert report["verdict"] in ("rounding", "unknown"), run.stderr
        pytest.xfail(case["missed"])
    assert report["verdict"] in case["verdicts"], run.stderr
    assert report["culprit"]["line"] in lines_with(script, "# culprit"), run.stderr
    assert report["culprit"]["phase"] == case.get("phase", "forward")
    if "# source" in script.read_text():
        assert set(lines_with(script, "# source")) <= {s["line"] for s in report["sources"][:3]}
