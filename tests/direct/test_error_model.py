"""The samples scatter as far as real rounding goes, and not much further."""

import functools

import pytest
import torch
import torch.nn.functional as F
from agent.operators import op_name
from agent.reference import precisions
from agent.reference.error_model import NoisyFloat64, cause_of_rounding
from agent.reference.op_classes import TABLE, OpClass, class_of
from recording import assert_same, randn, recorded, steps, value

EPSILON = torch.finfo(torch.float32).eps
A, B = randn(64, 64, seed=1) * 3, randn(64, 64, seed=2)
ROWS = torch.arange(64) % 5


def samples(ref):
    return torch.stack([value(ref, NoisyFloat64(sample)) for sample in range(8)])


def scatter(ref):
    return (samples(ref) - value(ref, precisions.FLOAT64)).abs().amax(0)


def output_of(function, *values):
    return recorded(function, *values).outputs[0]


def test_each_op_in_the_table_exists_and_has_one_class():
    listed = " ".join(TABLE.values()).split()
    full_names = torch._C._dispatch_get_all_op_names()
    real = {
        name.partition("::")[2].split(".")[0].strip("_")
        for name in full_names
        if name.startswith("aten::")
    }
    assert set(listed) - real == set()
    assert len(listed) == len(set(listed))


def test_the_forms_of_an_op_share_its_class():
    aten = torch.ops.aten
    forms = (aten.add.Tensor, aten.add_.Scalar, aten._foreach_add_.List)
    assert {class_of(op_name(form)) for form in forms} == {OpClass.ROUNDED_ONCE}


# The class of its last step, a function, and the most that it may scatter: in units of epsilon,
# at each element's size plus the typical size.
ROUNDING = {
    "add": (OpClass.ROUNDED_ONCE, lambda a, b, _: a + b, 2),
    "constant": (OpClass.ROUNDED_ONCE, lambda a, _, __: a * 0.1, 3),
    "sum": (OpClass.SUM, lambda a, _, __: a.sum(1), 20),
    "cumsum": (OpClass.SUM, lambda a, _, __: a.cumsum(1), 30),
    "convolution": (OpClass.SUM, lambda a, b, _: F.conv1d(a[None], b.view(16, 64, 4)), 50),
    "mm": (OpClass.PRODUCT, lambda a, b, _: a @ b, 25),
    "index_add": (OpClass.SCATTER, lambda a, b, rows: a.index_add(0, rows, b), 25),
    "div": (OpClass.RELATIVE, lambda a, b, _: a / b, 7),
    "exp": (OpClass.RELATIVE, lambda a, _, __: a.exp(), 20),
    "gelu": (OpClass.SCALED_BY_INPUT, lambda a, _, __: F.gelu(a), 25),
    "erf": (OpClass.OTHER, lambda a, _, __: a.erf(), 6),
    "softmax": (OpClass.OTHER, lambda a, _, __: a.softmax(1), 120),
    "layer_norm": (OpClass.OTHER, lambda a, _, __: F.layer_norm(a, (64,)), 15),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", ROUNDING)
def test_real_rounding_lies_within_the_scatter(name, dtype):
    op_class, function, _ = ROUNDING[name]
    a, b = A.to(dtype), B.to(dtype)
    ref = output_of(function, a, b, ROWS)
    assert class_of(ref.storage.step.name) is op_class
    error = (function(a, b, ROWS) - function(a.double(), b.double(), ROWS)).abs()
    assert error.any()
    assert (error <= 2 * scatter(ref)).all()


@pytest.mark.parametrize("name", ROUNDING)
def test_the_scatter_stays_small(name):
    _, function, most = ROUNDING[name]
    ref = output_of(function, A, B, ROWS)
    size = value(ref, precisions.FLOAT64).abs()
    assert (scatter(ref) / (size + size.square().mean().sqrt())).max() <= most * EPSILON


def test_a_float64_op_scatters_by_its_own_epsilon():
    ref = output_of(lambda a: a.erf(), A.double())
    assert 0 < scatter(ref).max() <= 10 * torch.finfo(torch.float64).eps


def test_moving_and_selecting_values_is_exact():
    ref = output_of(lambda a, b: torch.cat([a.abs(), torch.where(a > b, a, b)]).flip(0), A, B)
    assert {class_of(step.name) for step in steps(ref)} == {OpClass.EXACT}
    assert not scatter(ref).any()


def test_a_cast_or_a_sum_errs_only_if_its_dtype_cannot_hold_the_result():
    x = torch.tensor([0.5, 0.1])
    for function in (lambda x: x.to(torch.bfloat16), lambda x: x + 1024):
        assert (scatter(output_of(function, x)) > 0).tolist() == [False, True]


def test_any_of_equal_values_may_win_but_no_smaller_one():
    x = torch.tensor([[2, 1.999, 2], [0, -1, 0], [1, 2, 1.999]])
    winners = samples(output_of(lambda x: x.argmax(1), x))
    assert [set(row.tolist()) for row in winners.t()] == [{0, 2}, {0, 2}, {1}]


def test_uninitialised_memory_may_hold_anything():
    def fill(x):
        y = x.new_empty(3)
        y[:2].copy_(x)
        return y

    assert scatter(output_of(fill, randn(2))).isnan().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("function", "racing"),
    [
        (lambda x, at: x.scatter(0, at, x + 1), [False, True, False]),
        (lambda x, at: x.index_put((at,), x + 1), [False, True, False]),
        (lambda x, at: x.index_put((at,), x + 1, True), [False, False, False]),
    ],
)
def test_an_element_with_several_writers_may_hold_anything_unless_they_add(function, racing):
    assert (
        scatter(output_of(function, randn(3), torch.tensor([1, 1, 0]))).isnan().tolist() == racing
    )


def test_a_small_result_has_a_floor_only_where_its_class_gives_one():
    x = torch.tensor([1e-20])
    assert scatter(output_of(lambda x: x.sqrt(), x)) < 10 * EPSILON * 1e-10
    assert scatter(output_of(lambda x: F.silu(x, False), x)) < 10 * EPSILON * 1e-20
    assert scatter(output_of(lambda x: x.tanh(), x)) > EPSILON
    assert (
        scatter(output_of(lambda x: F.gelu(x, approximate="none"), torch.tensor([-10.0])))
        > 10 * EPSILON
    )


def test_terms_that_cancel_leave_their_own_error():
    assert scatter(output_of(lambda x: x.sum(), torch.tensor([1e6, 1e-3, -1e6]))) > 1e6 * EPSILON


def test_a_sample_is_repeatable_and_unlike_the_others():
    ref = output_of(lambda a: a.exp(), A)
    drawn = samples(ref)
    assert_same(samples(ref), drawn)
    assert not torch.equal(drawn[0], drawn[1])


def test_tf32_and_atomic_additions_are_not_allowed_on_a_cpu(request):
    product = output_of(lambda a, b: a @ b, A, B)
    added = output_of(ROUNDING["index_add"][1], A, B, ROWS)
    plain = scatter(product).mean()
    matmul = torch.backends.cuda.matmul
    request.addfinalizer(
        functools.partial(setattr, matmul, "fp32_precision", matmul.fp32_precision)
    )
    matmul.fp32_precision = "tf32"
    assert [cause_of_rounding(steps(ref)) for ref in (product, added)] == [None, None]
    assert scatter(product).mean() == plain
