"""Compiled calls that do not do what their Python does. Each marked line must be a culprit.

Most drop their guards on purpose, so that they are wrong on every PyTorch.
"""

import binascii
import contextlib
import random
import threading
import types

import torch
from torch import nn
from torch.autograd import forward_ad

torch.manual_seed(0)
x = torch.randn(4, 8)
own = threading.local()


def unguarded(function, backend="eager"):
    options = {"guard_filter_fn": lambda guards: [False] * len(guards)}
    return torch.compile(function, backend=backend, options=options)


def stale(function, *, backend="eager", **later):
    settings = types.SimpleNamespace(gain=2.0, on=False, off=True, log=[], weight=torch.ones(8))
    settings.table = {"a": 1, "b": 2}
    compiled = unguarded(function, backend)
    compiled(x, settings)  # first call
    vars(settings).update(later)
    compiled(x, settings)


def constant(x, settings):
    hidden = x.tanh()
    loud = hidden * settings.gain  # constant
    return (loud + 1).floor()


def slight(x, settings):
    return x.cos() - x * settings.gain  # slight


def dropped(x, settings):
    hidden = x.sin()
    if settings.on:
        hidden = hidden.relu()  # dropped
    return hidden + 1


def added(x, settings):
    hidden = x.sin()
    if settings.off:
        hidden = hidden.abs()  # added
    return hidden + 1


def mutation(x, settings):
    if settings.on:
        settings.weight[2:4] += 1  # mutation
    return x + 1


def state(x, settings):
    hidden = x + 1
    if settings.on:
        settings.log.append("seen")  # state
    return hidden


def order(x, settings):
    if settings.on:
        settings.table["a"] = settings.table.pop("a")  # order
    return x + 1


def alias(x, settings):
    return x if settings.on else x.clone()  # alias


def per_thread(x, settings):
    if settings.on:
        own.count = 1  # per thread
    return x + 1


def rate(x, settings):
    return nn.functional.dropout(x, 0.9 if settings.on else 0.1)  # rate


def number(x, settings):
    return x + 1, 3 if settings.on else 4  # number


def swallowed(x, settings):
    if settings.on:
        raise ValueError("not now")  # swallowed
    return x + 1


def after_break(x, settings):
    scale = float(x.max())
    torch._dynamo.graph_break()
    return (x.exp() / scale).pow(3 if settings.on else 2)  # after a break


def among_draws(x, settings):
    hidden = nn.functional.dropout(x, 0.5)
    return hidden * (5 if settings.on else 2)  # among draws


stale(constant, backend="inductor", gain=5.0)
stale(slight, gain=2.0002)
stale(among_draws, backend="inductor", on=True)
stale(added, off=False)
for function in (dropped, mutation, state, order, number, swallowed, after_break):
    stale(function, on=True)
for function in (alias, per_thread, rate):
    stale(function, on=True)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.third = (nn.Linear(8, 8) for _ in range(3))

    def forward(self, x):
        x = self.first(x).tanh()  # forward hook
        x = self.second(x).tanh()  # backward hook
        return self.third(x)  # recording hook


def hooked(register, backend="eager"):
    torch._dynamo.reset()
    net = Net()
    compiled = unguarded(net, backend)
    compiled(x).sum().backward()
    register(net)
    compiled(x).sum().backward()


def halve(_module, _inputs, output):
    return output / 2


seen = []
hooked(lambda net: net.first.register_forward_hook(halve))
hooked(lambda net: net.second.register_full_backward_hook(lambda _, g, __: (-g[0],)), "inductor")
hooked(lambda net: net.third.register_forward_hook(lambda *_: seen.append(1)))


@torch.compiler.assume_constant_result
def draw():
    return random.random()  # frozen


frozen = torch.compile(lambda x: x * draw(), backend="eager")
frozen(x)
frozen(x)


def wrong_backend(graph, _inputs):
    (node,) = graph.graph.find_nodes(op="call_method", target="cos")
    node.target = "sin"
    graph.recompile()
    return graph.forward


def for_backend(x):
    hidden = x.exp() + 1
    wave = hidden.cos()  # other op
    return wave * 2


torch.compile(for_backend, backend=wrong_backend)(x)


class Doubling(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x.clone())
    backward = staticmethod(lambda _, gradient: gradient * 2)


def wrong_gradient(graph, _inputs):
    return lambda x: graph(Doubling.apply(x))


torch.compile(lambda x: x.sin(), backend=wrong_gradient)(  # other gradient
    x.clone().requires_grad_()
).sum().backward()


