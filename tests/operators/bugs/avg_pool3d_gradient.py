# torch.compile and eager disagree here.
#
# On PyTorch 2.16.0+cu132, miscompile: the gradient of avg_pool3d (p3.py:5) gives wrong values
# from right inputs.
import torch
import torch.nn.functional as F


def fn(x):
    avg_pool3d = F.avg_pool3d(x, (4, 5, 6), (2, 3, 2), 2, ceil_mode=True)
    return [avg_pool3d]


def run(fn):
    torch.manual_seed(0)
    x = torch.randn([1, 1, 6, 5, 6]).requires_grad_()
    outputs = fn(x)
    outputs = [output for output in outputs if output.requires_grad]
    torch.manual_seed(1)
    torch.autograd.backward(outputs, [torch.randn(o.shape).to(o) for o in outputs])
    return [x.grad]


eager, compiled = run(fn), run(torch.compile(fn))
torch.testing.assert_close(compiled, eager, equal_nan=True)
