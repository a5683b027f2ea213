"""The whole life of a process that runs one saved launch again."""

import os

from .. import channel, protocol


def main() -> None:
    try:
        orders = channel.ask(protocol.Rerun())
        # cuda-gdb attaches while that reply is held, and must be there before PyTorch loads CUDA.
        from . import rerun_cpp, rerun_triton  # noqa: PLC0415 (see above)

        if not orders.triton:
            rerun_cpp.rerun(orders)
        elif orders.device:
            rerun_triton.launch_for_debugger(orders, orders.device)
        else:
            rerun_triton.locate(orders)
    except Exception as error:
        channel.give_up(channel.explain(error))
    os._exit(0)
