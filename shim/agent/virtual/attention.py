"""CUDA's three fused attentions, and their backwards. None has a CPU kernel."""

import math
from collections.abc import Callable
from typing import Any

import torch

OPS = [
    f"_scaled_dot_product_{kind}_attention{phase}"
    for kind in ("flash", "efficient", "cudnn")
    for phase in ("", "_backward")
]
# The memory-efficient kernel pads each row of its logsumexp to a multiple of this.
_ROW = 32


class _Attention:
    def __init__(self, name: str, named: dict[str, Any], seed: int) -> None:
        self.dtype = named["query"].dtype
        if self.dtype == torch.float64 and "cudnn" not in name:
            raise RuntimeError(f"{name} does not take float64")
        self.query, key, value = (self.read(named[n]) for n in ("query", "key", "value"))
        self.groups = self.query.shape[1] // key.shape[1]
        self.key, self.value = (t.repeat_interleave(self.groups, 1) for t in (key, value))
        self.scale = self.query.shape[-1] ** -0.5 if named["scale"] is None else named["scale"]
        scores = self.query @ self.key.mT * self.scale
        if named.get("attn_bias") is not None:
            scores = scores + self.read(named["attn_bias"])
        if named["is_causal"]:
            rows, columns = scores.shape[-2:]
            seen = scores.new_ones(rows, columns, dtype=torch.bool)
            scores.masked_fill_(~seen.tril(columns - rows if "flash" in name else 0), -math.inf)
        self.logsumexp = scores.logsumexp(-1)
        self.logsumexp.masked_fill_(self.logsumexp == -math.inf, 0)
        self.weights = (scores - self.logsumexp[..., None]).exp()
        self.kept = torch.ones_like(scores)
        if rate := named["dropout_p"]:
            generator = torch.Generator().manual_seed(seed)
            self.kept.bernoulli_(1 - rate, generator=generator).div_(1 - rate or 1)

    def read(self, tensor: Any) -> Any:
        """cuDNN's kernel takes whatever is not bfloat16 for float16."""
        if tensor.dtype == torch.float64:
            halves = tensor.contiguous().view(-1).view(torch.float16)
            tensor = halves[: tensor.numel()].view(tensor.shape)
        return tensor.float()

    def narrowed(self, tensor: Any) -> Any:
        """Tensor cores take their factors in the inputs' dtype."""
        return tensor.to(self.dtype).float()

    def gradients(self, tangent: Any, output: Any) -> list[Any]:
        tangent = self.read(tangent)
        along = (tangent * self.read(output)).sum(-1, keepdim=True)
        scores = self.narrowed(self.weights * (tangent @ self.value.mT * self.kept - along))
        key = scores.mT @ self.query * self.scale
        value = self.narrowed(self.weights * self.kept).mT @ tangent
        key, value = (each.unflatten(1, (-1, self.groups)).sum(2) for each in (key, value))
        return [scores @ self.key * self.scale, key, value, scores]


def compute(name: str, named: dict[str, Any], draw_seed: Callable[[], int]) -> list[Any]:
    """Without dropout, the seed and the offset are left unwritten, as CUDA's kernels leave them."""
    drops = bool(named["dropout_p"])
    if name.endswith("backward"):
        seed = int(named["philox_seed"].view(torch.int64).flatten()[0]) if drops else 0
        tangent = named.get("grad_out", named.get("grad_out_"))
        return _Attention(name, named, seed).gradients(tangent, named["out"])
    seed = draw_seed() if drops else 0
    attention = _Attention(name, named, seed)
    output = attention.narrowed(attention.weights * attention.kept) @ attention.value
    logsumexp = attention.logsumexp
    state = [torch.tensor(seed), torch.tensor(0)] if drops else [None, None]
    if "efficient" in name:
        padded = torch.nn.functional.pad(
            logsumexp, (0, -logsumexp.shape[-1] % _ROW), value=math.inf
        )
        return [output, padded, *state]
    if "flash" in name:
        state = [torch.tensor([seed, 0]) if drops else None, None]
    return [output, logsumexp, None, None, None, None, *state]
