"""Checks the virtual GPU itself, in one process. It prints each function's name and outcome."""

import ctypes
import os
import subprocess
import sys
import threading
import traceback

import pytest
import torch
import torch.cuda.comm
import torch.nn.functional as F
import triton
import triton.language as tl
from torch.nn.attention import SDPBackend, sdpa_kernel

STATE = sys.modules["_diverge.virtual.runtime"].state
RULES = []
rule = RULES.append


def rand(*shape, **options):
    return torch.randn(shape, **{"device": "cuda", **options})


def agrees_with_cpu(function, *arguments, **tolerances):
    compiled = torch.compile(function, fullgraph=True)(*arguments)
    on_cpu = function(*(each.cpu() for each in arguments))
    torch.testing.assert_close(compiled, on_cpu, check_device=False, equal_nan=True, **tolerances)


def is_sticky(words):
    for use in torch.cuda.synchronize, lambda: rand(1), torch.cuda.synchronize:
        with pytest.raises(torch.AcceleratorError, match=words):
            use()


@triton.jit
def copy(source, target, offset):
    at = tl.arange(0, 16)
    tl.store(target + at, tl.load(source + offset + at))


@rule
def host_cannot_touch_device_memory():
    x, (_, pipe) = rand(4), os.pipe()
    with pytest.raises(OSError, match="Bad address"):
        os.write(pipe, (ctypes.c_char * 4).from_address(x.data_ptr()))
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(4)
    with pytest.raises(ValueError, match="cpu tensor"):
        copy[(1,)](torch.ones(16), rand(16), 0)


@rule
def multiply_and_add_fuse():
    for dtype, bits in (torch.float32, 12), (torch.float64, 27):
        x = torch.full((4,), 1 + 2.0**-bits, dtype=dtype, device="cuda")
        assert torch.compile(lambda x, y: x * x - y)(x, x * x).tolist() == [2.0 ** (-2 * bits)] * 4


@rule
def broken_alignment_hint_is_sticky():
    x = rand(20)
    copy[(1,)](x, rand(16), 0)[(1, 1, 1)](x[1:], rand(16), 0)
    is_sticky("misaligned address")


@rule
def access_outside_an_allocation_is_sticky():
    copy[(1,)](rand(16), rand(16), 1 << 30)
    is_sticky("illegal memory access")


@rule
def assertion_in_a_kernel_is_sticky():
    torch.compile(lambda x, at: x[at] + 1)(rand(4), torch.tensor([4], device="cuda"))
    is_sticky("device-side assert")


@rule
def assertion_in_an_eager_op_is_sticky():
    with pytest.raises(torch.AcceleratorError):
        F.embedding(torch.tensor([4], device="cuda"), rand(4, 2))
    is_sticky("device-side assert")


@rule
def narrow_floats_round_to_nearest_even():
    x = torch.cat([rand(999) * 100, rand(99) * 1e-6, torch.tensor([1 + 2**-8, 1 + 2**-11]).cuda()])
    dtypes = torch.bfloat16, torch.float16, torch.float8_e4m3fn, torch.float8_e5m2
    compiled = torch.compile(lambda x: [x.to(dtype) for dtype in dtypes])(x)
    for dtype, got in zip(dtypes, compiled, strict=True):
        assert torch.equal(got.cpu().float(), x.cpu().to(dtype).float()), dtype


@triton.jit
def square(source, target, precision: tl.constexpr):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)
    block = tl.load(source + at)
    tl.store(target + at, tl.dot(block, block, input_precision=precision))


@rule
def tf32_only_where_allowed():
    x, in_triton = rand(32, 32), rand(32, 32)
    exact = x.double() @ x.double()
    for allowed in True, False:
        torch.backends.cuda.matmul.allow_tf32 = allowed
        square[(1,)](x, in_triton, "tf32" if allowed else "ieee")
        for product in x @ x, in_triton:
            assert (1e-4 < (product - exact).abs().max() < 0.1) == allowed


