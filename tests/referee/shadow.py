"""A thread's true callers, kept by watching every call and jump that it makes."""

from collections.abc import Iterator
from typing import NamedTuple

Callers = tuple[int, ...]  # return addresses, innermost first


class Truths:
    """The lists of callers that are right for a run of instructions. More may be added later."""

    def __init__(self) -> None:
        # A signal handler's callers go on in those of the instruction that it interrupted.
        self.options: list[tuple[Callers, Truths | None]] = []

    def __iter__(self) -> Iterator[Callers]:
        for callers, interrupted in self.options:
            for outer in interrupted or [()]:
                yield callers + outer


class Entry(NamedTuple):
    stack: int  # which stack holds the frame: the end of its mapping
    limit: int  # the frame is gone once control moves with the stack pointer above this
    return_address: int
    planted: bool = False  # put at the base of a fiber, so a stack is whole with or without it
    interrupted: Truths | None = None  # for the instruction that a signal interrupted


class ShadowStack:
    """Frames end at a jump or return, never at a mere change of the stack pointer.

    So longjmp, a throw or a switch of fibers keeps its callers until it has left. Its last
    instructions may also show where it is going as their caller, as debuggers do.
    """

    def __init__(self, suspended: dict[int, list[Entry]], stack: int | None = None) -> None:
        self.suspended = suspended  # the entries of stacks that were left, shared among threads
        self.entries: list[Entry] = []
        self.stack = stack
        self.is_new_fiber = False  # it has made no call yet
        self.truths = self.current()  # shared by the steps since the last call or return

    def current(self, *inner: int) -> Truths:
        truths, callers = Truths(), inner
        for entry in reversed(self.entries):
            if entry.planted:
                truths.options.append((callers, None))
            callers += (entry.return_address,)
            if entry.interrupted:
                truths.options.append((callers, entry.interrupted))
                return truths
        truths.options.append((callers, None))
        return truths

    def call(self, stack: int, limit: int, return_address: int) -> None:
        self.stack, self.is_new_fiber = stack, False
        self.entries.append(Entry(stack, limit, return_address))
        self.truths = self.current()

    def enter_handler(self, stack: int, limit: int, interrupted_pc: int, restorer: int) -> None:
        self.entries.append(Entry(stack, limit + 1, interrupted_pc, interrupted=self.truths))
        self.call(stack, limit, restorer)

    def leave_handler(self, stack: int) -> None:
        """After sigreturn, which goes back to the interrupted instruction."""
        self.stack, self.truths = stack, self.entries.pop().interrupted

    def jump(self, stack: int, sp: int, pc: int, would_return_to: int,
             is_return: bool = False) -> None:
        """After a return or an indirect jump, which has come to `pc`."""
        before = self.entries
        top = before[-1] if before else None
        if top and (top.stack, top.return_address) == (stack, pc) and top.limit < sp:
            self.entries, self.stack = before[:-1], stack
            self.truths = self.current()
            return
        if stack == self.stack or any(entry.stack == stack for entry in before):
            self.entries = list(before)
        else:
            self.suspended[self.stack] = before
            self.entries = list(self.suspended.get(stack, ()))
        resumed = self.current()
        while self.entries and (self.entries[-1].stack != stack or self.entries[-1].limit < sp):
            self.entries.pop()
        # A fiber's start code may push a return address of its own, and jump on.
        self.is_new_fiber = self.is_new_fiber or not self.entries and stack != self.stack
        if self.is_new_fiber:
            self.entries = [Entry(stack, sp, would_return_to, planted=True)]
            resumed = self.current()
        self.stack = stack
        if self.entries != before or is_return:
            self.truths.options += resumed.options + self.current(pc).options
            self.truths = self.current()
