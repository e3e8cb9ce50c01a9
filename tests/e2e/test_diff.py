"""diff's outputs and exit status. tests/unit/model/test_comparison.c tests its statistics."""

import html
import json
import re

import pytest

from invented import MS, Frame, Recording


def run_of(pmcprof, name, parse, rest=None, program="app"):
    """2,000 samples unless `rest` says otherwise."""
    def stack(function):
        return [Frame(caller, "/opt/" + program) for caller in ("main", function)]
    rest = 1800 - parse if rest is None else rest
    return (Recording().add(stack("parse"), parse, thread=program)
            .add(stack("rest"), rest, thread=program)
            .add(stack("steady"), 200, thread=program).save(pmcprof, name))


def compare(pmcprof, *arguments):
    report = json.loads(pmcprof.run("diff", "--format", "json", *arguments).stdout)
    return report, {entry["name"]: entry for entry in report["functions"]}


def test_a_change_across_builds(pmcprof):
    sides = run_of(pmcprof, "old", 600), run_of(pmcprof, "new", 800, program="app-v2")
    report, functions = compare(pmcprof, *sides)
    parse = report["functions"][0]
    assert (parse["name"], parse["old_share"], parse["new_share"]) == ("parse", 0.3, 0.4)
    assert (parse["old"], parse["new"]) == (600 * MS, 800 * MS)
    assert 0.05 < parse["interval"][0] < 0.07 and 0.13 < parse["interval"][1] < 0.15
    assert {name: entry["significant"] for name, entry in functions.items()} == {
        "parse": True, "rest": True, "steady": False}
    assert [stack["frames"] for stack in report["stacks"]] == [["app", "main", "parse"],
                                                               ["app", "main", "rest"]]
    assert pmcprof.run("diff", "--format", "folded", *sides).stdout.splitlines() == [
        "app;main;parse 600000000 800000000", "app;main;rest 1200000000 1000000000",
        "app;main;steady 200000000 200000000"]
    assert re.search(r"\+10\.0\* +30\.0% +40\.0% .* \+33% +600 ms +800 ms +parse\n",
                     pmcprof.run("diff", *sides).stdout)


def test_the_flame_graph_is_red_blue_and_grey(pmcprof, work):
    old = Recording().add("main gone", 500).add("main same", 500).save(pmcprof, "old")
    new = Recording().add("main came", 490).add("main same", 510).save(pmcprof, "new")
    pmcprof.run("diff", old, new, "-o", "change.svg")
    fills = dict(re.findall(r'<title>(\w+)\n.*? fill="#(\w+)"', (work / "change.svg").read_text()))
    redness = {name: int(fill[:2], 16) - int(fill[4:], 16) for name, fill in fills.items()}
    assert redness["came"] > 100 and redness["gone"] < -100 and abs(redness["same"]) < 10


@pytest.mark.parametrize("new, points, status", [(800, 5, 1), (800, 10, 0), (620, 0, 0)])
def test_the_gate_needs_a_rise_both_significant_and_large(pmcprof, new, points, status):
    result = pmcprof.run("diff", "--fail-above", points, run_of(pmcprof, "old", 600),
                         run_of(pmcprof, "new", new), status=status)
    assert ("parse rose from 30.0% to 40.0%" in result.stderr) == bool(status)


@pytest.mark.parametrize("inlined", [True, False])
def test_the_gate_sees_work_that_moves_between_the_callers_of_one_helper(pmcprof, inlined):
    def run(name, parse):
        recording = Recording()
        for caller, samples in ("parse", parse), ("rest", 2000 - parse):
            calls = [Frame(caller, inlined=("spin",))] if inlined else map(Frame, (caller, "spin"))
            recording.add([Frame("main"), *calls], samples)
        return recording.save(pmcprof, name)

    sides = run("old", 600), run("new", 800)
    result = pmcprof.run("diff", "--fail-above", 5, *sides, status=1)
    assert result.stderr == ("pmcprof: parse rose from 30.0% to 40.0% with its callees, by more "
                             "than --fail-above 5\n")
    assert re.search(r"with callees\n +\+10\.0\* +30\.0% +40\.0% .* parse\n", result.stdout)
    pmcprof.run("diff", "--fail-above", 10, *sides)
    assert [(entry["name"], entry["new_share"]) for entry in compare(pmcprof, *sides)[0][
        "with_callees"]] == [("parse", 0.4), ("rest", 0.6)]


