"""Has Inductor miscompile relu inside a fused reduction, through a switch of its own.

Usage: python known_fault.py cpu|cuda|interpreter
"""

import sys
from typing import Any

import torch
import torch._inductor.config
import torch.utils._triton


def model(x: Any) -> Any:
    return torch.relu(x * 2).sum(-1)


def main(backend: str) -> None:
    config = torch._inductor.config
    config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
    config.triton.inject_relu_bug_TESTING_ONLY = "accuracy"
    if backend == "interpreter":
        config.cpu_backend, config.compile_threads = "triton", 1
        # The cache's key would ask for a driver.
        torch.utils._triton.triton_hash_with_backend = lambda: "interpreted"
    x = torch.linspace(-1, 1, 64 * 48).view(64, 48)
    torch.compile(model)(x.cuda() if backend == "cuda" else x)


if __name__ == "__main__":
    main(sys.argv[1])
