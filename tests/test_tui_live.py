"""Live sessions, and stops inside kernels, as the real program draws them in tmux."""

import json
import re
import shutil

import pytest
from harness import EXAMPLES, PROGRAMS, TESTS, debugger_path, is_running, line_with, wait_until
from terminal import Terminal

DIAG_EMBED = EXAMPLES / "diag_embed_normalize.py"
ANSWER = r"\[0 answer\]"


@pytest.fixture
def terminal(tmp_path):
    with Terminal(tmp_path) as terminal:
        yield terminal


def start(terminal, tool, *words):
    terminal.start(tool.diverge, "--python", tool.python, "--out", "capture", *words)


def timeline_once_ended(terminal):
    terminal.wait_for(ANSWER)
    terminal.press("1")
    return terminal.expect("── verdict ─")


def stop_at_selection(terminal):
    terminal.press("K")
    return terminal.wait_for("has just run|^  (?!Starting|Making|Running)[a-z]|cannot stop")


@pytest.mark.slow
def test_on_the_virtual_gpu(cuda_tool, terminal):
    start(terminal, cuda_tool, "--virtual-gpu", PROGRAMS / "on_device.py", "fused_relu")
    screen = terminal.wait_for(ANSWER)
    assert "miscompile: relu" in screen
    assert "virtual" in screen.partition("\n")[0]


def test_diag_embed_normalize_needs_no_key(any_tool, terminal):
    start(terminal, any_tool, DIAG_EMBED)
    answer = terminal.wait_for(ANSWER)
    assert "\n rounding: no op is miscompiled, " in answer
    assert re.search(r"^ >  normalize .* amplifier; line 19$", answer, re.MULTILINE)
    screen = timeline_once_ended(terminal)
    assert "compiling" in terminal.raw()
    assert re.search(
        r"^    ▸  17  diag_embed .*\n"
        r" \*  ▸  18  erf .* main source\n"
        r" >  ▸  19  normalize .* ██████ amplifier  \d+ of 65,536\n",
        screen,
        re.MULTILINE,
    )
    assert " normalize (diag_embed_normalize.py:19): float32 [2, 8, 16, 16, 16], stored" in screen
    assert " rounding: no op is miscompiled; normalize (diag_embed_normalize.py:19)" in screen
    terminal.press("N")
    terminal.expect(r"^ erf \(")
    terminal.press("/", "conv2d", "Enter", "4")
    terminal.expect(r"the call of convolution(.*\n)+.*│> ?\d+ +buf\d+ = ")
    terminal.press("K")
    terminal.expect("cannot stop there: convolution is not a generated kernel")
    terminal.press("6")
    terminal.expect(r"^ max diff \d")
    terminal.press("q")
    assert terminal.wait_for_shell() == 1
    assert re.search(r"^rounding: (.*\n)+ +diverge view capture", terminal.screen(), re.MULTILINE)

    terminal.start(any_tool.diverge, "view", "--allow", "rounding", "capture")
    assert terminal.expect(ANSWER) == answer
    assert timeline_once_ended(terminal) == screen
    terminal.press("6")
    terminal.expect(r"^ max diff \d")
    terminal.press("q")
    assert terminal.wait_for_shell() == 0


@pytest.mark.parametrize(
    ("name", "row", "verdict"),
    [
        ("digamma_trapezoid", "polygamma .* amplifier", "rounding: no op is miscompiled"),
        ("fractional_pool_rng", "fractional_max.* random", "rng: fractional_max_pool2d"),
    ],
)
def test_first_screen(any_tool, terminal, name, row, verdict):
    start(terminal, any_tool, EXAMPLES / f"{name}.py")
    timeline_once_ended(terminal)
    terminal.expect(rf"^ >  ▸ +\d+  {row}(.*\n)+ {verdict}")


def test_pool_flatten_sum_shows_every_batch_but_the_first(tool, terminal):
    if tool.version != "2.12.1":
        pytest.skip("the fault is in PyTorch 2.12.1")
    start(terminal, tool, EXAMPLES / "pool_flatten_sum.py")
    timeline_once_ended(terminal)
    terminal.expect(r"^ >  ▸ +\d+  sum .* culprit(.*\n)+ miscompile: sum ")
    terminal.press("3")
    screen = terminal.expect("^wrong: every batch but the first")
    assert "as sum reads it" in screen
    assert re.search(r"^ 0: 0-2 +[·~]{21} ▇{21} ▇{21}$", screen, re.MULTILINE)
    assert "has just run" in stop_at_selection(terminal)


def test_stepping_breakpoints_and_restart(any_tool, terminal):
    start(terminal, any_tool, "--paused", "--break", "conv2d", DIAG_EMBED)
    terminal.wait_for(r"^ paused before kernel 1 of 3, cpp_fused_0$")
    terminal.press("s")
    assert " conv2d " not in terminal.wait_for(r"^ paused before kernel 2 of 3, convolution$")
    terminal.press("c")
    screen = terminal.wait_for(r"^ paused before kernel 3 of 3, .*: breakpoint at conv2d")
    assert "14  conv2d" in screen
    assert " erf " not in screen
    terminal.press("2")
    terminal.expect(r"^conv2d \(line 14, module conv\)(.*\n)+.*│ compiled")
    terminal.press("1", "d")
    terminal.wait_for(r"^ paused after graph 0, call 1: normalize .* diverges$")
    terminal.expect("verdict so far")
    terminal.press("b", "conv2d", "Enter")
    terminal.expect("no longer breaking on conv2d")
    terminal.press("b", "cpp_fused_1", "Enter", "r")
    terminal.wait_for(r"^ paused before kernel 1 of 3")
    terminal.press("c")
    terminal.wait_for(r"^ paused before kernel 3 of 3, cpp_fused_1: breakpoint at cpp_fused_1$")
    terminal.press("C-c")
    terminal.wait_for("unknown: interrupted while diverge examined")
    terminal.press("q")
    assert terminal.wait_for_shell() == 2


