"""Correct calls, in each of which diverge cannot read the tensors of one kind of message."""

import ctypes
import sys

import torch

channel = sys.modules["_diverge.channel"]
ask = channel.ask
ADDRESSES = {
    "twin": lambda message: vars(message.pairs[0]).values(),
    "buffers": lambda message: message.tensors,
    "forms": lambda message: vars(message.forms[0].unchanged).values(),
}


def spoiling(message):
    for address in ADDRESSES[victim](message) if message.event == victim else ():
        # A description begins with the address of its data.
        ctypes.c_uint64.from_address(address).value = 8
    return ask(message)


channel.ask = spoiling
for victim in ADDRESSES:  # noqa: B007
    torch._dynamo.reset()
    torch.compile(lambda x: x.abs() + 1)(torch.ones(9))
