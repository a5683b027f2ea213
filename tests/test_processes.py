"""Child processes are observed as the script is, and one capture covers them all."""

import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import PROGRAMS, TESTS, environment, execute, line_with, wait_until
from started import Started
from terminal import Terminal
from test_dap import request

CHILDREN = PROGRAMS / "children.py"
FIXTURE = TESTS / "fixtures/format-2"
WRONG = line_with(CHILDREN, "# wrong")
LAUNCHER = "import subprocess, sys\nsubprocess.run([sys.executable, *sys.argv[1:]])\n"


def report_of(build, capture, *flags):
    done = execute([build / "diverge", "report", "--format=json", *flags, capture])
    return done.returncode, json.loads(done.stdout)


def verdicts(report):
    return [(process["name"], process["verdict"]) for process in report["processes"]]


def launched(tool, tmp_path, *words, flags=()):
    (tmp_path / "launcher.py").write_text(LAUNCHER)
    return tool.run(*flags, tmp_path / "launcher.py", *words)


@pytest.fixture(scope="module")
def family(any_tool):
    return any_tool.run(CHILDREN, "family")


def test_each_process_that_compiles_has_a_verdict_and_no_other_has(family):
    assert (family.status, family.report["verdict"]) == (1, "miscompile"), family.stderr
    assert [
        (p["name"], p["verdict"], p["status"], p["signal"]) for p in family.report["processes"]
    ] == [
        (None, "none", 0, None),
        ("heir", "none", 0, None),
        ("compile_wrong", "miscompile", 0, None),
        ("serve", "none", None, signal.SIGTERM),
        ("serve", "none", None, signal.SIGKILL),
        ("orphan", "none", 3, None),
    ]
    assert len(list(family.capture.glob("process-*"))) == 5


def test_the_processes_do_not_notice(family):
    assert family.stdout.splitlines()[1:] == ["no children", "-15", "-9", "5"]


def test_the_report_leads_with_the_gravest_process(build, family):
    assert "process 2 (compile_wrong)" in family.stderr.partition("\n")[0]
    status, report = report_of(build, family.capture)
    assert (status, report["process"], report["culprit"]["line"]) == (1, 2, WRONG)
    assert execute([build / "diverge", "report", family.capture]).stdout in family.stderr
    assert report_of(build, family.capture, "--allow=miscompile")[0] == 0


def test_a_fork_is_observed_in_its_parents_graph_and_in_its_own(build, family):
    _, heir = report_of(build, family.capture, "--process=1")
    assert [(c["graph"], c["call"], c["phase"]) for c in heir["calls"]] == [
        (0, 2, "forward"),
        (1, 1, "forward"),
        (1, 1, "backward"),
    ]
    assert all(call["kernel_stops"] and call["twins"] for call in heir["calls"])
    assert (heir["calls_against_python"], heir["unchecked"]) == (2, [])


def test_a_worker_that_is_killed_in_a_call_is_not_cleared(any_tool):
    run = any_tool.run(CHILDREN, "cut_short")
    status, report = report_of(any_tool.build, run.capture)
    assert (run.status, status, run.report["verdict"]) == (2, 2, "unknown"), run.stderr
    (entry,) = (note for note in report["unchecked"] if note["essential"])
    assert "process 1 was killed by signal 9 (Killed) in a compiled function" in entry["why"]


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "saved")


def test_format_2_opens_whole(build):
    text = execute([build / "diverge", "report", "--full", FIXTURE])
    assert (text.returncode, text.stdout) == (1, FIXTURE.with_suffix(".txt").read_text())
    script, child = (
        json.loads((FIXTURE / name / "report.json").read_text()) for name in ("", "process-2")
    )
    assert report_of(build, FIXTURE, "--process=0") == (1, script)
    assert report_of(build, FIXTURE) == (1, {**child, "processes": script["processes"]})
    assert report_of(build, FIXTURE / "process-2") == (1, child)
    markdown = execute([build / "diverge", "report", "--format=markdown", FIXTURE]).stdout
    for part in ("This is in process 2", "(compile_right): none", "--process 2", "```cpp"):
        assert part in markdown
    refused = execute([build / "diverge", "report", "--process=3", FIXTURE])
    assert (refused.returncode, "has no process 3" in refused.stderr) == (2, True)


