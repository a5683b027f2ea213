"""What diverge must say of CUDA programs, on a real GPU or the virtual one. The gravest come first.

check.py runs them on hardware, and test_gpu.py on the virtual GPU. They need no other package.
"""

import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
ON_DEVICE = TESTS / "programs/on_device.py"
HARMLESS = ("none", "rounding")
CASES = {}


class SkippedError(Exception):
    pass


@dataclass
class Gpu:
    """Runs the programs of one case."""

    diverge: str
    python: str
    folder: Path
    virtual: bool
    deadline: float
    debugger: str | None = None

    def execute(self, *command, **settings):
        return subprocess.run(
            [*map(str, command)],
            env={**os.environ, "DIVERGE_TRACE_AGENT": "1", **settings},
            capture_output=True,
            text=True,
            timeout=max(self.deadline - time.monotonic(), 0),
            check=False,
        )

    def tools(self):
        return ["--python", self.python, *(["--debugger", self.debugger] if self.debugger else [])]

    def observe(self, out, *words, **settings):
        flags = [*self.tools(), *(["--virtual-gpu"] if self.virtual else [])]
        return self.execute(self.diverge, "--batch", *flags, "--out", out, *words, **settings)

    def run_script(self, *words, **settings):
        out = self.folder / f"capture-{len([*self.folder.glob('*.txt')])}"
        done = self.observe(out, *words, **settings)
        out.with_suffix(".txt").write_text(done.stderr)
        assert (out / "report.json").exists(), done.stderr
        report = json.loads((out / "report.json").read_text())
        return {**report, "capture": out, "printed": done.stdout, "said": done.stderr}

    def run(self, *names, flags=(), **settings):
        return self.run_script(*flags, ON_DEVICE, *names, **settings)

    def alone(self, *words):
        """It finds an earlier run's autotuning in the cache, and so rounds as that did."""
        if self.virtual:
            return self.observe(self.folder / "alone", "--calls", "1000000", *words).stdout
        return self.execute(self.python, *words).stdout


def case(limit_s, *variants):
    """The limit is for hardware. Each variant is a case of its own."""

    def add(check):
        for variant in variants or [None]:
            name = f"{check.__name__} {variant}" if variant else check.__name__
            arguments = [variant] if variant else []
            CASES[name] = (lambda gpu, given=arguments: check(gpu, *given), limit_s)

    return add


def line_of(comment):
    lines = ON_DEVICE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


def kernels(report):
    return [launch["name"] for code in report["code"] for launch in code["launches"]]


def reasons(report):
    return [note["why"] for note in report["unchecked"] if "own Python" not in note["what"]]


def results(report, op):
    return [t for t in report["tensors"] if (t["kind"], t["op"]) == ("result", op)]


def expect(report, verdicts, culprit=None):
    """The script has run to its end, on kernels that had twins, and nothing is left open."""
    said = report["said"]
    assert (report["script_status"], report["trouble"]) == (0, None), said
    assert report["verdict"] in verdicts, said
    accused = {f["culprit"]["op"] for f in report["findings"] if f["verdict"] == "miscompile"}
    assert accused == ({culprit} if culprit else set()), said
    assert not [note for note in report["unchecked"] if note["essential"]], said
    assert any(name.startswith("triton_") for name in kernels(report)), said
    assert any(call.get("twins") for call in report["calls"]), said
    return report


# A correct script is killed, changed or accused.


@case(90)
def fused_multiply_add(gpu):
    trace = gpu.folder / "messages"
    report = gpu.run("fused_multiply_add", "fused_in_foreach", DIVERGE_TRACE_CHANNEL=str(trace))
    expect(report, ["none"])
    assert "fused: True" in report["printed"]
    assert all(tensor["own_error"] > 0 for tensor in results(report, "_foreach_add"))
    assert report["calls"][-1]["values_seen"] == report["calls"][-1]["values"]
    samples = re.findall(r'"sample": ?(\d+)', trace.read_text())
    assert max(map(int, samples)) < 8


@case(90)
def misaligned_inputs(gpu):
    expect(gpu.run("misaligned", flags=["--calls", "1-"]), ["none"])


@case(90)
def references_that_would_assert(gpu):
    report = expect(gpu.run("asserting_references"), ["rounding"])
    assert [finding["noise_floor"] for finding in report["findings"]] == [None, None]


@case(120)
def the_scripts_generators_are_left_alone(gpu):
    names = "checkpointed_draws", "recurrent_dropout"
    report = expect(gpu.run(*names), ["none", "rng"])
    assert "flag kept: True and cleared by set_state: True" in report["printed"]
    assert report["printed"] == gpu.alone(ON_DEVICE, *names)


@case(90)
def copies_stay_out_of_a_cuda_graphs_pool(gpu):
    report = expect(gpu.run("draws_in_a_cuda_graph"), ["rng"])
    assert report["printed"] == gpu.alone(ON_DEVICE, "draws_in_a_cuda_graph")


