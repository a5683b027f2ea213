"""Stands in for kernels that are called from C++, as with cpp_wrapper and AOTInductor.

The shadow has a Python wrapper, and that is built and examined in their place. It is believed only
for a call in which it gives the same bits.
"""

from typing import Any

from .. import internals, tensors
from ..reference.real_results import Matcher, same_bits
from ..reference.sandbox import Sandbox
from ..shadow.plan import LISTENER, Plan
from . import triton_build
from .code import Code
from .relaunch import Run


def build(plan: Plan) -> Code:
    lines = plan.source.split("\n")
    text = "\n".join(line for line in lines if not line.lstrip().startswith(LISTENER))
    with internals.get("inductor_config").patch(plan.build_options):
        module = triton_build.load(text, **plan.attributes)
    return Code(module["call"], text, plan)


class _Listener:
    """Notes the bodies that are run, as a real pass does."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.sandbox = Sandbox(run.settings.random, Matcher(run.calls), repeats=True)

    def launch(self, index: int, function: Any, scope: dict[str, Any]) -> Any:
        scope.clear()
        kernel = self.run.code.launches[index]
        if index in self.run.code.sites:
            self.run.note_body(index)
            return lambda args: self.run.code.wrapper.relaunch(self, kernel.name, args)
        return self.sandbox.around(function) if kernel.kind in ("library", "subgraph") else function

    def boundary(self, _index: int, scope: dict[str, Any]) -> None:
        scope.clear()


def is_believed(run: Run) -> bool:
    assert run.real is not None
    inputs = run.inputs_to_relaunch()
    with run.settings.applied():
        outputs = run.code.wrapper.relaunch(_Listener(run), "call", list(inputs))
    own = tensors.tensors_in((outputs, [inputs[at] for at in run.written()]))
    return len(own) == len(run.real) and all(map(same_bits, own, run.real))
