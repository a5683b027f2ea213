"""Weights that the references read in the script's own memory, as long as they stay the same."""

from typing import Any

import torch

from .. import tensors


def _checksum(storage: Any) -> Any:
    """The sum of its words, which its device works out without a copy."""
    row = tensors.plain_bytes(0, storage.device).set_(storage)
    words = len(row) // 8 * 8
    return row[:words].view(torch.int64).sum() + row[words:].sum()


class Loan:
    def __init__(self, weights: list[Any]) -> None:
        self.storages = {tensors.storage_id(w): w.untyped_storage() for w in weights}
        self.checksums = self._checksums()

    def _checksums(self) -> list[int]:
        sums = [_checksum(storage) for storage in self.storages.values()]
        return [*map(int, sums)]

    def is_intact(self) -> bool:
        """A write through `.data`, by another thread or by a wrong kernel leaves no other trace."""
        return self._checksums() == self.checksums
