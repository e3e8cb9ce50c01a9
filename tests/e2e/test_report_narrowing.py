"""Filters, groupings, merging and converting, on recordings with exact answers."""

import pytest

from invented import MS, Frame, Recording, application


@pytest.fixture
def app(pmcprof):
    application().save(pmcprof)
    return pmcprof


def own(pmcprof, *options):
    """The first event's own weights in milliseconds."""
    functions = pmcprof.json(*options)["events"][0]["functions"]
    return {entry["name"]: entry["self"] / MS for entry in functions if entry["self"]}


def test_folded_stacks(app):
    result = app.run("report", "--format", "folded")
    assert result.stdout.splitlines() == [
        "app;main;parse 300000000",
        "app;main;parse;skip 100000000",
        "app;main;qsort;merge;compare 150000000",
        "tool;[truncated];read;vfs_read 100000000",
        "worker;start;walk 150000000",
        "worker;start;walk;walk;visit;walk 200000000",
    ]
    assert "also has page-faults" in result.stderr
    assert app.stacks("-e", "PAGE-faults").weights == {("app", "main", "load"): 600}
    assert app.stacks("--weight", "samples").total == 900
    assert app.stacks("--no-inline").weights["app", "main", "parse"] == 400 * MS


def test_json_counts_recursion_once(app):
    clock, faults = app.json()["events"]
    assert (clock["samples"], clock["total"], clock["unit"]) == (900, 1000 * MS, "nanoseconds")
    assert (faults["samples"], faults["total"], faults["coverage"]) == (120, 600, None)
    assert clock["coverage"] == pytest.approx(1000 / 1010)
    assert clock["whole_stacks"] == pytest.approx(800 / 900)
    assert clock["functions"][0] == {"name": "walk", "module": "app", "self": 350 * MS,
                                     "total": 350 * MS, "samples": 250}
    assert [entry["name"] for entry in clock["functions"][:3]] == ["walk", "parse", "compare"]


GROUPINGS = {
    "line": {"parse app.c:10": 300, "skip app.c:11": 100, "compare app.c:20": 150, "walk": 350,
             "vfs_read": 100},
    "module": {"app": 900, "[kernel]": 100},
    "thread": {"app (tid 10)": 550, "worker (tid 11)": 200, "worker (tid 12)": 150,
               "tool (tid 20)": 100},
    "process": {"app (pid 10)": 900, "tool (pid 20)": 100},
    "cpu": {"cpu 0": 550, "cpu 1": 350, "cpu 2": 100},
}


@pytest.mark.parametrize("by", GROUPINGS)
def test_groupings_reach_every_format(app, by):
    assert own(app, "--by", by) == GROUPINGS[by]
    for format in "text", "tree", "folded", "svg", "html":
        output = app.run("report", "--by", by, "--format", format).stdout
        assert all(name in output for name in GROUPINGS[by]), format


def test_calls_within_a_module_are_one_frame(app):
    assert app.stacks("--by", "module").weights["app", "app", "libc.so.6", "app"] == 150 * MS


@pytest.mark.parametrize("options, expected", [
    ("--focus ^(skip|qsort)$", {"skip": 100, "compare": 150}),
    ("--focus main --ignore parse", {"compare": 150}),
    ("--ignore truncated|main", {"walk": 350}),
    ("--focus run|skip", {"skip": 100}),
    ("--comm worker --comm tool", {"walk": 350, "vfs_read": 100}),
    ("--pid 20", {"vfs_read": 100}),
    ("--tid 11,20", {"walk": 200, "vfs_read": 100}),
    ("--cpu 1 --comm app", {"compare": 150}),
    ("--cpu 1-2 --pid 20", {"vfs_read": 100}),
    ("--time 0.1,0.6", {"skip": 100, "compare": 150}),
    ("--time 0.8,", {"vfs_read": 100}),
])
def test_filters_apply_to_reports_and_to_recordings(app, options, expected):
    assert own(app, *options.split()) == expected
    assert app.stacks(*options.split()).total == sum(expected.values()) * MS
    assert app.json(*options.split())["events"][0]["coverage"] == pytest.approx(1000 / 1010)

    app.run("report", *options.split(), "-o", "part.pmcprof")
    assert own(app, "-i", "part.pmcprof") == expected
    part = app.json("-i", "part.pmcprof")
    assert part["events"][0]["coverage"] is None
    assert any("filtered" in warning for warning in part["warnings"])
    assert not any("asleep" in warning for warning in part["warnings"])


@pytest.mark.parametrize("options, status, words", [
    ("--focus nothing", 1, ["--focus 'nothing'", "walk, parse"]),
    ("--focus skip --no-inline", 1, ["--focus 'skip'", "parse"]),
    ("--focus parse -e page-faults", 1, ["--focus 'parse'", "load"]),
    ("--ignore .", 1, ["--ignore '.'", "walk"]),
    ("--comm nobody", 1, ["worker (pid 10, tid 11)"]),
    ("--cpu 7", 1, ["CPUs 0 to 2"]),
    ("--time 5,6", 1, ["0.000 to 0.900"]),
    ("--tid 20 --time 0,0.5", 1, ["all the filters"]),
    ("--focus nothing -o part.pmcprof", 1, ["--focus 'nothing'"]),
    ("-e cycles", 1, ["'cycles'", "cpu-clock, page-faults"]),
    ("-e wall-clock", 1, ["--off-cpu"]),
    ("-e cpu-clock,page-faults --format svg", 1, ["one event"]),
    ("--focus (", 2, ["not a regular expression"]),
    ("--cpu 2-1", 2, ["0,2-3"]),
    ("--time 2,1", 2, ["later than"]),
    ("--by colour", 2, ["function, line"]),
    ("--format png", 2, ["folded"]),
    ("-o flame.png", 2, [".svg"]),
    ("--symfs nowhere", 2, ["directory"]),
    ("missing.data", 1, ["cannot open missing.data"]),
    ("-o missing/flame.svg", 1, ["create its directory"]),
    ("--format text -o pmcprof.data", 1, ["is a recording"]),
])
def test_a_mistake_gets_one_line_and_harms_nothing(app, work, options, status, words):
    before = (work / "pmcprof.data").read_bytes()
    result = app.run("report", *options.split(), status=status)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    assert all(word in result.stderr for word in words), result.stderr
    assert [path.read_bytes() for path in work.iterdir()] == [before]


