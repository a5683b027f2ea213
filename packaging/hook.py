"""Hatchling's hook for the wheel: it runs the autotools build, and packs what that installs."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any, NoReturn

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.sdist import SdistBuilder

TOOLS = ["autoconf", "automake", "gcc", "libc6-dev", "make", "pkg-config"]
# Their code ends up in the program, so their licence notices go into the wheel.
LIBRARIES = {"jansson": "libjansson-dev", "ncurses": "libncurses-dev", "xxHash": "libxxhash-dev"}


def _lacking(problem: str) -> NoReturn:
    sudo = "sudo " if os.geteuid() else ""
    packages = " ".join([*TOOLS, *LIBRARIES.values()])
    raise SystemExit(
        f"\nCannot build diverge: {problem}.\n"
        "A wheel is built on Debian or Ubuntu, where this installs all that the build needs:\n\n"
        f"    {sudo}apt-get update && {sudo}apt-get install -y {packages}\n\n"
        "On another system, install a finished wheel, or use make install: see docs/install.md."
    )


def _copy(source: str | Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _copy_notices(folder: Path) -> None:
    for library, package in LIBRARIES.items():
        notice = Path("/usr/share/doc", package, "copyright")
        if not notice.exists():
            _lacking(f"{package} is not installed, or has lost {notice}")
        _copy(notice, folder / f"LICENSE.{library}")


def _install(source: Path, prefix: Path) -> None:
    # pip install --target drops whatever a wheel puts in lib/.
    configure = ["./configure", "--quiet", "--prefix=", "--libdir=/libexec", "--enable-static-libs"]
    settings = {"CFLAGS": "-O2", **os.environ}
    for command in (["autoreconf", "--install"], configure):
        try:
            subprocess.run(command, cwd=source, env=settings, check=True)
        except (FileNotFoundError, subprocess.CalledProcessError):
            _lacking(f"{command[0]} failed")
    jobs = len(os.sched_getaffinity(0))
    subprocess.run(["make", f"-sj{jobs}", "install", f"DESTDIR={prefix}"], cwd=source, check=True)


class Autotools(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit("diverge has no editable install; ./bootstrap build builds in place.")
        self.scratch = tempfile.TemporaryDirectory(prefix="diverge-wheel-")
        source, prefix = Path(self.scratch.name, "source"), Path(self.scratch.name, "prefix")
        _copy_notices(prefix / "share/doc/diverge")
        # autoreconf writes beside the sources, and configure refuses a tree that is configured.
        for file in SdistBuilder(self.root).recurse_included_files():
            _copy(file.path, source / file.relative_path)
        _install(source, prefix)

        # An installer puts scripts in bin/ and data beside that, as make install does.
        # Files are named one by one, as Hatchling would filter a folder through .gitignore.
        program = prefix / "bin/diverge"
        data = sorted(path for path in prefix.rglob("*") if path.is_file() and path != program)
        build_data["shared_scripts"] = {str(program): program.name}
        build_data["shared_data"] = {str(path): str(path.relative_to(prefix)) for path in data}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
