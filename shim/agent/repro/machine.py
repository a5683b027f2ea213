"""What a bug report says of the machine."""

import contextlib
import functools
import importlib.metadata
import re
import subprocess
from pathlib import Path

import torch

from .. import internals, protocol


def _processor() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    return f"{name[1] if name else 'unknown'}, {torch.backends.cpu.get_cpu_capability()}"


def _compiler() -> str:
    chosen = internals.get("inductor_config").cpp.cxx
    name = chosen if isinstance(chosen, str) else next(filter(None, chosen))
    said = subprocess.run([name, "--version"], capture_output=True, text=True, check=True)
    return said.stdout.partition("\n")[0]


@functools.cache
def describe() -> protocol.Machine:
    """Whatever cannot be found out is None."""
    facts = {"processor": _processor, "compiler": _compiler}
    if torch.cuda.is_initialized():
        facts["gpu"] = lambda: f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}"
        facts["triton"] = lambda: importlib.metadata.version("triton")
    found = {}
    for name, fact in facts.items():
        with contextlib.suppress(Exception):
            found[name] = fact()
    return protocol.Machine(**found)
