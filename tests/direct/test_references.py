"""Replays from the compiled side's tensors, the references' upkeep, and changed eager runs."""

import pytest
import torch
from agent.reference import experiments, precisions
from agent.reference.eager_run import Seed
from agent.reference.evaluate import Evaluation, References
from agent.reference.local import CompiledValues, Local, Patch
from recording import assert_same, names, randn, recorded, value

X = randn(8)
# What the compiled side is said to have had for the first two ops.
FIRST, SECOND = randn(8, seed=1), randn(8, seed=2)
HALF = torch.arange(8) < 4


@pytest.fixture
def refs():
    return [result.ref for result in recorded(lambda x: x.sin().exp() * 3, X).ordered]


def compiled(*patches):
    values = CompiledValues()
    for ref, data, seen, stored in patches:
        values.add(Patch(ref, data, seen, stored, None))
    return values


@pytest.mark.parametrize(
    ("depth", "expected", "ops"),
    [
        ("seen", SECOND * 3, ["mul"]),
        ("stored", FIRST.exp() * 3, ["exp", "mul"]),
        ("inputs", X.sin().exp() * 3, ["sin", "exp", "mul"]),
    ],
)
def test_a_replay_starts_from_the_nearest_tensors_of_its_depth(refs, depth, expected, ops):
    values = compiled((refs[0], FIRST, None, True), (refs[1], SECOND, None, False))
    local = Local(precisions.EAGER, values, depth, None)
    assert names(local.steps(refs[2])) == ops
    assert_same(local.tensor(refs[2]), expected)


def test_a_wide_replay_starts_from_the_same_tensors(refs):
    local = Local(precisions.FLOAT64, compiled((refs[0], FIRST, None, True)), "seen", None)
    assert_same(local.tensor(refs[2]), FIRST.double().exp() * 3)


def test_the_tensor_on_trial_does_not_vouch_for_itself(refs):
    values = compiled((refs[0], FIRST, None, True), (refs[1], SECOND, None, True))
    local = Local(precisions.EAGER, values, "seen", refs[1].storage)
    assert_same(local.tensor(refs[1]), FIRST.exp())


def test_elements_that_were_not_seen_are_computed(refs):
    local = Local(precisions.EAGER, compiled((refs[0], FIRST, HALF, False)), "seen", None)
    assert (names(local.steps(refs[1])), names(local.unseen_steps(refs[1]))) == (
        ["sin", "exp"],
        ["exp"],
    )
    assert_same(local.tensor(refs[1]), torch.where(HALF, FIRST, X.sin()).exp())


def test_a_view_that_was_seen_gives_part_of_its_storage():
    part, whole = recorded(lambda x: ((y := x.sin())[::2], y * 3), X).outputs
    local = Local(precisions.EAGER, compiled((part, FIRST[:4], None, True)), "seen", None)
    expected = X.sin()
    expected[::2] = FIRST[:4]
    assert_same(local.tensor(whole), expected * 3)


@pytest.mark.parametrize(("stored", "kept"), [(True, [1]), (False, [0, 1])])
def test_what_lies_behind_a_whole_buffer_is_forgotten(refs, stored, kept):
    values = compiled((refs[0], FIRST, None, True), (refs[1], SECOND, None, stored))
    values.keep_for([refs[2].storage])
    assert list(values.patches) == [refs[at].storage for at in kept]


def test_a_pinned_tensor_changes_what_was_computed_from_it(refs):
    references = References()
    references.of(refs[2])
    references.pin(refs[0], FIRST, HALF)
    pinned = torch.where(HALF, FIRST, X.sin())
    expected = {"eager": pinned.exp() * 3, "float64": pinned.double().exp() * 3}
    assert_same(references.of(refs[2]), expected)


def test_an_evaluation_keeps_few_tensors_and_computes_the_others_again():
    def long(x):
        for _ in range(50):
            x = x + 1
        return x

    refs = [result.ref for result in recorded(long, torch.zeros(2)).ordered]
    evaluation = Evaluation(precisions.EAGER, lambda storage: storage is refs[9].storage)
    assert evaluation.tensor(refs[-1]).tolist() == [50, 50]
    assert len(evaluation.rows) <= Evaluation.GRACE + 2
    assert (evaluation.has(refs[9].storage), evaluation.has(refs[19].storage)) == (True, False)
    assert evaluation.tensor(refs[19]).tolist() == [20, 20]


def test_an_ops_own_error_is_carried_to_the_output(refs):
    # The kernel had other inputs than eager, so only the difference from its replay is its own.
    error = experiments.OwnError(refs[0], torch.full((8,), 2.5), torch.full((8,), 2.0), HALF)
    changed = experiments.WithError(error).tensor(refs[2])
    assert_same(changed, (X.sin() + 0.5 * HALF).exp() * 3)


def test_only_the_chosen_steps_skip_their_rounding():
    x = randn(200, dtype=torch.bfloat16)
    first, _, last = (r.ref for r in recorded(lambda x: (x * 1.3 + x) * 7, x).ordered)
    changed = experiments.WithoutRounding({first.storage.step}).tensor(last).bfloat16()
    assert_same(changed, (x.float() * 1.3 + x).bfloat16() * 7)
    assert not torch.equal(changed, value(last))


def test_inputs_move_by_one_unit_in_the_last_place_but_for_zeros_and_infinities():
    x = torch.cat([torch.tensor([0, torch.inf]), randn(50)])
    (output,) = recorded(lambda x: x.clone(), x).outputs
    moves = experiments.WithInputsMoved().tensor(output).view(torch.int32) - x.view(torch.int32)
    assert (moves[:2].tolist(), set(moves[2:].tolist())) == ([0, 0], {-1, 1})


def test_autograds_own_zeros_are_given_memory():
    eager = recorded(lambda x: x.sgn(), randn(3).requires_grad_(), seeds=[Seed(0, base=False)])
    eager.tangents[0].storage.given = torch.ones(3)
    gradient = value(eager.gradients[0])
    assert gradient.data_ptr()
    assert_same(gradient, torch.zeros(3))


def test_a_tensor_that_repeats_its_elements_can_be_laid_out():
    ref = recorded(lambda x: x.expand(3, 8), X).outputs[0]
    assert_same(precisions.laid_out(FIRST.expand(3, 8), ref), FIRST)
