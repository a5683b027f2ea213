import os
import sys
import time

import torch

torch.compile(lambda x: x.sin() + 1)(torch.randn(5, 19))
with open("/proc/self/status") as status:
    tracer = next(line.split()[1] for line in status if line.startswith("TracerPid"))
print(os.getpid(), tracer, flush=True)
sys.stderr.close()
time.sleep(3600)
