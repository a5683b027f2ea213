"""Records an eager run as a program of pure steps, any part of which can be run again.

Memory is modelled as PyTorch has it. A tensor is a window on a storage, so a view is no step at
all, and an op that works in place makes a new version of its storage. Nothing is ever overwritten,
which lets evaluate.py compute any tensor on demand, in any precision, from any known tensors.
"""

import math
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from .. import internals, tensors
from ..channel import UnsupportedError
from ..guest import isolation
from ..guest.modes import Mode
from ..operators import (
    UNINITIALISED,
    USERS_KERNEL,
    is_given,
    is_higher_order,
    may_draw,
    op_name,
    written_arguments,
)
from . import assertions, real_results
from .real_results import Match, OpCall
from .sandbox import CustomCall, Sandbox


@dataclass(eq=False)
class Storage:
    """One version of one block of memory."""

    dtype: Any
    length: int
    device: Any
    step: "Step | None" = None
    # The contents, as one row, where they are given and not computed: inputs and random draws.
    given: Any = None
    readers: list["Step"] = field(default_factory=list)


@dataclass(frozen=True)
class Ref:
    """A tensor."""

    storage: Storage
    dtype: Any
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    conjugated: bool
    negated: bool

    def is_dense(self) -> bool:
        """Its elements fill a stretch of memory, each once."""
        expected = 1
        for stride, size in sorted(zip(self.strides, self.sizes, strict=True)):
            if size > 1:
                if stride != expected:
                    return False
                expected *= size
        return True

    def is_whole(self) -> bool:
        return (
            self.dtype == self.storage.dtype
            and math.prod(self.sizes) == self.storage.length
            and self.is_dense()
        )


