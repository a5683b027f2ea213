"""Drives a program from a shell in tmux, and reads the screen back."""

import os
import re
import shlex
import signal
import textwrap
import time
from contextlib import suppress
from pathlib import Path

from harness import PATIENCE_S, execute, is_running

PROMPT = "ready>"


def text_of(screen):
    return "\n".join(line.rstrip() for line in screen.strip("\n").splitlines())


class Terminal:
    def __init__(self, folder, width=80, height=24, **settings):
        self.folder = folder
        self.closed = False
        self.size = width, height
        # Some shells export the size, which then goes stale.
        usual = {"LC_ALL": "C.UTF-8", "NO_COLOR": "", "COLUMNS": width, "LINES": height}
        self.settings = {**usual, **settings}

    def __enter__(self):
        settings = [f"{name}={value}" for name, value in self.settings.items()]
        shell = ["env", *settings, f"PS1={PROMPT} ", "HISTFILE=/dev/null", "bash", "--norc"]
        size = ["-x", self.size[0], "-y", self.size[1]]
        self.tmux("new-session", "-d", *size, "-c", self.folder, *shell)
        self.tmux("pipe-pane", f"cat >{shlex.quote(str(self.folder / 'raw'))}")
        self.wait_for(PROMPT)
        return self

    def __exit__(self, *_):
        if self.closed:
            return
        try:
            self.end_program()
        finally:
            self.close()

    def close(self):
        self.closed = True
        self.tmux("kill-server")

    def end_program(self):
        """Before the hangup, whose SIGCONT can leave LeakSanitizer spinning for ever."""
        shell = self.tmux("display", "-p", "#{pane_pid}").strip()
        for pid in map(int, Path(f"/proc/{shell}/task/{shell}/children").read_text().split()):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
                deadline = time.monotonic() + 10
                while is_running(pid) and time.monotonic() < deadline:
                    time.sleep(0.02)
                if is_running(pid):
                    os.kill(pid, signal.SIGKILL)

    def tmux(self, *words):
        done = execute(["tmux", "-u", "-f", "/dev/null", "-S", self.folder / "socket", *words])
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, *command):
        """The process's id goes to a file, since the screen may not keep it."""
        words = ["sh", "-c", 'echo $$ >pid; exec "$@"', "-", *map(str, command)]
        (self.folder / "command").write_text(shlex.join(words))
        self.type("stty -g >modes; . ./command")

    def pid(self):
        return int((self.folder / "pid").read_text())

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", "--", key)
            # Otherwise Escape and the next key would read as one sequence.
            time.sleep(0.2 if key == "Escape" else 0)

    def type(self, line):
        self.tmux("send-keys", "-l", "--", line.replace(";", r"\;") if line[-1] == ";" else line)
        self.press("Enter")

    def screen(self, *options):
        return text_of(self.tmux("capture-pane", "-p", *options))

    def raw(self):
        return (self.folder / "raw").read_text(errors="replace")

    def wait_until(self, condition, patience=PATIENCE_S):
        """Returns the screen once it meets the condition and has stopped changing."""
        deadline = time.monotonic() + patience
        before = None
        while not (condition(screen := self.screen()) and screen == before):
            assert time.monotonic() < deadline, screen
            before = screen
            time.sleep(0.05)
        return screen

    def wait_for(self, pattern, **options):
        return self.wait_until(lambda screen: re.search(pattern, screen, re.MULTILINE), **options)

    def expect(self, pattern):
        """For what needs no compiler, so that a wrong screen fails soon."""
        return self.wait_for(pattern, patience=30)

    def expect_screen(self, expected):
        expected = text_of(textwrap.dedent(expected))
        try:
            self.wait_until(lambda screen: screen == expected, patience=30)
        finally:
            assert self.screen() == expected

    def wait_for_shell(self):
        """Checks that the terminal is as it was, and returns the last command's status."""
        self.wait_until(lambda screen: screen.endswith(PROMPT))
        self.type('echo "status $? $(stty -g | cmp - modes && echo restored)."')
        last = rf"^status (\d+) (.*)\.\n{PROMPT}\Z"
        status = re.search(last, self.expect(last), re.MULTILINE)
        assert status[2] == "restored"
        flags = "#{alternate_on} #{cursor_flag} #{keypad_flag}"
        assert self.tmux("display", "-p", flags) == "0 1 0\n"
        return int(status[1])

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)
