"""Keeps the agent's frames out of what the script sees of its own stack."""

import _thread
import os
import sys
from types import FrameType, TracebackType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..protocol import Where

FOLDER = os.path.dirname(os.path.dirname(__file__))


def is_agents(file: str) -> bool:
    return file.startswith(FOLDER + os.sep)


def outside_agent(frame: FrameType | None) -> FrameType | None:
    while frame and is_agents(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def scripts_line() -> "Where | None":
    """The line that called the compiled function, or else the innermost outside PyTorch."""
    if "torch" not in sys.modules:
        return None
    from .. import places  # noqa: PLC0415 (it imports PyTorch)

    return places.call_site()


def script_has_other_threads() -> bool:
    """Whether one is in any code but Python's own, PyTorch's and that of its progress bars."""
    standard = os.path.dirname(os.__file__) + os.sep
    packages = [name for name in ("torch", "tqdm") if name in sys.modules]
    known = (FOLDER + os.sep, *(sys.modules[name].__path__[0] + os.sep for name in packages))
    frames = [f for ident, f in sys._current_frames().items() if ident != _thread.get_ident()]
    for frame in frames:
        file = frame.f_code.co_filename
        is_standard = file.startswith((standard, "<frozen")) and "site-packages" not in file
        if not is_standard and not file.startswith(known):
            return True
        frames += [frame.f_back] if frame.f_back else []
    return False


def entries(error: BaseException) -> list[TracebackType]:
    """From the outermost in."""
    found, entry = [], error.__traceback__
    while entry:
        found.append(entry)
        entry = entry.tb_next
    return found


def hide_agent(error: BaseException) -> None:
    """Follow this with a bare `raise`, which adds no entry for its own frame."""
    inner = None
    for entry in reversed(entries(error)):
        if not is_agents(entry.tb_frame.f_code.co_filename):
            entry.tb_next, inner = inner, entry
    error.__traceback__ = inner
