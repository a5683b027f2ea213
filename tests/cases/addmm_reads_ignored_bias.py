# Rewritten from pytorch/pytorch#196596.
import torch


def project(scratch, row, basis):
    centred = row - 0.25
    mixed = torch.addmm(scratch, centred, basis, beta=0)  # culprit
    return mixed.tanh()


torch.manual_seed(0)
scratch, row, basis = torch.randn(7), torch.randn(1, 6), torch.randn(6, 7)
scratch[2::3] = float("nan")
want, got = project(scratch, row, basis), torch.compile(project)(scratch, row, basis)
same_nans = torch.equal(want.isnan(), got.isnan())
print("max diff", (want - got).nan_to_num(0).abs().max().item() if same_nans else float("inf"))
