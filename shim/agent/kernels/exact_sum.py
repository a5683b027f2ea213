"""Runs a graph's kernels again, with the terms of one sum cut so that any order adds them exactly.

Each term is cut to a multiple of a power of two, the *quantum*, which is so large that every
partial sum fits the accumulator. Whatever error is left is no rounding.
"""

import functools
import math
from concurrent.futures import Executor
from typing import Any

import torch

from ..channel import UnsupportedError
from ..reference.sandbox import Sandbox
from ..shadow.plan import QUANTUM, Value
from .code import Code
from .twin import Launch, Twin

# It cuts every term to zero.
HUGE_EXPONENT = 200


def exponent_for(magnitude: float, dtype: Any) -> int:
    """The quantum's, for terms whose sizes add up to `magnitude`."""
    if not 0 < magnitude < math.inf:
        raise UnsupportedError("its terms are all zero, or not finite")
    accumulator = torch.finfo(torch.float64 if dtype == torch.float64 else torch.float32)
    return math.frexp(magnitude * accumulator.eps / 2)[1]


def cut(terms: Any, exponent: int) -> Any:
    """As the kernels do it."""
    return (terms * 2.0**-exponent).trunc() * 2.0**exponent


class _Found(Exception):
    def __init__(self, data: Any) -> None:
        self.data = data


class ExactSum:
    """A Listener. Twins run in place of real kernels to cut the terms, and to see the sum."""

    def __init__(
        self, code: Code, value: Value, symbols: dict[str, Any], sandbox: Sandbox, workers: Executor
    ) -> None:
        self.code = code
        self.value = value
        self.symbols = symbols
        self.sandbox = sandbox
        self.twins = {
            index: twin
            for index, twin in code.twins.items()
            if any(slot.value is value for slot in twin.slots)
        }
        if value not in code.summing:
            raise UnsupportedError("the place where its terms are added was not found")
        index, cutting = code.summing[value]
        self.twins[index] = cutting()
        for twin in self.twins.values():
            twin.start_building(workers)

    def run(self, function: str, inputs: list[Any], exponent: int) -> Any:
        self.symbols = {**self.symbols, QUANTUM: exponent}
        try:
            self.code.wrapper.relaunch(self, function, inputs)
        except _Found as found:
            return found.data
        raise UnsupportedError("the sum was not seen")

    def launch(self, index: int, function: Any, scope: dict[str, Any]) -> Any:
        scope.clear()
        if self.code.launches[index].kind in ("library", "subgraph"):
            return self.sandbox.around(function)
        twin = self.twins.get(index)
        return functools.partial(self._run_twin, twin, index) if twin else function

    def _run_twin(self, twin: Twin, index: int, *args: Any, **kwargs: Any) -> None:
        launch = Launch(self.code.wrapper.binding(twin.kernel), args, kwargs)
        slots = [slot for slot in twin.slots if slot.value is self.value]
        for seen in twin.observe(index, launch, list(args), self.symbols, slots)[0]:
            if seen.seen is None:
                raise _Found(seen.data)

    def boundary(self, index: int, scope: dict[str, Any]) -> None:
        for stored in self.code.stored_at(index):
            if (
                stored.value is self.value
                and (data := stored.find(scope, self.symbols)) is not None
            ):
                raise _Found(data)
        scope.clear()
