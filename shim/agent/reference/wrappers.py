"""Lines up what the two sides give, where some of that is a subclass that wraps plain tensors."""

from typing import Any

import torch

from .. import internals, tensors
from ..channel import UnsupportedError


def _parts(value: Any) -> list[Any]:
    """One with no elements is a note, which only one side may have made."""
    first, *rest = tensors.parts(value)
    return [first, *(part for part in rest if part.numel())]


def spread(values: list[Any]) -> list[Any]:
    """Each wrapper has its first part in its own position, and any others after all the values."""
    parts = [*map(_parts, values)]
    return [*(own[0] for own in parts), *(part for own in parts for part in own[1:])]


def owners(values: list[Any]) -> list[int]:
    """For each of what spread() gives, the position of the value that it is from."""
    return [*range(len(values)), *(at for at, v in enumerate(values) for _ in _parts(v)[1:])]


def _describe(value: Any) -> Any:
    """A collective's result is wrapped only until it is waited for."""
    if not tensors.is_wrapper(type(value)) or tensors.is_awaited(value):
        return None if value is None else ("plain tensor", 1, [])
    # How the parts are to be read; not whether it has a gradient.
    if placements := getattr(value, "placements", None):
        return type(value).__name__, len(_parts(value)), list(placements)
    notes = internals.get("leaves")(value.__tensor_flatten__()[1])
    plain = [note for note in notes if type(note) in (int, float, str, torch.dtype)]
    return type(value).__name__, len(_parts(value)), plain


def layout(values: list[Any]) -> list[Any]:
    return [*map(_describe, values)]


def check_alike(role: str, compiled: list[Any], eager: list[Any]) -> None:
    """Raises unless the parts of these values can be compared with those of eager's layout."""
    for at, (own, other) in enumerate(zip(layout(compiled), eager, strict=False)):
        present = [each for each in (own, other) if each]
        if own != other and (len(present) > 1 or present[0][1] > 1):
            compiled_is, eager_is = (
                f"a {each[0]} {each[2] or ''}".strip() if each else "nothing"
                for each in (own, other)
            )
            raise UnsupportedError(f"{role} {at} is {compiled_is}, where eager has {eager_is}")


def tangent_for(result: Any) -> Any:
    """One of the form that AOTAutograd expects."""
    tangent = torch.ones_like(result)
    coerce = getattr(tangent, "__coerce_tangent_metadata__", None)
    return coerce() if coerce else tangent


def as_coerced(tangents: list[Any], expected: list[Any], plain: list[Any]) -> list[Any]:
    """AOTAutograd brings a backward's tangents into the form that it expects, which may take a
    collective. `expected` has one in that form for each wrapper, and `plain` all their parts then.
    """
    forms = [own if form is None else form for own, form in zip(tangents, expected, strict=True)]
    if layout(forms) == layout(tangents):
        return tangents
    parts = tensors.parts(*forms)
    if [part.shape for part in parts] != [each.shape for each in plain]:
        return tangents
    replaced = dict(zip(map(id, parts), plain, strict=True))
    return [tensors.rewrapped(form, replaced) for form in forms]
