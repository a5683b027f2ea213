"""Measures each figure of docs/performance.md beside its baseline.

Usage: python run.py BUILD PYTHON [PATTERN]

PYTHON needs transformers and timm. PATTERN chooses benchmarks by name.
"""

import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from usage import measure

HERE = Path(__file__).resolve().parent
MODELS, SIZES, BASELINES = (HERE / f"{name}.py" for name in ("models", "sizes", "baselines"))
DEEP = HERE.parent / "cases/fault_in_deep_model.py"
BUILD, PYTHON = Path(sys.argv[1]).resolve(), sys.argv[2]


def plain(*words, **options):
    usage = measure(PYTHON, *words, **options)
    assert usage.status == 0, usage.printed
    return usage


def observed(*words, **options):
    with tempfile.TemporaryDirectory() as out:
        usage = measure(
            BUILD / "diverge", "--batch", "--python", PYTHON, "--out", out, *words, **options
        )
        report = json.loads(Path(out, "report.json").read_text())
        report["megabytes"] = sum(path.stat().st_size for path in Path(out).rglob("*")) / 1e6
    return usage, report


def seconds_in(usage):
    return float(re.search(r"^seconds (\S+)", usage.printed, re.MULTILINE)[1])


def outcome(report):
    calls = report["calls"]
    checked = sum(call["ops_checked"] for call in calls) / sum(len(call["ops"]) for call in calls)
    culprit = report["culprit"] or {}
    where = f"{culprit.get('module')} line {culprit.get('line')}"
    verdicts = Counter(finding["verdict"] for finding in report["findings"])
    said = f"miscompile at {where}" if report["verdict"] == "miscompile" else report["verdict"]
    return (
        f"{said} {dict(verdicts)}, {checked:.1%} of ops checked, {report['megabytes']:.0f} MB kept"
    )


def beside_plain(*words):
    base, (usage, report) = plain(*words), observed(*words)
    times = f"CPU {usage.cpu_s / base.cpu_s:.2f}x of {base.cpu_s:.0f} s"
    memory = f"memory {usage.peak_mb / base.peak_mb:.2f}x of {base.peak_mb:.0f} MB"
    return f"{times}, {memory}, {outcome(report)}"


def later_step(count):
    """What all processes take for so many steps, less what they take for two."""
    with tempfile.TemporaryDirectory() as cache:
        observed(SIZES, "steps", 2, cache=cache)
        base, start = (
            plain(SIZES, "steps", count, cache=cache),
            observed(SIZES, "steps", 2, cache=cache)[0],
        )
        usage, report = observed(SIZES, "steps", count, cache=cache)
    step = seconds_in(base)
    return (
        f"CPU {(usage.cpu_s - start.cpu_s) / (count - 2) / step:.1f}x of {step * 1e3:.2f} ms "
        f"({seconds_in(usage) / step:.1f}x in the script's process), "
        f"memory {usage.peak_mb / base.peak_mb:.2f}x of {base.peak_mb:.0f} MB, {report['verdict']}"
    )


def capped():
    said = []
    with tempfile.TemporaryDirectory() as cache:
        peak = plain(SIZES, "weights", cache=cache).peak_mb
        for times in (2, 1.2):
            report = observed(SIZES, "weights", cache=cache, limit_mb=times * peak)[1]
            why = next((f" ({n['why']})" for n in report["unchecked"] if n["essential"]), "")
            said.append(f"{times}x: status {report['script_status']}, {report['verdict']}{why}")
    return f"of {peak:.0f} MB, " + "; ".join(said)


def fault(model):
    return outcome(observed(MODELS, model, "faulty")[1])


def bisector():
    command = "-m", "torch._inductor.compiler_bisector", "run", PYTHON, BASELINES, "compare", DEEP
    ways = {"its command": plain(*command), "in process": plain(BASELINES, "bisect", DEEP)}
    ours = observed(DEEP)[0].cpu_s
    assert all("subsystem='lowerings'" in usage.printed for usage in ways.values()), ways
    return "; ".join(
        f"{way}: {usage.cpu_s / ours:.1f}x faster than its {usage.cpu_s:.0f} s of CPU"
        for way, usage in ways.items()
    )


