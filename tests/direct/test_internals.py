"""What internals.py says of itself is true."""

import operator
import re
from pathlib import Path

import torch
from agent import internals

TEXT = "\n".join(path.read_text() for path in Path(internals.__file__).parent.rglob("*.py"))


def test_every_name_that_is_looked_up_or_hooked_is_checked():
    used = re.findall(r'(?:internals\.(?:get|wrap|replace)|install_private)\(\s*"([\w.]+)"', TEXT)
    assert {"leaves", "LoopBody.__call__", "AsyncCompile.wait"} <= set(used)
    assert set(used) - {*internals._HOMES, *internals._ATTRIBUTES} == set()


def test_the_names_that_are_written_out_exist():
    used = set(re.findall(r'(?<!")\btorch\.(_\w+(?:\.\w+)*)', TEXT))
    assert "_neg_view" in used
    for name in used:
        operator.attrgetter(name)(torch)
