"""Results that a comparison of tensors within a tolerance would miss. Each marked line is one."""

import contextlib
import itertools
import operator

import torch
import torch._inductor.config as config
from torch._inductor.codegen.cpp import CppOverrides, CppVecOverrides
from torch.utils.checkpoint import checkpoint

# The damaged code must not be cached under the key of right code.
config.fx_graph_cache = False
torch.manual_seed(0)
x = torch.randn(64)


def attempt(function, *arguments):
    try:
        result = function(*arguments)
        if getattr(result, "requires_grad", False):
            result.sum().backward()
    except Exception as error:
        print(type(error).__name__)


@contextlib.contextmanager
def generating(name, text):
    before = [getattr(overrides, name) for overrides in (CppOverrides, CppVecOverrides)]
    for overrides in (CppOverrides, CppVecOverrides):
        setattr(overrides, name, staticmethod(text.format))
    yield
    for overrides, function in zip((CppOverrides, CppVecOverrides), before, strict=True):
        setattr(overrides, name, staticmethod(function))


def broken(how):
    return config.patch({"cpp.inject_relu_bug_TESTING_ONLY": how})


with broken("compile_error"):
    attempt(lambda: torch.compile(lambda x: x.relu() * 2)(x))  # compile error
with broken("runtime_error"):
    attempt(lambda: torch.compile(lambda x: x.relu() * 3)(x))  # runtime error
# Only the gradient of sin has a cosine.
weight = x.clone().requires_grad_()
with generating("cos", "no such code {}"):
    attempt(lambda: torch.compile(lambda x: x.sin() * 4)(weight))  # backward compile error
with generating("cos", "({{ throw 1; {}; }})"):
    attempt(lambda: torch.compile(lambda x: x.sin() * 5)(weight))  # backward runtime error

attempt(torch.compile(lambda x, at: x[at]), x, torch.tensor([99]))
attempt(lambda: checkpoint(torch.compile(lambda x: x.exp() * x), weight, use_reentrant=False))


def spoil(graph):
    for node in graph.find_nodes(op="call_function", target=operator.mul):
        node.args = tuple(3 if argument == 2 else argument for argument in node.args)
        node.meta["val"] = node.meta["val"] // 2 * 3


def counting(x):
    return x.abs(), x.shape[0] * 2  # number


with config.patch(post_grad_custom_post_pass=spoil):
    torch.compile(counting, dynamic=True)(x)
with torch._dynamo.config.patch(capture_scalar_outputs=True):
    for _ in range(3):
        torch.compile(lambda x: (x.erf().sum().item(), (x > 0).sum().item() + 1))(torch.randn(64))


def small(x):
    return x.relu() * 1e-6  # small values


def beside(a, b, x):
    gap = a.erf() - b
    return gap / (gap.abs() + 1e-12) * 1e3, gap.sqrt(), x.relu()  # beside noise


def behind(a, b, x):
    gap = a.erf() - b
    return gap / (gap.abs() + 1e-12) + x.relu().clamp(max=0.5)  # behind its own noise


def dropped(x):
    return torch.nn.functional.dropout(x.relu() * 1e-6)  # after draws


large = torch.full((64,), 1e9)
with broken("accuracy"):
    for function, given in itertools.product((small, dropped), [*[large] * 5, x]):
        torch.compile(function)(given)
    for function in (beside, behind):
        torch.compile(function)(x, x.erf(), large)
        torch.compile(function)(x, x - 9, x.clone())


def noisy(a, b):
    return (a.erf() - b) * 1e-3


def changing(hidden, x):
    hidden += x.sin()  # changed input


for _ in range(8):
    torch.compile(noisy)(fresh := torch.randn(64), fresh.erf())
for _ in range(2):
    hidden = weight * 2
    torch.compile(changing)(hidden, weight)
    hidden.square().sum().backward()
other = x.clone().requires_grad_()
torch.autograd.grad(torch.compile(lambda a, b: (a * b, b.exp()))(weight, other)[0].sum(), [weight])

# Nothing may hang on the name of AOTAutograd's class.
make_function = torch.autograd.function.FunctionMeta.__init__
torch.autograd.function.FunctionMeta.__init__ = lambda cls, _name, *rest: make_function(
    cls, "Renamed", *rest
)
with generating("cos", "{}"):
    attempt(torch.compile(lambda x: x.sin() * 6), weight)  # renamed
