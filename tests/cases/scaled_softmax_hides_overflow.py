# Rewritten from pytorch/pytorch#161150.
import torch


def attend(scores, gain):
    shifted = scores + 1
    logits = shifted * gain  # culprit
    weights = torch.softmax(logits, dim=-1)  # culprit
    return weights - 0.5


torch.manual_seed(0)
scores = torch.randn(4, 12)
scores[1] *= 1e20
gain = torch.tensor([1e25])
want, got = attend(scores, gain), torch.compile(attend)(scores, gain)
same_nans = torch.equal(want.isnan(), got.isnan())
print("max diff", (want - got).nan_to_num().abs().max().item() if same_nans else float("inf"))
