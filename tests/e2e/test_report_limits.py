"""Recordings that stand for huge reports: each is reported, or refused by a limit, under a cap."""

import gzip
import json
import re
import resource

import pytest

from invented import Frame, Recording
from recording_bytes import deep_inlining, distinct, grown, recursion


def run(pmcprof, data, *arguments, old=None, megabytes=400, **options):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    (pmcprof.directory / "old.data").write_bytes(old or data)
    (pmcprof.directory / "pmcprof.data").write_bytes(data)
    operands = ["old.data", "pmcprof.data"] if arguments[0] == "diff" else []
    return pmcprof.run(*arguments, *operands, preexec_fn=cap, **options)


def refusal(pmcprof, data, *arguments, old=None):
    result = run(pmcprof, data, *arguments, old=old, status=2 if arguments[0] == "diff" else 1)
    assert not result.stdout and result.stderr.count("\n") == 1
    return result.stderr


def totals(result):
    functions = json.loads(result.stdout)["events"][0]["functions"]
    return {function["name"]: function["total"] for function in functions}


@pytest.mark.unsanitized
def test_many_stacks_take_little_memory(pmcprof):
    data = distinct(1 << 18)
    report = json.loads(run(pmcprof, data, "report", "--format", "json", megabytes=80).stdout)
    assert sum(function["self"] for function in report["events"][0]["functions"]) == 1000 << 18
    folded = run(pmcprof, data, "report", "--format", "folded", megabytes=80).stdout
    assert folded.count(" 1000\n") == 1 << 18
    assert "262,144 samples" in run(pmcprof, data, "report", "--format", "svg", megabytes=80).stdout
    assert "262,144 samples" in run(pmcprof, data, "diff", "--format", "svg", megabytes=130).stdout


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", [["report"], ["annotate", "f1"], ["diff"]], ids=" ".join)
def test_deep_inlining_is_refused(pmcprof, command):
    assert "limit of 4,000,000 frames" in refusal(pmcprof, deep_inlining(200), *command)


@pytest.mark.unsanitized
def test_deep_inlining_is_reported_without_the_inlined_calls(pmcprof):
    result = run(pmcprof, deep_inlining(200), "report", "--format", "json", "--no-inline")
    assert totals(result)["f1"] == 200 * 1000


@pytest.mark.unsanitized
@pytest.mark.parametrize("named_apart, options", [
    (True, []), (True, ["--hide", "f"]), (False, ["--format", "firefox"])])
def test_a_deep_stack_in_many_threads_is_refused(pmcprof, named_apart, options):
    data = recursion(60000, [59999] * 1000, threads=1000, named_apart=named_apart)
    assert "limit of 4,000,000 frames" in refusal(pmcprof, data, "report", *options)
    assert "1 sample" in run(pmcprof, data, "report", "--tid", 5, *options).stdout


@pytest.mark.unsanitized
@pytest.mark.parametrize("form", ["text", "json"])
def test_thousands_of_events_times_a_large_tree_are_refused(pmcprof, form):
    data = deep_inlining(2, events=4096)
    assert "4,096 events times 512,026 frames" in refusal(pmcprof, data, "report", "--format", form)
    assert totals(run(pmcprof, data, "report", "--format", "json", "-e", "e7"))["f1"] == 1000


@pytest.mark.unsanitized
def test_thousands_of_events_times_many_functions_are_refused(pmcprof):
    data = grown([(0, i) for i in range(8192)], range(8192), functions=8192, events=4096)
    assert "functions is past the limit of 25,000,000" in refusal(pmcprof, data, "report")


@pytest.mark.unsanitized
def test_thousands_of_events_times_many_stacks_are_too_much_for_pprof(pmcprof):
    data = distinct(1 << 17, events=4096)
    assert "times 131,072 stacks" in refusal(pmcprof, data, "report", "--format", "pprof")


@pytest.mark.unsanitized
def test_events_without_samples_cost_nothing(pmcprof):
    """One sample, whose stack has 20,000 functions."""
    stacks = [(0, 0), *((1, i) for i in range(1, 20000))]
    text = run(pmcprof, grown(stacks, [19999], functions=20000, events=4096), "report").stdout
    assert re.search(r"100\.0% +100\.0% +app +f19999\n", text)


@pytest.mark.unsanitized
def test_lines_that_the_call_tree_merges_are_limited_in_the_viewer(pmcprof):
    data = deep_inlining(200)
    assert "tree of lines" in refusal(pmcprof, data, "report", "--format", "html", "--hide", "f2")


@pytest.mark.unsanitized
@pytest.mark.parametrize("command, form", [
    ("report", "folded"), ("report", "pprof"), ("report", "speedscope"), ("report", "script"),
    ("diff", "folded")])
def test_a_recursion_at_every_level_is_too_much_to_write_in_full(pmcprof, work, command, form):
    message = refusal(pmcprof, recursion(60000), command, "--format", form, "-o", "out")
    assert "limit of 150,000,000 frames" in message and not (work / "out").exists()


