"""Takes the ops of PyTorch's own operator tests through diverge, forward and backward.

Results are kept in FOLDER as each shard ends, and a second run goes on from there. The status is 1
if an op is accused that known.json does not list, or if too many are `unknown`.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

HERE = Path(__file__).resolve().parent
SHARD = 40
MOST_UNKNOWN = 0.02
GRAVITY = ["crash", "miscompile", "unknown", "rng", "precision", "rounding", "none"]
PROGRAM = """\
def op_{number}(op, samples):
    return [op(*args, **kwargs) for args, kwargs in samples]
try:
    backward(torch.compile(op_{number}, dynamic=False)(*prepare({name!r}, *{settings!r})))
except Exception as error:
    print("raises", {name!r}, type(error).__name__, flush=True)
"""
HEADER = "import torch\nfrom samples import backward, prepare\n"


def environment():
    path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, "OMP_NUM_THREADS": "1"}


def places_in(record):
    yield record
    for value in record.values():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                yield from places_in(item)


def results_of(report, script, names):
    """Each op's gravest verdict, with the report's words for it."""

    def by_line(record):
        lines = (p["line"] for p in places_in(record) if str(p.get("file")).endswith(script.name))
        positions = ((line - 1 - HEADER.count("\n")) // PROGRAM.count("\n") for line in lines)
        return next((names[position] for position in positions), None)

    graphs = {call["graph"]: name for call in report["calls"] if (name := by_line(call))}
    said = [(f, f["verdict"], f["summary"]) for f in report["findings"]]
    said += [
        (u, "unknown", f"{u['what']}: {u['why']}") for u in report["unchecked"] if u["essential"]
    ]
    results = {
        name: ("none", "") if name in graphs.values() else ("no graph", "") for name in names
    }
    for record, verdict, words in sorted(said, key=lambda s: -GRAVITY.index(s[1])):
        name = graphs.get(record.get("graph")) or by_line(record)
        results[name or f"somewhere in {script.name}"] = verdict, words
    return results


def run_shard(options, names):
    """An op that ends the process ends its shard. The ops after it are run in another."""
    results = {}
    while names:
        script = options.folder / f"{options.mode}-{names[0]}.py"
        settings = options.device, options.dtype, options.seed
        programs = (
            PROGRAM.format(number=n, name=s, settings=settings) for n, s in enumerate(names)
        )
        script.write_text(HEADER + "".join(programs))
        capture = script.with_suffix(".diverge")
        flags = ["--batch", "--python", options.python, "--keep", "findings", "--out", capture]
        flags += ["--virtual-gpu"] if options.device == "cuda" else []
        done = subprocess.run(
            [options.diverge, *flags, script],
            env=environment(),
            capture_output=True,
            text=True,
            check=False,
        )
        script.with_suffix(".txt").write_text(done.stdout + done.stderr)
        begun = re.findall(r"^begins (\S+)$", done.stdout, re.MULTILINE)
        if not begun:
            sys.exit(f"{script} did not start:\n{done.stderr}")
        results |= results_of(json.loads((capture / "report.json").read_text()), script, begun)
        names = names[len(begun) :]
    return results


def chosen_ops(options):
    listed = subprocess.check_output(
        [options.python, HERE / "samples.py", options.device, options.dtype], text=True
    ).split()
    if options.sample:
        listed = random.Random(options.seed).sample(listed, min(options.sample, len(listed)))
    if missing := set(options.ops) - set(listed):
        sys.exit(f"no such op for {options.dtype}: {', '.join(sorted(missing))}")
    return options.ops or listed


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("diverge")
    parser.add_argument("python")
    parser.add_argument("folder", type=Path)
    parser.add_argument("ops", nargs="*", help="run these, even if they have been run")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="cuda is virtual")
    parser.add_argument("--sample", type=int, help="run only this many ops, drawn by the seed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_intermixed_args()
    options.mode = f"{options.device}-{options.dtype}-{options.seed}"
    options.folder = options.folder.resolve()
    return options


def main():
    options = parse_options()
    options.folder.mkdir(parents=True, exist_ok=True)
    journal = options.folder / f"{options.mode}.jsonl"
    journal.touch()
    results = {}
    for line in journal.read_text().splitlines():
        results |= json.loads(line)
    ops = chosen_ops(options)
    waiting = [name for name in ops if options.ops or name not in results]
    shards = [waiting[start : start + SHARD] for start in range(0, len(waiting), SHARD)]
    with ThreadPoolExecutor(options.jobs) as pool, journal.open("a") as file:
        for done in as_completed(pool.submit(run_shard, options, shard) for shard in shards):
            print(json.dumps(done.result()), file=file, flush=True)
            results |= done.result()

    known = json.loads((HERE / "known.json").read_text())
    counts = Counter()
    for name, (verdict, words) in results.items():
        if name not in ops and not name.startswith("somewhere"):
            continue
        accused = verdict in ("crash", "miscompile")
        kind = ("known bug" if name in known else "accused") if accused else verdict
        counts[kind] += 1
        if kind in ("accused", "unknown"):
            print(f"{name}: {verdict}: {words}")
    print(f"{options.mode}:", ", ".join(f"{n} {kind}" for kind, n in counts.most_common()))
    return int(counts["accused"] > 0 or counts["unknown"] >= MOST_UNKNOWN * len(ops))


if __name__ == "__main__":
    sys.exit(main())