@pytest.mark.parametrize("stack, end", [("main f", "whole"), ("f", "no_rule"),
                                        ("f", "not_recorded")])
def test_the_gate_passes_a_new_wrapper_and_better_stacks(pmcprof, stack, end):
    old = Recording().add(stack, 1900, end=end).add("main", 100).save(pmcprof, "old")
    new = Recording().add("main wrapper f", 1900).add("main", 100).save(pmcprof, "new")
    pmcprof.run("diff", "--fail-above", 0, old, new)


def costs(pmcprof, name, parse, rest, **totals):
    return (Recording().event("cpu-clock", **totals).add("main parse", parse)
            .add("main rest", rest).save(pmcprof, name))


def test_the_gate_on_cost_fails_a_program_that_is_slower_all_over(pmcprof):
    sides = costs(pmcprof, "old", 600, 1400), costs(pmcprof, "new", 1200, 2800)
    pmcprof.run("diff", "--fail-above", 0, *sides)
    total, *paid = pmcprof.run("diff", "--fail-slower", "10%", *sides, status=1).stderr.splitlines()
    assert "cpu-clock rose from 2.00 s to 4.00 s, +100.0%" in total
    assert paid == ["pmcprof:   +1.40 s in rest, from 1.40 s to 2.80 s",
                    "pmcprof:   +600 ms in parse, from 600 ms to 1.20 s"]
    pmcprof.run("diff", "--fail-slower", 100, *sides)


def test_the_gate_on_cost_passes_a_faster_program(pmcprof):
    sides = costs(pmcprof, "old", 600, 1400), costs(pmcprof, "new", 600, 720)
    pmcprof.run("diff", "--fail-above", 5, *sides, status=1)
    assert pmcprof.run("diff", "--fail-slower", 0, *sides).stderr == ""
    pmcprof.run("diff", "--fail-slower", 0, "--fail-above", 5, *sides, status=1)


def test_the_gate_on_cost_says_what_it_cannot_see(pmcprof, work):
    old, new = costs(pmcprof, "old", 60, 140), costs(pmcprof, "new", 60, 160)
    assert "could hide a rise" in pmcprof.run("diff", "--fail-slower", 5, old, new).stderr
    (work / "cut").write_bytes((work / "new").read_bytes()[:-5])
    for side, words in ((costs(pmcprof, "lossy", 60, 140, lost=200), "lost 50.0%"),
                        (costs(pmcprof, "user", 60, 140, user_only=1), "kernel mode"),
                        ("cut", "cut short")):
        result = pmcprof.run("diff", "--fail-slower", 5, old, side, status=2)
        assert words in result.stderr.splitlines()[-1]


def test_the_gate_on_wall_clock_sees_one_longer_wait(pmcprof):
    sides = [Recording().event("cpu-clock").event("off-cpu", frequency=0).add("main", 200)
             .add("main nap", period=nap * MS, event="off-cpu").save(pmcprof, str(nap))
             for nap in (1000, 2000)]
    result = pmcprof.run("diff", "-e", "wall-clock", "--fail-slower", 50, *sides, status=1)
    assert "+1.00 s in nap" in result.stderr


def test_markdown_keeps_names_as_text(pmcprof, work):
    markdown = pytest.importorskip("markdown_it", reason="python3-markdown-it is not installed")
    names = ["operator|(a, b)", "`x``y", "<img src=x> @all [a](b) **c**", "a\\|b"]
    for side, samples in ("old", 100), ("new", 400):
        recording = Recording().add([Frame("f", "/x/<b>.so")], 100, end="no_rule")
        for name in names:
            recording.add([Frame(name)], samples)
        recording.save(pmcprof, side)
    pmcprof.run("diff", "--fail-slower", 5, "-o", "pr.md", "old", "new", status=1)
    page = markdown.MarkdownIt().enable("table").render((work / "pr.md").read_text())
    assert "<strong>Failed: the cost rose by more than 5%.</strong>" in page and "+240.0%" in page
    cells = re.findall(r"<td><code>(.*)</code></td>\n<td.*>100 ms</td>\n<td.*>400 ms", page)
    assert sorted(map(html.unescape, cells)) == sorted(names)
    assert "<img" not in page and "<b>" not in page and "truncated in &lt;b&gt;.so" in page