@triton.jit
def philox(target):
    zero = tl.zeros([1], tl.uint32)
    words = tl.philox(0, zero, zero, zero, zero)
    for at in tl.static_range(4):
        tl.store(target + at + tl.arange(0, 1), words[at])


@rule
def philox_gives_its_known_answer():
    """That of Philox4x32-10 for a key and a counter of zero, as Random123 publishes it."""
    words = torch.zeros(4, dtype=torch.uint32, device="cuda")
    philox[(1,)](words)
    assert words.tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


@rule
def draws_follow_the_devices_generator():
    on_host = torch.get_rng_state()
    state, first, second = torch.cuda.get_rng_state(), rand(9), rand(9)
    torch.cuda.set_rng_state(state)
    assert torch.equal(rand(9), first)
    assert not torch.equal(first, second)
    assert torch.equal(torch.get_rng_state(), on_host)


@rule
def two_devices_have_their_own_memory():
    x = rand(16, device="cuda:1")
    assert torch.equal(torch.compile(torch.neg)(x).to("cuda:0").cpu(), -x.cpu())
    with pytest.raises(RuntimeError, match="same device"):
        x + rand(16)
    copy[(1,)](x, rand(16), 0)
    is_sticky("illegal memory access")


@rule
def backward_runs_on_the_devices_thread():
    x, threads = rand(4, requires_grad=True), []
    x.register_hook(lambda _: threads.append(threading.get_ident()))
    torch.compile(torch.sin)(x).sum().backward()
    assert threads != [threading.get_ident()]
    torch.testing.assert_close(x.grad, x.cos())


@rule
def reductions_over_a_million_elements():
    for function in lambda x: (x.amax(), x.argmin(), x.var()), lambda x: x.abs().cumsum(0):
        agrees_with_cpu(function, rand(1 << 20), rtol=1e-4, atol=0)


@rule
def integers_and_functions():
    def model(x, n):
        functions = x.erf(), x.lgamma(), x.expm1(), x.atan2(x + 1), x**3.5, x.round(), x % 0.7
        integers = n // 7, n % -5, n >> 2, (n * 99).to(torch.uint8), n.float().long(), n > 0
        return functions, integers, x.sort().values, torch.bucketize(x, x.new_tensor([0, 1]))

    agrees_with_cpu(model, rand(64), torch.arange(-32, 32, device="cuda"), rtol=1e-5, atol=1e-5)


@rule
def fused_attentions_and_their_gradients():
    def run(backend, dtype):
        leaves = [each.to(dtype).requires_grad_() for each in inputs]
        with sdpa_kernel(backend):
            result = F.scaled_dot_product_attention(*leaves, is_causal=True)
        return result, *torch.autograd.grad(result.sin().sum(), leaves)

    inputs = rand(3, 2, 2, 40, 64).unbind()
    exact = run(SDPBackend.MATH, torch.float64)
    for name in "FLASH", "EFFICIENT", "CUDNN":
        fused = run(getattr(SDPBackend, f"{name}_ATTENTION"), torch.float16)
        torch.testing.assert_close(fused, exact, check_dtype=False, rtol=0.02, atol=0.02)


@rule
def libraries_lay_out_as_the_compiler_expects():
    conv = torch.nn.Sequential(torch.nn.ConvTranspose2d(4, 8, 3), torch.nn.BatchNorm2d(8)).cuda()
    x = rand(2, 4, 5, 5, requires_grad=True)
    torch.compile(conv)(x).sin().sum().backward()
    assert torch.compile(torch.linalg.svd)(rand(5, 5))[1].shape == (5,)


@rule
def cuda_graphs_record_without_running():
    x, graph = torch.ones(16, device="cuda"), torch.cuda.CUDAGraph()
    copy[(1,)](x, x, 0)
    with torch.cuda.graph(graph):
        doubled = x.add_(1) * torch.arange(3, device="cuda")[2]
        copy[(1,)](doubled, x, 0)
    assert x[0] == 1
    graph.replay()
    graph.replay()
    assert x[0] == 10


