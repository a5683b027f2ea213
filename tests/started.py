"""A run that goes on while a test kills its processes."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from harness import environment, execute, is_running, wait_until
from safetensors import deserialize


class Started:
    """A run whose processes are told from all others by a variable that they inherit."""

    def __init__(self, tool, folder, *words):
        self.tool, self.capture, self.mark = tool, folder / "capture", f"TEST_RUN={folder}"
        command = [tool.diverge, "--python", tool.python, "--out", self.capture, *words]
        self.printed = folder / "printed"
        with self.printed.open("w") as printed:
            self.process = subprocess.Popen(
                command,
                env=environment(TEST_RUN=folder),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=printed,
            )

    def processes(self):
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                marked = self.mark.encode() in (process / "environ").read_bytes().split(b"\0")
                if marked and is_running(process.name):
                    found[int(process.name)] = (process / "comm").read_text().strip()
        return found

    def kill(self, victim):
        """Returns whether there was one. Of several, it is the oldest."""
        named = [pid for pid, name in self.processes().items() if victim in name]
        with suppress(ProcessLookupError, ValueError):
            os.kill(min(named), signal.SIGKILL)
        return bool(named)

    def end(self):
        self.process.stdin.close()
        self.process.stdout.close()
        status = self.process.wait()
        wait_until(lambda: not self.processes(), patience=60)
        return status, self.printed.read_text()

    def report(self):
        opened = execute([self.tool.diverge, "report", "--format=json", self.capture])
        assert opened.stderr == ""
        report = json.loads(opened.stdout)
        own = self.capture / (f"process-{report['process']}" if "process" in report else "")
        for tensor in report["tensors"]:
            assert deserialize((own / tensor["path"]).read_bytes())
        return report
