# Rewritten from pytorch/pytorch#185464.
import torch
import torch.nn.functional as F


def tag_loss(logits, tags):
    scores = logits.tanh()
    loss = F.multilabel_margin_loss(scores, tags, reduction="none")  # culprit
    return loss * 2


torch.manual_seed(0)
logits = torch.randn(3, 6)
tags = torch.tensor([[4, 2, -1, -1, -1, -1], [5, -1, -1, -1, -1, -1], [1, 3, 0, -1, -1, -1]])
want, got = tag_loss(logits, tags), torch.compile(tag_loss)(logits, tags)
print("max diff", (want - got).abs().max().item())
