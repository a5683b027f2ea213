"""Names of files, folders and modules that hold line breaks, controls and stray bytes."""

import ast
import json
import os
import re
import shutil
import signal
import subprocess

import pytest
from harness import PATIENCE_S, Run, environment, execute
from terminal import Terminal
from test_dap import request

CONTROLS = "\n\r\t\x1b\f\x85\u2028\u2029\u202e\u2066"
UTF8 = f"{CONTROLS}'\"\\n[*"
ODD = f"{UTF8}\udcff"
# PyTorch cannot compile while a file on the stack has a path that is not UTF-8.
FOLDER = f"folder{UTF8}"
SCRIPT = f"main\nraise SystemExit{UTF8}.py"
CAPTURE = f"{ODD}.diverge"
# In a traceback, this reads as two frames and a line of code.
LIBRARY = f'a.py", line 1, in f\n  File "b.py", line 7, in g\rescaped()\n{ODD}.py'
# Dynamo spells each of these in its own way.
KEYS = ["a\nb", ODD, "a-b (c), d", "e]f", "é\u202e", "getattr", "0"]
CHILD = "g\nh\x1b[31m"

LIBRARY_TEXT = """\
import torch
class Act(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x - 0.2)  # \f\u2028\x1b
"""
SCRIPT_TEXT = f"""\
import importlib.util, sys, torch
torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
spec = importlib.util.spec_from_file_location("library", {LIBRARY!r})
library = sys.modules["library"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(library)
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = torch.nn.ModuleDict({{key: torch.nn.Tanh() for key in {KEYS!r}}})
        self.add_module({CHILD!r}, library.Act())
    def forward(self, x):
        for key in {KEYS!r}:
            x = self.parts[key](x)
        return getattr(self, {CHILD!r})(x)
torch.compile(Model())(torch.randn(2, 5))
"""


def stored(name):
    return name.replace("\udcff", "\ufffd")


def shown(name):
    return re.sub(f"[{CONTROLS}]", "?", stored(name))


CULPRIT = f"relu ({shown(LIBRARY)}:4, module {shown(CHILD)})"


def assert_plain(text):
    assert not set(text) & set(CONTROLS) - {"\n"}, ascii(text)
    assert not re.search(r"^(raise SystemExit|escaped\(\))", text, re.MULTILINE), text


def read(path):
    """Without the translation of line endings, which would hide a carriage return."""
    return path.read_bytes().decode()


