"""Repros, workarounds and the walks of the manual."""

import ast
import json
import os
import re
import shutil

import pytest
from harness import EXAMPLES, PROGRAMS, TESTS, execute, line_with, torch_version
from terminal import Terminal

CASES = TESTS / "cases"
DECOMPOSING = "aot_eager_decomp_partition"
WALKS = (TESTS.parent / "docs/walks.md").read_text().split("\n## ")[1:]


def follow(page, build, python, folder):
    """Runs the commands in a page's console blocks, and checks what they print."""
    (folder / "examples").symlink_to(EXAMPLES)
    path = f"{build}:{os.path.dirname(python)}:{os.environ['PATH']}"
    steps = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL)).split("$ ")[1:]
    assert steps
    for command, _, expected in (step.partition("\n") for step in steps):
        printed = execute(["sh", "-c", f"exec 2>&1; {command}"], cwd=folder, PATH=path).stdout
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in expected.split("..."))
        assert re.search(pattern, " ".join(printed.split())), printed


def extract(tool, run):
    folder = run.capture.with_name("bug")
    return execute([tool.diverge, "extract", run.capture, folder]), folder


def assert_fails(tool, folder):
    alone = tool.alone(folder / "repro.py")
    assert (alone.returncode, "\nAssertionError" in alone.stderr) == (1, True), alone.stderr


@pytest.mark.costly
def test_ten_ops_are_cut_to_one_with_no_data_of_the_users(tool, tmp_path):
    script = tmp_path / "ten\nraise SystemExit # coding: utf-7.py"
    shutil.copy(PROGRAMS / "ten_ops.py", script)
    run = tool.run(script)
    done, folder = extract(tool, run)
    assert (done.returncode, "1 of the graph's 10 ops" in done.stdout) == (0, True), done.stderr
    assert sorted(path.name for path in folder.iterdir()) == ["report.md", "repro.py"]
    repro = (folder / "repro.py").read_text()
    (function,) = (s for s in ast.parse(repro).body if getattr(s, "name", "") == "fn")
    assert re.fullmatch(r"active = torch.relu\(\w+\)", ast.unparse(function.body[:-1]))
    assert ("inject_relu_bug" in repro, "set_num_threads" in repro) == (True, False)
    assert_fails(tool, folder)

    markdown = execute([tool.diverge, "report", "--format=markdown", run.capture]).stdout
    assert markdown == (folder / "report.md").read_text()
    for part in (repro, "(1);\n", f"- PyTorch: {tool.version}", "times eager's", "- C++ comp"):
        assert part in markdown
    rows = re.findall(
        r'^\| backend="(\w+)".*? \| (\w+) \| (\S+) \| (\S+) \|', markdown, re.MULTILINE
    )
    right = [(name, "passes", "0", "0") for name in ("eager", "aot_eager", DECOMPOSING)]
    assert rows[:3] == right
    for name, outcome, difference, error in rows[3:]:
        assert (name, outcome, error, float(error) >= 1) == ("inductor", "fails", difference, True)
    assert len(rows) == 5
    again, _ = extract(tool, run)
    assert (again.returncode, "is not empty" in again.stderr) == (2, True)


@pytest.mark.long
def test_real_data_is_used_only_where_it_must_be_and_is_announced(any_tool):
    run = any_tool.run(CASES / "erfinv_tail_accuracy.py")
    if not run.report["findings"]:
        pytest.skip("this PyTorch's erfinv agrees with eager's")
    done, folder = extract(any_tool, run)
    assert "data.pt holds REAL DATA" in " ".join(done.stdout.split()), done.stdout
    assert_fails(any_tool, folder)
    report = json.loads((run.capture / "report.json").read_text())
    (run.capture / "report.json").write_text(json.dumps({**report, "storages": []}))
    shutil.rmtree(folder)
    done, folder = extract(any_tool, run)
    assert (done.returncode, "--max-dump" in done.stdout, folder.exists()) == (1, True, False)


