"""Records a Python function as the agent records a graph of Dynamo's."""

import torch
from agent.guest.isolation import Settings
from agent.reference import precisions, record
from agent.reference.eager_run import Inputs
from agent.reference.evaluate import Evaluation, steps_behind
from agent.shadow.nesting import copy_graph


def randn(*shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def recorded(function, *values, seeds=()):
    module = copy_graph(torch.fx.symbolic_trace(function))
    inputs = Inputs(
        [value.detach() for value in values],
        [value.requires_grad for value in values],
        [False] * len(values),
        Settings.current(),
        [],
    )
    return record.record_eager(module, inputs, list(seeds), record.Route())


def value(ref, precision=precisions.EAGER):
    return Evaluation(precision).tensor(ref)


def steps(ref):
    return steps_behind([ref.storage], lambda _: False)


def names(some_steps):
    return [step.name for step in some_steps]


def assert_same(one, other):
    torch.testing.assert_close(one, other, rtol=0, atol=0, equal_nan=True)