def unwrapped(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def run(tool):
    folder = tool.folders.mktemp("names") / FOLDER
    folder.mkdir()
    (folder / SCRIPT).write_text(SCRIPT_TEXT)
    (folder / LIBRARY).write_text(LIBRARY_TEXT)
    done = execute(
        [tool.diverge, "--batch", "--python", tool.python, "--out", CAPTURE, SCRIPT], cwd=folder
    )
    return Run(done.returncode, done.stdout, done.stderr, folder / CAPTURE, tool.diverge)


def test_ops_are_placed_in_their_files_and_modules(run):
    assert (run.status, run.report["verdict"]) == (1, "miscompile"), run.stderr
    culprit = run.report["culprit"]
    assert (culprit["file"], culprit["line"], culprit["module"]) == (stored(LIBRARY), 4, CHILD)
    assert [(t["file"], t["line"], t["module"]) for t in run.tensors(op="tanh")] == [
        (stored(SCRIPT), 13, f"parts.{stored(key)}") for key in KEYS
    ]
    copies = {file["file"]: read(run.capture / file["path"]) for file in run.report["files"]}
    assert copies == {stored(SCRIPT): SCRIPT_TEXT, stored(LIBRARY): LIBRARY_TEXT}


def test_reports_show_names_as_text(tool, run):
    command = [tool.diverge, "report", run.capture, "--format"]
    text, markdown, as_json = (execute([*command, f]).stdout for f in ("text", "markdown", "json"))
    for printed in (run.stderr, text, markdown, as_json):
        assert_plain(printed)
    assert unwrapped(CULPRIT) in unwrapped(run.stderr)
    assert unwrapped(CULPRIT) in unwrapped(text)
    assert json.loads(as_json) == run.report
    assert CULPRIT in run.report["findings"][0]["summary"]


def test_the_files_of_a_capture_hold_names_as_text(run):
    for pattern in ("*.json*", "graphs/*", "kernels/*", "recipes/*"):
        for path in run.capture.glob(pattern):
            assert_plain(read(path))
    for name in ("0-dynamo.py", "0-forward-lowered.py"):
        text = read(run.capture / "graphs" / name)
        assert re.search(r"# File: .*a\.py.*\\rescaped\(\)\\n.*\.py:4 in forward, code: ret", text)
        assert "escaped" not in ast.dump(ast.parse(text.replace("<lambda>", "Lambda")))


def test_the_debug_adapter_shows_names_as_text(tool, run, tmp_path):
    # The protocol cannot name a folder that is not UTF-8.
    capture = shutil.copytree(run.capture, tmp_path / FOLDER)
    stream = [
        request("initialize"),
        request("launch", {"capture": str(capture)}),
        request("configurationDone"),
    ]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(["timeout", str(PATIENCE_S), tool.diverge, "dap"], **pipes) as adapter:
        heard = []

        def ask(message, answer):
            adapter.stdin.write(message)
            adapter.stdin.flush()
            while True:
                length = int(adapter.stdout.readline().split()[1])
                heard.append(json.loads(adapter.stdout.read(length + 2)))
                if answer in (heard[-1].get("event"), heard[-1].get("command")):
                    return heard[-1].get("body")

        ask(b"".join(stream), "stopped")
        frames = ask(request("stackTrace"), "stackTrace")["stackFrames"]
        description = ask(request("exceptionInfo"), "exceptionInfo")["description"]
        ask(request("continue"), "exited")
    assert [(f["name"], f["line"]) for f in frames[1:3]] == [
        (f"forward: relu [{shown(CHILD)}]", 4),
        ("forward", 14),
    ]
    with open(frames[1]["source"]["path"], newline="") as source:
        assert source.read() == LIBRARY_TEXT
    said = "".join(m["body"]["output"] for m in heard if m.get("event") == "output")
    assert (CULPRIT in description, unwrapped(CULPRIT) in unwrapped(said)) == (True, True)
    assert_plain("".join([said, description, *(f["source"]["name"] for f in frames)]))


@pytest.mark.slow
def test_the_session_shows_names_as_text_and_stops_at_an_element(tool, run, tmp_path):
    (tmp_path / "view").write_bytes(b'cd folder*/ && exec "$1" view *.diverge')
    shutil.copytree(run.capture, tmp_path / FOLDER / run.capture.name)
    with Terminal(tmp_path, width=160, height=40) as terminal:
        terminal.start("sh", "view", tool.diverge)
        terminal.expect(r"miscompile: relu .* module g\?h\?\[31m")
        terminal.press("1")
        terminal.expect(r"relu \[g\?h\?\[31m\]")
        terminal.press("Enter", "K", "y", "Enter")
        assert "has just run" in terminal.wait_for("has just run|^  [a-z]")
        assert not set(terminal.raw()) & set("\f\x85\u2028\u2029\u202e\u2066")


@pytest.mark.slow
@pytest.mark.costly
def test_a_repro_and_a_workaround_hold_names_as_text(tool, run):
    folder = run.capture.with_name(f"bug{ODD}")
    workaround = execute([tool.diverge, "workaround", run.capture])
    extract = execute([tool.diverge, "extract", run.capture, folder])
    for done in (workaround, extract):
        assert done.returncode == 0, done.stdout + done.stderr
        assert_plain(done.stdout + done.stderr)
    assert unwrapped(CULPRIT) in unwrapped(workaround.stdout)
    assert "the call's own inputs" in unwrapped(workaround.stdout)
    for name in ("repro.py", "report.md"):
        assert_plain(read(folder / name))
    assert "escaped" not in ast.dump(ast.parse(read(folder / "repro.py")))


def test_an_interrupt_is_placed_in_its_file(any_tool, tmp_path):
    name = f'a", line 9 in f (most recent call first) \\x41{ODD}.py'
    (tmp_path / name).write_text("import time\nprint(flush=True); time.sleep(1000)\n")
    command = [any_tool.diverge, "--python", any_tool.python, "--out", "capture", name]
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), **pipes) as diverge:
        diverge.stdout.readline()
        os.kill(diverge.pid, signal.SIGTERM)
        try:
            printed = diverge.communicate(timeout=PATIENCE_S)[1].decode(errors="replace")
        finally:
            diverge.kill()
    assert f"at {shown(name)}:2" in printed
    report = json.loads((tmp_path / "capture/report.json").read_text())
    assert report["stopped_at"] == {"file": stored(name), "line": 2}