def minifier():
    script = HERE.parent / "programs/ten_ops.py"
    with tempfile.TemporaryDirectory() as cache:
        options = {"cache": cache, "TORCH_COMPILE_DEBUG_DIR": cache}
        asked = {"TORCHDYNAMO_REPRO_AFTER": "aot", "TORCHDYNAMO_REPRO_LEVEL": "4"}
        theirs = measure(PYTHON, script, **options, **asked).wall_s
        (launcher,) = Path(cache).rglob("minifier_launcher.py")
        minified = measure(PYTHON, launcher, **options)
        assert "Wrote minimal repro" in minified.printed, minified.printed
        theirs += minified.wall_s
    with tempfile.TemporaryDirectory() as cache:
        diverge, capture = BUILD / "diverge", f"{cache}/capture"
        ours = measure(diverge, "--python", PYTHON, "--out", capture, script, cache=cache).wall_s
        extracted = measure(diverge, "extract", capture, f"{cache}/bug", cache=cache)
    ops = re.search(r"has (\d+) of", extracted.printed)[1]
    return (
        f"{theirs / (ours + extracted.wall_s):.1f}x faster than its {theirs:.0f} s: "
        f"{ours:.0f} s to capture, and {extracted.wall_s:.0f} s to cut 10 ops to {ops}"
    )


def starting():
    with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
        print("import torch", file=script, flush=True)
        pairs = [(plain(script.name).wall_s, observed(script.name)[0].wall_s) for _ in range(5)]
    base, ours = map(min, zip(*pairs, strict=True))
    return f"adds {ours - base:.2f} s to the {base:.2f} s of importing PyTorch"


def other_calls():
    with tempfile.TemporaryDirectory() as cache:
        options = {"cache": cache, "OMP_NUM_THREADS": "1"}
        base = seconds_in(plain(BASELINES, "calls", **options))
        ours = seconds_in(observed("--calls=1", BASELINES, "calls", **options)[0])
    return f"{ours / base:.2f}x of {base * 1e3:.2f} ms a step"


def long_run():
    with tempfile.TemporaryDirectory() as cache:
        script = HERE.parent / "programs/training.py"
        runs = [observed(script, steps, steps * 3 // 4, cache=cache) for steps in (4, 200, 2000)]
    (_, (short, first), (long, second)) = runs
    memory, disk = long.peak_mb / short.peak_mb, second["megabytes"] / first["megabytes"]
    return (
        f"found at step {first['findings'][0]['call']} of 200; "
        f"ten times the steps take {memory:.2f}x the memory and {disk:.2f}x the disk"
    )


def against_python(*words):
    without, (usage, report) = observed(HERE / "graphs_only.py", *words)[0], observed(*words)
    return (
        f"{usage.cpu_s / without.cpu_s:.2f}x of {without.cpu_s:.0f} s of CPU, "
        f"{report['calls_against_python']} calls compared, verdict {report['verdict']}"
    )


def comparison():
    count, copying, comparing = measure(BUILD / "tests/bench/compare").printed.split()
    theirs = seconds_in(plain(BASELINES, "assert_close", count))
    # Both move eight bytes for each element: memcpy reads and writes, and the comparison reads two.
    speed = 8e-9 * int(count) / float(copying)
    return (
        f"{float(copying) / float(comparing):.2f} of memcpy's {speed:.0f} GB/s, "
        f"{theirs / float(comparing):.1f}x faster than assert_close"
    )


def benchmarks():
    yield from (
        (f.__name__, f, ())
        for f in (comparison, starting, other_calls, long_run, capped, bisector, minifier)
    )
    yield "against_python gpt2", against_python, (MODELS, "gpt2")
    yield "against_python long", against_python, (HERE.parent / "programs/training.py", 5000, 5001)
    yield "fault_in_deep_model", beside_plain, (DEEP,)
    for size in ("weights float32", "weights bfloat16", "rows 2000", "rows 20000"):
        yield size, beside_plain, (SIZES, *size.split())
    for count in (500, 5000):
        yield f"later_step {count}", later_step, (count,)
    for size in ("2 4", "20 4", "2 40"):
        yield f"transformer {size}", beside_plain, (MODELS, "transformer", *size.split())
    for model in ("gpt2", "resnet18"):
        for how in ("float32", "bfloat16", "train float32", "train bfloat16"):
            yield f"{model} {how}", beside_plain, (MODELS, model, *how.split())
        yield f"{model} faulty", fault, (model,)


for name, benchmark, arguments in benchmarks():
    if re.search("".join(sys.argv[3:]), name):
        print(f"{name}: {benchmark(*arguments)}", flush=True)
