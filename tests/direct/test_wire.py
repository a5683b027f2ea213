import dataclasses
import inspect
import json
import re
import subprocess
import sys

import pytest
from agent import protocol, wire

RECORDS = [kind for kind in vars(protocol).values() if dataclasses.is_dataclass(kind)]
TRIED = {
    "slab": None,
    "id": None,
    **dict.fromkeys(("adopt", "keep", "agreed", "pin", "inputs", "inner"), False),
}


def test_a_message_has_its_event_and_every_field():
    place = protocol.Place(0, 2, True, None, None)
    occasion = protocol.Occasion(3, None, None, None)
    line = wire.encode(protocol.Call(*place.parts(), "a\0b\udcff", occasion))
    assert line.count(b"\n") == line.endswith(b"\n") == 1
    assert json.loads(line) == {
        "event": "call",
        **vars(place),
        "signature": "a\ufffdb?",
        "occasion": vars(occasion),
    }


@pytest.mark.parametrize(
    ("message", "field"),
    [
        (protocol.Kernel(True), "Kernel.launch"),
        (protocol.Kernel(1.0), "Kernel.launch"),
        (protocol.Kernel(None), "Kernel.launch"),
        (protocol.Compiling(1), "Compiling.active"),
        (protocol.Idle("hung", None), "Idle.ending"),
        (protocol.Buffers(0, 0, [1, "2"]), "Buffers.tensors"),
        (protocol.Screen([[1, 2]], spares=True), "Screen.pairs"),
        (protocol.Screen([protocol.TensorPair(1, None)], spares=True), "TensorPair.expected"),
    ],
)
def test_a_field_of_another_type_is_not_sent(message, field):
    with pytest.raises(wire.ProtocolError, match=field):
        wire.encode(message)


def test_a_document_may_not_hold_a_nan():
    with pytest.raises(ValueError, match="JSON"):
        wire.encode(protocol.Launch(0, [float("nan")], [], {}, [], None))


def test_a_reply_becomes_records():
    replay = {"precision": "noisy", "depth": "seen", "sample": 3}
    reply = wire.decode(protocol.TensorReply, json.dumps({"replay": replay, **TRIED}).encode())
    assert reply == protocol.TensorReply(protocol.Replay(**replay), **TRIED)


@pytest.mark.parametrize("line", [b"{}", b"[]", b'{"save": 1}', b'{"save": true, "do": "more"}'])
def test_a_reply_of_another_shape_is_refused(line):
    with pytest.raises(wire.ProtocolError):
        wire.decode(protocol.KernelReply, line)


def test_no_two_messages_share_an_event():
    assert len(protocol.schema()) == sum("event" in vars(kind) for kind in RECORDS)


def test_each_field_says_what_it_means():
    lines = inspect.getsource(protocol).split("\n")
    fields = [at for at, line in enumerate(lines) if re.match(r"    [a-z]\w*: ", line)]
    assert [lines[at] for at in fields if not lines[at - 1].startswith("    # ")] == []


def test_a_child_starts_without_the_protocol_or_what_it_needs():
    program = (
        "import sys, agent.startup;"
        "print(sorted({'agent.protocol', 'ast', 'copy', 'dataclasses'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-S", "-c", program], capture_output=True, check=True)
    assert done.stdout == b"[]\n"


def test_text_that_spells_a_nul_is_not_one():
    sent = json.loads(wire.encode(protocol.Fatal("a\\u0000 \\\0 \\\\")))
    assert sent["message"] == "a\\u0000 \\\ufffd \\\\"
