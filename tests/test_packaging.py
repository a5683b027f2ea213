import re
import shutil

import pytest
from harness import EXAMPLES, TESTS, execute

SOURCE = TESTS.parent


@pytest.mark.slow
def test_the_tarball_installs_and_works_once_it_is_deleted_and_moved(any_tool, tmp_path):
    def run(*command, cwd):
        done = execute(command, cwd=cwd, MAKEFLAGS="")
        assert done.returncode == 0, done.stderr
        return done.stdout

    source = tmp_path / "source"
    run("make", "distdir", f"distdir={source}", cwd=any_tool.build)
    assert not [*source.rglob("*.o"), *source.rglob("__pycache__")]
    run("./configure", "--prefix=/opt/diverge", "CFLAGS=-O0", cwd=source)
    run("make", "-j2", "install", f"DESTDIR={tmp_path / 'staged'}", cwd=source)
    shutil.rmtree(source)
    moved = (tmp_path / "staged/opt/diverge").rename(tmp_path / "some other place")
    agent = next(moved.rglob("protocol.py")).parent
    sources = (
        path for path in (SOURCE / "shim/agent").rglob("*") if path.suffix in (".py", ".hpp")
    )
    assert [s for s in sources if not (agent / s.relative_to(SOURCE / "shim/agent")).exists()] == []
    assert (moved / "share/man/man1/diverge.1").exists()
    script = EXAMPLES / "diag_embed_normalize.py"
    done = execute([moved / "bin/diverge", "--python", any_tool.python, script], cwd=tmp_path)
    assert (done.returncode, "rounding: no op is miscompiled" in done.stderr) == (1, True)


def test_the_manuals_name_every_option_and_command(build):
    said = execute([build / "diverge", "--help"]).stdout
    names = re.findall(r"^  (--[a-z-]+)", said, re.MULTILINE)
    names += re.findall(r"^       (diverge [a-z]+)", said, re.MULTILINE)
    assert {"--timeout", "diverge extract"} <= set(names)
    assert "Examples:" in said
    for manual in ("docs/diverge.1", "docs/usage.md"):
        text = (SOURCE / manual).read_text().replace("\\-", "-")
        assert [name for name in names if name not in text] == []


def test_version(build):
    version = re.search(r"AC_INIT\(\[diverge\], \[(.*?)\]", (SOURCE / "configure.ac").read_text())[
        1
    ]
    assert execute([build / "diverge", "--version"]).stdout == f"diverge {version}\n"
