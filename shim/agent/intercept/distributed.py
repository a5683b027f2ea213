"""Gives process groups time for a rank that is being examined, which the others must wait for."""

import datetime
from typing import Any

from .. import internals
from ..guest import hooking

_GRACE = datetime.timedelta(hours=1)


def _longer(value: Any) -> Any:
    return value + _GRACE if isinstance(value, datetime.timedelta) else value


def _wait_longer(real: hooking.Real, *args: Any, **kwargs: Any) -> Any:
    return real(*map(_longer, args), **{name: _longer(value) for name, value in kwargs.items()})


def watch_groups() -> None:
    hooking.install_private("c10d._new_process_group_helper", _wait_longer)
    module = internals.get("c10d")
    name = "set_timeout" if hasattr(module, "set_timeout") else "_set_pg_timeout"
    hooking.install(module, name, _wait_longer)
