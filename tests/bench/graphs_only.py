"""Runs a script under diverge without the comparison with Python, which has no switch.

Usage: diverge graphs_only.py SCRIPT [ARG...]
"""

import runpy
import sys

(watcher,) = (finder for finder in sys.meta_path if hasattr(finder, "before_torch"))
del watcher.callbacks["torch._dynamo.eval_frame"]
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
