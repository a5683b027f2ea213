"""What the Markdown report tells a maintainer: each backend's result, float64, the environment."""

import itertools
import json
import re
import shutil

import pytest
from harness import PROGRAMS, TESTS, execute
from markdown_it import MarkdownIt

CASES = TESTS / "cases"
INDUCTOR = 'backend="inductor"'
EMULATING = f"{INDUCTOR}, emulate_precision_casts = True"
ABOVE_INDUCTOR = [f'backend="{b}"' for b in ("eager", "aot_eager", "aot_eager_decomp_partition")]


def markdown_of(build, capture):
    return execute([build / "diverge", "report", "--format=markdown", capture]).stdout


def table_in(markdown):
    """The cells of each row, by its first."""
    rows = []
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(markdown)
    for token, content in itertools.pairwise(tokens):
        rows += [[]] * (token.type == "tr_open")
        if token.type in ("th_open", "td_open"):
            assert all(child.type == "text" for child in content.children)
            rows[-1] = [*rows[-1], "".join(child.content for child in content.children)]
    return {row[0]: row[1:] for row in rows[1:]}


def extracted(tool, run):
    done = execute([tool.diverge, "extract", run.capture, run.capture.with_name("bug")])
    assert done.returncode in (0, 1), done.stderr
    return done, markdown_of(tool.build, run.capture)


def test_an_earlier_capture_gives_its_own_figures_and_the_command_for_the_rest(build):
    capture = TESTS / "fixtures/format-1"
    report = json.loads((capture / "report.json").read_text())
    (tensor,) = (t for t in report["tensors"] if t["id"] == report["findings"][0]["tensor"])
    markdown = markdown_of(build, capture)
    errors = tensor["compiled_vs_float64"]
    figures = [f"{each:.2g}" for each in (tensor["max_abs"], errors["max_abs"], errors["rms"])]
    assert table_in(markdown)["compiled"] == figures
    assert "adds them here:\n\n```sh\ndiverge extract --finding 1 CAPTURE FOLDER\n" in markdown


def test_stored_results_stay_text_in_their_table(build, tmp_path):
    capture = shutil.copytree(TESTS / "fixtures/format-1", tmp_path / "capture")
    name = "a | *b* <i>\n`c`"
    runs = [
        {"backend": name, "outcome": "fails", "from_eager": {"max_abs": 2, "not_finite": 3}},
        {},
    ]
    (capture / "remedies").mkdir()
    (capture / "remedies/1-backends.json").write_text(json.dumps({"torch": name, "runs": runs}))
    table = table_in(markdown_of(build, capture))
    outcome, difference, *_ = table['backend="a | *b* <i>?`c`"']
    assert (outcome, difference) == ("fails", "2, and 3 where a side is NaN or infinite")
    assert table['backend=""'] == ["not reached", "", "", ""]


@pytest.mark.slow
@pytest.mark.costly
def test_the_environment_is_told_without_what_is_private(tool):
    variables = {
        "TORCHINDUCTOR_REDIS_URL": "redis://zelda:hunter2@hyrule.invalid",
        "TORCHINDUCTOR_TEAM_PIN": "73519046",
        "TORCHINDUCTOR_MAX_AUTOTUNE_CONV_BACKENDS": "zelda",
        "TORCHINDUCTOR_MAX_AUTOTUNE_GEMM_BACKENDS": "ATEN,CPP",
    }
    run = tool.run(PROGRAMS / "private_settings.py", **variables)
    markdown = markdown_of(tool.build, run.capture)
    assert not re.search("zelda|hunter2|hyrule|73519046", markdown)
    for part in (
        "TORCHINDUCTOR_MAX_AUTOTUNE_GEMM_BACKENDS=ATEN,CPP\n",
        "TORCHINDUCTOR_REDIS_URL is set; its value is not shown\n",
        "config.aot_inductor.output_path is set; its value is not shown\n",
        "config.cpp.inject_relu_bug_TESTING_ONLY = 'accuracy'\n",
        "config.max_fusion_size = 7\n",
    ):
        assert part in markdown
    assert re.search(r"^- Its build: (no CUDA|CUDA \d)", markdown, re.MULTILINE)
    assert re.search(r"^- System: .*Linux \d", markdown, re.MULTILINE)
    # A repro sets the recipe's variables.
    recipe = json.loads((run.capture / run.report["recipes"][0]["path"]).read_text())
    assert recipe["environment"].keys() & variables == {"TORCHINDUCTOR_MAX_AUTOTUNE_GEMM_BACKENDS"}


@pytest.mark.long
def test_a_skipped_rounding_is_nearer_to_float64_than_eager_is(tool):
    run = tool.run(CASES / "half_cos_floor.py")
    done, markdown = extracted(tool, run)
    table = table_in(markdown)
    assert done.returncode == 0, done.stdout
    assert table["not compiled"][2] == "1"
    for name in ABOVE_INDUCTOR:
        assert table[name] == ["passes", "0", *table["not compiled"][2:]]
    assert table[INDUCTOR] == ["fails", "1", "0", "0"]
    # It does not help in every PyTorch.
    alone = tool.alone(
        run.capture.with_name("bug") / "repro.py", TORCHINDUCTOR_EMULATE_PRECISION_CASTS=1
    )
    assert table[EMULATING][0] == ("fails" if alone.returncode else "passes")


@pytest.mark.long
def test_float64_has_eagers_inputs_and_incoming_gradients(any_tool):
    run = any_tool.run(PROGRAMS / "half_gradient.py")
    # The forward's finding comes first. As the backward's, its script compares gradients.
    run.report["findings"][0]["phase"] = "backward"
    (run.capture / "report.json").write_text(json.dumps(run.report))
    _, markdown = extracted(any_tool, run)
    table = table_in(markdown)
    assert "cover all its gradients" in markdown
    # That gradient only passes on or drops what comes in, so eager makes no error.
    assert table["not compiled"] == ["", "", "0", "0"]
    assert (table[INDUCTOR][0], table[INDUCTOR][1]) == ("fails", table[INDUCTOR][2])


@pytest.mark.long
def test_draws_are_not_compared_with_float64(any_tool):
    _, markdown = extracted(any_tool, any_tool.run(CASES / "random_mask_stream.py"))
    table = table_in(markdown)
    assert "none against float64, because it draws random numbers" in markdown
    assert (table['backend="aot_eager"'], table[INDUCTOR][0]) == (["passes", "0", "", ""], "fails")


@pytest.mark.long
def test_without_a_repro_the_whole_call_is_measured(any_tool):
    run = any_tool.run(PROGRAMS / "ten_ops.py")
    path = run.capture / run.report["recipes"][0]["path"]
    path.write_text(json.dumps({**json.loads(path.read_text()), "lines": []}))
    done, markdown = extracted(any_tool, run)
    assert (done.returncode, "the whole saved call" in markdown) == (1, True)
    outcome, difference, error, _ = table_in(markdown)[INDUCTOR]
    assert (outcome, float(difference) < 1e-5, 0 < float(error) < 1e-4) == ("passes", True, True)
