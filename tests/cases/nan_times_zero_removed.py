# Rewritten from pytorch/pytorch#186281.
import torch


def penalised(score):
    root = score.sqrt()
    penalty = 0 * root  # culprit
    total = score + penalty
    return total.cos()


torch.manual_seed(0)
score = torch.randn(6, 7)
want, got = penalised(score), torch.compile(penalised)(score)
print("max diff", (want.isnan() != got.isnan()).sum().item())
