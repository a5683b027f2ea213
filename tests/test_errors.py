"""What cannot be run gives one clear message and status 2, and loses nothing."""

import shutil
import sys

import pytest
from harness import PROGRAMS, TESTS, execute

SCRIPT = PROGRAMS / "unseeded.py"


def assert_refused(status, stderr, message):
    assert status == 2
    assert len(stderr.splitlines()) == 1, stderr
    assert stderr.startswith("diverge: ")
    assert message in stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.py"], "cannot read the script absent.py: No such file"),
        (
            ["--python", "/absent/python", SCRIPT],
            "cannot run the Python interpreter /absent/python",
        ),
        (["--python", sys.executable, SCRIPT], f"PyTorch is not installed for {sys.executable}"),
        (["--python", "true", SCRIPT], "is it Python"),
        (["--debugger", "absent-gdb", SCRIPT], "cannot run the debugger absent-gdb"),
        (["--debugger", "true", SCRIPT], "ended unexpectedly"),
        (["--keep", "some", SCRIPT], "--keep takes none, findings or all, not 'some'"),
        (["--max-dump", "1X", SCRIPT], "--max-dump takes a size"),
        (["--rtol=-1", SCRIPT], "--rtol takes a number"),
        (["--allow", "rounding,", SCRIPT], "--allow takes some of"),
        (["--colour", SCRIPT], "unknown option --colour"),
        (["--seed"], "--seed needs its N"),
        (["--seed=1,2", SCRIPT], "--seed has 2 numbers, for 1 rank"),
        ([], "no script to run"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_setup_leaves_an_earlier_capture_alone(any_tool, tmp_path, words, message):
    earlier = shutil.copytree(TESTS / "fixtures/format-1", tmp_path / "earlier")
    run = any_tool.run("--out", earlier, *words)
    assert_refused(run.status, run.stderr, message)
    assert execute(["diff", "-r", TESTS / "fixtures/format-1", earlier]).returncode == 0


@pytest.mark.parametrize(
    ("present", "message"),
    [("python3", "neither cuda-gdb nor gdb"), ("gdb", "no Python interpreter")],
)
def test_missing_from_path(build, tmp_path, present, message):
    (tmp_path / present).symlink_to(shutil.which(present))
    done = execute([build / "diverge", SCRIPT], cwd=tmp_path, PATH=tmp_path)
    assert_refused(done.returncode, done.stderr, message)


@pytest.mark.parametrize(
    ("user", "programs", "advice"),
    [
        (0, ["apt-get", "conda"], "run: apt-get update && apt-get install -y gdb"),
        (1000, ["dnf", "sudo", "conda"], "run: sudo dnf install -y gdb"),
        (1000, ["dnf", "conda"], "run: conda install -y -c conda-forge gdb"),
        (1000, ["dnf"], "install gdb, or name one with --debugger"),
    ],
)
def test_no_debugger_says_how_to_install_one(any_tool, tmp_path, user, programs, advice):
    become = [shutil.which("unshare") or "unshare", f"--map-user={user}"]
    if execute([*become, "true"]).returncode:
        pytest.skip("no leave to make a user namespace")
    for program in programs:
        (tmp_path / program).symlink_to(shutil.which("false"))
    command = [*become, any_tool.diverge, "--python", any_tool.python, SCRIPT]
    done = execute(command, cwd=tmp_path, PATH=tmp_path)
    assert_refused(done.returncode, done.stderr, f"{advice}\n")


def test_refused_ptrace(any_tool, tmp_path):
    command = [any_tool.diverge, "--python", any_tool.python, SCRIPT]
    # LeakSanitizer needs ptrace too.
    done = execute(
        [any_tool.build / "tests/no_ptrace", *command], cwd=tmp_path, ASAN_OPTIONS="detect_leaks=0"
    )
    assert_refused(done.returncode, done.stderr, "allow ptrace")
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import torch\nprint(torch.ones(2).sum())", "nothing was compiled: the script must call"),
        ("raise SystemExit(4)", "nothing was compiled: the script exited with status 4"),
    ],
)
def test_nothing_compiled(any_tool, tmp_path, source, message):
    (tmp_path / "plain.py").write_text(source)
    run = any_tool.run(tmp_path / "plain.py")
    assert_refused(run.status, run.stderr, message)
    assert run.report["verdict"] == "unknown"


def test_a_private_name_that_has_moved_is_named_with_the_version(any_tool, tmp_path):
    (tmp_path / "moved.py").write_text(
        "import torch\n"
        "del torch._C._aoti.unsafe_alloc_void_ptr_from_tensor\n"
        "print(torch.__version__, torch.compile(lambda x: x.t())(torch.ones(1, 1)).item())\n"
    )
    run = any_tool.run(tmp_path / "moved.py")
    version, result = run.stdout.split()
    assert result == "1.0"
    name = "torch._C._aoti.unsafe_alloc_void_ptr_from_tensor"
    assert_refused(run.status, run.stderr, f"PyTorch {version} has no {name}")


def test_out_never_takes_over_a_folder_of_other_files(any_tool, tmp_path):
    (tmp_path / "report.json").write_text("mine")
    run = any_tool.run("--out", tmp_path, SCRIPT)
    assert_refused(run.status, run.stderr, "holds files that are not a capture")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_report_on_a_folder_that_is_no_capture(build, tmp_path):
    done = execute([build / "diverge", "report", tmp_path])
    assert_refused(done.returncode, done.stderr, "is not a capture")
