# Rewritten from pytorch/pytorch#197893.
import torch


def prepare(scores, temperature):
    spread = scores.std(dim=-1)
    cooled = scores / temperature  # culprit
    return cooled, spread


def run(f):
    torch.manual_seed(0)
    scores = torch.randn(4, 11)
    cooled = f(scores, 1.0)[0]
    cooled.clamp_(min=0)
    return scores


print("max diff", (run(prepare) - run(torch.compile(prepare))).abs().max().item())
