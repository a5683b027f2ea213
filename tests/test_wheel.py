"""diverge in a Python environment: how pip puts it there, and which interpreter it then uses."""

import json
import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from harness import EXAMPLES, TESTS, execute
from terminal import Terminal

SOURCE = TESTS.parent
# No optimiser, for speed, and no flags from the make that runs the tests.
BUILDING = {"CFLAGS": "-O0", "MAKEFLAGS": ""}


def succeed(*command, **options):
    done = execute(command, **BUILDING, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make_venv(tool, folder, *, torch=True):
    succeed(tool.python, "-m", "venv", "--without-pip", folder)
    if torch:
        theirs = succeed(tool.python, "-c", "import site; print(site.getsitepackages()[0])").strip()
        (ours,) = folder.glob("lib/python*.*/site-packages")
        (ours / "borrowed.pth").write_text(f"import site; site.addsitedir({theirs!r})\n")
    return folder


def pip(venv, *words):
    return [sys.executable, "-m", "pip", "--python", venv / "bin/python", *words]


def activating(venv):
    return f"{venv / 'bin'}:{os.environ['PATH']}"


def chosen(tool, prefix, active):
    """Installs the build in `prefix`, and runs it through a link, as pipx and uv tool do."""
    succeed("make", "-C", tool.build, "install", f"prefix={prefix}")
    folder = prefix.parent
    (folder / "diverge").symlink_to(prefix / "bin/diverge")
    (folder / "scripts").mkdir()
    (folder / "scripts/which.py").write_text("import sys; print(sys.prefix, end='')")
    # A folder of that name, where the user happens to be, is not PyTorch.
    (folder / "torch").mkdir()
    return execute([folder / "diverge", "scripts/which.py"], cwd=folder, PATH=activating(active))


@pytest.mark.parametrize(("has_torch", "expected"), [(True, "own"), (False, "active")])
def test_its_own_environment_is_used_if_that_has_pytorch(any_tool, tmp_path, has_torch, expected):
    own = make_venv(any_tool, tmp_path / "own", torch=has_torch)
    done = chosen(any_tool, own, make_venv(any_tool, tmp_path / "active"))
    assert done.stdout == str(tmp_path / expected), done.stderr


def test_with_no_pytorch_anywhere_it_names_its_own_environment(any_tool, tmp_path):
    own, active = (make_venv(any_tool, tmp_path / name, torch=False) for name in ("own", "active"))
    done = chosen(any_tool, own, active)
    assert done.returncode == 2
    assert f"PyTorch is not installed for {own}/bin/python3;" in done.stderr


@pytest.mark.parametrize(("is_conda", "expected"), [(True, "beside"), (False, "active")])
def test_an_interpreter_beside_it_counts_only_in_an_environment(
    any_tool, tmp_path, is_conda, expected
):
    beside = make_venv(any_tool, tmp_path / "beside")
    python = tmp_path / "local/bin/python3"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec "{beside}/bin/python" "$@"\n')
    python.chmod(0o755)
    if is_conda:
        (tmp_path / "local/conda-meta").mkdir()
    done = chosen(any_tool, tmp_path / "local", make_venv(any_tool, tmp_path / "active"))
    assert done.stdout == str(tmp_path / expected), done.stderr


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    if not shutil.which("dpkg"):
        pytest.skip("a wheel is built on Debian or Ubuntu")
    folder = tmp_path_factory.mktemp("sdist")
    succeed(sys.executable, "-m", "uv", "build", "--sdist", "--out-dir", folder, SOURCE)
    return next(folder.glob("*.tar.gz"))


@pytest.fixture(scope="module")
def wheel(sdist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    succeed(sys.executable, "-m", "pip", "wheel", "--no-cache-dir", "--wheel-dir", folder, sdist)
    return next(folder.glob("*.whl"))


def assert_diagnoses(venv, folder):
    script = EXAMPLES / "diag_embed_normalize.py"
    done = execute([venv / "bin/diverge", "--out", "capture", script], cwd=folder)
    assert done.returncode == 1, done.stderr
    assert "rounding: no op is miscompiled" in done.stderr
    report = json.loads((folder / "capture/report.json").read_text())
    assert Path(report["python"]).parent == venv / "bin"


@pytest.mark.slow
def test_the_wheel_suits_any_python_and_has_its_notices(build, wheel):
    version = succeed(build / "diverge", "--version").split()[1]
    assert wheel.name == f"torch_diverge-{version}-py3-none-linux_{os.uname().machine}.whl"
    with zipfile.ZipFile(wheel) as archive:
        assert b"\nRequires-" not in archive.read(f"torch_diverge-{version}.dist-info/METADATA")
        docs = f"torch_diverge-{version}.data/data/share/doc/diverge"
        for library in ("jansson", "ncurses", "xxHash"):
            assert b"copyright notice" in archive.read(f"{docs}/LICENSE.{library}")


@pytest.mark.slow
def test_the_wheel_diagnoses_shows_and_uninstalls(any_tool, wheel, tmp_path):
    venv = make_venv(any_tool, tmp_path / "an environment")
    before = {path for path in venv.rglob("*") if path.is_file()}
    succeed(*pip(venv, "install", "--no-index", wheel))
    libraries = succeed("ldd", venv / "bin/diverge")
    assert "libc.so" in libraries
    assert not [name for name in ("jansson", "curses", "tinfo") if name in libraries]

    assert_diagnoses(venv, tmp_path)
    with Terminal(tmp_path) as terminal:
        terminal.start(venv / "bin/diverge", "view", "capture")
        terminal.expect("rounding")
        terminal.press("q")
        assert terminal.wait_for_shell() == 1

    succeed(*pip(venv, "uninstall", "--yes", "torch-diverge"))
    assert {path for path in venv.rglob("*") if path.is_file()} == before
    assert [*venv.rglob("diverge")] == []


@pytest.mark.slow
def test_a_build_without_a_library_says_what_to_install(sdist, tmp_path):
    command = [sys.executable, "-m", "uv", "build", "--wheel", "--out-dir", tmp_path, sdist]
    done = execute(command, PKG_CONFIG_LIBDIR=tmp_path, PKG_CONFIG_PATH="")
    assert done.returncode != 0
    assert "apt-get install -y autoconf automake" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.long
def test_a_git_url(any_tool, sdist, tmp_path):
    with tarfile.open(sdist) as archive:
        archive.extractall(tmp_path, filter="data")
    (repository,) = tmp_path.iterdir()
    (repository / "PKG-INFO").unlink()
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], ["commit", "--message=Begin"]):
        succeed(*git, *words)
    venv = make_venv(any_tool, tmp_path / "venv")
    succeed(*pip(venv, "install", "--no-cache-dir", f"git+{repository.as_uri()}"))
    assert_diagnoses(venv, tmp_path)
