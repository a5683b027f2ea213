"""Programs for a GPU, real or virtual. Usage: python on_device.py NAME... [MODE]

Several names run in one process. "faulty" makes relu wrong in all that follow it.
"""

import ctypes
import random
import runpy
import sys
from pathlib import Path

import torch
import torch._inductor.config as config
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn
from torch._inductor.codegen.triton import TritonKernel
from torch._inductor.runtime.benchmarking import benchmarker
from torch._inductor.select_algorithm import extern_kernels
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

MODE = sys.argv.pop() if "-" in sys.argv[-1] or sys.argv[-1] == "default" else None
CORRECT = """transformer conv_training masked_padding gather_rows transposed_tiles cancelling_sum
    two_shapes in_place tied_sort"""


def rand(*shape, **options):
    return torch.randn(shape, **{"device": "cuda", **options})


def compare(function, *arguments, **options):
    compiled = torch.compile(function, mode=MODE, **options)
    print("max diff", (compiled(*arguments) - function(*arguments)).abs().max().item())


def faulty():
    config.triton.inject_relu_bug_TESTING_ONLY = "accuracy"


def edit_kernels(old, new):
    generate = TritonKernel.codegen_kernel
    TritonKernel.codegen_kernel = lambda *given, **named: generate(*given, **named).replace(
        old, new
    )
    config.fx_graph_cache = False


# Kinds of kernel.


def fused_relu():
    def model(x):
        shifted = x * 2 - 0.5
        active = torch.relu(shifted)
        return active.sum(-1)

    faulty()
    compare(model, rand(40, 33))


def kinds():
    """A persistent and a looped reduction, a masked gather, and a tiled kernel."""

    def model(x, y, z, rows):
        short = (x * 3).abs().sum(1)
        long = (y - 1).softmax(-1)
        gathered = F.pad(x + 2, (1, 1))[rows] > 1
        tiled = (z.t() * 2 + x.flatten()[:560].view(70, 8)).half()
        return short, long, gathered, tiled

    arguments = rand(10, 70), rand(2, 1100), rand(8, 70), torch.tensor([1, 3], device="cuda")
    torch.compile(model, mode=MODE)(*arguments)


def mixed_order():
    def model(table):
        shifted = (table * 3).relu() + 0.5  # mixed_order
        return shifted.sum(1), shifted.sum(0)

    # Only large tensors get this kernel, unless the release has that setting.
    lenient = hasattr(config.triton, "mix_order_reduction_non_strict_mode")
    with config.patch({"triton.mix_order_reduction_non_strict_mode": True} if lenient else {}):
        torch.compile(model)(rand(1024, 128) if lenient else rand(8192, 768))


def split_scan():
    torch.compile(lambda x: ((x * 2).relu() - 0.7).cumsum(0) * 3)(rand(40_000))  # split_scan


def combined():
    def model(a, b, c):
        first = (a * 2).relu() + 1  # combined
        return first, (b - 1).sin() * 2, (c * 3).abs().sum(1)

    options = {"combo_kernels": True, "benchmark_combo_kernel": False}
    torch.compile(model, options=options)(rand(1000), rand(30, 70), rand(20, 40))


def epilogue():
    options = {
        "max_autotune_gemm": True,
        "max_autotune_gemm_backends": "TRITON",
        "benchmark_epilogue_fusion": False,
        "test_configs.max_mm_configs": 1,
    }
    model = lambda a, b, c: ((a @ b) * c).relu() - 1  # noqa: E731 # epilogue
    torch.compile(model, options=options)(rand(48, 64), rand(64, 40), rand(40))


@triton.jit
def add_one(source, target, count):
    at = tl.program_id(0) * 32 + tl.arange(0, 32)
    tl.store(target + at, tl.load(source + at, at < count) + 1, at < count)


