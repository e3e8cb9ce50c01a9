"""Reads the stacks of a recording, from docs/file-format.md and with none of pmcprof's code."""

import dataclasses
import struct
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

MAGIC = b"PMCPROF\n"
STRINGS, MODULES, FUNCTIONS, LOCATIONS, STACKS, SAMPLES = 5, 6, 7, 8, 11, 12
UNKNOWN, PROGRAM, LIBRARY, KERNEL, JIT = range(5)


class Module(NamedTuple):
    path: str
    build_id: str
    kind: int
    holds_offsets: bool  # its addresses are file offsets, because pmcprof lacked the file


@dataclasses.dataclass(eq=False)
class Frame:
    """There is one for each location of a recording, so identity serves as a quick equality."""

    module: Module
    address: int  # the ELF address; a caller's lies inside its call instruction
    name: str

    @property
    def is_gap(self) -> bool:
        return self.module.kind == UNKNOWN

    def __str__(self) -> str:
        place = f"{Path(self.module.path).name} {self.address:#x}"
        return place if "+0x" in self.name else f"{self.name[:60]} ({place})"


class Stack(NamedTuple):
    frames: tuple[Frame, ...]  # of user code, innermost first
    claims_whole: bool

    @property
    def shows_a_gap(self) -> bool:
        return not self.claims_whole or any(frame.is_gap for frame in set(self.frames))

    def __str__(self) -> str:
        frames = self.frames
        shown = frames if len(frames) <= 12 else [*frames[:8], "...", *frames[-3:]]
        return " < ".join([*map(str, shown), *([] if self.claims_whole else ["[truncated]"])])


class Sample(NamedTuple):
    time: int
    stack: Stack


class Body:
    """The numbers and texts of one chunk."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def __bool__(self) -> bool:
        return self.at < len(self.data)

    def number(self) -> int:
        value = shift = 0
        while True:
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 0x7f) << shift
            shift += 7
            if byte < 0x80:
                return value

    def after(self, previous: int) -> int:
        """A value that is stored as its difference from `previous`."""
        zigzag = self.number()
        return (previous + (zigzag >> 1 ^ -(zigzag & 1))) % 2**64

    def text(self) -> str:
        start, self.at = self.at, self.data.index(0, self.at) + 1
        return self.data[start:self.at - 1].decode(errors="surrogateescape")

    def column(self) -> "Body":
        size = self.number()
        self.at += size
        return Body(self.data[self.at - size:self.at])


def chunks(data: bytes) -> Iterator[tuple[int, Body]]:
    at = 16
    while at < len(data):
        kind, _, _, stored = struct.unpack_from("<4I", data, at + 4)
        yield kind, Body(zlib.decompress(data[at + 28:at + 28 + stored]))
        at += 28 + stored


class Tables:
    """What the chunks of a recording define, by id."""

    def __init__(self) -> None:
        self.strings: dict[int, str] = {}
        self.modules: dict[int, Module] = {}
        self.function_names: dict[int, str] = {}
        self.locations: list[tuple[int, int, int]] = []
        self.nodes: dict[tuple[int, int], tuple[int | None, int]] = {}
        self.samples: list[tuple[int, int, int, bool]] = []

    def read_strings(self, body: Body) -> None:
        index = body.number()
        while body:
            self.strings[index] = body.text()
            index += 1

    def read_modules(self, body: Body) -> None:
        while body:
            index, path, _, build_id, _, _, kind, _, flags = (body.number() for _ in range(9))
            self.modules[index] = Module(self.strings.get(path, ""), self.strings.get(build_id, ""),
                                         kind, bool(flags & 1))

    def read_functions(self, body: Body) -> None:
        index, name = body.number(), 0
        while body:
            name, _ = body.after(name), body.number()
            self.function_names[index] = self.strings.get(name, "")
            index += 1

    def read_locations(self, body: Body) -> None:
        body.number()
        address = function = 0
        while body:
            module, address, function = body.number(), body.after(address), body.after(function)
            self.locations.append((module, address, function))

    def read_stacks(self, body: Body) -> None:
        epoch, index = body.number(), body.number()
        while body:
            distance = body.number()
            self.nodes[epoch, index] = (index - distance if distance else None, body.number())
            index += 1

    def read_samples(self, body: Body) -> None:
        epoch, count = body.number(), body.number()
        _, nodes, _, _, times, _, qualities = (body.column() for _ in range(7))
        time = 0
        for _ in range(count):
            time = times.after(time)
            self.samples.append((time, epoch, nodes.number(), qualities.number() & 31 == 0))

    def resolved(self) -> list[Sample]:
        frames = [Frame(self.modules[module], address, self.function_names[function])
                  for module, address, function in self.locations]
        kept = [(frame,) if is_user_code(frame) else () for frame in frames]
        # Deep stacks share most of their frames, so a walk ends at the first node already seen.
        seen: dict[tuple[int, int | None], tuple[Frame, ...]] = {}

        def frames_of(epoch: int, node: int | None) -> tuple[Frame, ...]:
            inner, start = [], node
            while node is not None and (epoch, node) not in seen:
                node, location = self.nodes[epoch, node]
                inner += kept[location]
            seen[epoch, start] = (*inner, *seen.get((epoch, node), ()))
            return seen[epoch, start]

        for epoch, node in sorted(self.nodes):
            if node % 64 == 0:
                frames_of(epoch, node)
        return [Sample(time, Stack(frames_of(epoch, node), whole))
                for time, epoch, node, whole in self.samples]


def is_user_code(frame: Frame) -> bool:
    """Leaves out the kernel, interpreted functions and labels such as [blocked]."""
    if frame.module.kind == UNKNOWN:
        return frame.name == "[unknown]"
    return frame.module.kind in (PROGRAM, LIBRARY, JIT)


def read(path: Path) -> list[Sample]:
    tables = Tables()
    readers = {STRINGS: tables.read_strings, MODULES: tables.read_modules,
               FUNCTIONS: tables.read_functions, LOCATIONS: tables.read_locations,
               STACKS: tables.read_stacks, SAMPLES: tables.read_samples}
    for kind, body in chunks(Path(path).read_bytes()):
        if kind in readers:
            readers[kind](body)
    return tables.resolved()


def read_any(path: Path, pmcprof: Path, sysroot: Path | None = None) -> list[Sample]:
    """Reads a recording, or has `pmcprof` make one of a perf.data file first."""
    with open(path, "rb") as file:
        if file.read(len(MAGIC)) == MAGIC:
            return read(path)
    with tempfile.NamedTemporaryFile(suffix=".pmcprof") as converted:
        subprocess.run([pmcprof, "report", "-i", path, "--no-inline", "-o", converted.name,
                        *(["--symfs", sysroot] if sysroot else [])], check=True)
        return read(Path(converted.name))
