"""Each view of a saved capture, as the real program draws it in tmux."""

import json
import os
import random
import re
import shutil
import signal

import pytest
from harness import PROGRAMS, TESTS, execute
from safetensors.numpy import load_file
from terminal import Terminal

TIMELINE = """
     0 answer[1 timeline]2 tensor 3 map 4 source 5 verdict 6 output 7 kernel
         line  op                own error  max diff
    ▾ graph 0, call 1   1 kernel   twin faithful   3 ops, 3 seen   3 values, 3 seen
      ▾ kernel 1  cpp_fused_mul_neg_sum_0
        ▸  17  mul                       0         0
     >  ▸  18  neg                      20        20 █      culprit  41 of 60
        ▸  19  sum                       0        98 █▊     9 of 12







     neg (rows_wrong.py:18): float32 [3, 4, 5], fused: never stored
    ── verdict ─────────────────────────────────────────────────────────────────────
     miscompile: neg (rows_wrong.py:18) gives wrong values from right inputs.
       - Wrong: 41 of 60 elements, in no simple pattern.
       - At [2, 3, 4] the compiled side has 9, and eager on the same inputs 29.5
         (in float64, 29.5).
       - Stage: Inductor's code generation. The graph that it lowers is right when
         run eagerly.
       - In graph 0, call 1, kernel cpp_fused_mul_neg_sum_0.
     Enter tensor  Space values  n finding  / search  f filter       ? keys  q quit
"""


@pytest.fixture(scope="module")
def capture(any_tool):
    run = any_tool.run(PROGRAMS / "rows_wrong.py")
    assert run.report["verdict"] == "miscompile", run.stderr
    return run.capture


@pytest.fixture
def terminal(build, capture, tmp_path):
    # Viewing needs neither PyTorch nor a debugger.
    # AddressSanitizer would take SIGSEGV for itself.
    with Terminal(tmp_path, ASAN_OPTIONS="exitcode=99:handle_segv=0") as terminal:
        terminal.start("env", "PATH=/nowhere", build / "diverge", "view", capture)
        terminal.expect("q quit")
        terminal.press("1")
        terminal.expect("── verdict")
        yield terminal


def selected(terminal):
    """The text in reverse video, below the tabs."""
    lines = terminal.screen("-e").splitlines()[1:]
    (line,) = [line for line in lines if re.search(r"\033\[([\d;]*;)?7m", line)]
    return " ".join(re.sub(r"\033\[[\d;]*m", "", line).split())


def test_timeline(terminal):
    terminal.expect_screen(TIMELINE)
    assert selected(terminal).startswith("> ▸ 18 neg")
    terminal.press("q")
    assert terminal.wait_for_shell() == 1


def test_timeline_opens_filters_and_searches(terminal):
    terminal.press("Space", "Down")
    terminal.expect(r"^ >  ▾  18  neg .*\n +\= neg +20 +20 █ +41 of 60$")
    assert selected(terminal).startswith("= neg")
    terminal.press("h", "h", "f")
    assert " mul " not in terminal.expect("diverging rows only")
    terminal.press("f", "/")
    terminal.type("SUM")
    terminal.expect(r"^ sum \(rows_wrong.py:19\): float32 \[3, 4\], stored")
    terminal.press("/")
    terminal.type("17")
    terminal.expect(r"^ mul \(")
    terminal.press("/")
    terminal.type("softmax")
    terminal.expect("nothing matches softmax")
    terminal.press("Escape", "g", "Enter")
    terminal.expect(r"^▸ graph 0, call 1.*\n\n")
    terminal.press("n")
    terminal.expect_screen(TIMELINE)


