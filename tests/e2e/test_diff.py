"""diff's outputs and exit status. tests/unit/model/test_comparison.c tests its statistics."""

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


def test_a_shared_warning_is_given_once_and_other_events_are_named(pmcprof):
    for name in "abc":
        Recording().event("cpu-clock").event("page-faults").add("f", 50).save(pmcprof, name)
    note, warning = pmcprof.run("diff", "a,b", "c").stderr.splitlines()
    assert "also has page-faults" in note and "a, b, c: cpu-clock has only 50 samples" in warning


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
    ("-o change.html good good", "text, folded, svg or json"),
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
