"""The check in .ci/lint that keeps imports and includes pointing one way."""

import sys

import pytest
from harness import TESTS, execute

SCRIPT = TESTS.parent / ".ci/layers.py"
SOUND = {
    "shim/agent/channel.py": "import os",
    "shim/agent/startup.py": "from .kernels import twin",
    "shim/agent/kernels/twin.py": "from .. import channel\nfrom ..guest.signals import state",
    "shim/agent/guest/signals.py": "from . import muting",
    "shim/shim.h": "",
    "plugin/cli.h": '#include "tui.h"\n#include "session/session.h"',
    "plugin/session/session.h": '#include "util/json.h"\n#include "shim.h"',
    "plugin/util/json.h": "#include <jansson.h>",
    "tui/tui.h": '#include "cli.h"\n// Not json_pack().\nvoid draw_field(void);',
}

pytestmark = pytest.mark.skipif(not SCRIPT.exists(), reason="a release has no .ci")


def check(root, files):
    for name, text in {**SOUND, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    done = execute([sys.executable, SCRIPT, root])
    return done.returncode, [line.partition(": ")[0] for line in done.stderr.splitlines()]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("shim/agent/guest/a.py", "\nfrom ..kernels.twin import Twin"),
        ("shim/agent/guest/a.py", "def f():\n    from .. import kernels"),
        ("shim/agent/guest/__init__.py", "if TYPE_CHECKING:\n    import _diverge.kernels.twin"),
        ("shim/agent/kernels/a.py", "\nfrom ..startup import start"),
        ("shim/agent/a.py", "\nfrom .guest import signals"),
        ("shim/agent/unheard_of/a.py", ""),
        ("plugin/util/a.c", '\n#include "session/session.h"'),
        ("plugin/util/a.c", '\n#include "../session/session.h"'),
        ("plugin/session/a.c", '\n#include "cli.h"'),
        ("plugin/dap/a.c", '\n#include "tui.h"'),
        ("plugin/unheard_of/a.c", ""),
        ("plugin/report/a.h", "\n#include <jansson.h>"),
        ("plugin/report/a.c", '\nreturn field(row, "op");'),
        ("tui/a.c", '\n#include "util/json.h"'),
        ("tui/a.c", '\nreturn field_string(row, "op");'),
        ("tui/a.c", "\nreturn json_array_size(rows);"),
    ],
)
def test_a_fault_is_named_by_its_file_and_line(tmp_path, name, text):
    line = 1 + text.count("\n")
    assert check(tmp_path, {name: text}) == (1, [f"{name}:{line}"])


@pytest.mark.parametrize(("more", "expected"), [(10, (0, [])), (11, (1, ["shim/agent"]))])
def test_a_dozen_files_may_lie_at_the_top_of_the_agent(tmp_path, more, expected):
    assert check(tmp_path, {f"shim/agent/m{n}.py": "" for n in range(more)}) == expected
