"""Tensors and their memory. Copies keep their strides, and go on sharing what they shared."""

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from . import budget, internals
from .channel import UnsupportedError

# That of CUDA's allocator. Libraries choose their kernels by a pointer's alignment.
ALIGNMENT = 512
# The least size of a guard zone, in bytes.
GUARD = 1 << 16
_LARGEST_GUARD = 1 << 19
# Every float made of this byte is a NaN.
_BLANK = 0xFF
# A storage above this size is copied only in the part that the tensors reach.
_COPY_WHOLE = 1 << 24
# From this size on, a tensor that is only read is shared.
_LARGE = 1 << 20
_ORDINARY = (torch.Tensor, torch.nn.Parameter)

Allocator = Callable[[int, Any], Any]


def is_plain(value: Any) -> bool:
    """A subclass is, if it has its own memory. Dynamo traces through its `__torch_function__`."""
    return (
        isinstance(value, torch.Tensor)
        and type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and value.layout == torch.strided
        and not (value.is_nested or value.is_quantized or value.is_meta)
    )


def is_large(value: Any) -> bool:
    return is_plain(value) and value.nbytes >= _LARGE


def not_plain(tensor: Any) -> str:
    """Words for one that is_plain() refuses."""
    kind = next((k for k in ("nested", "quantized", "meta") if getattr(tensor, f"is_{k}")), None)
    layout = "" if tensor.layout == torch.strided else f" with layout {tensor.layout}"
    name = f"{kind} {type(tensor).__name__}" if kind else type(tensor).__name__
    return f"a {name}{layout}, which is not a plain tensor"


def is_wrapper(kind: type) -> bool:
    """Whether it is a subclass that keeps its elements in other tensors, and says which."""
    return (
        kind not in _ORDINARY
        and hasattr(kind, "__tensor_flatten__")
        and (getattr(kind, "__torch_dispatch__", None) is not torch.Tensor.__torch_dispatch__)
    )


def is_awaited(value: Any) -> bool:
    """Whether it wraps the result of a collective, which may not have arrived."""
    return type(value).__name__ == "AsyncCollectiveTensor"


def parts(*values: Any, arrived: bool = False) -> list[Any]:
    """These tensors, with each wrapper replaced by those that it holds, to any depth."""
    found = []
    for value in values:
        if type(value) in _ORDINARY:
            found.append(value)
            continue
        if is_awaited(value) and arrived:
            torch.ops._c10d_functional.wait_tensor(value.elem)
        if is_wrapper(type(value)):
            held = (getattr(value, name) for name in value.__tensor_flatten__()[0])
            found += parts(
                *(each for each in held if isinstance(each, torch.Tensor)), arrived=arrived
            )
        else:
            found.append(value)
    return found


def rewrapped(value: Any, copies: dict[int, Any]) -> Any:
    """`copies` has those of its parts, by their ids."""
    if not is_wrapper(type(value)) or id(value) in copies:
        return copies.get(id(value), value)
    names, context = value.__tensor_flatten__()
    held = {name: rewrapped(getattr(value, name), copies) for name in names}
    for name in ("_offsets", "_lengths") if value.is_nested else ():
        # A jagged size is named after that tensor, and another name would be another size.
        known = internals.get("nested_sizes")
        if name in held and getattr(value, name) in known:
            known[held[name]] = known[getattr(value, name)]
    copy = type(value).__tensor_unflatten__(held, context, value.shape, value.stride())
    copies[id(value)] = copy.requires_grad_(False)
    return copy


def _unbatched(tensor: Any) -> Any:
    while torch._C._functorch.is_batchedtensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor


