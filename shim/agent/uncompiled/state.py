"""Lists the Python state that a call can reach, by paths that are the same in each of its runs.

It runs none of the script's code: no property, `__repr__` or `__iter__`.
"""

import argparse
import collections
import contextlib
import enum
import functools
import itertools
import os
import sys
import sysconfig
import threading
import types
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from .. import internals, tensors
from ..guest import tracebacks

_MOST_PATHS = 100_000
# Of a longer container in the state, only this many items at each end are listed.
_ENDS = 1000
_LONGEST_TEXT = 200
_PLAIN = (
    *(type(None), bool, int, float, complex, str, bytes, range, type(...)),
    *(torch.dtype, torch.device, torch.layout, torch.memory_format),
)
_SEQUENCES = (list, tuple, collections.deque)
_PYTHONS = sysconfig.get_path("stdlib") + os.sep
_PYTORCHS = (os.path.dirname(torch.__file__) + os.sep, tracebacks.FOLDER + os.sep)
# Dynamo's marks on the script's objects, and Python's own.
_HIDDEN = ("__", "_dynamo", "_torchdynamo", "_compiled_call_impl", "_abc_")
# Of PyTorch's and Python's own classes, only these hold the script's state.
_HOLDERS = (
    *(torch.Tensor, torch.nn.Module, torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler),
    *(torch.distributions.Distribution, types.SimpleNamespace, collections.UserDict),
    *(collections.UserList, collections.ChainMap, argparse.Namespace, threading.local),
)

Path = tuple[str, Any]


@dataclass
class State:
    # For each path, its value in words; for a tensor or an array, all but its elements.
    texts: dict[str, str] = field(default_factory=dict)
    # The tensors, arrays and floats among them.
    numeric: dict[str, Any] = field(default_factory=dict)
    # The paths of objects whose contents cannot be listed.
    opaque: list[str] = field(default_factory=list)
    truncated: bool = False
    # The name of a function in it that Dynamo was told not to run at each call.
    exempt: str | None = None


@functools.cache
def is_installed(file: str) -> bool:
    return "-packages/" in file or file.startswith((_PYTHONS, *_PYTORCHS, "<frozen", "<string>"))


@functools.cache
def _file_of(module: str) -> str:
    """A module that is built in counts as Python's own."""
    if module in sys.builtin_module_names:
        return _PYTHONS
    return str(getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or "")


def is_pythons(file: str) -> bool:
    return file.startswith(_PYTHONS) and "-packages/" not in file


def _is_closed(kind: type) -> bool:
    """Caches, locks and loggers change as the compiler runs."""
    file = _file_of(str(kind.__module__))
    return (is_pythons(file) or file.startswith(_PYTORCHS)) and not issubclass(kind, _HOLDERS)


@functools.cache
def _names_in(code: types.CodeType) -> tuple[str, ...]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return tuple(dict.fromkeys(itertools.chain(code.co_names, *inner)))


def _one(kind: type) -> str:
    return f"{'an' if kind.__name__[:1] in 'AEIOaeio' else 'a'} {kind.__name__}"


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:40]}..., with hash {hash(text)}"


def _spelled(value: Any) -> str | None:
    """None if it is not a plain value."""
    kind = type(value)
    if issubclass(kind, enum.Enum):
        return f"{kind.__name__}.{value._name_}"
    size = value.bit_length() if kind is int else len(value) if kind in (str, bytes) else 0
    if size > _LONGEST_TEXT:
        return f"{_one(kind)}, with hash {hash(value)}"
    if kind not in _PLAIN:
        return None
    return _shortened(repr(value))


def _key(key: Any, position: int) -> str:
    parts = [*map(_spelled, key if type(key) is tuple else (key,))]
    return f"#{position}" if None in parts else ", ".join(map(str, parts))


def _named(prefix: str, namespace: Any) -> Iterator[Path]:
    for name, value in list(dict.items(namespace) if isinstance(namespace, dict) else namespace):
        if type(name) is str and not name.startswith(_HIDDEN):
            yield f"{prefix}.{name}", value