@pytest.mark.parametrize("harm", ["removed", "linked", "swapped", "unfinished"])
def test_a_child_whose_capture_is_not_whole_fails_the_run(build, saved, harm):
    own = saved / "process-1"
    if harm == "unfinished":
        (own / "report.json").unlink()
        lines = (own / "journal.jsonl").read_text().splitlines(keepends=True)
        (own / "journal.jsonl").write_text("".join(lines[:-1]))
    else:
        own.rename(saved / "elsewhere")
    if harm == "linked":
        own.symlink_to("elsewhere")
    if harm == "swapped":
        shutil.copytree(saved / "process-2", own)
    status, report = report_of(build, saved, "--allow=miscompile,unknown")
    assert (status, report["processes"][1]["verdict"]) == (2, "unknown")


def test_a_set_of_ranks_covers_their_children(build, tmp_path):
    for rank in range(2):
        folder = shutil.copytree(FIXTURE, tmp_path / f"rank-{rank}")
        for path in folder.rglob("report.json"):
            report = {**json.loads(path.read_text()), "rank": rank, "world_size": 2}
            if not rank and path.parent == folder:
                report.update(verdict="none", processes=report["processes"][:2])
            path.write_text(json.dumps(report))
    status, report = report_of(build, tmp_path)
    assert (status, report["rank"], report["process"]) == (1, 1, 2)
    assert [rank["verdict"] for rank in report["ranks"]] == ["none", "miscompile"]


def test_the_next_run_replaces_the_childrens_captures(any_tool, saved):
    (saved / "process-2/notes.txt").write_text("mine")
    (saved.parent / "eager.py").write_text("import torch\ntorch.compile(abs, backend='eager')(1)")
    assert any_tool.run("--out", saved, saved.parent / "eager.py").status == 0
    assert [*saved.glob("process-*"), *saved.glob("process-*/*")] == [
        saved / "process-2",
        saved / "process-2/notes.txt",
    ]


def test_the_view_opens_the_gravest_process_and_goes_through_the_others(build, tmp_path):
    with Terminal(tmp_path, 100, 30) as terminal:
        terminal.start(build / "diverge", "view", FIXTURE)
        assert " relu " in terminal.expect(r"^ process 2 \(compile_wrong\)")
        terminal.press("4")
        terminal.expect("# wrong")
        terminal.press("1", "P", "P")
        assert " abs " in terminal.expect(r"^ process 1 \(compile_right\)")
        terminal.press("2")
        terminal.expect(r"abs .* none wrong")
        terminal.press("q")
        assert terminal.wait_for_shell() == 1


def stops_in_the_editor(build, **launch):
    """Steps through a whole run. Gives each stop's thread and reason, and the exit status."""
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    stops = []
    with subprocess.Popen([build / "diverge", "dap"], env=environment(), **pipes) as adapter:

        def send(command, arguments=None):
            adapter.stdin.write(request(command, arguments))
            adapter.stdin.flush()

        send("launch", {**launch, "stopOnEntry": True})
        send("configurationDone")
        while True:
            length = int(adapter.stdout.readline().split()[1])
            message = json.loads(adapter.stdout.read(length + 2))
            if message.get("event") == "stopped":
                reason = message["body"]["reason"]
                send("threads")
            elif message.get("command") == "threads":
                stops.append((message["body"]["threads"][0]["name"].partition(" (")[0], reason))
                send("next")
            elif message.get("event") == "exited":
                adapter.stdin.close()
                return stops, message["body"]["exitCode"]


def test_the_editor_walks_a_saved_run_from_its_gravest_process(build):
    assert stops_in_the_editor(build, capture=str(FIXTURE)) == (
        [("process 2", "exception"), ("process 2", "step"), *[("process 1", "step")] * 2],
        1,
    )


@pytest.mark.slow
def test_the_editor_stops_in_each_process_of_a_live_run(any_tool, tmp_path):
    launch = {"program": str(CHILDREN), "args": ["forked"], "out": str(tmp_path)}
    assert stops_in_the_editor(any_tool.build, python=any_tool.python, **launch) == (
        [
            ("process 1", "entry"),
            ("process 1", "step"),
            ("process 2", "exception"),
            ("process 2", "step"),
        ],
        1,
    )


