"""Stops a process just before the launch that device_debugger.py waits for."""

import os
import signal
import sys
from pathlib import Path


def hold(frame, event, _argument):
    names = frame.f_code.co_name, frame.f_back and frame.f_back.f_code.co_name
    if event == "call" and names == ("run", "launch_for_debugger"):
        sys.setprofile(None)
        Path(os.environ["LAUNCH_NOTE"]).write_text(frame.f_locals["variant"].path)
        os.kill(os.getpid(), signal.SIGSTOP)


def on_event(event, _arguments):
    """Profiling begins late, as it slows everything down."""
    if event == "compile" and "_diverge.kernels.in_triton" in sys.modules:
        sys.setprofile(hold)


sys.addaudithook(on_event)
