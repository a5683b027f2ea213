"""Runs a Triton kernel in each configuration that its autotuner might have chosen."""

import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from .. import internals, tensors
from . import parse, triton_build
from .code import Code
from .observation import Observation
from .parse import Kernel
from .twin import Before, Launch

# By autotuner, its candidates; and the kernel as it is built for each, by that one's description.
_configs: Any = weakref.WeakKeyDictionary()
_variants: Any = weakref.WeakKeyDictionary()


def describe(config: Any) -> str:
    named = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    return " ".join(f"{name}={value}" for name, value in sorted(named.items()))


def _before_any_choice(kernel: Kernel) -> list[Any]:
    """An autotuner forgets its candidates, and gets only the winner from a warm cache."""

    def uncached(_real: Any, configs: list[Any], *_args: Any, **_kwargs: Any) -> Any:
        return configs, None, {}

    with internals.wrap("heuristics.check_autotune_cache", uncached):
        module = triton_build.load(kernel.source)
    return list(module[parse.triton_function(kernel.source).name].configs)


def _configs_of(kernel: Kernel, autotuner: Any) -> list[Any]:
    """The chosen one first. Call this after a launch."""
    if autotuner not in _configs:
        built = (result.config for result in autotuner.compile_results)
        _configs[autotuner] = [*_before_any_choice(kernel), *built]
    every = (triton_build.chosen_config(autotuner), *_configs[autotuner])
    return [*{describe(config): config for config in every}.values()]


@dataclass(eq=False)
class Group:
    """Candidates that write the same bits."""

    configs: list[Any]
    written: list[Any]
    buffers: list[Observation]
    # Runs the twin in the first of them, and gives what its taps show.
    taps: Callable[[], list[Observation]]


class Candidates:
    """For one launch that has run. `before` are its arguments as they were."""

    def __init__(
        self, code: Code, index: int, real: Launch, before: Before, symbols: dict[str, Any]
    ) -> None:
        self.code = code
        self.index = index
        self.kernel = code.launches[index]
        self.real = real
        self.before = before
        self.symbols = symbols

    def _run(self, config: Any) -> list[Any] | None:
        """None for one that needs more of a GPU than there is, which the autotuner drops too."""
        variants = _variants.setdefault(self.real.binding, {})
        if (name := describe(config)) not in variants:
            lines = self.kernel.source.split("\n")
            variants[name] = triton_build.Variant(self.real.binding, config, lines, ())
        copies = self.before.copies()
        try:
            variants[name].run(copies, (), self.real.kwargs)
        except internals.get("heuristics.NoTritonConfigsError"):
            return None
        return copies

    def _buffers(self, copies: list[Any]) -> list[Observation]:
        scope = self.code.wrapper.scope_after(self.index, copies, self.symbols)
        boundaries = (b for b, at in self.code.wrapper.boundaries.items() if at == self.index)
        stored = (each for boundary in boundaries for each in self.code.stored_at(boundary))
        found = ((each.value, each.find(scope, self.symbols)) for each in stored)
        return [
            Observation(v, self.index, data, stored=True) for v, data in found if data is not None
        ]

    def _taps(self, config: Any, written: list[Any]) -> list[Observation]:
        twin = self.code.twins.get(self.index)
        if twin is None:
            return []
        copies = self.before.copies()
        launch = Launch(self.real.binding, self.real.args, self.real.kwargs, config)
        observations, _ = twin.observe(self.index, launch, copies, self.symbols, twin.slots)
        return observations if all(map(torch.equal, written, self._written(copies))) else []

    def _written(self, copies: list[Any]) -> list[Any]:
        return [tensors.flat(copies[at], torch.uint8) for at in self.kernel.written()]

    def groups(self) -> list[Group]:
        """The chosen one's first; none if the autotuner had no choice."""
        groups: list[Group] = []
        configs = _configs_of(self.kernel, self.real.binding)
        for config in configs if len(configs) > 1 else ():
            if (copies := self._run(config)) is None:
                continue
            written = self._written(copies)
            if same := next((g for g in groups if all(map(torch.equal, g.written, written))), None):
                same.configs.append(config)
            else:
                taps = functools.partial(self._taps, config, written)
                groups.append(Group([config], written, self._buffers(copies), taps))
        return groups