def users_kernel():
    def model(x):
        doubled = x * 2
        result = torch.empty_like(doubled)
        add_one[(2,)](doubled, result, 50)
        return torch.relu(result - doubled * 3).sum()

    faulty()
    compare(model, rand(50), fullgraph=True)


@triton.jit
def store_one(target):
    one = tl.inline_asm_elementwise("mov.b32 $0, 1;", "=r", [], tl.int32, is_pure=True, pack=1)
    tl.store(target, one)


def in_assembly():
    def model(x):
        doubled = x * 2
        store_one[(1,)](doubled)
        return doubled

    compare(model, rand(4))


# Whole models.


def layers():
    """Training, for as many calls as CUDA graphs take to warm up, record and replay."""
    net = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.LayerNorm(64))
    compiled = torch.compile(net.cuda(), mode=MODE)
    for _ in range(4):
        net.zero_grad()
        loss = compiled(rand(16, 32))[:, :5].sum()
        loss.backward()
        print("loss", round(loss.item(), 1))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(32) for _ in range(2))
        self.qkv, self.out = nn.Linear(32, 96), nn.Linear(32, 32)
        self.up, self.down = nn.Linear(32, 64), nn.Linear(64, 32)

    def forward(self, x):
        heads = self.qkv(self.norms[0](x)).unflatten(-1, (3, 2, 16)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(*heads, dropout_p=0.1, is_causal=True)
        x = x + F.dropout(self.out(mixed.transpose(1, 2).flatten(2)), 0.1)
        hidden = self.up(self.norms[1](x)).relu()  # transformer
        return x + F.dropout(self.down(hidden), 0.1)


def transformer():
    """One training step in bfloat16, with dropout."""
    net = nn.Sequential(nn.Embedding(50, 32), Block(), nn.LayerNorm(32), nn.Linear(32, 50)).cuda()
    optimizer = torch.optim.AdamW(net.parameters())
    tokens = torch.randint(50, (2, 17), device="cuda")

    @torch.compile(mode=MODE)
    def loss_of(tokens):
        with torch.autocast("cuda", torch.bfloat16):
            return F.cross_entropy(net(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())

    loss = loss_of(tokens)
    loss.backward()
    optimizer.step()
    print(loss.item(), sum(weight.sum() for weight in net.parameters()).item())


def correct():
    script = Path(__file__).parent.parent / "cases/correct_programs.py"
    torch.set_default_device("cuda")
    for name in CORRECT.split():
        sys.argv[1:] = [name]
        runpy.run_path(str(script))


# A GPU's own rules. Each of these is correct.


def fused_multiply_add():
    def model(x, weight, residual):
        gated, smooth = x * weight, F.gelu(x)
        return gated, smooth, gated + residual, smooth - residual

    inputs = rand(64, 64), rand(64, 64), rand(64, 64)
    print("fused:", not torch.equal(torch.compile(model)(*inputs)[2], model(*inputs)[2]))


@torch.library.custom_op("on_device::doubled", mutates_args=())
def doubled(x: torch.Tensor) -> torch.Tensor:
    return x * 2


doubled.register_fake(torch.empty_like)


def draws_in_a_cuda_graph():
    compiled = torch.compile(lambda x: F.dropout(x.sin()), mode="reduce-overhead")
    for _ in range(4):
        print(compiled(rand(4, 32)).sum().item())
    print(torch.compile(lambda x: doubled(x.sin()), mode="reduce-overhead")(rand(9)).sum().item())


def checkpointed_attention():
    def attend(x):
        return F.scaled_dot_product_attention(x, x, x, dropout_p=0.1, scale=0.3).sin()

    x = rand(1, 1, 8, 8, dtype=torch.bfloat16, requires_grad=True)
    torch.compile(lambda x: checkpoint(attend, x, use_reentrant=False))(x)


def before_attention():
    def model(x):
        keys = x.relu()  # before attention
        return F.scaled_dot_product_attention(F.dropout(x), keys, keys, dropout_p=0.1)

    torch.compile(model)(rand(1, 2, 16, 16))


def unlike_the_cpu():
    bag, cell = nn.EmbeddingBag(10, 8, mode="sum").cuda(), nn.GRUCell(8, 8).cuda()

    def model(at, x):
        with torch.autocast("cuda"):
            shares = cell(bag(at)).softmax(-1)
        return shares, x.log().int(), torch.where(at > 0, 7 // at, 0), x.atan()

    at = torch.arange(12, device="cuda").view(4, 3) % 10
    torch.compile(model)(at, rand(64))[0][:, 0].sum().backward()


def fused_in_foreach():
    def model(weights, steps):
        scaled = torch._foreach_mul(torch._foreach_abs(steps), 0.37)
        return scaled, torch._foreach_add(weights, scaled)

    torch.compile(model)([rand(999), rand(30, 70)], [rand(999), rand(30, 70)])


def misaligned():
    """A gradient and a changed input that lie 12 bytes into their memory."""
    x = rand(1024, requires_grad=True)
    cubed = torch.compile(lambda x: x * x * x)(x)
    (torch.cat([x.new_zeros(3), cubed]) * rand(1027)).sum().backward()
    doubling = torch.compile(lambda x: x.mul_(2).sum())
    doubling(rand(1024))
    doubling(rand(1027)[3:] * 1)
    doubling(rand(1027)[3:])


def asserting_references():
    """Moving the inputs by one unit puts a target above 1, and an index out of range."""

    def loss(x, targets):
        return (F.binary_cross_entropy(x.sigmoid(), targets, reduction="none") * 1e4).sin()

    def look_up(x, table, last):
        return (x.sigmoid() * 1e4).sin() + table[last.ceil().long()]

    torch.compile(loss)(rand(8, 8), (rand(8, 8) > 0).float())
    torch.compile(look_up)(rand(64), rand(4), torch.full((64,), 3.0, device="cuda"))


def attention():
    """cuDNN's, without dropout, twice."""
    compiled = torch.compile(lambda x: F.scaled_dot_product_attention(x, x, x * 2).float() * 3)
    for _ in range(2):
        x = rand(1, 2, 64, 64, dtype=torch.float16, requires_grad=True)
        # What the seed and offset are left holding.
        torch.randint(99, (16, 64), device="cuda")
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            compiled(x)


def checkpointed_draws():
    def block(x):
        return F.scaled_dot_product_attention(x, x, x, dropout_p=0.3) * torch.rand_like(x)

    step = torch.compile(lambda x: checkpoint(block, x, use_reentrant=False).sum())
    for _ in range(3):
        x = rand(1, 2, 8, 16, requires_grad=True)
        step(x).backward()
        print("gradient", x.grad.sum().item())


def recurrent_dropout():
    """A cuDNN LSTM seeds its dropout afresh if a flag in the generator has been cleared."""
    x, lstm = rand(1, 2, 8, 16), nn.LSTM(16, 4, num_layers=2, dropout=0.5).cuda()
    lstm(x[0])
    generator = torch.cuda.default_generators[0]
    # The flag follows the pointer to the generator's state.
    words, own = (
        (ctypes.c_uint64 * 16).from_address(generator._cdata),
        generator.graphsafe_get_state(),
    )
    before = list(words)
    generator.graphsafe_set_state(torch.Generator("cuda"))
    at = next(at for at, word in enumerate(words) if word != before[at])
    generator.graphsafe_set_state(own)
    flag = ctypes.c_bool.from_address(generator._cdata + 8 * (at + 1))
    compiled = torch.compile(lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.3) * 2)
    # Compiling clears it, with or without diverge.
    compiled(x)
    flag.value = True
    compiled(x)
    kept = flag.value
    print("masks", lstm(x[0])[0].sum().item())
    generator.set_state(generator.get_state())
    print("flag kept:", kept, "and cleared by set_state:", not flag.value)


def second_device():
    compare(lambda x: (x * 2).relu().sum(-1), rand(8, 33, device="cuda:1"))
    print("current", torch.cuda.current_device())


def little_memory():
    """There is room for the product in float32 many times over, but not for its float64 scratch."""
    multiply = torch.ops.aten.mm.default

    def greedy(first, second):
        if first.dtype == torch.float64:
            torch.empty(1 << 40, device="cuda")
        return torch.ops.aten.bmm(first[None], second[None])[0]

    library = torch.library.Library("aten", "IMPL")
    library.impl(multiply, greedy, "CUDA", allow_override=True)
    compare(lambda a, b: (a @ b).sin(), rand(8, 8), rand(8, 8))


def noisy_timings():
    """Without caches, each compile times the templates anew."""
    torch.compiler.config.force_disable_caches = True
    times = random.Random(0)
    benchmarker.benchmark_gpu = lambda *_args, **_options: times.uniform(1, 2)
    config.test_configs.max_mm_configs = 3
    model = torch.compile(lambda a, b: (a @ b).relu(), mode="max-autotune-no-cudagraphs")
    model(rand(48, 64, requires_grad=True), rand(64, 40, requires_grad=True)).sum().backward()


# Rounding.


def cut_to_tf32():
    """The compiled side's product cuts its factors short, as a Triton template does."""
    multiply = extern_kernels.mm
    extern_kernels.mm = lambda *factors, out: multiply(
        *((factor.view(torch.int32) & -8192).view(torch.float32) for factor in factors), out=out
    )
    compare(lambda a, b: (a @ b) * 2, rand(24, 200), rand(200, 40))


def tf32_allowed():
    torch.backends.cuda.matmul.allow_tf32 = True
    cut_to_tf32()


def float8_product():
    def model(x, scale):
        return torch._scaled_mm(x, x.t(), scale, scale, out_dtype=torch.bfloat16).relu()

    compare(model, rand(32, 32).to(torch.float8_e4m3fn), torch.ones((), device="cuda"))


def atomic_sum():
    def model(values, bins):
        totals = values.new_zeros(3).index_add(0, bins, values * 3)
        return (totals * 1000).sin()

    compare(model, rand(20_000), torch.randint(3, (20_000,), device="cuda"))


# Faults.


def with_settings():
    torch.backends.cudnn.conv.fp32_precision = "ieee"
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    with sdpa_kernel(SDPBackend.MATH):
        fused_relu()


def one_too_many():
    """The extra element lies within the allocator's padding."""
    edit_kernels("xindex < xnumel", "xindex <= xnumel")
    compare(lambda x: x + 1, rand(95))


def wrong_for_one_size(size):
    """The tanh is wrong for one of the autotuner's two block sizes. The first wins."""

    def model(x):
        squashed = (x * 2).tanh()  # one block size
        return squashed + 1

    edit_kernels("libdevice.tanh(", f"(XBLOCK != {size}) * libdevice.tanh(")
    times = iter(range(1, 1000))
    benchmarker.benchmark_gpu = lambda *_args, **_options: float(next(times))
    config.autotune_local_cache = False
    compare(model, rand(2000))


def wrong_winner():
    wrong_for_one_size(256)


def wrong_loser():
    wrong_for_one_size(128)


def index_out_of_range():
    compiled = torch.compile(lambda x, at: x.cumsum(0)[at] + 1)
    compiled(rand(8), torch.tensor([1, 7], device="cuda"))
    compiled(rand(8), torch.tensor([1, 9], device="cuda"))
    torch.cuda.synchronize()


def stale_replay():
    replay = torch.cuda.CUDAGraph.replay
    compiled = torch.compile(lambda x: (x * 2).abs().sum(-1), mode="reduce-overhead")
    for call in range(3):
        torch.cuda.CUDAGraph.replay = replay if call < 2 else lambda _graph: None
        compiled(rand(4, 9))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        torch.manual_seed(0)
        globals()[name]()
    print("done", rand(1).item())
