# Rewritten from pytorch/pytorch#189518.
import torch


def positions(x):
    gain = x.abs().amax()
    valid = torch.ones((3, 12), dtype=torch.bool)
    pos = valid.cumsum(1, dtype=torch.float64)  # culprit
    return pos, x / gain


torch.manual_seed(0)
x = torch.randn(3, 12)
want, got = positions(x)[0], torch.compile(positions)(x)[0]
print(
    "max diff", (want.double() - got.double()).abs().max().item(), "dtypes", want.dtype, got.dtype
)
assert want.dtype == got.dtype
