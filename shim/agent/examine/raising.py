"""Finds out whose doing an exception is, and whether eager raises one too."""

import os

import torch

from .. import budget, channel, native, protocol
from ..channel import UnsupportedError
from ..guest import signals, tracebacks
from ..reference.eager_run import Backward, PlainEager
from ..reference.real_results import RaisedAgainError
from . import later_calls

_TORCH = os.path.dirname(torch.__file__) + os.sep
# They follow from what the script did between the forward and the backward.
_ABOUT_SAVED_TENSORS = ("modified by an inplace operation", "through the graph a second time")


def _files(error: BaseException) -> list[str]:
    return [entry.tb_frame.f_code.co_filename for entry in tracebacks.entries(error)]


def chain(error: BaseException) -> list[BaseException]:
    """An exception, and those that it was raised from."""
    errors = [error]
    while (inner := errors[-1].__cause__ or errors[-1].__context__) and inner not in errors:
        errors.append(inner)
    return errors


def is_interruption(error: BaseException) -> bool:
    """The virtual GPU's refusal is one too, and has an open entry of its own."""
    return not isinstance(error, Exception) or any(
        signals.raised_by_handler(each) or channel.UNMODELLED in channel.describe(each)
        for each in chain(error)
    )


def is_cut_short(error: BaseException) -> bool:
    """Checkpointing ends a call with an exception once it has what it needs."""
    return is_interruption(error) or type(error).__module__ == "torch.utils.checkpoint"


def is_scripts(error: BaseException) -> bool:
    """Its signal handlers, its hooks on saved tensors and checkpointing all cut a call short."""
    if is_interruption(error):
        return True
    files = [file for file in _files(error) if not tracebacks.is_agents(file)]
    if any(file.startswith(f"{_TORCH}_inductor") for file in files):
        return False
    return any(
        file.endswith("/checkpoint.py") or not file.startswith((_TORCH, "<")) for file in files
    )


def _is_an_ops_refusal(error: Exception) -> bool:
    if isinstance(error, UnsupportedError):
        return isinstance(error, RaisedAgainError)
    return _files(error)[-1].startswith(_TORCH) and not budget.is_shortage(error)


def show(
    error: BaseException,
    place: protocol.Place,
    plain: PlainEager,
    given: Backward | None,
    *,
    compiling: bool,
) -> None:
    """`plain` has the same inputs, and has not run."""
    # Dynamo and Inductor wrap what the compiler raised.
    inner = getattr(error, "inner_exception", error)
    raised = channel.describe(inner)
    eager, eager_raised = plain.run, False
    try:
        if any(words in str(error) for words in _ABOUT_SAVED_TENSORS):
            raise UnsupportedError("whether eager needs those saved tensors too is not known")
        plain.forward(pure=False)
        if given:
            plain.backward(given, pure=False)
        if not all(custom.match for custom in eager.custom_calls):
            raise UnsupportedError("eager would have to run a custom op to tell if it does too")
    except Exception as own:
        if not _is_an_ops_refusal(own) or not all(c.match for c in eager.custom_calls):
            raise UnsupportedError(f"it raised {raised}; {channel.explain(own)}") from own
        eager_raised = True
    with native.describing() as describe:
        message = protocol.Raised(
            *place.parts(),
            exception=raised,
            compiling=compiling or any("_inductor/compile_fx" in file for file in _files(error)),
            eager_raised=eager_raised,
            arguments=[
                protocol.TensorPair(*map(describe, pair)) for pair in later_calls.arguments(eager)
            ],
        )
        channel.ask(message)
