"""Turns protocol.py's messages into lines, and lines into its replies.

diverge ends the run at a message that breaks the protocol. Refusing it here loses only one check.
"""

import dataclasses
import functools
import json
from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeVar, get_args, get_origin

from . import protocol

Reply = TypeVar("Reply")
_Reply_co = TypeVar("_Reply_co", covariant=True)
# Checks one value, and gives its other form. The text says which field it is.
_Converter = Callable[[Any, str], Any]

_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False)


class Message(Protocol[_Reply_co]):
    """Any message of protocol.py."""

    @property
    def event(self) -> str: ...

    @property
    def reply(self) -> type[_Reply_co]: ...


class ProtocolError(Exception):
    """A field does not hold what protocol.py says that it does."""

    def __init__(self, value: Any, field: str) -> None:
        super().__init__(f"{field} cannot be {value!r:.60}")


def _record_converter(kind: Any, *, decoding: bool) -> _Converter:
    declared: Any = dataclasses.fields(kind)
    fields = [
        (f.name, f.type, _converter(f.type, decoding=decoding), f"{kind.__name__}.{f.name}")
        for f in declared
    ]
    names = {name for name, *_ in fields}

    def convert(value: Any, field: str) -> Any:
        if not isinstance(value, dict if decoding else kind) or (decoding and set(value) != names):
            raise ProtocolError(value, field)
        given = value if decoding else vars(value)
        converted = {
            name: given[name] if type(given[name]) is exact is int else own(given[name], label)
            for name, exact, own, label in fields
        }
        return kind(**converted) if decoding else converted

    return convert


@functools.cache
def _converter(kind: Any, *, decoding: bool) -> _Converter:
    if dataclasses.is_dataclass(kind):
        return _record_converter(kind, decoding=decoding)
    origin, parts = get_origin(kind), get_args(kind)
    if type(None) in parts:
        present = _converter(protocol.without_none(kind), decoding=decoding)
        return lambda value, field: None if value is None else present(value, field)
    item = _converter(parts[0], decoding=decoding) if origin is list else None

    def convert(value: Any, field: str) -> Any:
        if type(value) is kind:
            return value
        if origin is Literal:
            fits = value in parts
        else:
            # Python counts a bool as an int, and JSON does not.
            fits = kind is protocol.Json or (
                isinstance(value, origin or kind) and (kind is bool) == isinstance(value, bool)
            )
        if not fits:
            raise ProtocolError(value, field)
        return [item(each, field) for each in value] if item else value

    return convert


def encode(message: Message[Any]) -> bytes:
    """One line of UTF-8. It has no NUL, which a C string cannot hold."""
    kind: Any = type(message)
    fields = _converter(kind, decoding=False)(message, "a message")
    line = _encoder.encode({"event": message.event, **fields})
    # A text's own backslashes are respelled first, so that none is taken for the start of a NUL.
    line = line.replace("\\\\", "\\u005c").replace("\\u0000", "\\ufffd")
    return line.encode(errors="replace") + b"\n"


def decode(kind: type[Reply], line: bytes) -> Reply:
    declared: Any = kind
    reply: Reply = _converter(declared, decoding=True)(json.loads(line), kind.__name__)
    return reply
