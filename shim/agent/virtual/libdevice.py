"""The functions of CUDA's libdevice. Each is computed in float64 and rounded once."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from . import host, numbers, runtime
from .ttir import Op

_IN_NUMPY = """cbrt ceil copysign cos cosh exp exp2 expm1 fabs floor fmax fmin fmod hypot isinf
    isnan log log10 log1p log2 rint signbit sin sinh sqrt tan tanh trunc"""
_IN_TORCH = "acos acosh asin asinh atan atan2 atanh erf erfc erfinv lgamma rsqrt"
_SPECIAL = {
    "erfcx": "erfcx",
    "normcdf": "ndtr",
    "normcdfinv": "ndtri",
    "cyl_bessel_i0": "i0",
    "cyl_bessel_i1": "i1",
    **{name: f"bessel_{name}" for name in ("j0", "j1", "y0", "y1")},
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _IN_NUMPY.split()},
    **{n: functools.partial(host.through_torch, getattr(torch, n)) for n in _IN_TORCH.split()},
    **{
        name: functools.partial(host.through_torch, getattr(torch.special, own))
        for name, own in _SPECIAL.items()
    },
    **dict.fromkeys(("pow", "powi"), np.power),
    **dict.fromkeys(("nearbyint", "llrint", "float2int"), np.rint),
    **dict.fromkeys(("round", "llround"), lambda x: np.trunc(x + np.copysign(0.5 - 2**-54, x))),
    **dict.fromkeys(("ldexp", "scalbn"), lambda x, power: np.ldexp(x, power.astype(np.int64))),
    **dict.fromkeys(("finite", "isfinite"), np.isfinite),
    "ilogb": lambda x: np.where(np.isinf(x), np.inf, np.floor(np.log2(np.abs(x)))),
    "exp10": lambda x: 10**x,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    **dict.fromkeys(("divide", "fdivide"), np.divide),
    "rcp": np.reciprocal,
}
# These need their operands as they are.
_EXACT: dict[str, Callable[..., Any]] = {"fma": numbers.fused, "nextafter": np.nextafter}
_INSTRUCTION = re.compile(
    r' *"((?P<fma>fma\.rn\.f32 \$0, \$1, \$2, \$3)|rcp\.approx\.ftz\.f32 \$0, \$1);"'
)


def _spellings(symbol: str) -> list[str]:
    """A letter for the width may come first or last, as in `__nv_fadd_rn` and `__nv_sinf`."""
    name = symbol.removeprefix("__nv_").removeprefix("fast_").removesuffix("_rn")
    return [name, name[:-1], name[1:]] if symbol.endswith("_rn") else [name, name[:-1]]


def instruction(op: Op, *operands: Any) -> Any:
    """Inline assembly, if it is one of the instructions that Inductor itself writes."""
    found = _INSTRUCTION.match(op.text) or runtime.refuse("inline assembly")
    result = numbers.fused(*operands) if found["fma"] else 1 / operands[0].astype(np.float64)
    return numbers.rounded(result, "f32")


def call(op: Op, *operands: Any) -> Any:
    symbol, element = op.attribute("symbol") or "", op.types[-1].element
    known = (name for name in _spellings(symbol) if name in _FUNCTIONS or name in _EXACT)
    name = next(known, None) or runtime.refuse(f"libdevice's {symbol}")
    if name in _EXACT:
        result = _EXACT[name](*operands)
    else:
        result = _FUNCTIONS[name](*(operand.astype(np.float64) for operand in operands))
    if element.startswith("i"):
        return numbers.saturated(np.nan_to_num(result, nan=-np.inf), numbers.held_as(element))
    return numbers.rounded(result, element)
