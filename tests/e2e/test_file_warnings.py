"""A warning about a file gives its true cause, and a remedy that works."""

import subprocess

import pytest

from harness import need
from naming import by_build_id, notices, perf_record, place, split_debug, steered, tool


def test_a_file_with_some_symbols_is_not_called_stripped(pmcprof, build, work):
    whole = place(build("names/inlined.c", "-Wl,--build-id"), work / "whole" / "app")
    tool("strip", "-s", "-K", "main", whole, "-o", work / "app")
    pmcprof.record("./app")
    warnings = notices(pmcprof)
    assert "none of its symbols covers them" in warnings and "stripped" not in warnings
    assert pmcprof.stacks("--debug-dir", "whole").share("main", "outer") > 80
    assert "as addresses" not in notices(pmcprof, "--debug-dir", "whole")


def test_musl_gets_its_own_package(pmcprof, work):
    source = """#include <stdlib.h>
        int main(void) { for (int i = 0; i < 200000; i++) strtod("1.23456789012345e-290", 0); }"""
    subprocess.run([need("musl-gcc"), "-xc", "-", "-o", work / "app"], input=source, text=True,
                   check=True)
    pmcprof.record("--duration", "0.3", "./app", status=None)
    warnings = notices(pmcprof)
    if "as addresses" not in warnings:
        pytest.skip("musl's symbols are installed")
    assert "musl-dbg" in warnings and "libc6" not in warnings


def test_a_private_libc_gets_no_package(pmcprof, build, work):
    library = build("names/plugin.c", "-shared", "-fPIC", "-s")
    with steered(pmcprof, build("names/host.c")) as session:
        session.tell(f"load {place(library, work / 'libc.so.6')}")
        session.tell("run 60")
    warnings = notices(pmcprof)
    assert "an unstripped copy" in warnings and "libc6-dbg" not in warnings


def test_a_library_read_from_memory_is_not_called_stripped(unprivileged, build, work):
    library = place(build("names/plugin.c", "-shared", "-fPIC"), work / "lib.so")
    with steered(unprivileged, build("names/host.c")) as session:
        with session.recorder_stopped():
            session.tell(f"load {library}")
            library.unlink()
        session.tell("run 60")
        session.await_frame("run")
    warnings = notices(unprivileged)
    assert "read from the process" in warnings and "stripped" not in warnings


def test_a_lone_debug_file_is_not_called_missing(pmcprof, build, work):
    program = build("names/inlined.c", "-g", "-Wl,--build-id")
    split_debug(program, work / "app", by_build_id(work / "d", program))
    recording = *perf_record(work, "./app"), "--debug-dir", "d"
    (work / "app").rename(work / "away")
    assert "only its debug file was found" in notices(pmcprof, *recording)
    (work / "away").rename(work / "d" / "app")
    assert pmcprof.stacks(*recording).share("main", "outer") > 80
