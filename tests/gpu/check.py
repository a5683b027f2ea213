"""Runs cases.py on this machine's GPU. It uses only the standard library, and no network.

Each result is printed, and added to a file, as soon as it is known.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from cases import CASES, Gpu, SkippedError

TIME_LIMIT_S = 570
CORES_PER_CASE = 2


def attempt(name, options, folder, deadline):
    """Gives the outcome, and why."""
    check, limit_s = CASES[name]
    if time.monotonic() >= deadline:
        return "not run", "the time for all cases was up"
    own = Path(folder, name.replace(" ", "-"))
    own.mkdir(parents=True)
    deadline = min(deadline, time.monotonic() + limit_s)
    try:
        check(
            Gpu(options.diverge, options.python, own, options.virtual, deadline, options.debugger)
        )
    except SkippedError as why:
        return "skipped", str(why)
    except subprocess.TimeoutExpired:
        return "timed out", f"it had {limit_s} s at most"
    except Exception:
        return "failed", traceback.format_exc()
    return "passed", ""


def describe_gpu(python):
    ask = "import torch; print(torch.__version__, torch.cuda.get_device_name())"
    done = subprocess.run([python, "-c", ask], capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"skipped: {python} has no GPU to use: {done.stderr.strip().splitlines()[-1]}")
    return done.stdout.strip()


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("diverge", type=os.path.abspath)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--debugger")
    parser.add_argument("--only", action="append", choices=CASES, metavar="CASE")
    parser.add_argument("--results", default="gpu-results.jsonl", help="one line for each case")
    parser.add_argument("--keep", help="leave the captures and reports in a new folder in this one")
    parser.add_argument("--limit", type=float, default=TIME_LIMIT_S, help="seconds for all cases")
    parser.add_argument("--virtual", action="store_true", help="use the virtual GPU")
    return parser.parse_args()


def run_all(options, gpu, folder, deadline):
    workers = max(1, len(os.sched_getaffinity(0)) // CORES_PER_CASE)
    with ThreadPoolExecutor(workers) as pool, open(options.results, "a", buffering=1) as results:
        runs = {
            pool.submit(attempt, n, options, folder, deadline): n for n in options.only or CASES
        }
        for run in as_completed(runs):
            outcome, why = run.result()
            print(f"{outcome}: {runs[run]}{why and ': '}{why}", flush=True)
            print(
                json.dumps({"case": runs[run], "gpu": gpu, "outcome": outcome, "why": why}),
                file=results,
            )
            yield outcome


def main():
    options = parse_options()
    deadline = time.monotonic() + options.limit
    if not (gpu := "virtual" if options.virtual else describe_gpu(options.python)):
        return 0
    print(f"GPU: {gpu}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        if options.keep:
            os.makedirs(options.keep, exist_ok=True)
        kept = options.keep and tempfile.mkdtemp(prefix="run-", dir=options.keep)
        outcomes = list(run_all(options, gpu, kept or folder, deadline))
    print(", ".join(f"{outcomes.count(kind)} {kind}" for kind in sorted(set(outcomes))))
    return 0 if set(outcomes) <= {"passed", "skipped"} else 1


if __name__ == "__main__":
    sys.exit(main())
