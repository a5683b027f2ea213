# Rewritten from pytorch/pytorch#198064.
import torch


def per_bucket(tokens):
    energy = tokens.square()
    bucket = round(tokens.shape[0], -1)  # culprit
    share = energy / bucket
    return share + 1


torch.manual_seed(0)
tokens = torch.randn(37, 3)
want, got = per_bucket(tokens), torch.compile(per_bucket, dynamic=True)(tokens)
print("max diff", (want - got).abs().max().item())
