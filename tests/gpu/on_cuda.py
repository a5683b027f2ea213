"""Runs a script with the GPU as its default device. Usage: python on_cuda.py SCRIPT [ARG...]"""

import runpy
import sys

import torch

torch.set_default_device("cuda")
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
