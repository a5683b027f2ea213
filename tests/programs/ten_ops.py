import torch
import torch._inductor.config

# PyTorch's own test switch: the generated code for relu becomes x + 1.
torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"


def model(x, weight):
    hidden = (x.sin() @ weight).tanh() * 3
    active = torch.relu(hidden - 0.5)
    return (active @ weight).cos().softmax(-1).sum(0)


torch.manual_seed(0)
print(torch.compile(model)(torch.randn(8, 32), torch.randn(32, 32)).max().item())
