"""Waits that are read from /proc: those from before attaching, and all of an ordinary user's."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import need_root, paranoid_level, wait_until


@pytest.fixture(params=["perf", "timer"])
def sampler(request):
    if request.param == "perf" and paranoid_level() < 2:
        pytest.skip("ordinary users get exact waits on this machine")
    return "--sampler", request.param, "--off-cpu"


def time_in(stacks, *frames):
    return stacks.weight(lambda stack: all(frame in stack for frame in frames))


def switches(pid):
    return [re.findall(r"ctxt_switches:\s*(\d+)", status.read_text())
            for status in sorted(Path(f"/proc/{pid}/task").glob("*/status"))]


@pytest.mark.statistical
@pytest.mark.threads
def test_an_ordinary_user_sees_where_threads_wait(unprivileged, build, sampler):
    result = unprivileged.record(*sampler, "sh", "-c", f"{build('waits.c')}; true")
    long = int(result.stdout.split()[0])
    stacks = unprivileged.stacks("-e", "off-cpu")

    assert time_in(stacks, "main", "long_wait", "[blocked]") == pytest.approx(long, rel=0.1), stacks
    assert time_in(stacks, "never_wakes") >= 0.8 * long
    for text in (result.stderr, unprivileged.run("report").stdout):
        assert "waits are sampled" in text and "perf_event_paranoid=1" in text


@pytest.mark.statistical
def test_short_waits_get_their_share(unprivileged, build, sampler):
    truth = unprivileged.record(*sampler, build("stuck.c"), "naps").stdout.split()
    stacks = unprivileged.stacks("-e", "off-cpu")
    long, short = (time_in(stacks, "main", name) for name in ("longer_nap", "shorter_nap"))
    assert long / (long + short) == pytest.approx(int(truth[0]) / sum(map(int, truth)), abs=0.12)
    assert stacks.total == pytest.approx(sum(map(int, truth)), rel=0.2), stacks


@pytest.mark.statistical
def test_waiting_for_a_cpu_is_not_blocked(unprivileged, build, sampler):
    unprivileged.record(*sampler, build("waits.c"), "compete")
    stacks = unprivileged.stacks("-e", "off-cpu")
    assert time_in(stacks, "[waiting for a CPU]", "[preempted]") > 150e6, stacks
    assert time_in(stacks, "compete", "[blocked]") < 30e6, stacks


@pytest.mark.parametrize("how", [(), ("--sampler", "timer")])
@pytest.mark.parametrize("flags", [(), ("-O0", "-fno-omit-frame-pointer")])
def test_a_stuck_process_shows_where_and_is_not_woken(pmcprof, build, flags, how):
    need_root("to attach whatever Yama says")
    with pmcprof.spawn(build("stuck.c", *flags), stdout=subprocess.PIPE) as target:
        try:
            target.stdout.readline()
            tasks = list(Path(f"/proc/{target.pid}/task").iterdir())
            wait_until(lambda: all(") S " in (task / "stat").read_text() for task in tasks))
            # A thread is shown as sleeping a moment before it leaves its CPU.
            wait_until(lambda: all((task / "syscall").read_text() != "running\n" for task in tasks))
            before = switches(target.pid)
            pmcprof.record(*how, "--off-cpu", "-p", target.pid, "--duration", 0.3)
            assert switches(target.pid) == before
        finally:
            target.kill()
    stacks = pmcprof.stacks("-e", "off-cpu")
    for calls in (("main", "lock_twice"), ("serve", "await_events"), ("feed", "fill_pipe")):
        assert stacks.share(*calls) == pytest.approx(100 / 3, abs=3), stacks
    assert stacks.share("[truncated]") == 0


def test_waits_whose_stacks_are_refused_are_counted_and_explained(unprivileged, build):
    result = unprivileged.record("--sampler", "timer", "--off-cpu", build("stuck.c"), "hidden")
    assert "no right to read" in result.stderr
    assert unprivileged.stacks("-e", "off-cpu").total > 100e6
