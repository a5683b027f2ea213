"""Gives each of PyTorch's CUDA ops a kernel that computes on the host.

The kernels check devices, allocate and fault as CUDA's do. cuda_ops.py has what they compute.
"""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch

from . import cpu_kernels, cuda_ops, host, layouts, runtime
from .runtime import FaultError

# These only allocate or describe memory, so their own CUDA kernels work.
_NATIVE = """
    _efficientzerotensor _fused_sdp_choice _local_scalar_dense _reshape_alias as_strided empty
    empty_strided is_set_to record_stream resize_ set_ unfold view view_as_complex view_as_real
"""
# These have one kernel for all devices, which goes on to CUDA's or cuDNN's directly.
_SHARED = frozenset(("copy_", "convolution", "_convolution", "convolution_backward"))
# So do these, where they are not made of other ops.
_SHARED_IF_EXPLICIT = frozenset(("ldexp", "ldexp_"))
# So do these, above autograd.
_RECURRENT = "ctc_loss gru lstm rnn_relu rnn_tanh"
# They may mix the host's tensors with a device's.
_MIXING = ("copy_", "index", "_index_put_impl_", "_foreach_copy_", "_ctc_loss")
_libraries: list[Any] = []


def _device(op: Any, named: dict[str, Any]) -> Any:
    devices = [t.device for t in host.tensors(named) if t.is_cuda or t.dim()]
    name = op.__name__.partition(".")[0]
    if name == "index" and not named["self"].is_cuda:
        raise RuntimeError(
            "indices should be either on cpu or on the same device as the indexed tensor (cpu)"
        )
    if len(set(devices)) > 1 and name not in _MIXING:
        first, second, *_ = dict.fromkeys(devices)
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices,"
            f" {first} and {second}!"
        )
    given = (named.get("device"), *devices)
    device = next((d for d in given if d is not None and d.type == "cuda"), torch.device("cuda"))
    return torch.device("cuda", torch.cuda.current_device()) if device.index is None else device


