"""CUDA's fused cells of an LSTM and a GRU, and their backwards. None has a CPU kernel."""

from typing import Any

import torch


def _gates(named: dict[str, Any], side: str) -> Any:
    bias = named[f"{side}_bias"]
    return named[f"{side}_gates"] + (0 if bias is None else bias)


def _lstm(named: dict[str, Any]) -> list[Any]:
    gates = (_gates(named, "input") + _gates(named, "hidden")).chunk(4, 1)
    admit, keep, emit = (gates[at].sigmoid() for at in (0, 1, 3))
    new = gates[2].tanh()
    cell = keep * named["cx"] + admit * new
    return [emit * cell.tanh(), cell, torch.cat([admit, keep, new, emit], 1)]


def _lstm_backward(named: dict[str, Any]) -> list[Any]:
    admit, keep, new, emit = named["workspace"].chunk(4, 1)
    hidden, cell = (0 if named[name] is None else named[name] for name in ("grad_hy", "grad_cy"))
    squashed = named["cy"].tanh()
    cell = cell + hidden * emit * (1 - squashed**2)
    parts = (
        cell * new * admit * (1 - admit),
        cell * named["cx"] * keep * (1 - keep),
        cell * admit * (1 - new**2),
        hidden * squashed * emit * (1 - emit),
    )
    gates = torch.cat(parts, 1)
    return [gates, cell * keep, gates.sum(0) if named["has_bias"] else None]


def _gru(named: dict[str, Any]) -> list[Any]:
    given, held = (_gates(named, side).chunk(3, 1) for side in ("input", "hidden"))
    reset, keep = ((given[at] + held[at]).sigmoid() for at in (0, 1))
    new, old = (given[2] + reset * held[2]).tanh(), named["hx"]
    return [new + keep * (old - new), torch.cat([reset, keep, new, old, held[2]], 1)]


def _gru_backward(named: dict[str, Any]) -> list[Any]:
    reset, keep, new, old, held = named["workspace"].chunk(5, 1)
    tangent = named["grad_hy"]
    of_new = tangent * (1 - keep) * (1 - new**2)
    shared = of_new * held * reset * (1 - reset), tangent * (old - new) * keep * (1 - keep)
    sides = [torch.cat([*shared, last], 1) for last in (of_new, of_new * reset)]
    return [*sides, tangent * keep, *(side.sum(0) if named["has_bias"] else None for side in sides)]


OPS = {
    "_thnn_fused_lstm_cell": _lstm,
    "_thnn_fused_lstm_cell_backward_impl": _lstm_backward,
    "_thnn_fused_gru_cell": _gru,
    "_thnn_fused_gru_cell_backward": _gru_backward,
}
