"""Prints what `diverge doctor` needs to know about this interpreter, as one line of JSON."""

import contextlib
import ctypes
import importlib
import json
import os
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any


def _driver() -> str:
    version = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return f"{version.value // 1000}.{version.value % 1000 // 10}"


def _gpu() -> str:
    cuda = importlib.import_module("torch").cuda
    major, minor = cuda.get_device_capability()
    return f"{cuda.get_device_name()}, sm_{major}{minor}"


def _headers() -> bool:
    folders = (sysconfig.get_path("include"), sysconfig.get_config_var("INCLUDEPY"))
    return any(os.path.exists(os.path.join(folder, "Python.h")) for folder in folders)


def _oldest_torch() -> str:
    """The agent's `internals` does not import PyTorch."""
    sys.modules["_diverge"] = package = ModuleType("_diverge")
    package.__path__ = [str(Path(__file__).parent.parent / "agent")]
    return ".".join(map(str, importlib.import_module("_diverge.internals").OLDEST))


def _vectors() -> str | None:
    chosen = importlib.import_module("torch._inductor.cpu_vec_isa").pick_vec_isa()
    return str(chosen) if chosen else None


_QUESTIONS: dict[str, Callable[[], Any]] = {
    "python": lambda: sys.version.split()[0],
    "executable": lambda: sys.executable,
    "torch": lambda: str(importlib.import_module("torch").__version__),
    "oldest_torch": _oldest_torch,
    "cuda": lambda: importlib.import_module("torch").version.cuda,
    "compiler": lambda: importlib.import_module("torch._inductor.cpp_builder").get_cpp_compiler(),
    "headers": _headers,
    "vectors": _vectors,
    "triton": lambda: importlib.import_module("triton").__version__,
    "driver": _driver,
    "gpu": _gpu,
}


def main() -> None:
    """A question that fails has no answer, and its reason is under "why"."""
    facts: dict[str, Any] = {"why": {}}
    with contextlib.redirect_stdout(sys.stderr):
        for name, ask in _QUESTIONS.items():
            try:
                facts[name] = ask()
            except Exception as error:
                facts["why"][name] = str(error).strip().partition("\n")[0]
    print(f"\nfacts {json.dumps(facts)}")


if __name__ == "__main__":
    main()
