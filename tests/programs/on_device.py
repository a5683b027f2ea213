"""Programs for the Triton path, on a GPU or under interpreted.py.

Usage: python on_device.py NAME [MODE]
"""

import runpy
import sys
import types
from pathlib import Path
from unittest import mock

import torch
import torch._inductor.config
import torch.nn.functional as F
import triton
import triton.language as tl
from torch._inductor.codegen.triton import TritonKernel
from torch._inductor.select_algorithm import extern_kernels

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
MODE = next(iter(sys.argv[2:]), None)
CORRECT = """transformer conv_training masked_padding gather_rows transposed_tiles cancelling_sum
    two_shapes in_place tied_sort"""
FACTORIES = "arange empty full ones rand tensor zeros"


def rand(*shape):
    return torch.randn(shape).to(DEVICE)


def compare(function, *arguments, calls=1, **options):
    compiled = torch.compile(function, mode=MODE, **options)
    for _ in range(calls):
        gap = (compiled(*arguments) - function(*arguments)).abs().max().item()
        print("max diff", gap)


def break_relu():
    torch._inductor.config.triton.inject_relu_bug_TESTING_ONLY = "accuracy"


def fused_relu():
    def model(x):
        shifted = x * 2 - 0.5
        active = torch.relu(shifted)
        return active.sum(-1)

    break_relu()
    compare(model, rand(40, 33))


def kinds():
    """A persistent and a looped reduction, a masked gather, and a tiled kernel."""

    def model(x, y, z, rows):
        short = (x * 3).abs().sum(1)
        long = (y - 1).softmax(-1)
        gathered = F.pad(x + 2, (1, 1))[rows] > 1
        tiled = (z.t() * 2 + x.flatten()[:560].view(70, 8)).half()
        return short, long, gathered, tiled

    arguments = rand(10, 70), rand(2, 1100), rand(8, 70), torch.tensor([1, 3], device=DEVICE)
    torch.compile(model, mode=MODE)(*arguments)


def dynamic():
    compare(lambda x, b: (x * 2 + b).t().flatten().flip(0) - 1, rand(5, 21), rand(21), dynamic=True)


def layers():
    """Training, for as many calls as CUDA graphs take to warm up, record and replay."""
    net = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.LayerNorm(64))
    compiled = torch.compile(net.to(DEVICE), mode=MODE)
    for _ in range(4):
        net.zero_grad()
        loss = compiled(rand(16, 32))[:, :5].sum()
        loss.backward()
        print("loss", round(loss.item(), 1))


def faulty_layers():
    break_relu()
    layers()


@triton.jit
def add_one(source, target, count):
    at = tl.program_id(0) * 32 + tl.arange(0, 32)
    tl.store(target + at, tl.load(source + at, at < count) + 1, at < count)


def users_kernel():
    kernel = add_one
    if DEVICE == "cpu":
        # Dynamo captures only a kernel of the class that a GPU would have.
        kernel = triton.runtime.JITFunction(add_one.fn)
        kernel.run = add_one.run
        torch.utils._triton.has_triton = lambda **_: True
        # Without this analysis, which needs a driver, every argument counts as written.
        torch._higher_order_ops.triton_kernel_wrap.generate_ttir = None

    def model(x):
        doubled = x * 2
        result = torch.empty_like(doubled)
        kernel[(2,)](doubled, result, 50)
        return torch.relu(result - doubled * 3).sum()

    break_relu()
    compare(model, rand(50), fullgraph=True)


def cut_to_tf32(**options):
    """The compiled side's product cuts its factors short, as a Triton template does."""
    multiply = extern_kernels.mm
    extern_kernels.mm = lambda *factors, out: multiply(
        *((factor.view(torch.int32) & -8192).view(torch.float32) for factor in factors), out=out
    )
    compare(lambda a, b: (a @ b) * 2, rand(24, 200), rand(200, 40), **options)


def tf32_allowed():
    torch.backends.cuda.matmul.allow_tf32 = True
    cut_to_tf32()


def tf32_allowed_in_one_compile():
    torch.backends.cuda.matmul.allow_tf32 = True
    torch._inductor.config.cpu_backend = "cpp"
    cut_to_tf32(options={"cpu_backend": "triton"})


