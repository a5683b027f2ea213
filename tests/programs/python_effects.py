"""Compiled functions with effects outside their process. It prints how often each happened."""

import contextlib
import multiprocessing
import os
import signal
import socket
import subprocess
import threading
import time

import numpy as np
import torch

x = torch.linspace(0, 1, 8)
signals = []
for number in (signal.SIGUSR1, signal.SIGCHLD):
    signal.signal(number, lambda number, _: signals.append(signal.Signals(number).name))
script = os.getpid()
ours, theirs = socket.socketpair()
listener = socket.socket(socket.AF_UNIX)
listener.bind("socket")
listener.listen()
shared = torch.zeros(1).share_memory_()
counter = multiprocessing.Value("i", 0)
mapped = np.memmap("mapped", "int32", "w+", shape=1)
huge = np.memmap("huge", "int32", "w+", shape=1 << 27)
with open("lines", "w") as file:
    file.write("first\nsecond\n")
lines = open("lines", "rb", buffering=0)  # noqa: SIM115 (it stays open)
already_open = open("already_open", "a")  # noqa: SIM115
lock, held, wanted = threading.Lock(), threading.Event(), threading.Event()
taken = []


def hold():
    with lock:
        held.set()
        wanted.wait()


def append():
    with open("appended", "a") as file:
        file.write("x")


def connect():
    with socket.socket(socket.AF_UNIX) as client:
        client.connect("socket")


def share():
    shared.add_(1)
    counter.value += 1
    mapped[0] += 1


def share_much():
    huge[0] += 1


def take_lock():
    wanted.set()
    with lock:
        taken.append(1)


def spin():
    while os.getpid() != script:
        time.sleep(0.01)


def call(effect):
    def function(x):
        torch.compiler.disable(effect)()
        return x + 1

    torch._dynamo.reset()
    return torch.compile(function)


threading.Thread(target=hold).start()
held.wait()
call(take_lock)(x)  # waits for another thread
call(append)(x)  # writes a file
call(lambda: print("x", end="", file=already_open, flush=True))(x)  # the script has open
call(lambda: ours.send(b"x"))(x)  # the script has open
call(lambda: taken.append(lines.read(6)))(x)  # the script has open
call(connect)(x)  # uses a socket
call(share)(x)
call(share_much)(x)  # shared memory
call(lambda: os.kill(script, signal.SIGUSR1))(x)  # sends a signal
call(spin)(x)  # time limit
call(lambda: subprocess.run(["sh", "-c", "echo x >> started"], check=True))(x)  # starts a process

print(signals.count("SIGUSR1"))
compiled = torch.compile(lambda x: x * 2, backend="eager")
compiled(x)
signals.clear()
compiled(x)
time.sleep(0.2)
listener.setblocking(False)
connections = 0
with contextlib.suppress(BlockingIOError):
    while listener.accept():
        connections += 1
print([os.path.getsize(name) for name in ("appended", "already_open", "started")])
print(theirs.recv(10), connections, shared.item(), counter.value, mapped[0], huge[0])
print(taken, lines.read(), signals)
