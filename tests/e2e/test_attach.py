"""-p and -t: every thread once, and the target unharmed."""

import os
import resource
import signal
import subprocess

import pytest

from counting import herd, limit, stat
from harness import need_root

FAULTS = ("-e", "page-faults:u")


def test_page_faults_of_every_thread_match_exactly(anyone, build):
    with herd(anyone, build, "waiting", 3, 1000) as target:
        counter, = stat(anyone, *FAULTS, "-p", target.pid, *target.span(), **target.pipes)
        assert (counter["value"], counter["status"], counter["reason"]) == (3000, "counted", None)
        target.round()


def test_a_sleeping_process_is_idle(anyone, build):
    with herd(anyone, build, "waiting", 2, 1) as target:
        counters = stat(anyone, "-e", "task-clock,faults", "-p", target.pid, "--duration", 0.05)
        for counter in counters:
            assert (counter["value"], counter["status"]) == (0, "idle")
            assert "asleep" in counter["reason"]


def test_a_thread_whose_work_is_elsewhere_says_so(pmcprof, build):
    with herd(pmcprof, build, "waiting", 2, 1000) as target:
        counter, = stat(pmcprof, *FAULTS, "-t", target.pid, *target.span(), **target.pipes)
        assert counter["value"] == 0
        assert "other threads" in counter["reason"]


def test_a_thread_named_twice_counts_once(pmcprof, build):
    with herd(pmcprof, build, "waiting", 3, 1000) as target:
        worker = next(tid for tid in target.tids() if tid != target.pid)
        for arguments, expected in [(("-t", f"{worker},{worker}"), 1000),
                                    (("-p", f"{target.pid},{target.pid}", "-t", worker), 3000)]:
            counter, = stat(pmcprof, *FAULTS, *arguments, *target.span(), **target.pipes)
            assert counter["value"] == expected


def test_per_thread(pmcprof, build):
    with herd(pmcprof, build, "waiting", 3, 1000) as target:
        counters = stat(pmcprof, *FAULTS, "--per-thread", "-p", target.pid, *target.span(),
                        **target.pipes)
        assert {(counter["tid"], counter["thread"], counter["value"]) for counter in counters} == {
            (tid, "herd", 0 if tid == target.pid else 1000) for tid in target.tids()}


def test_threads_born_later_count_once(pmcprof, build):
    with herd(pmcprof, build, "waiting", 4, 1000) as target:
        counter, = stat(pmcprof, *FAULTS, "-p", target.pid, *target.span("new"), **target.pipes)
        assert 4000 <= counter["value"] < 4500  # a new thread also faults in its stack


def test_threads_born_while_attaching_count_once(anyone, build):
    with herd(anyone, build, "relay", 8, 4000) as target:
        result = stat(anyone, "-e", "page-faults:u,minor-faults:u,task-clock", "-p", target.pid,
                      *target.span(), **target.pipes)
        assert [round(counter["value"] / 4000) for counter in result[:2]] == [8, 8]


def test_threads_born_while_attaching_are_sampled_once(pmcprof, build):
    with herd(pmcprof, build, "relay", 8, 4000) as target:
        pmcprof.record(*FAULTS, "-c", 50, "--call-graph", "none", "-p", target.pid, *target.span(),
                       **target.pipes)
    event, = pmcprof.json()["events"]
    assert round(event["total"] / 4000) == 8


def test_500_threads_raise_the_descriptor_limit(anyone, build):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 1100 * os.cpu_count():
        pytest.skip("the hard limit on descriptors is too low for this many CPUs")
    few = limit(resource.RLIMIT_NOFILE, 64, hard)
    with herd(anyone, build, "waiting", 500, 10) as target:
        counter, = stat(anyone, *FAULTS, "-p", target.pid, *target.span(), **target.pipes, **few)
        assert counter["value"] == 5000
        anyone.record(*FAULTS, "-c", 1, "--call-graph", "none", "-p", target.pid, *target.span(),
                      **target.pipes, **few)
    event, = anyone.json()["events"]
    assert event["total"] + event["lost"] == 5000
    assert event["functions"][0]["name"] == "take_faults"


def test_a_hard_descriptor_limit_is_named(pmcprof, build):
    with herd(pmcprof, build, "waiting", 100, 1) as target:
        for command in "stat", "record":
            result = pmcprof.run(command, *FAULTS, "-p", target.pid, status=125,
                                 **limit(resource.RLIMIT_NOFILE, 50))
            assert "out of file descriptors" in result.stderr
            assert "the limit is 50" in result.stderr


def test_counting_ends_with_the_target_or_at_ctrl_c(pmcprof, build):
    with herd(pmcprof, build, "waiting", 2, 1000) as target:
        for end in (lambda process: process.send_signal(signal.SIGINT),
                    lambda _: target.process.kill()):
            with pmcprof.start("stat", *FAULTS, "-p", target.pid) as process:
                assert "press Ctrl-C" in process.stderr.readline()
                target.round()
                end(process)
                assert "2,000  page-faults:u" in process.stderr.read()
            assert process.returncode == 0


def test_another_users_process_is_denied(unprivileged, build):
    need_root("to have a process that another user may not observe")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as foreign:
        counter, = stat(unprivileged, *FAULTS, "-p", foreign.pid, status=125)
    assert (counter["status"], counter["value"]) == ("denied", None)
    assert f"no right to observe process {foreign.pid}" in counter["reason"]


def test_a_wrong_pid_is_explained(pmcprof, build):
    def complaint(pid):
        return pmcprof.run("stat", "-p", pid, status=125).stderr

    assert "no process or thread 2147483647" in complaint(2**31 - 1)
    counter, = stat(pmcprof, *FAULTS, "-p", 2**31 - 1, status=125)
    assert counter["value"] is None and "no process or thread" in counter["reason"]
    with herd(pmcprof, build, "waiting", 1, 1) as target:
        worker = next(tid for tid in target.tids() if tid != target.pid)
        assert f"use -t {worker}, or -p {target.pid}" in complaint(worker)
