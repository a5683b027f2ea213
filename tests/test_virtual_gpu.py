"""The virtual GPU's own rules, and how a user comes to it."""

import re

import pytest
from harness import PROGRAMS, execute, has_cuda

RULES = PROGRAMS / "virtual_rules.py"
SCRIPT = "import torch\ntorch.compile(lambda x: x.sin() + 1)(torch.ones(3, device='cuda'))\n"


@pytest.fixture(scope="module")
def rules(cuda_tool):
    return cuda_tool.run("--virtual-gpu", "--calls", "1000000", RULES)


@pytest.mark.parametrize("name", re.findall(r"@rule\ndef (\w+)", RULES.read_text()))
def test_rule(rules, name):
    assert f"{name} holds\n" in rules.stdout, rules.stderr


def test_what_is_not_modelled_stays_open_even_if_the_script_goes_on(rules):
    whys = [note["why"] for note in rules.open_entries()]
    assert len([why for why in whys if why.startswith("the virtual GPU does not model")]) == 5


@pytest.mark.slow
def test_a_kernel_that_is_not_modelled_is_no_crash(cuda_tool):
    run = cuda_tool.run("--virtual-gpu", PROGRAMS / "on_device.py", "in_assembly")
    assert (run.status, run.report["findings"]) == (2, []), run.stderr
    assert "inline assembly" in run.open_entries()[0]["why"]


def test_every_report_says_virtual(cuda_tool, tmp_path):
    (tmp_path / "s.py").write_text(SCRIPT)
    run = cuda_tool.run("--virtual-gpu", tmp_path / "s.py")
    assert (run.status, run.report["virtual_gpu"]) == (0, True), run.stderr
    assert "never clears real hardware" in " ".join(run.stderr.split())
    for form in "text", "markdown":
        text = execute([cuda_tool.diverge, "report", "--format", form, run.capture]).stdout
        assert "never clears real hardware" in " ".join(text.split())


@pytest.mark.parametrize(
    "script",
    [
        SCRIPT,
        "import torch\nassert torch.cuda.is_available()\n",
        "import sys, torch\nif not torch.cuda.is_available():\n    sys.exit('no GPU')\n",
    ],
    ids=["uses", "asserts", "exits"],
)
def test_it_is_offered_and_never_chosen(any_tool, tmp_path, script):
    (tmp_path / "s.py").write_text(script)
    run = any_tool.run(tmp_path / "s.py", CUDA_VISIBLE_DEVICES="")
    assert (run.status, run.report.get("virtual_gpu")) == (2, None)
    assert "--virtual-gpu runs the script without a GPU" in " ".join(run.stderr.split())


@pytest.mark.parametrize(("cuda", "words"), [(None, "without CUDA"), ("11.8", "for CUDA 11")])
def test_another_build_of_pytorch_is_refused(any_tool, tmp_path, cuda, words):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").touch()
    (tmp_path / "torch/version.py").write_text(f"cuda: str | None = {cuda!r}\n")
    (tmp_path / "s.py").write_text("print('ran')")
    run = any_tool.run("--virtual-gpu", tmp_path / "s.py", PYTHONPATH=tmp_path)
    assert (run.status, run.stdout) == (2, "")
    assert re.search(f"needs a PyPI wheel .* built {words}", " ".join(run.stderr.split()))


def test_a_real_cpu_build_is_refused(tool, tmp_path):
    if has_cuda(tool.python):
        pytest.skip("this PyTorch is built for CUDA")
    (tmp_path / "s.py").write_text(SCRIPT)
    run = tool.run("--virtual-gpu", tmp_path / "s.py")
    assert run.status == 2
    assert "built without CUDA" in " ".join(run.stderr.split())
