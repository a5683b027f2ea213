"""Compiles in child processes. Usage: python children.py SCENE [ARG...]"""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time

# In PyTorch 2.10, a fork that builds a kernel waits for ever on its parent's pool of threads.
os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

import torch

x = torch.linspace(-3, 3, 40)


def right(x):
    return x.abs() + 1


def wrong(x):
    return x.relu() * 2  # wrong


def compile_right():
    torch.compile(right)(x)


def compile_wrong():
    options = {"cpp.inject_relu_bug_TESTING_ONLY": "accuracy"}
    print("wrong", torch.compile(wrong, options=options)(x).sum().item(), flush=True)


def start(method, function, *arguments):
    context = multiprocessing.get_context(method)
    child = context.Process(target=function, args=arguments, name=function.__name__)
    child.start()
    return child


def finish(method, function, *arguments):
    child = start(method, function, *arguments)
    child.join()
    return child.exitcode


def heir(compiled):
    """It calls its parent's graph, and compiles another."""
    compiled(x)
    torch.compile(lambda w: w.sin().sum())(x.clone().requires_grad_()).backward()
    finish("fork", compile_wrong)
    try:
        print("a child that it never made:", os.waitpid(-1, os.WNOHANG))
    except ChildProcessError:
        print("no children")


def serve(compiled, ready):
    compiled(x)
    os.write(ready, b".")
    time.sleep(3600)


def end_worker(number, work, *arguments):
    reader, writer = os.pipe()
    worker = start("fork", work, *arguments, writer)
    os.read(reader, 1)
    os.kill(worker.pid, number)
    worker.join()
    print(worker.exitcode, flush=True)


def orphan(compiled, done):
    parent = os.getpid()
    if not os.fork():
        while os.getppid() == parent:
            time.sleep(0.01)
        compiled(x)
        os.write(done, b".")
        os._exit(3)


def family():
    """Its processes are: heir, compile_wrong, two of serve, and an orphan."""
    compiled = torch.compile(right)
    compiled(x)
    finish("fork", heir, compiled)
    end_worker(signal.SIGTERM, serve, compiled)
    end_worker(signal.SIGKILL, serve, compiled)
    reader, writer = os.pipe()
    finish("fork", orphan, compiled, writer)
    os.read(reader, 1)
    print(len(list(torch.utils.data.DataLoader(x, batch_size=8, num_workers=2))))


@torch.compiler.disable
def stall(ready):
    os.write(ready, b".")
    time.sleep(3600)


def stuck(ready):
    def halting(x):
        y = x.abs() + 1
        stall(ready)
        return y

    torch.compile(halting)(x)


def cut_short():
    end_worker(signal.SIGKILL, stuck)


def employer(ready):
    """The workers of its data loader and of its compiler outlive it."""
    from torch._inductor.async_compile import AsyncCompile  # noqa: PLC0415

    torch._inductor.config.compile_threads = 2
    AsyncCompile.process_pool()
    batches = iter(torch.utils.data.DataLoader(x.repeat(9, 1), num_workers=1))
    serve(lambda _: torch.compile(right)(next(batches)[0]), ready)


def bereaved():
    end_worker(signal.SIGKILL, employer)


def massacre():
    """Prints the id of each worker that was killed before it had finished its call."""
    compiled = torch.compile(right)
    compiled(x)
    began = time.monotonic()
    end_worker(signal.SIGKILL, serve, compiled)
    lifetime = time.monotonic() - began
    for _ in range(60):
        reader, writer = os.pipe()
        worker = start("fork", serve, compiled, writer)
        os.close(writer)
        time.sleep(random.uniform(0, 1.2 * lifetime))
        os.kill(worker.pid, random.choice([signal.SIGKILL, signal.SIGTERM]))
        worker.join()
        if not os.read(reader, 1):
            print(worker.pid)
        os.close(reader)


def forked():
    finish("fork", compile_right)
    finish("fork", compile_wrong)


def methods():
    finish("spawn", compile_right)
    finish("forkserver", compile_right)
    between = f"import os; os.system('{sys.executable} {__file__} compile_wrong')"
    subprocess.run([sys.executable, "-c", between], env={"PATH": os.environ["PATH"]}, check=True)


def replace_self():
    compile_right()
    os.execv(sys.executable, [sys.executable, __file__, "compile_wrong"])


def replace_child():
    finish("fork", replace_self)


def forking_inside():
    """Both processes go on with the call."""

    def split(x):
        y = x.abs() + 1
        child = torch.compiler.disable(lambda: os.fork())()  # noqa: PLW0108
        return y * 2, child

    _, child = torch.compile(split)(x)
    if child:
        print(os.waitpid(child, 0)[1])
    else:
        compile_right()
        os._exit(0)


def threads():
    """Alone, neither process has enough elements for a parallel region. Its references have."""
    torch.set_num_threads(2)
    compiled = torch.compile(lambda x: x.abs().sum(), dynamic=False)
    torch.ones(1 << 20).sum()
    print(finish("fork", compiled, torch.ones(30000)))


def sleeper(compiled):
    compiled(x)
    print(os.getpid(), flush=True)
    os.closerange(0, 3)
    os.mkdir("ready")
    while not os.path.exists("go"):
        time.sleep(0.05)
    # The debugger's breakpoints were on the loader and on the marker.
    __import__("_lsprof")
    compiled(x)
    os.rename("go", "gone")


def left_running():
    if not os.fork():
        sleeper(torch.compile(right))
        os._exit(0)
    while not os.path.exists("ready"):
        time.sleep(0.05)


def busy_worker(compiled):
    @torch.compiler.disable
    def for_ever():
        os.write(1, b"busy\n")
        while True:
            compiled(x)

    torch.compile(lambda: for_ever())()  # noqa: PLW0108


def busy():
    """Each worker is always in a compiled call. They are ended when the input is."""
    compiled = torch.compile(right)
    compiled(x)
    workers = [start("fork", busy_worker, compiled) for _ in range(2)]
    sys.stdin.read()
    for worker in workers:
        worker.terminate()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
