"""Ops that the compiler leaves a little off, or much less accurate than eager, and no fault."""

import torch
import torch._inductor.config as config
import torch.nn.functional as F

aten = torch.ops.aten
torch.manual_seed(0)


def move_a_factor(graph):
    first, second = graph.find_nodes(op="call_function", target=aten.mul.Tensor)
    first.update_arg(1, first.args[1] * 1.0001)
    second.update_arg(1, second.args[1] / 1.0001)


with config.patch(post_grad_custom_post_pass=move_a_factor):
    torch.compile(lambda x: (x * 3).relu() * 5)(torch.randn(8, 64))

# A fresh batch norm scales by 1 - 5e-6, and freezing moves that into the convolution.
folded = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.ReLU())
with config.patch(freezing=True), torch.no_grad():
    torch.compile(folded.eval())(torch.randn(2, 3, 16, 16))

# Equal terms all round one way. The default eps of rms_norm follows the dtype.
torch.compile(lambda x, y: (x.mean(0), F.rms_norm(y, (64,))))(
    torch.full((4000, 16), 0.1), torch.randn(8, 64) * 1e-3
)


def promoted(x, y):
    """The kernel rounds the product, and then goes on with it as it was before."""
    return (x * 1.7).bfloat16() * y, (x * 1.3).half().float().sin()


# The kernel rounds each term, and adds it as it was before.
torch.compile(lambda x: F.elu(x.clamp(-0.5, 0.5)).mean(-1))(torch.randn(64, 133).half())

# NaNs and zeros of either sign, and a constant that a pass folds and then removes.
torch.compile(lambda x, n: (x.sqrt().log().maximum(x * -0.0), (n + n * 0) * 2))(
    torch.randn(8, 64), torch.arange(9)
)


def through_views(x):
    y = x * 1.1
    y.t()[2:6].sub_(3)
    y.diagonal().div_(0.37)
    return y.sin(), x.as_strided_scatter(x[0, :4] * 2, (4,), (3,), 1)


torch.compile(promoted)(torch.randn(8, 64), torch.randn(8, 64))
sum(t.sum() for t in torch.compile(through_views)(torch.randn(8, 8, requires_grad=True))).backward()
