"""Runs generated programs under diverge, and scores its findings.

Usage: python campaign.py DIVERGE PYTHON [--correct N] [--faulty N] [--first SEED] [--keep FOLDER]
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import generate

BATCH = 25
FAULTS_LOCATED = 0.95


def outcome(program, lines, findings, printed):
    """What diverge made of one program."""
    if printed == "does not compile":
        return "not compiled by PyTorch"
    if printed not in ("agrees", "differs"):
        return "not run"
    accused = {(f["culprit"] or {}).get("line") for f in findings if f["verdict"] == "miscompile"}
    undecided = any(finding["verdict"] == "unknown" for finding in findings)
    guilty = {lines[program.faulty_op]} if program.fault else set()
    if accused - guilty:
        return "falsely accused"
    if not program.fault:
        return "undecided" if undecided else "cleared"
    if accused:
        return "located"
    return "missed" if printed == "differs" else "fault had no effect"


def run_batch(diverge, python, programs, folder):
    """Returns each program's outcome, by its seed."""
    text, places = generate.script(programs)
    script = Path(folder, f"{'faulty' if programs[0].fault else 'correct'}_{programs[0].seed}.py")
    script.write_text(text)
    capture = script.with_suffix(".diverge")
    done = subprocess.run(
        [diverge, "--batch", "--python", python, "--keep", "none", "--out", capture, script],
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parent), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    script.with_suffix(".txt").write_text(done.stderr)
    report = json.loads((capture / "report.json").read_text())
    printed = dict(re.findall(r"^program (\d+) (.*)", done.stdout, re.MULTILINE))
    outcomes = {}
    for program, lines in zip(programs, places, strict=True):
        graphs = {t["graph"] for t in report["tensors"] if t["line"] in lines}
        findings = [finding for finding in report["findings"] if finding["graph"] in graphs]
        said = printed.get(str(program.seed))
        said = said if graphs or said == "does not compile" else None
        outcomes[program.seed] = outcome(program, lines, findings, said)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("diverge")
    parser.add_argument("python")
    parser.add_argument("--correct", type=int, default=300)
    # About one fault in ten has no effect, as when a loop has no tail to drop.
    parser.add_argument("--faulty", type=int, default=120)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--keep", help="leave the scripts and captures in this folder")
    options = parser.parse_args()
    batches = [
        [make(options.first + seed) for seed in range(start, min(start + BATCH, count))]
        for make, count in ((generate.faulty, options.faulty), (generate.correct, options.correct))
        for start in range(0, count, BATCH)
    ]
    totals = Counter()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        folder = Path(options.keep or scratch)
        folder.mkdir(exist_ok=True)
        runs = pool.map(lambda b: run_batch(options.diverge, options.python, b, folder), batches)
        for batch, outcomes in zip(batches, runs, strict=True):
            totals.update(outcomes.values())
            for seed, result in outcomes.items():
                if result not in ("cleared", "located"):
                    print("faulty" if batch[0].fault else "correct", seed, result, flush=True)
    print(", ".join(f"{count} {result}" for result, count in totals.most_common()))
    enough = totals["located"] >= FAULTS_LOCATED * (totals["located"] + totals["missed"])
    return 0 if enough and not totals["falsely accused"] else 1


if __name__ == "__main__":
    sys.exit(main())
