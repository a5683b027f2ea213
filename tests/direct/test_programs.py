"""A recorded program gives what PyTorch gives, in eager's precision and in wider ones."""

import pytest
import torch
from agent.channel import UnsupportedError
from agent.reference import precisions
from agent.reference.eager_run import Seed
from agent.reference.program import defined_elements
from recording import assert_same, names, randn, recorded, steps, value


def through_a_view(x):
    y = x.sin()
    y[1:, ::2].mul_(3)
    return y.t().exp()


def through_two_aliases(x):
    y = x * 2
    row, column = y[0], y[:, 0]
    row.add_(1)
    column.mul_(row[0].clone())
    return row + y.sum(0)


def into_its_input(x):
    x[2].tanh_()
    return x.cumsum(1)


FUNCTIONS = {
    "chain": lambda x: (x.sin() * 3 + x).softmax(1),
    "views": lambda x: x.exp().t()[1:, None].expand(5, 2, 4).diagonal(0, 0, 2),
    "several results": lambda x: x.sin().sort(1)[0] * x.max(1, True)[1],
    "complex": lambda x: torch.view_as_complex(x.sin().view(4, 3, 2)).conj().imag * 3,
    "through a view": through_a_view,
    "through two aliases": through_two_aliases,
    "into its input": into_its_input,
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_program_gives_pytorchs_bits_in_both_precisions(function):
    x = randn(4, 6)
    (output,) = recorded(function, x).outputs
    assert_same(x, randn(4, 6))
    assert_same(value(output), function(x.clone()))
    assert_same(value(output, precisions.FLOAT64), function(x.double()))


def test_a_view_is_no_step():
    eager = recorded(lambda x: x.sin().t()[1:], randn(4, 6))
    whole, transposed, part = eager.ordered
    assert names(steps(part.ref)) == ["sin"]
    assert part.ref.storage is whole.ref.storage
    assert (part.ref.sizes, part.ref.strides, part.ref.offset) == ((5, 4), (1, 6), 1)
    assert [result.is_view for result in eager.ordered] == [False, True, True]
    assert (transposed.selects, part.selects) == (False, True)


def test_as_strided_selects_even_if_it_shows_every_element():
    eager = recorded(lambda x: x.sin().as_strided((6, 4), (1, 6)), randn(4, 6))
    assert eager.ordered[-1].ref.is_whole()
    assert eager.ordered[-1].selects


def test_every_version_of_a_storage_can_be_had_in_any_order():
    x = randn(5)
    first, second, third = recorded(lambda x: x.sin().mul_(2).add_(1), x).ordered
    assert_same(value(third.ref), x.sin() * 2 + 1)
    assert_same(value(first.ref), x.sin())
    assert_same(value(second.ref), x.sin() * 2)


def test_a_changed_input_has_a_version_before_and_one_after():
    x, changed = randn(4, 6), randn(4, 6)
    into_its_input(changed)
    eager = recorded(into_its_input, x)
    assert_same(value(eager.inputs_after[0]), changed)
    assert_same(value(eager.inputs_before[0]), x)


def test_inputs_that_share_memory_still_do():
    x = randn(6)
    (output,) = recorded(lambda a, b: a.mul_(2) + b, x[:4], x[2:]).outputs
    assert_same(value(output), x[:4] * 2 + torch.cat([x[2:4] * 2, x[4:]]))


def test_bits_are_read_in_the_dtype_that_they_were_written_for():
    x = randn(8)
    (output,) = recorded(lambda x: (x * 2).view(torch.int32) + 1, x).outputs
    assert_same(value(output, precisions.FLOAT64), (x * 2).view(torch.int32) + 1)


def test_float32_skips_the_roundings_of_a_narrow_float():
    x = randn(50, dtype=torch.bfloat16)
    (output,) = recorded(lambda x: x * 1.1 + x, x).outputs
    assert_same(value(output), x * 1.1 + x)
    assert_same(value(output, precisions.FLOAT32), x.float() * 1.1 + x.float())


def test_only_written_elements_of_an_empty_tensor_are_defined():
    def fill(x):
        y = x.new_empty(4)
        return y[1:3].copy_(x), y

    part, whole = recorded(fill, randn(2)).outputs
    assert defined_elements(whole).tolist() == [False, True, True, False]
    assert defined_elements(part) is None


def test_draws_are_the_scripts_in_every_precision_and_leave_its_generator_alone():
    torch.manual_seed(1)
    eager = recorded(lambda x: torch.rand_like(x) + x, torch.zeros(9))
    drawn = torch.rand(9)
    assert eager.random_ops == {eager.ordered[0].op}
    assert_same(value(eager.outputs[0]), drawn)
    assert_same(value(eager.outputs[0], precisions.FLOAT64), drawn.double())


def layer(x, weight, _unused):
    hidden = (x @ weight).tanh()
    return hidden * hidden[:1]


def recorded_layer():
    values = [randn(3, 3, seed=seed).requires_grad_() for seed in range(3)]
    return values, recorded(layer, *values, seeds=[Seed(0, base=False)])


@pytest.mark.parametrize(
    ("precision", "dtype"), [(precisions.EAGER, torch.float32), (precisions.FLOAT64, torch.float64)]
)
def test_a_backward_takes_its_tangents_afterwards(precision, dtype):
    values, eager = recorded_layer()
    tangent = randn(3, 3, seed=9)
    eager.tangents[0].storage.given = precisions.laid_out(tangent, eager.tangents[0])
    values = [each.detach().to(dtype).requires_grad_() for each in values]
    expected = torch.autograd.grad(layer(*values), values[:2], tangent.to(dtype))
    assert eager.gradients[2] is None
    assert_same([value(ref, precision) for ref in eager.gradients[:2]], list(expected))


def test_a_gradient_is_refused_until_its_tangent_is_given():
    _, eager = recorded_layer()
    with pytest.raises(UnsupportedError, match="missing"):
        value(eager.gradients[0])


def test_a_step_of_the_backward_belongs_to_the_op_that_it_differentiates():
    _, eager = recorded_layer()
    ops = {step.name: step.op for step in steps(eager.gradients[0])}
    assert ops["tanh_backward"] == ops["tanh"] != ops["mm"]
    assert eager.results["gradient", ops["tanh"], 0, 0][()].ref.storage.step.name == "tanh_backward"
