"""The checks that need a GPU. It uses only the standard library, and no network.

Usage: python check.py DIVERGE [--python PATH] [--debugger PATH] [--keep FOLDER] [--interpreted]

--interpreted runs those that can do without one under Triton's interpreter, to test this script.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
ON_DEVICE = TESTS / "programs/on_device.py"
MODES = ("default", "reduce-overhead", "max-autotune")
TIME_LIMIT_S = 570
HARMLESS = ("none", "rounding")


class Checks:
    def __init__(self, options, folder):
        self.options = options
        self.folder = Path(folder)
        self.deadline = time.monotonic() + TIME_LIMIT_S
        self.tools = ["--python", options.python]
        self.tools += ["--debugger", options.debugger] if options.debugger else []

    def execute(self, *command, **settings):
        return subprocess.run(
            [*map(str, command)],
            env={**os.environ, **settings},
            capture_output=True,
            text=True,
            timeout=max(self.deadline - time.monotonic(), 1),
            check=False,
        )

    def launcher(self, script):
        if self.options.interpreted:
            return [TESTS / "programs/interpreted.py", script]
        return [script] if script == ON_DEVICE else [TESTS / "gpu/on_cuda.py", script]

    def run(self, script, *words):
        out = self.folder / "-".join([script.stem, *words])
        command = [self.options.diverge, "--batch", *self.tools, "--out", out]
        done = self.execute(*command, *self.launcher(script), *words, DIVERGE_TRACE_AGENT="1")
        out.with_suffix(".txt").write_text(done.stderr)
        assert (out / "report.json").exists(), done.stderr
        report = json.loads((out / "report.json").read_text())
        return {**report, "printed": done.stdout, "said": done.stderr}

    def expect(self, report, verdicts, culprit=None):
        assert report["verdict"] in verdicts, report["said"]
        assert culprit is None or report["culprit"]["op"] == culprit, report["said"]
        assert not report["trouble"], report["said"]
        kinds = {launch["kind"] for code in report["code"] for launch in code["launches"]}
        assert "triton" in kinds, kinds
        assert any(call.get("twins") for call in report["calls"]), report["said"]

    def headline(self, name):
        script = TESTS.parent / f"examples/{name}.py"
        report = self.run(script)
        # The second run finds the first's autotuning in the cache, and so rounds as it did.
        alone = self.execute(self.options.python, *self.launcher(script)).stdout
        if name != "pool_flatten_sum":
            self.expect(report, (*HARMLESS, "rng") if name.endswith("rng") else HARMLESS)
            assert report["printed"] == alone, (report["printed"], alone)
        elif float(alone.split()[-1]) < 1e-3:
            self.expect(report, HARMLESS)
        else:
            self.expect(report, ["miscompile"], "sum")

    def mode(self, mode):
        report = self.run(ON_DEVICE, "layers", mode)
        self.expect(report, HARMLESS)
        assert report["script_status"] == 0, report["said"]
        assert (report["calls_replayed"] > 0) == (mode != "default"), report["said"]

    def fault_in_mode(self, mode):
        self.expect(self.run(ON_DEVICE, "faulty_layers", mode), ["miscompile"], "relu")

    def program(self, name, verdicts, culprit=None):
        self.expect(self.run(ON_DEVICE, name), verdicts, culprit)

    def device_fault(self):
        report = self.run(ON_DEVICE, "index_out_of_range")
        assert report["verdict"] == "crash", report["said"]
        assert report["findings"][0]["kernel"].startswith("triton_"), report["said"]

    def device_breakpoint(self):
        done = self.execute(self.options.diverge, "doctor", *self.tools)
        assert re.search(r"^ok +device stops", done.stdout, re.MULTILINE), done.stdout

    def each(self):
        examples = sorted((TESTS.parent / "examples").glob("*.py"))
        modes = MODES[:1] if self.options.interpreted else MODES
        if not self.options.interpreted:
            yield (self.device_breakpoint,)
        yield from ((check, mode) for mode in modes for check in (self.mode, self.fault_in_mode))
        yield from ((self.headline, script.stem) for script in examples)
        yield self.program, "kinds", HARMLESS
        yield self.program, "atomic_sum", HARMLESS
        yield self.program, "users_kernel", ["miscompile"], "relu"
        yield (self.device_fault,)


def attempt(check, *arguments):
    name = " ".join([check.__name__, *arguments[:1]])
    try:
        check(*arguments)
    except Exception as error:
        print(f"FAILED {name}: {type(error).__name__}: {error}", flush=True)
        return False
    print(f"ok {name}", flush=True)
    return True


def why_no_gpu(python):
    ask = "import torch; print(torch.__version__, torch.cuda.get_device_name())"
    done = subprocess.run([python, "-c", ask], capture_output=True, text=True, check=False)
    print(done.stdout, end="")
    return done.stderr.strip().rpartition("\n")[2] if done.returncode else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("diverge", type=os.path.abspath)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--debugger")
    parser.add_argument("--keep", help="leave the captures and reports in this folder")
    parser.add_argument("--interpreted", action="store_true")
    options = parser.parse_args()
    if not options.interpreted and (why := why_no_gpu(options.python)):
        print(f"skipped: {options.python} has no GPU to use: {why}")
        return 0
    workers = max(1, len(os.sched_getaffinity(0)) // 3)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(workers) as pool:
        checks = Checks(options, options.keep or scratch)
        checks.folder.mkdir(parents=True, exist_ok=True)
        runs = [pool.submit(attempt, *check) for check in checks.each()]
        results = [run.result() for run in runs]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
