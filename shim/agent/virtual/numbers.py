"""TTIR's numbers as NumPy arrays, and its ops that work on each element alone.

An integer is signed, whatever an op takes it for. An address is an int64. A float that NumPy lacks,
such as bfloat16, is held as the float32 of the same value.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from . import host, runtime
from .ttir import Op, Type

_HELD = {
    "i1": np.bool_,
    **{f"i{bits}": np.dtype(f"int{bits}").type for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}").type for bits in (16, 32, 64)},
}
_NARROW = {"bf16": torch.bfloat16, "f8E4M3FN": torch.float8_e4m3fn, "f8E5M2": torch.float8_e5m2}
# The bits of a float32 that TF32 keeps.
TF32_BITS = -1 << 13


def held_as(element: str) -> Any:
    if element not in _HELD and element not in _NARROW:
        runtime.refuse(f"Triton's type {element}")
    return _HELD.get(element, np.float32)


@functools.cache
def stored_as(element: str) -> Any:
    """The dtype of its bytes in memory."""
    return np.dtype(
        f"int{8 * _NARROW[element].itemsize}" if element in _NARROW else held_as(element)
    )


def from_bits(bits: Any, element: str) -> Any:
    if element not in _NARROW:
        return bits.view(held_as(element))
    with host.plainly():
        return torch.from_numpy(np.array(bits)).view(_NARROW[element]).float().numpy()


def to_bits(values: Any, element: str) -> Any:
    if element not in _NARROW:
        return values
    with host.plainly():
        wide, dtype = torch.from_numpy(np.array(values, np.float32)), _NARROW[element]
        if dtype.itemsize == 1:
            # A GPU's conversion to eight bits saturates.
            wide = wide.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
        return wide.to(dtype).view(getattr(torch, stored_as(element).name)).numpy()


def rounded(values: Any, element: str) -> Any:
    if element in _NARROW:
        return from_bits(to_bits(values, element), element)
    return values.astype(held_as(element), copy=False)


def unsigned(values: Any) -> Any:
    return values.view(f"uint{8 * values.itemsize}")


def _signed(values: Any) -> Any:
    """One bit that is set is minus one."""
    return -values.astype(np.int8) if values.dtype == np.bool_ else values


def _as_integer(values: Any, element: str) -> Any:
    return (values & 1).astype(np.bool_) if element == "i1" else values.astype(held_as(element))


def scalar(value: Any, kind: Type) -> Any:
    """A number that Python gives to a kernel."""
    if kind.is_pointer or kind.element.startswith("i"):
        bits = np.array([int(value) % 2**64], np.uint64)
        return _as_integer(bits, "i64" if kind.is_pointer else kind.element)
    return rounded(np.array([float(value)]), kind.element)


def constant(op: Op) -> Any:
    text = op.word.removeprefix("dense<").removesuffix(">")
    kind = op.types[-1] if " : " in op.text else Type((), is_pointer=False, element="i1")
    if text.startswith(("[", '"')):
        runtime.refuse("a constant block of unequal numbers")
    if text in ("true", "false"):
        value = np.array([text == "true"])
    elif text.startswith("0x"):
        bits = np.array([int(text, 16)], np.uint64).astype(f"i{stored_as(kind.element).itemsize}")
        value = from_bits(bits, kind.element)
    else:
        value = scalar(text, kind)
    return np.broadcast_to(value, (*kind.shape, 1))


def fused(first: Any, second: Any, addend: Any) -> Any:
    """A multiply and an add, without rounding the product. The caller rounds the sum."""
    wide = np.longdouble if addend.dtype == np.float64 else np.float64
    exact = first.astype(wide) * second + addend
    if wide is np.float64:
        return exact
    # A long double holds only a little more, so the product's own error is added apart.
    halves = [(f.astype(np.float32).astype(wide), f) for f in (first, second)]
    (high, low), (other_high, other_low) = ((part, whole - part) for part, whole in halves)
    parts = high * other_high + addend + (high * other_low + low * other_high) + low * other_low
    return np.where(np.isfinite(parts) & (parts != 0), parts, exact)


def saturated(values: Any, dtype: Any) -> Any:
    """A float as an integer, as a GPU converts it: the ends of the range hold.

    NaN is 0, or only the top bit if either type has 64.
    """
    limits = np.iinfo(dtype)
    top_bit = limits.min or 2 ** (limits.bits - 1)
    is_wide = values.dtype == np.float64 or limits.bits == 64
    values = np.nan_to_num(values.astype(np.float64), nan=top_bit * is_wide)
    inside = np.where(values >= limits.max, 0, np.maximum(values, limits.min)).astype(dtype)
    return np.where(values >= limits.max, np.array(limits.max, dtype), inside)


def _to_integer(op: Op, values: Any) -> Any:
    """The narrowest conversion that a GPU has is to 16 bits."""
    bits = max(16, int(op.types[-1].element[1:]))
    return saturated(values, np.dtype(f"{'u' * op.name.endswith('ui')}int{bits}").type)


def _high_half(first: Any, second: Any) -> Any:
    wide = np.uint64 if first.itemsize < 8 else object
    product = unsigned(first).astype(wide) * unsigned(second).astype(wide)
    return (product >> 8 * first.itemsize).astype(np.uint64)


def _exp(values: Any) -> Any:
    """In float32, a GPU has only a power of two."""
    if values.dtype == np.float64:
        return np.exp(values)
    return np.exp2((values * np.float32(np.log2(np.e))).astype(np.float64))


def _on_unsigned(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: function(*map(unsigned, operands))


def _on_signed(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: function(*map(_signed, operands))


def _exactly(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda values: function(values.astype(np.float64))


def _same(values: Any) -> Any:
    return values


_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    "addi": _on_signed(np.add),
    "subi": _on_signed(np.subtract),
    "muli": np.multiply,
    "divsi": _on_signed(lambda a, b: (a - np.fmod(a, b)) // b),
    "divui": _on_unsigned(np.floor_divide),
    "remsi": _on_signed(np.fmod),
    "remui": _on_unsigned(np.remainder),
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "shli": _on_unsigned(np.left_shift),
    "shrui": _on_unsigned(np.right_shift),
    "shrsi": _on_signed(np.right_shift),
    "maxsi": _on_signed(np.maximum),
    "minsi": _on_signed(np.minimum),
    "maxui": _on_unsigned(np.maximum),
    "minui": _on_unsigned(np.minimum),
    "absi": np.abs,
    "mulhiui": _high_half,
    "extsi": _signed,
    "extui": unsigned,
    "trunci": _same,
}
_IN_NUMPY = "ceil cos exp2 floor log log2 sin sqrt"
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "divf": np.divide,
    "precise_divf": np.divide,
    "remf": np.fmod,
    "negf": np.negative,
    "absf": np.abs,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "maximumf": np.maximum,
    "minimumf": np.minimum,
    "fma": fused,
    "exp": _exp,
    "rsqrt": _exactly(lambda values: 1 / np.sqrt(values)),
    "erf": _exactly(functools.partial(host.through_torch, torch.erf)),
    "precise_sqrt": np.sqrt,
    **{n: _exactly(getattr(np, n)) for n in _IN_NUMPY.split()},
    **dict.fromkeys(("extf", "truncf"), _same),
    "sitofp": _signed,
    "uitofp": unsigned,
}
_ORDERS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def _compare_integers(op: Op, *operands: Any) -> Any:
    return _ORDERS[op.word[-2:]](*map(unsigned if op.word[0] == "u" else _signed, operands))


def _compare_floats(op: Op, first: Any, second: Any) -> Any:
    unordered = np.isnan(first) | np.isnan(second)
    if op.word in ("ord", "uno"):
        return unordered == (op.word == "uno")
    return np.where(unordered, op.word[0] == "u", _ORDERS[op.word[1:]](first, second))


def _bitcast(op: Op, values: Any) -> Any:
    old, new = op.types
    return values if new.is_pointer else from_bits(to_bits(values, old.element), new.element)


def _clamp(op: Op, values: Any, low: Any, high: Any) -> Any:
    if op.attribute("propagateNan") == "all":
        return np.minimum(np.maximum(values, low), high)
    return np.fmin(np.fmax(values, low), high)


def _convert(op: Op, values: Any) -> Any:
    if op.attribute("rounding") == "rtz":
        runtime.refuse("conversions that round towards zero")
    return rounded(values, op.types[-1].element)


def _integer_op(function: Callable[..., Any], op: Op, *operands: Any) -> Any:
    result, element = function(*operands), op.types[-1].element
    return result if result.dtype == held_as(element) else _as_integer(result, element)


def _float_op(function: Callable[..., Any], op: Op, *operands: Any) -> Any:
    return rounded(function(*operands), op.types[-1].element)


# By an op's name without its dialect, a function of the op and its operands.
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(_integer_op, f) for name, f in _ON_INTEGERS.items()},
    **{name: functools.partial(_float_op, f) for name, f in _ON_FLOATS.items()},
    **dict.fromkeys(
        ("fptosi", "fptoui"), lambda op, x: _as_integer(_to_integer(op, x), op.types[-1].element)
    ),
    **dict.fromkeys(("int_to_ptr", "ptr_to_int"), lambda _op, values: values),
    "constant": constant,
    "poison": lambda op: np.zeros((*op.types[-1].shape, 1), held_as(op.types[-1].element)),
    "cmpi": _compare_integers,
    "cmpf": _compare_floats,
    "select": lambda _op, *operands: np.where(*operands),
    "bitcast": _bitcast,
    "clampf": _clamp,
    "fp_to_fp": _convert,
    "addptr": lambda op, base, offset: (
        base + _signed(offset).astype(np.int64) * stored_as(op.types[0].element).itemsize
    ),
}
