"""Judges any recording: each caller's call must be able to reach the next frame by jumps alone."""

import enum
import functools
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from referee import planted
from referee.architectures import decoder_for
from referee.code import STUB_SECTIONS, Code, Region, code_of
from referee.elf import open_elf
from referee.recording import LIBRARY, PROGRAM, Frame, Module, Sample, Stack
from referee.tally import CUT, FALSE, START_UP_CODE, WHOLE, Tally, Verdict

LOADER = re.compile(r"/ld-[^/]*$")
SETJMPS = ("setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp")
# Go's scheduler begins again at the base of the thread's own stack each time it switches to it.
GO_STARTS = {f"runtime.{name}" for name in
             ("goexit", "mstart", "rt0_go", "clone", "mcall", "morestack", "systemstack")}
# A signal handler makes it look as if the interrupted instruction had called these.
GO_INJECTED = {"runtime.asyncPreempt", "runtime.sigpanic", "runtime.sigpanic0"}


class Edge(enum.Enum):
    CONFIRMED = "the call reaches the callee"
    POSSIBLE = "the code does not tell"
    NO_CALL = "no call precedes the return address"
    UNREACHABLE = "the call cannot reach the callee"


class Place(NamedTuple):
    code: Code
    address: int


class Reach(NamedTuple):
    """All that a call's target leads to by jumps."""

    regions: list[tuple[Code, Region]]
    anywhere: bool
    whole_files: set[Code]  # files that choose the function at run time, and the loader
    has_goal: bool = False


class Judge:
    """Judges the stacks of one recording, whose files must still be at hand."""

    def __init__(self, modules: set[Module], sysroot: Path | None = None) -> None:
        self.codes: dict[Module, Code] = {}
        for module in modules:
            elf = open_elf(module.path, sysroot) if module.kind in (PROGRAM, LIBRARY) else None
            if elf and module.build_id in ("", elf.build_id) and decoder_for(elf.machine):
                self.codes[module] = code_of(elf, decoder_for(elf.machine))
        self.loaders = {code for module, code in self.codes.items() if LOADER.search(module.path)}
        self.edge = functools.cache(self.edge)
        self.starts_thread = functools.cache(self.starts_thread)

    def place(self, frame: Frame) -> Place | None:
        code = self.codes.get(frame.module)
        if not code:
            return None
        if not frame.module.holds_offsets:
            return Place(code, frame.address)
        address = code.elf.address_of(frame.address)
        return None if address is None else Place(code, address)

    def reach(self, code: Code, target: int | None, slot: int | None,
              goal: Place | None = None) -> Reach:
        """Searches the nearest functions first, and stops early at the one that holds `goal`."""
        regions: dict[tuple[Code, Region], None] = {}
        whole_files: set[Code] = set()
        anywhere = target is None and slot is None
        targets = [] if target is None else [Place(code, target)]
        slots = [] if slot is None else [Place(code, slot)]
        checked = followed = 0
        while followed < len(targets) or slots:
            if slots:
                code, slot = slots.pop()
                definitions = self.definitions(code, slot)
                anywhere |= not definitions
                targets += [Place(*each) for each in definitions if each[1] is not None]
                whole_files |= {file for file, address in definitions if address is None}
                whole_files |= self.loaders  # for lazy binding
                continue
            if goal and any(is_inside(goal, target) for target in targets[checked:]):
                return Reach([], anywhere, whole_files, has_goal=True)
            code, target = targets[followed]
            checked, followed = len(targets), followed + 1
            region = code.region_at(target)
            if (code, region) not in regions:
                regions[code, region] = None
                anywhere |= region.jumps_anywhere
                targets += [Place(code, each) for each in region.targets]
                slots += [Place(code, each) for each in region.slots]
        return Reach(list(regions), anywhere, whole_files)

    def definitions(self, code: Code, slot: int) -> list[tuple[Code, int | None]]:
        """What a slot may point to. The list is empty if that is not known."""
        content = code.elf.slots.get(slot)
        if isinstance(content, int):
            return [(code, content)]
        return [(file, address) for file in set(self.codes.values())
                for address in file.elf.exports.get(content, ())]

    def edge(self, caller: Frame, callee: Frame) -> Edge:
        source, destination = self.place(caller), self.place(callee)
        if not source or callee.is_gap:
            return Edge.POSSIBLE
        if is_signal_return(source) or destination and (is_signal_return(destination)
                                                        or go_name(destination) in GO_INJECTED):
            return Edge.POSSIBLE
        call = source.code.decoder.call_before(*source)
        if not call:
            return Edge.NO_CALL
        reach = self.reach(source.code, call.target, call.slot, destination)
        if reach.has_goal:
            return Edge.CONFIRMED
        if not destination:
            return Edge.POSSIBLE if reach.anywhere or reach.whole_files else Edge.UNREACHABLE
        regions = [region for code, region in reach.regions if code is destination.code]
        if any(destination.address in region.addresses for region in regions):
            return Edge.CONFIRMED
        if (reach.anywhere or destination.code in reach.whole_files
                or is_lazy_stub(destination, regions) or is_cold_part(destination, regions)):
            return Edge.POSSIBLE
        return Edge.UNREACHABLE

    def starts_thread(self, frame: Frame) -> bool:
        place = self.place(frame)
        if not place:
            return False
        code, address = place
        entered = self.reach(code, code.elf.entry, None).regions if code.elf.entry else []
        return (any(file is code and address in region.addresses for file, region in entered)
                or go_name(place) in GO_STARTS or code.decoder.starts_thread(code, address))

    def is_leaving(self, leaf: Frame, caller: Frame) -> bool:
        """The last instructions of longjmp show where it is going: a call of setjmp beside it."""
        source, inside = self.place(caller), self.place(leaf)
        if not inside:
            return False
        call = source.code.decoder.call_before(*source)
        setjmps = [inside.code.plain(address) for name in SETJMPS
                   for address in inside.code.elf.exports.get(name, ()) if address]
        return any(code is inside.code and address in region.addresses for address in setjmps
                   for code, region in self.reach(source.code, call.target, call.slot).regions)

    def edges(self, stack: Stack) -> list[Edge]:
        edges = list(map(self.edge, stack.frames[1:], stack.frames))
        if edges and edges[0] == Edge.UNREACHABLE and self.is_leaving(*stack.frames[:2]):
            edges[0] = Edge.POSSIBLE
        # The return address at the base of a fiber or a goroutine was put there, not called from.
        if edges and edges[-1] == Edge.NO_CALL and self.starts_thread(stack.frames[-1]):
            edges[-1] = Edge.POSSIBLE
        return edges

    def verdict(self, stack: Stack) -> Verdict:
        frames, edges = stack.frames, self.edges(stack)
        for fault in Edge.NO_CALL, Edge.UNREACHABLE:
            if fault in edges:
                callee, caller = frames[edges.index(fault):][:2]
                return Verdict(FALSE, f"{fault.value}: {callee.name} < {caller}", str(stack))
        outermost = frames[-1]
        if stack.shows_a_gap:
            return Verdict(CUT, f"at {outermost.name}", str(stack))
        if self.starts_thread(outermost):
            return Verdict(WHOLE)
        if outermost.name in START_UP_CODE or not self.place(outermost):
            return Verdict(CUT, f"called whole at {outermost.name}", str(stack))
        return Verdict(FALSE, f"called whole, but no thread starts at {outermost}", str(stack))


