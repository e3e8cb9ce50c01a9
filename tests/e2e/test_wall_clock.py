"""Who made threads wait, where in their own code they waited, and what ran alone."""

import os
import re
import signal

import pytest

from guest import in_guest
from harness import Stacks, need_namespaces, need_root, wait_until
from invented import MS, Frame, Recording


def time_in(stacks, *frames):
    return stacks.weight(lambda stack: all(frame in stack for frame in frames))


def wait_rows(report):
    """By function and kind: the total, count, median and longest, as the table prints them."""
    table = report.split("own function\n")[1].split("\n\n")[0]
    rows = [re.split(r"\s{2,}", line.strip()) for line in table.splitlines()]
    return {(row[5], row[4]): row[:4] for row in rows if len(row) == 6}


@pytest.mark.statistical
def test_each_wait_is_charged_to_what_ended_it(pmcprof, build):
    need_root("to mount tracefs in a namespace of its own")
    mounted = [*need_namespaces("--mount"), "sh", "-c",
               'mountpoint -q $0 || mount -t tracefs nodev $0; "$@"', "/sys/kernel/tracing"]
    assert pmcprof.spawn(*mounted, pmcprof.binary, "record", "-e", "cpu-clock", "--off-cpu",
                         "--wakeups", build("handover.c")).wait() == 0
    waits, wakers = (pmcprof.stacks("-e", event) for event in ("off-cpu", "blocking"))

    assert wakers.total == time_in(waits, "[blocked]")
    for waiter, waker in ("want_lock", "hold_lock"), ("want_bytes", "feed_pipe"):
        expected = time_in(waits, waiter, "[blocked]")
        assert time_in(wakers, "helper", waker) == pytest.approx(expected, rel=0.02), wakers
    assert time_in(wakers, "[timer]") >= 385 * MS, wakers
    for_child = waits.weight(lambda stack: "wait4" in ";".join(stack) and "[blocked]" in stack)
    assert time_in(wakers, "[exit]") == for_child > 40 * MS, wakers
    running = pmcprof.stacks("-e", "cpu-clock")  # which may well have no samples
    assert pmcprof.stacks("-e", "wall-clock").total == waits.total + running.total


@pytest.mark.statistical
@in_guest("a15", """
    mount -t tracefs nodev /sys/kernel/tracing || true
    pmcprof record -e cpu-clock --call-graph dwarf,8192 --off-cpu --wakeups -a -- handover
    pmcprof report --format folded -e blocking --comm handover >folded
""")
def test_with_every_cpu_recorded_each_waker_is_seen(job):
    wakers = Stacks(job.text("folded"))
    assert time_in(wakers, "[timer]") >= 385 * MS, wakers
    assert time_in(wakers, "hold_lock") >= 190 * MS and time_in(wakers, "feed_pipe") >= 130 * MS
    assert time_in(wakers, "[a timer, an interrupt or another process]") < 10 * MS, wakers


def test_without_the_right_to_tracepoints_wakeups_say_what_is_needed(unprivileged):
    said = unprivileged.record("--off-cpu", "--wakeups", "true", status=125).stderr
    assert "--wakeups needs" in said and "sudo" in said


@pytest.mark.statistical
def test_waits_are_listed_by_own_function_and_kind(pmcprof, build):
    need_root("for exact waits")
    pmcprof.record("--off-cpu", build("handover.c"))
    rows = wait_rows(pmcprof.run("report", "-n", 0).stdout)

    assert {("want_lock", "lock"), ("hold_lock", "sleep"), ("want_bytes", "network or pipe"),
            ("want_child", "child")} <= set(rows), rows
    _, count, median, longest = rows["feed_pipe", "sleep"]
    assert count == "5"
    assert 20 <= float(median.split()[0]) < 40 and float(longest.split()[0]) >= 60


def test_a_runtime_waits_in_the_program_or_else_in_its_own_function(pmcprof):
    futex = [Frame("cond_wait", "/lib/libc.so.6"), Frame("futex_wait", "[kernel]")]
    java = [Frame("void App.take()", "[jit]"), Frame("void java.lang.Object.wait()", "[jit]")]
    monitor = [Frame("run", "/jdk/libjvm.so"), Frame("Monitor::wait", "/jdk/libjvm.so")]
    recording = Recording().event("off-cpu", frequency=0)
    for count, stack in enumerate([java + monitor + futex, monitor + futex, futex], 1):
        recording.add(stack, count)
    recording.save(pmcprof)
    assert {place: row[1] for place, row in wait_rows(pmcprof.run("report").stdout).items()} == {
        ("void App.take()", "lock"): "1", ("Monitor::wait", "lock"): "2",
        ("futex_wait", "lock"): "3"}


def test_latency_says_that_it_leaves_the_waits_of_wall_clock_whole(pmcprof):
    Recording().event("cpu-clock").event("off-cpu", frequency=0).add("run", time=MS) \
        .add("wait", event="off-cpu").save(pmcprof)
    for event, warns in ("wall-clock", True), ("cpu-clock,off-cpu", False):
        said = pmcprof.run("report", "--weight", "latency", "-e", event).stderr
        assert ("divides only the running time" in said) == warns


def test_latency_divides_by_the_threads_that_ran_together(pmcprof):
    """100 ms alone, then 100 ms in each of four threads at once."""
    recording = Recording(duration=200 * MS)
    for tick in range(1, 201):
        for tid in (1,) if tick <= 100 else (1, 2, 3, 4):
            recording.add("serial" if tick <= 100 else "parallel", time=tick * MS, tid=tid)
    recording.save(pmcprof)

    assert pmcprof.stacks().share("serial") == 20
    by_latency = pmcprof.stacks("--weight", "latency")
    assert (by_latency.total, by_latency.share("serial")) == (200 * MS, 50)
    # A filter chooses among the samples, and does not change who ran beside them.
    assert pmcprof.stacks("--weight", "latency", "--tid", 2).total == 25 * MS
    assert "mean parallelism 2.50" in " ".join(pmcprof.run("report").stdout.split())


def test_processes_of_one_name_are_told_apart(pmcprof, build):
    split = build("split.c")
    script = f"{split} 60000 & echo $!; wait; {split} 50000 'two words' & echo $!; wait"
    with pmcprof.start("record", "-e", "cpu-clock", "sh", "-c", script) as recorder:
        # Arguments can be read only from a process that still lives when the recorder gets to it.
        for pid in map(int, recorder.stdout):
            try:
                pmcprof.await_frame("heavy", "--pid", pid)
                wait_until(lambda: int(open(f"/proc/{pid}/schedstat").read().split()[0]) > 150 * MS)
            finally:
                os.kill(pid, signal.SIGKILL)
    assert recorder.returncode == 0
    pmcprof.run("report", "-i", "pmcprof.data", "-o", "copy.pmcprof")
    report = pmcprof.run("report", "-i", "copy.pmcprof", "--by", "process").stdout
    first, second = sorted(re.findall(rf"([\d.]+) s +([\d.]+) s +\d+  {split} (.*)", report),
                           key=lambda row: float(row[0]))

    assert (first[2], second[2]) == ("60000", "50000 'two words'")
    assert float(first[0]) + 0.149 <= float(first[1]) <= float(second[0]) < float(second[1])
