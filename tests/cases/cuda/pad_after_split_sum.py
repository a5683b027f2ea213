# Rewritten from pytorch/pytorch#189895.
import torch


def row_offsets(keep):
    counts = keep.sum(-1, dtype=torch.int32)
    return torch.nn.functional.pad(counts, (1, 0))  # culprit


torch.manual_seed(0)
keep = torch.rand(1, 16384, device="cuda") > 0.25
print("max diff", (row_offsets(keep) - torch.compile(row_offsets)(keep)).abs().max().item())
