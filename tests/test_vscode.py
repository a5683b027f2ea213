"""The extension in real VS Code: conda-forge's code-server on loopback, in headless Chromium."""

import json
import os
import shutil

import pytest
from harness import TESTS, execute, line_with, node_modules
from safetensors.numpy import load_file

SCRIPT = TESTS / "cases/uint8_min_sees_padding.py"


def test_f5_lands_on_the_line_that_diverges(any_tool, tmp_path):
    if not os.environ.get("CODE_SERVER") or not shutil.which("chromium"):
        pytest.skip("it needs chromium, and CODE_SERVER=$(tests/environment code-server)")
    modules = node_modules()
    if float(any_tool.alone(SCRIPT).stdout.split()[-1]) == 0:
        pytest.skip(f"PyTorch {any_tool.version} does not have this fault")
    made = execute(["make", "-C", any_tool.build, "vsix"])
    assert made.returncode == 0, made.stderr
    tools = [any_tool.build / "diverge.vsix", any_tool.diverge, any_tool.python]
    screenshot = os.environ.get("VSCODE_SCREENSHOT", "")
    command = ["node", TESTS / "dap/vscode.js", os.environ["CODE_SERVER"], *tools]
    done = execute([*command, SCRIPT, tmp_path, screenshot], NODE_PATH=modules)
    assert done.returncode == 0, done.stderr

    shown = json.loads(done.stdout)
    line = line_with(SCRIPT, ".amin(")
    assert shown["editor"] == [SCRIPT.name]
    assert shown["position"][0].startswith(f"Ln {line},")
    assert f"miscompile amin ({SCRIPT.name}:{line}) gives wrong values" in shown["exception"][0]
    assert "diverge report --full" in " ".join(shown["console"])
    assert shown["stack"][0].startswith("cpp_fused")
    report = json.loads(next(tmp_path.glob("project/*.diverge/report.json")).read_text())
    assert report["python"] == any_tool.python
    (amin,) = (tensor for tensor in report["tensors"] if tensor["op"] == "amin")
    sides = load_file(next(tmp_path.glob(f"project/*.diverge/{amin['path']}")))
    assert sides["eager"].tolist() != sides["compiled"].tolist()
    for side in ("eager", "compiled"):
        assert f"{side} = {sides[side].tolist()}" in shown["variables"]
