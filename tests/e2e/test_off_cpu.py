"""`record --off-cpu` on waits whose lengths the workload measures for itself."""

import os
import re

import pytest

from harness import paranoid_level, wait_until


@pytest.fixture
def privileged(pmcprof):
    if os.geteuid() != 0 and paranoid_level() > 1:
        pytest.skip("off-cpu needs root, or perf_event_paranoid at most 1")
    return pmcprof


def time_in(stacks, *frames):
    return stacks.weight(lambda stack: all(frame in stack for frame in frames))


@pytest.mark.statistical
@pytest.mark.threads
def test_waits_weigh_their_length(privileged, build):
    output = privileged.record("--off-cpu", build("waits.c")).stdout
    long, short = map(int, output.split())
    stacks = privileged.stacks("-e", "off-cpu")

    assert time_in(stacks, "main", "long_wait") == pytest.approx(long, rel=0.02), stacks
    assert time_in(stacks, "main", "long_wait", "[blocked]") >= 499e6
    assert 0.7 * short < time_in(stacks, "main", "short_waits") <= short
    assert time_in(stacks, "never_wakes") >= 0.8 * long
    assert time_in(privileged.stacks("-e", "off-cpu", "--weight", "samples"), "short_waits") >= 15
    assert [event["name"] for event in privileged.json()["events"]] == ["cpu-clock", "off-cpu"]


@pytest.mark.statistical
def test_a_wait_still_open_at_the_end_counts(privileged, build):
    privileged.record("--off-cpu", "--duration", 0.4, build("waits.c"))
    assert 200e6 < time_in(privileged.stacks("-e", "off-cpu"), "main", "long_wait") < 500e6


@pytest.mark.statistical
def test_preempted_is_not_blocked(privileged, build):
    privileged.record("--off-cpu", build("waits.c"), "compete")
    stacks = privileged.stacks("-e", "off-cpu")
    assert time_in(stacks, "compete", "[preempted]") > 150e6, stacks
    assert time_in(stacks, "compete", "[blocked]") < 15e6, stacks


@pytest.mark.statistical
def test_wall_clock_is_running_plus_waiting(privileged, build):
    privileged.record("--off-cpu", "sh", "-c", f"sleep 0.2; exec {build('split.c')} 200")
    parts = [privileged.stacks("-e", event).total for event in ("cpu-clock", "off-cpu")]
    assert min(parts) > 150e6
    assert privileged.stacks("-e", "wall-clock").total == sum(parts)


def test_a_wait_from_before_attaching_counts_from_the_start(privileged):
    with privileged.spawn("sleep", 60) as target:
        try:
            wait_until(lambda: "(sleep) S" in open(f"/proc/{target.pid}/stat").read())
            privileged.record("--off-cpu", "-p", target.pid, "--duration", 0.3)
        finally:
            target.kill()
    stacks = privileged.stacks("-e", "off-cpu")
    assert time_in(stacks, "sleep", "[blocked]") == stacks.total >= 300e6


@pytest.mark.statistical
@pytest.mark.unsanitized
def test_wall_clock_is_the_time_that_passed_however_often_threads_switch(privileged, build):
    # A large ring, so that a recorder that is kept waiting loses no switch.
    lived = int(privileged.record("--off-cpu", "-e", "cpu-clock", "--call-graph", "fp", "-m", "16M",
                                  build("ping_pong.c")).stdout)
    assert privileged.stacks("-e", "wall-clock").total == pytest.approx(lived, rel=0.03)


@pytest.mark.statistical
@pytest.mark.unsanitized
def test_what_wall_clock_lacks_is_told(privileged, build):
    """Nearly all of this workload's running is in the kernel, which :u leaves out."""
    lived = int(privileged.record("--off-cpu", "-e", "cpu-clock:u", "--call-graph", "fp", "-m",
                                  "16M", build("ping_pong.c")).stdout)
    told = re.search(r"wall-clock is about (\d+)% short: .*? ([\d,]+) ms",
                     "\n".join(privileged.json()["warnings"]))
    assert told
    missing = 1e6 * int(told[2].replace(",", ""))
    assert privileged.stacks("-e", "wall-clock").total + missing == pytest.approx(lived, rel=0.03)
    assert int(told[1]) == pytest.approx(100 * missing / lived, abs=2)


def test_lost_waits_get_only_remedies_that_apply(privileged, build):
    """No rate thins out the switches, and frame pointers need no large copy."""
    privileged.record("--off-cpu", "--call-graph", "fp", "-m", 16, "sh", "-c",
                      'kill -STOP $PPID; "$0"; kill -CONT $PPID', build("ping_pong.c"))
    [told] = [warning for warning in privileged.json()["warnings"]
              if warning.startswith("off-cpu") and ") lost" in warning]
    assert told.endswith("the recorder fell behind; enlarge the rings with -m")
