# Rewritten from pytorch/pytorch#198189.
from collections import OrderedDict

import torch


def look_up(tables, x):
    shifted = x + tables["north"]
    tables.move_to_end("north")  # culprit
    return shifted.relu()


def oldest_after_use(f):
    torch.manual_seed(0)
    tables = OrderedDict((side, torch.randn(6)) for side in ("north", "east", "south"))
    f(tables, torch.randn(2, 6))
    return tables.popitem(last=False)[1]


want, got = oldest_after_use(look_up), oldest_after_use(torch.compile(look_up))
print("max diff", (want - got).abs().max().item())
