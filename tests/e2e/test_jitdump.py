"""Generated code is named, given lines and unwound from jit-PID.dump."""

import platform

import pytest
from pytest import approx

from naming import notices, perf_record, tool

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="generates x86-64 code")


@pytest.fixture
def dumper(build):
    return build("names/dumper.c")


def check_names(stacks):
    assert stacks.share("first") == approx(50, abs=10), stacks
    assert stacks.share("second") == approx(50, abs=10), stacks


def check_callers(stacks):
    for name in "first", "second":
        assert stacks.share("main", "caller", name) == stacks.share(name), stacks


def check_lines(pmcprof, *recording):
    report = pmcprof.run("report", *recording, "--by", "line").stdout
    assert "script.src:11" in report and "script.src:22" in report, report


@pytest.mark.statistical
@pytest.mark.parametrize("writing", ["prompt", "buffered", "late"])
def test_each_sample_gets_the_code_of_its_time(pmcprof, dumper, writing):
    pmcprof.record(dumper, writing)
    check_names(pmcprof.stacks())
    check_lines(pmcprof)
    if writing == "prompt":
        check_callers(pmcprof.stacks())


@pytest.mark.statistical
def test_perf_data(pmcprof, dumper, work):
    recording = perf_record(work, "-k", "mono", dumper, "prompt")
    check_names(pmcprof.stacks(*recording))
    check_lines(pmcprof, *recording)
    check_callers(pmcprof.stacks(*recording))

    [dump] = work.glob("jit-*.dump")
    (work / "kept").mkdir()
    copy = dump.rename(work / "kept" / dump.name)
    assert f"{dump} is missing; pass report its directory" in notices(pmcprof, *recording)
    check_names(pmcprof.stacks(*recording, "--debug-dir", "kept"))

    contents = copy.read_bytes()
    record = contents.index(b"second\0") - 56
    copy.write_bytes(contents[:record + 4] + bytes(4) + contents[record + 8:])
    assert f"is damaged after byte {record}" in notices(pmcprof, *recording, "--debug-dir", "kept")


def test_perf_data_with_another_clock(pmcprof, dumper, work):
    recording = perf_record(work, dumper, "prompt")
    assert pmcprof.stacks(*recording).share("second") > 80
    assert "perf record -k mono" in notices(pmcprof, *recording)


@pytest.mark.statistical
def test_what_perf_inject_made_of_it(pmcprof, dumper, work, monkeypatch):
    monkeypatch.setenv("HOME", str(work))
    perf_record(work, "-k", "mono", dumper, "prompt")
    tool("perf", "inject", "--jit", "-i", "perf.data", "-o", "injected.data", cwd=work)
    stacks = pmcprof.stacks("-i", "injected.data")
    assert stacks.share("first") == approx(50, abs=10), stacks
