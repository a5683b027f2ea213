# Rewritten from pytorch/pytorch#190758.
import torch
import torch._functorch.config
import torch._inductor.config
import torch.nn.functional as F

torch._functorch.config.activation_memory_budget = 0.0
torch._inductor.config.fallback_random = True


def layer(x, w):
    hidden = torch.tanh(x @ w)
    kept = F.dropout(hidden, 0.5, training=True)  # culprit
    return kept * 2


def run(f):
    torch.manual_seed(0)
    x, w = torch.randn(6, 10), torch.randn(10, 12, requires_grad=True)
    out = f(x, w)
    out.sum().backward()
    return out.detach(), w.grad


(out1, grad1), (out2, grad2) = run(layer), run(torch.compile(layer))
print("forward gap", (out1 - out2).abs().max().item())
print("max diff", (grad1 - grad2).abs().max().item())
