"""Compressed debug information: large files are read in pieces, and smaller ones are kept."""

import os
import random
import re
import resource
import subprocess

import pytest

from harness import BUILD, need
from naming import SOURCES, marked_line, name_addresses, symbols, tool

MB = 1 << 20
# A unit without code, whose first attribute is a megabyte long, and a part of .debug_line.
FILLER = """
.section .note.GNU-stack,"",%progbits
.section .debug_abbrev,"",%progbits
abbreviations: .byte 1, 0x11, 0, 0x1c, 0x04, 0x13, 0x0b, 0, 0, 0
.section .debug_info,"",%progbits
.4byte 2f - 1f
1: .2byte 4
.4byte abbreviations
.byte 8, 1
.4byte 1 << 20
.incbin "noise"
.byte 1
2:
.section .debug_line,"",%progbits
.incbin "noise", 0, 1 << 18
"""
# Link-time optimisation puts the code in one unit and the names in another. This parts them.
APART = """SECTIONS {
  .debug_info 0 : { *ltrans*(.debug_info) *filler.o(.debug_info) *(.debug_info) }
} INSERT AFTER .comment;"""


def link(work, fillers, *flags, source=SOURCES / "inlined.c", compiler="gcc"):
    """The program's own unit lies in the middle of 1.25 MB for each filler."""
    (work / "noise").write_bytes(random.Random(1).randbytes(1024) * 1024)
    (work / "filler.s").write_text(FILLER)
    tool("gcc", "-c", "filler.s", cwd=work)
    half = ["filler.o"] * (fillers // 2)
    tool(compiler, "-O2", "-g", "-Wl,--build-id", *half, source, *half, *flags, "-o", "app",
         cwd=work)
    return work / "app"


def compressed(program):
    tool("objcopy", "--compress-debug-sections=zlib", program, program.with_name("packed"))
    return program.with_name("packed")


def code_of(program):
    start = symbols(program)["main"]
    return range(start, start + 1000)


def assert_named(program, **options):
    source = str(SOURCES / "inlined.c")
    assert [("inner", source, marked_line("hot")), ("middle", source, marked_line("calls inner")),
            ("outer", source, marked_line("calls middle"))] in name_addresses(
                program, code_of(program), **options)


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (64 * MB, 64 * MB))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.unsanitized
def test_180_mb_are_read_in_64(work):
    assert_named(link(work, 144, "-gz"), preexec_fn=cap)


def test_golds_units_are_read_twice(work):
    """First for the functions that it folded, and then for lines."""
    need("ld.gold")
    assert_named(link(work, 28, "-fuse-ld=gold", "-gz"))


def test_references_lead_to_units_further_on(work):
    (work / "apart.ld").write_text(APART)
    assert_named(link(work, 28, "-flto", "-Wl,-T,apart.ld", "-gz"))


def test_references_lead_back_to_units_that_were_dropped(work):
    tool("gcc", "-O2", "-g", "-c", "-DOUTER=other", "-Dmain=other_main", "-Ddiscarded=unused",
         SOURCES / "inlined.c",
         cwd=work)
    program = link(work, 28, "inlined.o")
    tool("dwz", program)  # moves what the two real units share to the front
    assert_named(compressed(program))


def test_references_lead_to_type_units(work):
    wheel = "struct Wheel { volatile int turns; };"
    (work / "first.cpp").write_text(f"{wheel} Wheel spare;")
    (work / "last.cpp").write_text(f"""{wheel} Wheel wheel;
        static inline void turn(Wheel *wheel) {{ wheel->turns = 7; }}
        int main() {{ turn(&wheel); }}""")
    program = link(work, 28, "last.cpp", "-gdwarf-5", "-fdebug-types-section", "-gz",
                   source="first.cpp", compiler="g++")
    assert name_addresses(program, code_of(program))[0][0][0] == "turn(Wheel*)"


def test_damage_in_a_large_section_is_reported(work):
    program = link(work, 28, "-gz")
    offset = re.search(r"\.debug_info +\w+ +\w+ (\w+)", tool("readelf", "-SW", program))[1]
    with open(program, "r+b") as file:
        file.seek(int(offset, 16) + 26)
        file.write(bytes(64))
    named = subprocess.run([BUILD / "tests" / "name_addresses", program], check=True, text=True,
                           input=f"{symbols(program)['outer']:x}\n", capture_output=True)
    assert named.stdout.split("\t")[1:] == ["outer", "", "0\n"]
    assert "its debug information is damaged" in named.stderr


@pytest.fixture
def runtime(work, monkeypatch):
    (work / "runtime").mkdir(0o700)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(work / "runtime"))
    return work / "runtime"


def test_the_copy_is_private_and_is_used_again(work, runtime):
    program = link(work, 2, "-gz")
    assert_named(program)
    [copy] = runtime.iterdir()
    assert copy.stat().st_mode & 0o777 == 0o600
    with open(copy, "rb") as first:
        os.utime(copy, (0, 0))
        assert_named(program)
        assert os.fstat(first.fileno()).st_nlink == 1 and copy.stat().st_mtime > 0


def test_a_bad_copy_is_replaced(work, runtime):
    program = link(work, 2, "-gz")
    assert_named(program)
    [copy] = runtime.iterdir()
    good = copy.read_bytes()
    for bad in good.replace(b"\0middle\0", b"\0muddle\0"), good[:len(good) // 2], b"":
        assert bad != good
        copy.write_bytes(bad)
        assert_named(program)
        assert copy.read_bytes() == good


def test_the_same_build_id_with_other_debug_information_is_not_confused(work, runtime):
    program = link(work, 2)
    assert_named(compressed(program))
    program.write_bytes(program.read_bytes().replace(b"\0middle\0", b"\0muddle\0"))
    names = {frame[0] for frames in name_addresses(compressed(program), code_of(program))
             for frame in frames}
    assert "muddle" in names and "middle" not in names


def test_copies_take_64_mb_at_most_and_unused_ones_make_room(work, runtime):
    program = link(work, 2, "-gz")
    other = runtime / "pmcprof-debug-1-00"
    other.touch()
    os.truncate(other, 63 * MB)
    assert_named(program)
    assert list(runtime.iterdir()) == [other]
    os.utime(other, (0, 0))
    assert_named(program)
    [copy] = runtime.iterdir()
    assert copy != other


def test_a_directory_that_others_can_write_to_gets_no_copy(work, runtime):
    runtime.chmod(0o777)
    # Root's copy goes to /run instead, where one build id leaves one file however often this runs.
    assert_named(link(work, 2, "-gz", "-Wl,--build-id=0x7e577e57"))
    assert not list(runtime.iterdir())
