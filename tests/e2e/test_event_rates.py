"""Each event's own rate, rare events, multiplexing, and groups that are read at each sample."""

import pytest

from harness import SECOND_OF_TICKS, need_namespaces, need_root
from invented import MS, Recording

GROUP = "{cpu-clock,task-clock,page-faults}:S"


def events(pmcprof):
    return {event["name"]: event for event in pmcprof.json()["events"]}


def test_each_event_takes_its_own_rate(anyone, build):
    anyone.record("-e", "cpu-clock/freq=100/,task-clock/period=2000000/,page-faults/period=1/",
                  "--call-graph", "fp", build("compute_and_touch.c"), 500)
    clock, task, faults = events(anyone).values()
    assert clock["total"] == clock["samples"] * 10_000_000 > 0
    assert task["total"] == task["samples"] * 2_000_000 > 0
    assert faults["total"] == faults["samples"] > 500
    assert anyone.json("-e", "task-clock")["events"][0]["name"] == "task-clock/period=2000000/"


@pytest.mark.statistical
def test_the_timer_sampler_takes_a_rate_too(pmcprof):
    pmcprof.record("--sampler", "timer", "-e", "cpu-clock/freq=20/", *SECOND_OF_TICKS)
    assert events(pmcprof)["cpu-clock"]["samples"] == pytest.approx(20, abs=2)


def test_a_tracepoint_beside_a_clock_has_every_occurrence(pmcprof, build):
    need_root("to mount tracefs in a namespace of its own")
    mounted = [*need_namespaces("--mount"), "sh", "-c",
               'mountpoint -q $0 || mount -t tracefs nodev $0; "$@"', "/sys/kernel/tracing"]
    assert pmcprof.spawn(*mounted, pmcprof.binary, "record", "-F", 500, "-e",
                         "cpu-clock,syscalls:sys_enter_getppid", build("bursts.c")).wait() == 0
    stacks = pmcprof.stacks("-e", "syscalls:sys_enter_getppid")
    assert stacks.weight(lambda stack: "in_bursts" in stack) == 1000
    assert stacks.weight(lambda stack: "one_by_one" in stack) == 50


def multiplexed(share):
    """Work at 2 instructions a cycle, where only instructions took turns."""
    recording = Recording()
    recording.event("cycles", "cycles", enabled=1000 * MS, running=1000 * MS)
    recording.event("instructions", "instructions", enabled=1000 * MS,
                    running=int(share * 1000) * MS)
    recording.add("main work", 1000, event="cycles")
    return recording.add("main work", int(share * 2000), event="instructions")


def test_ratios_allow_for_multiplexing(pmcprof):
    multiplexed(0.25).save(pmcprof)
    assert events(pmcprof)["instructions"]["total"] == 2000 * MS
    assert pmcprof.stacks("-e", "instructions", "--weight", "samples").total == 500
    report = pmcprof.run("report")
    assert " 2.00 " in report.stdout and "(scaled by 4.00)" in report.stdout
    assert "instructions is multiplexed" in report.stderr and "cycles is" not in report.stderr


def test_merged_recordings_scale_to_their_sum(pmcprof):
    multiplexed(0.25).save(pmcprof, "first")
    multiplexed(1).save(pmcprof, "second")
    merged = pmcprof.json("-i", "first", "-i", "second", "-e", "instructions")
    assert merged["events"][0]["total"] == 4000 * MS


def test_a_group_that_never_fits_is_not_taken_for_sleep(pmcprof):
    recording = Recording().event("cpu-clock").add("main work", 1000)
    recording.event("cycles", "cycles", counted=0, enabled=1000 * MS, running=0).save(pmcprof)
    warning, = pmcprof.json()["warnings"]
    assert "never got a counter" in warning


def test_weightless_first_samples_do_not_count_against_whole_stacks(pmcprof):
    recording = Recording().event("instructions", "instructions").add("main work", 100)
    recording.add("start", 20, period=1, end="no_rule").save(pmcprof)
    report = pmcprof.json()
    assert report["events"][0]["whole_stacks"] > 0.999 and not report["warnings"]


@pytest.mark.statistical
def test_a_read_group_weighs_each_thread_by_its_own_counts(pmcprof, build):
    need_root("to sample the kernel, where a thread that takes faults spends its time")
    program = build("compute_and_touch.c")
    pmcprof.record("-e", GROUP, "sh", "-c", f"{program} 20000 & {program} 40000; wait")
    found = events(pmcprof)
    assert list(found) == ["cpu-clock", "task-clock", "page-faults"]
    assert found["page-faults"]["total"] == pytest.approx(60000, rel=0.1)
    assert pmcprof.stacks("-e", "page-faults").share("main", "touch") > 90
    by_process = {}
    for stack, weight in pmcprof.stacks("-e", "page-faults", "--by", "process").weights.items():
        by_process[stack[0]] = by_process.get(stack[0], 0) + weight
    assert sorted(by_process.values())[-2:] == pytest.approx([20000, 40000], rel=0.15)


def test_the_members_of_a_read_group_have_the_same_stacks(anyone, build):
    anyone.record("-e", GROUP, build("split.c"), 100)
    clock, task = (anyone.stacks("-e", name, "--weight", "samples").weights
                   for name in ("cpu-clock", "task-clock"))
    assert clock == task and clock
    assert any("share their figures" in warning for warning in anyone.json()["warnings"])


def test_a_member_that_is_read_takes_no_rate(pmcprof):
    refused = pmcprof.record("-e", "{cpu-clock,page-faults/period=5/}:S", "true", status=125)
    assert "give the rate to that one" in refused.stderr


@pytest.mark.statistical
def test_the_thorough_doctor_finds_the_known_split(anyone):
    printed = anyone.run("doctor", "--thorough", status=None).stdout
    assert "\nok       clock-split " in printed, printed
