"""Builds and launches an edited Triton kernel just as Inductor does the real one.

Triton's own launcher would specialise it on other facts about its arguments, and so could give it
other vector widths and another order of summation.
"""

import ast
import copy
import os
from collections.abc import Sequence
from typing import Any

import torch

from .. import internals
from . import parse

# Each of these would try other configurations, or save the kernel under the real one's name.
_NO_TUNING = dict.fromkeys(
    ("coordinate_descent_tuning", "dynamic_scale_rblock", "incremental_autotune", "store_cubin"),
    False,
)


def chosen_config(autotuner: Any) -> Any:
    """Call this after a launch. The interpreter makes no launchers, and takes the first."""
    return autotuner.launchers[0].config if autotuner.launchers else autotuner.configs[0]


def load(source: str, **names: Any) -> dict[str, Any]:
    """Triton reads a function's source from its file."""
    _, path = internals.get("write_to_cache")(source, "py")
    # A kernel that lay in its wrapper's module uses these two of that module's names.
    names.update(os=os, cache_dir=internals.get("cache_dir"))
    module = {"__name__": "diverge_variant", "__file__": path, **names}
    exec(compile(source, path, "exec", dont_inherit=True), module)
    return module


def _with_parameters(function: ast.FunctionDef, at: int, extras: Sequence[str]) -> str:
    arguments = copy.deepcopy(function.args)
    arguments.args[at:at] = map(ast.arg, extras)
    return f"def {function.name}({ast.unparse(arguments)}):"


class Variant:
    """`lines` has an item for each line of the real source. `extras` name more int64 tensors."""

    def __init__(self, real: Any, config: Any, lines: list[str], extras: Sequence[str]) -> None:
        from . import in_triton  # noqa: PLC0415 (it imports Triton)

        # Inductor does this before its own builds, of which a warm cache leaves none.
        internals.get("compile_tasks")._set_triton_ptxas_path()
        self.config = config
        lines = list(lines)
        function = parse.triton_function("\n".join(lines))
        # Hints about arguments go by position, so the new ones follow all that may have any.
        self.position = sum(argument.annotation is None for argument in function.args.args)
        heuristic = function.decorator_list[0]
        for line in range(heuristic.lineno - 1, heuristic.end_lineno or 0):
            lines[line] = ""
        if extras:
            lines[function.lineno - 1] = _with_parameters(function, self.position, extras)
        signature = list(real.triton_meta["signature"].items())
        signature[self.position : self.position] = [(name, "*i64") for name in extras]
        module = load("\n".join(lines), diverge=in_triton)
        self.path: str = module["__file__"]
        self.name = function.name
        self.autotuner = internals.get("Autotuner")(
            module[function.name],
            triton_meta={
                **real.triton_meta,
                "signature": dict(signature),
                "device": real.device_props,
            },
            configs=[copy.deepcopy(config)],
            save_cache_hook=None,
            mutated_arg_names=[],
            optimize_mem=False,
            heuristic_type=real.heuristic_type,
            size_hints=real.size_hints,
            inductor_meta={**real.inductor_meta, **_NO_TUNING},
        )

    def run(self, args: Sequence[Any], extras: Sequence[Any], kwargs: dict[str, Any]) -> None:
        """The wrapper's own choice of the current device may have ended by now."""
        properties = self.autotuner.device_props
        with torch.cuda.device(properties.index if properties.type == "cuda" else -1):
            self.autotuner.run(*args[: self.position], *extras, *args[self.position :], **kwargs)
