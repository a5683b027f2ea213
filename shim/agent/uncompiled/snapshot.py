"""A confined fork that holds the script as it was before a call, and runs that call on demand.

Each run is a fork of the snapshot, a *worker*. They take turns on one socket, and the script hands
their messages on to diverge, which reads tensors out of the worker's own memory.
"""

import _imp
import contextlib
import fcntl
import os
import pickle
import socket
import sys
import weakref
from typing import Any, NoReturn

import torch

from .. import budget, channel, native, protocol
from ..channel import UnsupportedError
from ..guest import forking
from ..native import Ending
from . import worker
from .accounts import Before
from .runs import Call, Request, Run
from .tracing import Stopped

# The script's own files then get the numbers that they would have without us.
_LEAST_DESCRIPTOR = 200
_STARTING_S = 60
_ENDINGS = {
    Ending.WROTE: "it writes a file",
    Ending.USED_DESCRIPTOR: "it uses a file, pipe or socket that the script has open",
    Ending.CONNECTED: "it uses a socket",
    Ending.SIGNALLED: "it sends a signal",
    Ending.STARTED: "it starts a process",
    Ending.WAITED: "it waits for another thread, or for a lock that one holds",
    Ending.TOUCHED_SHARED: "it touches shared memory that is too large to copy",
    Ending.CALLED_SYSTEM: "it makes a system call that could have an effect",
    Ending.TIMED_OUT: "it did not end within its time limit",
}


class EndedError(UnsupportedError):
    def __init__(self, ending: int) -> None:
        super().__init__(_ENDINGS.get(ending, "its fork died"))  # type: ignore[call-overload]
        self.timed_out = ending == Ending.TIMED_OUT


class _Line:
    def __init__(self, end: socket.socket) -> None:
        with end:
            fd = fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, _LEAST_DESCRIPTOR)
        self.socket = socket.socket(fileno=fd)
        self.socket.setblocking(True)
        self.identity = os.fstat(fd).st_ino

    def is_ours(self) -> bool:
        """The script may have closed it, and given its number to a file of its own."""
        try:
            return os.fstat(self.socket.fileno()).st_ino == self.identity
        except OSError:
            return False

    def send(self, value: Any) -> None:
        data = pickle.dumps(value)
        self.socket.sendall(len(data).to_bytes(8, "little") + data, socket.MSG_NOSIGNAL)

    def _read(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not (part := self.socket.recv(count - len(data), socket.MSG_WAITALL)):
                raise EOFError
            data += part
        return data

    def receive(self) -> Any:
        return pickle.loads(self._read(int.from_bytes(self._read(8), "little")))

    def ask(self, value: Any) -> Any:
        self.send(value)
        return self.receive()

    def close(self, owner: int | None = None) -> None:
        """A fork of the script's may hold this end too, so its `owner` shuts it down."""
        if not self.is_ours():
            self.socket.detach()
            return
        if owner == os.getpid():
            with contextlib.suppress(OSError):
                self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()


def _work(line: _Line, run: Run) -> NoReturn:
    try:
        message: Any = worker.perform(run)
    except Stopped as stopped:
        message = str(stopped)
    except BaseException as error:
        message = f"its fork failed with {channel.describe(error)}"
    line.ask(message)
    if run.order.keep:
        budget.give_back()
        native.shim.diverge_park_worker()
    os._exit(0)


def _serve(line: _Line, call: Call, before: Before) -> None:
    parked: list[int] = []
    line.send(None)
    while True:
        try:
            request = line.receive()
        except (EOFError, OSError):
            request = EOFError
        if not isinstance(request, Request):
            while parked:
                native.shim.diverge_end_worker(parked.pop())
            if request is EOFError:
                return
            continue
        if not (pid := native.shim.diverge_start_worker(request.seconds)):
            _work(line, Run(request, call, before, line.ask))
        ending = native.shim.diverge_await_worker(pid) if pid > 0 else Ending.DIED
        if ending == Ending.PARKED:
            parked.append(pid)
        line.send(int(ending))


class Snapshot:
    def __init__(self, call: Call, before: Before) -> None:
        if "t" in sys.abiflags:
            raise UnsupportedError("this Python has no global lock under which to fork")
        ours, theirs = map(_Line, socket.socketpair())
        self.line = ours
        self.owner = os.getpid()
        self.close = weakref.finalize(self, ours.close, self.owner)
        # Each thread sets its own number of threads when it first asks.
        threads = torch.get_num_threads()
        handlers = list(forking.handlers)
        # Python expects to find this held after a fork.
        _imp.acquire_lock()
        pid = native.snapshot(theirs.socket.fileno(), forking.handlers)
        if not pid:
            try:
                worker.prepare(handlers, threads)
                _serve(theirs, call, before)
            finally:
                os._exit(0)
        _imp.release_lock()
        theirs.close()
        # The script must not go on before its shared memory has been copied.
        ours.socket.settimeout(_STARTING_S)
        try:
            ours.receive()
        except (EOFError, OSError):
            self.close()
            raise UnsupportedError("no confined fork could be made") from None
        ours.socket.setblocking(True)

    def run(self, request: Request) -> protocol.AccountReply:
        if self.owner != os.getpid():
            raise UnsupportedError("the call began in the process that this one is a fork of")
        if not self.line.is_ours():
            raise UnsupportedError("the script has closed the socket to its fork")
        reply: protocol.AccountReply | None = None
        failure = None
        try:
            message = self.line.ask(request)
            while not isinstance(message, int):
                if isinstance(message, str):
                    failure = message
                elif isinstance(message, protocol.Account):
                    reply = channel.ask(message)
                else:
                    channel.ask(message)
                message = self.line.ask(None)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.close()
            raise EndedError(Ending.DIED) from None
        if reply is None:
            raise UnsupportedError(failure) if failure else EndedError(message)
        return reply

    def end_runs(self) -> None:
        """Ends the workers that were kept."""
        with contextlib.suppress(OSError):
            if self.owner == os.getpid() and self.line.is_ours():
                self.line.send(None)
