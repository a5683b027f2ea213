"""The real results of ops that must not run again: custom ops, collectives and draws.

They are recorded as the script's own call makes them, and given to whatever repeats that call. A
given result would hide a wrong argument, so the arguments are compared like outputs.
"""

import functools
import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import torch

from .. import channel, internals, operators, tensors
from ..channel import UnsupportedError
from ..guest import devices, generators, hooking, isolation
from ..guest.modes import Mode

_SAMPLES = 256
# Two tensors that are nearer than this, relative to their size, may be the same argument.
_NEAR = 0.05


def _leaves(target: Any, args: Any, kwargs: Any) -> list[Any]:
    named = operators.bound(target, args, kwargs)
    if operators.is_collective(target):
        named.pop("out", None)
    leaves: list[Any] = internals.get("leaves")([*named.values()])
    return leaves


def tensor_arguments(target: Any, args: Any, kwargs: Any) -> list[Any]:
    return [leaf for leaf in _leaves(target, args, kwargs) if isinstance(leaf, torch.Tensor)]


def signature(target: Any, args: Any, kwargs: Any) -> str:
    """Equal for two calls that differ at most in the values of their tensors."""

    def spelled(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return leaf.dtype, tuple(leaf.shape)
        if isinstance(leaf, float) and leaf.is_integer():
            return int(leaf)
        plain = isinstance(leaf, int | float | complex | str | torch.dtype)
        return leaf if plain else getattr(leaf, "group_name", leaf is None)

    # Inductor makes a collective work in place, or write to a buffer of its choice.
    name = operators.op_name(target).removesuffix("_out")
    return repr(
        (
            name if operators.is_collective(target) else target,
            [*map(spelled, _leaves(target, args, kwargs))],
        )
    )


def _sample(tensor: Any) -> Any:
    flat = tensor.detach().reshape(-1)
    some = flat[:: 1 + len(flat) // _SAMPLES].cpu()
    return (
        (some.abs() if some.is_complex() else some).double().nan_to_num(0, 0, 0).clamp(-1e99, 1e99)
    )


def same_bits(one: Any, other: Any) -> bool:
    def bits(tensor: Any) -> Any:
        row = tensor.detach().resolve_conj().resolve_neg().reshape(-1)
        return row.new_empty(len(row)).copy_(row).view(torch.uint8)

    return one.shape == other.shape and bool(torch.equal(bits(one), bits(other)))


@dataclass(frozen=True)
class _Alias:
    """A result that is a view of an argument."""

    argument: int
    sizes: Any
    strides: Any
    offset: int


@dataclass(eq=False)
class OpCall:
    """One real call of an op. Its tensors are numbered as tensor_arguments() lists them."""

    target: Any
    signature: str
    # Copies from before the call; none for a draw.
    arguments: list[Any]
    # What the arguments that it declares as written held afterwards.
    written: dict[int, Any] = field(default_factory=dict)
    result: Any = None
    raised: str | None = None
    # The name of an argument that it wrote to without declaring that.
    undeclared: str | None = None
    # For a custom op: all its arguments by name, with those copies for the tensors.
    named: dict[str, Any] | None = None
    # For a draw: generators.default_state() just before it.
    state: list[Any] = field(default_factory=list)

    @functools.cached_property
    def samples(self) -> dict[int, Any]:
        """An argument that is written may start out uninitialised."""
        read = [at for at in range(len(self.arguments)) if at not in self.written]
        return {at: _sample(self.arguments[at]) for at in read or range(len(self.arguments))}

    def distance(self, samples: list[Any]) -> float:
        gaps = (
            (own - samples[at]).norm() / (own.norm() + math.ulp(0))
            for at, own in self.samples.items()
        )
        return float(max(gaps, default=0))

    def viewed_arguments(self) -> list[str]:
        """The names of those that a result is a view of, and that are not declared as written."""
        results = internals.get("leaves")(self.result)
        viewed = {leaf.argument for leaf in results if isinstance(leaf, _Alias)} - {*self.written}
        return [
            name
            for name, value in (self.named or {}).items()
            if any(
                self.arguments[at] is each for at in viewed for each in tensors.tensors_in(value)
            )
        ]

    def give(self, operands: list[Any]) -> Any:
        """Does to these arguments what the op did to its own, and returns what it returned."""
        if self.raised:
            raise RaisedAgainError(self.raised)
        for at, after in self.written.items():
            operands[at].detach().copy_(after)
        leaves, structure = internals.get("flatten")(self.result)
        leaves = tensors.Copier().copy(leaves)
        for at, leaf in enumerate(leaves):
            if isinstance(leaf, _Alias):
                base = operands[leaf.argument]
                offset = base.storage_offset() + leaf.offset
                whole = (leaf.sizes, leaf.offset) == (
                    base.shape,
                    0,
                ) and leaf.argument in self.written
                leaves[at] = base if whole else base.as_strided(leaf.sizes, leaf.strides, offset)
        return structure.unflatten(leaves)


class RaisedAgainError(UnsupportedError):
    """A reference has come to a custom op that raised in the script's own call."""


def _kept(result: Any, operands: list[Any]) -> Any:
    leaves, structure = internals.get("flatten")(result)
    owners = {tensors.storage_id(t): at for at, t in reversed([*enumerate(operands)])}
    for at, leaf in enumerate(leaves):
        if tensors.is_plain(leaf) and (owner := owners.get(tensors.storage_id(leaf))) is not None:
            offset = leaf.storage_offset() - operands[owner].storage_offset()
            leaves[at] = _Alias(owner, leaf.shape, leaf.stride(), offset)
    return structure.unflatten(tensors.Copier().copy(leaves))


class Recording(Mode):
    """Notes the calls of one real pass. As a mode, it serves where launches cannot be heard."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[OpCall] = []
        # The collectives that have not been waited for, each with the tensors that it will fill.
        self.pending: list[tuple[OpCall, Any]] = []
        # This thread's dispatch keys, as they would be without the mode.
        self.keys: tuple[Any, ...] = ()

    def __enter__(self) -> Any:
        self.keys = (
            torch._C._dispatch_tls_local_include_set(),
            torch._C._dispatch_tls_local_exclude_set(),
        )
        return super().__enter__()

    def _hook_for(self, target: Any) -> Any:
        if not isinstance(target, internals.get("OperatorBase")) or devices.is_recording():
            return None
        hooks = (
            (operators.is_custom, self._custom),
            (operators.is_collective, self._collective),
            (operators.is_wait, self._wait),
            (operators.may_draw, self._draw),
        )
        return next((hook for applies, hook in hooks if applies(target)), None)

    def recorded(self, target: Any) -> Any:
        """What to call in place of a function that generated code is about to call."""
        if isinstance(target, internals.get("OpOverloadPacket")):
            overloads = (getattr(target, name) for name in target.overloads())
            return self.around(target) if any(map(self._hook_for, overloads)) else target
        hook = self._hook_for(target)
        return functools.partial(hooking.visit, target, hook) if hook else target

    def run(self, target: Any, args: Any, kwargs: Any) -> Any:
        return hooking.visit(target, self._dispatched, *args, **kwargs)

    def _dispatched(self, real: hooking.Real, /, *args: Any, **kwargs: Any) -> Any:
        if (hook := self._hook_for(real.function)) != self._custom:
            return hook(real, *args, **kwargs) if hook else real(*args, **kwargs)
        # A mode runs with autocast and conjugation turned off, which the op's own code may need.
        with torch._C._ForceDispatchKeyGuard(*self.keys):
            return self._custom(real, *args, **kwargs)

    def _note_outcome(self, call: OpCall, result: Any, args: Any, kwargs: Any) -> None:
        operands = tensor_arguments(call.target, args, kwargs)
        # One tensor may be passed twice, so the arguments are told apart by their numbers.
        numbers = itertools.count()
        named = operators.bound(call.target, args, kwargs)
        numbered = internals.get("map_leaves")(torch.Tensor, lambda _: next(numbers), named)
        written = {
            at: operands[at] for at in operators.written_arguments(call.target, (), numbered)
        }
        call.written = {at: tensor.detach().clone() for at, tensor in written.items()}
        call.result = _kept(result, operands)
        storages = set(map(tensors.storage_id, written.values()))
        for name, value in numbered.items() if call.arguments else ():
            pairs = zip(*map(internals.get("leaves"), (named[name], value)), strict=True)
            for after, at in pairs:
                is_read = (
                    isinstance(after, torch.Tensor) and tensors.storage_id(after) not in storages
                )
                if is_read and not same_bits(call.arguments[at], after):
                    call.undeclared = name

    def _custom(self, real: hooking.Real, /, *args: Any, **kwargs: Any) -> Any:
        target = real.function
        with isolation.copying():
            operands = tensor_arguments(target, args, kwargs)
            before = isolation.keeping(lambda: tensors.Copier().copy(operands))
            call = OpCall(target, signature(target, args, kwargs), before)
            copies = iter(before)
            named = operators.bound(target, args, kwargs)
            call.named = internals.get("map_leaves")(torch.Tensor, lambda _: next(copies), named)
        try:
            with channel.lock.released():
                result = real(*args, **kwargs)
        except Exception as error:
            call.raised = channel.describe(error)
            self.calls.append(call)
            raise
        isolation.keeping(lambda: self._note_outcome(call, result, args, kwargs))
        self.calls.append(call)
        return result

    def _collective(self, real: hooking.Real, /, *args: Any, **kwargs: Any) -> Any:
        """Waiting for its result here would hide a wait that the compiled code lacks."""
        target: Any = real.function
        before = isolation.keeping(
            lambda: tensors.Copier().copy(tensor_arguments(target, args, kwargs))
        )
        call = OpCall(target, signature(target, args, kwargs), before)
        result = real(*args, **kwargs)
        self.pending.append((call, result))
        if target.namespace == "_dtensor":
            self._note_arrived(tensors.tensors_in(result))
        return result

    def _wait(self, real: hooking.Real, /, *args: Any, **kwargs: Any) -> Any:
        with channel.lock.released():
            result = real(*args, **kwargs)
        self._note_arrived(tensors.tensors_in(args))
        return result

    def _note_arrived(self, awaited: list[Any]) -> None:
        """The results of one collective all arrive together."""
        storages = set(map(tensors.storage_id, awaited))
        for call, result in list(self.pending):
            if not storages.isdisjoint(map(tensors.storage_id, tensors.tensors_in(result))):
                call.result = isolation.keeping(functools.partial(_kept, result, []))
                self.calls.append(call)
        self.pending = [entry for entry in self.pending if entry[0].result is None]

    def _draw(self, real: hooking.Real, /, *args: Any, **kwargs: Any) -> Any:
        """Another thread may have drawn since the call began, so its state would not do."""
        target = real.function
        with isolation.copying():
            state = generators.default_state()
        result = real(*args, **kwargs)
        with isolation.copying():
            wraps = operators.is_higher_order(target)
            if wraps or not generators.same_state(state, generators.default_state()):
                call = OpCall(target, signature(target, args, kwargs), [], state=state)
                isolation.keeping(lambda: self._note_outcome(call, result, args, kwargs))
                self.calls.append(call)
        return result


@dataclass(eq=False)
class Match:
    """It is false once the call has turned out to be another's."""

    call: OpCall
    # False if it may be another call of the same op.
    certain: bool
    withdrawn: bool = False

    def __bool__(self) -> bool:
        return not self.withdrawn


class Matcher:
    """Finds the real call that a repeated one stands for. The compiler reorders and merges calls.

    `earlier` are calls of the forward, which a backward may compute again.
    """

    def __init__(self, calls: list[OpCall], earlier: list[OpCall] | None = None) -> None:
        self.unused = list(calls)
        self.used = list(earlier or ())
        # The matches that were made by order alone, as the arguments are unlike.
        self.guesses: dict[OpCall, Match] = {}

    def take(self, wanted: str, operands: list[Any]) -> Match | None:
        unused = [call for call in self.unused if call.signature == wanted]
        rivals = [*unused, *(c for c in self.used if c.signature == wanted and c.arguments)]
        samples = [*map(_sample, operands)] if rivals else []
        distances = {call: call.distance(samples) for call in rivals}
        if near := [call for call in rivals if distances[call] <= _NEAR]:
            match = Match(min(near, key=distances.__getitem__), certain=True)
            # The compiler dropped the op that took this call first, as its result is not used.
            if guess := self.guesses.pop(match.call, None):
                guess.withdrawn = True
        elif unused:
            match = self.guesses[unused[0]] = Match(unused[0], certain=len(rivals) == 1)
        else:
            return None
        if match.call in self.unused:
            self.unused.remove(match.call)
            self.used.append(match.call)
        return match
