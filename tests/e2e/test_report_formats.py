"""What each format looks like, and that the tools it is meant for accept it."""

import gzip
import json
import re
import subprocess
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import pytest

import hostile
from harness import need, run_browser_tests
from invented import MS, Frame, Recording, application

FLAMEGRAPH_PL = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
SVG = "{http://www.w3.org/2000/svg}"


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def columns(line):
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in line)


def boxes(svg):
    return [(*group[0].text.split("\n"), group[1].attrib)
            for group in ElementTree.fromstring(svg).iter(SVG + "g")
            if "data-share" in group.attrib]


def test_one_event_shows_weights_and_samples_apart(pmcprof):
    application().save(pmcprof)
    text = rows(pmcprof.run("report", "-e", "cpu-clock", "-n", "4").stdout)
    assert "cpu-clock: 1.00 s in 900 samples, 88.9% whole stacks, 99.0% coverage" in text
    start = text.index("self total time samples module function")
    assert text[start + 1:start + 7] == [
        "35.0% 35.0% 350 ms 250 app walk", "30.0% 40.0% 300 ms 300 app parse",
        "15.0% 15.0% 150 ms 150 app compare", "10.0% 10.0% 100 ms 100 app skip (inlined)",
        "- 10.0% - - [truncated]",
        "and 7 more; --limit 0 lists all"]


def test_what_is_hot_in_any_event_gets_a_row(pmcprof):
    application().save(pmcprof)
    text = rows(pmcprof.run("report", "-n", "2").stdout)
    start = text.index("cpu-clock page-faults")
    assert text[start + 2:start + 4] == ["35.0% 35.0% - - app walk", "- - 100.0% 100.0% app load"]


def counters():
    recording = Recording()
    for name, period, samples in [("cycles", 1000, 400), ("instructions", 2000, 500),
                                  ("branches", 100, 200), ("branch-misses", 10, 60)]:
        recording.event(name + ":u", "events").add("hot", samples, period, name + ":u")
        recording.add("rare", 9, period, name + ":u")
    return recording


def test_ratios_are_withheld_on_few_samples(pmcprof):
    counters().save(pmcprof)
    text = rows(pmcprof.run("report").stdout)
    assert any(row.endswith("IPC:u branch-miss:u module function") for row in text)
    assert any(row.endswith("% 2.50 3.00% app hot") for row in text)
    assert any(row.endswith("% - - app rare") for row in text)
    assert "IPC" not in pmcprof.run("report", "--weight", "samples").stdout


def test_tree(pmcprof):
    application().save(pmcprof)
    text = pmcprof.run("report", "--format", "tree", "--pid", "10", "--ignore", "qsort").stdout
    assert """
 53.3%       -  ├─ app
 53.3%       -  │  main
 53.3%   40.0%  │  parse
 13.3%   13.3%  │  skip
 46.7%       -  └─ worker
 46.7%       -     start
 46.7%   20.0%     walk (2 levels)
 26.7%       -     visit
 26.7%   26.7%     walk
""" in text
    assert "\n 46.7%   46.7%  walk\n 46.7%            from  start\n\n" in text
    assert """
 53.3%   40.0%  parse
 53.3%            from  main
 13.3%            calls skip
""" in text


