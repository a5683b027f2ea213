"""A compiled graph's forward: save what it starts from, let it run, and hand over what it did.

The script always receives the outputs of the real pass.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import torch

from .. import channel, internals, ledger, places, protocol, tensors
from ..examine.examination import Examination
from ..examine.loan import Loan
from ..examine.outcome import Outcome
from ..guest import isolation
from ..guest.isolation import Settings
from ..reference import eager_run
from ..reference.eager_run import Inputs
from ..repro import options, recipe
from ..uncompiled import graphs
from . import backward, bypasses, occasions, outermost, phases, sharing
from .backward_calls import ObservedBackward
from .phases import UNWATCHED, Graph, Phase, examining


def signature_of(inputs: tuple[Any, ...]) -> str:
    with internals.get("no_function_modes")():
        return str(hash(tuple(t.shape for t in tensors.parts(*inputs) if tensors.is_plain(t))))


def inputs_of(graph: Graph, args: Iterable[Any]) -> tuple[Any, ...]:
    """As the graph's reference takes them."""
    unpacked = (arg if isinstance(arg, list | tuple) else [arg] for arg in args)
    return (*itertools.chain(*unpacked), *graph.state)


def place_of(graph: Graph, number: int) -> protocol.Place:
    """The forward of the call that this thread is in."""
    site = places.call_site()
    return protocol.Place(graph.number, number, False, site.file, site.line)


def begin(graph: Graph, place: protocol.Place, inputs: tuple[Any, ...]) -> Phase:
    return Phase(graph, place, signature_of(inputs), occasions.current(place.call))


def _large_weights(inputs: tuple[Any, ...]) -> set[int]:
    return {
        tensors.storage_id(value)
        for value in inputs
        if isinstance(value, torch.nn.Parameter) and tensors.is_large(value)
    }


def _show_recipe(graph: Graph, inputs: Inputs, place: protocol.Place) -> None:
    recipe.show(graph.module, inputs, graph.options or {}, place)


def save(forward: Phase, inputs: tuple[Any, ...]) -> Examination:
    """Copies the state that a call begins in. From here on, the examination owns the copies."""
    graph = forward.graph
    if graph.options is None:
        eager_run.refuse_transforms(graph.module)
    settings = Settings.current().plain() if graph.ahead_of_time else Settings.current()
    with isolation.aside():
        with channel.attempting("its settings", protocol.Where(graph.number)):
            graph.options = graph.options or options.describe(graph.patches)
        unwritten = sharing.read_only(graph, inputs)
        loan = Loan(sharing.to_lend(graph, [inputs[at] for at in unwritten]))
        forward.copier.shared = loan.storages.keys()
        forward.owed = tensors.gradient_bytes(inputs) * settings.grad
        tensors.claim_copies(inputs, loan.storages, forward.owed)
        copies = forward.copier.copy(inputs)
        forward.sources = tensors.weak_storages(inputs)
        saved = Inputs(
            copies,
            [getattr(value, "requires_grad", False) for value in inputs],
            [getattr(value, "grad_fn", None) is not None for value in inputs],
            settings,
            forward.recording.calls,
            frozenset(tensors.storage_id(copies[at]) for at in unwritten),
        )
    show_recipe = functools.partial(_show_recipe, graph, saved)
    return Examination(graph.module, graph.learnt, forward, saved, loan, show_recipe)


def _unwatched_backward(forward: protocol.Place) -> Callable[..., Any]:
    return functools.partial(phases.run_unwatched, dataclasses.replace(forward, backward=True))


def _skip(place: protocol.Place, compiled: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    first = internals.get("sequence_number")()
    result = phases.run_unwatched(place, compiled, *args)
    node, _ = backward.find_node(internals.get("leaves")(result), list(args), first)
    if node is not None:
        backward.intercept(node, _unwatched_backward(place))
    return result


def _is_rehearsal(args: tuple[Any, ...]) -> bool:
    """As it splits a graph for DDP, Dynamo calls each part with tensors that have no data."""
    tracing = internals.get("TracingContext").try_get() is not None
    return tracing and any(isinstance(arg, internals.get("FakeTensor")) for arg in args)


def observe(graph: Graph, compiled: Callable[..., Any], *args: Any) -> Any:
    if phases.is_examining() or _is_rehearsal(args):
        with phases.expecting(UNWATCHED):
            return compiled(*args)
    if graphs.thread.code:
        return graphs.run_eagerly(graph.module, *inputs_of(graph, args))
    if not channel.is_open():
        bypasses.note_unobserved()
        return compiled(*args)
    number = next(graph.calls)
    # A call that is not observed is spared the search for its line.
    unplaced = protocol.Place(graph.number, number, False, None, None)
    if not ledger.is_chosen(number):
        occasions.training_step(number)
        return _skip(unplaced, compiled, args)
    with channel.lock:
        inputs, place, examination = inputs_of(graph, args), place_of(graph, number), None
        if not graph.ahead_of_time:
            outermost.note_place(place)
        with channel.attempting("its results", place.where(), essential=True):
            phases.refuse_recording()
            forward, weights = begin(graph, place, inputs), _large_weights(inputs)
            if forward.treatment != "skip" or forward.traced:
                examination = save(forward, inputs)
        if examination is None:
            return _skip(unplaced, compiled, args)

        edges = [backward.edge_of(value) for value in inputs]
        first = internals.get("sequence_number")()
        try:
            with phases.expecting(forward):
                result = compiled(*args)
        except BaseException as error:
            with examining("its exception", place):
                examination.show_exception(error, place, None)
            raise

        outputs = internals.get("leaves")(result)
        node, seeds = backward.find_node(outputs, list(inputs), first)
        hook = _unwatched_backward(unplaced)
        with examining("its results", place):
            examination.finish_forward(Outcome(outputs, list(inputs)), list(seeds.values()))
            if node is not None and forward.treatment != "skip":
                receivers = backward.receivers(node, edges)
                observed = ObservedBackward(forward, examination, seeds, receivers, weights)
                if graph.backward_writes:
                    plain = (each for each in enumerate(inputs) if tensors.is_plain(each[1]))
                    observed.writable = {at: t for at, t in plain if not t.requires_grad}
                if len(seeds) > 1:
                    backward.before(node, observed.note_unused)
                hook = observed.run
        if node is not None:
            backward.intercept(node, hook)
        return result
