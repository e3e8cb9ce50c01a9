"""Recordings as files: released versions, the documented layout, damage, and the limits."""

import json
import os
import resource

import pytest

from harness import ROOT
from recording_bytes import (END, EVENTS, FUNCTIONS, LOCATIONS, MODULES, SAMPLES, SOURCES, STACKS,
                             STRINGS, THREADS, numbers, recording)

RECORDINGS = ROOT / "tests" / "recordings"


def one_sample(stack):
    columns = [numbers(value) for value in (0, stack, 0, 0, 0, 2 * 7, 0)]
    return SAMPLES, numbers(0, 1) + b"".join(numbers(len(column)) + column for column in columns)


def chain(depth):
    return STACKS, numbers(0, 0, 0, 0) + numbers(1, 0) * (depth - 1)


TABLES = [
    (EVENTS, numbers(0, 0) + b"cycles\0cycles\0" + numbers(0, 999, 0, 0, 0, 0)),
    (STRINGS, numbers(1) + b"app\0work\0"),
    (MODULES, numbers(0, 1, 1, 0, 0, 0, 1, 1, 0)),
    (FUNCTIONS, numbers(0, 2 * 2, 0)),
    (LOCATIONS, numbers(0, 0, 0, 0)),
    (THREADS, numbers(0, 2, 0, 1, 1)),
]
TRAILER = END, numbers(1)


def report(pmcprof, data, *arguments, **options):
    (pmcprof.directory / "pmcprof.data").write_bytes(data)
    return pmcprof.run("report", "--format", "folded", *arguments, **options)


@pytest.mark.parametrize("name", ["v1-x86-64", "v1-armv7"])
def test_a_recording_of_a_released_version_opens_whole(pmcprof, name):
    path = RECORDINGS / f"{name}.pmcprof"
    assert pmcprof.json("-i", path)["complete"]
    stacks = pmcprof.stacks("-i", path)
    assert stacks.share("main", "first", "heavy") == pytest.approx(75, abs=3)
    assert stacks.share("main", "second", "light") == pytest.approx(25, abs=3)
    folded = pmcprof.run("report", "-i", path, "--format", "folded", "--by", "line").stdout
    assert folded == path.with_suffix(".folded").read_text()


def test_a_released_recording_keeps_its_marks_waits_and_processes(pmcprof):
    """It is of `phases early "mark warm" disable middle enable nap late`, with --off-cpu."""
    path = RECORDINGS / "v1-optional-chunks.pmcprof"
    read = pmcprof.json("-i", path)
    assert read["complete"] and read["recording"]["paused"] > 0.1
    assert [mark["text"] for mark in read["recording"]["marks"]] == ["warm"]
    assert "PMU" in read["machine_limits"][0]
    assert pmcprof.stacks("-i", path).share("late") == pytest.approx(50, abs=3)
    assert pmcprof.stacks("-i", path, "--time", "warm,").share("late") > 97
    waits = pmcprof.stacks("-i", path, "-e", "off-cpu")
    assert waits.weight(lambda stack: "nap" in stack) == pytest.approx(400e6, rel=0.03)
    assert "./phases ctl ack" in pmcprof.run("report", "-i", path, "--by", "process").stdout
    folded = pmcprof.run("report", "-i", path, "--format", "folded", "--by", "line").stdout
    assert folded == path.with_suffix(".folded").read_text()


def test_a_file_built_from_the_documentation_reads_and_unknown_chunks_are_skipped(pmcprof):
    result = report(pmcprof, recording(*TABLES, (99, b"later"), chain(2), one_sample(1), TRAILER))
    assert result.stdout == "app;work;work 7\n"
    assert "newer pmcprof" in result.stderr
    assert pmcprof.json()["complete"]


def test_a_later_version_is_refused_by_name(pmcprof):
    assert "use a newer pmcprof" in report(pmcprof, recording(version=2), status=1).stderr


@pytest.mark.parametrize("offset", [0, 8, 13, -1, -20])
def test_the_header_and_the_trailer_are_checked_too(pmcprof, offset):
    data = bytearray((RECORDINGS / "v1-x86-64.pmcprof").read_bytes())
    whole = report(pmcprof, data).stdout
    data[offset] ^= 0x10
    result = report(pmcprof, data)
    assert "damaged" in result.stderr and result.stdout == whole
    assert not pmcprof.json()["complete"]


def test_a_converted_cut_recording_still_says_so(pmcprof):
    report(pmcprof, (RECORDINGS / "v1-x86-64.pmcprof").read_bytes()[:-10])
    pmcprof.run("report", "-o", "converted.pmcprof")
    result = pmcprof.run("report", "-i", "converted.pmcprof", "--format", "json")
    assert "cut short" in result.stderr and not json.loads(result.stdout)["complete"]


def cap_memory_and_time():
    resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


def inlined(depth):
    return SOURCES, numbers(0, 0, depth) + numbers(0, 0, 1) * min(depth, 2000)


@pytest.mark.unsanitized
@pytest.mark.parametrize("make, words", [
    (lambda: recording((STRINGS, b"x", 0xffffffff)), "bytes in a chunk"),
    (lambda: recording((STRINGS, bytes(16 << 20)), level=9), "expansion"),
    (lambda: recording((STRINGS, numbers(1) + b"x" * 65536 + b"\0")), "bytes in a name"),
    (lambda: recording(*TABLES, chain(65536)), "frames in a stack"),
    (lambda: recording(*TABLES, inlined(1 << 60)), "inlined calls"),
    (lambda: recording(*TABLES, inlined(1024), chain(65535), one_sample(65534), TRAILER), "frames"),
    (lambda: recording((EVENTS, numbers(0, 0) + bytes(8 * 5000))), "events"),
], ids=["chunk", "expansion", "name", "depth", "inlining", "depth-times-inlining", "events"])
def test_input_past_a_limit_is_refused_at_once(pmcprof, make, words):
    result = report(pmcprof, make(), status=1, preexec_fn=cap_memory_and_time)
    assert "limit" in result.stderr and words in result.stderr


@pytest.mark.unsanitized
@pytest.mark.parametrize("extension", ["txt", "folded", "svg", "html", "json", "pb.gz", "pmcprof"])
def test_input_at_the_limits_is_reported(pmcprof, work, extension):
    far_id = STRINGS, numbers(0xfffffff0) + b"x" * 65535 + b"\0"
    (work / "pmcprof.data").write_bytes(
        recording(*TABLES, far_id, chain(65535), one_sample(65534), TRAILER))
    pmcprof.run("report", "-o", f"out.{extension}", preexec_fn=cap_memory_and_time)
    assert os.path.getsize(work / f"out.{extension}") > 100
