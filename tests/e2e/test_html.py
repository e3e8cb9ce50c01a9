"""The HTML report. tests/browser/viewer.mjs does the clicking."""

import json
import re

import pytest

import hostile
from harness import need_root, run_browser_tests
from invented import MS, Frame, Recording


def embedded_data(page):
    return json.loads(re.search(r'id="profile">(.*?)</script>', page, re.S)[1])


def test_filters_and_grouping_apply(pmcprof, build):
    pmcprof.record(build("two_acts.c"), 60)
    page = pmcprof.run("report", "--format", "html", "--focus", "^often$").stdout
    data = embedded_data(page)
    names = {frame[0] for frame in data["frames"]}
    assert {"often", "finale"} <= names and not {"opening", "seldom"} & names
    assert ["filtered by", "--focus '^often$'"] in data["facts"]
    assert "plain" in data["nodes"]
    assert not re.search(r"https?:|\bsrc=|\bhref=|^import ", page, re.M)

    data = embedded_data(pmcprof.run("report", "--format", "html", "--by", "module").stdout)
    names = {frame[0] for frame in data["frames"]}
    assert "libc.so.6" in names and "finale" not in names


@pytest.fixture
def browse(pmcprof):
    """Writes pmcprof.data as a page and as JSON, and runs one suite of browser tests on them."""
    def run(suite, *options, **expected):
        pmcprof.run("report", "-o", "report.html", *options)
        expected["report"] = pmcprof.json(*options)
        (pmcprof.directory / "expected.json").write_text(json.dumps(expected))
        run_browser_tests(pmcprof.directory, "viewer.mjs", suite)
    return run


@pytest.mark.slow
def test_clicking_and_keys(pmcprof, browse):
    """What two_acts.c does, with none of the chance of sampling it."""
    recording = Recording().event("cpu-clock").event("page-faults", "faults")
    opener = {"thread": "opener", "process": "app", "tid": 11}
    for start, end, stack, thread in [(0, 200, "start first_act opening", opener),
                                      (400, 700, "main often finale", {}),
                                      (700, 800, "main seldom seldom seldom finale", {})]:
        for time in range(start, end, 2):
            recording.add(stack, 2, time=time * MS, **thread)
    recording.add("start first_act touch_pages", 100, 40, "page-faults", time=200 * MS, **opener)
    recording.save(pmcprof)
    browse("clicking")


def story():
    """One second of three threads in two processes, with waits, a mark and a pause."""
    recording = Recording().event("cpu-clock").event("off-cpu")
    main = Frame("main", line=1)
    helper = {"thread": "helper", "process": "app", "tid": 11}
    indexer = {"thread": "indexer", "pid": 21, "tid": 21}
    for start, end, stack, thread in [
            (0, 150, [main, Frame("load", line=11), Frame("scan", "/lib/_json.so")], {}),
            (150, 300, [main, Frame("load", line=12), Frame("operator new")], {}),
            (700, 800, "main store write", {}), (0, 100, "start help", helper),
            (300, 600, "begin index", indexer)]:
        for time in range(start, end):
            recording.add(stack, time=time * MS, **thread)
    for time in range(800, 1000):
        recording.add(f"main store table{time % 40}", time=time * MS)
    return (recording.add("main store", 1, 200 * MS, "off-cpu", time=300 * MS)
            .add("main store", 1, 100 * MS, "off-cpu", time=500 * MS, preempted=1)
            .add("start help", 1, 400 * MS, "off-cpu", time=100 * MS, **helper)
            .process("indexer", 21, "indexer --all '<b>x'", 250 * MS, 650 * MS)
            .process("indexer", 22, "indexer --none")
            .mark("<b>loaded", 300 * MS).pause(600 * MS, 700 * MS))


# What a search of the story's cpu-clock gives, in the viewer and the SVG alike.
SEARCHES = [("json", "15.0%"), ("  JSON ", "15.0%"), ("Operator   New", "15.0%"),
            ("^(Scan|HELP)$", "25.0%"), ("[preempted]", None), (" ", None)]


