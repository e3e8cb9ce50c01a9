"""annotate, against a function whose lines take known shares."""

import os
import re
import shutil
import subprocess

import pytest

import hostile
from guest import in_guest
from harness import WORKLOADS, need
from invented import Frame, Recording

SOURCE_LINE = re.compile(r"^ *([\d.]+)% +(?:([\d.]+)% +)?(\d+)(?:  (.*))?$", re.M)
INSTRUCTION = re.compile(r"^ +(?:([\d.]+)% +(?:[\d.]+% +)?)?([0-9a-f]+):  (\S+) *(.*)$", re.M)


def share(listing, marker, column=0):
    (line,) = [line for line in SOURCE_LINE.findall(listing) if f"/* {marker} */" in line[3]]
    return float(line[column])


def assert_known_split(listing):
    for expected in (60, 30, 10):
        assert share(listing, f"{expected}%") == pytest.approx(expected, abs=6), listing


def compile_here(work, *flags):
    subprocess.run([need("gcc"), "-g", "-O2", "-D_GNU_SOURCE", *flags, "src/hot_lines.c", "-o",
                    "hot_lines"], cwd=work, check=True)


@pytest.fixture
def source(pmcprof, work):
    """A recording of a copy of the workload, which the test may change."""
    (work / "src").mkdir()
    for name in ("hot_lines.c", "workload.h"):
        shutil.copy(WORKLOADS / name, work / "src")
    compile_here(work)
    pmcprof.record("./hot_lines", 200)
    return work / "src" / "hot_lines.c"


def with_instructions(pmcprof, function, *options, status=0):
    result = pmcprof.run("annotate", "--asm", function, *options, status=None)
    if "libcapstone-dev" in result.stderr:
        pytest.skip("pmcprof was built without Capstone")
    assert result.returncode == status, result.stderr
    return result


@pytest.mark.statistical
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_lines_and_inlined_code(anyone, build, stage, compiler):
    readable = stage / "sources"
    shutil.copytree(WORKLOADS, readable, dirs_exist_ok=True)
    anyone.record(build("hot_lines.c", "-g", compiler=compiler))

    def annotate(function):
        result = anyone.run("annotate", "--source-dir", readable, function)
        assert "source" not in result.stderr
        return result.stdout

    own, inlined = annotate("work").split("Inlined: folded_in")
    assert_known_split(own)
    assert share(inlined, "inlined") == share(own, "30%")
    lines = SOURCE_LINE.findall(own)
    assert (lines[0][3], lines[-1][3]) == ("KEEP static void work(long tenth)", "}")
    assert sum(float(line[0]) for line in lines) == pytest.approx(100, abs=0.5)

    assert share(annotate("folded_in"), "inlined") > 98
    assert share(annotate("main"), "the call", column=1) > 98


@pytest.mark.statistical
def test_instructions_agree_with_objdump(pmcprof, source):
    listing = with_instructions(pmcprof, "work").stdout
    dump = subprocess.check_output([need("objdump"), "--disassemble=work", "--no-show-raw-insn",
                                    pmcprof.directory / "hot_lines"], text=True)
    instructions = INSTRUCTION.findall(listing)
    assert [one[1] for one in instructions] == re.findall(r"^ +([0-9a-f]+):\t", dump, re.M)
    assert sum(float(one[0] or 0) for one in instructions) == pytest.approx(100, abs=1)
    assert listing.count("<cpu_us>") == dump.count("<cpu_us>") > 0

    runs = re.findall(r"^ *([\d.]+)% .*hot_lines.c:\d+ .*/\* 60% \*/$", listing, re.M)
    assert sum(map(float, runs)) == pytest.approx(60, abs=7)
    inlined = with_instructions(pmcprof, "folded_in").stdout
    assert "/* inlined */" in inlined and "/* 60% */" not in inlined


def test_stripped_code_has_instructions_but_no_lines(pmcprof, build):
    pmcprof.record(build("hot_lines.c", "-s"), 100)
    name = pmcprof.json()["events"][0]["functions"][0]["name"]
    assert "--asm" in pmcprof.run("annotate", name, status=1).stderr
    instructions = INSTRUCTION.findall(with_instructions(pmcprof, name).stdout)
    assert name == f"hot_lines+0x{instructions[0][1]}"
    assert sum(float(one[0] or 0) for one in instructions) == pytest.approx(100, abs=1)


def test_a_source_that_is_newer_short_or_moved(pmcprof, source, work):
    assert "source" not in pmcprof.run("annotate", "work").stderr
    source.parent.rename(work / "moved")
    result = pmcprof.run("annotate", "work")
    assert "hot_lines.c: it is missing" in result.stderr
    assert max(float(line[0]) for line in SOURCE_LINE.findall(result.stdout)) > 50

    result = pmcprof.run("annotate", "--source-dir", "moved", "work")
    assert "source" not in result.stderr and share(result.stdout, "60%") > 50
    (work / "moved" / "hot_lines.c").write_text("int edited;\n")
    warnings = pmcprof.run("annotate", "--source-dir", "moved", "work").stderr
    assert "is newer than the binary" in warnings and "too short" in warnings


def test_a_source_as_editors_save_it(pmcprof, source):
    plain = source.read_bytes().replace(b"    ", b"\t")
    source.write_bytes(plain)
    expected = pmcprof.run("annotate", "work").stdout
    assert re.search(r"\d {10}BURN\(6", expected)
    for saved in (plain.replace(b"\n", b"\r\n"), plain.replace(b"\n", b"\r"), plain.rstrip(),
                  plain.replace(b"usage", b"\xe9")):
        source.write_bytes(saved)
        assert pmcprof.run("annotate", "work").stdout == expected

    source.write_bytes(b"\xef\xbb\xbfvoid work(long tenth) {" + plain[plain.index(b"\n"):]
                       .replace(b"work", b"idle"))
    assert " 1  void work(long tenth) {\n" in pmcprof.run("annotate", "work").stdout


