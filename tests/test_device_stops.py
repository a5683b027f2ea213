"""Stopping in a Triton kernel, on the virtual GPU: with each debugger, and with a stand-in."""

import re

import pytest
from harness import PROGRAMS, debugger_path, execute, line_with
from terminal import Terminal

ON_DEVICE = PROGRAMS / "on_device.py"


@pytest.fixture(scope="module")
def run(cuda_tool):
    return cuda_tool.run("--virtual-gpu", ON_DEVICE, "fused_relu")


@pytest.fixture
def stop_at(cuda_tool, run, tmp_path):
    with Terminal(tmp_path, 120, 50) as terminal:

        def stop(keys, index, debugger, *settings):
            settings = [f"DIVERGE_TRACE_MI={tmp_path / 'mi'}", *settings]
            terminal.start(
                "env", *settings, cuda_tool.diverge, "view", "--debugger", debugger, run.capture
            )
            terminal.expect("q quit")
            terminal.press("1", *keys, "2", ":")
            terminal.type(index)
            terminal.press("Enter")
            terminal.type("y")
            return terminal

        yield stop


def test_with_gdb_the_block_and_its_temporaries_are_shown(stop_at, run):
    terminal = stop_at("", "37, 5", "gdb")
    screen = terminal.wait_for("stepping on the device needs cuda-gdb and a real GPU")
    assert "and the same in this debug build" in screen
    size = run.report["saved_launches"][0]["triton"]["blocks"]["XBLOCK"]
    assert re.search(rf"^block \[{37 // size}, 0, 0\]  r0_1 = 5  x0 = 37$", screen, re.MULTILINE)
    for op, text in ("sub", "shifted = "), ("relu", "active = "):
        heading = rf"^ {op} \(\S*on_device.py:{line_with(ON_DEVICE, text)}\)\n(   .*\n)*?"
        value = run.load(run.tensors(op=op)[0])["compiled"][37, 5]
        numbers = re.search(heading + r"   tmp\d+ +(\S+)\n(?!   )", screen, re.MULTILINE)
        assert float(numbers[2]) == pytest.approx(value, rel=1e-7)
    terminal.press("s")
    terminal.expect("no kernel is stopped in the debugger")


def test_cuda_gdb_accepts_the_commands_and_its_failure_costs_nothing(stop_at, tmp_path):
    terminal = stop_at("j", "39", debugger_path("cuda-gdb"))
    screen = terminal.wait_for("cuda-gdb did not stop on the device")
    assert re.search(r"^> ?\d+ sum +tl.store", screen, re.MULTILINE)
    exchange = (tmp_path / "mi").read_text()
    assert re.search(r'\^done,bkpt=.*pending=".*triton_per.*cond="blockIdx.x == \d+ &&', exchange)
    assert all("Unrecognized" in error for error in re.findall(r"\^error.*", exchange))


def test_cuda_gdb_parses_what_is_sent_only_at_a_stop(build):
    commands = [
        '-data-evaluate-expression "*(@global unsigned long*)$sp"',
        '-interpreter-exec console "handle CUDA_EXCEPTION_14 stop"',
        "-break-delete",
        "-exec-next",
    ]
    start = ["--interpreter=mi3", "--nx", "-ex=break main", "-ex=run", build / "diverge"]
    done = execute([debugger_path("cuda-gdb"), *start], stdin="".join(f"7{c}\n" for c in commands))
    assert re.findall(r"^7\^(\w+)", done.stdout, re.MULTILINE) == ["done"] * 3 + ["running"], (
        done.stdout
    )


@pytest.mark.parametrize(
    ("setting", "note"),
    [
        ("FALSE_READS=", "device memory now holds nan"),
        ("FALSE_READS=1", "reads device memory wrongly"),
    ],
)
@pytest.mark.slow
def test_stepping_a_block_with_a_stand_in_for_cuda_gdb(stop_at, tmp_path, setting, note):
    settings = f"PYTHONPATH={PROGRAMS / 'held'}", f"LAUNCH_NOTE={tmp_path / 'note'}", setting
    terminal = stop_at("j", "39", PROGRAMS / "device_debugger.py", *settings)
    screen = terminal.wait_for(note)
    first = int(re.search(r"line (\d+) runs next", screen)[1])
    assert not re.search(r"^   tmp", screen, re.MULTILINE)
    lines = dict(re.findall(r"^[> ] ?(\d+) .*?(tmp0 = )", screen, re.MULTILINE))
    steps = int(next(iter(lines))) - first + 1
    terminal.press(*"s" * steps)
    screen = terminal.expect(f"line {first + steps} runs next")
    assert re.findall(r"^   (tmp\d+)", screen, re.MULTILINE) == ["tmp0"]
    terminal.press("c")
    terminal.wait_for("the kernel has run to its end")


@pytest.mark.slow
def test_cuda_gdbs_own_reason_for_killing_the_kernel_is_shown(stop_at):
    terminal = stop_at("j", "39", PROGRAMS / "device_debugger.py", "UNUSABLE=1")
    assert "memory" not in terminal.wait_for(
        r"cuda-gdb cannot use this device \(fatal: Incompatible"
    )
