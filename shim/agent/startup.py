"""Meets diverge before the script starts, then waits for the script to import PyTorch.

PyTorch is not imported here, because scripts set its environment variables before they import it.
"""

import importlib.util
import os
import re
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import channel, internals, native, whereabouts


class ImportWatcher:
    """Calls a function with a module as soon as that module has been imported."""

    def __init__(self, callbacks: dict[str, Callable[[Any], None]]) -> None:
        self.callbacks = callbacks
        self.searching: set[str] = set()

    def install(self) -> None:
        for name in [name for name in self.callbacks if name in sys.modules]:
            self.callbacks.pop(name)(sys.modules[name])
        sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, _path: Sequence[str] | None, _target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        if name not in self.callbacks or name in self.searching:
            return None
        self.searching.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching.discard(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_then_call(module: ModuleType) -> None:
                execute(module)
                if callback := self.callbacks.pop(module.__name__, None):
                    callback(module)

            spec.loader.exec_module = execute_then_call  # type: ignore[method-assign]
        return spec


def _give_up(message: str) -> None:
    channel.tell("fatal", message=message)
    channel.close()


def _meet_torch(torch: Any, seed: int) -> None:
    torch.manual_seed(seed)
    channel.tell("torch", version=str(torch.__version__))
    version = tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))
    folders = [os.path.join(folder, "_inductor") for folder in torch.__path__]
    if version < internals.OLDEST:
        oldest = ".".join(map(str, internals.OLDEST))
        _give_up(f"PyTorch {torch.__version__} is too old; diverge needs {oldest} or later")
    elif not PathFinder.find_spec(internals.COMPILER, folders):
        _give_up(str(internals.MovedError(internals.COMPILER)))


def _compile(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if channel.is_open():
        try:
            internals.check()
            native.bind()
        except internals.MovedError as error:
            _give_up(str(error))
    if not channel.is_open():
        return original(*args, **kwargs)
    from . import hooks  # noqa: PLC0415 (it imports PyTorch)

    return hooks.compile_graph(original, *args, **kwargs)


def _meet_compiler(_module: Any) -> None:
    try:
        internals.get("compiler.compile_fx")
        internals.install("compiler.compile_fx", _compile)
    except internals.MovedError as error:
        _give_up(str(error))


def _run_eagerly(torch: Any, seed: int) -> None:
    torch.manual_seed(seed)
    with channel.attempting("Dynamo's graphs"):
        native.bind()
        from . import uncompiled  # noqa: PLC0415 (it imports PyTorch)

        uncompiled.watch_script()


def start(fd: int, library: str) -> None:
    channel.connect(fd)
    try:
        if importlib.util.find_spec("torch") is None:
            raise channel.UnsupportedError(
                f"PyTorch is not installed for {sys.executable};"
                " activate its environment, or name another interpreter with --python"
            )
        native.load(library)
        native.shim.diverge_allow_tracing(channel.ask("starting")["tracer"])
        request = channel.ask(
            "hello",
            abi=native.shim.diverge_abi(),
            pid=os.getpid(),
            python=sys.executable,
            python_version=sys.version.split()[0],
            marker=native.address(native.shim, "diverge_marker"),
            stop=native.address(native.shim, "diverge_current_stop"),
            **whereabouts.prepare(),
        )
    except Exception as error:
        _give_up(channel.explain(error))
        os._exit(2)

    if request["do"] == "rerun":
        return
    seed = request["seed"]
    callbacks: dict[str, Callable[[Any], None]] = {
        "random": lambda module: module.seed(seed),
        "numpy.random": lambda module: module.seed(seed % 2**32),
    }
    if request["do"] == "run_eagerly":
        callbacks["torch"] = lambda module: _run_eagerly(module, seed)
    else:
        callbacks["torch"] = lambda module: _meet_torch(module, seed)
        callbacks[internals.COMPILER] = _meet_compiler
    ImportWatcher(callbacks).install()
