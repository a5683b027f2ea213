"""Dynamo guards on the number of threads, and a fork has one whatever the script has.

A fork that failed those guards would compile afresh, and so hide any guard that is missing.
"""

import json
from typing import Any

import torch

# Each has the global state that a frame was compiled in, and is shared with that frame's guard.
_states: set[Any] = set()
_scripts_threads = 1


def note_frame(output: Any) -> None:
    """`output` is Dynamo's OutputGraph, of which a frame has one for each attempt."""
    _states.add(output.global_state_guard)


def pass_for(threads: int) -> None:
    """In a fork: lets just those guards hold that would with the script's number of threads."""
    global _scripts_threads
    _scripts_threads = threads
    for guard in _states:
        state = json.loads(guard.__getstate__())
        state["num_threads"] = int(state["num_threads"] == threads)
        guard.__setstate__(json.dumps(state))


def show_scripts_number() -> None:
    """In a fork that runs the user's Python, which may compute with that number."""
    torch.get_num_threads = lambda: _scripts_threads
