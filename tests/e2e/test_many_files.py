"""Times of day in --time, and reports on many files."""

import datetime
import json
import os
import re

import pytest

from harness import ROOT, need_root
from invented import MS, Frame, Recording

SECOND = 1000 * MS
START = 1772405940  # 2026-03-01 23:59:00 +0100
NO_TZ = {key: value for key, value in os.environ.items() if key != "TZ"}


def part(start, seconds=60, run="1", **facts):
    """A file of a run in Berlin, with a sample of `at-N` in the middle of each second N."""
    recording = Recording(duration=seconds * SECOND, start_time=f"{START + start}.000000", run=run,
                          run_time=f"{500 + start}.000000", zone="+0100 CET", **facts)
    for second in range(seconds):
        recording.add(f"main at-{start + second}", time=second * SECOND + SECOND // 2)
    return recording


def seconds_in(pmcprof, *arguments, env=NO_TZ):
    text = pmcprof.run("report", "--format", "folded", *arguments, env=env).stdout
    return sorted(int(second) for second, weight in re.findall(r"at-(\d+) (\d+)", text)
                  for _ in range(int(weight) // MS))


@pytest.fixture
def series(pmcprof, work):
    """Three minutes across midnight, named out of order."""
    (work / "dir").mkdir()
    for name, start in ("c", 0), ("a", 60), ("b", 120):
        part(start).mark(f"mark {name}", 10 * SECOND).save(pmcprof, f"dir/out.{name}")
    return pmcprof


@pytest.mark.parametrize("span, first, last", [
    ("58,62", 58, 61), ("23:59:58,00:00:02", 58, 61), ("00:00", 60, 119), ("00:01:05", 125, 125),
    ("00:01:58,", 178, 179), (",23:59:02", 0, 1), ("2026-03-02", 60, 179), ("58,00:00:02", 58, 61),
    ("2026-03-01T22:59:58Z,2026-03-01T23:00:02Z", 58, 61), ("22:59:58,23:00:02 UTC", 58, 61),
    ("2026-03-02 00:00:01.499999 CET,00:00:02.500001", 61, 62),
    ("2026-03-02 00:00:01,501,2026-03-02 00:00:03,499", 62, 62),
    ("[01/Mar/2026:18:00:01 -0500],[01/Mar/2026:18:00:03 -0500]", 61, 62),
    ("2026-03-02T04:30:01+05:30,2026-03-02T04:30:03+05:30", 61, 62),
    ("Mar  2 00:00:01,Mar  2 00:00:03", 61, 62), ("2026/03/02 00:00:01, 00:00:03", 61, 62),
    (f"@{START + 61},{START + 63}.0", 61, 62), ("mark a,mark b", 70, 129), ("mark c", 10, 69),
    ("00:00:05,mark b", 65, 129),
])
def test_a_span_across_rotated_files(series, span, first, last):
    assert seconds_in(series, "dir", "--time", span) == list(range(first, last + 1))


def test_tz_gives_the_zone_of_a_time_without_one(series):
    assert seconds_in(series, "dir", "--time", "08:00:01", env={"TZ": "JST-9"}) == [61]


@pytest.mark.parametrize("span, status, words", [
    ("12:00,12:05", 1, "lie from 2026-03-01 23:59:00.000 +0100 to 2026-03-02 00:02:00.000 +0100"),
    ("00:00:05,00:00:01", 1, "later than"), ("00:00:05 PST,", 1, "as an offset"),
    ("25:00,", 2, "a time of day such as"), ("00:00:05.5", 2, "FROM,TO")])
def test_a_span_that_cannot_be_met(series, span, status, words):
    result = series.run("report", "dir", "--time", span, status=status, env=NO_TZ)
    assert words in result.stderr and result.stderr.count("\n") == 1


def test_a_time_that_comes_twice_needs_its_date(series):
    part(86400).save(series, "dir/out.d")
    assert "its date" in series.run("report", "dir", "--time", "23:59:30", status=1,
                                    env=NO_TZ).stderr
    assert seconds_in(series, "dir", "--time", "Mar 2 23:59:30") == [86430]


def test_a_recording_without_the_exact_start_says_so(pmcprof):
    Recording().add("f").save(pmcprof)
    assert "give seconds" in pmcprof.run("report", "--time", "12:00", status=1).stderr
    released = ROOT / "tests" / "recordings" / "v1-x86-64.pmcprof"
    started = pmcprof.json(released)["recording"]["started"]
    assert "only to the second" in pmcprof.run("report", released, "--time", f"{started},").stderr


def test_a_directory_a_pattern_and_a_glob_are_the_same(series, work):
    (work / "dir" / "notes.txt").write_text("not a recording")
    part(0).save(series, "dir/earlier.old")
    files = ["dir/out.a", "dir/out.b", "dir/out.c"]
    for arguments in ["dir"], ["-i", "dir/out.*"], files, ["-i", *files]:
        report = series.json(*arguments)
        assert report["complete"] and report["recording"]["duration"] == 180
        assert [mark["time"] for mark in report["recording"]["marks"]] == [10, 70, 130]
        assert seconds_in(series, *arguments) == list(range(180))
    series.run("report", "dir", "-o", "all.pmcprof")
    assert seconds_in(series, "all.pmcprof", "--time", "00:01:05") == [125]
    assert "2026-03-02 00:01:05.500000   125.500000:" in series.run(
        "script", "-F", "+tod", "dir", env=NO_TZ).stdout


def test_a_missing_file_is_a_pause_and_a_bad_one_a_warning(series, work):
    (work / "dir" / "out.a").write_bytes((work / "dir" / "out.a").read_bytes()[:40])
    report = series.json("dir")
    assert not report["complete"] and "dir/out.a is left out" in report["warnings"][0]
    assert (report["recording"]["duration"], report["recording"]["paused"]) == (180, 60)
    series.run("report", "-i", "dir/out.a", "-i", "dir/out.b", status=1)


def test_separate_recordings_count_from_their_own_starts(pmcprof):
    files = part(0, 5, run="1").save(pmcprof, "a"), part(60, 5, run="2").save(pmcprof, "b")
    assert seconds_in(pmcprof, *files, "--time", "0,1") == [0, 60]
    assert seconds_in(pmcprof, *files, "--time", "00:00:01") == [61]
    assert seconds_in(pmcprof, "a", "a", "--time", "0,1") == [0, 0]


def test_overlapping_dumps_count_each_sample_once(pmcprof):
    files = [part(start, seconds).save(pmcprof, f"out.{seconds}")
             for start, seconds in ((0, 3), (0, 5), (2, 6))]
    assert seconds_in(pmcprof, *files) == list(range(8))
    assert "overlap" in pmcprof.run("report", *files).stderr


def test_equal_stacks_merge_and_similar_warnings_are_counted(pmcprof, work):
    for i in range(12):
        (Recording(start_time=START + i)
         .add([Frame("main", line=1), Frame("f", line=2 + i % 2)], 10)
         .warning(f"{i + 5} things were lost").save(pmcprof, f"out.{i:02}"))
    assert pmcprof.json("out.*")["warnings"][2:] == [
        "7 things were lost", "9 more warnings are like this one: 5 things were lost"]
    assert pmcprof.stacks("out.*", "--by", "line").weights == {
        ("app", "main app.c:1", f"f app.c:{line}"): 60 * MS for line in (2, 3)}
    pmcprof.run("report", "out.*", "--format", "pprof", "-o", "many")
    pmcprof.run("report", "out.00", "out.01", "--format", "pprof", "-o", "two")
    assert (work / "many").stat().st_size < (work / "two").stat().st_size + 100


def test_diff_takes_a_series_as_one_run_and_other_files_as_one_each(series, work):
    runs = [part(0, 5, run=str(i)).save(series, f"run{i}") for i in range(2, 6)]

    def counts(*operands):
        report = json.loads(series.run("diff", "--format", "json", *operands).stdout)
        return report["runs"], report["samples"]

    assert counts("dir", "run*") == counts("dir/out.*", "--", *runs) == ([1, 4], [180, 20])
    assert counts(*runs[:3], "--", runs[3]) == ([3, 1], [15, 5])
    assert "put --" in series.run("diff", *runs, status=2).stderr


LOGGER = """
import datetime, time
def log(): print(datetime.datetime.now().astimezone().isoformat(), flush=True)
time.sleep(0.25); log(); time.sleep(0.02); time.sleep(0.12); log()
time.sleep(0.15)
"""


def test_a_line_of_a_log_is_found_in_real_rotated_files(pmcprof, work):
    """Each switch away from the CPU is a sample, so the sleeps between two lines can be counted."""
    need_root("to sample context switches")
    zone = {**NO_TZ, "TZ": "ACST-9:30"}
    lines = pmcprof.record("-e", "context-switches", "-c", 1, "--switch-output", "100ms",
                           "--no-inline", "-o", "out", "/usr/bin/python3", "-c", LOGGER,
                           env=zone).stdout.split()
    files = sorted(path.name for path in work.glob("out.*"))
    facts = [pmcprof.json(name)["recording"] for name in files]
    assert len(facts) >= 2
    for earlier, later in zip(facts, facts[1:]):
        assert float(later["run_time"]) == pytest.approx(
            float(earlier["run_time"]) + earlier["duration"], abs=2e-6)

    span = ",".join(line[11:-6] for line in lines)
    samples = pmcprof.run("script", "-F", "+tod", "--time", span, *files, env=NO_TZ).stdout
    sleeps = [datetime.datetime.fromisoformat(re.search(r"\d{4}-\S+ \S+", sample)[0] + "+09:30")
              for sample in samples.split("\n\n") if "do_nanosleep" in sample]
    first, last = map(datetime.datetime.fromisoformat, lines)
    assert len(sleeps) == 2 and first < sleeps[0] < sleeps[1] < last