def _attributes(path: str, value: Any) -> Iterator[Path]:
    kind = type(value)
    with contextlib.suppress(AttributeError):
        base: Any = threading.local if issubclass(kind, threading.local) else object
        own = dict(base.__getattribute__(value, "__dict__"))
        if issubclass(kind, torch.nn.Module):
            for table in ("_parameters", "_buffers", "_modules"):
                own.update(own.pop(table, None) or {})
        yield from _named(path, own)
    for base in kind.__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if type(slot) is types.MemberDescriptorType:
                with contextlib.suppress(AttributeError):
                    yield f"{path}.{name}", slot.__get__(value)


def _used_by(function: types.FunctionType) -> Iterator[Path]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            yield name, cell.cell_contents
    if is_installed(code.co_filename):
        return
    yield from _named(code.co_name, vars(function))
    yield f"{code.co_name}.__defaults__", function.__defaults__
    for name in _names_in(code):
        if name in function.__globals__ and not name.startswith(_HIDDEN):
            yield name, function.__globals__[name]


def _in_code(value: Any) -> Iterable[Path]:
    """What a function, a class or a module of the user's holds. Those are named by themselves."""
    kind = type(value)
    if kind is types.FunctionType:
        return _used_by(value)
    if kind in (types.MethodType, staticmethod, classmethod):
        return [("", value.__func__), ("self", getattr(value, "__self__", None))]
    if kind is functools.partial:
        return [("", value.func), ("partial.args", value.args), ("partial", value.keywords)]
    if issubclass(kind, type) and not is_installed(_file_of(str(value.__module__))):
        bases = (("", base) for base in value.__bases__)
        return [*_named(value.__name__, vars(value).items()), *bases]
    if kind is types.ModuleType and not is_installed(_file_of(value.__name__)):
        return _named(value.__name__, vars(value))
    return ()


def _is_exempt(value: Any) -> bool:
    """Whether it is under `assume_constant_result`, or `substitute_in_graph` has replaced it."""
    if type(value) is not types.FunctionType or is_installed(value.__code__.co_filename):
        return False
    return "_dynamo_marked_constant" in vars(value) or bool(internals.get("is_substituted")(value))


_CODE = (
    *(types.FunctionType, types.MethodType, types.ModuleType, types.BuiltinFunctionType),
    *(staticmethod, classmethod, property, functools.partial, type),
)


