"""The CUDA path, on the virtual GPU. Nothing here runs on a real one."""

import time

import pytest
from cases import CASES, ON_DEVICE, Gpu, SkippedError, kernels
from harness import PATIENCE_S, PROGRAMS, TESTS, debugger_path, execute, line_with

QUICK = "fused_multiply_add misaligned_inputs"
LONG = [
    "correct_programs",
    "extract_and_workaround",
    "faulty_training max-autotune",
    "faulty_training reduce-overhead",
    "training default",
    "training max-autotune",
]


def marked(name):
    mark = pytest.mark.long if name in LONG else pytest.mark.slow
    return pytest.param(name, marks=() if name in QUICK.split() else mark)


@pytest.fixture
def gpu(cuda_tool, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    return Gpu(cuda_tool.diverge, cuda_tool.python, tmp_path, True, time.monotonic() + PATIENCE_S)


@pytest.mark.parametrize("name", [*map(marked, CASES)])
def test_case(gpu, name):
    try:
        CASES[name][0](gpu)
    except SkippedError as why:
        pytest.skip(str(why))


# Public reports whose faults show only on CUDA, with the versions that have them. The lines marked
# `# culprit` are model-labelled.
REPORTS = {
    "bucketize_nan_goes_first": ["2.10.0"],
    "copysign_negative_zero": ["2.10.0"],
    "pad_after_split_sum": ["2.10.0", "2.12.1"],
    "searchsorted_drops_offset": ["2.10.0", "2.12.1"],
    "tall_addmm_drops_scales": ["2.10.0", "2.12.1"],
    "transpose_in_place_fused": ["2.10.0", "2.12.1", "2.16.0"],
}


@pytest.mark.long
@pytest.mark.parametrize("name", REPORTS)
def test_public_report(cuda_tool, name):
    script = TESTS / f"cases/cuda/{name}.py"
    run = cuda_tool.run("--virtual-gpu", script)
    if float(run.stdout.split()[-1]) < 1e-3:
        assert cuda_tool.version not in REPORTS[name]
        assert run.report["verdict"] in ("none", "rounding"), run.stderr
        pytest.skip(f"PyTorch {cuda_tool.version} lacks the fault; nobody was accused")
    assert run.report["verdict"] == "miscompile", run.stderr
    assert run.report["culprit"]["line"] == line_with(script, "# culprit"), run.stderr


@pytest.mark.slow
def test_tapped_kernels_compile_and_launch_as_the_real_ones(cuda_tool, gpu):
    report = gpu.run("kinds", "mixed_order", "split_scan", "combined", "epilogue")
    done = cuda_tool.alone(PROGRAMS / "cubins.py", TESTS.parent / "shim", report["capture"])
    built = dict(line.split() for line in done.stdout.splitlines())
    assert list(built) == kernels(report), done.stderr
    assert "0" not in built.values()


@pytest.mark.slow
def test_a_twin_is_built_by_the_ptxas_that_inductor_uses(cuda_tool, tmp_path):
    script = tmp_path / "ptxas.py"
    script.write_text(
        "import os, runpy, sys\n"
        "from torch._inductor.runtime import compile_tasks\n"
        "compile_tasks._set_triton_ptxas_path = lambda: os.write(1, b'%r' % sys._getframe(1))\n"
        f"runpy.run_path({str(ON_DEVICE)!r}, run_name='__main__')\n"
    )
    run = cuda_tool.run("--virtual-gpu", script, "fused_relu")
    assert "triton_build.py" in run.stdout, run.stderr


def test_cuda_gdb_is_kept_off_the_scripts_device(any_tool, tmp_path):
    """It would kill a script whose device it cannot use. The driver is a stand-in."""
    driver = tmp_path / "libcuda.so.1"
    assert execute(["cc", "-shared", "-fPIC", PROGRAMS / "driver.c", "-o", driver]).returncode == 0
    script = tmp_path / "loads.py"
    script.write_text(
        "import ctypes, torch\n"
        f"driver = ctypes.CDLL({str(driver)!r})\n"
        "torch.compile(torch.sin)(torch.ones(3))\n"
        "print(ctypes.c_uint.in_dll(driver, 'cudbgApiClientPid').value)\n"
    )
    run = any_tool.run("--debugger", debugger_path("cuda-gdb"), script)
    assert (run.stdout, run.status) == ("0\n", 0), run.stderr
    assert run.report["calls"][0]["kernel_stops"] == 1
