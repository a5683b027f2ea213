"""Compiled optimisers, foreach ops and compiled autograd. A marked line has a planted fault."""

import sys

import planted
import torch

torch.manual_seed(0)


def network():
    return torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.Tanh(), torch.nn.Linear(32, 16))


def optimise(make, step):
    model = network()
    optimizer = make(model.parameters())
    compiled = torch.compile(step)
    for _ in range(3):
        optimizer.zero_grad()
        model(torch.randn(8, 16)).square().mean().backward()
        compiled(optimizer)
    print(sum(each.sum().item() for each in model.parameters()))


def right_optimisers():
    optimise(lambda p: torch.optim.AdamW(p, foreach=True), lambda own: own.step())
    optimise(lambda p: torch.optim.SGD(p, 0.1, momentum=0.9), lambda own: own.step())


def wrong_optimiser():
    def step(optimizer):
        optimizer.step()  # in an optimiser

    optimise(lambda p: torch.optim.Adam(p, eps=0.8125, foreach=True), step)


def lists():
    def update(values, others):
        torch._foreach_lerp_(values, others, 0.25)
        angles = torch._foreach_abs(values)
        torch._foreach_addcmul_(others, angles, angles, value=0.8125)  # in a list
        torch._foreach_div_(values, others)

    torch.compile(update)(*([torch.rand(n) + 1 for n in (16, 40)] for _ in range(2)))


def compiled_autograd():
    def loss_of(x, weight):
        hidden = (x @ weight).sinh()  # under compiled autograd
        return hidden.tanh().sum()

    weight = (torch.randn(16, 16) / 4).requires_grad_()
    model = network()
    for forward in (
        lambda x: model(x).square().mean(),
        torch.compile(lambda x: loss_of(x, weight)),
    ):
        for _ in range(2):
            loss = forward(torch.rand(4, 16))
            with torch._dynamo.compiled_autograd._enable(torch.compile):
                loss.backward()
    print(model[0].weight.grad.sum().item(), weight.grad.sum().item())


planted.misread("0.8125")
for name in sys.argv[1:]:
    globals()[name]()