def test_tensor_view(terminal):
    terminal.press("Enter")
    terminal.expect_screen("""
         0 answer 1 timeline[2 tensor]3 map 4 source 5 verdict 6 output 7 kernel
        neg (line 18)  float32 [3, 4, 5]  41 of 60 wrong
        slice [<2>, rows, columns]                          * wrong  ~ within tolerance
            │ eager            │ compiled         │ difference       │ float64
            │       3        4 │       3        4 │       3        4 │       3        4
          0 │    21.5       22 │       9*       9*│   -12.5*     -13*│    21.5       22
          1 │      24     24.5 │       9*       9*│     -15*   -15.5*│      24     24.5
          2 │    26.5       27 │       9*       9*│   -17.5*     -18*│    26.5       27
        > 3 │      29     29.5 │       9*       9*│     -20*   -20.5*│      29     29.5










        ── [2, 3, 4] wrong ────────────── off by 20.5, 1.1e+07 ULP; tolerance 4.8e-05 ──
         eager    29.5                     0 10000011 11011000000000000000000
         compiled 9                        0 10000010 00100000000000000000000
         float64  29.5                     ULP from it: eager 0, compiled 1.1e+07
         Enter stop here  n next wrong  w worst  : index  y rows         ? keys  q quit
    """)


def test_tensor_view_moves(terminal):
    for keys, element in [
        (["2", "n"], "0, 3, 4] wrong"),
        (["Left", "k"], "0, 2, 3] equal"),
        (["]"], "1, 2, 3] wrong"),
        (["N"], "1, 2, 2] wrong"),
        (["w"], "2, 3, 4] wrong"),
        ([":", "1,-1,0", "Enter"], "1, 3, 0] wrong"),
        ([":", "7", "Enter"], "0, 1, 2] equal"),
    ]:
        terminal.press(*keys)
        terminal.expect(re.escape(f"── [{element}"))
    terminal.press(":", "0,9,0", "Enter")
    terminal.expect("9 is out of range: the size is 4")
    terminal.press("y", "z", "z")
    terminal.expect(
        r"slice \[rows, <1>, columns\].*\n +│ compiled\n.*\n"
        r"> 0 │ +2.5 +3 +3.5 +4 +4.5\n  1 │( +9\*){5}\n  2 │( +9\*){5}\n\n"
    )


def test_map_view(terminal):
    terminal.press("3")
    terminal.expect_screen("""
         0 answer 1 timeline 2 tensor[3 map]4 source 5 verdict 6 output 7 kernel
        neg (line 18)  float32 [3, 4, 5]  41 of 60 wrong
        wrong: 41 of 60 elements, in no simple pattern
                 [0] ······························································▓▓▓▓
                     ······························································▓▓▓▓
                     ······························································▓▓▓▓
                 [1] ▓▓▓▓▓▓▓▓▓█████████████████████████████████████████████████████████
                     ▓▓▓▓▓▓▓▓▓█████████████████████████████████████████████████████████
                     ▓▓▓▓▓▓▓▓▓█████████████████████████████████████████████████████████
                 [2] ██████████████████████████████████████████████████████████████@███
                     ██████████████████████████████████████████████████████████████████
                     ██████████████████████████████████████████████████████████████████





        ── wrong elements along each axis ─────────────────────────────────────────────
         0: 0-2      ▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁ ▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇ ▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇
         1: 0-3      ▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇ ▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇ ▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇ ▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇
         2: 0-4      ▇▇▇▇▇▇▇▇▇▇▇▇ ▇▇▇▇▇▇▇▇▇▇▇▇ ▇▇▇▇▇▇▇▇▇▇▇▇ ▇▇▇▇▇▇▇▇▇▇▇▇ ▇▇▇▇▇▇▇▇▇▇▇▇▇
         @ [2, 3, 4]  this cell: 1 wrong, max diff 20.5
         · equal  ~ within tolerance  wrong by up to ▒ 0.21 ▓ 2.1 █ 20
         Enter elements  w worst                                         ? keys  q quit
    """)
    terminal.press("Up", "Left", "Enter")
    terminal.expect(r"── \[1, 3, 3\] wrong")