@pytest.mark.slow
@pytest.mark.unsanitized
def test_habits_lanes_chart_and_lines(pmcprof, browse):
    story().save(pmcprof)
    browse("habits", searches=SEARCHES)


@pytest.mark.slow
@pytest.mark.unsanitized
def test_svg_search_and_address(pmcprof):
    story().save(pmcprof)
    pmcprof.run("report", "-o", "story.svg")
    for name, parse, rest in ("old", 100, 300), ("new", 300, 100):
        (Recording().add("main read parse", parse).add("main read fill", 100)
         .add("main rest", rest).save(pmcprof, name))
    pmcprof.run("diff", "-o", "diff.svg", "old", "new")
    (pmcprof.directory / "searches.json").write_text(json.dumps(SEARCHES))
    run_browser_tests(pmcprof.directory, "flame_graph_search.mjs")


def test_a_page_has_marks_and_no_source(pmcprof):
    story().save(pmcprof)
    data = embedded_data(pmcprof.run("report", "--format", "html").stdout)
    assert [(mark["kind"], mark["time"] // MS) for mark in data["marks"]] == [
        ("text", 300), ("pause", 600), ("resume", 700)]
    assert data["files"] and "source" not in data


@pytest.mark.slow
@pytest.mark.unsanitized
def test_source_beside_lines(pmcprof, build):
    pmcprof.record(build("hot_lines.c", "-g"))
    pmcprof.run("report", "--source", "-o", "report.html")
    (pmcprof.directory / "expected.json").write_text("{}")
    run_browser_tests(pmcprof.directory, "viewer.mjs", "source")


def test_source_only_on_request(pmcprof):
    Recording().add([Frame("main", line=5)], 10).save(pmcprof)
    [path] = embedded_data(pmcprof.run("report", "--format", "html").stdout)["files"]
    page = pmcprof.run("report", "--format", "html", "--source").stdout
    assert embedded_data(page)["source"] == []
    moved = pmcprof.directory / "moved"
    moved.mkdir()
    (moved / path.split("/")[-1]).write_text("1\n2\n3\n\n\t</script>\r\n6\n")
    page = pmcprof.run("report", "--format", "html", "--source-dir", moved).stdout
    assert embedded_data(page)["source"] == [
        [0, 3, "3"], [0, 4, ""], [0, 5, "    </script>"], [0, 6, "6"]]
    assert "only html holds source" in pmcprof.run("report", "--source", status=2).stderr


@pytest.mark.slow
def test_waits(pmcprof, build, browse):
    need_root("to sample context switches")
    pmcprof.record("--off-cpu", build("two_acts.c"))
    browse("waits", wall=pmcprof.json("-e", "wall-clock")["events"][0])


@pytest.mark.slow
def test_hostile_names_and_warnings(pmcprof, build, browse, work):
    pmcprof.record(*hostile.command(build, work, 60))
    recording = work / "pmcprof.data"
    recording.write_bytes(recording.read_bytes()[:-3])
    browse("hostile", thread=hostile.SHOWN_THREAD, name=hostile.SHOWN_FUNCTION)


@pytest.mark.slow
def test_no_samples(pmcprof, browse):
    pmcprof.record("-c", 10**10, "true")
    browse("empty")


@pytest.mark.slow
@pytest.mark.unsanitized
def test_many_stacks(pmcprof, build, browse):
    program = build("many_stacks.c", "-fno-omit-frame-pointer")
    pmcprof.record("-e", "page-faults", "-c", 1, "--call-graph", "fp", program, 20000)
    browse("large")
    assert "deflated" in embedded_data((pmcprof.directory / "report.html").read_text())["nodes"]


@pytest.mark.slow
def test_by_thread(pmcprof, build, browse):
    pmcprof.record(build("two_acts.c"), 30)
    browse("threads", "--by", "thread")
