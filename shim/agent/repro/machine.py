"""What a bug report says of the machine."""

import contextlib
import functools
import importlib.metadata
import os
import platform
import re
import subprocess
from pathlib import Path

import torch

from .. import internals, protocol

# Those that change which kernels Inductor and oneDNN choose.
_VECTOR_FLAGS = (
    *("avx2", "avx512f", "avx512_vnni", "avx512_bf16", "avx512_fp16", "amx_tile"),
    *("asimd", "sve", "bf16"),
)
_COMMIT = r"[0-9a-f]{7,}"


def _processor() -> str:
    facts = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    name = re.search(r"model name\s*: (.*)", facts)
    has = [flag for flag in _VECTOR_FLAGS if re.search(rf" {flag}\b", facts)]
    flags = f" (it has {', '.join(has)})" if has else ""
    return f"{name[1] if name else 'unknown'}, {torch.backends.cpu.get_cpu_capability()}{flags}"


def _torch_build() -> str:
    version = torch.version
    facts = [f"CUDA {version.cuda}" if version.cuda else "no CUDA"]
    facts += [f"commit {version.git_version}"] * bool(re.fullmatch(_COMMIT, version.git_version))
    return ", ".join(facts + ["debug"] * version.debug)


def _system() -> str:
    """The rest of a kernel's release is chosen by whoever built it, and may name them."""
    release = re.split(r"[^\d.]", platform.release())[0]
    facts = [f"Linux {release} {platform.machine()}"]
    with contextlib.suppress(OSError):
        facts.insert(0, platform.freedesktop_os_release()["PRETTY_NAME"])
    with contextlib.suppress(OSError, ValueError):
        facts.append(os.confstr("CS_GNU_LIBC_VERSION") or "")
    return ", ".join(filter(None, facts))


def _compiler() -> str:
    chosen = internals.get("inductor_config").cpp.cxx
    name = chosen if isinstance(chosen, str) else next(filter(None, chosen))
    said = subprocess.run([name, "--version"], capture_output=True, text=True, check=True)
    return said.stdout.partition("\n")[0]


@functools.cache
def describe() -> protocol.Machine:
    """Whatever cannot be found out is None."""
    facts = {
        "processor": _processor,
        "compiler": _compiler,
        "torch_build": _torch_build,
        "system": _system,
    }
    if torch.cuda.is_initialized():
        facts["gpu"] = lambda: f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}"
        facts["triton"] = lambda: importlib.metadata.version("triton")
    found = {}
    for name, fact in facts.items():
        with contextlib.suppress(Exception):
            found[name] = fact()
    return protocol.Machine(**found)
