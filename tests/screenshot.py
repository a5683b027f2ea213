"""Photographs a real session in xterm.

Usage: python screenshot.py DIVERGE PYTHON FOLDER [--all]

It writes answer.png, which the README shows; with --all, each view on a dark and a light
terminal. PYTHON must have transformers. It also needs
Debian's xvfb, xauth, xterm, x11-apps, netpbm and fonts-dejavu-core.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import EXAMPLES, wait_until
from terminal import Terminal

WIDTH, HEIGHT = 100, 28
THEMES = {"": ("#14161a", "#d8dce2"), "-light": ("white", "black")}
# The keys that lead to each view, and what it shows once it is ready.
VIEWS = {
    "timeline": ("1", "── verdict ─"),
    "tensor": ("2", "float64"),
    "map": ("3", "along each axis"),
    "source": ("4", "│"),
    "verdict": ("5", "first divergence"),
    "output": ("6", "max diff"),
    "help": ("?", "Esc to go back"),
    "kernel": ("K", "has just run"),
}


def photograph(terminal, theme, path):
    background, foreground = THEMES[theme]
    look = ["-fa", "DejaVu Sans Mono", "-fs", "11", "-b", "12"]
    look += ["-bg", background, "-fg", foreground, "-geometry", f"{WIDTH}x{HEIGHT}+0+0"]
    attach = ["tmux", "-2u", "-S", terminal.folder / "socket", "attach"]
    with subprocess.Popen(["xterm", *look, "-e", *attach], env={**os.environ, "LANG": "C.UTF-8"}):
        wait_until(lambda: terminal.tmux("list-clients"))
        # X gives no sign that a window has been painted.
        time.sleep(1)
        with path.open("wb") as image:
            steps = "xwd -root -silent | xwdtopnm -quiet | pnmcrop -right -bottom | pnmtopng"
            subprocess.run(steps, shell=True, stdout=image, check=True)
        terminal.tmux("detach-client")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("diverge", type=os.path.abspath)
    parser.add_argument("python")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--script", nargs="+", default=[EXAMPLES / "translate.py", "fault"])
    options = parser.parse_args()
    if "DISPLAY" not in os.environ:
        screen = "-screen 0 1600x1200x24 -br"
        os.execvp("xvfb-run", ["xvfb-run", "-a", "-s", screen, sys.executable, *sys.argv])
    with (
        tempfile.TemporaryDirectory() as scratch,
        Terminal(Path(scratch), WIDTH, HEIGHT) as terminal,
    ):
        terminal.tmux("set", "status", "off")
        terminal.start(options.diverge, "--python", options.python, *options.script)
        views = {"answer": ("0", "checked: "), **(VIEWS if options.all else {})}
        terminal.wait_for(r"\[0 answer\]")
        for name, (key, ready) in views.items():
            terminal.press(key)
            terminal.wait_for(ready)
            for theme in THEMES if options.all else [""]:
                photograph(terminal, theme, options.folder / f"{name}{theme}.png")


if __name__ == "__main__":
    main()
