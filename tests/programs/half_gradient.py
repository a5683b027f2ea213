"""A gradient in bfloat16 that is wrong, because the mask that relu saves is."""

import torch
import torch._inductor.config

torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
torch.manual_seed(0)
x = torch.randn(64, dtype=torch.bfloat16, requires_grad=True)
torch.compile(torch.relu)(x).sum().backward()
