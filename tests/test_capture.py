import json
import shutil
import stat

import numpy as np
import pytest
from harness import PROGRAMS, TESTS, execute, line_with
from safetensors import deserialize

DTYPES = PROGRAMS / "dtypes.py"
X = (np.arange(-47, 48).reshape(5, 19) / 4).astype(np.float32)


@pytest.fixture(scope="module")
def dtypes(tool):
    return tool.run(DTYPES)


def last_on(run, text):
    line = line_with(DTYPES, text)
    return [t for t in run.report["tensors"] if t["line"] == line][-1]


def test_every_dtype_is_compared_and_opens(dtypes):
    assert (dtypes.status, dtypes.report["verdict"]) == (0, "none"), dtypes.stderr
    tensors = dtypes.report["tensors"]
    assert {tensor["dtype"] for tensor in tensors} == {
        "float16",
        "bfloat16",
        "float32",
        "float64",
        "float8_e4m3fn",
        "float8_e5m2",
        "complex64",
        "complex128",
        "int8",
        "uint8",
        "int16",
        "int32",
        "int64",
        "bool",
    }
    for tensor in tensors:
        names = {name for name, _ in deserialize((dtypes.capture / tensor["path"]).read_bytes())}
        inexact = "float" in tensor["dtype"] or "complex" in tensor["dtype"]
        assert names - {"seen"} == {"compiled", "eager", *(["float64"] if inexact else [])}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x.half()", X.astype(np.float16)),
        ("x.long()", X.astype(np.int64) + 2**60),
        ("x > 0", X > 0),
        ("complex(x, -x)", X - 1j * X),
        ("x.double() * 2", np.stack([X, 2 * X], -1)),
        ("x.t()[::2]", X.T[::2] + 0.5),
        ("x[:0]", X[:0]),
        ("x.amax()", X.max()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_file_holds_both_sides_in_logical_order(dtypes, text, expected):
    stored = dtypes.load(last_on(dtypes, text))
    for side in ("compiled", "eager"):
        assert stored[side].shape == expected.shape
        np.testing.assert_array_equal(stored[side], expected)


def test_capture_holds_its_sources_and_is_private(dtypes):
    report = dtypes.report
    (script,) = report["files"]
    assert (dtypes.capture / script["path"]).read_text() == DTYPES.read_text()
    assert "amax" in (dtypes.capture / report["graphs"][0]["path"]).read_text()
    (code,) = report["code"]
    assert "def call" in (dtypes.capture / code["wrapper"]).read_text()
    kernels = [launch["path"] for launch in code["launches"] if launch["kind"] == "cpp"]
    assert 'extern "C"' in (dtypes.capture / kernels[0]).read_text()
    for path in (dtypes.capture, *dtypes.capture.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


@pytest.mark.slow
def test_shim_stages_tensors_in_bounded_pieces(cuda_tool):
    done = cuda_tool.run("--virtual-gpu", PROGRAMS / "staged.py")
    # The strides on the host, the number of copies, and the largest copy.
    assert done.stdout.splitlines() == [
        "[] 1 1",
        "[2, 1] 1 6",
        "[1, 1500] 4 750000",
        "[749625, 375, 1] 3 749625",
    ], done.stderr


def test_keep_and_tolerances_decide_what_is_saved(any_tool):
    run = any_tool.run("--keep=findings", "--rtol", "0", "--atol", "0", PROGRAMS / "unseeded.py")
    assert run.report["verdict"] in ("none", "rounding")
    for tensor in run.report["tensors"]:
        assert (tensor["rtol"], tensor["atol"]) == (0, 0)
        assert bool(tensor["path"]) == (tensor["max_abs"] > 0)


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(TESTS / "fixtures/format-1", tmp_path / "saved")


def test_format_1_opens_whole(build, saved):
    text = execute([build / "diverge", "report", "--full", saved])
    assert (text.returncode, text.stdout) == (1, (TESTS / "fixtures/format-1.txt").read_text())
    printed = execute(
        [build / "diverge", "report", "--format", "json", "--allow=miscompile", saved]
    )
    assert printed.returncode == 0
    assert json.loads(printed.stdout) == json.loads((saved / "report.json").read_text())


def test_every_field_of_format_1_has_a_member(build, saved):
    def from_structs(part):
        return json.loads(execute([build / "tests/tables", part, saved]).stdout)

    report = json.loads((saved / "report.json").read_text())
    counts = ("calls_examined_again", "calls_raising", "calls_against_python")
    expected = {**dict.fromkeys(counts, 0), **report}
    assert from_structs("report") == expected
    assert from_structs("origins") == json.loads((saved / report["code"][0]["origins"]).read_text())
    (saved / "report.json").unlink()
    assert from_structs("report") == {**expected, "format": 2, "not_finite": []}


def test_an_unfinished_capture_opens_up_to_its_last_whole_record(build, saved):
    report = json.loads((saved / "report.json").read_text())
    (saved / "report.json").write_text(json.dumps({**report, "complete": False}))
    journal = (saved / "journal.jsonl").read_text()
    for cut, count in (
        (journal.index('{"tensor"') + 9, 0),
        (journal.index('{"call_update"'), None),
    ):
        (saved / "journal.jsonl").write_text(journal[:cut])
        done = execute([build / "diverge", "report", "--format=json", saved])
        opened = json.loads(done.stdout)
        assert (done.returncode, opened["verdict"]) == (2, "unknown")
        assert opened["tensors"] == report["tensors"][:count]


def test_control_characters_do_not_reach_the_terminal(build, saved):
    text = (saved / "report.json").read_text()
    (saved / "report.json").write_text(text.replace('"relu"', r'"re\u001b[2J\u009blu"'))
    assert "re?[2J?lu" in execute([build / "diverge", "report", saved]).stdout


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("source", ["def f(:\n", "import torch\nraise SystemExit(3)\n"])
def test_an_earlier_capture_stays_until_there_is_something_to_record(any_tool, saved, source):
    (saved.parent / "broken.py").write_text(source)
    before = contents(saved)
    run = any_tool.run("--out", saved, saved.parent / "broken.py")
    assert (run.status, "still holds the earlier capture" in run.stderr) == (2, True), run.stderr
    assert contents(saved) == before


def test_replacing_a_capture_deletes_only_what_diverge_wrote(any_tool, saved):
    (saved / "remedies").mkdir(exist_ok=True)
    (saved / "remedies/1-repro.json").write_text("{}")
    earlier = set(contents(saved))
    # The last has a name that the new run wants.
    names = ["notes.txt", "tensors/9000.safetensors", "remedies/mine.json", "sources/0-unseeded.py"]
    mine = {saved / name: b"mine" for name in names}
    for path, text in mine.items():
        path.write_bytes(text)
    for _ in range(2):
        assert any_tool.run("--out", saved, PROGRAMS / "unseeded.py").status == 0
        now, report = contents(saved), (saved / "report.json").read_text()
        assert mine.items() <= now.items()
        unlisted = {path for path in now if f'"{path.relative_to(saved)}"' not in report}
        assert unlisted == {*mine, saved / "report.json", saved / "journal.jsonl"}
    assert earlier - set(now)


def test_ranks_of_two_runs_do_not_pass_for_one(any_tool, tmp_path):
    for rank in range(2):
        folder = shutil.copytree(TESTS / "fixtures/format-1", tmp_path / f"set/rank-{rank}")
        report = json.loads((folder / "report.json").read_text())
        (folder / "report.json").write_text(json.dumps({**report, "rank": rank, "world_size": 2}))
    command = [any_tool.diverge, "report", "--allow=miscompile", tmp_path / "set"]
    assert execute(command).returncode == 0
    (tmp_path / "broken.py").write_text("def f(:\n")
    any_tool.run("--out", tmp_path / "set", tmp_path / "broken.py", RANK=1, WORLD_SIZE=2)
    done = execute(command)
    assert (done.returncode, "those of an earlier run" in done.stdout) == (2, True)