@pytest.mark.long
@pytest.mark.parametrize(
    "name",
    [
        case["name"]
        for case in json.loads((CASES / "cases.json").read_text())
        if case.get("verdicts") == ["miscompile"] and not case.get("flags")
    ],
)
def test_each_miscompile_gets_a_repro_or_a_reason(any_tool, name):
    run = any_tool.run(CASES / f"{name}.py")
    if run.report["verdict"] != "miscompile":
        pytest.skip("this PyTorch does not have the fault")
    done, folder = extract(any_tool, run)
    if run.report["findings"][0]["stage"] == "cache":
        assert (done.returncode, "stale kernel" in done.stdout) == (1, True)
    else:
        assert_fails(any_tool, folder)


@pytest.mark.long
def test_a_skipped_rounding_gets_its_setting_and_an_explanation(any_tool):
    run = any_tool.run(CASES / "half_cos_floor.py")
    done = execute([any_tool.diverge, "workaround", run.capture])
    setting = "torch._inductor.config.emulate_precision_casts = True"
    pasted = run.capture.with_name("pasted.py")
    source = (CASES / "half_cos_floor.py").read_text()
    pasted.write_text(f"import torch._inductor.config; {setting}\n{source}")
    # It does not help in every PyTorch, and must then not be recommended.
    line = "lambda: torch.cos(angle)" if any_tool.alone(pasted).returncode else setting
    assert (run.report["script_status"], line in done.stdout) == (1, True), done.stdout
    markdown = execute([any_tool.diverge, "report", "--format=markdown", run.capture]).stdout
    assert "### Why this is expected" in markdown
    assert line in markdown


@pytest.mark.long
def test_an_op_is_left_to_eager_from_the_session(any_tool, tmp_path):
    script = PROGRAMS / "spelled.py"
    with Terminal(tmp_path, 110, 30) as terminal:
        terminal.start(any_tool.diverge, "--python", any_tool.python, script)
        terminal.wait_for(r"\[0 answer\]")
        terminal.press("W")
        screen = terminal.wait_for("ended; Esc")
        assert f"Leave relu (spelled.py:{line_with(script, 'F.relu')}) to eager" in screen
        assert "torch.compiler.disable(lambda: F.relu(" in screen
        terminal.press("X", "Enter")
        terminal.wait_for("^ tried")
        terminal.press("C-c")
        terminal.expect("diverge: interrupted")
        terminal.press("M", "Enter")
        terminal.expect("wrote report.md")
    assert "### Workaround" in (tmp_path / "report.md").read_text()
    assert not (tmp_path / "repro").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["extract", "CAPTURE"], "extract needs a folder"),
        (["workaround", "--finding=2", "CAPTURE"], "has no finding 2; it has 1"),
        (["workaround", "--python=absent", "CAPTURE"], "cannot run the Python interpreter"),
    ],
)
def test_bad_requests(build, words, message):
    capture = TESTS / "fixtures/format-1"
    done = execute([build / "diverge", *(capture if w == "CAPTURE" else w for w in words)])
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


@pytest.mark.long
@pytest.mark.parametrize("walk", WALKS, ids=lambda walk: re.search(r"examples/(\w+)", walk)[1])
def test_a_walk_of_the_manual(request, build, tmp_path, walk):
    needed = re.search(r"On PyTorch ([\d.]+\d)", walk)
    pythons = request.config.getoption("python")
    suitable = [python for python in pythons if not needed or torch_version(python) == needed[1]]
    python = suitable[0] if suitable else pytest.skip(f"it needs PyTorch {needed[1]}")
    follow(walk, build, python, tmp_path)


@pytest.mark.long
def test_the_tutorial(build, tmp_path):
    made = execute([TESTS / "environment", "training"])
    assert made.returncode == 0, made.stderr
    follow((TESTS.parent / "docs/tutorial.md").read_text(), build, made.stdout.strip(), tmp_path)