@pytest.mark.parametrize("width", [40, 80, 200])
def test_text_fits_the_terminal(pmcprof, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    forks = Recording()
    for depth in range(1, 60):
        forks.add("a b " * depth + "leaf", 10)
    for recording in hostile.recording(), counters(), forks:
        recording.save(pmcprof)
        for command in (["report"], ["report", "--format", "tree"], ["report", "--by", "thread"],
                        ["diff", application().save(pmcprof, "old"), "pmcprof.data"]):
            if command[0] == "diff" and "cpu-clock" not in recording.events:
                continue
            text = pmcprof.run(*command).stdout
            assert max(map(columns, text.splitlines())) <= width, text


def is_plain(text):
    return not re.search("[\0-\t\v-\x1f\x7f-\x9f\u2028\u202e\uffff]", text)


@pytest.mark.parametrize("command", ["report", "diff"])
def test_hostile_names_stay_text(pmcprof, command):
    operands = (application().save(pmcprof, "old"), "pmcprof.data") if command == "diff" else ()
    hostile.recording().save(pmcprof)
    outputs = {}
    for format in "text", "folded", "svg", "json", *(() if operands else ("tree",)):
        result = pmcprof.run(command, "--format", format, *operands)
        assert is_plain(result.stdout) and is_plain(result.stderr), format
        outputs[format] = result.stdout

    report = json.loads(outputs["json"])
    names = {entry["name"] for entry in (report if operands else report["events"][0])["functions"]}
    expected = set(hostile.SHOWN.values())
    assert expected <= names
    assert expected <= {box[0] for box in boxes(outputs["svg"])}
    assert len(list(ElementTree.fromstring(outputs["svg"]).iter(SVG + "script"))) == 1
    assert outputs["folded"].count("\n") == len(hostile.SHOWN) + (6 if operands else 0)
    assert "semi:colon;semi:colon;semi:colon " in outputs["folded"]


def test_an_error_that_quotes_hostile_names_stays_text(pmcprof):
    hostile.recording().save(pmcprof)
    for options in ("--focus", "nothing"), ("--comm", "nobody"):
        stderr = pmcprof.run("report", *options, status=1).stderr
        assert is_plain(stderr) and stderr.count("\n") == 1


def test_flamegraph_pl_accepts_folded_stacks(pmcprof):
    if not FLAMEGRAPH_PL.exists():
        pytest.skip("libdevel-nytprof-perl, which has flamegraph.pl, is not installed")
    application().save(pmcprof, "old")
    hostile.recording().save(pmcprof)
    for command in ("report", "-i", "old"), ("report",), ("diff", "pmcprof.data", "old"):
        folded = pmcprof.run(*command, "--format", "folded").stdout
        total = sum(int(line.split()[-1]) for line in folded.splitlines())
        drawn = subprocess.run(["perl", FLAMEGRAPH_PL], input=folded.encode(), capture_output=True)
        assert drawn.returncode == 0 and b"Ignored" not in drawn.stderr
        assert f"all ({total:,} samples".encode() in drawn.stdout


def test_svg_has_true_widths_units_and_stable_colours(pmcprof):
    application().save(pmcprof)
    drawn = {name: (details, rect) for name, details, rect
             in boxes(pmcprof.run("report", "--format", "svg").stdout)}
    assert drawn["parse"][0] == "40.0%, 400 ms in 400 samples; self 30.0%; in app"
    assert float(drawn["parse"][1]["width"]) / float(drawn["all"][1]["width"]) == pytest.approx(
        0.4, abs=0.001)

    def green_over_red(name):
        red, green, _ = bytes.fromhex(drawn[name][1]["fill"][1:])
        return green / red
    assert green_over_red("parse") < 0.82 < green_over_red("qsort") < 1 < green_over_red("vfs_read")

    faults = boxes(pmcprof.run("report", "--format", "svg", "-e", "page-faults").stdout)
    [(_, details, rect)] = [box for box in faults if box[0] == "main"]
    assert "600 faults in 120 samples" in details and rect["fill"] == drawn["main"][1]["fill"]


def test_a_very_deep_stack(pmcprof):
    Recording().add("a b " * 8000, 200).save(pmcprof)
    assert pmcprof.stacks().weights == {("app", *"ab" * 8000): 200 * MS}
    for format in "tree", "svg", "pprof":
        pmcprof.run("report", "--format", format, "-o", "out")


@pytest.mark.slow
def test_clicking_the_flame_graph(pmcprof):
    application().add("tower " * 100, 1).save(pmcprof)
    pmcprof.run("report", "-o", "flame.svg")
    pmcprof.run("report", "-i", hostile.recording().save(pmcprof, "hostile"), "-o", "hostile.svg")
    application().warning("<b>many</b> words " * 20 + "end").save(pmcprof, "warned")
    pmcprof.run("report", "-i", "warned", "-o", "warned.svg")
    run_browser_tests(pmcprof.directory, "flame_graph.mjs")


@pytest.fixture
def pprof(pmcprof):
    go = need("go")

    def run(*options, report=()):
        pmcprof.run("report", "-o", "profile.pb.gz", *report)
        return subprocess.run([go, "tool", "pprof", "-nodefraction=0", *options, "profile.pb.gz"],
                              cwd=pmcprof.directory, check=True, capture_output=True,
                              encoding="utf-8").stdout
    return run


def pprof_table(text):
    found = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)(?: \(.*inline\))?$",
                       text, re.M)
    return {name: (int(flat), int(total)) for flat, total, name in found}


def test_pprof_totals_equal_ours(pmcprof, build, pprof):
    pmcprof.record("-e", "cpu-clock,page-faults", build("split.c", "-g"), 200)
    for event in pmcprof.json()["events"]:
        unit = ["-unit=ns"] if event["unit"] == "nanoseconds" else []
        theirs = pprof_table(pprof("-top", "-sample_index=" + event["name"], *unit))
        assert sum(flat for flat, _ in theirs.values()) == event["total"]
        names = [entry["name"] for entry in event["functions"]]
        for entry in event["functions"]:
            if names.count(entry["name"]) == 1:
                assert theirs[entry["name"]] == (entry["self"], entry["total"])
        counts = pprof_table(pprof("-top", f"-sample_index={event['name']}_samples"))
        assert sum(flat for flat, _ in counts.values()) == event["samples"]


def test_pprof_has_lines_inlines_mappings_and_labels(pmcprof, pprof):
    application().add([Frame("f(int)")], 7).add([Frame("f(char)")], 3).save(pmcprof)
    lines = pprof("-top", "-lines", "-unit=ms")
    assert "File: app" in lines and "skip /src/app.c:11 (inline)" in lines
    assert pprof_table(lines)["f(int)"] == (7, 7)
    assert pprof_table(lines)["[truncated]"] == (0, 100)
    assert "/lib/libc.so.6" in pprof("-raw")
    assert pprof_table(pprof("-top", "-unit=ms", "-tagfocus=thread=worker"))["walk"] == (350, 350)
    for options, name, expected in [("--by cpu", "cpu 1", (0, 350)),
                                    ("--tid 12", "walk", (150, 150)),
                                    ("--by module", "libc.so.6", (0, 250)),
                                    ("--no-inline", "parse", (400, 400))]:
        assert pprof_table(pprof("-top", "-unit=ms", report=options.split()))[name] == expected


def test_hostile_names_in_pprof(pmcprof, pprof, work):
    hostile.recording().save(pmcprof)
    text = pprof("-raw")
    assert is_plain(text) and "new line" in text and "漢字" * 150 in text
    assert b"bad\xff" not in gzip.decompress((work / "profile.pb.gz").read_bytes())
