# Rewritten from pytorch/pytorch#198094.
import torch


def drain(acc, patch):
    patch = patch.sin() + 2
    snapshot = torch.slice_scatter(acc, patch, dim=0, start=2, end=4)  # culprit
    acc.zero_()  # culprit
    return snapshot, patch.sum()


torch.manual_seed(0)
acc, patch = torch.randn(7, 5), torch.randn(2, 5)
want = drain(acc.clone(), patch)
got = torch.compile(drain)(acc.clone(), patch)
print("max diff", max((w - g).abs().max().item() for w, g in zip(want, got, strict=False)))
