"""Twelve steps of training, of which the later ones have a NaN. The argument says why."""

import sys

import torch
import torch._inductor.config

WHY = sys.argv[1]
if WHY == "fault":
    torch._inductor.config.cpp.inject_log1p_bug_TESTING_ONLY = "accuracy"
torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 4))


def weight_of(time):
    if WHY == "fault":
        return (1.75 - torch.log1p(time / 10)).sqrt()  # fault
    if WHY == "rounding":
        # Eager rounds the product back to the cap, and a kernel does not.
        capped = (time / 8).bfloat16().clamp(max=1.0078125) * 1.003
        return (1.0078125 - capped).float().sqrt()  # rounding
    if WHY == "overflow":
        grown = (time * 10).exp()  # infinity
        return grown / (grown + 1)  # overflow
    return time.sqrt()


@torch.compile
def loss_of(x, time):
    scores = net(x)
    # Neither this infinity nor this NaN is a fault of anyone's.
    mask = torch.zeros(4, 4).masked_fill(torch.ones(4, 4).tril() == 0, -torch.inf)
    hidden = torch.where(x > 0, x.log(), 0).mean()
    return (scores.square().mean() + hidden) * weight_of(time).mean(), mask


if WHY == "weights":
    optimizer = torch.optim.AdamW(net.parameters(), fused=True)
else:
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
for step in range(1, 13):
    # With two calls in a step, the steps are not simply the calls.
    for _ in range(2):
        loss, _mask = loss_of(torch.randn(16, 8), torch.full((16,), float(step)))
        loss.backward()
    if (WHY, step) == ("weights", 6):
        net[2].bias.grad[0] = torch.nan
    optimizer.step()
    optimizer.zero_grad()
    print(step, loss.item())
