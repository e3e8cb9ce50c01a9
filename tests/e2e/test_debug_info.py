"""Lines and inlined calls, wherever the debug information is kept."""

import fcntl
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import wait_until
from naming import (INLINED, SOURCES, build_id, by_build_id, marked_line, name_addresses, notices,
                    place, share_of, split_debug, symbols, tool)

COLLECT = ["-ffunction-sections", "-Wl,--gc-sections"]
VARIANTS = {
    "gcc, DWARF 3": ("gcc", ["-gdwarf-3"]),
    "gcc, DWARF 4": ("gcc", ["-gdwarf-4"]),
    "gcc, DWARF 5": ("gcc", ["-gdwarf-5"]),
    "gcc, DWARF 64": ("gcc", ["-g", "-gdwarf64"]),
    "gcc, lines only": ("gcc", ["-g1"]),
    "gcc, LTO": ("gcc", ["-g", "-flto"]),
    "gcc, split DWARF 4": ("gcc", ["-gdwarf-4", "-gsplit-dwarf"]),
    "gcc, split DWARF 5": ("gcc", ["-gdwarf-5", "-gsplit-dwarf"]),
    "gcc, zlib": ("gcc", ["-g", "-gz"]),
    "gcc, zlib of old": ("gcc", ["-g", "-gz=zlib-gnu"]),
    "gcc, discarded code": ("gcc", ["-g", *COLLECT]),
    "clang, DWARF 4": ("clang", ["-gdwarf-4"]),
    "clang, DWARF 5": ("clang", ["-gdwarf-5"]),
    "clang, split DWARF": ("clang", ["-gdwarf-5", "-gsplit-dwarf"]),
    "clang, discarded code": ("clang", ["-g", *COLLECT]),
}
BUILD_ID = "-Wl,--build-id"
OTHER = ["-DOUTER=other", "-DSEED=2"]


def assert_inlined(pmcprof, *arguments):
    stacks = pmcprof.stacks(*arguments)
    assert stacks.share(*INLINED) > 80, stacks
    hottest = pmcprof.json("--by", "line", *arguments)["events"][0]["functions"][0]
    assert f"inlined.c:{marked_line('hot')}" in hottest["name"]


def assert_unnamed(pmcprof, *arguments):
    stacks = pmcprof.stacks(*arguments)
    assert share_of(stacks, r"app\+0x\w+") > 80, stacks
    assert share_of(stacks, "outer|other|inner") == 0, stacks


def assert_chain(program, named_as=None, *directories):
    """Some of `outer` has just these frames, and none of it has any other function's."""
    source = str(SOURCES / "inlined.c")
    start = symbols(program)["outer"]
    named = name_addresses(named_as or program, range(start, start + 300, 2), *directories)
    assert [("inner", source, marked_line("hot")), ("middle", source, marked_line("calls inner")),
            ("outer", source, marked_line("calls middle"))] in named
    inside = [frames for frames in named if frames[-1][0] == "outer"]
    assert all(frames[-1][2] == 0 or frames[-1][2] > marked_line("calls inner")
               for frames in inside)


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_kind_of_dwarf(pmcprof, work, variant):
    compiler, flags = VARIANTS[variant]
    tool(compiler, "-O2", *flags, SOURCES / "inlined.c", "-o", "app", cwd=work)
    assert_chain(work / "app")
    pmcprof.record(work / "app", "60")
    (work / "app").unlink()
    assert_inlined(pmcprof)


def test_relative_paths_are_joined_to_the_compilers_directory(work):
    for version in "4", "5":
        tool("gcc", "-O2", f"-gdwarf-{version}", "./names/inlined.c", "-o", work / "app",
             cwd=SOURCES.parent)
        assert_chain(work / "app")


def test_zstd_sections(build, work):
    if "zstd" not in tool("objcopy", "--help"):
        pytest.skip("objcopy is too old for zstd")
    tool("objcopy", "--compress-debug-sections=zstd", build("names/inlined.c", "-g"), work / "app")
    assert_chain(work / "app")


def test_arm_lines(build):
    assert_chain(build("names/inlined.c", "-g", "-gz", compiler="arm-linux-gnueabihf-gcc"))