@rule
def kernels_of_its_own_agree_with_the_cpus():
    at = torch.tensor([[1, 0, 2], [0, 0, 0], [3, 3, 1]])
    bags = [torch.nn.EmbeddingBag(4, 5, mode=m, padding_idx=0) for m in ("sum", "mean", "max")]
    others = torch.nn.LSTMCell(5, 4), torch.nn.GRUCell(5, 4), torch.nn.LogSigmoid()
    for module in *bags, *others:
        given, sides = at if module in bags else torch.randn(3, 5), []
        for device in "cpu", "cuda":
            x = given.to(device).detach().requires_grad_(module in others)
            result = module.to(device)(x)
            result = torch.cat(result) if isinstance(result, tuple) else result
            leaves = [each for each in (x, *module.parameters()) if each.requires_grad]
            sides.append([result, *torch.autograd.grad(result.sin().sum(), leaves)])
        torch.testing.assert_close(*sides, check_device=False)


@rule
def integers_neither_trap_nor_wrap():
    x = torch.tensor([torch.inf, -3e9, torch.nan], device="cuda")
    assert x.int().tolist() == [2**31 - 1, -(2**31), 0]
    assert x.long()[2] == x.double().long()[2] == -(2**63)
    assert (6 // torch.arange(3, device="cuda"))[1:].tolist() == [6, 3]


@rule
def a_kernel_reaches_pinned_memory():
    pinned, target = torch.randn(16).pin_memory(), rand(16)
    copy[(1,)](pinned, target, 0)
    assert torch.equal(target.cpu(), pinned)


@rule
def a_child_has_it_and_a_fork_has_not():
    ask = "import torch; print(torch.ones(2, device='cuda').sum().item())"
    assert subprocess.check_output([sys.executable, "-c", ask], text=True) == "2.0\n"
    if (child := os.fork()) == 0:
        os._exit(ctypes.CDLL("libcuda.so.1").cudaDeviceSynchronize())
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3


@rule
def the_profiler_records_the_host():
    x = rand(4)
    with torch.profiler.profile(activities=torch.profiler.supported_activities()) as profile:
        x.sin()
    assert "aten::sin" in [event.name for event in profile.events()]


@triton.jit
def in_assembly(target):
    one = tl.inline_asm_elementwise("mov.b32 $0, 1;", "=r", [], tl.int32, is_pure=True, pack=1)
    tl.store(target, one)


@rule
def what_is_not_modelled_is_named():
    with pytest.raises(NotImplementedError, match="does not model inline assembly"):
        in_assembly[(1,)](rand(1))
    with pytest.raises(NotImplementedError, match=r"does not model aten\.cudnn_convolution_relu"):
        torch.cudnn_convolution_relu(*[rand(1, 1, 1, 1)] * 2, None, [1, 1], [0, 0], [1, 1], 1)
    with pytest.raises(NotImplementedError, match="does not model quantized tensors"):
        torch.quantize_per_tensor(rand(2), 0.1, 0, torch.qint8)
    with pytest.raises(RuntimeError, match="NCCL"):
        torch.cuda.comm.broadcast(rand(2), [0, 1])
    assert STATE.unmodelled.endswith(b"NCCL")
    with pytest.raises(NotImplementedError, match="does not model NCCL"):
        torch.distributed.init_process_group(
            "nccl", store=torch.distributed.HashStore(), rank=0, world_size=1
        )
    with pytest.raises(RuntimeError, match="does not model kernels written in CUDA"):
        torch.cuda._sleep(1)


for check in RULES:
    torch.manual_seed(0)
    try:
        check()
        print(check.__name__, "holds")
    except BaseException:
        traceback.print_exc()
    STATE.fault = 0
