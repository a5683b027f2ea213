"""Taps in a combined kernel whose parts share one body, as PyTorch 2.16's foreach kernels do.

Parts share a body only if their lines are equal, so their taps are taken out for that test. All the
taps then go into the one body, each masked by the pointers that its own part is given.
"""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

from .tap_text import MARK, with_mask


def _part_taps(kernel: Any, number: int, lines: list[str], shared: Any) -> list[tuple[int, str]]:
    """Each with the count of the body's own lines before it."""
    arguments = shared.args_by_subkernel[number]
    names = kernel._body_name_replacements(
        kernel.sub_kernels[0], kernel.sub_kernels[number], arguments
    )
    pairs = zip(shared.placeholder_names, arguments, strict=True)
    is_own = " & ".join(f"({held}.to(tl.int64) == {own}.to(tl.int64))" for held, own in pairs)
    taps: list[tuple[int, str]] = []
    for before, (at, line) in enumerate((at, t) for at, t in enumerate(lines) if MARK in t):
        # A cut would change every part's terms.
        if "diverge.cut(" not in line:
            renamed = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), line)
            taps.append((at - before, with_mask(renamed, is_own)))
    return taps


def share(original: Callable[..., Any], kernel: Any, parts: list[Any], *args: Any) -> Any:
    """Stands in for the test, which gives the shared body or None."""
    tapped = [kernel._plain_lines(part.body) for part in parts]
    if None in tapped:
        return None
    bare = [dataclasses.replace(part, body=type(part.body)()) for part in parts]
    for part, lines in zip(bare, tapped, strict=True):
        part.body._lines = [line for line in lines if MARK not in line]
    if shared := original(kernel, bare, *args):
        taps = [
            tap for n, lines in enumerate(tapped) for tap in _part_taps(kernel, n, lines, shared)
        ]
        for at, line in sorted(taps, reverse=True):
            shared.body._lines.insert(at, line)
    return shared
