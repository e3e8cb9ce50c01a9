"""Generated code is named from perf-PID.map, if the process itself wrote that."""

import os
import platform
import re
import time
from pathlib import Path

import pytest
from pytest import approx

from harness import need_root
from naming import in_namespaces, notices, steered

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="generates x86-64 code")


@pytest.fixture
def host(build):
    return build("names/host.c")


@pytest.fixture
def map_of():
    """The path of a pid's map, which is removed after the test."""
    paths = []

    def path_for(pid):
        paths.append(Path(f"/tmp/perf-{pid}.map"))
        return paths[-1]
    yield path_for
    for path in paths:
        path.unlink(missing_ok=True)


def announce(path, address, name):
    with open(path, "a") as file:
        print(f"{address:x} 10 {name}", file=file)


@pytest.mark.statistical
def test_an_address_that_is_used_again(pmcprof, host, map_of):
    with steered(pmcprof, host) as session:
        address = session.tell("jit 0")
        with session.recorder_stopped():
            announce(map_of(session.pid), address, "JS:*first file.js:1")
            session.tell("jit 150")
            announce(map_of(session.pid), address, "second")
            session.tell("jit 50")
    stacks = pmcprof.stacks()
    assert stacks.share("JS:first file.js:1") == approx(75, abs=12), stacks
    assert stacks.share("second") == approx(25, abs=12), stacks


def test_a_map_that_is_written_late_and_then_anew(pmcprof, host, map_of):
    with steered(pmcprof, host) as session:
        address = session.tell("jit 60")
        session.await_frame("[jit]")
        path = map_of(session.pid)
        path.write_text("1000 10 something else entirely\n")
        session.tell("jit 20")
        path.write_text(f"not a line\n0x{address:016x} 0x10 int Late.method(int)")
    assert pmcprof.stacks().share("int Late.method(int)") > 80
    assert re.search(r"1 line of perf-\d+.map was skipped: it is", notices(pmcprof))


def test_the_tiers_of_a_function_are_one(pmcprof, host, map_of):
    with steered(pmcprof, host) as session:
        address = session.tell("jit 0")
        for name in "JS:~f a.js:1:2", "JS:^f a.js:1:2", "LazyCompile:*f a.js:1:2":
            announce(map_of(session.pid), address, name)
            session.tell("jit 30")
    assert pmcprof.stacks().share("JS:f a.js:1:2") > 70


@pytest.mark.statistical
@pytest.mark.parametrize("second", ["[jit]", "appended", "rewritten"])
def test_a_map_does_not_outlive_exec(pmcprof, host, map_of, second):
    with steered(pmcprof, host) as session:
        path = map_of(session.pid)
        address = session.tell("jit 0")
        announce(path, address, "first")
        session.tell("jit 120")
        session.await_frame("first")
        session.tell("exec")
        assert session.tell("jit 0") == address
        time.sleep(0.5)  # what the map holds when the recorder hears of the exec counts as old
        if second == "rewritten":
            path.unlink()
        if second != "[jit]":
            announce(path, address, second)
        session.tell("jit 120")
    stacks = pmcprof.stacks()
    assert stacks.share("first") == approx(50, abs=15), stacks
    assert stacks.share(second) == approx(50, abs=15), stacks


def test_a_map_that_is_written_after_the_recording(pmcprof, host, map_of, work):
    with steered(pmcprof, host) as session:
        address = session.tell("jit 60")
    assert "no names for [jit]" in notices(pmcprof)

    announce(work / f"perf-{session.pid}.map", address, "copied")
    assert pmcprof.stacks("--symfs", work).share("copied") > 70
    announce(map_of(session.pid), address, "late")
    assert pmcprof.stacks().share("late") > 70
    assert "no names for" not in notices(pmcprof) and "after the recording" in notices(pmcprof)
    os.utime(map_of(session.pid), (time.time() - 3600,) * 2)
    assert pmcprof.stacks().share("[jit]") > 70


@pytest.mark.parametrize("name", ["Library.dll", "mapped method"])
def test_code_in_a_file_that_is_not_elf(anyone, host, map_of, work, name):
    # push %rbp; mov %rsp, %rbp; mov $200000, %ecx; 1: dec %ecx; jnz 1b; pop %rbp; ret
    code = bytes.fromhex("55 4889e5 b9400d0300 ffc9 75fc 5d c3")
    (work / "Library.dll").write_bytes(b"MZ".ljust(4096, b"\0") + code)
    with steered(anyone, host) as session:
        session.tell(f"map {work}/Library.dll")
        address = session.tell("jit 80")
        if name != "Library.dll":
            announce(map_of(session.pid), address, name)
            os.chown(map_of(session.pid), anyone.identity.get("user", -1), -1)
    stacks = anyone.stacks()
    assert stacks.share("main", name) > 70, stacks


def test_a_map_in_the_targets_own_namespaces(pmcprof, host, work):
    (work / "tmp").mkdir()
    with steered(pmcprof, *in_namespaces(
            f"exec 3<{host}; mount --bind tmp /tmp; exec /proc/self/fd/3")) as session:
        address = session.tell("jit 100")
        session.await_frame("[jit]")
        with session.recorder_stopped():
            announce(work / "tmp" / "perf-1.map", address, "contained")
    assert pmcprof.stacks("--not-comm", "unshare|sh|mount").share("contained") > 70


def missing(path, real):
    pass


def fifo(path, real):
    os.mkfifo(path)


def link(path, real):
    path.symlink_to(real)


def hard_link(path, real):
    if real.stat().st_dev != path.parent.stat().st_dev:
        pytest.skip("the test's directory is not on the file system of /tmp")
    os.link(real, path)


def foreign(path, real):
    need_root("to give a file away")
    path.write_text(real.read_text())
    os.chown(path, 12345, 12345)


def leftover(path, real):
    os.utime(real, (time.time() - 3600,) * 2)
    if real.stat().st_dev != path.parent.stat().st_dev:
        pytest.skip("the test's directory is not on the file system of /tmp")
    real.rename(path)


@pytest.mark.parametrize("plant, cause", [
    (missing, "is missing; have the program write a perf map"), (fifo, "is not a regular file"),
    (link, "is behind a symbolic link"), (hard_link, "is a hard link"),
    (foreign, "belongs to another user"), (leftover, "is older than the process")])
def test_a_map_that_the_process_did_not_write(pmcprof, host, map_of, work, plant, cause):
    with steered(pmcprof, host) as session:
        announce(work / "private", session.tell("jit 0"), "secret")
        plant(map_of(session.pid), work / "private")
        session.tell("jit 40")
    stacks = pmcprof.stacks()
    assert stacks.share("[jit]") > 60 and stacks.share("secret") == 0, stacks
    assert f"perf-PID.map {cause}" in notices(pmcprof)
