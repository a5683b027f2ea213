"""A slab of a replay is that slab of the whole replay, and takes no more than it needs."""

import pytest
import torch
import torch.nn.functional as F
from agent.protocol import Slab
from agent.reference import axes, slabs
from agent.reference.eager_run import Seed
from agent.reference.error_model import NoisyFloat64
from agent.reference.evaluate import Evaluation, References
from agent.reference.precisions import FLOAT64
from recording import randn, recorded, steps, value

X, IMAGE = randn(12, 8, 10), randn(6, 4, 8, 8)
WORDS = torch.arange(24).view(4, 6) % 9
# Each with its arguments, and the dimensions of its result along which nothing is computed whole.
CUT = {
    "broadcast": (lambda x, y: (x * y).tanh() + 1, [X, randn(8, 1)], [0, 1, 2]),
    "in place": (lambda x: x.sin().add_(x).relu_(), [X], [0, 1, 2]),
    "transposed": (lambda x: x.exp().transpose(0, 2) * 2, [X], [0, 1, 2]),
    "flattened": (lambda x: x.exp().view(96, 10).cos(), [X], [0, 1]),
    "sliced": (lambda x: x.exp()[2:, 1::2, :7] - 1, [X], [0, 1, 2]),
    "narrow floats": (lambda x: x.bfloat16().exp().float(), [X], [0, 1, 2]),
    "softmax": (lambda x: x.exp().softmax(1), [X], [0, 2]),
    "cumsum": (lambda x: x.exp().cumsum(-1), [X], [0, 1]),
    "sum": (lambda x: x.exp().sum(1), [X], [0, 1]),
    "mean": (lambda x: x - x.exp().mean((0, -1), keepdim=True), [X], [1]),
    "cat": (lambda x: torch.cat([x.sin(), x.cos()], 1), [X], [0, 2]),
    "layer_norm": (lambda x, w: F.layer_norm(x.exp(), (10,), w), [X, randn(10)], [0, 1]),
    "linear": (lambda x, w, b: F.linear(x, w, b).neg(), [X, randn(16, 10), randn(16)], [0, 2]),
    "bmm": (lambda x, y: x @ y, [X, randn(12, 10, 6)], [0, 1, 2]),
    "conv": (lambda x, w: F.conv2d(x.exp(), w, padding=1), [IMAGE, randn(5, 4, 3, 3)], [0]),
    "pool": (lambda x: F.max_pool2d(x.exp(), 2), [IMAGE], [0, 1]),
    "batch_norm": (
        lambda x, m, v: F.batch_norm(x.exp(), m, v, training=True),
        [IMAGE, randn(4), randn(4).abs()],
        [1],
    ),
    "embedding": (lambda i, w: F.embedding(i, w.exp()), [WORDS, randn(9, 20)], [2]),
    "index_put": (
        lambda x, i: x.exp().index_put((i,), x[:3].sin(), accumulate=True),
        [X, torch.tensor([1, 5, 1])],
        [1, 2],
    ),
    "flip": (lambda x: x.flip(0).exp(), [X], []),
    "roll of a view": (lambda x: x.exp().view(8, 12, 10).roll(1, 0), [X], []),
}


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(slabs, "LARGE", 64)
    monkeypatch.setattr(slabs, "_SLAB", 64)


def whole(ref):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(axes, "axes_of", lambda _: [])
        return value(ref, FLOAT64)


def check_every_slab(ref, cut):
    expected = whole(ref)
    for dim, size in enumerate(ref.sizes):
        run = Evaluation(FLOAT64, lambda _: True)
        parts = [run.slab(ref, Slab(dim, at, min(3, size - at))) for at in range(0, size, 3)]
        torch.testing.assert_close(torch.cat(parts, dim), expected, rtol=1e-12, atol=1e-12)
        assert dim not in cut or not slabs.is_large(*run.rows)
    torch.testing.assert_close(value(ref, FLOAT64), expected, rtol=1e-12, atol=1e-12)
    torch.testing.assert_close(References().in_float64(ref), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("name", CUT)
def test_slabs_make_up_the_whole(name):
    function, arguments, cut = CUT[name]
    check_every_slab(recorded(function, *arguments).outputs[0], cut)


@pytest.mark.parametrize(
    "name", ["softmax", "layer_norm", "linear", "conv", "pool", "batch_norm", "embedding"]
)
def test_slabs_of_gradients_make_up_the_whole(name):
    function, arguments, _ = CUT[name]
    trained = [a.clone().requires_grad_(a.is_floating_point() and a.numel() > 4) for a in arguments]
    eager = recorded(function, *trained, seeds=[Seed(0, base=False)])
    (tangent,) = eager.tangents
    tangent.storage.given = randn(tangent.storage.length, seed=3)
    gradients = [*filter(None, eager.gradients)]
    assert gradients
    for ref in gradients:
        check_every_slab(ref, [])


def first_slab(function, *arguments):
    ref = recorded(function, *arguments).outputs[0]
    storages = [ref.storage, *(read for step in steps(ref) for read in step.reads)]
    return slabs.plan(ref, storages, [Evaluation(FLOAT64)])


def test_the_slabs_cut_the_largest_argument():
    assert first_slab(lambda x, w: x @ w.T, randn(2, 16), randn(200, 16)).dim == 1
    assert first_slab(lambda x, w: x @ w.T, randn(200, 16), randn(2, 16)).dim == 0
    assert first_slab(lambda x: x.softmax(0), randn(200, 16)).dim == 1


def test_what_cannot_be_cut_has_no_slabs():
    assert first_slab(lambda x: x.flip(0), randn(200, 16)) is None
    assert first_slab(lambda x: x.sum(), randn(200, 16)) is None


def test_a_slab_has_the_allowance_of_the_whole():
    ref = recorded(lambda x: x.sum(0), randn(4000, 8).abs()).outputs[0]
    exact = whole(ref)[:2]

    def scatter(slab):
        runs = [Evaluation(NoisyFloat64(sample)).slab(ref, slab)[:2] for sample in range(24)]
        return float((torch.stack(runs) - exact).abs().mean())

    assert scatter(Slab(0, 0, 2)) == pytest.approx(scatter(None), rel=0.2)
