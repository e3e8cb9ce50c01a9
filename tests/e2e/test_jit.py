"""Generated code is named from perf-PID.map, if the process itself wrote that."""

import os
import platform
import re
import time
from pathlib import Path

import pytest
from pytest import approx

from harness import need, need_root
from naming import SOURCES, in_namespaces, notices, share_of, steered, tool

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
    assert stacks.share("JS:*first file.js:1") == approx(75, abs=12), stacks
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
    assert re.search(r"1 lines of perf-\d+.map were skipped", notices(pmcprof))


def test_a_map_in_the_targets_own_namespaces(pmcprof, host, work):
    (work / "tmp").mkdir()
    with steered(pmcprof, *in_namespaces(
            f"exec 3<{host}; mount --bind tmp /tmp; exec /proc/self/fd/3")) as session:
        address = session.tell("jit 100")
        session.await_frame("[jit]")
        with session.recorder_stopped():
            announce(work / "tmp" / "perf-1.map", address, "contained")
    assert pmcprof.stacks().share("contained") > 70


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
    (missing, "is missing; run node with --perf-basic-prof"), (fifo, "is not a regular file"),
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


def record_runtime(pmcprof, map_of, *command):
    result = pmcprof.record("sh", "-c", 'echo $$; exec "$@"', "sh", *command)
    map_of(result.stdout.split()[0])
    return pmcprof.stacks()


@pytest.mark.statistical
@pytest.mark.slow
def test_node(pmcprof, map_of):
    script = """
        function churn(v) { for (let i = 0; i < 2e8; i++) v = (v ^ v >>> 3) + i | 0; return v }
        console.log(churn(1))"""
    stacks = record_runtime(pmcprof, map_of, need("node"), "--perf-basic-prof", "-e", script)
    assert share_of(stacks, r"\w+:\*churn .*") > 40, stacks


@pytest.mark.statistical
@pytest.mark.slow
def test_java(pmcprof, map_of, work):
    tool("javac", "-d", work, SOURCES / "Hot.java")
    stacks = record_runtime(pmcprof, map_of, need("java"), "-XX:+UnlockDiagnosticVMOptions",
                            "-XX:+DumpPerfMapAtExit", "-cp", work, "Hot")
    assert share_of(stacks, r".*Hot\.(churn|main).*") > 40, stacks