def atomic_sum():
    def model(values, bins):
        totals = values.new_zeros(3).index_add(0, bins, values * 3)
        return (totals * 1000).sin()

    if DEVICE == "cpu":
        shuffle_blocks()
    compare(model, rand(20_000), torch.randint(3, (20_000,)).to(DEVICE))


def shuffle_blocks():
    """The interpreter runs blocks in order, and a GPU does not."""
    builder = triton.runtime.interpreter.interpreter_builder
    place, launches = builder.set_grid_idx, []

    def place_elsewhere(x, y, z):
        launches.extend([x] if x == 0 else [])
        place((x + len(launches)) % builder.grid_dim[0], y, z)

    builder.set_grid_idx = place_elsewhere


def one_too_many():
    """The extra element lies within the allocator's padding."""
    generate = TritonKernel.codegen_kernel
    TritonKernel.codegen_kernel = lambda *given, **named: generate(*given, **named).replace(
        "xindex < xnumel", "xindex <= xnumel"
    )
    torch._inductor.config.fx_graph_cache = False
    compare(lambda x: x + 1, rand(95))


def template():
    config = torch._inductor.config
    config.max_autotune_gemm, config.max_autotune_gemm_backends = True, "TRITON"
    # With one choice, nothing is timed.
    config.test_configs.max_mm_configs = 1
    compare(lambda a, b: (a @ b + 1).abs(), rand(32, 64), rand(64, 32))


def index_out_of_range():
    compiled = torch.compile(lambda x, at: x.cumsum(0)[at] + 1)
    compiled(rand(8), torch.tensor([1, 7], device=DEVICE))
    if DEVICE == "cpu":
        fault_at_assertion()
    compiled(rand(8), torch.tensor([1, 9], device=DEVICE))
    torch.cuda.synchronize()


def fault_at_assertion():
    """As on a GPU, the kernel runs on, and the error comes when someone waits for it."""
    failed = []

    def synchronize():
        if failed:
            raise RuntimeError("CUDA error: device-side assert triggered\nand advice")

    tl.device_assert = lambda holds, _: failed.extend([] if holds.handle.data.all() else [1])
    torch.cuda.is_initialized, torch.cuda.synchronize = lambda: True, synchronize
    torch.cuda.is_current_stream_capturing = lambda: False


def imitate_cuda_graphs(*, stale=False):
    """Each partition runs, is recorded, and is then replayed without its own function."""

    def wrap(partition, _metadata):
        recording, results = types.FunctionType(partition.__code__, partition.__globals__), []

        def call(arguments):
            if len(results) == 1:
                flags = dict.fromkeys(
                    ["is_initialized", "is_current_stream_capturing"], lambda: True
                )
                with mock.patch.multiple(torch.cuda, **flags):
                    results.append(partition(arguments))
            else:
                results.append((recording if results else partition)(arguments))
            return results[min(1, len(results) - 1) if stale else -1]

        return call

    torch._inductor.utils.set_customized_partition_wrappers(wrap)


def replayed_layers():
    imitate_cuda_graphs()
    layers()


def replayed_stale():
    imitate_cuda_graphs(stale=True)
    compiled = torch.compile(lambda x: (x * 2).abs().sum(-1))
    for _ in range(3):
        compiled(rand(4, 9))


def correct():
    script = Path(__file__).parent.parent / "cases/correct_programs.py"
    if DEVICE == "cuda":
        torch.set_default_device(DEVICE)
    else:
        refuse_default_device()
    for name in CORRECT.split():
        sys.argv[1:] = [name]
        runpy.run_path(str(script))


def refuse_default_device():
    """A tensor that diverge's agent makes without naming a device would be lost to a GPU."""

    def checked(make):
        def make_checked(*arguments, **options):
            on_host = (
                "generator" in options or arguments[0] == () or isinstance(arguments[0], float)
            )
            assert "device" in options or on_host, sys._getframe(1).f_code
            return make(*arguments, **options)

        return make_checked

    torch.compile(lambda x: x + 1)(rand(2))
    stand_in = types.ModuleType("torch")
    factories = {name: checked(getattr(torch, name)) for name in FACTORIES.split()}
    vars(stand_in).update(vars(torch), **factories)
    for name, module in list(sys.modules.items()):
        if name.startswith("_diverge.") and hasattr(module, "torch"):
            module.torch = stand_in


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1]]()
