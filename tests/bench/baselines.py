"""What diverge is measured against, and the timing of calls that it leaves alone.

Usage: python baselines.py assert_close COUNT | bisect SCRIPT | compare SCRIPT | calls
"""

import os
import sys
import time
import timeit
from pathlib import Path

import torch


def assert_close(count):
    want = torch.rand(int(count)) * 2 - 1
    got = want.clone()
    got[::2] = torch.nextafter(got[::2], torch.tensor(2.0))
    print(
        "seconds",
        min(timeit.repeat(lambda: torch.testing.assert_close(got, want), number=1, repeat=3)),
    )


def comparison_of(script):
    names = {}
    exec(Path(script).read_text().partition("with torch.no_grad")[0], names)

    def agrees(backend="inductor"):
        torch._dynamo.reset()
        with torch.no_grad():
            got = torch.compile(names["net"], backend=backend)(names["tokens"])
            return torch.allclose(got, names["net"](names["tokens"]), atol=1e-4)

    return agrees


def bisect(script):
    from torch._inductor.compiler_bisector import CompilerBisector  # noqa: PLC0415 (it is slow)

    print("found", CompilerBisector.do_bisect(comparison_of(script)))


def compare(script):
    """One try of the bisector's own command."""
    sys.exit(not comparison_of(script)(os.environ["TORCH_COMPILE_BACKEND"]))


def calls():
    net = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU(), torch.nn.Linear(256, 256))
    compiled, batch = torch.compile(net), torch.randn(64, 256)
    times = []
    for _ in range(3000):
        start = time.perf_counter()
        compiled(batch).sum().backward()
        times.append(time.perf_counter() - start)
    print("seconds", sorted(times)[len(times) // 10])


globals()[sys.argv[1]](*sys.argv[2:])
