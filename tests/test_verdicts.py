import campaign
import generate
import pytest
from harness import PROGRAMS, line_with

INJECTED = PROGRAMS / "injected.py"


@pytest.fixture(scope="module")
def injected(tool):
    return tool.run("--max-dump", "30M", INJECTED)


def finding_at(run, marker):
    (finding,) = run.findings_on(line_with(INJECTED, f"# {marker}"))
    return finding


def test_each_fault_is_found_once_and_nothing_else_is_accused(injected):
    accused = [
        f["culprit"]["line"] for f in injected.report["findings"] if f["verdict"] == "miscompile"
    ]
    markers = ["flipped sign", "first fault", "second fault", "one element"]
    assert accused == [line_with(INJECTED, f"# {marker}") for marker in markers]
    assert injected.report["findings"][0]["verdict"] == "miscompile"
    assert injected.status == 1


def test_flipped_sign_on_tiny_values(injected):
    finding = finding_at(injected, "flipped sign")
    assert (finding["stage"], finding["damage"]["where"]) == ("codegen", "every element")
    assert finding["damage"]["compiled"] == pytest.approx(-finding["damage"]["eager"])


def test_one_element_in_a_million_on_a_later_call(injected):
    finding = finding_at(injected, "one element")
    assert (finding["call"], finding["damage"]["where"]) == (4, "element [123, 456] alone")


def test_a_findings_tensor_outlives_others_under_max_dump(injected):
    tensors = injected.report["tensors"] + injected.report["inner_values"]
    assert injected.report["dump_limit_reached"]
    assert injected.tensors(id=finding_at(injected, "one element")["tensor"])[0]["path"]
    files = sorted((injected.capture / "tensors").iterdir())
    assert sum(file.stat().st_size for file in files) <= 30_000_000
    assert files == sorted(
        injected.capture / tensor["path"] for tensor in tensors if tensor["path"]
    )


def test_no_error_ratio_is_given_for_a_wrong_nan(any_tool, tmp_path):
    (tmp_path / "nan.py").write_text(
        "import torch, torch._inductor.config as config\n"
        "config.cpp.inject_relu_bug_TESTING_ONLY = 'accuracy'\n"
        "torch.compile(lambda x: x.relu().sqrt())(torch.linspace(-3, 3, 40))\n"
    )
    (finding,) = any_tool.run(tmp_path / "nan.py").report["findings"]
    assert (finding["culprit"]["op"], finding["float64_ratio"]) == ("relu", None)


@pytest.mark.costly
def test_generated_correct_programs_are_cleared(tool, tmp_path):
    # PyTorch 2.12.1 cannot compile the program of seed 0.
    programs = [generate.correct(seed) for seed in range(1, 10)]
    assert set(campaign.run_batch(tool.diverge, tool.python, programs, tmp_path).values()) == {
        "cleared"
    }


@pytest.mark.costly
def test_generated_faults_are_located(tool, tmp_path):
    programs = [generate.faulty(seed) for seed in range(5)]
    assert set(campaign.run_batch(tool.diverge, tool.python, programs, tmp_path).values()) == {
        "located"
    }
