"""Starts the agent as Python starts, then steps aside.

diverge puts this folder first on PYTHONPATH. The script is then run by Python itself, with its own
arguments, `__main__` and tracebacks. Any Python 3 must be able to read this file.
"""

import contextlib
import importlib
import importlib.util
import os
import sys


def _boot() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    first, separator, rest = os.environ.get("PYTHONPATH", "").partition(os.pathsep)
    if os.path.abspath(first) == here:
        del os.environ["PYTHONPATH"]
        if separator:
            os.environ["PYTHONPATH"] = rest

    channel = os.environ.pop("DIVERGE_CHANNEL", None)
    library = os.environ.pop("DIVERGE_SHIM", None)
    this = sys.modules.pop(__name__)
    try:
        # The interpreter may have a sitecustomize of its own, which this one hides.
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, this)
        if channel and library:
            _start(os.path.join(os.path.dirname(here), "agent"), int(channel), library)


def _start(folder: str, channel: int, library: str) -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        with contextlib.suppress(OSError):
            os.write(channel, b'{"event": "fatal", "message": "Python 3.10 or later is needed"}\n')
        os._exit(2)
    spec = importlib.util.spec_from_file_location("_diverge", os.path.join(folder, "__init__.py"))
    assert spec is not None
    assert spec.loader is not None
    sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    importlib.import_module("_diverge.startup").start(channel, library)


_boot()
