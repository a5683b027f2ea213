"""The whole life of a process that runs one saved launch again."""

import os

from .. import channel
from . import rerun_cpp, rerun_triton


def main() -> None:
    try:
        orders = channel.ask("orders")
        if not orders["triton"]:
            rerun_cpp.rerun(orders)
        elif "way" in orders:
            rerun_triton.launch_for_debugger(orders)
        else:
            rerun_triton.locate(orders)
    except Exception as error:
        channel.tell("fatal", message=channel.explain(error))
    os._exit(0)
