# Rewritten from pytorch/pytorch#189787.
import torch


def whole_mass(logits):
    cooled = logits * 0.5
    probs = cooled.softmax(dim=1)  # source
    mass = probs.sum(dim=1)  # source
    return mass.floor()


torch.manual_seed(0)
logits = torch.randn(30, 45)
want, got = whole_mass(logits), torch.compile(whole_mass)(logits)
print("max diff", (want - got).abs().max().item())