def test_quitting_a_running_script_leaves_no_process(any_tool, terminal, tmp_path):
    start(terminal, any_tool, PROGRAMS / "waiting.py")
    pids = re.search(r"^ (\d+) (\d+)$", terminal.wait_for(r"^ \d+ \d+$"), re.MULTILINE).groups()
    terminal.press("q")
    assert terminal.wait_for_shell() == 2
    assert "diverge: interrupted outside compiled code" in terminal.screen()
    assert not any(map(is_running, pids))
    assert json.loads((tmp_path / "capture/report.json").read_text())["tensors"][0]["op"] == "sin"


def test_closing_the_terminal_ends_everything(any_tool, tmp_path):
    # LeakSanitizer does not always survive a hangup.
    with Terminal(tmp_path, ASAN_OPTIONS="exitcode=99:detect_leaks=0") as terminal:
        start(terminal, any_tool, PROGRAMS / "waiting.py")
        screen = terminal.wait_for(r"^ \d+ \d+$")
        pids = [terminal.pid(), *re.search(r"^ (\d+) (\d+)$", screen, re.MULTILINE).groups()]
        terminal.close()
    wait_until(lambda: not any(map(is_running, pids)))
    assert "interrupted" in json.loads((tmp_path / "capture/report.json").read_text())["trouble"]


def test_output_is_made_safe_and_input_reaches_the_script(any_tool, terminal, tmp_path):
    script = shutil.copy(PROGRAMS / "talkative.py", tmp_path / "odd\033[5m.py")
    start(terminal, any_tool, script)
    terminal.wait_for("name\\?")
    terminal.press("6", ":", "Ada", "Enter")
    terminal.expect(
        r"^ red bell\^G back\^Hspace \?31m\n not text \?\n 99%\n wide 模型 and \? reversed\n"
        r" name\? Ada\n you said Ada$"
    )
    terminal.press("1")
    terminal.expect("unknown: nothing was compiled")
    terminal.press("q")
    assert terminal.wait_for_shell() == 2
    assert not re.search("a new title|\033\\[5m|[\007\x9b\u202e]", terminal.raw())


def test_trouble_before_the_start_needs_no_screen(any_tool, terminal):
    start(terminal, any_tool, "missing.py")
    assert terminal.wait_for_shell() == 2
    assert "cannot read the script missing.py" in terminal.screen()
    batch = any_tool.run("--break", "erf", DIAG_EMBED)
    assert batch.status == 2
    assert "need a live session" in batch.stderr


def test_stop_at_a_wrong_element_of_uint8_min(tool, terminal):
    script = TESTS / "cases/uint8_min_sees_padding.py"
    if tool.alone(script).stdout.split()[-1] == "0.0":
        pytest.skip("this PyTorch does not have the fault")
    amin = line_with(script, "# culprit")
    start(terminal, tool, script)
    timeline_once_ended(terminal)
    terminal.press("Enter", ":", "1", "Enter")
    wrong = re.search(r"^ compiled (\d+)", terminal.expect(r"── \[1\] wrong"), re.MULTILINE)[1]
    screen = stop_at_selection(terminal)
    assert f"element [1] of amin (line {amin})\neager 24, compiled {wrong}, and the same" in screen
    assert "\nloop  x0 = 1\n" in screen
    assert re.search(r"^>\d+ amin +out_ptr0\[", screen, re.MULTILINE)
    # The lanes past the row's end hold the padding that was taken for the minimum.
    assert re.search(
        rf"^ amin \(uint8_min_sees_padding.py:{amin}\)\n(   .*\n)*"
        rf"   tmp_acc0_vec .*(\n {{4,}}.*)*\s{wrong}\s+\(\d+\s+times\)$",
        screen,
        re.MULTILINE,
    )


@pytest.mark.parametrize("debugger", ["gdb", "cuda-gdb"])
def test_stop_at_a_fused_element_then_step_and_ask_gdb(any_tool, terminal, debugger):
    capture = any_tool.run(PROGRAMS / "rows_wrong.py").capture
    terminal.start(any_tool.diverge, "view", "--debugger", debugger_path(debugger), capture)
    terminal.expect(ANSWER)
    terminal.press("2", ":", "2,1,0", "Enter", "K", "y", "Enter")
    screen = terminal.wait_for("has just run|^  [a-z]")
    assert "eager 22.5, compiled 9, and the same in this debug build\nloop  x0 = 9\n" in screen
    assert re.search(r" neg \(rows_wrong.py:18\)\n   tmp\d+ +22.5\n(.*\n)?   tmp\d+ +9\n", screen)
    line = int(re.search(r"line (\d+) has just run", screen)[1])
    terminal.press("s", "s")
    terminal.expect(f"line {line + 2} runs next")
    terminal.press(":")
    for command, answer in [
        ('printf "%d\\n", x0 * 100 + 11', "^ 911$"),
        ("nonsense", 'Undefined command: "nonsense"'),
        ("define x", "Commands of several lines"),
        ("next", f"line {line + 3} runs next"),
    ]:
        terminal.type(command)
        terminal.expect(answer)
    terminal.press("Escape", "c")
    terminal.expect("the kernel has run to its end")
    terminal.press("q")
    assert terminal.wait_for_shell() == 1
