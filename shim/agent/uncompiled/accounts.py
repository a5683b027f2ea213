"""What one run of a call leaves for its caller, as the items that diverge compares."""

import contextlib
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.autograd import forward_ad

from .. import channel, internals, protocol, tensors
from . import state
from .state import State

ABSENT = "nothing"
# A larger tensor is compared only if PyTorch has counted a write to it.
_ALWAYS_COMPARED = 1 << 24


def _version(tensor: Any) -> tuple[int, int]:
    return tensor._cdata, 0 if tensor.is_inference() else tensor._version


class Before:
    """The state that a call begins in. It keeps none of the script's objects alive."""

    def __init__(self, taken: State) -> None:
        self.texts, self.exempt = taken.texts, taken.exempt
        found = tensors_of(taken)
        with internals.get("no_function_modes")():
            self.versions = {path: _version(tensor) for path, tensor in found.items()}
            self.names = {tensor._cdata: path for path, tensor in reversed(found.items())}
            self.on_device = any(t.device.type not in ("cpu", "meta") for t in found.values())
            self.gradient_bytes = tensors.gradient_bytes(
                {t._cdata: t for t in found.values()}.values()
            )
        self.random = random.getstate()
        # The autograd nodes that the call makes have this number or a higher one.
        self.first_node: int = internals.get("sequence_number")()

    def changes(self, now: State) -> dict[str, str]:
        """The paths whose words differ now."""
        gone = dict.fromkeys(self.texts.keys() - now.texts.keys(), ABSENT)
        return {**{p: t for p, t in now.texts.items() if self.texts.get(p) != t}, **gone}

    def is_written(self, path: str, tensor: Any) -> bool:
        return self.versions.get(path) != _version(tensor)


def tensors_of(taken: State) -> dict[str, Any]:
    return {p: value for p, value in taken.numeric.items() if isinstance(value, torch.Tensor)}


def readable(value: Any) -> Any:
    """A plain tensor with the same elements; or None."""
    with contextlib.suppress(RuntimeError, TypeError, ValueError):
        if isinstance(value, float):
            return torch.tensor(value, dtype=torch.float64, device="cpu")
        if not isinstance(value, torch.Tensor):
            array = value.__array__()
            if array.nbytes <= _ALWAYS_COMPARED:
                return torch.from_numpy(array.copy())
            return torch.from_numpy(array) if array.flags.writeable else None
        if value.layout != torch.strided:
            return value.detach().to_dense() if value.numel() <= _ALWAYS_COMPARED else None
        if type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__:
            plain = value.detach().as_subclass(torch.Tensor)
            if tensors.is_plain(plain) and (plain.data_ptr() or not plain.numel()):
                return plain
    return None


