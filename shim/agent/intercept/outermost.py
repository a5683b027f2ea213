"""Follows each outermost call of a compiled function, and has some compared with Python."""

import functools
import inspect
import os
import threading
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from .. import channel, ledger, places, protocol
from ..examine import raising
from ..guest import hooking
from ..uncompiled import comparison, graphs
from ..uncompiled.comparison import Comparison, Debt
from ..uncompiled.graphs import Graph
from ..uncompiled.runs import Call
from ..uncompiled.schedule import Function, Site
from . import bypasses, occasions, phases

# They compile in order to run eagerly.
_INTERNAL = ("torch._higher_order_ops", "torch.nn.attention", "torch._dynamo.compiled_autograd")
# By the stand-in of each.
_functions: weakref.WeakKeyDictionary[Any, Function] = weakref.WeakKeyDictionary()
_sites: dict[Any, Site] = {}


class _Thread(threading.local):
    # The call in progress, as a later one would name it.
    call: protocol.Earlier | None = None
    comparison: Comparison | None = None
    # The user has left it out, it is PyTorch's own, or its function has a fault already.
    left_out = False


_thread = _Thread()
# A call that the script forks in stays the parent's to compare.
os.register_at_fork(after_in_child=lambda: vars(_thread).clear())


def current() -> protocol.Earlier | None:
    return _thread.call


def owe(debt: Debt) -> None:
    """Opens an entry in the ledger, which this call's comparison may close."""
    if _thread.comparison:
        _thread.comparison.owe(debt)
    elif not _thread.left_out or debt.is_compilers:
        why = f"{debt.why}, and this call was not compared with your own Python"
        bypasses.note(debt.what, why, debt.remedy)


def run_graph(graph: Graph, run: Callable[[], Any]) -> Any:
    own = _thread.comparison
    _note_graph(graph)
    earlier = own.place if own else None
    result = run()
    if own and graph.backend == "other":
        own.has_pieces |= own.place is not earlier
    return result


def _note_graph(graph: Graph) -> None:
    if _thread.comparison and graph not in _thread.comparison.used:
        _thread.comparison.used.append(graph)
    if graph.backend == "other":
        what = f"a graph that the backend {graph.backend_name} compiled"
        why = "diverge looks only inside Inductor's"
        owe(Debt(what, why, bypasses.USE_INDUCTOR))


def note_place(place: protocol.Place) -> None:
    if _thread.comparison:
        _thread.comparison.place = place
    elif not _thread.call and place.call == 1:
        why = "it is not made through torch.compile's own wrapper, as with aot_compile"
        channel.note_unchecked(comparison.WHAT, why, protocol.Where(place.graph))


def _site(function: Any, callback: Any, where: protocol.Where) -> Site:
    inner = inspect.unwrap(function) if inspect.isfunction(function) else function
    owner = type(getattr(inner, "__self__", inner))
    key = where.file, where.line, getattr(inner, "__code__", None), owner
    return _sites.setdefault((*key, bypasses.backend_name(callback)), Site())


def _is_pytorchs_own(wrapper: FrameType) -> bool:
    caller = wrapper.f_back.f_globals.get("__name__", "") if wrapper.f_back else ""
    return str(caller).startswith(_INTERNAL)


def _begin(stand_in: Any, call: Call, wrapper: FrameType) -> None:
    where = places.caller(wrapper)
    site = _site(call.function, call.callback, where)
    site.calls += 1
    _thread.call = protocol.Earlier(where.file, where.line, site.calls)
    function = _functions.setdefault(stand_in, Function())
    is_wanted = ledger.is_chosen(site.calls) and not function.is_faulty
    _thread.left_out = _is_pytorchs_own(wrapper) or not is_wanted
    in_backward = torch._C._current_graph_task_id() >= 0
    if _thread.left_out or in_backward or site.is_given_up() or phases.is_examining():
        return
    if ledger.chosen or site.take_turn():
        with channel.attempting(comparison.WHAT, where):
            _thread.comparison = Comparison(
                call, function, site, _thread.call, occasions.current(site.calls)
            )
    elif not site.told_of_skipping:
        site.told_of_skipping = True
        why = "in a long run, only some are"
        channel.note_unchecked("some later calls against your own Python", why, where)


def _end(call: Call, result: Any, error: BaseException | None) -> None:
    own, _thread.comparison = _thread.comparison, None
    try:
        if own and error and raising.is_cut_short(error):
            own.close()
            own.withdraw()
        elif own:
            own.finish(call, result, error)
    finally:
        _thread.call, _thread.left_out = None, False


def _quietly(work: Callable[..., None], *args: Any) -> None:
    hooking.visit(lambda: None, lambda _real: work(*args))


def begin(
    stand_in: Any, function: Any, args: Any, kwargs: Any, callback: Any, wrapper: FrameType
) -> tuple[Callable[[Any, BaseException | None], None] | None, bool]:
    """As eval_frame.py calls it."""
    if graphs.thread.code or _thread.call or callback is None:
        return None, graphs.thread.code != "uncompiled" or _is_pytorchs_own(wrapper)
    call = Call(function, args, kwargs, callback)
    end = functools.partial(_quietly, _end, call)
    try:
        _quietly(_begin, stand_in, call, wrapper)
    except BaseException as error:
        # A signal handler that had to wait has raised it.
        end(None, error)
        raise
    return end, True
