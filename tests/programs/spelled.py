"""Many ways of writing an op. A workaround is tried on a script that holds them all."""

import math

import torch
import torch._inductor.config
import torch.nn.functional as F

torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"


def model(torch_, data, index):
    values, at = torch.max(torch_[..., 1:, None].squeeze(-1), dim=-1)
    scratch = torch.zeros(4, 3, dtype=torch.float32, device=data.device)
    scratch[:, ::2] = (-2) ** at[:, None] + data.T[index].clamp(max=math.inf)[:, :2]
    scratch += torch.linalg.vector_norm(-values) // 2
    with torch.autocast("cpu", enabled=False):
        return F.relu(torch.ops.aten.sub.Tensor(F.gelu(scratch, approximate="tanh"), 5))


torch.compile(model)(torch.randn(4, 6), torch.randn(3, 5), torch.tensor([0, 4, 2, 2]))
