"""Stacks that are deeper than the kernel's copy."""

import re

import pytest

from harness import need
from unwinding import FRAME_POINTERS, TRUNCATED, build_32_bit, profile, x86_64


def deep_share(stacks, levels):
    """Checks the depth and side of each whole stack in deep.c, and returns their percentage."""
    good = total = 0
    for stack, weight in stacks.weights.items():
        leaf = next((name for name in stack if name.startswith(("mark_", "bottom_"))), None)
        total += weight if leaf else 0
        if not leaf or stack[1] == TRUNCATED:
            continue
        good += weight
        side, *calls = stack[stack.index("main") + 1:stack.index(leaf)]
        assert side in ("left", "right") and set(calls) == {"descend"}
        if leaf.startswith("mark_"):
            assert leaf == f"mark_{len(calls) % 7}"
        else:
            assert (leaf, len(calls)) == (f"bottom_{side}", levels)
    return 100 * good / total


@pytest.mark.statistical
@pytest.mark.parametrize("flags", [(), (FRAME_POINTERS,)])
@pytest.mark.parametrize("levels", [40, 200])
def test_deep_recursion_is_joined(pmcprof, build, levels, flags):
    pause = 250000 // levels  # long beside the first samples, which come before any reading
    stacks = profile(pmcprof, "--call-graph", "dwarf,32768", build("deep.c", *flags), levels,
                     pause, pause)
    assert deep_share(stacks, levels) > 95, stacks


@pytest.mark.statistical
@pytest.mark.parametrize("levels, level_bytes", [(40, 1000), (100, 2000)])
@pytest.mark.parametrize("is_32_bit", [False, pytest.param(True, marks=x86_64)])
def test_frame_pointers_continue_a_stack_never_seen_before(pmcprof, build, is_32_bit, levels,
                                                           level_bytes):
    arguments = ("deep.c", FRAME_POINTERS, f"-DLEVEL_BYTES={level_bytes}")
    program = build_32_bit(build, *arguments) if is_32_bit else build(*arguments)
    stacks = profile(pmcprof, "--call-graph", "dwarf,8192", program, levels, 0, 0)
    assert deep_share(stacks, levels) > 95, stacks


@pytest.mark.statistical
def test_fp_mode_says_so_without_frame_pointers(pmcprof, build):
    stacks = profile(pmcprof, "--call-graph", "fp", build("deep.c"), 5, 0, 0)
    assert deep_share(stacks, 5) == 0


@pytest.mark.statistical
def test_recursion_that_works_on_its_way_back(pmcprof, build):
    stacks = profile(pmcprof, "--", build("deep.c"), 200, -500, -400)
    assert deep_share(stacks, 200) > 95, stacks


def imported(pmcprof, *command):
    assert pmcprof.spawn(need("perf"), "record", "-q", "-N", "-e", "cpu-clock:u", "-F", "2000",
                         "--call-graph", "dwarf,32768", "-m", "8M", "--", *command).wait() == 0
    return pmcprof.stacks("-i", "perf.data", "--no-inline")


@pytest.mark.statistical
@pytest.mark.parametrize("pause", [500, -500], ids=["earlier", "later"])
def test_a_file_is_joined_where_the_recursion_has_one_caller(pmcprof, build, pause):
    stacks = imported(pmcprof, build("deep.c", "-DLEFT_ONLY"), 200, pause, 0)
    assert deep_share(stacks, 200) > 95, stacks
    assert "may be the wrong callers" in pmcprof.run("report", "-i", "perf.data").stderr


@x86_64
def test_a_file_is_not_joined_where_nothing_tells_two_callers_apart(pmcprof, build):
    stacks = imported(pmcprof, build("deep.c"), 200, 500, 500)
    assert {stack[1] for stack in stacks.weights if "bottom_right" in stack} == {TRUNCATED}
    assert "pmcprof record reads the rest" in pmcprof.run("report", "-i", "perf.data").stderr


@x86_64
@pytest.mark.statistical
def test_a_frame_larger_than_any_copy_gets_its_callers(pmcprof, build):
    stacks = profile(pmcprof, build("big_frame.c", "-DWORK_BYTES=200000"))
    assert stacks.share("main", "holder", "work") > 80, stacks


def twin_shares(pmcprof, build, *arguments):
    """The percentages of samples at the bottom that have the right caller, and any other."""
    stacks = profile(pmcprof, build("twin_callers.c", "-pthread"), *arguments)

    def weight(caller, leaf):
        return stacks.weight(lambda stack: f"under_{leaf}" in stack and caller in stack)
    right = weight("first", "first") + weight("second", "second")
    truncated = weight(TRUNCATED, "first") + weight(TRUNCATED, "second")
    total = stacks.weight(lambda stack: "under_first" in stack or "under_second" in stack)
    return 100 * right / total, 100 * (total - right - truncated) / total


@pytest.mark.statistical
@pytest.mark.parametrize("arguments", [(400000, 0, 1), (1000, 0, 400), (150000, 0, 1, 4)],
                         ids=["once", "often", "threads"])
def test_a_steady_recursion_that_dives_at_once_is_whole(anyone, build, arguments):
    right, wrong = twin_shares(anyone, build, *arguments)
    assert right > 93 and not wrong


@pytest.mark.statistical
def test_long_phases_under_twin_callers_are_told_apart(pmcprof, build):
    right, wrong = twin_shares(pmcprof, build, 150000, 150000, 500)
    assert right > 80 and not wrong


@pytest.mark.statistical
@pytest.mark.parametrize("microseconds", [(300, 300), (4000, 500)], ids=["even", "uneven"])
def test_callers_that_change_between_readings_leave_a_gap(pmcprof, build, microseconds):
    assert twin_shares(pmcprof, build, *microseconds, 400)[1] == 0
    warnings = pmcprof.run("report").stderr
    assert "callers stay for some milliseconds" in warnings and "65528" not in warnings


def test_record_says_how_much_is_joined(pmcprof, build):
    summary = pmcprof.record(build("twin_callers.c"), 200000, 0, 1).stderr
    assert float(re.search(r"whole stacks \(([\d.]+)% joined\)", summary)[1]) > 50