@pytest.mark.parametrize("form", [[], ["--dwarf-5"]], ids=["gnu", "standard"])
def test_dwz(pmcprof, build, work, form):
    place(build("names/inlined.c", "-g", BUILD_ID), work / "app")
    place(build("names/inlined.c", "-g", BUILD_ID, *OTHER), work / "twin")
    tool("dwz", *form, "-m", "common.debug", "app", "twin", cwd=work)
    pmcprof.record(work / "app")
    assert_inlined(pmcprof)

    place(work / "common.debug", work / "elsewhere" / "common.debug")
    (work / "common.debug").unlink()
    os.mkfifo(work / "common.debug")
    pmcprof.record(work / "app")
    assert pmcprof.stacks().share("main", "outer") > 80
    assert "common.debug, which was not found" in notices(pmcprof)
    assert_inlined(pmcprof, "--debug-dir", "elsewhere")


def test_a_missing_dwo_file_costs_only_the_inlined_calls(pmcprof, work):
    tool("gcc", "-O2", "-g", "-gsplit-dwarf", SOURCES / "inlined.c", "-o", "app", cwd=work)
    dwo, = work.glob("*.dwo")
    place(dwo, work / "elsewhere" / dwo.name)
    dwo.unlink()
    os.mkfifo(dwo)
    pmcprof.record(work / "app")
    assert pmcprof.stacks().share("main", "outer") > 80
    assert f"inlined.c:{marked_line('hot')}" in notices(pmcprof, "--by", "line")
    assert "its .dwo files or its .dwp were not found" in notices(pmcprof)
    assert_inlined(pmcprof, "--debug-dir", "elsewhere")
    assert ".dwo" not in notices(pmcprof, "--debug-dir", "elsewhere")