def test_source_view_marks_the_lines_of_the_selected_op(terminal):
    terminal.resize(200, 70)
    terminal.press("4")
    screen = terminal.expect(r"^>18 +minus = half.neg\(\)")
    marked = re.findall(r"│> ?\d+ (\w+) +(.*)", screen)
    assert {op for op, _ in marked} == {"neg"}
    # The sum is unrolled, so each of its five terms is negated and clamped.
    assert sum("-tmp" in text for _, text in marked) == 5
    assert sum("min" in text for _, text in marked) == 5
    terminal.press("1", "k", "4")
    screen = terminal.expect(r"^>17 +half = ")
    assert re.search(r"│> ?\d+ mul .*0\.5", screen)
    assert not re.search(r"│> ?\d+ neg", screen)


def test_verdict_output_and_kernel_views(terminal):
    terminal.press("5")
    terminal.expect(r"miscompile: neg(.*\n)+ first divergence \(>\): neg")
    terminal.press("Tab")
    terminal.expect("This capture has none of the script's output")
    terminal.press("Tab", "s")
    terminal.expect(r"No kernel is stopped(.*\n)+ no kernel is stopped")
    terminal.press("1", "c")
    terminal.expect("this is a saved capture")
    terminal.press("K")
    terminal.expect(r"builds and runs code from the capture(.*\n)+run it\? \(y/n\)")
    terminal.type("n")
    terminal.expect_screen(TIMELINE)


def test_help_lists_every_binding(terminal):
    terminal.resize(80, 100)
    terminal.press("?")
    screen = terminal.expect("Esc to go back")
    table = (TESTS.parent / "tui/keys.c").read_text()
    helps = re.findall(r'ACTION_[^,]+, "([^"]+)"', table)
    assert len(helps) > 50
    assert [text for text in helps if text not in screen] == []
    assert re.search(r"^   j Down +down$", screen, re.MULTILINE)


def test_export_writes_a_private_file_and_overwrites_nothing(terminal, tmp_path):
    terminal.press("e")
    terminal.expect(r"export to: neg-\d+\.safetensors")
    terminal.type("my tensor.safetensors")
    terminal.expect("wrote my tensor.safetensors")
    path = tmp_path / "my tensor.safetensors"
    tensors = load_file(path)
    assert (tensors["compiled"].max(), tensors["eager"].max()) == (9, 29.5)
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_text("mine")
    terminal.press("e", "Up", "Enter")
    terminal.expect("cannot export to my tensor.safetensors: File exists")
    assert path.read_text() == "mine"


def test_resizing(terminal):
    terminal.resize(30, 8)
    terminal.expect("too\\s+small")
    terminal.resize(140, 30)
    terminal.expect(r"18  neg +float32 \[3, 4, 5\] +20")
    terminal.resize(80, 24)
    terminal.expect_screen(TIMELINE)


@pytest.mark.parametrize(
    ("settings", "flags", "ascii_only", "coloured"),
    [
        ({}, [], False, True),
        ({"NO_COLOR": "1"}, [], False, False),
        ({"LC_ALL": "C"}, [], True, True),
        ({}, ["--ascii"], True, True),
        ({"TERM": "vt100", "LC_ALL": "C"}, [], True, False),
    ],
)
def test_plain_terminals(build, capture, tmp_path, settings, flags, ascii_only, coloured):
    with Terminal(tmp_path, **settings) as terminal:
        terminal.start(build / "diverge", "view", *flags, capture)
        terminal.expect(r"^ >  neg .* culprit")
        for key, sign in [
            ("1", r"^ >  .  18  neg .* culprit"),
            ("2", r"9\*"),
            ("3", "along each axis"),
            ("4", "^>18"),
        ]:
            terminal.press(key)
            terminal.expect(sign)
        raw = terminal.raw()
    assert raw.isascii() == ascii_only
    assert bool(re.search(r"\033\[3[1-68][;m]", raw)) == coloured
    # The background stays the terminal's own, light or dark.
    assert not re.search(r"\033\[(4[1-8]|10\d)[;m]", raw)


