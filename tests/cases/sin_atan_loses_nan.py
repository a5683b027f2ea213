# Rewritten from pytorch/pytorch#143978.
import torch


def rise(x):
    root = torch.sqrt(x)
    tilt = torch.atan(root)  # culprit
    height = torch.sin(tilt)  # culprit
    return height + 2


# One element, since only the scalar loop has the fault.
x = torch.tensor([-2.0])
want, got = rise(x), torch.compile(rise)(x)
same_nans = torch.equal(want.isnan(), got.isnan())
print("max diff", (want - got).nan_to_num().abs().max().item() if same_nans else float("inf"))
