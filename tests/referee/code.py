"""Where control can go in one file's machine code, for any architecture that has a decoder."""

import enum
import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from referee.elf import Elf

WINDOW = 4096  # bytes decoded at a time
STUB_SECTIONS = (".plt", ".plt.got", ".plt.sec", ".iplt")


class Flow(enum.Enum):
    NEXT = enum.auto()     # goes on to the next instruction
    PADDING = enum.auto()  # the same, and does nothing
    CALL = enum.auto()
    BRANCH = enum.auto()   # may jump, or go on
    JUMP = enum.auto()
    SWITCH = enum.auto()   # jumps through a table, within its function
    STOP = enum.auto()     # returns or traps


class Instruction(NamedTuple):
    """A call or jump with neither a target nor a slot goes through a register."""

    address: int
    end: int
    flow: Flow
    target: int | None = None
    slot: int | None = None  # the fixed address that the target is loaded from


class Decoder(Protocol):
    """What an architecture's decoder module offers. Addresses are those of recordings' frames."""

    MODE_BITS: int  # bits of an instruction's address that choose the instruction set

    def decode(self, data: bytes, address: int) -> Iterable[Instruction]:
        """The instructions in `data`, but for a last one that may be cut short."""

    def alignment(self, address: int) -> int:
        """Of instructions in the set that this address chooses."""

    def call_before(self, code: "Code", address: int) -> Instruction | None:
        """The call that a caller's frame at this address stands for."""

    def is_signal_return(self, code: "Code", address: int) -> bool:
        """Whether a frame is in the code that a signal handler returns to."""

    def starts_thread(self, code: "Code", address: int) -> bool:
        """Whether a frame is in the child's part of clone, or at the base of a fiber."""


class Region(NamedTuple):
    """A function where its bounds are known, and otherwise a run of instructions."""

    addresses: range
    targets: frozenset[int]  # where it jumps or runs on to
    slots: frozenset[int]    # the slots that it jumps through
    jumps_anywhere: bool
    has_switch: bool


class Code:
    def __init__(self, elf: Elf, decoder: Decoder) -> None:
        self.elf, self.decoder = elf, decoder
        self.instructions: dict[int, Instruction] = {}
        self.regions: dict[int, Region] = {}

    def plain(self, address: int) -> int:
        return address & ~self.decoder.MODE_BITS

    def instruction_at(self, address: int) -> Instruction:
        """Decodes from `address`, which must be known to begin an instruction."""
        if address not in self.instructions:
            data = self.elf.read(self.plain(address), WINDOW)
            decoded = self.decoder.decode(data, address) if data else ()
            self.instructions.update((each.address, each) for each in decoded)
        return self.instructions.get(address) or Instruction(
            address, address + self.decoder.alignment(address), Flow.STOP)

    def sweep(self, start: int, end: int) -> Iterator[Instruction]:
        while self.plain(start) < end:
            instruction = self.instruction_at(start)
            yield instruction
            start = instruction.end

    def region_at(self, address: int) -> Region:
        # One unwind entry covers all the stubs of a section, though each leads somewhere else.
        is_stub = self.elf.in_section(self.plain(address), *STUB_SECTIONS)
        function = None if is_stub else self.elf.function_at(self.plain(address))
        start = function.start | address & self.decoder.MODE_BITS if function else address
        if start not in self.regions:
            body = self.sweep(start, function.end) if function else self.run_from(start)
            self.regions[start] = self.summarise(list(body), bounded=bool(function))
        return self.regions[start]

    def run_from(self, start: int) -> Iterator[Instruction]:
        for instruction in self.sweep(start, self.plain(start) + WINDOW):
            yield instruction
            if (instruction.flow in (Flow.JUMP, Flow.SWITCH, Flow.STOP)
                    or self.elf.function_at(self.plain(instruction.end))
                    and not self.elf.in_section(self.plain(start), *STUB_SECTIONS)):
                return

    def summarise(self, body: list[Instruction], bounded: bool) -> Region:
        addresses = range(self.plain(body[0].address), self.plain(body[-1].end))
        jumps = [each for each in body if each.flow in (Flow.BRANCH, Flow.JUMP)]
        targets = {each.target for each in jumps
                   if each.target is not None and self.plain(each.target) not in addresses}
        # A call that ends a function does not return, so the next function is not reached.
        last = next((each for each in reversed(body) if each.flow != Flow.PADDING), body[-1])
        is_cut_short = not bounded and len(addresses) >= WINDOW and last.flow == Flow.CALL
        if is_cut_short or last.flow in (Flow.NEXT, Flow.PADDING, Flow.BRANCH):
            targets.add(body[-1].end)
        has_switch = any(each.flow == Flow.SWITCH for each in body)
        through_register = any(each.target is None and each.slot is None for each in jumps)
        return Region(addresses, frozenset(targets),
                      frozenset(each.slot for each in jumps if each.slot is not None),
                      through_register or has_switch and not bounded, has_switch)


@functools.lru_cache(maxsize=64)
def code_of(elf: Elf, decoder: Decoder) -> Code:
    return Code(elf, decoder)