def test_a_shared_warning_is_given_once_and_other_events_are_named(pmcprof):
    for name in "abc":
        Recording().event("cpu-clock").event("page-faults").add("f", 50).save(pmcprof, name)
    note, warning = pmcprof.run("diff", "a,b", "c").stderr.splitlines()
    assert "also has page-faults" in note and "a, b, c: cpu-clock has only 50 samples" in warning


@pytest.mark.parametrize("old, new, program, warns", [
    ("aa", "aa", "app", False), ("aa", "bb", "app", True), ("", "", "app", True),
    ("aa", "bb", "app2", True)])
def test_code_without_symbols_may_have_moved_only_between_builds(pmcprof, old, new, program, warns):
    """The library differs in each case, but has names."""
    for side, build, name, address in ("old", old, "app", 0x10), ("new", new, program, 0x20):
        Recording().build(build).add([Frame(f"{name}+{address:#x}", "/opt/" + name)], 100) \
            .build(side.encode().hex()).add([Frame("work", "/lib/a.so")], 100).save(pmcprof, side)
    warnings = compare(pmcprof, "old", "new")[0]["warnings"]
    assert any("50.0% of each side" in line and "moved" in line for line in warnings) == warns


def test_equal_shares_still_show_a_change_in_cost(pmcprof):
    old = Recording().add("f", 1000).add("g", 1000).save(pmcprof, "old")
    new = Recording().add("f", 2000).add("g", 2000).save(pmcprof, "new")
    report, functions = compare(pmcprof, old, new)
    assert not functions["f"]["significant"] and functions["f"]["cost_interval"][0] > 800 * MS
    assert report["total"]["new"] == 2 * report["total"]["old"]
    assert "total: +100.0%" in pmcprof.run("diff", old, new).stdout


@pytest.mark.parametrize("spread, significant", [(5, True), (200, False)])
def test_runs_that_disagree_widen_the_interval(pmcprof, spread, significant):
    sides = [",".join(run_of(pmcprof, f"{mean}-{i}", mean + i * spread) for i in (-1, 0, 1))
             for mean in (600, 800)]
    report, functions = compare(pmcprof, *sides)
    assert report["runs"] == [3, 3] and functions["parse"]["old"] == 600 * MS
    assert functions["parse"]["significant"] == significant


@pytest.mark.parametrize("arguments, words", [
    ("good", "two operands"),
    ("good missing", "cannot open missing"),
    ("good good,", "empty"),
    ("good empty", "empty has no samples"),
    ("good cycles", "cycles: the recording has no event 'cpu-clock'; it has cycles"),
    ("--fail-above lots good good", "percentage points"),
    ("-o change.html good good", "text, folded, svg, json or markdown"),
    ("--fail-slower -3 good good", "takes a percentage"),
    ("--focus nothing good good", "the hottest are rest"),
])
def test_its_own_failures_exit_2(pmcprof, arguments, words):
    run_of(pmcprof, "good", 600)
    Recording().event("cpu-clock").save(pmcprof, "empty")
    Recording().event("cycles", "cycles").add("f").save(pmcprof, "cycles")
    result = pmcprof.run("diff", *arguments.split(), status=2)
    assert words in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.statistical
def test_two_real_builds(pmcprof, build):
    """In user mode, since the kernel's work truly differs from run to run."""
    pmcprof.record("-e", "cpu-clock:u", "-o", "old", build("split.c"))
    pmcprof.record("-e", "cpu-clock:u", "-o", "new", build("split.c", "-Dheavy=rewritten", "-O1"))
    _, functions = compare(pmcprof, "old", "new")
    assert {name for name, entry in functions.items() if entry["significant"]} == {
        "heavy", "rewritten"}
    assert functions["rewritten"]["new_share"] == pytest.approx(0.75, abs=0.06)
    pmcprof.run("diff", "--fail-above", "50", "old", "new", status=1)


def test_a_missing_side_gets_advice_that_diff_can_take(pmcprof):
    said = pmcprof.run("diff", run_of(pmcprof, "old", 600), "absent", status=2).stderr
    assert "cannot open absent" in said and "record -o" in said and " -i" not in said
