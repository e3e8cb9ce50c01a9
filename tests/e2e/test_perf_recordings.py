"""perf.data files that perf wrote: public ones, and fresh ones beside perf's own report."""

import csv
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import SHARED, Stacks, need, wait_until
from perf_file import Event, pipe_of

PUBLIC = SHARED / "perf-data"
# All the samples of a run fit in one ring, so that perf loses none on a busy machine.
DWARF = ("-F", "999", "--call-graph", "dwarf,1536")
# Recent kernels refuse an ordinary user's call chains unless they leave the kernel out.
RECORD = ("record", "-q", "--no-bpf-event", *(["--user-callchains"] if os.geteuid() else []))


def public_figures():
    figures = {}
    if (PUBLIC / "expected.tsv").exists():
        with open(PUBLIC / "expected.tsv") as table:
            for row in csv.DictReader(table, delimiter="\t"):
                figures.setdefault(row["file"], {})[row["event"]] = (int(row["samples"]),
                                                                     int(row["period_sum"]))
    absent = pytest.mark.skip(reason=f"the public recordings are not in {PUBLIC}")
    return [pytest.param(*item, id=item[0]) for item in figures.items()] or [
        pytest.param(None, None, marks=absent)]


def totals(report):
    return {event["name"]: (event["samples"], event["total"]) for event in report["events"]}


@pytest.mark.parametrize("name, expected", public_figures())
def test_public_recordings_give_their_figures_also_once_converted(pmcprof, name, expected):
    report = pmcprof.json("-i", PUBLIC / name)
    assert totals(report) == expected
    assert report["complete"]

    pmcprof.run("report", "-i", PUBLIC / name, "-o", "small.pmcprof")
    assert totals(pmcprof.json("-i", "small.pmcprof")) == expected
    # No file of this machine is one of theirs, and neither is its kernel.
    for event in report["events"]:
        for function in event["functions"]:
            assert re.fullmatch(r"\[.*\]|.*\+0x[0-9a-f]+", function["name"])


class Perf:
    """The installed perf, which like pmcprof finds its build-id cache in the test's directory."""

    def __init__(self, pmcprof):
        self.pmcprof = pmcprof

    def run(self, *arguments, **options):
        options.setdefault("stdout", subprocess.PIPE)
        return subprocess.run(["perf", *map(str, arguments)], cwd=self.pmcprof.directory,
                              check=True, text=True, **options).stdout

    def record(self, *arguments, **options):
        event = () if "-e" in arguments else ("-e", "cpu-clock")
        output = () if "-o" in arguments else ("-o", "perf.data")
        self.run(*RECORD, *event, *output, *arguments, **options)

    def report(self, path, has_group):
        """For each event that has samples, the samples and the period of each symbol."""
        # With a pipe's recording, --no-group makes perf 6.1 overwrite a slot in its table of
        # event ids, and crash if one of this run's ids falls there.
        apart = ["--no-group"] if has_group else []
        events = {}
        for line in self.run("report", "-i", path, "--stdio", "--no-children", *apart,
                             "-g", "none", "-F", "sample,period,sym").splitlines():
            if title := re.match(r"# Samples: .* of events? '(.*)'", line):
                name = title[1]
            elif row := re.match(r"\s*(\d+)\s+(\d+)\s+\[.\] (\S+)", line):
                symbols = events.setdefault(name, {})
                samples, period = symbols.get(row[3], (0, 0))
                symbols[row[3]] = (samples + int(row[1]), period + int(row[2]))
        return events


@pytest.fixture
def perf(pmcprof, monkeypatch):
    need("perf")
    monkeypatch.setenv("HOME", str(pmcprof.directory))
    return Perf(pmcprof)


@pytest.fixture
def program(build, work):
    """A copy of the split workload, which the test may replace."""
    return shutil.copy(build("split.c"), work / "app")


def assert_whole_split(stacks):
    assert stacks.share("main", "first", "heavy") == pytest.approx(75, abs=8), stacks
    assert stacks.share("main", "second", "light") == pytest.approx(25, abs=8), stacks


@pytest.mark.parametrize("options", [
    "", "-g", " ".join(DWARF), " ".join(["-z", *DWARF]), "-o -", "-z -o -",
    "-e cpu-clock,page-faults/period=3/,task-clock", "-c 500000 --no-period",
    "-e {cpu-clock,page-faults}:S", "-d -R -W --sample-cpu --switch-events --intr-regs",
    "--buildid-mmap -k monotonic", "--no-timestamp --per-thread",
])
def test_figures_equal_perfs_own(pmcprof, perf, program, options):
    with open(pmcprof.directory / "piped.data", "w") as pipe:
        perf.record(*options.split(), program, 100, stdout=pipe)
    path = "piped.data" if "-o" in options.split() else "perf.data"
    theirs = perf.report(path, has_group="{" in options)
    report = pmcprof.json("-i", path, "--no-inline")
    ours = {event["name"]: event for event in report["events"] if event["samples"]}

    assert report["complete"] and list(ours) == list(theirs)
    for name, symbols in theirs.items():
        assert totals(report)[name] == tuple(map(sum, zip(*symbols.values())))
    clock, symbols = next(iter(ours.values())), next(iter(theirs.values()))
    functions = {f["name"]: (f["samples"], f["self"]) for f in clock["functions"]}
    assert (functions["heavy"], functions["light"]) == (symbols["heavy"], symbols["light"])


