# Rewritten from pytorch/pytorch#115750.
import torch

torch.manual_seed(0)
layer = torch.nn.Linear(5, 5)


def forward(x):
    act = x.sin()
    out = layer(act)  # culprit
    return out.tanh()


def grad(f):
    x = torch.linspace(-1, 1, 5).requires_grad_()
    f(x).sum().backward()
    return x.grad


fast = torch.compile(forward)
grad(fast)
layer.register_full_backward_hook(lambda module, down, up: (down[0] * 3,))
print("max diff", (grad(forward) - grad(fast)).abs().max().item())
