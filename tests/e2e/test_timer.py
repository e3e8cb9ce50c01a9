"""The timer sampler: right answers without perf events, and a target that does not notice."""

import os
import platform
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import SECOND_OF_TICKS, need, need_root, need_toolchain, wait_until

TIMER = ("--sampler", "timer")


@pytest.fixture(autouse=True)
def tracing_is_allowed():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()) > 1:
        pytest.skip("kernel.yama.ptrace_scope forbids tracing")


def figures(text):
    return {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", text)}


def act(pmcprof, build, *arguments):
    """Returns what the workload noticed, and what pmcprof said."""
    result = pmcprof.record(*TIMER, build("sensitive.c"), *arguments)
    return figures(result.stdout), result.stderr


def status_field(pid, key):
    return re.search(rf"^{key}:\s*(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def timers_of(pid):
    path = Path(f"/proc/{pid}/timers")
    if not path.exists():
        pytest.skip("this kernel does not list a process's timers")
    return path.read_text().count("signal:")


def launched_by(recorder, name):
    def find():
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        return [int(pid) for pid in children if status_field(pid, "Name") == name]
    wait_until(find)
    return find()[0]


def contained(pmcprof, build, *arguments):
    """Runs pmcprof where perf_event_open is denied."""
    with pmcprof.spawn(build("contained.c"), pmcprof.binary, *arguments, text=True,
                       stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        said = process.stderr.read()
    if process.returncode == 99:
        pytest.skip(f"a seccomp filter cannot be installed here: {said}")
    return process.returncode, said


@pytest.mark.statistical
@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_a_denied_user_gets_timers_and_the_known_split(unprivileged, build, flags):
    need_toolchain(*flags)
    status, said = contained(unprivileged, build, "record", build("split.c", *flags), 800)
    assert status == 0, said
    [line] = [line for line in said.splitlines() if "sampling with timers" in line]
    assert "kernel frames" in line and "hardware events" in line and "PERFMON" in line
    stacks = unprivileged.stacks()
    assert stacks.share("main", "first", "heavy") == pytest.approx(75, abs=3)
    assert stacks.share("main", "second", "light") == pytest.approx(25, abs=3)
    assert stacks.share("[truncated]") == 0
    assert "sampling with timers" in " ".join(unprivileged.run("report").stdout.split())


@pytest.mark.parametrize("arguments, offers_timers", [
    (("-e", "cycles", "true"), False), (("-e", "page-faults", "true"), False),
    (("--sampler", "perf", "true"), True), (("-p", os.getpid()), True)])
def test_timers_stand_in_only_for_what_they_can_give(pmcprof, build, arguments, offers_timers):
    status, said = contained(pmcprof, build, "record", *arguments)
    assert status == 125 and "seccomp" in said
    assert ("--sampler timer" in said) == offers_timers


@pytest.mark.parametrize("arguments", [("-e", "page-faults", "true"), ("-a", "true")])
def test_what_timers_cannot_do_is_refused(pmcprof, arguments):
    assert "--sampler perf" in pmcprof.run("record", *TIMER, *arguments, status=125).stderr


@pytest.mark.statistical
def test_time_in_system_calls_goes_to_their_callers(pmcprof, build):
    truth, said = act(pmcprof, build, "system", 1000)
    if "user mode only" in said:
        pytest.skip("on this kernel timers sample user mode only")
    parts = ("long_calls", "short_calls", "compute")
    stacks = pmcprof.stacks()
    for part in parts:
        share = 100 * truth[part] / sum(truth[name] for name in parts)
        assert stacks.share(part) == pytest.approx(share, abs=3), stacks


@pytest.mark.statistical
def test_a_lower_rate_is_kept_and_a_higher_one_is_owned_up_to(pmcprof):
    pmcprof.record(*TIMER, "-F", 50, *SECOND_OF_TICKS)
    assert pmcprof.json()["events"][0]["samples"] == pytest.approx(50, abs=3)
    assert "instead of 5000" in pmcprof.record(*TIMER, "-F", 5000, "true").stderr


@pytest.mark.parametrize("name", ["calls", "signals", "signalfd", "timeout"])
def test_the_target_notices_nothing(unprivileged, build, name):
    if platform.machine() == "aarch64" and name in ("calls", "timeout"):
        pytest.skip("AArch64 cannot restart a call that an ignored signal interrupted")
    noticed, _ = act(unprivileged, build, name, 100 if name == "timeout" else 400)
    assert noticed.pop("rounds") > 0
    assert noticed == {"interrupted": 0, "short": 0, "foreign": 0}


@pytest.mark.statistical
def test_a_program_that_reads_sigurg_gets_only_its_own_and_is_sampled(unprivileged, build):
    noticed, said = act(unprivileged, build, "latch", 400)
    assert noticed["short"] == noticed["foreign"] == 0 and "signal blocked" not in said
    assert unprivileged.stacks().weight(lambda stack: "use_latch" in stack) > 300e6


@pytest.mark.statistical
def test_threads_that_block_every_signal_are_sampled(pmcprof, build):
    act(pmcprof, build, "blocked", 300)
    stacks = pmcprof.stacks()
    assert stacks.share("compute_thread", "compute") == pytest.approx(52, abs=6), stacks
    assert stacks.share("block_late", "compute") == pytest.approx(48, abs=6), stacks


@pytest.mark.statistical
@pytest.mark.parametrize("name, time, cause", [
    ("blocked-for-good", 300, "signal blocked"), ("sandboxed", 300, "seccomp filter"),
    ("bursts", 200, "between two timer ticks")])
def test_time_without_samples_is_named(pmcprof, build, name, time, cause):
    _, said = act(pmcprof, build, name, time)
    if name == "bursts" and "user mode only" in said:
        pytest.skip("on this kernel timers sample user mode only")
    report = " ".join(pmcprof.run("report").stdout.split())
    for text in (said, report):
        share = re.search(rf"([\d.]+)% of the CPU time [^%]*'sensitive'[^%]*{cause}", text)
        assert share and float(share[1]) > 75, text
        assert "raise -F" not in text


def test_a_program_of_another_word_size_runs_and_is_named(pmcprof, build):
    need_toolchain("-m32")
    assert "word size" in pmcprof.record(*TIMER, build("split.c", "-m32"), 100).stderr


def test_the_timers_of_exited_threads_are_deleted(pmcprof, build):
    timers_of(os.getpid())
    noticed, _ = act(pmcprof, build, "churn", 150)
    assert 1 <= noticed["foreign"] <= 5


@pytest.mark.statistical
def test_forks_and_execs_are_followed(pmcprof, build):
    script = f"{build('split.c')} 200 & {build('sensitive.c')} exec; wait"
    pmcprof.record(*TIMER, "sh", "-c", script)
    stacks = pmcprof.stacks()
    assert stacks.share("main", "just_compute", "compute") == pytest.approx(50, abs=6), stacks
    assert stacks.percent(lambda stack: stack[0] == "split") > 44


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -SEGV $$", 139)])
def test_the_exit_status_is_the_commands(pmcprof, script, status):
    pmcprof.record(*TIMER, "sh", "-c", f"ulimit -c 0; {script}", status=status)


def test_job_control_and_ctrl_c_work(pmcprof, build):
    with pmcprof.start("record", *TIMER, build("split.c"), 60000, process_group=0) as recorder:
        target = launched_by(recorder, "split")
        os.killpg(recorder.pid, signal.SIGSTOP)
        wait_until(lambda: status_field(target, "State") in "Tt")
        os.kill(target, signal.SIGCONT)
        # The tracer serves the target while the recorder is still suspended.
        switches = int(status_field(target, "voluntary_ctxt_switches"))
        wait_until(lambda: int(status_field(target, "voluntary_ctxt_switches")) > switches + 25)
        os.killpg(recorder.pid, signal.SIGCONT)
        os.killpg(recorder.pid, signal.SIGINT)
    assert recorder.returncode == 128 + signal.SIGINT
    assert pmcprof.stacks().share("main", "first", "heavy") > 75


def test_a_killed_recorder_leaves_the_target_running_and_clean(pmcprof, build):
    with pmcprof.start("record", *TIMER, build("split.c"), 60000) as recorder:
        target = launched_by(recorder, "split")
        try:
            wait_until(lambda: timers_of(target) == 1)
            recorder.kill()
            wait_until(lambda: status_field(target, "TracerPid") == "0")
            assert timers_of(target) == 0
            # It may be waiting for a page of its code. A target left stopped would stay so.
            wait_until(lambda: status_field(target, "State") == "R")
        finally:
            os.kill(target, signal.SIGKILL)


def test_a_killed_tracer_leaves_the_target_running_and_is_reported(pmcprof, build):
    with pmcprof.start("record", *TIMER, build("split.c"), 600) as recorder:
        target = launched_by(recorder, "split")
        wait_until(lambda: int(status_field(target, "voluntary_ctxt_switches")) > 25)
        os.kill(launched_by(recorder, "pmc-tracer"), signal.SIGKILL)
        said = recorder.stderr.read()
    assert recorder.returncode == 0 and "ended early" in said


def test_attaching_leaves_no_trace(pmcprof, build):
    need_root("to attach whatever Yama says")
    with pmcprof.spawn(build("sensitive.c"), "signalfd", 60000) as target:
        try:
            wait_until(lambda: int(status_field(target.pid, "SigBlk"), 16))
            mask = status_field(target.pid, "SigBlk")
            pmcprof.record(*TIMER, "-p", target.pid, "--duration", 0.5)
            assert pmcprof.stacks().share("main", "read_signals") > 90
            assert timers_of(target.pid) == 0 and status_field(target.pid, "TracerPid") == "0"
            assert status_field(target.pid, "SigBlk") == mask
        finally:
            target.kill()


def test_a_setuid_child_is_named_while_it_runs(unprivileged, stage):
    need_root("to make a setuid program")
    program = Path(shutil.copy(need("cat"), stage / "privileged"))
    program.chmod(0o4755)
    with unprivileged.start("record", *TIMER, "sh", "-c", f"{program}; true",
                            stdin=subprocess.PIPE) as recorder:
        assert "'privileged' runs without its setuid" in recorder.stderr.readline()
        recorder.communicate()


def test_leak_sanitizer_is_warned_of_and_the_remedy_works(pmcprof, build):
    program = build("split.c", "-fsanitize=address")
    said = pmcprof.record(*TIMER, "env", "LSAN_OPTIONS=detect_leaks=0", program, 4).stderr
    assert "LeakSanitizer" in said and "LSAN_OPTIONS=detect_leaks=0" in said


def test_the_doctor_tries_timers(unprivileged, build):
    with unprivileged.spawn(build("contained.c"), unprivileged.binary, "doctor", text=True,
                            stdout=subprocess.PIPE) as doctor:
        printed = doctor.stdout.read()
    assert re.search(r"^failed +access", printed, re.M)
    assert re.search(r"^ok +timer-sampling", printed, re.M) and "work with timers" in printed


def test_top_samples_with_timers(pmcprof, build):
    assert "heavy" in pmcprof.run("top", *TIMER, build("split.c"), 300).stdout