def turning(graph, _inputs):
    return lambda x: [each.t().contiguous().t() for each in graph(x)]


torch.compile(lambda x: x.erf(), backend=turning)(x)  # strides


class Scaling(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x * 1

    @staticmethod
    def backward(context, gradient):
        return gradient * factor  # own backward


scaling = unguarded(lambda x: Scaling.apply(x).sin())
for factor in (2, 3):  # noqa: B007 (the backward reads it)
    scaling(x.clone().requires_grad_()).sum().backward()


library = torch.library.Library("tests", "FRAGMENT")
for name, kernel in {
    "writes": lambda x: x.mul_(2).clone(),
    "views": lambda x: x.view(x.shape),
    "grows": lambda x: x.repeat(2, 1),
}.items():
    library.define(f"{name}(Tensor x) -> Tensor")
    library.impl(name, kernel, "CPU")
    library.impl(name, torch.empty_like, "Meta")


# The compiler drops each of these ops, as it sees no use of their results.
def unused(x):
    torch.ops.tests.writes(x)  # breach: write
    return x + 1


def through_view(x):
    torch.ops.tests.views(x).add_(1)  # breach: alias
    return x + 1


def by_size(x):
    size = torch.ops.tests.grows(x).shape[0]  # breach: fake
    return x * size


for function in (unused, through_view, by_size):
    torch.compile(function, backend="aot_eager" if function is by_size else "inductor")(x.clone())


def no_tangent(graph, _inputs):
    return lambda x: graph(x.detach())


def potential(x):
    return x.sinh()  # tangent


compiled = unguarded(potential, no_tangent)
compiled(x)
with forward_ad.dual_level():
    compiled(forward_ad.make_dual(x, torch.ones_like(x)))


# Dynamo computes these numbers wrongly.
@torch.compiler.substitute_in_graph(binascii.crc32, skip_signature_check=True)
def checksum(_data):
    return 3


def width_of(name):
    width = 8
    width += binascii.crc32(name) % 5  # assigned in a callee
    return width


def by_width(x):
    scale = 2 * width_of(b"a")
    return x.sin() / (scale + 1)


def in_a_loop(x):
    for name in (b"b", b"c", b"d"):
        shift = max(  # assigned in a loop
            binascii.crc32(name) % 11,
            0.5,
        )
        x = x.cos() + shift
    return x


def by_branch(x):
    odd = binascii.crc32(b"d") % 2 == 1  # assigned for a branch
    return x.exp() if odd else x.abs()


def by_argument(x):
    return scaled(x, binascii.crc32(b"a") % 5)  # given as an argument


def scaled(x, count):
    copied = count
    return torch.cat([part * copied for part in x.chunk(2)])


def by_closure(x):
    count = binascii.crc32(b"a") % 5  # assigned in a cell

    def inner():
        more = count + 1
        return x * more

    return inner()


def of_no_consequence(x):
    _unused = binascii.crc32(b"a")
    return x * (binascii.crc32(b"a") % 5)  # another number is innocent


for function in (by_width, in_a_loop, by_branch, by_argument, by_closure, of_no_consequence):
    torch.compile(function, backend="eager")(x)


# Its only missing guard is on the global, so those on PyTorch's own state must hold in the fork.
def by_global(x):
    x = x + 1
    torch._dynamo.graph_break()
    return x * level  # among other guards


only_globals = {"guard_filter_fn": lambda guards: [not guard.is_global for guard in guards]}
compiled = torch.compile(by_global, backend="eager", options=only_globals)
threads = torch.get_num_threads()
torch.set_num_threads(2)
for level in (2, 3):  # noqa: B007 (the function reads it)
    compiled(x)
torch.set_num_threads(threads)


def forgetful(graph, _inputs):
    return lambda x: [result.detach() for result in graph(x)]


def logged(x):
    hidden = x.tanh()
    top = hidden[:2]
    shown = hidden.detach()  # detached
    return top, shown


def cut_off(x):
    hidden = x.tanh()
    top = hidden[:2]  # beside a detach
    return top, hidden.detach()


def from_the_detached(graph, _inputs):
    return lambda x: ((shown := graph(x)[1])[:2], shown)


torch.compile(logged, backend=from_the_detached)(x.clone().requires_grad_())
torch.compile(cut_off, backend=forgetful)(x.clone().requires_grad_())

with contextlib.suppress(Exception):
    torch.compile(lambda x: print(x.sum()), fullgraph=True)(x)  # refused
