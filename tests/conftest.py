import os
import signal
from pathlib import Path

import pytest
from harness import Tool, has_cuda, torch_version


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, default=Path("build"), help="the build folder")
    parser.addoption("--python", action="append", default=[], help="an interpreter with PyTorch")


def pytest_configure():
    # A sanitizer's own status would be 1, which is also that of a divergence.
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        os.environ.setdefault(name, "exitcode=99")
    # A background job ignores these, and diverge would respect that.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def pytest_generate_tests(metafunc):
    if "python" in metafunc.fixturenames:
        pythons = metafunc.config.getoption("python")
        if not pythons:
            raise pytest.UsageError("name an interpreter with PyTorch with --python=PATH")
        if metafunc.definition.get_closest_marker("costly"):
            others = (pytest.param(python, marks=pytest.mark.long) for python in pythons[:-1])
            pythons = [*others, pythons[-1]]
        metafunc.parametrize("python", pythons, ids=torch_version, scope="module")
    if "cuda_python" in metafunc.fixturenames:
        why = "the virtual GPU needs a PyPI wheel of PyTorch, and no interpreter has one"
        pythons = [*filter(has_cuda, metafunc.config.getoption("python"))]
        cases = [pytest.param(python, id=torch_version(python)) for python in pythons]
        skipped = pytest.param(None, marks=pytest.mark.skip(why))
        metafunc.parametrize("cuda_python", cases or [skipped], scope="module")


@pytest.fixture(scope="session")
def build(request):
    return request.config.getoption("build").resolve()


@pytest.fixture(scope="module")
def tool(build, python, tmp_path_factory):
    """For each interpreter in turn."""
    return Tool(build, python, tmp_path_factory)


@pytest.fixture(scope="module")
def any_tool(request, build, tmp_path_factory):
    """For what does not depend on the version of PyTorch."""
    return Tool(build, request.config.getoption("python")[-1], tmp_path_factory)


@pytest.fixture(scope="module")
def cuda_tool(build, cuda_python, tmp_path_factory):
    """For each interpreter that can run the virtual GPU."""
    return Tool(build, cuda_python, tmp_path_factory)
