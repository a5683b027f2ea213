"""Each step of observing fails in turn. The script must not notice, and the run must not pass."""

import pytest
from harness import PROGRAMS

FAILING = PROGRAMS / "failing.py"
# The long tests take every step, in this many runs. The slow ones take one of those runs.
SHARES = 12
EVERYTHING_ELSE = "--allow=rng,precision,rounding"


def failing_files(run):
    """The files that have a finding which fails the run, or an open entry."""
    graphs = {g["graph"]: (run.capture / g["path"]).read_text() for g in run.report["graphs"]}
    grave = [f for f in run.report["findings"] if f["verdict"] in ("miscompile", "unknown")]
    return "\n".join(
        graphs.get(item["graph"]) or item["file"] or "" for item in [*grave, *run.open_entries()]
    )


@pytest.mark.parametrize("scenario", ["first", "later"])
@pytest.mark.parametrize(
    "share",
    [pytest.param(n, marks=pytest.mark.long if n else pytest.mark.slow) for n in range(SHARES)],
)
def test_each_step_fails_in_turn(any_tool, tmp_path, scenario, share):
    run = any_tool.run("--keep=findings", FAILING, scenario, share, SHARES, cwd=tmp_path)
    assert (run.status, run.report["script_status"]) == (1, 0), run.stderr[-3000:]
    steps = [line.split(" ", 2) for line in (tmp_path / "steps.txt").read_text().splitlines()]
    assert {step.split()[0] for _, struck, step in steps if struck == "True"} == {
        "function",
        "message",
        "read",
    }
    alone = any_tool.alone(FAILING, scenario, share, SHARES)
    assert run.stdout == alone.stdout * (len(steps) + 2)
    failed = failing_files(run)
    assert [step for file, _, step in steps if file not in failed] == []
    # Neither does a failure accuse another op.
    culprits = [f["culprit"] for f in run.report["findings"] if f["verdict"] == "miscompile"]
    assert {culprit["op"] for culprit in culprits} == {"sin"}


@pytest.mark.parametrize(
    "event",
    [
        pytest.param("call", marks=pytest.mark.slow),
        *(
            pytest.param(event, marks=pytest.mark.long)
            for event in (
                "compiling",
                "graph",
                "code",
                "real",
                "examine",
                "twin",
                "tensor",
                "examined",
            )
        ),
    ],
)
def test_the_socket_closes(any_tool, event):
    run = any_tool.run(EVERYTHING_ELSE, FAILING, "first", event, 0, "lost")
    assert (run.status, run.report["script_status"]) == (2, 0), run.stderr
    assert run.stdout == any_tool.alone(FAILING, "first", 0, 1).stdout


def test_a_failed_read_is_not_taken_for_an_answer(any_tool):
    run = any_tool.run(PROGRAMS / "unreadable.py")
    unread = [n for n in run.report["unchecked"] if "cannot read the script's memory" in n["why"]]
    assert [(note["graph"], note["essential"]) for note in unread] == [
        (0, False),
        (1, False),
        (2, True),
    ]
    twin, buffers, _ = run.report["calls"]
    assert (twin["faithful"], twin["twins"], buffers["reproduced"]) == (True, 0, False)
    assert run.status == 2
