"""Triton's driver for the virtual GPU.

Triton's own front end compiles each kernel, as far as its first intermediate form, TTIR. That text
takes the place of the cubin, and blocks.py runs it.
"""

import functools
import importlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from . import runtime

_PROPERTIES = {
    "max_shared_mem": 227 << 10,
    "max_num_regs": 65536,
    "multiprocessor_count": 132,
    "warpSize": 32,
    "sm_clock_rate": 1980000,
    "mem_clock_rate": 2619000,
    "mem_bus_width": 5120,
}
_REGISTERS, _MOST_THREADS = 32, 1024
# For so old a GPU, Triton turns tensor descriptors into plain loads and stores.
_WITHOUT_DESCRIPTORS = 80


@dataclass(frozen=True)
class _Loaded:
    text: str
    device: int


class _Utils:
    def get_device_properties(self, _device: int) -> dict[str, int]:
        return _PROPERTIES

    def load_binary(self, _name: str, text: bytes, _shared: int, device: int) -> tuple[Any, ...]:
        loaded = _Loaded(text.decode(), device)
        return loaded, loaded, _REGISTERS, 0, _MOST_THREADS

    def unload_module(self, _module: _Loaded) -> None:
        pass


def _flattened(kind: Any, value: Any) -> Iterator[Any]:
    """What a kernel's function takes for one argument: numbers and addresses."""
    if isinstance(kind, tuple):
        for pair in zip(kind, value, strict=True):
            yield from _flattened(*pair)
    elif kind.startswith("tensordesc"):
        runtime.refuse("tensor descriptors made on the host")
    elif kind.startswith("*") and hasattr(value, "data_ptr"):
        address = value.data_ptr()
        # The device has pinned memory at an address of its own.
        if 0 <= address - runtime.state.arena - runtime.ARENA_BYTES < runtime.ARENA_BYTES:
            address -= runtime.ARENA_BYTES
        if address and not 0 <= address - runtime.state.arena < runtime.ARENA_BYTES:
            raise ValueError("Pointer argument cannot be accessed from Triton (cpu tensor?)")
        yield address
    elif kind != "constexpr":
        yield value or 0 if kind.startswith("*") else value


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self.kinds = tuple(source.signature.values())
        self.metadata = metadata

    def __call__(self, *given: Any) -> None:
        from . import blocks  # noqa: PLC0415 (it imports NumPy, which the script may configure)

        grid, (stream, loaded, _, described, *hooks), values = given[:3], given[3:9], given[9:]
        if runtime.state.fault:
            sys.modules["torch"].cuda.synchronize()
        if loaded.device != sys.modules["torch"].cuda.current_device():
            raise RuntimeError("Triton Error [CUDA]: invalid resource handle")
        arguments = [*_flattened(self.kinds, values)]
        work = functools.partial(
            blocks.launch, loaded.text, self.metadata, loaded.device, grid, arguments
        )
        before, after = (hook or (lambda _: None) for hook in hooks)
        before(described)
        runtime.clock_ms += runtime.KERNEL_MS
        (runtime.record if runtime.is_recording(stream) else runtime.run)(work)
        after(described)


def _add_stages(backend: Any, stages: dict[str, Any], options: Any, language: Any) -> None:
    def as_text(module: Any, metadata: dict[str, Any]) -> bytes:
        metadata.update(name=module.get_entry_func_name(), shared=0, tmem_size=0)
        for scratch in ("global_scratch", "profile_scratch"):
            metadata.update({f"{scratch}_size": 0, f"{scratch}_align": 1})
        return bytes(module.str_nodebug().encode())

    if language.name != "TRITON":
        runtime.refuse(f"kernels written in {language.name.title()}")
    stages["ttir"] = lambda module, metadata: backend.make_ttir(
        module, metadata, options, _WITHOUT_DESCRIPTORS
    )
    stages["cubin"] = as_text


def take_over_triton(_triton: Any) -> None:
    driver: Any = importlib.import_module("triton.backends.nvidia.driver")
    driver.CudaUtils, driver.CudaLauncher = _Utils, _Launcher
    driver.CudaDriver.is_active = staticmethod(lambda: True)
    backend = importlib.import_module("triton.backends.nvidia.compiler").CUDABackend
    backend.add_stages = _add_stages
    # It is part of every key in Triton's caches and Inductor's, which a real GPU may share.
    backend.hash = lambda _backend: "virtual"