@pytest.mark.statistical
def test_a_conversion_is_small_and_stands_alone(pmcprof, perf, program):
    perf.record(*DWARF, program, 200)
    before = pmcprof.stacks("-i", "perf.data")
    assert_whole_split(before)
    assert not [stack for stack in before.weights
                if "[truncated]" in stack and {"heavy", "light", "main"} & set(stack)]

    pmcprof.run("report", "-i", "perf.data", "-o", "small.pmcprof")
    sizes = [(pmcprof.directory / name).stat().st_size for name in ("small.pmcprof", "perf.data")]
    assert sizes[0] * 20 < sizes[1]
    os.remove(program)
    shutil.rmtree(pmcprof.directory / ".debug")
    assert pmcprof.stacks("-i", "small.pmcprof").weights == before.weights


@pytest.mark.statistical
def test_perf_pipes_straight_into_a_report(pmcprof, perf, program):
    with pmcprof.spawn("perf", *RECORD, "-e", "cpu-clock", *DWARF,
                       "-o", "-", program, 200, stdout=subprocess.PIPE) as recorder:
        folded = pmcprof.run("report", "-i", "-", "--format", "folded", stdin=recorder.stdout)
    assert_whole_split(Stacks(folded.stdout))


def test_ctrl_c_ends_the_writer_of_a_pipe_and_keeps_the_report(pmcprof):
    event = Event()
    with pmcprof.start("report", "-i", "-", "--format", "folded", stdin=subprocess.PIPE) as report:
        # More than a pipe holds, so that the reading has begun when this returns.
        report.stdin.buffer.write(pipe_of([event], [event.sample(1, 1)] * 50000))
        report.send_signal(signal.SIGINT)
        assert Stacks(report.communicate()[0]).total == 50000


def rebuild(program, build):
    """Another build takes the path and, as after a linker's unlink and create, often the inode."""
    os.remove(program)
    shutil.copy(build("split.c", "-O0", "-Dheavy=never_ran"), program)


@pytest.mark.parametrize("options", ["-z", "-N", "-o -"])
def test_a_rebuilt_program_lends_no_names(pmcprof, perf, program, build, options):
    with open(pmcprof.directory / "piped.data", "w") as pipe:
        perf.record("-e", "cpu-clock:u", *options.split(), program, 60, stdout=pipe)
    rebuild(program, build)
    run = pmcprof.run("report", "-i", "piped.data" if "-o" in options else "perf.data",
                      "--format", "folded")
    stacks = Stacks(run.stdout)
    assert stacks.percent(lambda stack: stack[-1].startswith("app+0x")) > 70
    assert "never_ran" not in run.stdout
    assert re.search("/app.* is not the one that ran", run.stderr), run.stderr


@pytest.mark.statistical
def test_a_program_rebuilt_during_the_recording_lends_no_names(pmcprof, perf, program, build):
    """perf lists the second build's id for both."""
    if not int(subprocess.check_output(["stat", "-c", "%W", program])):
        pytest.skip("the file system does not tell when a file was made")
    other = build("split.c", "-Dheavy=rebuilt")
    perf.record("-e", "cpu-clock:u", "sh", "-c",
                f"./app 60; cp {other} new; mv new app; ./app 60")
    stacks = pmcprof.stacks("-i", "perf.data", "--no-inline")
    unnamed = stacks.weight(lambda stack: stack[-1].startswith("app+0x"))
    assert unnamed > 0.3 * stacks.total and 20 < stacks.share("rebuilt") < 55, stacks


@pytest.mark.statistical
def test_the_old_build_is_found_by_its_id(pmcprof, perf, program, build):
    perf.record(*DWARF, program, 200)
    rebuild(program, build)
    assert_whole_split(pmcprof.stacks("-i", "perf.data"))

    os.rename(pmcprof.directory / ".debug", pmcprof.directory / "archive")
    assert pmcprof.stacks("-i", "perf.data").share("heavy") == 0
    assert_whole_split(pmcprof.stacks("-i", "perf.data", "--debug-dir", "archive"))
    for option, copy in [("--debug-dir", "app"), ("--symfs", str(program)[1:])]:
        place = pmcprof.directory / option.strip("-")
        (place / copy).parent.mkdir(parents=True)
        shutil.copy(build("split.c"), place / copy)
        assert_whole_split(pmcprof.stacks("-i", "perf.data", option, place))


@pytest.mark.parametrize("options", [(), ("-z",)])
def test_a_killed_writer_leaves_its_samples(pmcprof, perf, program, options):
    path = pmcprof.directory / "perf.data"
    with pmcprof.spawn("perf", *RECORD, "-e", "cpu-clock", *DWARF,
                       *options, program, 60000, start_new_session=True) as recorder:
        try:
            wait_until(lambda: samples_so_far(pmcprof) > 200)
        finally:
            os.killpg(recorder.pid, signal.SIGKILL)

    run = pmcprof.run("report", "-i", path, "--format", "folded")
    assert "perf was killed" in run.stderr
    assert Stacks(run.stdout).share("main", "first", "heavy") > 80
    assert not pmcprof.json("-i", path)["complete"]


def samples_so_far(pmcprof):
    folded = pmcprof.run("report", "-i", "perf.data", "--format", "folded", "--weight", "samples",
                         "--no-inline", status=None)
    return Stacks(folded.stdout).total


def test_a_directory_is_named_and_the_remedy_works(pmcprof, perf, program):
    perf.record("--threads", program, 60)
    for path in ("perf.data", "perf.data/data"):
        message = pmcprof.run("report", "-i", path, status=1).stderr
        assert "directory-format" in message and "perf inject" in message
    with open(pmcprof.directory / "joined.data", "w") as joined:
        perf.run("inject", "-i", "perf.data", "-o", "-", stdout=joined)
    assert pmcprof.stacks("-i", "joined.data").share("heavy") > 50
