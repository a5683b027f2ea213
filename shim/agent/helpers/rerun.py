"""The whole life of a process that runs one saved launch again."""

import os

from .. import channel, protocol
from . import rerun_cpp, rerun_triton


def main() -> None:
    try:
        orders = channel.ask(protocol.Rerun())
        if not orders.triton:
            rerun_cpp.rerun(orders)
        elif orders.device:
            rerun_triton.launch_for_debugger(orders, orders.device)
        else:
            rerun_triton.locate(orders)
    except Exception as error:
        channel.give_up(channel.explain(error))
    os._exit(0)
