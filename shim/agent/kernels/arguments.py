"""Describes a launch's arguments as they were before it ran, so that diverge can save them."""

import math
import os
from collections.abc import Iterable
from typing import Any

import torch

from .. import channel, native, protocol, tensors
from . import triton_build
from .parse import Kernel
from .twin import Before, Launch


def _layout(tensor: Any, storage: int) -> protocol.Json:
    return {
        "storage": storage,
        "dtype": tensors.dtype_name(tensor.dtype),
        "offset": tensor.storage_offset(),
        "shape": list(tensor.shape),
        "strides": list(tensor.stride()),
    }


def _describe_argument(value: Any, numbers: dict[int, int]) -> protocol.Json:
    if tensors.is_plain(value):
        return _layout(value, numbers[tensors.storage_id(value)])
    return (
        value
        if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
        else None
    )


def in_place(args: tuple[Any, ...]) -> tuple[protocol.Json, list[protocol.RunningStorage]]:
    """Where a launch's arguments lie on the host, for diverge to read if it never returns."""
    storages = {tensors.storage_id(t): t.untyped_storage() for t in filter(tensors.is_plain, args)}
    numbers = {key: number for number, key in enumerate(storages)}
    return (
        [_describe_argument(value, numbers) for value in args],
        [protocol.RunningStorage(s.nbytes(), s.data_ptr()) for s in storages.values()],
    )


class Arguments:
    def __init__(self, kernel: Kernel, launch: Launch, before: Before) -> None:
        self.kernel = kernel
        self.launch = launch
        self.args = launch.args
        self.written = before.rows
        self.storages = {
            tensors.storage_id(tensor): tensors.flat(tensor, torch.uint8)
            for tensor in filter(tensors.is_plain, self.args)
        }

    def _as_it_was(self, key: int) -> Any:
        """None if nothing had written it."""
        if key in self.written:
            return self.written[key]
        return None if tensors.is_blank(self.storages[key]) else self.storages[key]

    def _describe_triton(self) -> protocol.Json | None:
        if self.kernel.kind != "triton":
            return None
        config = triton_build.chosen_config(self.launch.binding)
        return {
            "device": self.launch.device().type,
            "interpreted": os.environ.get("TRITON_INTERPRET") == "1",
            "blocks": config.kwargs,
            "num_warps": config.num_warps,
            "num_stages": config.num_stages,
        }

    def show(self, launch: int, stored: Iterable[tuple[str, Any]], sizes: list[int]) -> None:
        """`stored` names the values that lie in buffers after the launch."""
        numbers = {key: number for number, key in enumerate(self.storages)}
        with native.describing() as describe:
            message = protocol.Launch(
                launch=launch,
                arguments=[_describe_argument(value, numbers) for value in self.args],
                storages=[
                    protocol.LaunchStorage(len(row), describe(self._as_it_was(key)))
                    for key, row in self.storages.items()
                ],
                buffers={
                    name: _describe_argument(data, numbers)
                    for name, data in stored
                    if tensors.storage_id(data) in self.written
                },
                sizes=sizes,
                triton=self._describe_triton(),
            )
            channel.ask(message)
