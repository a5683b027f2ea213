import torch
import torch._inductor.config
import torch.nn.functional as F
from torch import nn

# PyTorch's own test switch: the generated code for relu becomes x + 1.
torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"


def rectify(hidden):
    return F.relu(hidden)  # culprit


def layer(depth):
    activation = rectify if depth == 4 else F.gelu
    return nn.TransformerEncoderLayer(64, 4, 128, dropout=0.0, activation=activation)


torch.manual_seed(0)
net, tokens = nn.Sequential(*map(layer, range(8))).eval(), torch.randn(16, 2, 64)
with torch.no_grad():
    print("max diff", (net(tokens) - torch.compile(net)(tokens)).abs().max().item())
