"""Saves the results of one of extract's scripts, for diverge to measure."""

import ctypes
import json
import os
from typing import Any

import torch

from .. import tensors

_STORED_AS = {torch.float32: "F32", torch.float64: "F64", torch.int64: "I64"}


def _stored(tensor: Any) -> Any:
    """Exactly, in one of few dtypes."""
    tensor = tensor.detach().resolve_conj().resolve_neg()
    tensor = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    wide = torch.float64 if tensor.dtype == torch.float64 else torch.float32
    return tensor.to("cpu", wide if tensor.is_floating_point() else torch.int64).contiguous()


def save(path: str | os.PathLike[str], results: list[Any]) -> None:
    """As safetensors, each tensor under its position. Anything else is left out."""
    kept = {str(at): _stored(own) for at, own in enumerate(results) if tensors.is_plain(own)}
    header: dict[str, Any] = {"__metadata__": {"torch": str(torch.__version__)}}
    end = 0
    for name, tensor in kept.items():
        start, end = end, end + tensor.nbytes + -tensor.nbytes % 8
        header[name] = {
            "dtype": _STORED_AS[tensor.dtype],
            "shape": list(tensor.shape),
            "data_offsets": [start, start + tensor.nbytes],
        }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with open(path, "wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for tensor in (tensor for tensor in kept.values() if tensor.nbytes):
            file.write((ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr()))
            file.write(bytes(-tensor.nbytes % 8))
