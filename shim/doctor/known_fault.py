"""Has Inductor miscompile relu inside a fused reduction, through a switch of its own.

Usage: python known_fault.py cpu|cuda
"""

import sys
from typing import Any

import torch
import torch._inductor.config


def model(x: Any) -> Any:
    return torch.relu(x * 2).sum(-1)


def main(backend: str) -> None:
    config = torch._inductor.config
    config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
    config.triton.inject_relu_bug_TESTING_ONLY = "accuracy"
    x = torch.linspace(-1, 1, 64 * 48).view(64, 48)
    torch.compile(model)(x.cuda() if backend == "cuda" else x)


if __name__ == "__main__":
    main(sys.argv[1])
