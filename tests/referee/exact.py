"""Gives single-stepped instructions to pmcprof as perf.data, and compares with the true callers."""

import struct
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from referee import recording
from referee.elf import open_elf
from referee.recording import Frame, Stack
from referee.shadow import Callers
from referee.tally import CUT, FALSE, START_UP_CODE, WHOLE, Tally, Verdict

PID = 0x7ffffff0  # above any real one, so that nothing is read from a live process
PERIOD_NS = 1_000_000
SAMPLE_FIELDS = 0x3127  # IP, TID, TIME, CALLCHAIN, PERIOD, REGS_USER and STACK_USER
EXCLUDE_KERNEL, SAMPLE_ID_ALL = 1 << 5, 1 << 18
MMAP, SAMPLE, MMAP2, ATTR, FINISHED_ROUND, FEATURE = 1, 9, 10, 64, 68, 80
ARCH_FEATURE = 6
MISC_USER, MISC_BUILD_ID, MISC_EXACT_IP = 2, 1 << 14, 1 << 14
CONTEXT_USER = 2**64 - 512


class Layout(NamedTuple):
    """How perf describes an architecture."""

    name: str
    register_mask: int
    abi: int    # 1 for 32 bits, 2 for 64
    slack: int  # how far a caller's frame may lie before its return address


class Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    path: str


class Step(NamedTuple):
    """A thread before one instruction."""

    tid: int
    pc: int
    registers: bytes           # eight bytes for each bit of the layout's mask
    stack: bytes               # from the stack pointer up
    truths: Iterable[Callers]  # any of these is right; more may come until the run ends
    chain: Sequence[int] = ()  # what the kernel's walk of frame pointers would give
    interrupted_pc: int = 0    # of a precise sample, whose `pc` is older


def padded(text: str) -> bytes:
    data = text.encode()
    return data + bytes(8 - len(data) % 8)


class PerfPipe:
    """Writes perf.data in pipe mode."""

    def __init__(self, file: BinaryIO, layout: Layout, copy: int, sysroot: Path | None) -> None:
        self.file, self.layout, self.copy, self.sysroot = file, layout, copy, sysroot
        self.samples = 0
        file.write(b"PERFILE2" + struct.pack("<Q", 16))
        self.record(ATTR, 0, struct.pack("<II5Q32xQI36xQ", 1, 128, 0, PERIOD_NS, SAMPLE_FIELDS, 0,
                                         EXCLUDE_KERNEL | SAMPLE_ID_ALL, layout.register_mask,
                                         copy, 1))
        name = padded(layout.name) + bytes(4)
        self.record(FEATURE, 0, struct.pack("<QI", ARCH_FEATURE, len(name)) + name)

    def record(self, kind: int, misc: int, body: bytes) -> None:
        self.file.write(struct.pack("<IHH", kind, misc, 8 + len(body)) + body)

    def map(self, mapping: Mapping) -> None:
        start, end, offset, path = mapping
        head = struct.pack("<II3Q", PID, PID, start, end - start, offset)
        tail = padded(path or "//anon") + struct.pack("<IIQ", PID, PID,
                                                      (self.samples + 1) * PERIOD_NS - 1)
        elf = open_elf(path, self.sysroot)
        if elf and elf.build_id:
            build_id = bytes.fromhex(elf.build_id)
            self.record(MMAP2, MISC_USER | MISC_BUILD_ID,
                        head + struct.pack("<I20sII", len(build_id), build_id, 5, 2) + tail)
        else:
            self.record(MMAP, MISC_USER, head + tail)

    def sample(self, step: Step) -> None:
        self.samples += 1
        chain = (CONTEXT_USER, step.interrupted_pc or step.pc, *step.chain)
        stack = step.stack[:self.copy]
        # Like the kernel, ask for more than there is when the stack ends inside the copy.
        size = min(self.copy, len(stack) + 15 & ~7)
        self.record(SAMPLE, MISC_USER | (MISC_EXACT_IP if step.interrupted_pc else 0), b"".join([
            struct.pack(f"<QII{len(chain) + 4}Q", step.pc, PID, PID + step.tid,
                        self.samples * PERIOD_NS, PERIOD_NS, len(chain), *chain, self.layout.abi),
            step.registers, struct.pack(f"<Q{size}sQ", size, stack, len(stack))]))
        if self.samples % 256 == 0:
            self.record(FINISHED_ROUND, 0, b"")


