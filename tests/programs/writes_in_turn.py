"""Several writes to one tensor. Each line that is marked has a fault, which a pass puts in."""

import torch
import torch._inductor.config as config
import torch.nn.functional as F

aten = torch.ops.aten


def row_by_row(x):
    y = torch.empty_like(x)
    for row in range(len(x)):
        y[row] = F.gelu(x[row])
    return y.sum(0), y.softmax(-1)


def wrong_later(x):
    y = x.sin()
    y[0] = 5.0
    y[1] = 6.0
    y.view(2, -1)[1, :4] = 7.0
    total = y.sum(0)
    return total.sqrt()  # after the writes


def wrong_write(x):
    y = x.sin()
    y[0] = 5.0
    y[1] = x[2].cos()
    y[2] = 7.0  # among the writes
    y[3] = 8.0
    return y.sum(0)


def as_if_unwritten(x):
    y = torch.zeros(2, 16)
    y.index_add_(0, torch.arange(4) % 2, x)
    total = y.sum(0)  # gives what it would without the write
    return total + 1


def wrong_view(x):
    y = x.sin()
    y[:, 0].zero_()
    part = y[:, :4]  # a view of what was written
    return part.exp()


def wrong_in_a_view(x):
    y = x * 2
    y[1:].sigmoid_()  # before a write to all of it
    y.add_(1)
    return y


def seen_in_part(x):
    y = x.clone()
    y.mul_(2)
    y.index_put_((torch.tensor([0, 2]),), x[:2], accumulate=True)  # shows only on the diagonal
    y.diagonal().add_(1)
    return y


def wrong_both_ways(x):
    y = x.sin()
    y[0].add_(1)
    y[1:3].mul_(1.75)  # and in its gradient
    y[:, 1].zero_()
    return y * x


def into_a_view(x):
    y = x.sin()
    rows = y.view(2, -1)
    rows[0] = x[0].repeat(2)
    y[3] = 3.0
    rows[1, :4] = 9.0
    return y.exp(), rows.sum(0)


def scaling(target, factor):
    def spoil(graph):
        (node,) = graph.find_nodes(op="call_function", target=target)
        with graph.inserting_after(node):
            wrong = graph.call_function(aten.mul.Tensor, (node, factor))
        wrong.meta.update(node.meta)
        node.replace_all_uses_with(wrong, lambda user: user is not wrong)

    return spoil


def other_number(graph):
    graph.find_nodes(op="call_function", target=aten.full.default)[1].update_arg(1, 4.0)


def other_factor(graph):
    for node in graph.find_nodes(op="call_function", target=aten.mul.Tensor):
        if node.args[1] == 1.75:
            node.update_arg(1, 1.5)


def no_accumulation(graph):
    (node,) = graph.find_nodes(op="call_function", target=aten.index_put.default)
    node.update_arg(3, False)


def shift(graph):
    (node,) = graph.find_nodes(op="call_function", target=aten.slice.Tensor)
    node.args = (node.args[0], 1, 1, 5)


torch.manual_seed(0)
config.fx_graph_cache = False
for function, spoil in [
    (row_by_row, None),
    (wrong_later, scaling(aten.sqrt.default, 1.01)),
    (wrong_write, other_number),
    (as_if_unwritten, scaling(aten.sum.dim_IntList, 0)),
    (wrong_view, shift),
    (wrong_in_a_view, scaling(aten.sigmoid.default, 1.01)),
    (seen_in_part, no_accumulation),
]:
    with config.patch(post_grad_custom_post_pass=spoil):
        torch.compile(function)(torch.randn(4, 16))

with config.patch(post_grad_custom_post_pass=other_factor):
    torch.compile(wrong_both_ways)(torch.randn(4, 16, requires_grad=True)).sum().backward()

results = torch.compile(into_a_view)(torch.randn(4, 16, requires_grad=True))
torch.autograd.backward(results, [torch.randn_like(result) for result in results])
