# Rewritten from pytorch/pytorch#172207.
import torch


def masked_energy(x):
    energy = x.square() + 0.1
    noise = torch.rand(x.shape)  # culprit
    return (energy * (noise > 0.3)).mean(1)


x = torch.linspace(-2, 2, 160).view(8, 20)
torch.manual_seed(7)
want = masked_energy(x)
torch.manual_seed(7)
got = torch.compile(masked_energy)(x)
print("max diff", (want - got).abs().max().item())
