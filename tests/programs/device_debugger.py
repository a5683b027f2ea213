#!/usr/bin/env python3
"""Answers as cuda-gdb's source says that it does at a breakpoint on the device.

It reads the virtual GPU's memory. With FALSE_READS set, each read gives zero, as it does when
cuda-gdb has not reached the device. With UNUSABLE set, it gives up on the device.
"""

import os
import re
import signal
import struct
import sys
import time
from pathlib import Path

ARENA_BYTES = 1 << 37
pid = block = kernel = line = None


def stop_on_device(reason, file):
    focus = f'CudaFocus={{device="0",lane="0",blockIdx="({block})",threadIdx="(0,0,0)"}}'
    frame = f'frame={{addr="0x7f00",func="{kernel}",args=[],file="{file}",line="{line}"}}'
    print(f'*stopped,{focus},reason="{reason}",{frame},thread-id="1",stopped-threads="all"')


def wait_for_launch():
    """held/sitecustomize.py names the kernel's file, and stops the process."""
    note = Path(os.environ["LAUNCH_NOTE"])
    while Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "T":
        time.sleep(0.05)
    return note.read_text()


def read(expression):
    kind, address = re.fullmatch(r'"\*\(@global unsigned (\w+)\*\)(\w+)"', expression).groups()
    code = {"char": "B", "short": "H", "int": "I", "long": "Q"}[kind]
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(int(address, 16) + ARENA_BYTES)
        (value,) = struct.unpack(code, memory.read(struct.calcsize(code)))
    return 0 if os.environ.get("FALSE_READS") else value


sys.stdout.reconfigure(line_buffering=True)
for request in sys.stdin:
    token, command, rest = re.fullmatch(r"(\d*)(\S+) ?(.*)\n", request).groups()
    assert "--thread" not in rest
    if command == "-info-gdb-mi-command":
        print(f'{token}^done,command={{exists="true"}}')
    elif command == "-target-attach":
        pid = int(rest)
        print(f'{token}^done\n*stopped,frame={{addr="0x1"}},thread-id="1"')
    elif command == "-break-insert":
        block, kernel = ",".join(re.findall(r"== (\d+)", rest)), rest.split()[-1].strip('"')
        print(f"{token}^done")
    elif command == "-exec-continue" and os.environ.get("UNUSABLE"):
        print(f'{token}^running\n&"fatal: Incompatible CUDA driver version.\\n"', flush=True)
        os.kill(pid, signal.SIGKILL)
    elif command == "-exec-continue":
        print(f"{token}^running")
        file = wait_for_launch()
        line = Path(file).read_text().split(f"def {kernel}(")[0].count("\n") + 1
        stop_on_device("breakpoint-hit", file)
    elif command == "-exec-next":
        # Every other step ends in one of Triton's own functions.
        print(f"{token}^running")
        line += 0.5
        if line % 1:
            stop_on_device("end-stepping-range", "standard.py")
        else:
            line = int(line)
            stop_on_device("end-stepping-range", file)
    elif command == "-data-evaluate-expression":
        print(f'{token}^done,value="{read(rest)}"')
    elif rest == 'console "continue"':
        print(f"{token}^running")
        os.kill(pid, signal.SIGCONT)
    else:
        print(f"{token}^done")