class _Call:
    """One call of an op. `on_host` has its arguments by name, as the host sees them."""

    def __init__(self, op: Any, named: dict[str, Any]) -> None:
        self.op = op
        self.named = named
        self.device = _device(op, named)
        # By the id of each tensor in `on_host`, that tensor and the argument that it stands for.
        self.originals: dict[int, tuple[Any, Any]] = {}
        self.on_host = host.each(self._to_host, named)

    def _to_host(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return host.CPU if isinstance(value, torch.device) else value
        _refuse_unless_plain(value)
        same = host.alias(value) if value.is_cuda else value
        self.originals[id(same)] = same, value
        return same

    def _allocate(self, like: Any) -> Any:
        return torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=self.device)

    def _to_device(self, value: Any, like: Any = None) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        _refuse_unless_plain(value)
        if id(value) in self.originals:
            result = self.originals[id(value)][1]
            if result.shape != value.shape:
                result.resize_(value.untyped_storage().nbytes() // value.itemsize)
                result.as_strided_(value.shape, value.stride())
        else:
            result = self._allocate(like if getattr(like, "shape", None) == value.shape else value)
        if result.is_cuda and value.untyped_storage().data_ptr() != host.address(result):
            _fill(host.alias(result), value)
        return result

    def run(self) -> Any:
        if cpu_kernels.has_own_dtypes(self.op):
            result, work = self.plan()
            work()
            return result
        result = cuda_ops.compute(self.op, self.on_host, self.device)
        likes = layouts.where_in_doubt(self.op, self.named)
        if result is None:
            host.each(self._to_device, [same for same, _ in self.originals.values()])
        if isinstance(result, tuple) and likes is not None:
            return tuple(map(self._to_device, result, likes))
        return host.each(functools.partial(self._to_device, like=likes), result)

    def plan(self) -> tuple[Any, Callable[[], None]]:
        """Results as the op's meta kernel lays them out, and the work that fills them."""
        stand_ins = layouts.on_meta(self.named)
        likes = layouts.as_cudnn_gives(self.op, self.named, host.call(self.op, stand_ins))
        given = dict(zip(map(id, host.tensors(stand_ins)), host.tensors(self.named), strict=True))

        def place(like: Any) -> Any:
            if not isinstance(like, torch.Tensor):
                return like
            if id(like) not in given:
                return self._allocate(like)
            argument = given[id(like)]
            return argument if argument.shape == like.shape else argument.resize_(like.shape)

        result = host.each(place, likes)
        targets = host.each(lambda t: host.alias(t) if hasattr(t, "is_cuda") else None, result)
        # An argument may have been resized since.
        on_host = host.each(self._to_host, self.named)
        return result, functools.partial(_complete, self.op, on_host, self.device, targets)


def _refuse_unless_plain(tensor: Any) -> None:
    if tensor.layout != torch.strided:
        runtime.refuse(f"tensors with layout {tensor.layout}")
    if tensor.is_nested or tensor.is_quantized:
        runtime.refuse(f"{'nested' if tensor.is_nested else 'quantized'} tensors")


def _fill(target: Any, values: Any) -> None:
    if torch._debug_has_internal_overlap(target) == 1:
        once = tuple(slice(None if step else 1) for step in target.stride())
        target, values = target[once], values[once]
    target.copy_(values)


def _complete(op: Any, named: dict[str, Any], device: Any, targets: Any) -> None:
    """A result that is computed as None is left unwritten."""
    with host.plainly():
        results = cuda_ops.compute(op, named, device)
        if not isinstance(targets, list | tuple):
            targets, results = [targets], [results]
        for target, values in zip(targets, results, strict=False):
            if target is not None and values is not None and target.numel():
                # Out of training, the CPU's batch norm leaves its statistics empty.
                target.copy_(values.reshape(target.shape) if values.numel() else 0)


def _named(op: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """The dispatcher leaves out those that have their defaults."""
    return {
        formal.name: args[at] if at < len(args) else kwargs.get(formal.name, formal.default_value)
        for at, formal in enumerate(op._schema.arguments)
    }


def _kernel(op: Any, /, *args: Any, **kwargs: Any) -> Any:
    if runtime.state.fault:
        torch.cuda.synchronize()
    with host.plainly():
        call = _Call(op, _named(op, args, kwargs))
        if runtime.state.recording and torch.cuda.is_current_stream_capturing():
            result, work = call.plan()
            runtime.record(work)
            return result
        try:
            return call.run()
        except FaultError as error:
            runtime.state.fault = error.fault
    return torch.cuda.synchronize()


def _through_autograd(op: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Autograd follows the tensors to the host and back."""
    first = host.tensors(args)[0]
    if type(first) not in (torch.Tensor, torch.nn.Parameter) or not first.is_cuda:
        with torch.backends.cudnn.flags(enabled=False):
            return op.decompose(*args, **kwargs)
    result = op(*host.each(lambda v: v.cpu() if isinstance(v, torch.Tensor) else v, args), **kwargs)
    return host.each(lambda tensor: tensor.to(first.device), result)


def _hide_from_dynamo(*functions: Callable[..., Any]) -> None:
    frames = torch._C._dynamo.eval_frame
    skipped = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    for function in functions:
        frames.set_code_exec_strategy(function.__code__, skipped)


def _reaches_cuda(name: str, base: str, overload: str) -> bool:
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, name)
    if base in _SHARED_IF_EXPLICIT:
        return not has_kernel("CompositeImplicitAutograd")
    return bool(has_kernel("CUDA") or (base in _SHARED and overload in ("", "default")))


def take_over_ops(_torch: Any) -> None:
    library = torch.library.Library("aten", "IMPL")
    _libraries.append(library)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in torch._C._dispatch_get_all_op_names():
            space, _, rest = name.partition("::")
            base, _, overload = rest.partition(".")
            if space != "aten" or base in _NATIVE.split():
                continue
            if base in _RECURRENT.split():
                keys, kernel = ["AutogradCUDA", "CUDA"], _through_autograd
            elif _reaches_cuda(name, base, overload):
                keys, kernel = ["CUDA"], _kernel
            else:
                continue
            op = getattr(getattr(torch.ops.aten, base), overload or "default")
            for key in keys:
                library.m.impl(rest, key, functools.partial(kernel, op), False)
    _hide_from_dynamo(_kernel, _through_autograd)
    torch._use_cudnn_rnn_flatten_weight = lambda: False
    # NVML would count a real machine's GPUs.
    torch.cuda._device_count_nvml = lambda: -1