@case(90)
def ops_that_differ_from_the_cpus(gpu):
    report = expect(gpu.run("unlike_the_cpu", "checkpointed_attention"), [*HARMLESS, "rng"])
    assert all(call["reproduced"] for call in report["calls"]), report["said"]
    assert not [why for why in reasons(report) if "shape" in why or "half_to_float" in why]


@case(90)
def cudnn_attention(gpu):
    report = expect(gpu.run("attention", flags=["--calls", "1-"]), [*HARMLESS, "precision"])
    assert any("cudnn_attention" in name for name in kernels(report)), report["said"]
    assert all(call["reproduced"] for call in report["calls"]), report["said"]
    for tensor in results(report, "scaled_dot_product_attention"):
        assert tensor["eager_vs_float64"]["max_abs"] < 0.1
        assert not tensor["eager_vs_float64"]["not_finite"]


@case(150, "correct", "faulty")
def transformer(gpu, kind):
    if kind == "faulty":
        report = expect(gpu.run("faulty", "transformer"), ["miscompile"], "relu")
        assert report["culprit"]["line"] == line_of("transformer")
    else:
        report = expect(gpu.run("transformer"), ["rng"])
        assert [call["phase"] for call in report["calls"]] == ["forward", "backward"]
        # Its embedding's gradient is added up atomically, in no fixed order on hardware.
        words = None if gpu.virtual else 1
        alone = gpu.alone(ON_DEVICE, "transformer")
        assert report["printed"].split()[:words] == alone.split()[:words]


@case(90)
def second_device(gpu):
    report = gpu.run("second_device")
    if "invalid device ordinal" in report["said"] and not gpu.virtual:
        raise SkippedError("there is one GPU")
    assert (reasons(expect(report, ["none"])), report["faithful"]) == ([], True), report["said"]
    assert "current 0" in report["printed"]


@case(90)
def no_memory_for_float64(gpu):
    report = gpu.run("little_memory")
    assert (report["verdict"], report["script_status"]) == ("unknown", 0), report["said"]
    assert "out of memory" in " ".join(reasons(report))


@case(150, "reduce-overhead", "max-autotune", "default")
def training(gpu, mode):
    report = expect(gpu.run("layers", mode), HARMLESS)
    assert report["calls_replayed"] == (0 if mode == "default" else 4), report["said"]
    assert [call["cuda_graph"] for call in report["calls"][:2]] == [None, None]


# A fault is missed or misplaced.


@case(90, "pool_flatten_sum", "diag_embed_normalize", "digamma_trapezoid", "fractional_pool_rng")
def headline(gpu, name):
    words = TESTS / "gpu/on_cuda.py", TESTS.parent / f"examples/{name}.py"
    report = gpu.run_script(*words)
    if name == "fractional_pool_rng":
        expect(report, ["rng"])
    elif name != "pool_flatten_sum":
        expect(report, ["rounding"] if gpu.virtual else HARMLESS)
    elif report["torch"].startswith("2.12.") or float(report["printed"].split()[-1]) > 1e-3:
        (finding, *_) = expect(report, ["miscompile"], "sum")["findings"]
        assert finding["read"]["damage"]["stride"] == "written with row stride 1617, read with 1632"
    else:
        expect(report, HARMLESS)


@case(150)
def inside_each_kind_of_kernel(gpu):
    names = ["mixed_order", "split_scan", "combined", "epilogue"]
    report = expect(gpu.run("faulty", *names), ["miscompile"], "relu")
    assert sorted(f["culprit"]["line"] for f in report["findings"]) == [*map(line_of, names)]
    assert {tensor["held"] for tensor in results(report, "relu")} == {"fused"}
    assert all(call["values_seen"] == call["values"] for call in report["calls"]), report["said"]
    sources = (report["capture"] / code["launches"][0]["path"] for code in report["code"])
    signs = "RSPLIT_SIZE", "decoupled_lookback", "pid_offset", "tl.dot"
    assert all(sign in path.read_text() for sign, path in zip(signs, sources, strict=True))


@case(90)
def fault_before_attention_with_dropout(gpu):
    report = expect(gpu.run("faulty", "before_attention"), ["miscompile"], "relu")
    assert report["culprit"]["line"] == line_of("before attention")
    drawers = [f["culprit"]["op"] for f in report["findings"] if f["verdict"] == "rng"]
    assert drawers == ["dropout"], report["said"]


@case(90)
def every_ordinary_kind_of_kernel(gpu):
    report = expect(gpu.run("kinds", flags=["--taps", "all"]), ["none"])
    assert (report["faithful"], reasons(report)) == (True, []), report["said"]
    assert {name[7:10] for name in kernels(report)} == {"per", "poi", "red"}
    (call,) = report["calls"]
    assert call["values_seen"] == call["values"]
    assert call["marker_stops"] >= 2 * call["launches"] == 2 * call["twins"]
    exact = {t["op"] for t in report["tensors"] if (t["held"], t["max_abs"]) == ("fused", 0)}
    assert exact >= {"mul", "abs", "sub", "pad", "add"}