@pytest.mark.long
def test_the_live_session_pauses_in_a_child_and_stops_in_its_kernel(any_tool, tmp_path):
    with Terminal(tmp_path, 100, 30) as terminal:
        words = ["--python", any_tool.python, "--break", "abs", CHILDREN, "forked"]
        terminal.start(any_tool.diverge, *words)
        assert "\n process 1 (compile_right)" in terminal.wait_for("process 1: paused .* at abs")
        terminal.press("c")
        assert "\n process 2 (compile_wrong)" in terminal.wait_for(r"\[0 answer\]")
        terminal.press("K")
        assert "of relu" in terminal.wait_for("has just run")
        terminal.press("q")
        assert terminal.wait_for_shell() == 1


@pytest.mark.long
def test_a_childs_finding_is_extracted_and_worked_around(any_tool, family, tmp_path):
    done = execute([any_tool.diverge, "extract", family.capture, tmp_path / "bug"])
    assert done.returncode == 0, done.stdout + done.stderr
    assert "AssertionError" in any_tool.alone(tmp_path / "bug/repro.py").stderr
    done = execute([any_tool.diverge, "workaround", family.capture])
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(list((family.capture / "process-2/remedies").iterdir())) == 2


@pytest.mark.long
def test_spawn_forkserver_and_a_grandchild_behind_a_shell(tool):
    run = tool.run(CHILDREN, "methods")
    assert verdicts(run.report) == [
        (None, "none"),
        *[("compile_right", "none")] * 2,
        (None, "miscompile"),
    ], run.stderr


@pytest.mark.slow
def test_torchrun_itself_runs_under_diverge(any_tool):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    run = any_tool.run(*torchrun, PROGRAMS / "training.py", 3, 2, 1, GLOO_SOCKET_IFNAME="lo")
    assert (run.status, run.stdout.count("loss")) == (1, 2), run.stderr
    assert {p["rank"]: p["verdict"] for p in run.report["processes"]} == {
        None: "none",
        0: "none",
        1: "miscompile",
    }
    assert "(rank 1): miscompile at clamp" in run.stderr


@pytest.mark.long
@pytest.mark.parametrize("scene", ["replace_self", "replace_child"])
def test_a_process_that_replaces_its_program_is_observed_again(any_tool, scene):
    run = any_tool.run(CHILDREN, scene)
    assert [verdict for _, verdict in verdicts(run.report)][-2:] == ["none", "miscompile"]
    assert run.status == 1, run.stderr


@pytest.mark.long
@pytest.mark.parametrize("scene", ["forking_inside", "threads"])
def test_a_fork_at_an_awkward_moment(tool, scene):
    run = tool.run("--timeout=10m", CHILDREN, scene)
    assert (run.status, run.stdout, len(run.report["processes"])) == (0, "0\n", 2), run.stderr


@pytest.mark.long
@pytest.mark.parametrize(("fault", "flags"), [("segv", []), ("hang", ["--timeout=45"])])
def test_a_childs_kernel_crashes_or_hangs(any_tool, tmp_path, fault, flags):
    crashing = PROGRAMS / "crashing.py"
    # The kernel is built first, so that the time is not spent on that.
    assert any_tool.alone(crashing, fault, 0).returncode == 0
    run = launched(any_tool, tmp_path, crashing, fault, 1, flags=flags)
    status, report = report_of(any_tool.build, run.capture)
    assert (run.status, status, report["verdict"]) == (1, 1, "crash"), run.stderr
    (finding,) = report["findings"]
    assert finding["culprit"]["line"] == line_with(crashing, "doubled.atan")
    assert (finding["summary"].startswith("process 1 "), finding["inputs_saved"]) == (True, True)


@pytest.mark.long
def test_an_interrupt_says_where_each_process_was(any_tool, tmp_path):
    (tmp_path / "launcher.py").write_text(LAUNCHER)
    run = Started(any_tool, tmp_path, tmp_path / "launcher.py", PROGRAMS / "waiting.py")
    run.process.stdout.readline()
    run.process.terminate()
    assert run.end()[0] == 2
    script, child = run.report()["processes"]
    assert script["trouble"].endswith("launcher.py:2")
    assert "waiting.py:" in child["trouble"]


