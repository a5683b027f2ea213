"""Tensor subclasses. A marked line has a planted fault, and no other line has any.

The arguments are the device, and the cases to run.
"""

import sys

import planted  # noqa: F401
import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_map_only

device, *chosen = sys.argv[1:]
torch.manual_seed(0)


class Scaled(torch.Tensor):
    """Narrow numbers with a scale for each row, which any op but a few turns into plain ones."""

    def __new__(cls, numbers, _scale):
        return cls._make_wrapper_subclass(
            cls, numbers.shape, strides=numbers.stride(), dtype=torch.float32, device=numbers.device
        )

    def __init__(self, numbers, scale):
        self.numbers, self.scale = numbers, scale

    def __tensor_flatten__(self):
        return ["numbers", "scale"], None

    @classmethod
    def __tensor_unflatten__(cls, parts, _context, _size, _stride):
        return cls(parts["numbers"], parts["scale"])

    def __repr__(self):
        return "Scaled"

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function is torch.nn.functional.linear:
            return args[0] @ args[1].numbers.float().T * args[1].scale.T
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(cls, op, _types, args=(), kwargs=None):
        if op is torch.ops.aten.detach.default:
            same = cls(args[0].numbers, args[0].scale)
            return return_and_correct_aliasing(op, args, {}, same)
        if op is torch.ops.aten.mul.Tensor and isinstance(args[1], float | int):
            return cls(args[0].numbers.clone(), args[0].scale * args[1])
        args, kwargs = tree_map_only(cls, lambda t: t.numbers.float() * t.scale, (args, kwargs))
        return op(*args, **(kwargs or {}))


class Pair(torch.Tensor):
    """Each op runs on both."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, first, _second):
        return cls._make_wrapper_subclass(
            cls,
            first.shape,
            first.stride(),
            first.storage_offset(),
            None,
            first.dtype,
            device=first.device,
        )

    def __init__(self, first, second):
        self.first, self.second = first, second

    def __tensor_flatten__(self):
        return ["first", "second"], None

    @classmethod
    def __tensor_unflatten__(cls, parts, _context, _size, _stride):
        return cls(parts["first"], parts["second"])

    def __repr__(self):
        return "Pair"

    @classmethod
    def __torch_dispatch__(cls, op, _types, args=(), kwargs=None):
        sides = [tree_map_only(cls, side, args) for side in (lambda t: t.first, lambda t: t.second)]
        results = [op(*each, **(kwargs or {})) for each in sides]
        return return_and_correct_aliasing(op, args, kwargs or {}, cls(*results))


class Named(torch.Tensor):
    """It has memory of its own."""


def random(*shape):
    return torch.randn(*shape, device=device)


def quantised():
    def wrong(x, weight):
        hidden = torch.nn.functional.linear(x, weight)
        return hidden.atan() * 2  # after a quantised product

    def right(x, weight):
        return torch.nn.functional.linear(x, weight).relu(), weight * 3

    for dtype in (torch.int8, torch.float8_e4m3fn):
        weight = Scaled((random(16, 16) * 20).to(dtype), random(16, 1).abs() / 50)
        for _ in range(2):
            result, tripled = torch.compile(right)(random(4, 16), weight)
            print(result.sum().item(), tripled.scale.sum().item())
    torch.compile(wrong)(random(4, 16), weight)


def pairs():
    def wrong(x, weight):
        hidden = (x @ weight).sinh()  # gradient of a pair
        return hidden.atan() + x  # in a pair

    def right(x, weight, total):
        total += x
        return (x @ weight).tanh() * total

    def pair(*shape):
        return Pair(random(*shape) / 4, random(*shape) / 4)

    weight, total = pair(16, 16).requires_grad_(), pair(4, 16)
    for _ in range(2):
        torch.compile(right)(pair(4, 16), weight, total).sum().backward()
        print(weight.grad.second.sum().item(), total.second.sum().item())
    torch.compile(wrong)(pair(4, 16), weight).sum().backward()


def only_the_second():
    def wrong(x):
        return x.atan() + 1  # in the second part alone

    torch.compile(wrong)(Pair(torch.zeros(32, device=device), random(32)))


def own_memory():
    def wrong(x):
        return x.exp().atan() - 1  # in a subclass with its own memory

    print(type(torch.compile(lambda x: x.cos() + 1)(random(32).as_subclass(Named))).__name__)
    torch.compile(wrong)(random(32).as_subclass(Named))


def jagged():
    def wrong(x, weight):
        hidden = torch.nn.functional.linear(x, weight)
        return hidden.atan() + x  # in a nested tensor

    def right(x, weight):
        return torch.nn.functional.linear(x, weight).tanh() * x

    weight = random(16, 16).requires_grad_()
    for function in (right, right, wrong):
        x = torch.nested.nested_tensor([random(n, 16) for n in (3, 5, 2)], layout=torch.jagged)
        result = torch.compile(function)(x, weight)
        result.values().sum().backward()
        print(result.shape, weight.grad.sum().item())


def torchao():
    from torchao import quantization  # noqa: PLC0415 (few interpreters have it)

    def wrong(first, second, x):
        return second(first(x).atan())  # between quantised layers

    configs = ("Int8WeightOnly", "Int8DynamicActivationInt8Weight", "Float8WeightOnly")
    for config in configs:
        layers = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.Linear(64, 32))
        quantization.quantize_(layers, getattr(quantization, f"{config}Config")())
        with torch.no_grad():
            print(torch.compile(layers)(random(4, 32)).sum().item())
            torch.compile(wrong)(*layers, random(4, 32))


for name in chosen:
    globals()[name]()
