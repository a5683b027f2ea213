"""Captures that come from anyone."""

import json
import os
import shutil

import pytest
from harness import TESTS, execute
from markdown_it import MarkdownIt


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(TESTS / "fixtures/format-1", tmp_path / "saved")


def edit(saved, change):
    report = json.loads((saved / "report.json").read_text())
    change(report)
    (saved / "report.json").write_text(json.dumps(report))


def assert_refused(build, saved, message):
    for form in ("text", "json", "markdown"):
        done = execute([build / "diverge", "report", "--format", form, saved])
        assert (done.returncode, done.stdout, message in done.stderr) == (2, "", True), done.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r.update(format=3), "use a newer diverge"),
        (lambda r: r.update(verdict="none"), "not that of its gravest finding"),
        (lambda r: r.update(findings=[]), "its verdict has no finding"),
        (lambda r: r.update(tensors=[]), "names a tensor that it does not have"),
        (lambda r: r.update(calls=[1]), "calls[0] is not an object"),
        (lambda r: r.pop("unchecked"), "unchecked is missing"),
        (lambda r: r["findings"][0].update(verdict="fine"), "findings[0].verdict is none of"),
        (lambda r: r["findings"][0]["culprit"].update(line="9"), "findings[0].culprit.line is not"),
        (lambda r: r["tensors"][0].update(shape=[2**40, 2**40]), "an impossible shape"),
        (lambda r: r["tensors"][0].update(out_of_tolerance=11), "do not fit its shape"),
        (lambda r: r["tensors"][0].update(path="tensors/../../x"), "not a place in a capture"),
        (lambda r: r["files"][0].update(path="/etc/passwd"), "not a place in a capture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_inconsistent_report(build, saved, change, message):
    edit(saved, change)
    assert_refused(build, saved, message)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: os.truncate(path, 1000), "report.json is damaged"),
        (lambda path: path.write_text("[]"), "report.json is damaged"),
        (lambda path: path.write_text("[" * 10**6), "maximum parsing depth"),
        (lambda path: os.truncate(path, 1 << 40), "too large: the limit is 512 MiB"),
        (lambda path: (path.unlink(), os.mkfifo(path)), "a link or a special file"),
        (lambda path: path.symlink_to(path.rename(path.parent.with_name("x"))), "a link"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_report(build, saved, damage, message):
    damage(saved / "report.json")
    assert_refused(build, saved, message)


def test_fields_and_faults_of_a_later_release_are_kept(build, saved):
    edit(saved, lambda r: r["findings"][0].update(fault="new", novelty={"a": 1}))
    command = [build / "diverge", "report", saved]
    assert execute([*command, "--full"]).stdout == (TESTS / "fixtures/format-1.txt").read_text()
    printed = execute([*command, "--format=json"]).stdout
    assert json.loads(printed) == json.loads((saved / "report.json").read_text())


def slots(value):
    """Each field in a document, as its object and key. A list is stood for by its last item."""
    if isinstance(value, list):
        yield from slots(value[-1] if value else None)
    elif isinstance(value, dict):
        for key in list(value):
            yield value, key
            yield from slots(value[key])


def test_any_field_may_be_null(build, saved):
    report = json.loads((saved / "report.json").read_text())
    for holder, key in slots(report):
        kept, holder[key] = holder[key], None
        (saved / "report.json").write_text(json.dumps(report))
        holder[key] = kept
        for form in ("text", "markdown"):
            done = execute([build / "diverge", "report", "--format", form, saved])
            refused = done.returncode == 2 and "is damaged" in done.stderr
            assert refused or (done.returncode, done.stderr) == (1, ""), (key, done.stderr)


def test_a_link_out_of_the_capture_is_not_followed(build, saved, tmp_path):
    command = [build / "diverge", "report", "--format=markdown", saved]
    assert "Generated code" in execute(command).stdout
    (saved / "kernels").symlink_to((saved / "kernels").rename(tmp_path / "outside"))
    assert "Generated code" not in execute(command).stdout


def test_names_and_paths_stay_text_in_markdown(build, saved):
    name = "a*b* __c__ [d](e) <img src=x> `f` ``` &amp; |\n# g @h #1 $i$ ~~j~~ \\"

    def rename(report):
        report["script"] = report["findings"][0]["culprit"]["module"] = name
        report["findings"][0]["evidence"] = [name, "1. k", "- l", "    m", "+++", "---"]

    edit(saved, rename)
    (saved / "remedies").mkdir(exist_ok=True)
    (saved / "remedies/1-repro.json").write_text(json.dumps({"script": "```\n# n\n````\n"}))
    printed = execute([build / "diverge", "report", "--format=markdown", saved]).stdout
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(printed)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    texts = [child.content.replace("\u200b", "") for child in inline]
    assert sum(name.replace("\n", "?") in text for text in texts) == 3
    assert {"1. k", "- l", "m", "+++", "---"} <= set(texts)
    assert "@h" not in printed
    assert [token.content for token in tokens if token.type == "fence"][-1] == "```\n# n\n````\n"
