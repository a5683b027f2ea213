"""Random numbers for references, from generators of their own.

PyTorch's default generators belong to every thread of the script, so the agent only reads them.
"""

import sys
import threading
from collections.abc import Callable
from typing import Any

import torch

from .. import internals
from ..channel import UnsupportedError


def default_state() -> list[Any]:
    """That of the host's generator, then of each device's."""
    on_device = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return [torch.get_rng_state(), *on_device]


def same_state(one: list[Any], other: list[Any]) -> bool:
    return all(map(torch.equal, one, other))


def device_of(args: Any, kwargs: Any) -> Any:
    leaves = internals.get("leaves")((kwargs.get("device"), args, kwargs))
    devices = (getattr(leaf, "device", leaf) for leaf in leaves)
    return next((d for d in devices if isinstance(d, torch.device)), torch.device("cpu"))


def _is_alone() -> bool:
    """During a backward, the thread that asked for it waits. Inductor's progress bars start a
    thread of tqdm's, which draws nothing."""
    waiting = threading.main_thread().ident if torch._C._current_graph_task_id() >= 0 else None
    monitors = (t.ident for t in threading.enumerate() if type(t).__module__ == "tqdm._monitor")
    return sys._current_frames().keys() <= {threading.get_ident(), waiting, *monitors}


class Generators:
    """They begin from a state that default_state() gave."""

    def __init__(self, state: list[Any]) -> None:
        self.state = state
        self.made: dict[Any, Any] = {}
        # How many ops have drawn from them.
        self.draws = 0

    def on(self, device: Any) -> Any:
        index = 0
        if device.type == "cuda":
            index = 1 + (torch.cuda.current_device() if device.index is None else device.index)
        if index not in self.made:
            self.made[index] = torch.Generator(f"cuda:{index - 1}" if index else "cpu")
            if index < len(self.state):
                self.made[index].set_state(self.state[index])
        return self.made[index]

    def state_of(self, own: Any) -> list[Any]:
        """One from which on() would make that generator again, for its device alone."""
        return [own.get_state()] * (2 + own.device.index)

    def like(self, given: Any) -> Any:
        """A copy of a generator that the graph names."""
        if given._cdata not in self.made:
            self.made[given._cdata] = given.clone_state()
        return self.made[given._cdata]

    def draw(self, generator: Any, run: Callable[[], Any]) -> Any:
        before = generator.get_state()
        result = run()
        self.draws += not torch.equal(before, generator.get_state())
        return result

    def lend_to_device(self, device: Any, target: Any, run: Callable[[], Any]) -> Any:
        """For a device's op that knows only its default generator, as attention with dropout."""
        if not _is_alone():
            raise UnsupportedError(
                f"{target} can draw only from the generator that the script's other threads use",
                "Turn that op's dropout off, or run without other threads.",
            )
        default = torch.cuda.default_generators[self.on(device).device.index]
        scripts = default.graphsafe_get_state()
        # set_state() would make a cuDNN LSTM of the script's seed its dropout afresh.
        default.graphsafe_set_state(self.on(device))
        try:
            return self.draw(self.on(device), run)
        finally:
            default.graphsafe_set_state(scripts)
