"""What goes wrong around a run: each gives a message, a sound capture and no stray process."""

import random
import resource
import signal
import time

import pytest
from harness import PROGRAMS, execute, wait_until
from started import Started

SCRIPT = PROGRAMS / "unseeded.py"
PARENT = "import subprocess, time\nsubprocess.Popen(['sleep', '3600'], start_new_session=True)\n"


@pytest.mark.parametrize(
    ("victim", "message"),
    [("python", "killed by signal 9"), ("gdb", "ended unexpectedly"), ("diverge", "")],
)
def test_a_killing_leaves_none_of_the_scripts_children(any_tool, tmp_path, victim, message):
    (tmp_path / "parent.py").write_text(PARENT + "print(flush=True)\ntime.sleep(3600)\n")
    run = Started(any_tool, tmp_path, tmp_path / "parent.py")
    run.process.stdout.readline()
    # Popen returns before the kernel has given the child its new name and environment.
    wait_until(lambda: "sleep" in run.processes().values(), patience=60)
    assert run.kill(victim)
    status, printed = run.end()
    assert (status, message in printed) == (2 if message else -signal.SIGKILL, True), printed
    assert run.report()["verdict"] == "unknown"


def test_what_a_script_leaves_running_on_purpose_runs_on(any_tool, tmp_path):
    (tmp_path / "parent.py").write_text(PARENT)
    run = Started(any_tool, tmp_path, tmp_path / "parent.py")
    run.process.wait()
    assert list(run.processes().values()) == ["sleep"]
    run.kill("sleep")
    run.end()


@pytest.mark.long
def test_100_kills_at_random_moments(any_tool, tmp_path):
    """Half fall while a call is examined, since most of a run is PyTorch's start."""
    (tmp_path / "busy.py").write_text(
        "import torch\n"
        "model = torch.compile(lambda x: (x.sin() @ x.T).softmax(1), dynamic=True)\n"
        "for rows in range(3, 10**6):\n    model(torch.randn(rows, 19))\n    print(flush=True)\n"
    )
    chance = random.Random(0)
    for number in range(100):
        (folder := tmp_path / str(number)).mkdir()
        run = Started(any_tool, folder, tmp_path / "busy.py")
        if number % 2:
            run.process.stdout.readline()
        time.sleep(chance.random() ** 2 * (1 if number % 2 else 4))
        victim = chance.choice(["python", "gdb", "diverge"])
        wait_until(lambda run=run, victim=victim: run.kill(victim))
        status, printed = run.end()
        assert victim == "diverge" or (status == 2 and "diverge: " in printed), (number, printed)
        # Before the script starts there is nothing to keep.
        if number % 2 or (run.capture / "journal.jsonl").exists():
            assert bool(run.report()["tensors"]) >= number % 2


def test_a_file_that_may_not_grow(any_tool, tmp_path):
    (tmp_path / "late.py").write_text(f"print(flush=True)\n{SCRIPT.read_text()}")
    run = Started(any_tool, tmp_path, tmp_path / "late.py")
    run.process.stdout.readline()
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (1000, 1000))
    status, _ = run.end()
    assert (status, run.report()["complete"]) == (2, False)


def on_own_disk(options, commands, folder):
    mount = f'mount -t tmpfs -o {options} none "$0"'
    if execute(["unshare", "-rm", "sh", "-c", mount, folder]).returncode:
        pytest.skip("this user cannot mount a tmpfs in a namespace of its own")
    return lambda *words: execute(
        ["unshare", "-rm", "sh", "-c", f"{mount} && {commands}", folder, *words]
    )


def test_a_full_disk(any_tool, tmp_path):
    both = '"$1" --python "$2" --out "$0/capture" "$3"; echo "status $?"; "$1" report "$0/capture"'
    done = on_own_disk("size=48k", both, tmp_path)(any_tool.diverge, any_tool.python, SCRIPT)
    assert "No space left on device" in done.stderr.splitlines()[-1]
    assert "status 2\n" in done.stdout
    assert "graph 0, call 1" in done.stdout


def test_a_read_only_folder(any_tool, tmp_path):
    command = 'cd "$0" && "$1" --python "$2" "$3"'
    done = on_own_disk("ro", command, tmp_path)(any_tool.diverge, any_tool.python, SCRIPT)
    assert (done.returncode, done.stdout) == (2, "")
    assert "unseeded.diverge: Read-only file system" in done.stderr


def test_memory_running_out_in_a_reference(any_tool, tmp_path):
    """Fused, the product takes no memory. In eager it takes 6 GB."""
    (tmp_path / "outer.py").write_text(
        "import resource, torch\nresource.setrlimit(resource.RLIMIT_DATA, (4 << 30,) * 2)\n"
        "print(torch.compile(lambda x: (x[:, None] * x).amax())(torch.ones(40000)))\n"
    )
    run = any_tool.run(tmp_path / "outer.py")
    assert (run.status, run.stdout, run.report["verdict"]) == (2, "tensor(1.)\n", "unknown")
    assert "allocate memory" in run.report["unchecked"][0]["why"]