class Comparison:
    """Compares the recording's frames with addresses of the stepped process."""

    def __init__(self, mappings: list[Mapping], slack: int, sysroot: Path | None,
                 by_function: bool) -> None:
        self.mappings, self.slack, self.sysroot = mappings, slack, sysroot
        self.by_function = by_function
        self.places: dict[int, tuple[str, int, int | None]] = {}

    def place(self, address: int) -> tuple[str, int, int | None]:
        """The path, the file offset and the ELF address."""
        if address not in self.places:
            mapping = next((each for each in reversed(self.mappings)
                            if each.start <= address <= each.end), Mapping(0, 0, 0, ""))
            offset = address - mapping.start + mapping.offset
            elf = open_elf(mapping.path, self.sysroot)
            # A return address may lie just past the end of its segment.
            elf_address = elf and elf.address_of(offset)
            if elf and elf_address is None and (before := elf.address_of(offset - 1)):
                elf_address = before + 1
            self.places[address] = (mapping.path, offset, elf_address)
        return self.places[address]

    def is_at(self, frame: Frame, address: int) -> bool:
        path, offset, elf_address = self.place(address)
        if frame.module.kind == recording.JIT:
            return not path
        if self.by_function and frame.module.path == path and elf_address is not None:
            elf = open_elf(path, self.sysroot)
            function = elf and elf.function_at(frame.address)
            if function and function.start <= elf_address <= function.end:
                return True
        true = offset if frame.module.holds_offsets else elf_address
        return (frame.module.path == path and true is not None
                and 0 <= true - frame.address <= self.slack)

    def judge(self, stack: Stack, truth: Callers) -> tuple[str, int]:
        """The verdict against one true stack, and how many frames were right."""
        at, after_gap = 0, False
        for depth, frame in enumerate(stack.frames):
            if frame.is_gap:
                after_gap = True
                continue
            while after_gap and at < len(truth) and not self.is_at(frame, truth[at]):
                at += 1
            if at == len(truth) or not self.is_at(frame, truth[at]):
                return FALSE, depth
            at, after_gap = at + 1, False
        depth = len(stack.frames)
        if stack.shows_a_gap:
            return CUT, depth
        if at == len(truth):
            return WHOLE, depth
        return CUT if depth and stack.frames[-1].name in START_UP_CODE else FALSE, depth

    def verdict(self, stack: Stack, pc: int, truths: Iterable[Callers]) -> Verdict:
        results = [(*self.judge(stack, (pc, *callers)), callers) for callers in truths]
        kind, depth, callers = min(results, key=lambda each: (WHOLE, CUT, FALSE).index(each[0]))
        if kind == WHOLE:
            return Verdict(WHOLE)
        true = " < ".join(f"{Path(path).name} {elf_address or offset:#x}"
                          for path, offset, elf_address in map(self.place, (pc, *callers)))
        last_right = stack.frames[depth - 1].name if depth else "the sampled address"
        return Verdict(kind, f"above {last_right}", f"{stack}\n      truly {true}")


def judge_steps(pmcprof: Path, steps: Iterable[Mapping | Step], layout: Layout, copy: int = 32768,
                sysroot: Path | None = None, keep: Path | None = None,
                by_function: bool = False) -> Tally:
    """Each step becomes a sample with up to `copy` bytes of stack. `keep` gets the perf.data.

    With `by_function`, a frame is right at any address of the right function.
    """
    mappings, expected = [], []
    with tempfile.TemporaryDirectory(prefix="referee-") as directory:
        data, converted = keep or Path(directory, "perf.data"), Path(directory, "steps.pmcprof")
        with open(data, "wb") as file:
            pipe = PerfPipe(file, layout, copy, sysroot)
            for step in steps:
                if isinstance(step, Mapping):
                    mappings.append(step)
                    pipe.map(step)
                else:
                    expected.append((step.pc, step.truths))
                    pipe.sample(step)
        report = subprocess.run([pmcprof, "report", "-i", data, "--no-inline", "-o", converted,
                                 *(["--symfs", sysroot] if sysroot else [])],
                                capture_output=True, text=True)
        if report.returncode:
            raise RuntimeError(f"pmcprof report failed: {report.stderr}")
        samples = sorted(recording.read(converted), key=lambda sample: sample.time)
    if len(samples) != len(expected):
        raise RuntimeError(f"{len(expected)} steps became {len(samples)} samples")

    comparison, tally = Comparison(mappings, layout.slack, sysroot, by_function), Tally()
    distinct = Counter((sample.stack, pc, tuple(truths))
                       for sample, (pc, truths) in zip(samples, expected))
    for case, count in distinct.items():
        tally.add(comparison.verdict(*case), count)
    return tally
