"""Collectives over gloo, under torchrun. A marked line has a planted fault on rank 1 alone."""

import datetime
import sys

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

dist.init_process_group("gloo")
if dist.get_rank() == 1:
    import planted  # noqa: F401
torch.manual_seed(0)
mesh = init_device_mesh("cpu", (2,))


class Block(torch.nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.up, self.down = torch.nn.Linear(16, 32), torch.nn.Linear(32, 16)
        self.activation = activation

    def forward(self, x):
        return self.down(self.activation(self.up(x))).tanh()


def train(model, parameters):
    optimizer = torch.optim.SGD(parameters, lr=0.1)
    for _ in range(2):
        loss = model(torch.randn(4, 16)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(dist.get_rank(), loss.item(), flush=True)


def tensor_parallel():
    def activation(x):
        grown = x.sinh()  # gradient in a shard
        return grown.atan()  # in a shard

    first, second = Block(torch.relu), Block(activation)
    for block in (first, second):
        parallelize_module(block, mesh, {"up": ColwiseParallel(), "down": RowwiseParallel()})
    model = torch.nn.Sequential(first, second)
    train(torch.compile(model), model.parameters())


def fully_sharded():
    block = Block(lambda x: x.atan())  # under FSDP
    block.compile()
    train(fully_shard(block, mesh=mesh), block.parameters())


def collectives():
    def exchange(x):
        total = functional.all_reduce(x.exp(), "sum", dist.group.WORLD)
        gathered = functional.all_gather_tensor(total.atan(), 0, dist.group.WORLD)  # between two
        part = functional.reduce_scatter_tensor(gathered * 2, "sum", 0, dist.group.WORLD)
        mixed = functional.all_to_all_single(part.sin(), None, None, dist.group.WORLD)
        dist.all_reduce(mixed)
        return mixed + 1

    for _ in range(2):
        print(torch.compile(exchange)(torch.rand(4, 16) + dist.get_rank()).sum().item(), flush=True)


def distributed_tensors():
    def resharded(x, weight):
        hidden = (x @ weight).redistribute(mesh, [Shard(0)])
        return hidden.atan() * 2  # in a DTensor

    weight = distribute_tensor(torch.randn(16, 16), mesh, [Shard(1)]).requires_grad_()
    for _ in range(2):
        x = distribute_tensor(torch.randn(4, 16), mesh, [Replicate()])
        torch.compile(resharded)(x, weight).sum().full_tensor().backward()
    print(weight.grad.to_local().sum().item(), flush=True)


def impatient():
    group = dist.new_group(timeout=datetime.timedelta(milliseconds=100))
    if dist.get_rank() == 1:
        torch.compile(lambda x: x.cos() * 3)(torch.rand(16))
    dist.barrier(group)


for name in sys.argv[1:]:
    globals()[name]()
dist.destroy_process_group()
