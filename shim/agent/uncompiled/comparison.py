"""One call's comparison with the user's own Python. diverge orders each run, and judges it."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from .. import budget, channel, native, protocol, tensors
from ..channel import UnsupportedError
from ..guest import isolation
from . import backwards, gradients, lines, schedule
from .accounts import Account, Before
from .graphs import Graph
from .in_process import Repeats
from .runs import NOT_REUSED, Call, Request
from .snapshot import EndedError, Snapshot
from .state import State

WHAT = "a call against your own Python"
_LEAST_S = 10
# A traced run shows diverge every tensor, and a fork may have to trace what the script had cached.
_TRACING_S = 120
# About what a fork comes to have to itself, as it and the script change their pages.
_FORK_BYTES = 128 << 20


@dataclass(frozen=True)
class Debt:
    """An entry of the ledger that stays open unless the comparison succeeds."""

    what: str
    # Why nothing else compares it.
    why: str
    remedy: str
    # It is the compiler's doing, as an exception is. Otherwise another backend's graph ran.
    is_compilers: bool = False


_UNEXPLAINED = Debt(
    "a call whose results differ from your own Python's",
    "a guard may be missing",
    "Call torch.compiler.reset() before that call, to see whether it then agrees.",
    is_compilers=True,
)


class Comparison:
    def __init__(
        self,
        call: Call,
        function: schedule.Function,
        site: schedule.Site,
        name: protocol.Earlier,
        occasion: protocol.Occasion,
    ) -> None:
        """`name` is how the graphs that this call compiles will remember it."""
        self.site = site
        self.function = function
        self.where = protocol.Where(file=name.file, line=name.line)
        self.name = name
        self.occasion = occasion
        self.used: list[Graph] = []
        self.debts: dict[Debt, None] = {}
        # The latest call of one of Inductor's graphs.
        self.place: protocol.Place | None = None
        # Another backend's graph called one of Inductor's.
        self.has_pieces = False
        self.venue: Snapshot | Repeats | None = None
        self.obstacle = ""
        with schedule.spending():
            self.before = Before(call.state())
            try:
                budget.claim(0 if self.before.on_device else _FORK_BYTES, "cpu", owed=0)
                self.venue = (Repeats if self.before.on_device else Snapshot)(call, self.before)
            except (UnsupportedError, OSError) as error:
                self.obstacle = channel.explain(error)
        self.began = time.monotonic()
        self.seconds = _LEAST_S

    def owe(self, debt: Debt) -> None:
        if not self.debts:
            channel.tell(protocol.Owing(active=True))
        self.debts[debt] = None
        self.site.owes |= not debt.is_compilers

    def is_covered(self) -> bool:
        return not self.debts

    def _fail(self, why: str, *, backward: bool) -> None:
        self.site.failures += 1
        for debt in self.debts:
            what = f"the backward of {debt.what}" if backward else debt.what
            reason = f"{debt.why}, and it was not compared with your own Python: {why}"
            channel.leave_open(what, reason, self.where, remedy=debt.remedy)
        if self.used and not self.debts:
            what = "a backward against your own Python" if backward else WHAT
            channel.note_unchecked(what, why, self.where)

    @contextlib.contextmanager
    def _attempting(self, *, backward: bool) -> Iterator[None]:
        try:
            with channel.lock, schedule.spending():
                yield
        except Exception as error:
            if isinstance(error, EndedError) and error.timed_out:
                self.site.give_up()
            advice = "; --check-dynamo runs the whole script again instead"
            helps = isinstance(error, UnsupportedError) and not (
                backward or self.debts or budget.is_shortage(error)
            )
            self._fail(channel.explain(error) + advice * helps, backward=backward)
            self.close()
        finally:
            if self.venue:
                self.venue.end_runs()

    def _compare(self, fill: Callable[[Account], None] | None, tangents: Any) -> None:
        """`fill` gives the account of the script's own call, if there is one."""
        if self.venue is None:
            raise UnsupportedError(self.obstacle)
        backward = tangents is not None
        gradient_bytes = self.before.gradient_bytes * backward
        if isinstance(self.venue, Snapshot):
            budget.claim(_FORK_BYTES + gradient_bytes, "cpu")
        only_reused = self.is_covered() and all(g.born is not self.name for g in self.used)
        older = (g.born for g in self.used if g.born and g.born is not self.name)
        reply = channel.ask(
            protocol.Compare(
                graph=self.place.graph if self.place else None,
                call=self.place.call if self.place else None,
                backward=backward,
                file=self.where.file,
                line=self.where.line,
                op=None,
                has_graphs=bool(self.used),
                has_real=fill is not None,
                covered=self.is_covered(),
                has_pieces=self.has_pieces,
                compiler_raised=any(debt.is_compilers for debt in self.debts),
                gradient_bytes=gradient_bytes,
                backend=next((g.backend_name for g in self.used if g.backend == "other"), None),
                earlier=next(older, None),
                occasion=self.occasion,
            )
        )
        with native.describing() as describe:
            while order := reply.run:
                if fill and order.code == "real":
                    with isolation.unobserved():
                        fill(account := Account(self.before, describe, not self.is_covered()))
                    reply = channel.ask(
                        protocol.Account(os.getpid(), account.items, account.unread, [])
                    )
                    continue
                plain = order.code == "uncompiled" and not order.traced
                seconds = self.seconds + _TRACING_S * (not plain)
                may_compile = not only_reused or order.change != "nothing"
                request = Request(order, tangents, seconds, not self.is_covered(), may_compile)
                try:
                    reply = self.venue.run(request)
                except UnsupportedError as error:
                    # A forward's graphs are run only if its results differ from Python's.
                    if str(error) == NOT_REUSED and self.used and not backward:
                        self.owe(_UNEXPLAINED)
                    if order.change != "guards" and not order.impose:
                        raise
                    reply = channel.ask(protocol.Account(os.getpid(), None, None, []))
        self.function.is_faulty |= reply.outcome == "fault"
        if reply.outcome == "undecided":
            self._fail(reply.why or "", backward=backward)
        if reply.outcome != "agrees":
            self.close()

    def finish(self, call: Call, result: Any, error: BaseException | None) -> None:
        """The script's own call has ended."""
        # A worker has one thread, and none of what was compiled.
        self.seconds += math.ceil(2 * torch.get_num_threads() * (time.monotonic() - self.began))
        with self._attempting(backward=False):
            now = call.state(*[result] * (error is None))
            if isinstance(self.venue, Repeats):
                self.venue.admit(self.used, now)
            if error is None:
                self._compare(lambda account: account.add_state(now), None)
            else:
                self._compare(
                    lambda account: account.add_exception(error, lines.refused_at(error)), None
                )
            entries = {} if error or not self.used else gradients.entries_of(now, self.before)
            if entries and self.venue:
                self._await_backward(entries, now)
            else:
                self.close()
        self.withdraw()

    def withdraw(self) -> None:
        """The call has no results, or they have been dealt with."""
        if self.debts:
            channel.tell(protocol.Owing(active=False))

    def close(self, why: str = "its forward was not compared") -> None:
        if self.venue:
            self.venue.end_runs()
            self.venue.close()
            self.venue, self.obstacle = None, why

    def _await_backward(self, entries: dict[str, Any], now: State) -> None:
        if isinstance(self.venue, Repeats):
            self.close("a fork cannot use the GPU")
        leaving = () if self.is_covered() else gradients.exits(entries, self.before, now)
        backwards.wait(self, entries, leaving)

    def abandon(self, why: str) -> None:
        """Its backward will not be heard of."""
        if self.is_waiting():
            self._fail(why, backward=True)
            self.close()

    def is_waiting(self) -> bool:
        return self.venue is not None

    def finish_backward(self, flows: gradients.Flows, *, last: bool) -> None:
        if self.function.is_faulty:
            return

        def fill(account: Account) -> None:
            for name, gradient in flows.outgoing.items():
                account.add_derivative("gradient", name, gradient)

        with self._attempting(backward=True):
            if flows.failure:
                raise flows.failure
            if torch.is_grad_enabled() and not self.is_covered():
                raise UnsupportedError("it makes a graph for a further backward")
            with isolation.unobserved():
                tangents = {
                    path: each
                    for path, each in flows.incoming.items()
                    if any(part.any() for part in tensors.parts(each))
                }
            self._compare(None if self.is_covered() else fill, tangents)
        if last:
            self.close()
