"""Which values of settings may stand in a report that is meant to be published.

No list of secrets could be whole. So a text is public only if each of its words is in the source
of PyTorch's settings, as every choice that they offer is.
"""

import functools
import re
from pathlib import Path
from typing import Any

from .. import internals

CONFIGS = ("inductor_config", "aot_config", "dynamo_config")
# PyTorch's C++ reads these.
_OTHER_WORDS = "ATEN_CPU_CAPABILITY default avx2 avx512 sve256 vsx zvector"
_SWITCH = re.compile(r"\d{0,2}|true|false", re.IGNORECASE)


@functools.cache
def _words() -> frozenset[str]:
    files = (Path(internals.get(config).__file__) for config in CONFIGS)
    sources = [file.read_text(encoding="utf-8") for file in files if file.suffix == ".py"]
    return frozenset(re.findall(r"\w+", " ".join([*sources, _OTHER_WORDS]).lower()))


def is_known(name: str) -> bool:
    return name.lower() in _words()


def is_public(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(is_public, value))
    if not isinstance(value, str):
        return True
    words = filter(None, re.split(r"[, ]", value))
    return all(is_known(word) or re.fullmatch(r"-?\d+(\.\d+)?", word) for word in words)


def is_public_variable(name: str, value: str) -> bool:
    return is_public(value) if is_known(name) else bool(_SWITCH.fullmatch(value))
