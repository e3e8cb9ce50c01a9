"""stat on a launched command."""

import json
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from counting import limit, stat
from harness import need, need_namespaces, need_root, need_success, wait_until


def test_the_default_table(anyone, build):
    result = anyone.run("stat", "--", build("split.c"), 40)
    assert result.stdout == ""
    for part in "task-clock", "CPUs used", "page-faults", "cycles", "elapsed":
        assert part in result.stderr


def test_cpu_time_is_the_true_one(anyone, build):
    counter, = stat(anyone, "-e", "TASK-CLOCK", "--", "sh", "-c", f"{build('split.c')} 100; true")
    assert (counter["event"], counter["cpu"], counter["status"]) == ("TASK-CLOCK", None, "counted")
    # The workload goes by the scheduler's clock, which parts from this one at each preemption.
    assert counter["value"] == counter["raw"] >= 95e6
    assert 0 < counter["ratio"] <= 1.05 and counter["ratio_unit"] == "CPUs used"


def test_every_counter_has_a_value_above_0_or_a_reason(anyone):
    events = "cycles,major-faults,context-switches,{faults,minor-faults},r11,sched:sched_switch"
    counters = stat(anyone, "-e", events, "-e", "alignment-faults", "--", "true")
    assert len(counters) == 8
    for counter in counters:
        assert counter["value"] or counter["reason"]
        has_value = counter["status"] in ("counted", "scaled", "idle")
        assert has_value == (counter["value"] is not None)
    assert counters[3]["value"] > 10
    assert counters[3]["time_running"] == pytest.approx(counters[4]["time_running"], rel=0.1)


def test_hardware_counts_or_the_reason(pmcprof, build):
    cycles, instructions, _ = stat(pmcprof, "-e", "{cycles,instructions},faults",
                                   build("split.c"), 20)
    if cycles["value"] is None:
        assert "PMU" in cycles["reason"] or "perf_event_paranoid" in cycles["reason"]
    else:
        ratio = instructions["value"] / cycles["value"]
        assert instructions["ratio"] == pytest.approx(ratio, rel=1e-4)


def test_each_thread_of_a_command(anyone, build):
    result = json.loads(anyone.run("stat", "--json", "-e", "page-faults", "--per-thread",
                                   build("herd.c"), "launch", 3, 1000).stderr)
    if (int(os.uname().release.split(".")[0]) < 7
            and any("in no thread's counts" in notice for notice in result["notices"])):
        pytest.skip("this kernel does not report a thread's counts as it exits")
    thousands = {each["thread"]: round(each["value"] / 1000) for each in result["counters"]}
    assert thousands == {"herd": 0, "worker1": 1, "worker2": 2, "worker3": 3}


