"""What Inductor does otherwise on the virtual GPU. Its settings stay as the script has them."""

from typing import Any

from . import runtime


def compile_in_process(async_compile: Any) -> None:
    """A worker would build a cubin."""
    async_compile.get_compile_threads = lambda: 1


def launch_through_triton(heuristics: Any) -> None:
    """Inductor's own launcher would hand a cubin to the driver."""
    heuristics.StaticTritonCompileResult.can_statically_launch = staticmethod(lambda *_: None)


def _time(_benchmarker: Any, function: Any, *_args: Any, **options: Any) -> Any:
    """Runs a candidate once. Generated code beats a library, and of equals the first wins."""
    before = runtime.launches
    function()
    time_ms = 0.01 if runtime.launches > before else 0.02
    if quantiles := options.get("quantiles"):
        return [time_ms] * len(quantiles)
    return [time_ms] if options.get("return_mode") == "all" else time_ms


def replace_timing(benchmarking: Any) -> None:
    for kind in vars(benchmarking).values():
        if isinstance(kind, type) and issubclass(kind, benchmarking.Benchmarker):
            kind.benchmark_gpu = kind.benchmark_gpu_with_cuda_graph = _time