@pytest.mark.parametrize(
    ("number", "status"),
    [
        (signal.SIGINT, 1),
        (signal.SIGTERM, 1),
        (signal.SIGHUP, 1),
        (signal.SIGUSR1, 128 + signal.SIGUSR1),
        (signal.SIGSEGV, 128 + signal.SIGSEGV),
    ],
)
def test_a_signal_restores_the_terminal(terminal, number, status):
    os.kill(terminal.pid(), number)
    assert terminal.wait_for_shell() == status


def test_suspending_restores_the_terminal_and_then_the_screen(terminal):
    terminal.press("C-z")
    assert terminal.wait_for_shell() == 128 + signal.SIGTSTP
    terminal.type("fg")
    terminal.expect_screen(TIMELINE)
    terminal.press("q")
    assert terminal.wait_for_shell() == 1


def test_a_strangers_capture_reaches_neither_the_terminal_nor_other_files(build, capture, tmp_path):
    copy = shutil.copytree(capture, tmp_path / "copy")
    (tmp_path / "secret").write_text("SECRET\n" * 50)
    text = (copy / "report.json").read_text().replace('"neg"', r'"n\u001b]0;title\u0007g"')
    report = json.loads(text)
    report["output"] = "sources/output"
    for path in (report["output"], report["code"][0]["launches"][0]["path"]):
        (copy / path).unlink(missing_ok=True)
        (copy / path).symlink_to(tmp_path / "secret")
    (copy / "report.json").write_text(json.dumps(report))
    (copy / report["files"][0]["path"]).write_text("\033[2Jx\x9b\n" * 30)
    mul, neg, total = (copy / tensor["path"] for tensor in report["tensors"])
    mul.unlink()
    mul.symlink_to(tmp_path / "secret")
    neg.write_bytes(neg.read_bytes()[:-100])
    total.write_bytes(b"\xff" * 64)
    with Terminal(tmp_path) as terminal:
        terminal.start(build / "diverge", "view", copy)
        terminal.expect(re.escape("n?]0;title?g"))
        for keys, sign in [
            ("4", r"\^\[\[2Jx\?.*│.* special"),
            ("2", "is damaged: .* lies outside the file"),
            ("1j2", "is damaged: its header is cut short"),
            ("1kk2", "special"),
            ("6", "printed nothing"),
        ]:
            terminal.press(*keys)
            terminal.expect(sign)
        assert not re.search("SECRET|\033]0;title|\x9b", terminal.raw())


def test_the_oldest_format_opens(build, tmp_path):
    with Terminal(tmp_path) as terminal:
        terminal.start(build / "diverge", "view", TESTS / "fixtures/format-1")
        terminal.expect("^ miscompile: ")
        terminal.press("2")
        terminal.expect("│ compiled")
        terminal.press("4")
        terminal.expect("cpp_prefix|tmp")


def test_view_says_when_it_has_no_terminal(build, capture):
    done = execute([build / "diverge", "view", capture])
    assert (done.returncode, done.stdout) == (2, "")
    assert "view needs a terminal" in done.stderr


def test_random_keys_and_sizes_on_every_dtype(any_tool, tmp_path):
    run = any_tool.run(PROGRAMS / "dtypes.py")
    keys = [*"jjjjkhl001112223344567gGnNwxyz[]af?", "Space", "Tab", "NPage", "PPage", "BSpace"]
    chance = random.Random(0)
    with Terminal(tmp_path) as terminal:
        terminal.start(any_tool.diverge, "view", run.capture)
        terminal.expect("q quit")
        for _ in range(40):
            terminal.resize(chance.randint(36, 150), chance.randint(10, 50))
            terminal.tmux("send-keys", "--", *chance.choices(keys, k=100))
        terminal.resize(80, 24)
        terminal.press("q")
        assert terminal.wait_for_shell() == run.status