@dataclass(eq=False)
class Step:
    number: int
    op: int | None
    target: Any
    arguments: Any  # (args, kwargs), with a Ref for each tensor
    reads: list[Storage]
    # The arguments that it changes, each with the storage's next version.
    writes: list[tuple[Ref, Storage]] = field(default_factory=list)
    # Its fresh results, by their position among the leaves of what it returns.
    makes: list[tuple[int, Ref]] = field(default_factory=list)
    random: bool = False
    # If its draws can be made again for other inputs, the generators' state for that.
    state: list[Any] = field(default_factory=list)
    # It was given a number that eager read out of a computed tensor.
    doubtful: bool = False
    # Autograd ran it, and not one of the user's ops.
    by_autograd: bool = False
    # It has been found to have no version in float64.
    stays_narrow: bool = False
    # The custom op that it is, or those that run inside it.
    customs: list["Custom"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return op_name(self.target)

    @property
    def is_pointwise(self) -> bool:
        return torch.Tag.pointwise in getattr(self.target, "tags", ())

    @property
    def needs_sandbox(self) -> bool:
        asserts = assertions.may_assert(self.target, (storage.device for storage in self.reads))
        return (
            asserts or bool(self.customs) or is_higher_order(self.target) or may_draw(self.target)
        )

    def real_calls(self) -> list[OpCall]:
        return [custom.match.call for custom in self.customs if custom.match]

    def outputs(self) -> list[Storage]:
        return [*(new for _, new in self.writes), *(ref.storage for _, ref in self.makes)]


@dataclass(eq=False)
class Custom:
    """A call of a custom op, with eager's tensor arguments and the real call that it stands for."""

    step: Step
    target: Any
    signature: str
    arguments: list[Ref]
    match: Match | None


def walk(value: Any, change: Callable[[Any], Any]) -> Any:
    """Changes each leaf of an op's arguments.

    Unlike PyTorch's `tree_map`, it leaves a subclass of tuple and a class that the script has
    registered whole, and it enters any subclass of list or dict, for which it gives a plain one.
    """
    if isinstance(value, list):
        return [walk(item, change) for item in value]
    if type(value) is tuple:
        return tuple(walk(item, change) for item in value)
    if isinstance(value, dict):
        return {key: walk(item, change) for key, item in value.items()}
    return change(value)


def defined_elements(ref: Ref) -> Any:
    """Which elements have been written since `torch.empty`; None for a tensor not from there."""
    storage, writes = ref.storage, [ref]
    while storage.step and storage.step.name not in UNINITIALISED:
        old = [old for old, new in storage.step.writes if new is storage]
        if not old or any(written.is_whole() for written in old):
            return None
        writes += old
        storage = old[0].storage
    if not storage.step or any(written.dtype != storage.dtype for written in writes):
        return None
    defined = torch.zeros(ref.storage.length, dtype=torch.bool, device=storage.device)
    for written in writes[1:]:
        defined.as_strided(written.sizes, written.strides, written.offset).fill_(True)
    defined = defined.as_strided(ref.sizes, ref.strides, ref.offset)
    return None if defined.all() else defined


def free_with(owner: Any, storages: set[Storage]) -> None:
    """A program is full of cycles, and would hold what it was given until a full collection."""

    def free() -> None:
        for storage in storages:
            storage.given = None

    weakref.finalize(owner, free).atexit = False


def _is_untouched(tensor: Any, ref: Ref | None, before: Any) -> bool:
    """Fresh memory may hold the right values already, from an earlier run."""
    if (
        ref is None
        or before is None
        or (ref.storage.step and ref.storage.step.name in UNINITIALISED)
    ):
        return False
    return bool(torch.equal(tensors.flat(tensor, torch.uint8), before))


class Recorder(Mode):
    def __init__(self, sandbox: Sandbox) -> None:
        super().__init__()
        self.sandbox = sandbox
        self.customs: list[Custom] = []
        self.steps: list[Step] = []
        self.versions: dict[Any, Storage] = {}
        self.current_op: Callable[[], int | None] = lambda: None
        self.doubtful = False
        self.by_autograd = False

    def _new_version(self, tensor: Any, **fields: Any) -> Storage:
        length = tensor.untyped_storage().nbytes() // tensor.element_size()
        storage = Storage(tensor.dtype, length, tensor.device, **fields)
        # A weak reference keeps the address from being given to another storage.
        self.versions[StorageWeakRef(tensor.untyped_storage())] = storage
        return storage

    def storages(self) -> set[Storage]:
        return {storage for step in self.steps for storage in (*step.reads, *step.outputs())}

    def _version(self, tensor: Any) -> Storage | None:
        return self.versions.get(StorageWeakRef(tensor.untyped_storage()))

    def bind(self, scratch: Any, original: Any) -> None:
        """The run may spoil `scratch`; `original` holds its contents, or is None until later."""
        if tensors.is_plain(scratch) and not self._version(scratch):
            with isolation.unobserved():
                self._new_version(
                    scratch, given=None if original is None else tensors.flat(original)
                )

    def ref(self, tensor: Any) -> Ref:
        if not tensors.is_plain(tensor):
            raise UnsupportedError(f"it holds {tensors.not_plain(tensor)}")
        storage = self._version(tensor)
        if storage is None:
            with isolation.unobserved():
                storage = self._new_version(tensor, given=tensors.flat(tensor).clone())
        return Ref(
            storage,
            tensor.dtype,
            tuple(tensor.shape),
            tensor.stride(),
            tensor.storage_offset(),
            tensor.is_conj(),
            tensor.is_neg(),
        )

    def run(self, target: Any, args: Any, kwargs: Any) -> Any:
        # A subclass may work out the form of its result on tensors that have no data.
        if internals.get("active_fake_mode")() is not None:
            return target(*args, **kwargs)
        refs: dict[int, Ref] = {}

        def to_ref(value: Any) -> Any:
            if not tensors.is_plain(value):
                return value
            refs[id(value)] = self.ref(value)
            return refs[id(value)]

        arguments = walk((tuple(args), kwargs), to_ref)
        draws, self.sandbox.custom_calls = self.sandbox.generators.draws, []
        self.sandbox.attention_state = []
        self.sandbox.keeps = not is_given(target)
        written = written_arguments(target, args, kwargs)
        # A Triton kernel does not say which of its arguments it writes.
        unsure = filter(tensors.is_plain, written if op_name(target) == USERS_KERNEL else ())
        contents = {id(t): tensors.flat(t, torch.uint8).clone() for t in unsure}

        result = self.sandbox.run(target, args, kwargs)

        written = [t for t in written if not _is_untouched(t, refs.get(id(t)), contents.get(id(t)))]
        reads = list(dict.fromkeys(ref.storage for ref in refs.values()))
        step = Step(len(self.steps), self.current_op(), target, arguments, reads)
        step.doubtful, step.by_autograd = self.doubtful, self.by_autograd
        step.random = self.sandbox.generators.draws > draws
        step.state = [] if is_higher_order(target) else self.sandbox.attention_state
        for call in self.sandbox.custom_calls:
            self._note_custom(
                step,
                call,
                [refs.get(id(t)) for t in real_results.tensor_arguments(target, args, kwargs)],
            )
        self._note_outputs(step, written, refs, result)
        if step.writes or step.makes:
            self.steps.append(step)
            for storage in reads:
                storage.readers.append(step)
        if step.random and step.name == "native_dropout" and args[1] < 1:
            # Only the mask is a draw; the result is recorded as a product that can be replayed.
            masked = self.run(torch.ops.aten.mul.Tensor, (args[0], result[1]), {})
            return self.run(torch.ops.aten.mul.Tensor, (masked, 1 / (1 - args[1])), {}), result[1]
        return result

    def _note_custom(self, step: Step, call: CustomCall, own: list[Ref | None]) -> None:
        """Inside another op there are no steps, so the arguments there are just copies."""
        refs = own if call.target is step.target else [*map(self.ref, call.arguments)]
        if None in refs:
            raise UnsupportedError(f"{call.target} takes a tensor that is not a plain one")
        custom = Custom(step, call.target, call.signature, [*filter(None, refs)], call.match)
        step.customs.append(custom)
        self.customs.append(custom)

    def _note_outputs(
        self, step: Step, written: list[Any], refs: dict[int, Ref], result: Any
    ) -> None:
        reshapes = torch.Tag.inplace_view in getattr(step.target, "tags", ())
        for tensor in filter(tensors.is_plain, written):
            old = refs[id(tensor)]
            new = self._version(tensor)
            length = tensor.untyped_storage().nbytes() // old.storage.dtype.itemsize
            if new is None or (reshapes and (new is not old.storage or length == new.length)):
                continue
            if new.step is not step:
                new = self._new_version(tensor, step=step)
                new.dtype, new.length = old.storage.dtype, length
            step.writes.append((old, new))
        for position, leaf in enumerate(internals.get("leaves")(result)):
            if not isinstance(leaf, torch.Tensor) or leaf.is_meta or tensors.is_wrapper(type(leaf)):
                continue
            if tensors.is_plain(leaf) and not self._version(leaf):
                self._new_version(leaf, step=step)
            ref = self.ref(leaf)
            if ref.storage.step is step and all(ref.storage is not new for _, new in step.writes):
                step.makes.append((position, ref))
        if step.random and not step.state:
            # Every precision gets these same draws, whatever its precision.
            for tensor in filter(tensors.is_plain, [*written, *internals.get("leaves")(result)]):
                storage = self.ref(tensor).storage
                if storage.step is step:
                    storage.given = tensors.flat(tensor, storage.dtype).clone()
