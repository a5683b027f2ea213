"""Brings the agent into the Python processes that the script starts, to observe what they compile.

The variables that do so are added as a program is started, and only if it may lead to Python. They
are in nobody's `os.environ`. diverge itself looks out for processes that this misses.
"""

import contextlib
import itertools
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

from .. import ledger
from ..guest import hooking, tracebacks

_BOOT = os.fsencode(os.path.join(os.path.dirname(tracebacks.FOLDER), "boot"))
_SCRIPT_BYTES = 1 << 16
# The position of the environment among the arguments of _posixsubprocess.fork_exec.
_ENVIRONMENT = 5
_variables: dict[bytes, bytes] = {}
# The process that diverge started, if this is it or a fork of it.
scripts_pid = 0

Environment = dict[bytes, bytes]


def is_child() -> bool:
    return os.getpid() != scripts_pid


def _script_text(path: bytes) -> bytes:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(_SCRIPT_BYTES) if file.read(2) == b"#!" else b""
    return b""


def _may_lead_to_python(words: Iterable[Any], programs: Iterable[Any]) -> bool:
    """A command does if it mentions Python, or runs a script with `#!` that does."""
    try:
        texts = [os.fsencode(word) for word in words]
        paths = [*map(os.fsencode, programs), *texts[1:2]]
    except TypeError:
        return False
    files = [path for path in paths if os.path.isfile(path)]
    every = itertools.chain(texts, map(os.path.basename, files), map(_script_text, files))
    return any(b"python" in text or b".py" in text for text in every)


def _parsed(entries: Iterable[bytes]) -> Environment:
    return {name: value for name, _, value in (entry.partition(b"=") for entry in entries)}


def _inherited() -> Environment:
    """`os.environ` lacks what libraries have set from C."""
    import ctypes  # noqa: PLC0415 (most children never need it)

    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    return _parsed(itertools.takewhile(bool, map(entries.__getitem__, itertools.count())))


def _with_agent(given: Any) -> Environment:
    own = _inherited() if given is None else {os.fsencode(k): os.fsencode(given[k]) for k in given}
    path = [_BOOT, own[b"PYTHONPATH"]] if b"PYTHONPATH" in own else [_BOOT]
    return {**own, **_variables, b"PYTHONPATH": b":".join(path)}


def _fork_exec(real: Callable[..., Any], *args: Any) -> Any:
    if not _may_lead_to_python(args[0], args[1]):
        return real(*args)
    given = args[_ENVIRONMENT]
    own = _with_agent(None if given is None else _parsed(given))
    entries = [name + b"=" + value for name, value in own.items()]
    return real(*args[:_ENVIRONMENT], entries, *args[_ENVIRONMENT + 1 :])


def _start(real: Callable[..., Any], path: Any, argv: Any, env: Any, **options: Any) -> Any:
    return real(
        path, argv, _with_agent(env) if _may_lead_to_python(argv, [path]) else env, **options
    )


def _execv(real: hooking.Real, path: Any, argv: Any) -> Any:
    if _may_lead_to_python(argv, [path]):
        real.function = lambda path, argv: os.execve(path, argv, _inherited())
    return real(path, argv)


def _system(real: Callable[..., Any], command: Any) -> Any:
    import shlex  # noqa: PLC0415 (most scripts never need these)
    import shutil  # noqa: PLC0415

    text = os.fsdecode(command)
    if not _may_lead_to_python([text], [shutil.which(word) or word for word in text.split()]):
        return real(command)
    own = _with_agent(None)
    settings = (os.fsdecode(name + b"=" + own[name]) for name in (*_variables, b"PYTHONPATH"))
    return real(f"export {shlex.join(settings)}; {text}")


def follow(library: str, *, virtual_gpu: bool) -> None:
    """`library` is the shim's path."""
    _variables[b"DIVERGE_LEDGER"] = os.fsencode(ledger.address)
    _variables[b"DIVERGE_SHIM"] = os.fsencode(library)
    if virtual_gpu:
        _variables[b"DIVERGE_VIRTUAL_GPU"] = b"1"
    low_level = __import__("_posixsubprocess")
    hooking.install(low_level, "fork_exec", _fork_exec)
    if hasattr(subprocess := sys.modules.get("subprocess"), "_fork_exec"):
        vars(subprocess)["_fork_exec"] = low_level.fork_exec
    takes_descriptors = os.execve in os.supports_fd
    hooks: dict[str, Callable[..., Any]] = {"execv": _execv, "system": _system}
    for name, hook in {
        **hooks,
        **dict.fromkeys(("execve", "posix_spawn", "posix_spawnp"), _start),
    }.items():
        hooking.install(os, name, hook)
    if takes_descriptors:
        os.supports_fd.add(os.execve)