def tensors_in(value: Any) -> list[Any]:
    """One that is under vmap counts as the whole batch."""
    leaves = internals.get("leaves")(value)
    return [_unbatched(leaf) for leaf in leaves if isinstance(leaf, torch.Tensor)]


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def storage_id(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


def is_lent(scripts: Any, ours: Any) -> bool:
    return is_large(scripts) and is_plain(ours) and storage_id(scripts) == storage_id(ours)


def weak_storages(values: Iterable[Any]) -> list[Any]:
    """What tells their storages apart, and keeps none alive. None for other things."""
    return [StorageWeakRef(v.untyped_storage()) if is_plain(v) else None for v in values]


def fake_storage(node: Any) -> int | None:
    """The id of the storage that a node's tensor had when the node was traced."""
    example = node.meta.get("val") if isinstance(node, torch.fx.Node) else None
    if isinstance(example, torch.Tensor) and example.layout == torch.strided:
        return storage_id(example)
    return None


def was_written(tensor: Any) -> bool:
    """For one of Dynamo's fake tensors: whether the graph changes it in place."""
    return not tensor.is_inference() and tensor._version > 0


def flat(tensor: Any, dtype: Any = None) -> Any:
    """The whole storage of a tensor, as one row."""
    row = torch.empty(0, dtype=dtype or tensor.dtype, device=tensor.device)
    storage = tensor.untyped_storage()
    return row.set_(storage, 0, (storage.nbytes() // row.element_size(),), (1,))


def reach(sizes: Sequence[int], strides: Sequence[int]) -> int:
    """The number of elements from the first of a view to its last."""
    if 0 in sizes:
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))


def plain_bytes(count: int, device: Any) -> Any:
    budget.claim(count, device)
    return torch.empty(count, dtype=torch.uint8, device=device)


def between_guards(count: int, guard: int, filler: int, device: Any) -> tuple[Any, Any]:
    """A block of one byte repeated, and the `count` bytes that lie between its two guard zones."""
    budget.claim(count, device)
    block = torch.full((count + 2 * guard,), filler, dtype=torch.uint8, device=device)
    # A slice of a storage is a storage, so the tensor's own offset is still zero.
    return block, plain_bytes(0, device).set_(block.untyped_storage()[guard : guard + count])


def guarded_bytes(count: int, device: Any) -> Any:
    """Memory with spare room on both sides, all of which reads as NaN until it is written.

    A kernel that strays a little outside it does no harm, and does the same thing every time.
    """
    guard = max(GUARD, min(count, _LARGEST_GUARD) // ALIGNMENT * ALIGNMENT)
    return between_guards(count, guard, _BLANK, device)[1]


def is_blank(row: Any) -> bool:
    """Whether bytes are still as guarded_bytes() gave them."""
    return len(row) == 0 or bool(row[0] == _BLANK and row.min() == _BLANK)


def guarded_empty(device: Any, sizes: Sequence[int], strides: Sequence[int], dtype: Any) -> Any:
    block = guarded_bytes(reach(sizes, strides) * dtype.itemsize, device)
    tensor = torch.empty(0, dtype=dtype, device=block.device)
    return tensor.set_(block.untyped_storage(), 0, sizes, strides)


def _window(tensors: list[Any], *, whole: bool) -> tuple[int, int]:
    total = tensors[0].untyped_storage().nbytes()
    if whole or total <= _COPY_WHOLE:
        return 0, total
    start = min(t.storage_offset() * t.element_size() for t in tensors)
    end = max((t.storage_offset() + reach(t.shape, t.stride())) * t.element_size() for t in tensors)
    return start // ALIGNMENT * ALIGNMENT, end


def is_lazy(tensor: Any) -> bool:
    """Its elements are not what its storage holds."""
    return bool(tensor.is_conj() or tensor.is_neg() or tensor._is_zerotensor())


def _is_all(tensor: Any, end: int) -> bool:
    """Whether a clone of it is a copy of its storage up to there, which is the quick way."""
    is_whole = tensor.nbytes == end > 0 and tensor.is_contiguous() and not tensor.storage_offset()
    return type(tensor) in _ORDINARY and is_whole and not is_lazy(tensor)


def placed(tensor: Any, block: Any, start: int) -> Any:
    copy = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    offset = tensor.storage_offset() - start // tensor.element_size()
    copy.set_(block.untyped_storage(), offset, tensor.shape, tensor.stride())
    copy = copy.conj() if tensor.is_conj() else copy
    return torch._neg_view(copy) if tensor.is_neg() else copy


def gradient_bytes(values: Iterable[Any]) -> int:
    """Of the large ones."""
    return sum(value.nbytes for value in values if is_large(value) and value.requires_grad)


def claim_copies(values: Iterable[Any], shared: Container[int], owed: int) -> None:
    """For copies that are held while the script runs. `owed` is as budget.claim() takes it."""
    groups: dict[int, list[Any]] = {}
    for value in filter(is_large, parts(*values)):
        if storage_id(value) not in shared:
            groups.setdefault(storage_id(value), []).append(value)
    counts: Counter[Any] = Counter()
    for group in groups.values():
        start, end = _window(group, whole=False)
        counts[group[0].device] += end - start
    for device, count in counts.items():
        budget.claim(count, device, owed=owed)


class Copier:
    """Copies each storage once, however many lists it appears in.

    For the storages whose ids are `shared`, it makes new tensors on the same memory.
    """

    def __init__(
        self,
        allocate: Allocator = plain_bytes,
        *,
        whole: bool = False,
        shared: Collection[int] = (),
    ) -> None:
        self.whole = whole
        self.shared = shared
        self.allocate = allocate
        # The original is kept so that its identity is not given to another storage.
        self.blocks: dict[tuple[int, int, int], tuple[Any, Any]] = {}

    def copy(self, values: Iterable[Any], only: set[int] | None = None) -> list[Any]:
        """Other values than tensors, and storages whose id is not in `only`, stay as they are."""
        values = list(values)
        groups: dict[int, list[Any]] = {}
        for value in parts(*values, arrived=True):
            if is_plain(value):
                groups.setdefault(storage_id(value), []).append(value)
            elif isinstance(value, torch.Tensor):
                raise UnsupportedError(f"it holds {not_plain(value)}")

        copies = {}
        for key, tensors in groups.items():
            if only is not None and key not in only:
                continue
            if key in self.shared:
                copies.update({id(tensor): placed(tensor, tensor, 0) for tensor in tensors})
                continue
            start, end = _window(tensors, whole=self.whole)
            first, place = tensors[0], (key, start, end)
            if place not in self.blocks and self.allocate is plain_bytes and _is_all(first, end):
                budget.claim(end, first.device)
                copies[id(first)] = first.detach().clone()
                self.blocks[place] = first.untyped_storage(), copies[id(first)].detach()
            if place not in self.blocks:
                source = flat(first, torch.uint8)[start:end]
                block = self.allocate(end - start, source.device).copy_(source)
                self.blocks[place] = source, block
            for tensor in tensors:
                if id(tensor) not in copies:
                    copies[id(tensor)] = placed(tensor, self.blocks[place][1], start)
        return [rewrapped(value, copies) for value in values]