@dataclass
class Account:
    """Use it with the script's modes off. `describe` is as native.describing() yields it."""

    before: Before
    describe: Callable[[Any], int]
    # The strides of results are listed too. For Inductor, the check of each graph has them.
    strides: bool
    # Where a traced run made a tensor, and where it last changed a path.
    step_of: Callable[[Any], int | None] = lambda _: None
    line_of: Callable[[str], protocol.Line | None] = lambda _: None
    items: list[protocol.Item] = field(default_factory=list)
    # The first thing that the call gave or changed, and that cannot be compared.
    unread: str | None = None

    def _add(self, role: protocol.ItemRole, path: str, text: str, value: Any = None) -> None:
        if tensors.is_wrapper(type(value)):
            value, *others = tensors.parts(value)
            for number, part in enumerate(others, 2):
                self._add(role, f"part {number} of {path}", text, part)
        item = protocol.Item(role, path, text, self.before.texts.get(path, ABSENT))
        item.line = self.line_of(path)
        self.items.append(item)
        if value is None:
            return
        is_tensor = isinstance(value, torch.Tensor)
        written = is_tensor and self.before.is_written(path, value)
        # No run writes to a device's tensors, and reading one would copy it to the host.
        if is_tensor and not written and value.device.type != "cpu":
            return
        if (data := readable(value)) is not None:
            item.is_float = isinstance(value, float)
            item.tensor, item.step = self.describe(data), self.step_of(data)
            item.untouched = not written and text == item.before and data.nbytes > _ALWAYS_COMPARED
        elif written or text != item.before:
            self.unread = self.unread or path

    def _add_derivatives(self, path: str, tensor: Any) -> None:
        if self.before.is_written(path, tensor) and tensor.grad_fn is not None:
            self._add("derivative", f"the gradient function of {path}", "one")
            self.items[-1].primal = path
        if forward_ad._current_level >= 0 and tensors.is_plain(tensor):
            tangent = forward_ad.unpack_dual(tensor).tangent
            if self.add_derivative("derivative", f"the tangent of {path}", tangent):
                self.items[-1].primal = path

    def add_derivative(self, role: protocol.ItemRole, path: str, tensor: Any) -> bool:
        """One that is all zeros counts as none."""
        parts = [] if tensor is None else [*map(readable, tensors.parts(tensor))]
        if all(part is not None and not part.any() for part in parts):
            return False
        self._add(role, path, f"{tensors.dtype_name(tensor.dtype)} {list(tensor.shape)}", tensor)
        return True

    def _add_layouts(self, now: State) -> None:
        owners: dict[int, str] = {}
        for path, tensor in tensors_of(now).items():
            if not tensors.is_plain(tensor) or not tensor.numel() or readable(tensor) is None:
                continue
            owner = owners.setdefault(tensors.storage_id(tensor), path)
            if owner != path and state.is_in_result(path):
                self._add("layout", f"what {path} shares memory with", owner)
                self.items[-1].primal = path
            is_dense = tensors.reach(tensor.shape, tensor.stride()) == tensor.numel()
            if self.strides and state.is_in_result(path) and is_dense:
                pairs = zip(tensor.shape, tensor.stride(), strict=True)
                self._add("strides", f"the strides of {path}", str([s * (n > 1) for n, s in pairs]))
                self.items[-1].primal = path

    def _add_bases(self, now: State) -> None:
        results = {p: t for p, t in tensors_of(now).items() if state.is_in_result(p)}
        paths = {id(tensor): path for path, tensor in results.items()}
        for item in self.items:
            if item.path in results and results[item.path]._base is not None:
                item.base = paths.get(id(results[item.path]._base))

    def add_state(self, now: State) -> None:
        changes = self.before.changes(now)
        for path, value in now.numeric.items():
            if path.endswith(".grad") and path not in self.before.texts:
                changes.pop(path)
                self.add_derivative("state", path, value if torch.is_tensor(value) else None)
            elif path in changes or not isinstance(value, float):
                changes.pop(path, None)
                self._add(_role(path), path, now.texts[path], value)
            if isinstance(value, torch.Tensor):
                self._add_derivatives(path, value)
        for path, text in changes.items():
            self._add(_role(path), path, text)
        self._add_layouts(now)
        self._add_bases(now)
        if random.getstate() != self.before.random:
            self._add("draws", "what it draws from the random module", "some numbers")
        unlisted = [*filter(state.is_in_result, now.opaque), *[state.RESULT] * now.truncated]
        self.unread = self.unread or next(iter(unlisted), None)

    def add_changes(self, earlier: State, now: State) -> None:
        """For a backward: what its hooks did to the state."""
        for path, text in now.texts.items():
            if earlier.texts.get(path) != text:
                self._add("state", path, text, now.numeric.get(path))
                self.items[-1].before = earlier.texts.get(path, ABSENT)

    def add_exception(self, error: BaseException, line: protocol.Line | None) -> None:
        self._add("exception", "an exception", channel.describe(error))
        self.items[-1].line = line


def _role(path: str) -> protocol.ItemRole:
    return "result" if state.is_in_result(path) else "state"
