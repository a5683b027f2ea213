"""Runs ops for a reference, so that they touch nothing but their own tensors.

Draws come from generators of its own. A custom op or a collective does not run: it is given its
real result. Printing is dropped.
"""

import functools
import math
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from .. import budget, internals, operators, tensors
from ..channel import UnsupportedError
from ..guest import generators
from ..guest.generators import Generators
from ..guest.modes import Mode
from . import assertions, real_results
from .real_results import Match, Matcher


@dataclass(frozen=True)
class CustomCall:
    """A custom op or a collective that a reference came to."""

    target: Any
    signature: str
    # None if the compiled code made no such call, or has yet to.
    match: Match | None
    # Copies of the reference's own tensor arguments, if they are kept.
    arguments: list[Any]


def never_called(target: Any) -> UnsupportedError:
    if operators.is_collective(target):
        return UnsupportedError(
            f"eager calls {target}, and no collective of the compiled code was seen to match it",
            "If a pass merges or replaces collectives, turn that off to check the rest.",
        )
    return UnsupportedError(
        f"eager calls the custom op {target} and the compiled code made no such call, so there is"
        " no result to give the reference",
        "If the op changes something, declare that. If a lowering or a pass replaces it, turn that"
        " off to check the rest.",
    )


def _order(tensor: Any) -> tuple[list[int], bool]:
    long = [dim for dim, size in enumerate(tensor.shape) if size > 1]
    return sorted(long, key=tensor.stride), tensor.is_contiguous()


def _check_layouts(match: Match, tensors: list[Any]) -> None:
    """An op may depend on its arguments' strides, which comparing their values does not show."""
    target = match.call.target
    made_contiguous = getattr(torch.Tag, "needs_contiguous_strides", None) in target.tags
    if not made_contiguous and [*map(_order, match.call.arguments)] != [*map(_order, tensors)]:
        raise UnsupportedError(
            f"the custom op {target} gets other strides from the compiled code than in eager",
            "Register it with the tag needs_exact_strides.",
        )


def fake_result(target: Any, args: Any, kwargs: Any) -> Any:
    """What the op's fake kernel gives."""
    with internals.get("FakeTensorMode")(
        allow_non_fake_inputs=True, allow_fallback_kernels=False
    ) as mode:
        args, kwargs = internals.get("map_leaves")(torch.Tensor, mode.from_tensor, (args, kwargs))
        return target(*args, **kwargs)


def _placeholder(target: Any, args: Any, kwargs: Any) -> Any:
    """A result of the right form. It is NaN, where it can be."""
    device = generators.device_of(args, kwargs)

    def made(like: Any) -> Any:
        tensor = torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=device)
        tensors.flat(tensor).fill_(math.nan if like.is_floating_point() else 0)
        return tensor

    return internals.get("map_leaves")(torch.Tensor, made, fake_result(target, args, kwargs))


def _tensors(args: Any, kwargs: Any) -> Iterator[Any]:
    """Lazily, since most ops need no search."""
    yield from tensors.tensors_in((args, kwargs))


def _is_traced(args: Any, kwargs: Any) -> bool:
    """A higher-order op traces its own backward, on tensors that have no data."""
    return internals.get("active_fake_mode")() is not None or any(
        isinstance(leaf, internals.get("FakeTensor") | internals.get("FunctionalTensor"))
        for leaf in internals.get("leaves")((args, kwargs))
    )


def _may_have_effects(argument: Any) -> bool:
    if not isinstance(argument, internals.get("OpOverload")):
        return callable(argument)
    operators.refuse_effects(argument)
    prints = operators.op_name(argument) == "print"
    return prints or operators.is_given(argument) or operators.may_draw(argument)


