"""Starts the agent as Python starts, then steps aside.

diverge puts this folder first on PYTHONPATH. The script is then run by Python itself, with its own
arguments, `__main__` and tracebacks. Any Python 3 must be able to read this file.
"""

import contextlib
import importlib
import importlib.util
import os
import sys
import types


def _boot() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    others = [entry for entry in entries if os.path.abspath(entry) != here]
    if others != entries:
        del os.environ["PYTHONPATH"]
        if others:
            os.environ["PYTHONPATH"] = os.pathsep.join(others)

    channel = os.environ.pop("DIVERGE_CHANNEL", None)
    library = os.environ.pop("DIVERGE_SHIM", None)
    ledger = os.environ.pop("DIVERGE_LEDGER", None)
    virtual_gpu = os.environ.pop("DIVERGE_VIRTUAL_GPU", None) == "1"
    this = sys.modules.pop(__name__)
    try:
        # The interpreter may have a sitecustomize of its own, which this one hides.
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, this)
        folder = os.path.join(os.path.dirname(here), "agent")
        too_old = sys.version_info < (3, 10)
        if channel and too_old:
            with contextlib.suppress(OSError):
                words = b'{"event": "fatal", "message": "Python 3.10 or later is needed"}\n'
                os.write(int(channel), words)
            os._exit(2)
        if channel and library:
            _load(folder).start(int(channel), library, virtual_gpu=virtual_gpu)
        elif ledger and library and not too_old:
            _load(folder).start_in_child(ledger, library, virtual_gpu=virtual_gpu)


def _load(folder: str) -> types.ModuleType:
    spec = importlib.util.spec_from_file_location("_diverge", os.path.join(folder, "__init__.py"))
    assert spec is not None
    assert spec.loader is not None
    sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return importlib.import_module("_diverge.startup")


_boot()
