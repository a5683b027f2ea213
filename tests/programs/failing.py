"""Makes each step of observing fail in turn, on a miscompiled function.

Usage: python failing.py first|later FIRST_STEP STRIDE [lost]

A step is a function of the agent, a message, or a tensor that diverge reads. Each attempt compiles
a function of its own from the file `attempt-N.py`, and prints what that gives. `steps.txt` says
which step failed in which attempt. With `lost`, the one failure is that the socket closes.

The fault is far below the tolerance. It shows in the first forward, or only in a later backward.
Without diverge, it makes one attempt.
"""

import collections
import ctypes
import os
import runpy
import sys
from pathlib import Path

import torch
from torch._inductor.async_compile import AsyncCompile

SOURCE = """
import torch
def model(x, scale):
    hidden = torch.ops.failing.halve(x.abs())
    return hidden.sin() * scale
def call(compiled, x, scale):
    x = x.clone().requires_grad_({trains})
    result = compiled(x, scale)
    if x.requires_grad:
        result.sum().backward()
    return result.sum().item(), x.grad is None or x.grad.sum().item()
"""
# These stand between the script and a hook, and catch its failure. Nothing can catch theirs.
GUARDS = (
    "hooking.py",
    "signals.py",
    "tracebacks.py",
    "_Current.",
    "__exit__",
    "stand_in",
    "_collecting",
    "eval_frame.py",
    "_begin_call",
    "outermost.py:begin",
    "_quietly",
)

scenario, first_step, stride, *lost = sys.argv[1:]
later = scenario == "later"
# This changes a kernel as it is built, so Inductor's cache of graphs keeps the right text.
build = AsyncCompile.cpp_pybinding
right, wrong = (".cos()", ".sin()") if later else (".sin()", ".cos()")
AsyncCompile.cpp_pybinding = lambda self, types, source: build(
    self, types, source.replace(right, wrong)
)
halved = []


@torch.library.custom_op("failing::halve", mutates_args=())
def halve(x: torch.Tensor) -> torch.Tensor:
    halved.append(1)
    return x / 2


halve.register_fake(torch.empty_like)
halve.register_autograd(lambda _, gradient: gradient / 2)


class Saboteur:
    """Lists the steps of an attempt, and makes one of them fail."""

    def __init__(self):
        self.victim, self.struck, self.armed = None, False, False
        self.steps, self.counts = {}, collections.Counter()
        self.channel, native = sys.modules["_diverge.channel"], sys.modules["_diverge.native"]
        self.folder = os.path.dirname(self.channel.__file__)
        self.ask, self.channel.ask = self.channel.ask, self.on_message
        self.describe, native.shim.diverge_describe = native.shim.diverge_describe, self.on_tensor

    def fails(self, kind, name):
        if not self.armed or self.struck:
            return False
        self.counts[kind, name] += 1
        step = f"{kind} {name} {self.counts[kind, name] if kind != 'function' else ''}"
        self.steps[step] = None
        self.struck = step == self.victim
        return self.struck

    def on_function(self, frame, _event, _argument):
        code = frame.f_code
        if code.co_filename.startswith(self.folder) and not code.co_name.startswith("<"):
            name = (
                f"{os.path.basename(code.co_filename)}:{getattr(code, 'co_qualname', code.co_name)}"
            )
            if not any(guard in name for guard in GUARDS) and self.fails("function", name):
                raise MemoryError

    def on_message(self, message):
        if self.fails("message", message.event):
            if not lost:
                raise MemoryError
            os.close(self.channel._fd)
        return self.ask(message)

    def on_tensor(self, *arguments):
        description = self.describe(*arguments)
        if self.fails("read", "tensor"):
            # Its first member is the address of the data.
            ctypes.c_uint64.from_address(description).value = 8
        return description

    def arm(self, victim):
        self.victim, self.struck, self.armed = victim, False, True
        self.counts.clear()
        sys.settrace(self.on_function)

    def disarm(self):
        sys.settrace(None)
        self.armed = False


def attempt(number, saboteur=None, victim=None):
    path = Path(f"attempt-{number}.py")
    path.write_text(SOURCE.format(trains=later))
    names = runpy.run_path(str(path))
    torch._dynamo.reset()
    compiled, x = torch.compile(names["model"]), torch.linspace(-3, 3, 40)
    halved.clear()
    if later:
        names["call"](compiled, x, torch.zeros(40))
    if saboteur:
        saboteur.arm(victim)
    result = names["call"](compiled, x, torch.full((40,), 1e-9))
    if saboteur:
        saboteur.disarm()
    modes = torch._C._len_torch_dispatch_stack()
    draw = torch.rand(1, generator=torch.Generator().set_state(torch.get_rng_state()))
    print(*result, len(halved), modes, torch.is_grad_enabled(), draw)


torch.manual_seed(0)
if "_diverge" not in sys.modules:
    attempt(0)
elif lost:
    saboteur = Saboteur()
    attempt(0, saboteur, f"message {first_step} 1")
    assert saboteur.struck
else:
    attempt("cold")
    saboteur = Saboteur()
    attempt("sound", saboteur)
    with open("steps.txt", "w") as log:
        for number, step in list(enumerate(saboteur.steps))[int(first_step) :: int(stride)]:
            attempt(number, saboteur, step)
            print(f"attempt-{number}.py", saboteur.struck, step, file=log, flush=True)
