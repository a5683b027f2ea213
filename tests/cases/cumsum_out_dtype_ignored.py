# Rewritten from pytorch/pytorch#117623.
import torch


def running(amounts, ledger):
    scaled = amounts * 3
    torch.cumsum(scaled, 0, out=ledger)  # culprit
    return ledger + 1


torch.manual_seed(0)
amounts, ledger = torch.rand(9, 4), torch.zeros(9, 4, dtype=torch.int32)
want, got = running(amounts, ledger.clone()), torch.compile(running)(amounts, ledger.clone())
print("max diff", (want - got).abs().max().item())