@pytest.mark.parametrize("compiler, version, packer", [
    ("gcc", 4, "dwp"), ("gcc", 5, None), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")])
def test_split_dwarf_tells_as_much_as_whole(work, compiler, version, packer):
    (work / "first.c").write_text("int first(int n) { return n + 1; }")
    for name, flags in ("whole", []), ("split", ["-gsplit-dwarf"]):
        tool(compiler, "-O2", f"-gdwarf-{version}", *flags, "-c", "first.c", SOURCES / "inlined.c",
             cwd=work)
        (work / name).mkdir()
        tool(compiler, "first.o", "inlined.o", "-o", f"{name}/app", cwd=work)
    if packer:
        tool(packer, "first.dwo", "inlined.dwo", "-o", "split/app.dwp", cwd=work)
        for dwo in work.glob("*.dwo"):
            dwo.unlink()
    split, whole = work / "split" / "app", work / "whole" / "app"
    assert_chain(split)
    start = min(symbols(whole)[name] for name in ("main", "first"))
    addresses = range(start, start + 1000)
    assert name_addresses(split, addresses) == name_addresses(whole, addresses)


@pytest.mark.parametrize("identity", [BUILD_ID, f"{BUILD_ID}=none"])
@pytest.mark.parametrize("where", ["app.dbg", ".debug/app.dbg"])
def test_debug_link(pmcprof, build, work, identity, where):
    program = build("names/inlined.c", "-g", identity)
    pmcprof.record(split_debug(program, work / "app", work / where, link=True))
    assert_inlined(pmcprof)

    tool("objcopy", "--only-keep-debug", build("names/inlined.c", "-g", identity, *OTHER),
         work / where)
    pmcprof.record(work / "app")
    assert_unnamed(pmcprof)
    assert "app.dbg was not used for app: it is from another build" in notices(pmcprof)


def test_mini_debug_info(pmcprof, build, work):
    program = build("names/inlined.c")
    split_debug(program, work / "app", work / "mini")
    tool("xz", work / "mini")
    tool("objcopy", f"--add-section=.gnu_debugdata={work}/mini.xz", work / "app")
    pmcprof.record(work / "app")
    assert pmcprof.stacks().share("main", "outer") > 80


def test_a_debug_directory_improves_an_old_recording(pmcprof, build, work):
    program = build("names/inlined.c", "-g", BUILD_ID)
    pmcprof.record(split_debug(program, work / "app", by_build_id(work / "debug", program)))
    (work / "app").unlink()
    assert_unnamed(pmcprof)
    assert_inlined(pmcprof, "--debug-dir", "debug")
    pmcprof.run("report", "--debug-dir", "debug", "-o", "better.pmcprof")

    place(build("names/inlined.c", "-g", BUILD_ID, *OTHER), by_build_id(work / "debug", program))
    assert_unnamed(pmcprof, "--debug-dir", "debug")
    assert_inlined(pmcprof, "-i", "better.pmcprof")


@pytest.mark.parametrize("identity", [BUILD_ID, f"{BUILD_ID}=none"])
def test_an_unstripped_copy_improves_an_old_recording(pmcprof, build, work, identity):
    program = build("names/inlined.c", "-g", identity)
    tool("strip", "-o", work / "app", program)
    pmcprof.record(work / "app")
    copy = place(program, work / "root" / work.relative_to("/") / "app")
    assert_inlined(pmcprof, "--symfs", "root")
    assert_inlined(pmcprof, "--debug-dir", copy.parent)

    place(build("names/inlined.c", "-g", identity, *OTHER), copy)
    assert_unnamed(pmcprof, "--symfs", "root")


def test_debuginfod_only_when_asked(pmcprof, build, work):
    if "libdebuginfod.so.1" not in tool("/sbin/ldconfig", "-p"):
        pytest.skip("libdebuginfod is not installed")
    program = build("names/inlined.c", "-g", BUILD_ID)
    split_debug(program, work / "app", work / "server/buildid" / build_id(program) / "debuginfo")
    served = {"PATH": os.environ["PATH"], "DEBUGINFOD_URLS": f"file://{work}/server",
              "DEBUGINFOD_CACHE_PATH": str(work / "cache")}
    pmcprof.record(work / "app", env=served)
    assert not re.search(r"\binner\b", pmcprof.run("report", "--symfs", "/", env=served).stdout)
    assert not (work / "cache").exists()

    assert "inner" in pmcprof.run("report", "--debuginfod", env=served).stdout
    shutil.rmtree(work / "cache")
    pmcprof.record("--debuginfod", work / "app", env=served)
    assert_inlined(pmcprof)


def test_damaged_debug_information_costs_only_lines(pmcprof, build, work):
    program = build("names/inlined.c", "-g", "-gz")
    offset = re.search(r"\.debug_info +\w+ +\w+ (\w+)", tool("readelf", "-SW", program))[1]
    with open(place(program, work / "app"), "r+b") as file:
        file.seek(int(offset, 16) + 40)
        file.write(bytes(64))
    pmcprof.record(work / "app")
    assert pmcprof.stacks().share("main", "outer") > 80
    assert "lines are missing in app: its debug information is damaged" in notices(pmcprof)


def test_an_interrupt_while_reading_lines_leaves_function_names(pmcprof, build, work):
    """A lease on the .dwo file holds the reader at a known point, as huge files would."""
    (work / "second.c").write_text("int second(void) { return 2; }")
    tool("gcc", "-O2", "-g", "-gsplit-dwarf", SOURCES / "inlined.c", "second.c", "-o", "app",
         cwd=work)
    dwo, = work.glob("*inlined.dwo")
    earlier = signal.signal(signal.SIGIO, signal.SIG_IGN)
    try:
        with open(dwo, "r+b") as held:
            fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            recorder = pmcprof.start("record", "-e", "cpu-clock", work / "app",
                                     stdin=subprocess.DEVNULL)
            wait_until(lambda: fcntl.fcntl(held, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
            recorder.send_signal(signal.SIGINT)
    finally:
        signal.signal(signal.SIGIO, earlier)
    recorder.communicate()
    assert pmcprof.json()["complete"]
    assert pmcprof.stacks().share("main", "outer") > 80
    assert "reading debug information was interrupted" in notices(pmcprof)
    assert_inlined(pmcprof, "--symfs", "/")
    assert "interrupted" not in notices(pmcprof, "--symfs", "/")
