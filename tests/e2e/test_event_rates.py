"""Each event's own rate, rare events, and groups that are read at each sample."""

import pytest

from harness import need_namespaces, need_root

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


def test_a_tracepoint_beside_a_clock_has_every_occurrence(pmcprof, build):
    need_root("to mount tracefs in a namespace of its own")
    mounted = [*need_namespaces("--mount"), "sh", "-c",
               'mountpoint -q $0 || mount -t tracefs nodev $0; "$@"', "/sys/kernel/tracing"]
    assert pmcprof.spawn(*mounted, pmcprof.binary, "record", "-F", 500, "-e",
                         "cpu-clock,syscalls:sys_enter_getppid", build("bursts.c")).wait() == 0
    stacks = pmcprof.stacks("-e", "syscalls:sys_enter_getppid")
    assert stacks.weight(lambda stack: "in_bursts" in stack) == 1000
    assert stacks.weight(lambda stack: "one_by_one" in stack) == 50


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
