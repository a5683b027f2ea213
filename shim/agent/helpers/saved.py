"""The arguments of a launch that a capture holds."""

import ctypes
from typing import Any

import torch

from .. import protocol, tensors


class SavedArguments:
    """In fresh memory, with guard zones."""

    def __init__(self, orders: protocol.RerunOrders, device: Any) -> None:
        self.path = bytes(orders.file)
        self.storages = [self._load(storage, device) for storage in orders.storages]
        self.values = [self._argument(saved) for saved in orders.arguments]

    def _load(self, storage: protocol.SavedStorage, device: Any) -> Any:
        block = tensors.guarded_bytes(storage.bytes, device)
        if storage.bytes and storage.at is not None:
            on_host = block.cpu()
            with open(self.path, "rb") as file:
                file.seek(storage.at)
                file.readinto((ctypes.c_char * len(on_host)).from_address(on_host.data_ptr()))
            block.copy_(on_host)
        return block

    def _argument(self, saved: protocol.Json) -> Any:
        if not isinstance(saved, dict):
            return saved
        block = self.storages[saved["storage"]]
        tensor = block.new_empty(0, dtype=getattr(torch, saved["dtype"]))
        return tensor.set_(
            block.untyped_storage(), saved["offset"], saved["shape"], saved["strides"]
        )

    def element(self, way: protocol.Way) -> Any:
        return self._argument(way.buffer)[tuple(way.at)].reshape(1)