@pytest.mark.unsanitized
def test_part_of_such_a_recursion_can_be_written(pmcprof, work):
    run(pmcprof, recursion(60000), "report", "--time", "0,0.000001", "-o", "out.pb.gz")
    assert len(gzip.decompress((work / "out.pb.gz").read_bytes())) > 999 * 1000 / 2


@pytest.mark.unsanitized
@pytest.mark.parametrize("options", [[], ["--by", "thread"]])
def test_a_recursion_that_waits_at_every_level_is_reported(pmcprof, options):
    result = run(pmcprof, recursion(65535, waits=True), "report", *options)
    assert "65,535" in result.stdout and "100.0%" in result.stdout


@pytest.mark.unsanitized
@pytest.mark.parametrize("form", ["folded", "script"])
def test_long_names_in_deep_stacks_are_too_much_to_write_in_full(pmcprof, form):
    message = refusal(pmcprof, recursion(1000, padding=65000), "report", "--format", form)
    assert "limit of 4,000,000,000 bytes of names" in message


@pytest.mark.unsanitized
def test_the_changed_stacks_of_a_diff_are_limited_too(pmcprof):
    old, new = (recursion(60000, [leaf] * 100, padding=65000) for leaf in (59998, 59999))
    assert "bytes of names" in refusal(pmcprof, new, "diff", "--format", "json", old=old)


def test_a_folded_line_of_many_megabytes_is_whole(pmcprof, work):
    (work / "pmcprof.data").write_bytes(recursion(301, [299, 300], padding=65000))
    lines = pmcprof.run("report", "--format", "folded").stdout.replace("x" * 65000, "")
    callers = "app;f0;" + "f1;f2;" * 149
    assert lines == f"{callers}f1 1000\n{callers}f1;f2 1000\n"


@pytest.mark.unsanitized
def test_a_tree_shortens_long_names_quickly(pmcprof):
    tree = run(pmcprof, recursion(60000, [59999], padding=65000), "report", "--format", "tree")
    assert tree.stdout.split("Callers and callees")[0].count("f2xxx") == 29999


@pytest.mark.unsanitized
def test_a_flame_graph_past_its_limit_counts_the_rows_that_it_drops(pmcprof, work):
    run(pmcprof, recursion(60000, [59999], padding=65000), "report", "-o", "out.svg")
    svg = (work / "out.svg").read_bytes()
    (work / "out.svg").unlink()
    drawn = 128_000_000 // (len("f0") + 65000 + len("app"))
    assert svg.count(b"<title>f") == drawn
    assert f"{60000 - drawn:,} frames above the top row".encode() in svg


def test_a_flame_graph_of_too_many_boxes_drops_the_narrow_ones(pmcprof, work):
    data = recursion(300, [299] * 2000 + [0] * 2000, threads=2000, named_apart=True)
    (work / "pmcprof.data").write_bytes(data)
    assert "602,000 frames narrower than 0.1%" in pmcprof.run("report", "--format", "svg").stdout


def test_weights_that_cannot_be_added_are_refused(pmcprof, work):
    (work / "pmcprof.data").write_bytes(grown([(0, 0), (1, 1)], [0, 1, 1, 1, 1], period=1 << 62))
    assert "limit of 2^63 - 1" in pmcprof.run("report", status=1).stderr
    counted = pmcprof.run("report", "--weight", "samples", "--format", "folded")
    assert counted.stdout == "app;f0 1\napp;f0;f1 4\n" and "past 2^64" in counted.stderr


def test_runs_whose_weights_cannot_be_added_are_refused(pmcprof, work):
    (work / "a").write_bytes(grown([(0, 0)], [0], period=1 << 62))
    (work / "b").write_bytes((work / "a").read_bytes())
    pmcprof.run("diff", "a", "b")
    assert "limit of 2^63 - 1" in pmcprof.run("diff", "a,b", "b", status=2).stderr


def test_a_diff_counts_recursion_once(pmcprof):
    for name, deep in ("old", 200), ("new", 600):
        Recording().add("main walk walk walk leaf", deep).add("main walk", 100) \
            .add("main other", 900 - deep).save(pmcprof, name)
    changes = json.loads(pmcprof.run("diff", "--format", "json", "old", "new").stdout)
    assert [(entry["name"], entry["old_share"], entry["new_share"])
            for entry in changes["with_callees"]] == [("walk", 0.3, 0.7)]


def test_folded_stacks_that_are_spelled_alike_are_one_line(pmcprof):
    invented = Recording()
    for module in "/lib/a.so", "/lib/b.so", "/lib/c.so":
        for callees in [], [Frame("leaf", module)], [Frame(module[5])]:
            invented.add([Frame("work", module), *callees], period=1)
    invented.save(pmcprof)
    assert pmcprof.run("report", "--format", "folded").stdout == \
        "app;work 3\napp;work;a 1\napp;work;b 1\napp;work;c 1\napp;work;leaf 3\n"
