"""When samples are missing, `record` names the true cause."""

import os
import signal
import subprocess

import pytest

from harness import need


@pytest.mark.statistical
def test_threads_shorter_than_a_period_are_owned_up_to(pmcprof, build):
    workload = build("brief_threads.c")
    assert "ended within their first" in pmcprof.record("-e", "cpu-clock", workload).stderr
    assert "ended within their first" in pmcprof.run("report").stderr

    # The remedy works.
    assert "ended within" not in pmcprof.record("-e", "cpu-clock", "-F", 20000, workload).stderr
    assert pmcprof.stacks().share("brief_work") > 3


def test_a_parent_with_busy_children_is_not_called_asleep(pmcprof, build):
    with pmcprof.spawn("sh", "-c", f"{build('split.c')} 20000 & echo $!; wait",
                       stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        try:
            warnings = pmcprof.record("-p", parent.pid, "--duration", 0.6).stderr
            both = pmcprof.record("-p", f"{parent.pid},{child}", "--duration", 0.2, "-o", "both")
        finally:
            os.kill(child, signal.SIGKILL)
    for text in warnings, pmcprof.run("report", status=None).stderr:
        assert "child processes" in text and str(child) in text and "asleep" not in text, text
    assert "child processes" not in both.stderr


@pytest.mark.statistical
@pytest.mark.parametrize("sampler, is_attached", [("perf", False), ("perf", True),
                                                  ("timer", False)])
def test_a_starved_target_is_not_called_asleep(pmcprof, build, sampler, is_attached):
    """Beside an ordinary busy process, one of the idle class gets 0.3% of their CPU."""
    busy = [need("taskset"), "-c", min(os.sched_getaffinity(0)), build("split.c"), 60000]
    starved = [need("chrt"), "--idle", 0, *busy]
    processes = [pmcprof.spawn(*busy), *[pmcprof.spawn(*starved) for _ in range(is_attached)]]
    try:
        target = ["-p", processes[1].pid] if is_attached else ["--", *starved]
        warnings = pmcprof.record("--sampler", sampler, "--duration", 0.4, *target).stderr
    finally:
        for process in processes:
            process.kill()
            process.wait()
    for text in warnings, pmcprof.run("report", status=None).stderr:
        assert "hardly got a CPU" in text and "waiting for a CPU" in text, text
        assert "asleep" not in text, text


def test_a_command_that_ends_within_the_delay(anyone):
    warnings = anyone.record("--delay", 30, "true").stderr
    for text in warnings, anyone.run("report", status=None).stderr:
        assert "shorten --delay" in text and "raise -F" not in text, text
