"""Correct calls, in each of which diverge cannot read the tensors of one kind of message."""

import ctypes
import sys

import torch

channel = sys.modules["_diverge.channel"]
ask = channel.ask
ADDRESSES = {
    "twin": lambda fields: fields["pairs"][0],
    "buffers": lambda fields: fields["tensors"],
    "forms": lambda fields: fields["forms"][0]["unchanged"],
}


def spoiling(event, **fields):
    for address in ADDRESSES[event](fields) if event == victim else ():
        # A description begins with the address of its data.
        ctypes.c_uint64.from_address(address).value = 8
    return ask(event, **fields)


channel.ask = spoiling
for victim in ADDRESSES:  # noqa: B007
    torch._dynamo.reset()
    torch.compile(lambda x: x.abs() + 1)(torch.ones(9))
