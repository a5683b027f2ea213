"""Stands between torch.compile's wrapper and the user's function, at each compiled call.

Dynamo leaves the frames of a file with this name out of the stacks that it prints.
"""

import functools
import sys
import types
from collections.abc import Callable
from typing import Any

from .. import internals
from ..guest import hooking, tracebacks

# Takes the stand-in, the function, its arguments, Dynamo's callback and the wrapper's frame.
# Returns what to tell of the result or the exception, and whether Dynamo is to be on.
Begin = Callable[..., tuple[Callable[[Any, BaseException | None], None] | None, bool]]


def _between(function: Callable[..., Any], begin: Begin) -> Callable[..., Any]:
    set_eval_frame = internals.get("set_eval_frame")

    def call(*args: Any, **kwargs: Any) -> Any:
        # The wrapper that called this puts its own callback back.
        callback = set_eval_frame(None)
        try:
            end, compiles = begin(call, function, args, kwargs, callback, sys._getframe(1))
            try:
                set_eval_frame(callback if compiles else None)
                result = function(*args, **kwargs)
            except BaseException as error:
                set_eval_frame(None)
                if end:
                    end(None, error)
                raise
            set_eval_frame(None)
            if end:
                end(result, None)
        except BaseException as error:
            tracebacks.hide_agent(error)
            raise
        return result

    internals.get("skip_code")(call.__code__)
    return call


def _wrap(begin: Begin, real: hooking.Real, context: Any, function: Any) -> Any:
    """The script gets a function with PyTorch's own code, by which Dynamo knows its wrappers."""
    wrapper = real(context, function)
    code = getattr(wrapper, "__code__", None)
    if not code or code.co_name != "compile_wrapper" or context.export:
        return wrapper
    cells = dict(zip(code.co_freevars, wrapper.__closure__, strict=True))
    cells["fn"] = types.CellType(_between(cells["fn"].cell_contents, begin))
    own = types.FunctionType(code, wrapper.__globals__, closure=tuple(cells.values()))
    functools.update_wrapper(own, wrapper)
    vars(own).update(vars(wrapper))
    if "_torchdynamo_wrapper_id" in vars(own):
        vars(own)["_torchdynamo_wrapper_id"] = id(own)
    return own


def install(begin: Begin) -> None:
    hooking.install_private("DynamoContext.__call__", functools.partial(_wrap, begin))
