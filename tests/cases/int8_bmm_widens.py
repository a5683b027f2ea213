# Rewritten from pytorch/pytorch#191308.
import torch


def project(codes, basis):
    clipped = codes.clamp(-3, 3)
    mixed = torch.bmm(clipped, basis)  # culprit
    return mixed + 1


torch.manual_seed(0)
codes = torch.randint(-5, 6, (3, 1, 4), dtype=torch.int8)
basis = torch.randint(-2, 3, (3, 4, 5), dtype=torch.int8)
want, got = project(codes, basis), torch.compile(project)(codes, basis)
print("max diff", (want - got).abs().max().item() if want.dtype == got.dtype else float("inf"))
