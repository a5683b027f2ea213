"""Describes a launch's arguments as they were before it ran, so that diverge can save them."""

from collections.abc import Iterable
from typing import Any

import torch

from . import channel, devices, memory, native, variants
from .channel import Message
from .generated import Kernel
from .twin import Launch


def _layout(tensor: Any, storage: int) -> Message:
    return {
        "storage": storage,
        "dtype": str(tensor.dtype).removeprefix("torch."),
        "offset": tensor.storage_offset(),
        "shape": list(tensor.shape),
        "strides": list(tensor.stride()),
    }


class Arguments:
    """Made before the kernel runs. Memory that the kernel only reads is not copied."""

    def __init__(self, kernel: Kernel, launch: Launch) -> None:
        self.kernel = kernel
        self.launch = launch
        self.args = args = launch.args
        self.written = {memory.storage_id(args[at]) for at in kernel.written()}
        self.storages: dict[int, Any] = {}
        for tensor in filter(memory.is_plain, args):
            if (key := memory.storage_id(tensor)) not in self.storages:
                row = memory.flat(tensor, torch.uint8)
                self.storages[key] = row.clone() if key in self.written else row

    def _describe_triton(self) -> Message | None:
        if self.kernel.kind != "triton":
            return None
        config = variants.chosen_config(self.launch.binding)
        return {
            "device": self.launch.device().type,
            "interpreted": devices.is_interpreted(),
            "blocks": config.kwargs,
            "num_warps": config.num_warps,
            "num_stages": config.num_stages,
        }

    def show(self, launch: int, stored: Iterable[tuple[str, Any]], sizes: list[int]) -> None:
        """`stored` names the values that lie in buffers after the launch."""
        numbers = {key: number for number, key in enumerate(self.storages)}

        def describe_argument(value: Any) -> Any:
            if memory.is_plain(value):
                return _layout(value, numbers[memory.storage_id(value)])
            return value if isinstance(value, int | float) else None

        with native.describing() as describe:
            channel.ask(
                "launch",
                launch=launch,
                arguments=[*map(describe_argument, self.args)],
                storages=[
                    {"bytes": len(row), "data": describe(None if memory.is_blank(row) else row)}
                    for row in self.storages.values()
                ],
                buffers={
                    name: describe_argument(data)
                    for name, data in stored
                    if memory.storage_id(data) in self.written
                },
                sizes=sizes,
                triton=self._describe_triton(),
            )
