"""Ways round diverge. Each marked line must be named; with `harmless`, nothing must be.

Usage: python bypassing.py harmless|here|isolated|ahead_of_time|closed|left_running
"""

import contextlib
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import time

import torch
import torch.utils.checkpoint
from torch._inductor.compile_fx import compile_fx
from torch._inductor.utils import run_and_get_code
from torch.fx.experimental.proxy_tensor import make_fx

x = torch.linspace(-3, 3, 40)


def model(x):
    return (x.abs() + 1,)


def fresh(**options):
    torch._dynamo.reset()
    return torch.compile(model, **options)


def start(method, function, *arguments):
    child = multiprocessing.get_context(method).Process(target=function, args=arguments)
    child.start()
    child.join()


def show_environment():
    print(
        sorted(n for n in os.environ if n.endswith(("_SHIM", "_LEDGER"))),
        os.environ.get("PYTHONPATH"),
        flush=True,
    )


def harmless():
    fresh()(x)
    fresh(backend="eager")(x)
    fresh(backend="aot_eager")(x)
    fresh(backend=lambda graph, _inputs: graph.forward)(x)
    fresh(backend=lambda graph, inputs: compile_fx(graph, inputs))(x)  # noqa: PLW0108
    torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
    torch.export.export(torch.nn.Tanh(), (x,), strict=True)
    start("fork", show_environment)
    os.system(f"{sys.executable} {__file__} show_environment")
    printed = subprocess.run(["env"], capture_output=True, text=True, check=True).stdout
    print("DIVERGE_SHIM" in printed, "shim/boot" in printed)


def meddle(graph, inputs):
    graph.graph.find_nodes(op="call_method")[0].target = "neg"
    graph.recompile()
    return compile_fx(graph, inputs)


def writing(x):
    """It cannot be compared with Python."""
    os.close(tempfile.mkstemp(dir=".")[0])
    return x.cos()


def here():
    torch.compile(lambda a, b: (a.erf() - b) * 1e6)(x, x.erf())
    torch.compile(writing, backend="aot_eager")(x)  # aot_eager
    fresh(backend=meddle)(x)
    torch._inductor.compile(make_fx(model)(x), [x])(x)  # without Dynamo
    with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
        print(run_and_get_code(fresh(), x)[1][0], file=file, flush=True)
        runpy.run_path(file.name)["call"]([x])  # generated code
    torch._dynamo.reset()
    try:
        torch.compile(writing, backend="eager", fullgraph=True)(x)  # Dynamo raised
    except Exception:
        print("refused")
    fresh_grad = torch.compile(torch.func.vmap(torch.func.grad(torch.sin)))
    fresh_grad(x)  # transforms
    weight = torch.zeros(3, requires_grad=True)
    # The hooks of a checkpoint still work after that.
    torch.utils.checkpoint.checkpoint(torch.sin, weight, use_reentrant=False)
    doubled, _ = torch.compile(lambda w: (w * 2, w.sqrt()))(weight)  # unused output
    doubled.sum().backward()
    losses = torch.compile(lambda w: (w.exp().sum(), w.sin().sum()))(weight)  # two losses
    with contextlib.suppress(RuntimeError):
        for loss in losses:
            loss.backward()


def isolated():
    fresh()(x)
    subprocess.run([sys.executable, "-I", "-c", "import torch"], check=True)


class Counting(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        return x * self.calls.add_(1)


def package(module, path):
    exported = torch.export.export(module, (x,))
    return torch._inductor.aoti_compile_and_package(exported, package_path=path)  # packaged


def ahead_of_time():
    fresh()(x)
    start("fork", package, torch.nn.Tanh(), "elsewhere.pt2")
    torch._inductor.aoti_load_package("elsewhere.pt2")(x)  # loaded
    package(Counting(), "counting.pt2")


def closed():
    compiled = fresh()
    compiled(x)
    os.closerange(3, 100)
    files = [open(f"mine-{number}", "w+") for number in range(20)]  # noqa: SIM115
    compiled(x)  # closed
    print({os.path.getsize(file.name) for file in files})


def left_running():
    fresh()(x)
    if not (child := os.fork()):
        os.closerange(0, 3)
        time.sleep(3600)
    print(child)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
