import torch
import torch._inductor.config
from torch import nn

# PyTorch's own test switch: the generated code for relu becomes x + 1.
torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"

torch.manual_seed(0)
conv, norm = nn.Conv2d(3, 16, 3, padding=1), nn.GroupNorm(4, 16)


def integrate(image):
    centred = norm(conv(image))
    digamma = torch.polygamma(0, centred + 0.1)
    positive = torch.relu(digamma)  # culprit
    return torch.cumulative_trapezoid(positive)


image = torch.randn(1, 3, 32, 32)
with torch.no_grad():
    print("max diff", (integrate(image) - torch.compile(integrate)(image)).abs().max().item())