@case(90, "winner", "loser")
def wrong_configuration(gpu, which):
    flags = ["--taps", "all"] if which == "loser" else []
    report = expect(gpu.run(f"wrong_{which}", flags=flags), ["miscompile"], "tanh")
    (finding,) = report["findings"]
    assert finding["fault"] == ("configuration" if which == "loser" else "values")
    assert finding["culprit"]["line"] == line_of("one block size")
    (wrong,) = (each for each in finding["configurations"] if each["wrong"])
    assert (wrong["chosen"], len(finding["configurations"])) == (which == "winner", 2)
    assert wrong["settings"].startswith("XBLOCK=256" if which == "winner" else "XBLOCK=128")
    assert wrong["settings"] in " ".join(report["said"].split())


@case(200)
def extract_and_workaround(gpu):
    report = expect(gpu.run("with_settings"), ["miscompile"], "relu")
    (recipe,) = report["recipes"]
    assert set(json.loads((report["capture"] / recipe["path"]).read_text())["lines"]) >= {
        "torch.backends.cudnn.conv.fp32_precision = 'ieee'",
        "torch.backends.cuda.matmul.fp32_precision = 'tf32'",
        "torch.backends.cuda.enable_flash_sdp(False)",
    }
    done = gpu.execute(gpu.diverge, "extract", *gpu.tools(), report["capture"], gpu.folder / "out")
    assert done.returncode == 0, done.stdout + done.stderr
    script = (gpu.folder / "out/repro.py").read_text()
    assert "has 1 of the graph's 4 ops" in " ".join(done.stdout.split())
    assert 'device="cuda"' in script
    done = gpu.execute(gpu.diverge, "workaround", *gpu.tools(), report["capture"])
    assert done.returncode == 0, done.stdout + done.stderr
    for text in script, (gpu.folder / "out/report.md").read_text(), " ".join(done.stdout.split()):
        assert ("virtual GPU" in text) == gpu.virtual


@case(90)
def device_fault(gpu):
    report = gpu.run("index_out_of_range")
    finding = report["findings"][0]
    assert (finding["verdict"], finding["call"], report["script_status"]) == ("crash", 2, 1)
    assert finding["kernel"].startswith("triton_")
    assert "device-side assert" in finding["summary"]


@case(150)
def autotuning_without_caches(gpu):
    report = expect(gpu.run("noisy_timings"), HARMLESS)
    assert reasons(report) == [], report["said"]


@case(150, "reduce-overhead", "max-autotune")
def faulty_training(gpu, mode):
    expect(gpu.run("faulty", "layers", mode), ["miscompile"], "relu")


@case(90)
def stale_replay(gpu):
    report = gpu.run("stale_replay")
    assert (report["verdict"], report["culprit"]) == ("unknown", None), report["said"]
    assert report["calls"][-1]["cuda_graph"] == "replayed"
    assert "CUDA graph" in report["findings"][0]["summary"]


@case(90)
def users_kernel(gpu):
    report = expect(gpu.run("users_kernel"), ["miscompile"], "relu")
    (own,) = results(report, "triton_kernel_wrapper_mutation")
    assert (own["kernel"][:7], own["max_abs"]) == ("add_one", 0)


@case(90)
def write_past_a_buffer(gpu):
    (finding,) = expect(gpu.run("one_too_many"), ["miscompile"], "add")["findings"]
    assert "writes outside its buffers: out_ptr0 has 380 bytes" in finding["summary"]


@case(90)
def causes_of_rounding(gpu):
    report = expect(gpu.run("float8_product", "atomic_sum", "tf32_allowed"), ["rounding"])
    sources = [finding["sources"][0] for finding in report["findings"]]
    causes = sorted((source["op"], source["cause"]) for source in sources)
    assert causes == [("index_add", "atomic"), ("matmul", "tf32")], report["said"]


@case(90)
def tf32_where_it_is_not_allowed(gpu):
    expect(gpu.run("cut_to_tf32"), ["miscompile"], "matmul")


@case(300)
def correct_programs(gpu):
    report = expect(gpu.run("correct"), HARMLESS)
    assert report["printed"].count("max diff") == 9
    assert report["calls_against_python"] >= 7


@case(200)
def device_breakpoint(gpu):
    if gpu.virtual:
        raise SkippedError("cuda-gdb needs a real GPU to stop on")
    done = gpu.execute(gpu.diverge, "doctor", *gpu.tools())
    assert re.search(r"^ok +device stops", done.stdout, re.MULTILINE), done.stdout
