"""Custom ops that count their calls. Argument: `correct`, or `wrong` for the marked lines."""

import collections
import contextlib
import sys
import threading

import torch
import torch._inductor.config as config

torch.manual_seed(0)
calls = collections.Counter()
x = torch.randn(6, 16)
meeting = threading.Barrier(2)


def custom(name, function, schema="(Tensor x) -> Tensor", fake=torch.empty_like, **options):
    def counted(*arguments):
        calls[name] += 1
        return function(*arguments)

    mutates = ["target"] if "!" in schema else []
    op = torch.library.custom_op(
        f"tests::{name}", counted, mutates_args=mutates, schema=schema, **options
    )
    op.register_fake(fake)
    return op


def refuse_large(x):
    if x.max() > 50:
        raise ValueError("too large")
    return x.clone()


def nothing(*_):
    return None


def mirror_into(source, target):
    for row in range(len(source)):
        target[row] = source[-1 - row]


def meet(x):
    meeting.wait(600)
    return x.clone()


INTO = "(Tensor source, Tensor(a!) target) -> ()"
numbered = custom("numbered", lambda x: x + calls["numbered"])
shaken = custom("shaken", lambda x: x * torch.rand_like(x))
shaken.register_autograd(lambda _, gradient: numbered(gradient * 3))
mirror = custom("mirror", mirror_into, INTO, nothing)
nested = custom("nested", torch.compile(lambda x: x.cos() + 1))
picky = custom("picky", refuse_large)
waiting = custom("waiting", meet)
flexible = custom(
    "flexible",
    lambda x: x.as_strided(x.shape, (6, 1)).clone(),
    fake=lambda x: x.new_empty(x.shape),
    tags=[torch.Tag.flexible_layout],
)
turned = custom("turned", lambda x: x.t().contiguous().t())
careless = custom(
    "careless",
    lambda x: (x + 1, x.new_zeros(3)),
    "(Tensor x) -> (Tensor, Tensor)",
    lambda x: (torch.empty_like(x), x.new_empty(0)),
)
sneaky = custom("sneaky", lambda x: x.mul_(2).clone())
unseen = custom("unseen", lambda x: x.mul_(2).sum() and None, "(Tensor x) -> ()", nothing)


def repeated(x):
    numbered(x * 9)
    return numbered(x.sin()) * numbered(x.cos()).exp() + numbered(x.bfloat16() * 3)


def into_empty(x):
    out = torch.empty_like(x)
    mirror(x.tanh(), out)
    return out * 2


def branching(x):
    return torch.cond(x.sum() > 0, lambda x: numbered(x.sin()), torch.cos, (x.abs(),))


def correct():
    for _ in range(3):
        for function in (repeated, into_empty, branching, lambda x: nested(x * 2) - 1):
            print(torch.compile(function)(x).sum().item())
        weight = x.clone().requires_grad_()
        torch.compile(lambda x: shaken(x.sin()).square())(weight).sum().backward()
        print(weight.grad.sum().item())
    print(torch.compile(lambda x: careless(x)[0] * 2)(x).sum().item())
    for scale in (1, 100):
        try:
            torch.compile(lambda x: picky(x.abs()) + 1)(x * scale)
        except ValueError as error:
            print(error)
    compiled = torch.compile(lambda x: waiting(x * 2) + 1)
    threading.Thread(target=meeting.wait).start()
    compiled(x)
    other = threading.Thread(target=compiled, args=[x])
    other.start()
    print(compiled(x).sum().item())
    other.join()


def called_from_cpp():
    for _ in range(2):
        print(torch.compile(lambda x: shaken(x.sin()) * 2, options={"cpp_wrapper": True})(x).sum())


def before(x):
    return numbered(x.relu() * 1e-6)  # before a custom op


def undeclared(x):
    hidden = x + 1
    return hidden.cos() + sneaky(hidden)  # undeclared


def dropped(x):
    unseen(x)  # dropped
    return x + 1


def strided(x):
    return flexible(x.t().contiguous())


def drop_copies(graph):
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.clone.default):
        node.replace_all_uses_with(node.args[0])
        graph.erase_node(node)


def overlapping(x):
    mirror(x.clone(), x)  # overlapping
    return x * 2


def wrong():
    with config.patch({"cpp.inject_relu_bug_TESTING_ONLY": "accuracy"}):
        for given in (torch.full_like(x, 1e9), x):
            torch.compile(before)(given)
    torch.compile(undeclared)(x)
    torch.compile(dropped)(x.clone())
    with config.patch(size_asserts=False):
        torch.compile(lambda x: turned(x + 1).sin())(x)  # wrong fake
    with contextlib.suppress(AssertionError):
        torch.compile(lambda x: turned(x + 2).cos())(x)  # wrong and asserted
    with config.patch(post_grad_custom_post_pass=drop_copies):
        torch.compile(strided)(x)  # strided
    # This skips the check that keeps an op from writing over its own input.
    from torch._inductor import ir  # noqa: PLC0415

    create = ir.FallbackKernel.create.__func__
    ir.FallbackKernel.create = classmethod(
        lambda cls, op, _source, target: create(cls, op, target, target)
    )
    with config.patch(fx_graph_cache=False):
        torch.compile(overlapping)(x.clone())


globals()[sys.argv[1]]()
print(sorted(calls.items()))