def is_signal_return(place: Place) -> bool:
    return place.code.decoder.is_signal_return(*place)


def go_name(place: Place) -> str:
    function = place.code.elf.function_at(place.address)
    return function.go_name if function else ""


def is_inside(place: Place, entry: Place) -> bool:
    """Whether both are in one function, which is known without decoding it."""
    elf = place.code.elf
    function = elf.function_at(place.address)
    return bool(function and entry.code is place.code
                and not elf.in_section(place.address, *STUB_SECTIONS)
                and function.start <= entry.code.plain(entry.address) < function.end)


def is_lazy_stub(place: Place, reached: list[Region]) -> bool:
    """An unbound slot leads back into the PLT."""
    return place.code.elf.in_section(place.address, ".plt") and any(r.slots for r in reached)


def is_cold_part(place: Place, reached: list[Region]) -> bool:
    """Whether this is a split-off part of a function, which only its switch table leads to."""
    if not place.code.elf.function_at(place.address):
        return False
    return any(region.has_switch and target in region.addresses[1:] for region in reached
               for target in place.code.region_at(place.address).targets)


def judge_samples(samples: list[Sample], sysroot: Path | None = None, plant: int = 0) -> Tally:
    """Samples without a user stack are left out. `plant` faults measure the judge's own power."""
    stacks = Counter(sample.stack for sample in samples if sample.stack.frames)
    frames = set().union(*(stack.frames for stack in stacks))
    judge = Judge({frame.module for frame in frames}, sysroot)
    tally, sound = Tally(), []
    for stack, count in stacks.items():
        verdict, edges = judge.verdict(stack), judge.edges(stack)
        tally.add(verdict, count)
        tally.edges += count * len(edges)
        tally.confirmed_edges += count * edges.count(Edge.CONFIRMED)
        if verdict.kind == WHOLE:
            sound.append(stack)
    for stack in planted.false_stacks(sound, plant):
        tally.planted += 1
        tally.planted_caught += judge.verdict(stack).kind == FALSE
    return tally
