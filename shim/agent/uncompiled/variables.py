"""Notes the Python numbers that the user's statements assign, as run and as Dynamo traces them."""

import ast
import dis
import functools
import itertools
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

import torch

from .. import internals, places, protocol

_MOST_STATEMENTS = 2000
_MOST_VALUES = 200


@functools.cache
def _stores_from(code: CodeType, offset: int) -> list[tuple[int, str]]:
    """The locals that are assigned from this instruction on until the line changes."""
    later = [each for each in dis.get_instructions(code) if each.offset >= offset]
    line_of = {at: line for start, end, line in code.co_lines() for at in range(start, end, 2)}
    line = line_of.get(offset)
    stores = []
    for each in itertools.takewhile(lambda each: line_of[each.offset] in (line, None), later):
        # A loop's line runs once more than it assigns.
        if each.opname == "FOR_ITER":
            break
        # Python 3.13 joins two instructions into one, as in STORE_FAST_LOAD_FAST.
        names = each.argval if isinstance(each.argval, tuple) else [each.argval]
        pairs = zip(each.opname.split("_")[::2], names, strict=False)
        if each.opname.endswith(("_FAST", "_DEREF")) and line:
            stores += [(line, name) for verb, name in pairs if verb == "STORE"]
    return stores


def _parameters(code: CodeType) -> tuple[str, ...]:
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _users(frame: Any, outwards: str) -> Any:
    while frame and not places.is_users(frame.f_code.co_filename):
        frame = getattr(frame, outwards)
    return frame


def _number_in(variable: Any) -> Any:
    """Takes one of Dynamo's variables. Asking a lazy one for its value would add a guard."""
    held = vars(variable.unwrap())
    symbol = held.get("sym_num")
    if isinstance(symbol, torch.SymInt | torch.SymFloat | torch.SymBool):
        return symbol.node.hint
    return held.get("value")


class Variables:
    """Only a fork may use this. `imposed` has the values to put in place of one statement's own."""

    def __init__(self, imposed: protocol.Assignment | None = None) -> None:
        self.imposed = imposed
        self.values: dict[tuple[str, int, str], list[str]] = {}
        # What the line that each frame is on assigns.
        self.pending: dict[int, list[tuple[int, str]]] = {}

    def assignments(self) -> list[protocol.Assignment]:
        return [protocol.Assignment(*key, values) for key, values in self.values.items()]

    def _note(self, at: Any, line: int, name: str, value: Any) -> Any:
        """`at` is a frame, or a translator of Dynamo's. Gives the value to go on with."""
        key = (places.absolute(at.f_code.co_filename), line, name)
        is_number = type(value) in (bool, int, float) and abs(value) < 1e300
        if not is_number or (key not in self.values and len(self.values) >= _MOST_STATEMENTS):
            return value
        values, imposed = self.values.setdefault(key, []), self.imposed
        if (at := len(values)) == _MOST_VALUES:
            return value
        values.append(repr(value))
        if imposed and key == (imposed.file, imposed.line, imposed.name) and imposed.values[at:]:
            return ast.literal_eval(imposed.values[at])
        return value

    def follow(self, frame: FrameType, event: str) -> None:
        """Takes each event of a trace function. Call it last: reading f_locals undoes a write."""
        stores, at = self.pending.pop(id(frame), []), frame
        if event == "call" and (caller := _users(frame.f_back, "f_back")):
            stores, at = [(caller.f_lineno, name) for name in _parameters(frame.f_code)], caller
        if stores and event != "exception":
            held = frame.f_locals
            for line, name in stores:
                if name in held:
                    held[name] = self._note(at, line, name, held[name])
        if event == "line":
            self.pending[id(frame)] = _stores_from(frame.f_code, frame.f_lasti)

    def _step(self, real: Callable[..., Any], translator: Any) -> Any:
        at = translator.instruction_pointer
        if at is None or not places.is_users(translator.f_code.co_filename):
            return real(translator)
        if at == 0 and (caller := _users(translator.parent, "parent")):
            held = translator.symbolic_locals
            for name in filter(held.__contains__, _parameters(translator.f_code)):
                self._note(caller, caller.lineno, name, _number_in(held[name]))
        instruction, top = translator.instructions[at], translator.stack[-1:]
        goes_on = real(translator)
        if goes_on and instruction.opname in ("STORE_FAST", "STORE_DEREF"):
            self._note(translator, translator.lineno, instruction.argval, _number_in(top[0]))
        return goes_on

    def following_dynamo(self) -> Any:
        return internals.wrap("InstructionTranslatorBase.step", self._step)
