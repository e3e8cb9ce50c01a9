"""What the referee needs of an ELF file, as binutils' readelf tells it."""

import bisect
import functools
import re
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

HEX = "([0-9a-f]+)"


class Segment(NamedTuple):
    offset: int
    address: int
    size: int
    is_code: bool


class Function(NamedTuple):
    start: int
    end: int
    go_name: str = ""


class Elf:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.data = path.read_bytes()
        headers = self.readelf("--file-header", "--segments", "--sections", "--notes")
        self.machine = re.search(r"Machine: +(.*)", headers)[1]
        self.entry = int(re.search(f"Entry point address: +0x{HEX}", headers)[1], 16)
        self.build_id = "".join(re.findall(f"Build ID: {HEX}", headers)[:1])
        self.segments = [Segment(*(int(field, 16) for field in fields), flag == "E")
                         for *fields, flag in
                         re.findall(rf"LOAD +0x{HEX} 0x{HEX} \S+ 0x{HEX} \S+ ..(.)", headers)]
        self.sections = {name: range(int(start, 16), int(start, 16) + int(size, 16))
                         for name, start, size in
                         re.findall(rf"\] (\.\S+) +\S+ +{HEX} \S+ {HEX}", headers)}

    def readelf(self, *options: str) -> str:
        return subprocess.run(["readelf", "--wide", *options, self.path], capture_output=True,
                              encoding="latin-1", env={"LC_ALL": "C"}).stdout

    def address_of(self, offset: int) -> int | None:
        """The address of the code at this offset in the file."""
        return next((segment.address + offset - segment.offset for segment in self.segments
                     if segment.is_code and 0 <= offset - segment.offset < segment.size), None)

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes; fewer at the end of a segment, and none outside one."""
        for segment in self.segments:
            if 0 <= (within := address - segment.address) < segment.size:
                start = segment.offset + within
                return self.data[start:start + min(size, segment.size - within)]
        return b""

    def in_section(self, address: int, *names: str) -> bool:
        return any(address in self.sections.get(name, ()) for name in names)

    @functools.cached_property
    def functions(self) -> list[Function]:
        """The bounds that unwind tables give, in order. Their rules are never used."""
        frames = self.readelf("--debug-dump=frames", "--debug-dump=no-follow-links")
        described = {int(start, 16): Function(int(start, 16), int(end, 16))
                     for start, end in re.findall(rf" FDE .*pc={HEX}\.\.{HEX}", frames)}
        described.update((function.start, function) for function in self.go_functions())
        return sorted(function for function in described.values() if function.start < function.end)

    def function_at(self, address: int) -> Function | None:
        index = bisect.bisect_left(self.functions, (address + 1,)) - 1
        return self.functions[index] if index >= 0 and address < self.functions[index].end else None

    def go_functions(self) -> list[Function]:
        """From the function table of Go 1.18 and later, which stripping leaves in place."""
        section = self.sections.get(".gopclntab") or self.sections.get(".data.rel.ro.gopclntab")
        if not section:
            return []
        table = self.read(section.start, len(section))
        count, _, text, names, *_, entries = struct.unpack_from("<8Q" if table[7] == 8 else "<8I",
                                                                table, 8)
        text = text or self.go_text_start("Q" if table[7] == 8 else "I")
        functions = []
        for index in range(count):
            start, details, end = struct.unpack_from("<3I", table, entries + 8 * index)
            name = names + struct.unpack_from("<I", table, entries + details + 4)[0]
            functions.append(Function(text + start, text + end,
                                      table[name:table.index(0, name)].decode(errors="replace")))
        return functions

    def go_text_start(self, word: str) -> int:
        """Since Go 1.26 only the runtime's moduledata has it. A linker may leave that to the
        loader to fill in, and Go's code is then taken to come first."""
        fields = struct.Struct(f"<23{word}")
        *_, text = fields.unpack(self.read(self.sections[".go.module"].start, fields.size))
        return text or self.sections[".text"].start

    @functools.cached_property
    def exports(self) -> dict[str, list[int | None]]:
        """The addresses of each exported function; None where it is chosen at run time."""
        exports: dict[str, list[int | None]] = {}
        pattern = rf"{HEX} +\S+ (FUNC|IFUNC|NOTYPE) +\S+ +\S+ +\d+ ([^@\s]+)"
        for address, kind, name in re.findall(pattern, self.readelf("--dyn-syms")):
            exports.setdefault(name, []).append(None if kind == "IFUNC" else int(address, 16))
        return exports

    @functools.cached_property
    def slots(self) -> dict[int, str | int]:
        """What the loader puts in the global offset table: a symbol, or an address in this file."""
        relocations = self.readelf("--relocs")
        named = re.findall(rf"^{HEX} +\S+ R_\w+_(?:JUMP_SLOT|GLOB_DAT) +\S+ +([^@\s]+)",
                           relocations, re.M)
        local = re.findall(rf"^{HEX} +\S+ R_\w+_RELATIVE +{HEX}$", relocations, re.M)
        return {**{int(slot, 16): name for slot, name in named},
                **{int(slot, 16): int(address, 16) for slot, address in local
                   if self.in_section(int(slot, 16), ".got")}}


@functools.cache
def own_vdso() -> Elf:
    """This kernel's vDSO, which no file holds."""
    bounds = re.search(rf"^{HEX}-{HEX} .*\[vdso\]", Path("/proc/self/maps").read_text(), re.M)
    start, end = (int(bound, 16) for bound in bounds.groups())
    own_vdso.file = tempfile.NamedTemporaryFile(prefix="vdso-", buffering=0)
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        own_vdso.file.write(memory.read(end - start))
    return Elf(Path(own_vdso.file.name))


@functools.lru_cache(maxsize=64)
def open_version(path: Path, _changed: int) -> Elf | None:
    with open(path, "rb") as file:
        return Elf(path) if file.read(4) == b"\x7fELF" else None


def open_elf(path: str, sysroot: Path | None = None) -> Elf | None:
    """The file that a mapping names, or None if it is missing or is not ELF."""
    if path == "[vdso]":
        return None if sysroot else own_vdso()
    candidates = [sysroot / path.lstrip("/"), Path(path)] if sysroot else [Path(path)]
    found = next((candidate for candidate in candidates if candidate.is_file()), None)
    return found and open_version(found, found.stat().st_ctime_ns)