class _Walk:
    def __init__(self) -> None:
        self.state = State()
        # By id, the first path to each object that has contents. The object keeps its id taken.
        self.seen: dict[int, Path] = {}
        self.whole = False
        self.numpy = sys.modules.get("numpy")

    def _ends(self, count: int) -> Iterable[int]:
        if self.whole or count <= 2 * _ENDS:
            return range(count)
        return itertools.chain(range(_ENDS), range(count - _ENDS, count))

    def _is_new(self, path: str, value: Any) -> bool:
        return id(value) not in self.seen and bool(self.seen.setdefault(id(value), (path, value)))

    def _tensor(self, path: str, tensor: Any) -> tuple[str, Iterable[Path]]:
        if tensor.is_nested or torch.nn.parameter.is_lazy(tensor):
            self.state.opaque.append(path)
            return _one(type(tensor)), ()
        self.state.numeric[path] = tensor
        text = f"{tensors.dtype_name(tensor.dtype)} {list(tensor.shape)}"
        if not self._is_new(path, tensor):
            return text, ()
        grad = tensor.grad if tensor.is_leaf or tensor.retains_grad else None
        return text, [*_attributes(path, tensor), *[(f"{path}.grad", grad)] * (grad is not None)]

    def _container(self, path: str, value: Any) -> tuple[str, Iterable[Path]]:
        kind = type(value)
        base = next(each for each in (dict, set, frozenset, *_SEQUENCES) if issubclass(kind, each))
        # An OrderedDict keeps an order of its own.
        table = collections.OrderedDict if issubclass(kind, collections.OrderedDict) else dict
        items = list(table.items(value) if base is dict else base.__iter__(value))
        text = f"{_one(kind)} of {len(items)}"
        inner: list[Path] = []
        if base in (set, frozenset):
            members = items if self.whole or len(items) <= 2 * _ENDS else ()
            text += f", with hash {hash(frozenset(_key(each, 0) for each in members))}"
        elif base is dict:
            keys = {at: _key(items[at][0], at) for at in self._ends(len(items))}
            inner = [(f"{path}[{key}]", items[at][1]) for at, key in keys.items()]
            text += f", with the keys {_shortened(', '.join(keys.values()))}" * bool(keys)
        else:
            inner = [(f"{path}[{at}]", items[at]) for at in self._ends(len(items))]
        return text, inner if _is_closed(kind) else [*inner, *_attributes(path, value)]

    def _describe(self, path: str, value: Any) -> tuple[str, Iterable[Path]]:
        kind = type(value)
        if (text := _spelled(value)) is not None:
            if kind is float:
                self.state.numeric[path] = value
            return text, ()
        if issubclass(kind, torch.Tensor):
            return self._tensor(path, value)
        if self.numpy and issubclass(kind, self.numpy.ndarray | self.numpy.generic):
            self.state.numeric[path] = value
            return f"{value.dtype} {list(value.shape)}, in NumPy", ()
        if issubclass(kind, _CODE):
            text = f"the class {value.__name__}" if issubclass(kind, type) else "code"
            return text, _in_code(value) if self._is_new(path, value) else ()
        if not issubclass(kind, tuple | frozenset) and not self._is_new(path, value):
            return f"the same object as {self.seen[id(value)][0]}", ()
        if issubclass(kind, (dict, set, frozenset, *_SEQUENCES)):
            return self._container(path, value)
        if _is_closed(kind):
            self.state.opaque.append(path)
            return _one(kind), ()
        return _one(kind), [*_attributes(path, value), ("", kind)]

    def add(self, roots: Iterable[Path]) -> None:
        """An empty path is for code, which is entered and not listed."""
        texts = self.state.texts
        queue = collections.deque(roots)
        limit = len(texts) + _MOST_PATHS
        while queue and len(texts) < limit:
            path, value = queue.popleft()
            if issubclass(type(value), _CODE) and not self.whole:
                if _is_exempt(value):
                    self.state.exempt = value.__name__
                # Dynamo wraps some functions where they are, and a call seldom rebinds one.
                queue.extend(_in_code(value) if self._is_new(path, value) else ())
                continue
            # Two functions may each have a variable of this name.
            while path in texts:
                path += "'"
            texts[path], inner = self._describe(path, value)
            queue.extend(each for each in inner if each[0] or not self.whole)
        self.state.truncated |= bool(queue) and self.whole


def _arguments(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Path]:
    code = getattr(function, "__code__", None)
    is_bound = isinstance(function, types.MethodType)
    names = code.co_varnames[is_bound : code.co_argcount] if code else ()
    for at, value in enumerate(args):
        yield names[at] if at < len(names) else f"argument {at}", value
    yield from kwargs.items()


RESULT = "result"


def take(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], *result: Any) -> State:
    """The state of a call, with its result if it has returned one."""
    walk = _Walk()
    # No variable may take the result's path.
    walk.state.texts[RESULT] = ""
    settings = (
        ("torch.is_grad_enabled()", torch.is_grad_enabled()),
        ("torch.get_default_dtype()", torch.get_default_dtype()),
        ("torch.is_autocast_enabled('cpu')", torch.is_autocast_enabled("cpu")),
    )
    with internals.get("no_function_modes")():
        walk.add([*_arguments(function, args, kwargs), ("", function), *settings])
        del walk.state.texts[RESULT]
        walk.whole = True
        walk.add((RESULT, each) for each in result)
    return walk.state


def is_in_result(path: str) -> bool:
    return path == RESULT or path.startswith((f"{RESULT}.", f"{RESULT}["))
