"""Meets diverge before the script starts, then waits for the script to import PyTorch.

PyTorch is not imported here, because scripts set its environment variables before they import it.
"""

import contextlib
import functools
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import TYPE_CHECKING, Any

from . import channel, internals, ledger
from .guest import forking, signals, tracebacks
from .intercept import children, hooks

if TYPE_CHECKING:
    from .protocol import HelloReply, Joining


class ImportWatcher:
    """Calls a function with a module as soon as that module has been imported."""

    def __init__(
        self, callbacks: dict[str, Callable[[Any], None]], before_torch: Callable[[], None] | None
    ) -> None:
        self.callbacks = callbacks
        self.before_torch = before_torch
        self.searching: set[str] = set()

    def install(self) -> None:
        if "torch" in sys.modules and self.before_torch:
            self.before_torch()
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
                if name == "torch" and self.before_torch:
                    self.before_torch()
                try:
                    execute(module)
                except BaseException as error:
                    tracebacks.hide_agent(error)
                    raise
                if callback := self.callbacks.pop(module.__name__, None):
                    callback(module)

            spec.loader.exec_module = execute_then_call  # type: ignore[method-assign]
        return spec


def _install(installer: Callable[[], None], _module: Any) -> None:
    try:
        installer()
    except internals.MovedError as error:
        if channel.is_open():
            channel.give_up(str(error))
        else:
            channel.leave_open("whatever a child process compiles", str(error))


def _hook_callbacks() -> dict[str, Callable[[Any], None]]:
    return {name: functools.partial(_install, own) for name, own in hooks.INSTALLERS.items()}


def _report_torch(torch: Any) -> None:
    from . import protocol  # noqa: PLC0415 (as below)

    channel.tell(protocol.Torch(str(torch.__version__)))
    version = tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))
    folders = [os.path.join(folder, "_inductor") for folder in torch.__path__]
    if version < internals.OLDEST:
        oldest = ".".join(map(str, internals.OLDEST))
        channel.give_up(f"PyTorch {torch.__version__} is too old; diverge needs {oldest} or later")
    elif not PathFinder.find_spec(internals.COMPILER, folders):
        channel.give_up(str(internals.MovedError(internals.COMPILER)))


def _meet_torch(torch: Any, seed: int) -> None:
    torch.manual_seed(seed)
    _report_torch(torch)
    if channel.is_open():
        _install(hooks.INSTALLERS["torch"], torch)


def _run_eagerly(torch: Any, seed: int) -> None:
    from . import native  # noqa: PLC0415 (as below)

    torch.manual_seed(seed)
    with channel.attempting("Dynamo's graphs", essential=True):
        native.bind()
        from .examine import dynamo  # noqa: PLC0415 (it imports PyTorch)

        dynamo.watch_script()


def _start_virtual_gpu(library: str) -> None:
    from .virtual import install  # noqa: PLC0415 (few runs need it)

    install.load(library)
    callbacks: dict[str, Callable[[Any], None]] = {
        name: functools.partial(_install_virtual, own) for name, own in install.INSTALLERS.items()
    }
    ImportWatcher(callbacks, None).install()


def _install_virtual(installer: Callable[[Any], None], module: Any) -> None:
    _install(functools.partial(installer, module), module)


def _say_hello(library: str, introduction: "Joining | None" = None) -> "HelloReply":
    from . import native, protocol  # noqa: PLC0415 (most children are spared these, and ctypes)
    from .intercept import liveness  # noqa: PLC0415 (likewise)

    native.load(library)
    native.shim.diverge_allow_tracing(channel.ask(protocol.Starting()).tracer)
    if introduction:
        channel.ask(introduction)
    hello = protocol.Hello(
        abi=native.shim.diverge_abi(),
        pid=os.getpid(),
        python=sys.executable,
        python_version=sys.version.split()[0],
        marker=native.address(native.shim, "diverge_marker"),
        stop=native.address(native.shim, "diverge_current_stop"),
        running=liveness.running_address(),
        stacks=liveness.prepare(),
        stacks_signal=liveness.STACKS_SIGNAL,
        libraries=[os.path.dirname(os.__file__), tracebacks.FOLDER],
    )
    reply = channel.ask(hello)
    ledger.chosen = [(some.first, some.last) for some in reply.calls or ()]
    return reply


def _join(library: str) -> None:
    from .intercept import joining  # noqa: PLC0415 (as above)

    joining.connect()
    _say_hello(library, joining.introduction())
    if torch := sys.modules.get("torch"):
        _report_torch(torch)


def _rest_threads(library: str) -> None:
    """References run parallel regions that the script would not, before a fork and in it."""
    if "torch" in sys.modules and ledger.address:
        import ctypes  # noqa: PLC0415 (as above)

        with contextlib.suppress(OSError):
            ctypes.CDLL(library).diverge_rest_threads()


def _follow_children(library: str, *, virtual_gpu: bool) -> None:
    signals.install()
    forking.find_handlers()
    os.register_at_fork(before=functools.partial(_rest_threads, library))
    channel.let_children_join(functools.partial(_join, library), is_child=children.is_child())
    children.follow(library, virtual_gpu=virtual_gpu)


def start(fd: int, library: str, *, virtual_gpu: bool) -> None:
    """In the process that diverge started."""
    channel.connect(fd)
    children.scripts_pid = os.getpid()
    try:
        if importlib.util.find_spec("torch") is None:
            raise channel.UnsupportedError(
                f"PyTorch is not installed for {sys.executable};"
                " activate its environment, or name another interpreter with --python"
            )
        if virtual_gpu:
            _start_virtual_gpu(library)
        reply = _say_hello(library)
    except Exception as error:
        channel.give_up(channel.explain(error))
        os._exit(2)

    if reply.do == "help":
        return
    seed = reply.seed
    callbacks: dict[str, Callable[[Any], None]] = {
        "random": lambda module: module.seed(seed),
        # PyTorch takes the low half, and NumPy would draw the very same bits from that.
        "numpy.random": lambda module: module.seed((seed ^ seed >> 32) % 2**32),
    }
    if reply.do == "run_eagerly":
        signals.install()
        callbacks["torch"] = lambda module: _run_eagerly(module, seed)
    else:
        ledger.address = reply.ledger or ""
        _follow_children(library, virtual_gpu=virtual_gpu)
        callbacks.update(_hook_callbacks(), torch=lambda module: _meet_torch(module, seed))
    ImportWatcher(callbacks, None).install()


def _show_presence(library: str) -> None:
    """diverge takes a process that has PyTorch in its memory map, and no shim, for unwatched."""
    import ctypes  # noqa: PLC0415 (as above)

    with contextlib.suppress(OSError):
        ctypes.CDLL(library)


def start_in_child(address: str, library: str, *, virtual_gpu: bool) -> None:
    """In a process that the script started. It connects only if it comes to compile."""
    ledger.address = address
    if ledger.is_reachable():
        _follow_children(library, virtual_gpu=virtual_gpu)
        if virtual_gpu:
            # It may be another interpreter, which has no use for a GPU.
            with contextlib.suppress(channel.UnsupportedError):
                _start_virtual_gpu(library)
        ImportWatcher(_hook_callbacks(), functools.partial(_show_presence, library)).install()
