"""The whole life of a process that finds the line of an address in a C++ kernel's library.

Inductor builds kernels without line tables. The same source with -g gives the same instructions.
"""

import os
import re
import subprocess
from pathlib import Path

from .. import channel, protocol
from . import debug_build

_CHECKED = 32


def _around(library: str, offset: int) -> bytes:
    return Path(library).read_bytes()[max(offset - _CHECKED, 0) : offset + _CHECKED]


def _line(orders: protocol.CrashOrders) -> int | None:
    if orders.library is None:
        return None
    kernel = debug_build.build(orders.source, orders.argtypes, orders.options, flags=("-g1",))
    library = kernel.__self__.__file__
    for offset in orders.offsets:
        if _around(library, offset) != _around(orders.library, offset):
            return None
        command = ["addr2line", "--inlines", "--exe", library, hex(offset)]
        said = subprocess.run(command, capture_output=True, text=True, errors="replace", check=True)
        found = re.search(rf"{re.escape(Path(library).stem)}\.cpp:([1-9]\d*)", said.stdout)
        # Its bindings to Python follow the kernel.
        if found and int(found[1]) <= orders.source.count("\n"):
            return int(found[1])
    return None


def main() -> None:
    try:
        channel.tell(protocol.CrashLine(_line(channel.ask(protocol.Crash()))))
    except Exception as error:
        channel.give_up(channel.explain(error))
    os._exit(0)
