"""Faults inside what training and serving stacks are made of are placed, and nothing else is."""

import json
import re
from pathlib import Path

import pytest
from harness import PROGRAMS, TESTS, Tool, execute, line_with

BODIES = PROGRAMS / "bodies.py"
SUBCLASSES = PROGRAMS / "subclasses.py"
SHARDED = PROGRAMS / "sharded.py"
OPTIMISING = PROGRAMS / "optimising.py"
FROM_CPP = PROGRAMS / "from_cpp.py"
ENGINE = PROGRAMS / "engine.py"
TORCHRUN = [
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--standalone",
    "--local-addr=127.0.0.1",
]


def accused(report):
    """The op of each miscompile, by the marker on its line."""
    found = {}
    for finding in report["findings"]:
        assert finding["verdict"] not in ("crash", "unknown"), finding["summary"]
        if finding["verdict"] == "miscompile":
            culprit = finding["culprit"]
            line = Path(culprit["file"]).read_text().splitlines()[culprit["line"] - 1]
            found.setdefault(line.partition("  # ")[2] or line, set()).add(culprit["op"])
    assert [note for note in report["unchecked"] if note["essential"]] == []
    return found


def run_to_the_end(tool, *words, **options):
    run = tool.run(*words, **options)
    assert run.report["script_status"] == 0, run.stderr
    return run


def report_of(tool, capture, *flags):
    return json.loads(execute([tool.diverge, "report", "--format=json", *flags, capture]).stdout)


def made_tool(name, build, tmp_path_factory):
    made = execute([TESTS / "environment", name])
    assert made.returncode == 0, made.stderr
    return Tool(build, made.stdout.strip(), tmp_path_factory)


IN_CHECKPOINTS = {
    "in a checkpoint": {"atan"},
    "computed again": {"asin"},
    "gradient in a checkpoint": {"sinh"},
}
IN_BODIES = {
    "inlined": (
        ["checkpointed", "dropping", "own_function"],
        {
            **IN_CHECKPOINTS,
            "own forward": {"atan"},
            "own backward": {"atan"},
            "written by a backward": {"atan"},
        },
    ),
    "branches and loops": (
        ["branches", "loop", "shortened_loop"],
        {
            "gradient in a branch": {"sinh"},
            "in a later call's branch": {"atan"},
            "in a loop": {"atan"},
            "changes the number of trips": {"atan"},
        },
    ),
    "scans and regions": (
        ["scanned", "regions"],
        {
            "gradient in a scan": {"sinh"},
            "in a map": {"atan"},
            "in an associative scan": {"atan"},
            "gradient in a region": {"sinh"},
            "in a region": {"atan"},
        },
    ),
    "attention": (["attention"], {"in a score_mod": {"atan"}}),
}


@pytest.mark.parametrize(
    "group",
    [
        pytest.param("inlined", marks=pytest.mark.slow),
        pytest.param("branches and loops", marks=pytest.mark.slow),
        pytest.param("scans and regions", marks=pytest.mark.long),
        pytest.param("attention", marks=pytest.mark.long),
    ],
)
@pytest.mark.costly
def test_a_fault_in_a_body_is_placed_on_its_own_line(tool, group):
    cases, expected = IN_BODIES[group]
    run = run_to_the_end(tool, BODIES, "cpu", *cases)
    assert accused(run.report) == expected
    if group == "inlined":
        for marker, words in (
            ("computed again", "asin"),
            ("gradient in a checkpoint", "the gradient of sinh"),
        ):
            (finding,) = run.findings_on(line_with(BODIES, f"# {marker}"))
            assert finding["culprit"]["phase"] == "backward"
            assert finding["summary"].startswith(words)


@pytest.mark.long
def test_right_bodies_draw_no_accusation_and_run_as_they_do_alone(tool):
    words = BODIES, "cpu", "dropping", "all_right", "tipping", "converging"
    run = run_to_the_end(tool, *words)
    assert accused(run.report) == {}
    assert run.stdout == tool.alone(*words).stdout
    assert {"rng", "precision"} <= {finding["verdict"] for finding in run.report["findings"]}


IN_SUBCLASSES = {
    "after a quantised product": {"atan"},
    "in a pair": {"atan"},
    "gradient of a pair": {"sinh"},
}


