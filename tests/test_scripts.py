"""Scripts and interpreters as people have them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PROGRAMS, environment, execute

HABITS = PROGRAMS / "habits.py"
TINY = """import sys, torch
print(sys.argv[1:], torch.compile(lambda x: x.sin() + 1)(torch.zeros(5, 19))[0, 0])
"""
TRAP = '$(touch trapped) `touch trapped`; "it\'s" \\ * %s\nshell touch trapped'


@pytest.mark.parametrize(("ending", "status"), [("raise", 1), ("exit", 7), ("_exit", 7)])
def test_a_script_with_every_habit(any_tool, ending, status):
    run = any_tool.run(HABITS, ending, stdin="a line\n")
    assert (run.status, run.report["script_status"]) == (0, status), run.stderr
    assert (len(run.report["calls"]), run.report["calls_checked_at_outputs"]) == (1, 2)
    if ending == "raise":
        assert run.stdout == any_tool.alone(HABITS, ending, stdin="a line\n").stdout
        assert "ValueError: its own mistake" in run.stderr
    assert run.stdout.startswith("read a line\ncaught 10\ncaught 2\ncaught 14\ncaught 11\n*stopped")


def test_odd_paths_and_encodings_reach_no_shell_or_debugger(any_tool, tmp_path):
    folder = tmp_path / "модель 模型 $HOME 'a' \"b\""
    folder.mkdir()
    script = folder / "re pro $(touch trapped).py"
    script.write_bytes(b"\xef\xbb\xbf" + TINY.replace("\n", "\r\n").encode())
    for home in (tmp_path, folder):
        for name in (".gdbinit", ".gdbearlyinit", ".cuda-gdbinit"):
            (home / name).write_text("shell touch trapped\n")
    out = folder / "cap ture `touch trapped`"
    run = any_tool.run("--out", out, script, TRAP, "", cwd=folder, HOME=tmp_path, SHELL="false")
    assert (run.status, run.stdout) == (0, f"{[TRAP, '']} tensor(1.)\n"), run.stderr
    run.capture = out
    assert [(t["file"], t["line"]) for t in run.report["tensors"]] == [(script.name, 2)] * 2
    assert (out / run.report["files"][0]["path"]).read_bytes() == script.read_bytes()
    assert not list(tmp_path.rglob("trapped"))


def test_gigabytes_of_output_pass_through(any_tool, tmp_path):
    (tmp_path / "loud.py").write_text(
        "import os\nfor _ in range(3000):\n    os.write(1, b'(gdb)\\n' * 2**17)\n"
    )
    command = [any_tool.diverge, "--python", any_tool.python, "loud.py"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), stdout=subprocess.PIPE) as run:
        assert sum(map(len, iter(lambda: run.stdout.read1(1 << 20), b""))) == 3000 * 6 * 2**17


def test_a_script_that_asks_for_cuda_where_there_is_none(tool, tmp_path):
    (tmp_path / "gpu.py").write_text("import torch\ntorch.ones(2, device='cuda')\n")
    run = tool.run(tmp_path / "gpu.py", CUDA_VISIBLE_DEVICES="")
    assert run.status == 2
    assert "diverge: the script asks for CUDA, and there is none" in run.stderr


def test_an_error_that_only_quotes_cuda_does_not_ask_for_it(any_tool, tmp_path):
    (tmp_path / "build.py").write_text("import torch\nraise OSError('no header\\ncc -I/CUDA/h')\n")
    run = any_tool.run(tmp_path / "build.py", CUDA_VISIBLE_DEVICES="")
    assert run.stderr.splitlines()[-1].startswith("diverge: nothing was compiled")


def wrapper(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/usr/bin/env bash\n{line}\n")
    path.chmod(0o755)
    return path


def borrowing(tool, folder):
    """Lets a new environment see the PyTorch of the one under test."""
    ask = "import site; print(site.getsitepackages()[0])"
    ours = execute([folder / "bin/python", "-c", ask]).stdout.strip()
    theirs = execute([tool.python, "-c", ask]).stdout.strip()
    Path(ours, "borrowed.pth").write_text(f"import site; site.addsitedir({theirs!r})\n")
    return folder / "bin/python"


def from_venv(tool, folder):
    assert execute([tool.python, "-m", "venv", "--without-pip", folder]).returncode == 0
    return borrowing(tool, folder)


def from_uv(tool, folder):
    """`uv run` stays as the interpreter's parent."""
    uv = shutil.which("uv", path=os.path.dirname(sys.executable)) or pytest.skip("no uv")
    assert execute([uv, "venv", "--offline", "--python", tool.python, folder]).returncode == 0
    python = borrowing(tool, folder)
    return wrapper(
        folder / "run", f'exec "{uv}" run --offline --no-project --python "{python}" python "$@"'
    )


def from_shim(tool, folder):
    """As pyenv's: a script that hands over to another, which hands over to the interpreter."""
    chooser = wrapper(folder / "libexec/pyenv", f'shift 2; exec "{tool.python}" "$@"')
    return wrapper(folder / "shims/python", f'exec "{chooser}" exec "${{0##*/}}" "$@"')


@pytest.mark.parametrize("make", [from_venv, from_uv, from_shim])
def test_an_interpreter(any_tool, tmp_path, make):
    (tmp_path / "tiny.py").write_text(TINY)
    run = any_tool.run("--python", make(any_tool, tmp_path / "env"), tmp_path / "tiny.py")
    assert (run.status, run.stdout) == (0, "[] tensor(1.)\n"), run.stderr
    assert run.report["calls"][0]["kernel_stops"] == 1