class Sandbox(Mode):
    """`state` is as generators.default_state() gives it.

    With `repeats`, this is the compiled code again: it gets the real draws too, and a custom op
    that has no real result is an error. Otherwise such an op gives a placeholder.
    """

    def __init__(
        self, state: list[Any], matcher: Matcher, *, repeats: bool = False, keeps: bool = False
    ) -> None:
        super().__init__()
        self.generators = Generators(state)
        self.matcher = matcher
        self.repeats = repeats
        self.keeps = keeps
        # For eager's forward. Gradients have no strides that the compiler must keep.
        self.checks_layouts = False
        self.custom_calls: list[CustomCall] = []
        # Whether any op so far would have needed this mode.
        self.needed = False
        # The state that the last fused attention drew from.
        self.attention_state: list[Any] = []
        # The ids of the storages that are not its own, and so must not be written.
        self.shared: Container[int] = ()
        # In a call that has large tensors, the largest so far. The next may be as large.
        self.largest: tuple[int, Any] | None = None

    def _guard(self, target: Any, args: Any, kwargs: Any) -> None:
        written = operators.written_arguments(target, args, kwargs)
        if any(tensors.storage_id(t) in self.shared for t in filter(tensors.is_plain, written)):
            raise UnsupportedError(
                f"{target} changes an input that the compiler takes to be unchanged"
            )

    def _claim(self, args: Any) -> None:
        for tensor in filter(tensors.is_large, args):
            if self.largest is None or tensor.untyped_storage().nbytes() > self.largest[0]:
                self.largest = tensor.untyped_storage().nbytes(), tensor.device
        if self.largest:
            budget.claim(*self.largest)

    def run(self, target: Any, args: Any, kwargs: Any) -> Any:
        operators.refuse_effects(target)
        if self.shared:
            self._guard(target, args, kwargs)
        self._claim(args)
        if assertions.may_assert(target, (t.device for t in _tensors(args, kwargs))):
            self.needed = True
            assertions.try_on_host(target, args, kwargs)
        if operators.is_custom(target):
            handle = self._custom
        elif operators.is_collective(target):
            handle = self._collective
        elif operators.may_draw(target):
            handle = self._draw
        elif operators.op_name(target) == "print":
            self.needed = True
            return None
        elif operators.is_higher_order(target):
            handle = self._higher_order
        else:
            return target(*args, **kwargs)
        self.needed = True
        return target(*args, **kwargs) if _is_traced(args, kwargs) else handle(target, args, kwargs)

    def _higher_order(self, target: Any, args: Any, kwargs: Any) -> Any:
        """The mode is off while the op runs, and must be on again in its branches and bodies."""
        bodies = [self.around(arg) if _may_have_effects(arg) else arg for arg in args]
        return target(*bodies, **kwargs)

    def _custom(self, target: Any, args: Any, kwargs: Any) -> Any:
        tensors = real_results.tensor_arguments(target, args, kwargs)
        signature = real_results.signature(target, args, kwargs)
        match = self.matcher.take(signature, tensors)
        copies = [tensor.detach().clone() for tensor in tensors if self.keeps]
        self.custom_calls.append(CustomCall(target, signature, match, copies))
        if match and match.certain and self.checks_layouts and operators.is_custom(target):
            _check_layouts(match, tensors)
        if match:
            return match.call.give(tensors)
        if self.repeats:
            raise never_called(target)
        return _placeholder(target, args, kwargs)

    def _collective(self, target: Any, args: Any, kwargs: Any) -> Any:
        result = self._custom(target, args, kwargs)
        if not (written := operators.written_arguments(target, args, kwargs)):
            return result
        results, structure = internals.get("flatten")(result)
        return structure.unflatten([to.copy_(r) for to, r in zip(written, results, strict=True)])

    def _draw(self, target: Any, args: Any, kwargs: Any) -> Any:
        if self.repeats and (
            match := self.matcher.take(real_results.signature(target, args, kwargs), [])
        ):
            return match.call.give(real_results.tensor_arguments(target, args, kwargs))
        if operators.is_higher_order(target):
            return self._wrapped_draw(operators.op_name(target), args, kwargs)
        device = generators.device_of(args, kwargs)
        named = operators.bound(target, args, kwargs)
        if "generator" in named:
            scripts = named["generator"]
            own = self.generators.on(device) if scripts is None else self.generators.like(scripts)
            at = list(named).index("generator")
            if at < len(args):
                args = (*args[:at], own, *args[at + 1 :])
            else:
                kwargs = {**kwargs, "generator": own}
            return self.generators.draw(own, lambda: target(*args, **kwargs))
        if device.type == "cuda" and target.has_kernel_for_dispatch_key(torch.DispatchKey.CUDA):
            return self._draw_on_device(device, target, named)
        # Its kernel is made of ops that do take a generator, and those come back here.
        key = torch.DispatchKey.CUDA if device.type == "cuda" else torch.DispatchKey.CPU
        with self:
            return target.redispatch(torch.DispatchKeySet(key), *args, **kwargs)

    def _draw_on_device(self, device: Any, target: Any, named: dict[str, Any]) -> Any:
        run = functools.partial(target, **named)
        rate = named.get("dropout_p", named.get("dropout", named.get("p")))
        if rate == 0 or named.get("train") is False:
            return run()
        if operators.op_name(target) == "native_dropout" and rate is not None and rate < 1:
            fused = torch.ops.aten._fused_dropout.default
            result, mask = self._draw(fused, (named["input"], 1 - rate), {})
            return result, mask.bool()
        if "dropout_p" in named:
            return self._attend(device, target, named)
        return self.generators.lend_to_device(device, target, run)

    def _attend(self, device: Any, target: Any, named: dict[str, Any]) -> Any:
        """Fused attention's mask is never seen, so it is drawn from the real call's own state."""
        own = self.generators.on(device)
        match = self.matcher.take(real_results.signature(target, (), named), [])
        self.attention_state = match.call.state if match else self.generators.state_of(own)
        lent = Generators(self.attention_state)
        before = lent.on(device).get_offset()
        result = lent.lend_to_device(device, target, functools.partial(target, **named))
        # Later ops draw what they would have.
        used = lent.on(device).get_offset() - before
        self.generators.draw(own, lambda: own.set_offset(own.get_offset() + used))
        return result

    def _wrapped_draw(self, name: str, args: Any, kwargs: Any) -> Any:
        if name == "run_and_save_rng_state":
            state = self.generators.on(generators.device_of(args, kwargs)).get_state()
            return state, self.run(args[0], args[1:], kwargs)
        kwargs = dict(kwargs)
        if name == "run_with_rng_state":
            state, args = args[0].cpu(), args[1:]
        else:
            state = kwargs.pop("rng_state").get_state()
        outer = self.generators
        self.generators = Generators([])
        self.generators.on(generators.device_of(args, kwargs)).set_state(state)
        try:
            return self.run(args[0], args[1:], kwargs)
        finally:
            outer.draws += self.generators.draws
            self.generators = outer
