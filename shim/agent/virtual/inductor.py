"""What Inductor does otherwise on the virtual GPU. Its settings stay as the script has them."""

from typing import Any

from . import runtime

_OVERHEAD_MS = 0.001


def compile_in_process(async_compile: Any) -> None:
    """A worker would build a cubin."""
    async_compile.get_compile_threads = lambda: 1


def launch_through_triton(heuristics: Any) -> None:
    """Inductor's own launcher would hand a cubin to the driver."""
    heuristics.StaticTritonCompileResult.can_statically_launch = staticmethod(lambda *_: None)


def _time(_benchmarker: Any, function: Any, *_args: Any, **options: Any) -> Any:
    """Runs a candidate once. Of those that take equally long, the first wins."""
    before = runtime.clock_ms
    function()
    time_ms = round(runtime.clock_ms - before, 6) + _OVERHEAD_MS
    if quantiles := options.get("quantiles"):
        return [time_ms] * len(quantiles)
    return [time_ms] if options.get("return_mode") == "all" else time_ms


def replace_timing(benchmarking: Any) -> None:
    for kind in vars(benchmarking).values():
        if benchmarking.Benchmarker in getattr(kind, "__mro__", ()):
            kind.benchmark_gpu = kind.benchmark_gpu_with_cuda_graph = _time
