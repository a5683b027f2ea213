"""diverge's decoder, held to the agent's protocol.py."""

import json
import subprocess

from harness import TESTS
from wire_samples import SAMPLES, SCHEMA


def tables(build, command, lines=()):
    text = "".join(f"{line}\n" for line in lines)
    done = subprocess.run(
        [build / "tests/tables", command], input=text, capture_output=True, text=True, check=True
    )
    return json.loads(done.stdout)


def decode(build, messages):
    return tables(build, "decode", (json.dumps({"event": e, **fields}) for e, fields in messages))


def with_sorted_choices(shape):
    if isinstance(shape, list):
        return sorted(shape)
    if isinstance(shape, dict):
        return {key: with_sorted_choices(part) for key, part in shape.items()}
    return shape


def test_both_sides_have_the_same_messages_and_replies(build):
    assert with_sorted_choices(tables(build, "schema")) == SCHEMA


def test_every_field_reaches_its_member(build):
    assert decode(build, SAMPLES.items()) == list(SAMPLES.values())


def spoilt(shape, value, path=""):
    """Each way to make `value` wrong in one place, with that place."""
    nullable = isinstance(shape, dict) and "nullable" in shape
    shape = shape["nullable"] if nullable else shape
    if path and not nullable:
        yield path, None
    if path and shape != "json":
        yield path, 0.5
    match shape:
        case {"choice": _}:
            yield path, "no such name"
        case {"list": item}:
            yield from ((at, [wrong]) for at, wrong in spoilt(item, value[0], f"{path}[0]"))
        case {"record": fields}:
            prefix = f"{path}." if path else ""
            yield f"{prefix}typo", {**value, "typo": 1}
            for key, field in fields.items():
                yield prefix + key, {other: value[other] for other in value if other != key}
                for at, wrong in spoilt(field, value[key], prefix + key):
                    yield at, {**value, key: wrong}


def test_a_missing_unknown_or_mistyped_field_is_refused_by_name(build):
    cases = [
        (event, at, wrong)
        for event, fields in SAMPLES.items()
        for at, wrong in spoilt(SCHEMA[event]["message"], fields)
    ]
    errors = decode(build, [(event, wrong) for event, _, wrong in cases])
    assert len(cases) > 500
    for (event, at, _), error in zip(cases, errors, strict=True):
        assert str(error).startswith(f'the agent\'s "{event}" message is malformed: {at} ')


def test_what_is_no_message_is_refused(build):
    lines = ["{", "[]", '{"event": "typo"}', '{"event": "starting", "event": "starting"}']
    errors = tables(build, "decode", lines)
    assert ["garbled" in error for error in errors] == [True, False, False, True]
    assert errors[2] == 'the agent sent "typo", which is no message'


def test_the_exchange_can_be_logged(any_tool, build, tmp_path):
    log = tmp_path / "log"
    script = TESTS.parent / "examples/diag_embed_normalize.py"
    any_tool.run(script, DIVERGE_TRACE_CHANNEL=log)
    lines = log.read_text().splitlines()
    assert [line[:2] for line in lines] == ["< ", "> "] * (len(lines) // 2)
    messages = [line[2:] for line in lines[::2]]
    assert all(isinstance(decoded, dict) for decoded in tables(build, "decode", messages))
    events = [json.loads(message)["event"] for message in messages]
    assert events[:2] == ["starting", "hello"]
    assert {"code", "twin", "tensor", "examined"} <= set(events)
    for event, reply in zip(events, lines[1::2], strict=True):
        assert json.loads(reply[2:]).keys() == SCHEMA[event]["reply"]["record"].keys()
