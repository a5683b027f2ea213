"""Masked loads may read discarded lanes outside a buffer. No other access may hide behind them."""

import pytest
from harness import PROGRAMS

OVERREADS = PROGRAMS / "overreads.py"


def notes_of_cleared(run):
    assert (run.status, run.report["verdict"]) == (0, "none"), run.stderr
    assert not [note for note in run.report["unchecked"] if "stays inside" in note["what"]]
    notes = [note for note in run.report["unchecked"] if "masked vector load" in note["why"]]
    return [(note["graph"], note["what"].split()[3]) for note in notes]


def test_the_overreading_of_padding_kernels_is_said_and_accuses_none(tool):
    notes = notes_of_cleared(tool.run(OVERREADS, "padding", "outer_padding"))
    assert notes == [(0, "in_ptr0"), (1, "in_ptr1"), (2, "in_ptr0")]


@pytest.mark.slow
@pytest.mark.costly
def test_every_form_of_masked_load_is_cleared(tool):
    forms = """other_dtypes read_both_ways written_and_then_read gradient symbolic_sizes
        own_build_options bools_in_a_tail"""
    notes = notes_of_cleared(tool.run(OVERREADS, *forms.split()))
    assert {graph for graph, _ in notes} >= set(range(6))


@pytest.mark.parametrize(
    ("program", "access", "offset"),
    [
        ("read_beside_padding", "reads outside its buffers: in_ptr0", 384),
        pytest.param(
            "write_under_a_mask",
            "writes outside its buffers: out_ptr0",
            456,
            marks=pytest.mark.slow,
        ),
        ("lanes_that_are_kept", "reads outside its buffers: in_ptr0", 380),
    ],
)
def test_a_true_stray_in_a_padding_kernel_is_a_finding(any_tool, program, access, offset):
    run = any_tool.run(OVERREADS, program)
    # What lies outside the script's own buffer may also make an output differ.
    (finding,) = (f for f in run.report["findings"] if f["verdict"] != "unknown")
    assert (run.status, finding["fault"]) == (1, "out_of_bounds"), run.stderr
    assert access in finding["summary"]
    assert finding["summary"].endswith(f"at offset {offset}.")
