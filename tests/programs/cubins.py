"""Builds a capture's Triton kernels for a GPU that is not there: real, tapped and probed.

Usage: python cubins.py SHIM CAPTURE

Each goes through Inductor's autotuner and launcher as far as the driver, which is a stand-in.
"""

import contextlib
import json
import re
import sys
from pathlib import Path
from unittest import mock

import torch
from torch._inductor.runtime import triton_helpers

sys.path.insert(0, sys.argv[1])
from agent.helpers import probes
from agent.kernels import parse, triton_build

capture = Path(sys.argv[2])
triton_helpers.set_driver_to_gpu = lambda: None
torch.cuda.device = lambda _index: contextlib.nullcontext()


def launch(autotuner, run):
    """Returns the cubin, the number of warps, and what the driver is given."""
    autotuner._precompile_worker()
    (result,) = autotuner.compile_results
    cubin = Path(result.kernel.cubin_path).read_bytes()
    result.kernel.load_kernel = lambda _device: None
    result.kernel.n_regs = result.kernel.n_spills = 0
    result.kernel.run = driver = mock.Mock()
    autotuner.launchers = [result.make_launcher()]
    run()
    assert cubin.startswith(b"\x7fELF")
    assert b"sm_90" in cubin
    return result.kernel.num_warps, list(driver.call_args.args)


def check(source, saved, taps):
    name = parse.triton_function(source).name
    real = triton_build.load(source)[name]
    real.configs = real.configs[-1:]
    real.inductor_meta["use_fast_triton_launcher"] = False
    arguments = [
        f"pointer {at}" if isinstance(argument, dict) else argument
        for at, argument in enumerate(saved["arguments"])
    ]
    warps, given = launch(real, lambda: real.run(*arguments, stream=7))

    tapped = source.split("\n")
    for tap in taps:
        indent = re.match(" *", tapped[tap["line"] - 1])[0]
        tapped[tap["line"] - 1] += f"\n{indent}{tap['text'].replace('@', str(tap['slot']))}"
    edits = [(tapped, ["diverge_taps", "diverge_sizes"])]
    last_tap = [parse.triton_tap(tap["line"], tap["text"]) for tap in taps[-1:]]
    for site in [*parse.triton_stores(source)][-1:] + last_tap:
        extras = ["diverge_probe", "diverge_shown", "diverge_sizes"]
        edits.append((probes.probed(source, site)[0], extras))
    for lines, extras in edits:
        variant = triton_build.Variant(real, triton_build.chosen_config(real), lines, extras)
        run = lambda v=variant, e=extras: v.run(arguments, e, {"stream": 7})  # noqa: E731
        assert launch(variant.autotuner, run) == (warps, [*given, *extras])
    print(name, len(taps))


report = json.loads((capture / "report.json").read_text())
assert not torch.cuda.is_initialized()
for saved in report["saved_launches"]:
    (code,) = (c for c in report["code"] if all(c[k] == saved[k] for k in ("graph", "phase")))
    origins = json.loads((capture / code["origins"]).read_text())["launches"][saved["launch"]]
    source = (capture / code["launches"][saved["launch"]]["path"]).read_text()
    check(source, saved, origins["taps"])