def test_each_cpu_of_a_command(anyone, build):
    cpu = max(os.sched_getaffinity(0))
    counters = stat(anyone, "-e", "page-faults", "--per-cpu", build("herd.c"), "launch", 1, 1000,
                    preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    assert len(counters) == os.cpu_count()
    for counter in counters:
        expected = (1, "counted") if counter["cpu"] == cpu else (0, "idle")
        assert (round(counter["value"] / 1000), counter["status"]) == expected


def test_intervals_add_up_to_the_whole(pmcprof, build):
    herd = f"{build('herd.c')} launch 1 5000"
    out = pmcprof.directory / "out.json"
    with pmcprof.start("stat", "--json", "-o", out, "-I", 20, "-e", "page-faults", "--",
                       "sh", "-c", f"{herd}; read pause; {herd}", stdin=subprocess.PIPE) as process:
        wait_until(lambda: out.exists() and out.read_text().count("\n") >= 3)
        process.communicate("\n")
    assert process.returncode == 0
    lines = [json.loads(line) for line in out.read_text().splitlines()]
    assert len(lines) > 3
    assert sum(line["counters"][0]["value"] for line in lines) // 1000 == 10
    assert abs(sum(line["elapsed"] for line in lines) / 1e9 - lines[-1]["time"]) < 1e-5


def test_repeated_runs_give_mean_and_spread(pmcprof, build):
    script = f"echo >> runs; exec {build('herd.c')} launch 1 $(wc -l < runs)0000"
    counter, = stat(pmcprof, "-r", 3, "-e", "page-faults", "--", "sh", "-c", script)
    thousands = [round(counter[key] / 1000) for key in ("min", "value", "max", "stddev")]
    assert thousands == [10, 20, 30, 10]


def test_delay_leaves_out_the_start(pmcprof):
    counter, = stat(pmcprof, "-e", "page-faults", "--delay", 100, "--", "true")
    assert (counter["value"], counter["status"]) == (0, "idle")
    assert "had not started" in counter["reason"]


def test_delay_and_duration_frame_the_count(pmcprof, build):
    result = json.loads(pmcprof.run("stat", "--json", "-e", "task-clock", "--delay", 0.1,
                                    "--duration", 0.4, build("split.c"), 200000).stderr)
    assert 0 < result["counters"][0]["value"] <= result["elapsed"] * 1.05


@pytest.mark.parametrize("command, status", [
    (["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -9 $$"], 137),
    (["no-such-program"], 127), (["/etc/passwd"], 126)])
def test_the_status_is_the_commands(anyone, command, status):
    anyone.run("stat", "--", *command, status=status)


def test_every_run_gets_our_own_environment(pmcprof):
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        limit(resource.RLIMIT_NOFILE, 100, 1000)["preexec_fn"]()

    probe = ["grep", "-hE", "^Sig(Ign|Blk)|open files", "/proc/self/status", "/proc/self/limits"]
    alone = subprocess.run(probe, preexec_fn=prepare, capture_output=True, text=True).stdout
    assert pmcprof.run("stat", "-r", 2, "--", *probe, preexec_fn=prepare).stdout == 2 * alone


def foreign_copy(name, work):
    """A copy of a program that belongs to another user."""
    need_root("to make a setuid program")
    if (os.statvfs(work).f_flag & os.ST_NOSUID
            or "NoNewPrivs:\t1" in Path("/proc/self/status").read_text()
            or Path("/proc/sys/fs/suid_dumpable").read_text() == "1\n"):
        pytest.skip("setuid programs do not lose their counters here")
    program = shutil.copy(need(name), work / name)
    os.chown(program, 12345, 12345)
    return program


def test_a_command_that_would_shed_its_counters_is_refused(unprivileged, work):
    program = foreign_copy("true", work)
    for mode, cause in (0o4755, "is setuid"), (0o2755, "is setgid"), (0o711, "is not readable"):
        os.chmod(program, mode)
        counter, = stat(unprivileged, "-e", "task-clock", program, status=125)
        assert counter["status"] == "denied" and cause in counter["reason"]
        assert cause in unprivileged.record(program, status=125).stderr


def test_a_setuid_program_under_the_command_is_named(unprivileged, work):
    os.chmod(foreign_copy("sleep", work), 0o4755)
    os.chmod(foreign_copy("cat", work), 0o4755)
    result = unprivileged.run("stat", "--json", "-e", "task-clock", "env", "./sleep", 0)
    notice, = json.loads(result.stderr)["notices"]
    assert notice.startswith("sleep (pid") and "is setuid" in notice
    assert "is setuid" not in unprivileged.run("stat", "env", "sleep", 0).stderr

    if not Path(f"/proc/self/task/{os.getpid()}/children").exists():
        pytest.skip("this kernel does not list a thread's children")
    # The child says when it runs, and lives on until the recording has ended.
    with unprivileged.start("record", "-e", "cpu-clock", "sh", "-c", "./cat; true",
                            stdin=subprocess.PIPE) as recorder:
        print("running", file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGINT)
        assert any("cat (pid" in line for line in recorder.stderr)
        recorder.communicate()
    assert any("cat (pid" in warning for warning in unprivileged.json()["warnings"])


def test_a_tracepoint_counts_exactly(pmcprof, build):
    need_root("to mount tracefs in a namespace of its own")
    mounted = [*need_namespaces("--mount"), "sh", "-c",
               'mountpoint -q $0 || mount -t tracefs nodev $0; "$@"', "/sys/kernel/tracing"]
    need_success([*mounted, "ls", "/sys/kernel/tracing/events/syscalls"], "No such file",
                 "this kernel offers no system-call tracepoints")
    result = subprocess.run([*mounted, pmcprof.binary, "stat", "--json",
                             "-e", "syscalls:SYS_ENTER_WRITE",
                             "dd", "if=/dev/zero", "of=/dev/null", "count=321", "status=none"],
                            capture_output=True, check=True)
    assert json.loads(result.stderr)["counters"][0]["value"] == 321


@pytest.mark.parametrize("arguments, message", [
    ([], "nothing to measure"),
    (["-e", "page-fualts", "true"], "did you mean 'page-faults'"),
    (["-p", "1,x"], "not 'x'"),
    (["-a", "-p", "1"], "choose one kind"),
    (["-C", "8000"], "CPU 8000 is offline or does not exist"),
    (["-C", "0-"], "not a list of CPUs"),
    (["-r", "2", "-I", "10", "true"], "choose one of them"),
    (["--duration", "0", "true"], "above 0"),
    (["-o", "missing/out", "true"], "cannot write missing/out"),
    (["-e", "cs:u", "true"], "would read 0"),
])
def test_a_mistake_gets_one_line(pmcprof, arguments, message):
    line, = pmcprof.run("stat", *arguments, status=125).stderr.splitlines()
    assert message in line


def test_a_failed_start_leaves_earlier_results(pmcprof):
    earlier = pmcprof.directory / "out"
    earlier.write_text("earlier")
    pmcprof.run("stat", "-o", "out", "no-such-program", status=127)
    assert earlier.read_text() == "earlier"