@pytest.mark.slow
@pytest.mark.costly
def test_the_plain_ops_beneath_a_subclass_are_judged(tool):
    words = SUBCLASSES, "cpu", "quantised", "pairs", "only_the_second", "own_memory", "jagged"
    run = run_to_the_end(tool, *words)
    assert accused(run.report) == {
        **IN_SUBCLASSES,
        "in the second part alone": {"atan"},
        "in a subclass with its own memory": {"atan"},
        "in a nested tensor": {"atan"},
    }
    assert run.stdout == tool.alone(*words).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([BODIES, "cuda", "checkpointed"], IN_CHECKPOINTS),
        ([SUBCLASSES, "cuda", "quantised", "pairs"], IN_SUBCLASSES),
    ],
    ids=["checkpoints", "subclasses"],
)
def test_on_the_virtual_gpu(cuda_tool, words, expected):
    assert accused(run_to_the_end(cuda_tool, "--virtual-gpu", *words).report) == expected


@pytest.mark.slow
@pytest.mark.costly
def test_a_fault_on_one_rank_is_placed_there_and_the_other_waits(tool):
    words = (
        SHARDED,
        "tensor_parallel",
        "fully_sharded",
        "collectives",
        "distributed_tensors",
        "impatient",
    )
    run = tool.run(*TORCHRUN, *words, GLOO_SOCKET_IFNAME="lo")
    processes = {p["rank"]: p for p in run.report["processes"] if p["rank"] is not None}
    assert [processes[rank]["status"] for rank in (0, 1)] == [0, 0], run.stderr
    right, wrong = (report_of(tool, run.capture, f"--process={processes[r]['id']}") for r in (0, 1))
    assert accused(right) == {}
    assert accused(wrong) == {
        "in a shard": {"atan"},
        "gradient in a shard": {"sinh"},
        "under FSDP": {"atan"},
        "between two": {"atan"},
        "in a DTensor": {"atan"},
    }


@pytest.mark.long
def test_optimisers_and_compiled_autograd(tool):
    words = OPTIMISING, "right_optimisers", "wrong_optimiser", "lists", "compiled_autograd"
    run = run_to_the_end(tool, *words)
    assert accused(run.report) == {
        "in an optimiser": {"_foreach_add_"},
        "in a list": {"_foreach_addcmul_"},
        "under compiled autograd": {"cosh"},
    }
    assert run.stdout == tool.alone(*words).stdout


@pytest.mark.slow
@pytest.mark.costly
def test_a_backend_that_compiles_in_pieces(tool):
    found = accused(run_to_the_end(tool, ENGINE).report)
    assert found.keys() == {"in a piece", "put together wrongly"}
    assert found["in a piece"] == {"atan"}


@pytest.mark.long
def test_kernels_that_are_called_from_cpp(tool):
    words = FROM_CPP, "ahead_of_time", "cpp_wrapper"
    run = run_to_the_end(tool, *words)
    assert accused(run.report) == {
        "ahead of time": {"atan"},
        "gradient under cpp_wrapper": {"sinh"},
    }
    assert run.stdout == tool.alone(*words).stdout


@pytest.mark.long
def test_torchao(build, tmp_path_factory):
    tool = made_tool("training", build, tmp_path_factory)
    run = run_to_the_end(tool, SUBCLASSES, "cpu", "torchao")
    assert accused(run.report) == {"between quantised layers": {"atan"}}


@pytest.mark.long
def test_attention_draws_on_a_device_though_tqdm_has_a_thread(build, tmp_path_factory):
    tool = made_tool("training", build, tmp_path_factory)
    run = run_to_the_end(tool, "--virtual-gpu", PROGRAMS / "on_device.py", "checkpointed_draws")
    assert (run.report["verdict"], accused(run.report)) == ("rng", {})


@pytest.mark.long
def test_hugging_faces_trainer(build, tmp_path_factory):
    tool, script = made_tool("training", build, tmp_path_factory), PROGRAMS / "trainer.py"
    right = run_to_the_end(tool, script)
    assert (right.status, accused(right.report)) == (0, {})
    assert right.stdout.splitlines()[-1] == tool.alone(script).stdout.splitlines()[-1]
    wrong = run_to_the_end(tool, script, "fault")
    ((line, ops),) = accused(wrong.report).items()
    assert ("act_fn" in line, ops) == (True, {"relu"})


@pytest.mark.long
def test_vllm(build, tmp_path_factory):
    tool, script = made_tool("vllm", build, tmp_path_factory), PROGRAMS / "serving.py"

    def cache():
        return {"VLLM_CACHE_ROOT": tmp_path_factory.mktemp("cache")}

    right = tool.run(script, **cache())
    assert right.status == 0, right.stderr
    texts = [re.findall("text:.*", each.stdout) for each in (right, tool.alone(script, **cache()))]
    assert texts[0] == texts[1] != []
    report = report_of(tool, tool.run(script, "fault", **cache()).capture)
    assert set().union(*accused(report).values()) == {"tanh"}
    assert "/vllm/model_executor/" in report["culprit"]["file"]