def test_a_source_may_be_anything(pmcprof, source):
    marked = source.read_bytes().replace(b"/* 60% */", b"\x1b[2J\xff\t/* 60% */\r")
    source.write_bytes(marked)
    listing = pmcprof.run("annotate", "work").stdout
    assert "\x1b" not in listing and " [2J\ufffd" in listing and share(listing, "60%") > 50

    def oversize(path):
        path.touch()
        os.truncate(path, 1 << 32)

    for make, complaint in [(os.mkfifo, "not a regular file"), (oversize, "larger than"),
                            (lambda path: path.symlink_to("/dev/zero"), "not a regular file"),
                            (lambda path: path.write_bytes(b"a\0b"), "holds no text")]:
        source.unlink()
        make(source)
        assert complaint in pmcprof.run("annotate", "work").stderr


def test_a_rebuilt_binary_is_not_used(pmcprof, source, work):
    (work / "kept").mkdir()
    shutil.copy(work / "hot_lines", work / "kept")
    compile_here(work, "-O0")
    result = pmcprof.run("annotate", "work")
    assert "does not match" in result.stderr and share(result.stdout, "60%") > 50
    refused = with_instructions(pmcprof, "work", status=1)
    assert "does not match" in refused.stderr and not refused.stdout
    assert "<cpu_us>" in with_instructions(pmcprof, "work", "--debug-dir", "kept").stdout


def test_unknown_names_show_what_there_is(pmcprof, build):
    pmcprof.record(build("hot_lines.c", "-g"), 50)
    assert "nearest is 'work'" in pmcprof.run("annotate", "wrok", status=1).stderr
    assert "hottest are work" in pmcprof.run("annotate", "zzzzzz", status=1).stderr
    assert "it has cpu-clock" in pmcprof.run("annotate", "-e", "cycles", "work", status=1).stderr
    assert "needs a function" in pmcprof.run("annotate", status=2).stderr


def test_a_part_of_a_name_must_be_unique(pmcprof):
    Recording().add([Frame("parse_header", line=3)], 300).add("parse_body", 100).save(pmcprof)
    assert pmcprof.run("annotate", "_head").stdout.startswith("parse_header in app\n")
    assert pmcprof.run("annotate", "pars", status=1).stderr.endswith(
        "give more of one: parse_header (75.0%), parse_body (25.0%)\n")


def test_another_event(pmcprof, build):
    pmcprof.record("-e", "cpu-clock,page-faults", build("two_acts.c", "-g"), 20)
    listing = pmcprof.run("annotate", "-e", "page-faults", "touch_pages").stdout
    assert max(SOURCE_LINE.findall(listing), key=lambda line: float(line[0]))[3].endswith("[at];")


def test_hostile_names_stay_plain(pmcprof, build, work):
    pmcprof.record(*hostile.command(build, work, 60))
    assert "\x1b" not in pmcprof.run("annotate", "漢", status=1).stderr
    listing = with_instructions(pmcprof, hostile.SHOWN_FUNCTION).stdout
    assert listing.startswith(hostile.SHOWN_FUNCTION + " in hostile\n")


@in_guest("a15", """
    pmcprof record -e cpu-clock -o board.data -- split-debug 600
    cp "$(which split-debug)" .
    pmcprof top -e cpu-clock --half-life 0 -n 2 -- split 600 > top.txt
""")
def test_a_thumb_recording_on_the_host(job, pmcprof, work):
    for name in ("board.data", "split-debug"):
        (work / name).write_bytes(job.files[name])
    listing = with_instructions(pmcprof, "heavy", "-i", "board.data", "--debug-dir", ".",
                                "--source-dir", WORKLOADS).stdout
    dump = subprocess.check_output([need("arm-linux-gnueabihf-objdump"), "--disassemble=heavy",
                                    "--no-show-raw-insn", work / "split-debug"], text=True)
    theirs = re.findall(r"^ +([0-9a-f]+):\t(\S+)", dump, re.M)
    ours = [one[1:3] for one in INSTRUCTION.findall(listing)]
    assert [(address, name == ".word") for address, name in ours] == [
        (address, name == ".word") for address, name in theirs]
    runs = re.findall(r"^ *([\d.]+)% .*workload.h:\d+  \S", listing, re.M)
    assert sum(map(float, runs)) > 95, listing
    assert re.search(r"Function\n.* heavy\n.* light\n", job.text("top.txt"))


def test_generated_code_needs_no_binary(pmcprof):
    (Recording().add([Frame("hot", "[jit]", line=3)], 3).add([Frame("hot", "[jit]")])
     .add([Frame("mapped", "[jit]")]).save(pmcprof))
    result = pmcprof.run("annotate", "hot")
    assert "25.0%" in result.stdout and "--asm" not in result.stdout
    assert "--symfs" not in result.stderr
    assert "jitdump" in pmcprof.run("annotate", "mapped", status=1).stderr


def test_candidates_are_listed_by_their_total(pmcprof):
    Recording().add("load_all read", 3).add("load_one").save(pmcprof)
    assert "load_all (75.0%), load_one (25.0%)" in pmcprof.run("annotate", "load", status=1).stderr
