"""What real scripts do around a compiled call. The argument says how it ends."""

import os
import signal
import subprocess
import sys
import threading

import torch


@torch.compile
def model(x):
    return x.sin() + 1


def call(x):
    print(f"{model(x).sum().item():.4f}", flush=True)


def main():
    torch.manual_seed(0)
    print("read", sys.stdin.readline().strip())
    for number in (signal.SIGUSR1, signal.SIGINT, signal.SIGALRM, signal.SIGSEGV):
        signal.signal(number, lambda number, _: print("caught", number))
        signal.raise_signal(number)
    print('*stopped,reason="exited-normally"\n^error,msg="no"\n(gdb)\n{"event": "fatal"}')
    os.chdir("/")
    thread = threading.Thread(target=call, args=[torch.randn(5, 19)])
    thread.start()
    thread.join()
    for batch in torch.utils.data.DataLoader(torch.randn(10, 19), batch_size=5, num_workers=2):
        call(batch)
    child = "import os; print([name for name in os.environ if 'DIVERGE' in name])"
    subprocess.run([sys.executable, "-c", child], check=True)
    if sys.argv[1] == "raise":
        raise ValueError("its own mistake")
    (os._exit if sys.argv[1] == "_exit" else sys.exit)(7)


if __name__ == "__main__":
    main()
