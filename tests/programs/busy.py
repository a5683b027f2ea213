"""Threads, signals, generators and custom ops around compiled calls. It prints and writes them all.

Usage: python busy.py SEED

Nothing here depends on timing: only one thread draws from each generator, and each signal is
awaited before the next is sent.
"""

import contextlib
import gc
import logging
import os
import random
import signal
import sys
import threading
import time
import traceback
import warnings

import numpy as np
import torch

seed = int(sys.argv[1])
chance = random.Random(seed)
torch.manual_seed(seed)
np.random.seed(seed)
own = torch.Generator().manual_seed(seed)
logging.basicConfig(filename="log.txt", format="%(name)s %(message)s")
warnings.simplefilter("always", UserWarning)
warned = []
warnings.showwarning = lambda message, *_: warned.append(str(message))


@torch.library.custom_op("busy::jitter", mutates_args=())
def jitter(x: torch.Tensor) -> torch.Tensor:
    with open("jitter.txt", "a") as file:
        print(np.random.rand(), file=file)
    return x + torch.rand(x.shape, generator=own)


jitter.register_fake(torch.empty_like)
jitter.register_autograd(lambda _, gradient: gradient)
model = torch.compile(lambda x: jitter(x.sin()).softmax(-1).square().sum())
dropping = torch.compile(lambda x: torch.nn.functional.dropout(x.cos()) + torch.rand_like(x))
weight = torch.randn(100, 300, requires_grad=True)


def step(rows=100):
    weight.grad = None
    model(weight[:rows]).backward()
    return weight.grad.abs().sum().item()


class Finalized:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        print("finalized")


def chatter(stop, drawn):
    """It speaks as it draws, until the main thread has made its calls."""
    while not stop.is_set() or len(drawn) < 50:
        drawn.append(torch.rand(1).item())
        logging.getLogger("chatter").error("%d", len(drawn))
        warnings.warn(str(len(drawn)), stacklevel=1)
        print(end=".", file=sys.stderr)
        time.sleep(0.002)


def beside_a_thread():
    before, drawn, stop = torch.get_rng_state(), [], threading.Event()
    warned.clear()
    with open("chatter.txt", "w") as said, contextlib.redirect_stderr(said):
        thread = threading.Thread(target=chatter, args=(stop, drawn))
        thread.start()
        # A new shape is examined, and a known one is checked.
        print([step(rows) for rows in (100, chance.randrange(50, 99))])
        stop.set()
        thread.join()
    torch.set_rng_state(before)
    print("draws intact:", drawn == [torch.rand(1).item() for _ in drawn])
    with open("log.txt", "r+") as log:
        counts = len(warned), log.read().count("chatter"), os.path.getsize("chatter.txt")
        log.truncate(0)
    os.remove("chatter.txt")
    print("all heard:", counts == (len(drawn),) * 3)
    torch.set_rng_state(before)


class PreemptedError(Exception):
    pass


def handle(number, _frame):
    print("handled", number, torch.rand(1).item())
    logging.getLogger("handler").error("handled")
    raise PreemptedError


@torch.library.custom_op("busy::alarm", mutates_args=())
def alarm(x: torch.Tensor) -> torch.Tensor:
    """The signal comes as the call is compared. Dynamo's guards would swallow its exception."""
    result = x.clone()
    signal.setitimer(signal.ITIMER_REAL, chance.uniform(0.002, 0.006))
    return result


alarm.register_fake(torch.empty_like)
alarming = torch.compile(lambda x: alarm(x.exp().softmax(-1)))


def under_signals():
    print(signal.signal(signal.SIGALRM, handle) is handle, signal.getsignal(signal.SIGINT))
    for _ in range(5):
        try:
            alarming(weight.detach())
            time.sleep(5)
            print("the exception was lost")
        except PreemptedError:
            print("preempted")
    with open("log.txt", "r+") as log:
        print(log.read().count("handled"))
        log.truncate(0)


def with_draws():
    for _ in range(2):
        print(dropping(weight).sum().item())


def with_garbage():
    Finalized()
    step()
    gc.collect()


def under_a_profiler():
    squared = torch.compile(lambda x: x @ x)
    squared(torch.eye(3))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        squared(torch.eye(3))
    print([event.name for event in profile.events() if event.name.startswith("aten::")])


def pick(x, at):
    with torch.autocast("cpu"):
        return x[at]


def with_an_exception():
    try:
        torch.compile(pick)(torch.eye(3), torch.tensor([9]))
    except RuntimeError as error:
        print([frame.name for frame in traceback.extract_tb(error.__traceback__)])
    print(torch.autocast_increment_nesting(), torch.autocast_decrement_nesting())


# Dynamo itself undoes other threads' draws as it compiles, so both compiles come first.
step()
step(99)
parts = [beside_a_thread, under_signals, with_draws, with_garbage, with_an_exception] * 2 + [
    under_a_profiler
]
for part in chance.sample(parts, len(parts)):
    part()
print(torch.rand(1).item(), torch.rand(1, generator=own).item(), np.random.rand())