def test_a_name_copied_from_a_report_is_a_pattern_for_itself(pmcprof):
    Recording().add("f(char*)", 3).add("f(int)", 2).save(pmcprof)
    assert own(pmcprof, "--focus", "f(char*)") == {"f(char*)": 3}
    assert own(pmcprof, "--ignore", "f(int)") == {"f(char*)": 3}


def test_an_ignore_that_matches_nothing_says_so(app):
    told = app.run("report", "--ignore", "prase").stderr
    assert "no function matches --ignore 'prase'" in told and "walk, parse" in told
    for pattern in "parse", "truncated":
        assert "--ignore" not in app.run("report", "--ignore", pattern).stderr


def test_a_full_disk_is_a_failure(app):
    assert "No space" in app.run("report", "--format", "svg", "-o", "/dev/full", status=1).stderr


def test_inputs_merge_by_function_and_module_name(pmcprof):
    Recording().add([Frame("f", "/a/app")], 10).add([Frame("f", "/a/lib.so")], 1).save(pmcprof, "a")
    (Recording().event("cycles", "cycles").event("cpu-clock", lost=3).add("g", 7)
     .add([Frame("f", "/b/app")], 20, event="cpu-clock").save(pmcprof, "b"))
    merged = pmcprof.json("-i", "a", "-i", "b")["events"]
    assert [(event["name"], event["samples"], event["lost"]) for event in merged] == [
        ("cpu-clock", 31, 3), ("cycles", 7, 0)]
    assert [(entry["module"], entry["samples"]) for entry in merged[0]["functions"]] == [
        ("app", 30), ("lib.so", 1)]
    assert pmcprof.stacks("-i", "a", "-i", "b").weights == {("app", "f"): 31 * MS}

    pmcprof.run("report", "-i", "a", "-i", "b", "--format", "recording", "-o", "a")
    assert pmcprof.json("-i", "a")["events"] == merged
    assert pmcprof.json("-i", "a.old")["events"][0]["samples"] == 11


def test_the_default_event_is_the_first_with_samples(pmcprof):
    (Recording().event("cycles:u", "cycles").event("cpu/event=1,umask=2/", "events")
     .add("f", event="cpu/event=1,umask=2/").save(pmcprof))
    assert pmcprof.stacks().total == MS
    events = pmcprof.json("-e", "cpu/event=1,umask=2/,cycles")["events"]
    assert [event["name"] for event in events] == ["cpu/event=1,umask=2/", "cycles:u"]
    assert pmcprof.json("-e", "{cpu/event=1,umask=2/,cycles}")["events"] == events


def test_waits(pmcprof):
    stopped = [Frame("work"), Frame("irq_exit", "[kernel]")]
    (Recording().event("cpu-clock").event("off-cpu").add("work", 200)
     .add("nap", period=500 * MS, time=200 * MS, event="off-cpu")
     .add(stopped, 10, period=10 * MS, event="off-cpu", preempted=1).save(pmcprof))
    assert pmcprof.stacks("-e", "wall-clock").weights == {
        ("app", "work"): 200 * MS, ("app", "nap", "[blocked]"): 500 * MS,
        ("app", "work", "irq_exit", "[preempted]"): 100 * MS}
    assert own(pmcprof, "-e", "wall-clock") == {"nap": 500, "work": 300}
    assert pmcprof.json()["events"][1]["preempted"] == 100 * MS
    assert own(pmcprof, "-e", "off-cpu", "--ignore", "preempted") == {"nap": 500}
    assert own(pmcprof, "-e", "off-cpu", "--time", "0.3,0.45") == {"nap": 150}
    assert own(pmcprof, "-e", "off-cpu", "--time", "0.5,0.5005") == {"nap": 0.5}

    rows = [" ".join(line.split()) for line in pmcprof.run("report", "-e", "wall-clock").stdout
            .splitlines()]
    assert "62.5% 62.5% 500 ms 500 ms - 1 app nap" in rows
    assert "37.5% 37.5% 300 ms - 100 ms 210 app work" in rows


@pytest.mark.statistical
def test_narrowing_a_real_program(pmcprof, build):
    pmcprof.record(build("named_threads.c"))
    minor = own(pmcprof, "--comm", "minor")
    assert "major" not in minor and max(minor, key=minor.get) in ("minor", "spin")
    threads = own(pmcprof, "--by", "thread")
    major = next(name for name in threads if name.startswith("major"))
    assert 100 * threads[major] / sum(threads.values()) == pytest.approx(75, abs=4)
    assert pmcprof.stacks("--tid", major.split()[-1][:-1]).share("major") > 97
