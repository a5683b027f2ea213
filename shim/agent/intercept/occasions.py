"""Says when a call is made: in which training step and test, and from which of the user's lines."""

import contextlib
import itertools
from typing import Any

import torch

from .. import places, protocol
from ..guest import isolation
from . import optimizers
from .optimizers import Training

# The versions of so many weights are watched, in case some get no gradient.
_WATCHED = 8


def _steps_taken(training: Training, optimizer: Any) -> int:
    """Most optimisers count their steps. For the others, changes to the weights are counted."""
    for state in itertools.islice(optimizer.state.values(), 1):
        if "step" in state:
            return int(state["step"])
    trained = (p for group in optimizer.param_groups for p in group["params"] if p.requires_grad)
    versions = sum(weight._version for weight in itertools.islice(trained, _WATCHED))
    training.updates += training.versions not in (None, versions)
    training.versions = versions
    return training.updates


def training_step(call: int) -> int | None:
    """`call` counts from 1. Ask at each call, so that no update is missed."""
    training = optimizers.newest
    optimizer = training.optimizer() if training else None
    if not training or optimizer is None or training.test != optimizers.current_test():
        return None
    taken = None
    # An optimiser of the script's own may keep anything in its state.
    with isolation.unobserved(), contextlib.suppress(Exception):
        taken = _steps_taken(training, optimizer)
    # An update that is fused, or goes through `.data`, leaves the versions as they were.
    if taken is None or (taken == 0 and call > 1) or not torch.is_grad_enabled():
        return None
    return taken + 1


def current(call: int) -> protocol.Occasion:
    own, test = places.own_line(), optimizers.current_test()
    return protocol.Occasion(training_step(call), test and places.valid(test), own.file, own.line)
