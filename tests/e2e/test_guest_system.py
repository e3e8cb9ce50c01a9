"""What would disturb a real machine: whole-system profiles, CPU hotplug and the paranoid levels.

With two CPUs the emulator's clock is the host's, which may be busy, so those tests ask which CPU
did what and leave the proportions to the machines with one.
"""

import json

import pytest

from guest import assert_split, checks, counters, in_guest
from harness import Stacks

FOLDED = "pmcprof report --format folded"


# The recorder is paused meanwhile. Taking turns with it on the one CPU, split would be charged for
# each of the recorder's turns that is shorter than a period, or not charged for one of its own.
@pytest.mark.statistical
@in_guest("a15", f"""
    mkfifo started finished
    (read -r _ <started; pmcprof stat --json -o truth -e task-clock split 200; echo >finished) &
    pmcprof record -a --call-graph dwarf,8192 -m 4M -- sh -c '
        usleep 20000; kill -STOP $PPID; echo >started; read -r _ <finished; kill -CONT $PPID
        usleep 300000'
    {FOLDED} --comm split >split
    {FOLDED} >all
""")
def test_a_system_wide_profile_holds_other_processes_and_the_kernel(job):
    assert_split(job.text("split"))
    # A cycle is a nanosecond, and either end of the run falls somewhere in a period.
    truth = counters(job, "truth")["task-clock"]["value"]
    assert Stacks(job.text("split")).total == pytest.approx(truth, abs=2e6)
    assert any("do_idle" in stack for stack in Stacks(job.text("all")).weights)


# The recorder runs at nice -20, and could keep a lesser program off its CPU for the whole second.
@pytest.mark.statistical
@in_guest("two-cpus", f"""
    renice -20 $$
    taskset -c 0 yes >/dev/null & on_0=$!
    taskset -c 1 split 1000000 & on_1=$!
    until grep -q yes /proc/$on_0/comm && grep -q split /proc/$on_1/comm; do :; done
    pmcprof record -a -F 199 --duration 1
    pmcprof record -a -C 1 -F 199 --duration 0.5 -o second
    kill $on_0 $on_1
    {FOLDED} --cpu 0 >0
    {FOLDED} --cpu 1 >1
    {FOLDED} -i second >only-1
""")
def test_each_cpu_is_sampled_and_can_be_chosen(job):
    def threads(name):
        return {stack[0] for stack in Stacks(job.text(name)).weights}

    assert "yes" in threads("0") and "split" not in threads("0")
    for name in "1", "only-1":
        assert "yes" not in threads(name)
        assert Stacks(job.text(name)).share("main", "first", "heavy") > 0


@in_guest("two-cpus", """
    pmcprof stat -a --per-cpu -I 200 --json -o intervals -e cycles,cache-references,cache-misses \\
        -- sh -c 'for i in $(seq 300); do [ $(wc -l <intervals) -ge 2 ] && exit; usleep 99999; done'
    taskset -c 0 pmcprof stat --per-cpu --json -o pinned -e cycles -- taskset -c 1 split 300
""")
def test_stat_counts_each_cpu_at_each_interval(job):
    lines = [json.loads(line) for line in job.text("intervals").splitlines()]
    assert len(lines) >= 3
    # The last is what was left at the end.
    assert all(line["time"] >= n / 5 for n, line in enumerate(lines[:-1], 1))
    intervals = [line["counters"] for line in lines]
    for interval in intervals:
        assert [(counter["event"], counter["cpu"]) for counter in interval] == [
            (event, cpu) for event in ("cycles", "cache-references", "cache-misses")
            for cpu in (0, 1)]
    for counter in intervals[0][:2]:
        assert counter["status"] == "counted" and counter["value"] > 0

    first, second = job.json("pinned")["counters"]
    assert first["status"] == second["status"] == "counted"
    assert second["value"] > 250e6


@pytest.mark.statistical
@in_guest("two-cpus", f"""
    take_offline 1
    pmcprof stat -a --per-cpu --json -o out -e cycles -- true
    pmcprof record -a -F 199 -- split 200
    {FOLDED} >whole
    pmcprof record -F 199 -- split 200
    {FOLDED} >launched
    attempt chosen pmcprof record -a -C 1 -- true
""")
def test_an_offline_cpu_is_left_out_or_refused(job):
    assert [counter["cpu"] for counter in job.json("out")["counters"]] == [0]
    for name in "whole", "launched":
        assert Stacks(job.text(name)).share("main", "first", "heavy") > 0
    assert job.text("chosen.status") == "125\n" and "offline" in job.text("chosen.err")


@pytest.mark.statistical
@in_guest("two-cpus", f"""
    pmcprof record -a -F 199 -- sh -c 'echo 0 >/sys/devices/system/cpu/cpu1/online; split 200'
    {FOLDED} >folded
""")
def test_recording_outlives_a_cpu_that_goes_offline(job):
    assert Stacks(job.text("folded")).share("main", "first", "heavy") > 0


def at_level(level):
    return f"""
        set_paranoid {level}
        attempt record as_nobody pmcprof record -- split 100
        attempt whole as_nobody pmcprof record -a -o whole -- true
        attempt stat as_nobody pmcprof stat --json -o out -e cycles,context-switches -- usleep 1000
        attempt doctor as_nobody pmcprof doctor --json
        cp doctor.out doctor
        [ ! -e pmcprof.data ] || {FOLDED} >folded
    """


def assert_allowed(job, kernel_mode, whole_system):
    assert job.text("record.status") == job.text("doctor.status") == "0\n"
    assert "cycles: " in job.text("record.err")
    assert_split(job.text("folded"))
    assert ("user mode only" in job.text("record.err")) != kernel_mode

    cycles, switches = counters(job, "out").values()
    assert cycles["value"] > 0
    assert switches["status"] == ("counted" if kernel_mode else "denied")
    assert job.text("whole.status") == ("0\n" if whole_system else "125\n")
    assert whole_system or "perf_event_paranoid=0" in job.text("whole.err")

    found = checks(job)
    assert (found["kernel-mode"]["status"] == "ok") == kernel_mode
    assert (found["whole-system"]["status"] == "ok") == whole_system


@in_guest("a7", at_level(3))
def test_debians_paranoid_3_leaves_only_timers_and_names_the_remedy(job):
    assert (job.text("record.status"), job.text("whole.status")) == ("0\n", "125\n")
    assert "sampling with timers" in job.text("record.err")
    assert checks(job)["timer-sampling"]["status"] == "ok"
    assert "Debian's default" in job.text("record.err")
    assert "sysctl kernel.perf_event_paranoid=2" in job.text("record.err")
    assert "sysctl kernel.perf_event_paranoid=0" in job.text("whole.err")
    assert "main;first;heavy" in job.text("folded")
    assert {counter["status"] for counter in counters(job, "out").values()} == {"denied"}
    assert job.text("doctor.status") == "1\n" and checks(job)["access"]["status"] == "failed"


@in_guest("a7", at_level(2))
def test_paranoid_2_allows_user_mode(job):
    assert_allowed(job, kernel_mode=False, whole_system=False)


@in_guest("a7", at_level(1))
def test_paranoid_1_adds_the_kernel(job):
    assert_allowed(job, kernel_mode=True, whole_system=False)


@in_guest("a7", at_level(0))
def test_paranoid_0_adds_the_whole_system(job):
    assert_allowed(job, kernel_mode=True, whole_system=True)


@in_guest("a7", at_level(-1))
def test_paranoid_minus_1_allows_the_same(job):
    assert_allowed(job, kernel_mode=True, whole_system=True)
