"""A dispatch mode that only its own thread can notice."""

from collections.abc import Callable
from typing import Any

import torch

from .. import internals, tensors


class Mode(internals.get("TorchDispatchMode")):  # type: ignore[misc]
    """PyTorch's own `__enter__` also sets flags for the whole process, which Dynamo consults."""

    supports_higher_order_operators = True

    def __enter__(self) -> Any:
        torch._C._push_on_torch_dispatch_stack(self)
        return self

    def __exit__(self, *_exception: object) -> None:
        torch._C._pop_torch_dispatch_stack(None)

    def __torch_dispatch__(
        self, target: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        # The subclass then runs its own rule, and the plain ops in that come back here.
        if any(map(tensors.is_wrapper, types)):
            return NotImplemented
        return self.run(target, args, kwargs or {})

    def run(self, target: Any, args: Any, kwargs: Any) -> Any:
        raise NotImplementedError

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def inside(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        return inside
