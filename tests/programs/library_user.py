"""Runs the library's model: in bfloat16, or deep and with every relu miscompiled."""

import sys

import torch
import torch._inductor.config
from tiny_library import Model

torch.manual_seed(0)
if sys.argv[1] == "fault":
    torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
    model = Model(24)
else:
    model = Model(5).bfloat16()
ids = torch.randint(100, (2, 7))
with torch.no_grad():
    logits = torch.compile(model)(ids)  # call
    print(int((logits.argmax(-1) == model(ids).argmax(-1)).sum()))
    print(float((logits - model(ids)).abs().max()))
