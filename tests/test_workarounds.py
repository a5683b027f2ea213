"""Workarounds, each pasted into the script that it was found for."""

import json
import re
import shutil

import pytest
from harness import PROGRAMS, TESTS, execute

MARK = "# The workaround goes here."
CONFIG = "torch._inductor.config."


class Stacked:
    """stacked.py, with its library installed."""

    def __init__(self, tool, folder, *arguments):
        self.tool, self.folder, self.arguments = tool, folder, arguments
        self.library = folder / "site-packages"
        self.library.mkdir()
        shutil.copy(PROGRAMS / "stacked_layers.py", self.library)
        self.before = self.run(MARK, *arguments)
        self.done = execute([tool.diverge, "workaround", self.before.capture])
        self.said = " ".join(self.done.stdout.split())

    def run(self, line, *arguments):
        script = self.folder / "stacked.py"
        script.write_text((PROGRAMS / "stacked.py").read_text().replace(MARK, line))
        return self.tool.run(script, *arguments, PYTHONPATH=self.library)

    def assert_mended(self, *arguments):
        after = self.run(printed_line(self.done), *(arguments or self.arguments))
        assert (after.report["findings"], after.report["script_status"]) == ([], 0), after.stderr
        assert after.report["calls"], "nothing is compiled any more"


def printed_line(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return re.search(r"^    (\S.*)$", done.stdout, re.MULTILINE)[1]


def tried(done):
    return re.findall(rf"^tried {re.escape(CONFIG)}(\S+)", done.stderr, re.MULTILINE)


@pytest.mark.slow
def test_one_line_mends_every_layer_of_a_library(any_tool, tmp_path):
    case = Stacked(any_tool, tmp_path, "Gate")
    modules = [finding["culprit"]["module"] for finding in case.before.report["findings"]]
    assert sorted(modules) == [f"layers.{number}.part" for number in range(3)]
    line = "from stacked_layers import Gate; torch.compiler.disable(Gate)"
    assert printed_line(case.done) == line
    for part in (f"module {modules[0]}", "6 of the graph's 13 ops", "gone in each of the 3 places"):
        assert part in case.said
    assert "fullgraph" not in case.said
    case.assert_mended()

    markdown = execute([any_tool.diverge, "report", "--format=markdown", case.before.capture])
    assert markdown.stdout.count("\n## miscompile") == 1
    assert all(part in markdown.stdout for part in (line, *modules, "- Finding 3: relu"))


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("Stock", "torch.compiler.disable(torch.nn.ReLU)"),
        ("Derived", "torch.compiler.disable(Derived)"),
        ("Hooked", "torch.compiler.disable(Hooked)"),
        ("hidden", "c.__name__ == 'Hidden'"),
        # No graph can break inside the branch, where its Gate is called.
        ("Branch", "torch.compiler.disable(Branch)"),
    ],
)
def test_each_kind_of_class_gets_a_line_that_works(tool, tmp_path, kind, line):
    case = Stacked(tool, tmp_path, kind)
    assert line in printed_line(case.done)
    case.assert_mended()


@pytest.mark.long
def test_autocast_outlasts_the_breaks_inside_it(tool, tmp_path):
    case = Stacked(tool, tmp_path, "Gate", "autocast")
    assert printed_line(case.done).endswith("disable(Gate)")
    case.assert_mended()


@pytest.mark.long
def test_a_line_of_the_users_is_left_to_eager_in_every_layer(any_tool, tmp_path):
    case = Stacked(any_tool, tmp_path, "Own")
    assert re.fullmatch(
        r"torch.compiler.disable\(lambda: \w+.relu\(\)\)\(\)", printed_line(case.done)
    )
    assert "gone in each of the 3 places" in case.said


@pytest.mark.long
def test_under_fullgraph_a_break_comes_last_and_with_a_warning(tool, tmp_path):
    case = Stacked(tool, tmp_path, "Gate", "fullgraph")
    assert tried(case.done) == ["cpp.simdlen", "max_fusion_size"]
    assert "has fullgraph=True, which forbids that" in case.said
    case.assert_mended("Gate")


@pytest.mark.long
def test_a_capture_that_does_not_tell_of_fullgraph_gets_the_warning_too(any_tool, tmp_path):
    capture = shutil.copytree(TESTS / "fixtures/format-1", tmp_path / "capture")
    assert "fullgraph" not in json.loads((capture / "recipes/0-call-1.json").read_text())
    done = execute([any_tool.diverge, "workaround", "--python", any_tool.python, capture])
    assert "cannot work under fullgraph=True" in " ".join(done.stdout.split()), done.stdout


def switched(tool, tmp_path, name):
    """Returns what was tried, the last of which mends the script."""
    before = tool.run("--virtual-gpu", PROGRAMS / "switched.py", name)
    done = execute([tool.diverge, "workaround", before.capture])
    pasted = tmp_path / "pasted.py"
    pasted.write_text((PROGRAMS / "switched.py").read_text().replace(MARK, printed_line(done)))
    after = tool.run("--virtual-gpu", pasted, name)
    assert (before.report["script_status"], after.report["script_status"]) == (1, 0), after.stderr
    return tried(done)


def those_present(tool, *names):
    ask = "import sys, torch._inductor.config as c; print(*(n for n in sys.argv if n in c._config))"
    return tool.alone("-c", ask, *names).stdout.split()


@pytest.mark.long
def test_a_fused_product_gets_the_narrowest_switch(cuda_tool, tmp_path):
    names = switched(cuda_tool, tmp_path, "product_fused")
    if those_present(cuda_tool, "triton.enable_fp_fusion"):
        assert names == ["triton.enable_fp_fusion"]
    else:
        assert names[-1] == "emulate_precision_casts"


@pytest.mark.long
def test_draws_on_a_gpu_try_the_fused_stream_first(cuda_tool, tmp_path):
    expected = those_present(cuda_tool, "align_random_eager", "fallback_random")
    assert switched(cuda_tool, tmp_path, "dropped") == expected


@pytest.mark.long
def test_rounding_on_a_gpu_tries_each_switch_that_this_pytorch_has(cuda_tool):
    run = cuda_tool.run("--virtual-gpu", PROGRAMS / "switched.py", "summed")
    done = execute([cuda_tool.diverge, "workaround", run.capture])
    assert tried(done) == those_present(
        cuda_tool,
        "triton.enable_fp_fusion",
        "eager_numerics.division_rounding",
        "emulate_divison_rounding",
        "eager_numerics.disable_ftz",
        "eager_numerics.use_pytorch_libdevice",
        "triton.mix_order_reduction",
        "deterministic",
        "emulate_precision_casts",
        "numerics",
    )
    assert "x.sum()" in printed_line(done)


@pytest.mark.long
def test_a_switch_is_tried_only_if_it_exists_and_is_off(tool, tmp_path):
    source = (PROGRAMS / "switched.py").read_text()
    present = those_present(tool, "strict_signed_zero")
    setting = f"import torch._inductor.config; {CONFIG}strict_signed_zero = True"
    for line, expected in [(MARK, present), *[(setting, [])] * len(present)]:
        (tmp_path / "zeros.py").write_text(source.replace(MARK, line))
        run = tool.run(tmp_path / "zeros.py", "tied_zeros")
        done = execute([tool.diverge, "workaround", run.capture])
        assert (tried(done), "x.amax(1)" in printed_line(done)) == (expected, True)