@pytest.mark.long
def test_a_finding_takes_the_room_of_another_processs_tensors(any_tool):
    run = any_tool.run("--max-dump=4000", CHILDREN, "forked")
    assert sum(path.stat().st_size for path in run.capture.rglob("*.safetensors")) <= 4000
    _, right = report_of(any_tool.build, run.capture, "--process=1")
    assert right["dump_limit_reached"]
    for tensor in right["tensors"]:
        assert not tensor["path"] or (run.capture / "process-1" / tensor["path"]).exists()
    _, wrong = report_of(any_tool.build, run.capture)
    assert wrong["tensors"][0]["path"]


@pytest.mark.long
def test_a_child_that_outlives_the_run_is_named_and_runs_on(any_tool):
    run = any_tool.run(CHILDREN, "left_running")
    (run.capture.parent / "go").touch()
    assert (run.status, "still running" in run.report["processes"][1]["summary"]) == (2, True)
    wait_until((run.capture.parent / "gone").exists, patience=60)


def test_a_stranger_is_not_let_in(any_tool, tmp_path):
    (tmp_path / "waiting.py").write_text("print(flush=True)\nopen(0).read()\n")
    run = Started(any_tool, tmp_path, tmp_path / "waiting.py")
    run.process.stdout.readline()
    links = {path: os.readlink(path) for path in Path(f"/proc/{run.process.pid}/fd").iterdir()}
    (name,) = (f"{path} {to}" for path, to in links.items() if "memfd" in to and "stacks" not in to)
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(f"\0{name}")
        with suppress(ConnectionError):
            line.sendall(b'{"event": "starting"}\n')
            assert line.recv(1) == b""
    run.end()
    assert ("processes" in run.report(), run.report()["unchecked"]) == (False, [])


def kill_one(tool, folder, chance, kind):
    """`kind` is a pattern for the victim's name."""
    run = Started(tool, folder, CHILDREN, "busy")
    assert [run.process.stdout.readline() for _ in range(2)] == [b"busy\n"] * 2
    time.sleep(chance.random())
    victim = chance.choice([pid for pid, name in run.processes().items() if re.search(kind, name)])
    with suppress(ProcessLookupError):
        os.kill(victim, signal.SIGKILL)
    status, printed = run.end()
    report = run.report()
    assert (status in (2, -signal.SIGKILL), report["verdict"]) == (True, "unknown"), printed
    assert [verdict for _, verdict in verdicts(report)][1:] == ["unknown"] * 2, printed


@pytest.mark.slow
def test_killing_any_process(any_tool, tmp_path):
    kill_one(any_tool, tmp_path, random.Random(), "")


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["diverge$", "keeper", "gdb", "python", "fork"])
def test_killing_each_kind_of_process(any_tool, tmp_path, kind, seed):
    kill_one(any_tool, tmp_path, random.Random(seed), kind)


@pytest.mark.long
def test_workers_that_are_killed_at_every_stage(any_tool):
    """That includes their joining. None is accused, and none ends the run."""
    run = any_tool.run(CHILDREN, "massacre")
    assert (run.status, run.report["verdict"], run.report["script_status"]) == (2, "unknown", 0)
    unfinished = set(map(int, run.stdout.split()[1:]))
    for process in run.report["processes"]:
        assert process["trouble"] is None, run.stderr
        may_be_open = process["pid"] in {None, *unfinished}
        assert process["verdict"] in ("none", "unknown" * may_be_open), run.stderr
        if process["id"] and process["verdict"] == "none":
            _, own = report_of(any_tool.build, run.capture, f"--process={process['id']}")
            assert (own["calls"][0]["ops_checked"], own["calls_against_python"]) == (2, 1)


@pytest.mark.long
def test_the_helpers_of_a_killed_worker_open_no_entry(tool):
    run = tool.run(CHILDREN, "bereaved")
    assert (run.status, verdicts(run.report)) == (0, [(None, "none"), ("employer", "none")])
