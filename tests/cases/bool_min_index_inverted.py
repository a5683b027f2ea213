# Rewritten from pytorch/pytorch#184893.
import torch


def first_free(load):
    busy = load > 0.5
    slot = busy.min(dim=0).indices  # culprit
    return slot + 10


torch.manual_seed(0)
load = torch.rand(9, 48)
want, got = first_free(load), torch.compile(first_free)(load)
print("max diff", (want - got).abs().max().item())
