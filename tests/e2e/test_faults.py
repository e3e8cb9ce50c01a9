"""A recording survives a killed recorder, a failing disk, a rival and overload."""

import fcntl
import json
import os
import resource
import signal
import stat
import subprocess
import time
from contextlib import contextmanager

import pytest

from harness import need_namespaces, need_root, wait_until


def first_event(pmcprof, *arguments):
    """None while the recording has no samples to report."""
    result = pmcprof.run("report", "--format", "json", *arguments, status=None)
    return json.loads(result.stdout)["events"][0] if result.returncode == 0 else None


def cpu_seconds(pid):
    return int(open(f"/proc/{pid}/schedstat").read().split()[0]) / 1e9


@contextmanager
def busy_recording(pmcprof, build, *options):
    """Yields the recorder and its target's pid; the target runs until it is killed here."""
    recorder = pmcprof.start("record", "-e", "cpu-clock", *options, "sh", "-c",
                             f"echo $$; exec {build('split.c')} 600000 >/dev/null 2>&1")
    target = int(recorder.stdout.readline())
    try:
        yield recorder, target
    finally:
        os.kill(target, signal.SIGKILL)
        recorder.communicate()


@pytest.mark.statistical
def test_a_killed_recorder_leaves_all_but_the_last_second(anyone, build):
    with busy_recording(anyone, build) as (recorder, target):
        wait_until(lambda: cpu_seconds(target) > 0.6)
        safe = cpu_seconds(target)
        time.sleep(1.2)
        recorder.kill()
        recorder.wait()
        at_kill = cpu_seconds(target)
        wait_until(lambda: cpu_seconds(target) > at_kill + 0.05)

    result = anyone.run("report", "--format", "json")
    report = json.loads(result.stdout)
    assert not report["complete"] and "cut short" in result.stderr
    assert report["events"][0]["total"] > 0.9 * safe * 1e9
    assert anyone.stacks().share("main", "first", "heavy") > 95


def test_a_recorder_killed_during_its_start_leaves_no_stopped_target(pmcprof, work):
    for delay in range(0, 40, 2):
        recorder = pmcprof.start("record", "-e", "cpu-clock", "true")
        time.sleep(delay / 2000)
        recorder.kill()
        # The target shares the pipes, so this returns only once it has gone too.
        recorder.communicate(timeout=30)
    pmcprof.record("true")
    assert pmcprof.json()["complete"]
    assert not list(work.glob("*-new"))


@pytest.mark.statistical
def test_a_growing_recording_can_be_reported_and_not_taken_over(anyone, build):
    with busy_recording(anyone, build):
        anyone.await_frame("heavy")
        assert "still being written" in anyone.run("report", "--format", "folded").stderr
        assert "another pmcprof" in anyone.record("true", status=125).stderr
    assert anyone.json()["complete"]
    assert anyone.stacks().share("heavy") > 90


def test_recorders_that_start_together_leave_whole_files(pmcprof, build, work):
    recorders = [pmcprof.start("record", "-e", "cpu-clock", build("split.c"), 100)
                 for _ in range(4)]
    for recorder in recorders:
        errors = recorder.communicate()[1]
        assert recorder.returncode == 0 or "another pmcprof" in errors
    assert {path.name for path in work.iterdir()} - {"pmcprof.data.old"} == {"pmcprof.data"}
    for path in work.iterdir():
        assert pmcprof.json("-i", path)["complete"]


def test_the_previous_recording_is_kept_and_both_are_private(anyone, work):
    anyone.record("true", umask=0)
    first = (work / "pmcprof.data").read_bytes()
    anyone.record("false", status=1, umask=0)
    assert (work / "pmcprof.data.old").read_bytes() == first
    assert [stat.S_IMODE(path.stat().st_mode) for path in work.iterdir()] == [0o600] * 2


def test_a_link_as_output_is_not_followed(pmcprof, work):
    (work / "precious").write_text("keep")
    (work / "pmcprof.data").symlink_to("precious")
    pmcprof.record("true")
    assert (work / "precious").read_text() == "keep"
    assert pmcprof.json()["complete"]


def check_write_failure(pmcprof, process, words, *inputs):
    stdout, stderr = process.communicate()
    assert process.returncode == 125 and words in stderr
    assert stdout == "finished\n"
    report = pmcprof.json(*inputs)
    assert not report["complete"]
    assert report["events"][0]["functions"][0]["name"] == "heavy"


def slow_job(build):
    """Runs for three flushes or more, however busy the machine is."""
    return f"for i in 1 2 3 4 5 6; do {build('split.c')} 50; sleep 0.25; done; echo finished"


def test_a_file_size_limit(anyone, build):
    anyone.record("-e", "cpu-clock:u", "-F", 5000, "--no-inline", "sh", "-c", slow_job(build))
    size = (anyone.directory / "pmcprof.data").stat().st_size * 3 // 4
    process = anyone.start(
        "record", "-e", "cpu-clock:u", "-F", 5000, "sh", "-c", slow_job(build),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
    check_write_failure(anyone, process, "ulimit -f")


def test_a_full_disk(pmcprof, build, work):
    need_root("to mount a small disk")
    need_namespaces("--mount")
    (work / "disk").mkdir()
    process = pmcprof.spawn(
        "unshare", "-m", "sh", "-c",
        'mount -t tmpfs -o size=16k none disk; "$@"; status=$?; cp disk/full .; exit $status', "-",
        pmcprof.binary, "record", "-e", "cpu-clock:u", "-F", 20000, "--call-graph", "fp", "-o",
        "disk/full", "sh", "-c", slow_job(build),
        stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    check_write_failure(pmcprof, process, "free some space", "-i", "full")


def test_a_device_that_takes_nothing_keeps_the_command_from_running(pmcprof, work):
    result = pmcprof.record("-o", "/dev/full", "touch", "ran", status=125)
    assert "No space left" in result.stderr
    assert not (work / "ran").exists()


def test_a_closed_pipe(pmcprof, build):
    recorder = pmcprof.start("record", "-e", "cpu-clock", "-o", "-", "sh", "-c",
                             f"read line; exec {build('split.c')} 100", stdin=subprocess.PIPE,
                             encoding=None)
    assert recorder.stdout.read(8) == b"PMCPROF\n"
    recorder.stdout.close()
    recorder.stdin.close()
    assert b"Broken pipe" in recorder.stderr.read()
    assert recorder.wait() == 125
    recorder.stderr.close()


def step(process, expected):
    assert process.stdout.readline() == expected + "\n"


def proceed(process):
    process.stdin.write("\n")
    process.stdin.flush()


def run_storm_while_stopped(pmcprof, build, options, *storm):
    recorder = pmcprof.start("record", *options, build("storm.c"), *storm, stdin=subprocess.PIPE)
    step(recorder, "ready")
    recorder.send_signal(signal.SIGSTOP)
    os.waitpid(recorder.pid, os.WUNTRACED)
    proceed(recorder)
    step(recorder, "done")
    recorder.send_signal(signal.SIGCONT)
    summary = recorder.communicate("\n")[1]
    assert recorder.returncode == 0, summary
    return summary


def check_faults_add_up(event, at_least):
    """At period 1, every fault that the counter saw is either a sample or counted as lost."""
    counted = event["total"] / event["coverage"]
    assert event["lost"] > 0
    assert event["samples"] + event["lost"] == pytest.approx(counted, rel=0.002)
    assert at_least <= event["samples"] + event["lost"] < at_least + 1000


@pytest.mark.threads
def test_a_stopped_recorder_counts_what_it_lost(anyone, build):
    summary = run_storm_while_stopped(anyone, build, ["-e", "page-faults", "-c", 1, "-m", 64],
                                      "faults", 3000)
    event = anyone.json()["events"][0]
    check_faults_add_up(event, 3000)
    assert f"{event['lost']} lost" in summary


@pytest.mark.statistical
@pytest.mark.threads
def test_mappings_are_recovered_after_a_loss(anyone, build):
    summary = run_storm_while_stopped(anyone, build, ["-e", "cpu-clock"], "maps", 40000)
    assert "read again from /proc" in summary
    stacks = anyone.stacks("--by", "module", "--focus", "use_library")
    assert stacks.share("libm.so.6") > 60, stacks
    assert anyone.stacks().share("[unknown]") == 0


@pytest.mark.statistical
def test_code_that_moves_unannounced_is_found(pmcprof, build):
    pmcprof.record(build("moved_code.c"))
    stacks = pmcprof.stacks()
    assert stacks.share("main", "moved_work") > 90, stacks
    assert stacks.share("[unknown]") == 0


def anonymous_megabytes(pid):
    status = dict(line.split(":") for line in open(f"/proc/{pid}/status"))
    return int(status["RssAnon"].split()[0]) / 1024


@pytest.mark.unsanitized
def test_a_stalled_disk_drops_counted_samples_within_the_memory_cap(pmcprof, build, work):
    os.mkfifo(work / "slow")
    recorder = pmcprof.start("record", "-e", "page-faults", "-c", 1, "-o", "slow",
                             build("storm.c"), "faults", 400000, stdin=subprocess.PIPE)
    with open(work / "slow", "rb") as slow:
        step(recorder, "ready")
        proceed(recorder)
        step(recorder, "done")
        assert anonymous_megabytes(recorder.pid) < 64
        proceed(recorder)
        (work / "pmcprof.data").write_bytes(slow.read())
    recorder.communicate()
    assert recorder.returncode == 0
    check_faults_add_up(first_event(pmcprof), 400000)


@pytest.mark.statistical
@pytest.mark.threads
def test_a_hundred_kilohertz(anyone, build):
    result = anyone.record("-F", 100000, build("split.c"), 200)
    event = first_event(anyone)
    assert event["functions"][0]["name"] == "heavy"
    assert event["coverage"] > 0.8 or "warning: cpu-clock" in result.stderr


@pytest.mark.threads
@pytest.mark.parametrize("kind", ["forks", "threads"])
def test_a_storm_of_tasks(anyone, build, kind):
    anyone.record("-F", 20000, build("storm.c"), kind, 1500)
    stacks = anyone.stacks()
    assert {stack[0] for stack in stacks.weights} == {"storm"}
    assert stacks.weight(lambda stack: "[unknown]" in stack) < 0.01 * stacks.total, stacks


@pytest.mark.statistical
def test_reused_pids(pmcprof, build):
    need_root("to make a pid namespace")
    unshare = need_namespaces("--pid", "--fork", "--mount-proc")
    if subprocess.run([*unshare, "test", "-w", "/proc/sys/kernel/ns_last_pid"]).returncode:
        pytest.skip("the kernel has no writable ns_last_pid")
    script = "".join(f"echo 99 >/proc/sys/kernel/ns_last_pid; {program} & echo $!; wait; "
                     for program in (f"{build('split.c', '-no-pie')} 200",
                                     build("callback.c", "-no-pie")))
    process = pmcprof.spawn(*unshare, pmcprof.binary, "record", "-e", "cpu-clock", "sh", "-c",
                            script, stdout=subprocess.PIPE, text=True)
    # A thread of the recorder may take 100 first.
    first, second = process.communicate()[0].split()
    assert first == second
    stacks = pmcprof.stacks("--pid", first)
    for name, function, share in ("split", "heavy", 18.75), ("callback", "compare", 56.25):
        found = stacks.percent(lambda stack: stack[0] == name and function in stack)
        assert found == pytest.approx(share, abs=3), stacks


@pytest.mark.parametrize("ending", ["signal", "duration"])
def test_a_stalled_reader_cannot_keep_the_recorder_from_ending(pmcprof, build, ending):
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    limit = ["--duration", 0.5] if ending == "duration" else []
    recorder = pmcprof.start("record", "-o", "-", *limit, "sh", "-c",
                             f"echo started; exec {build('split.c')} 60000", stdout=writer)
    try:
        while recorder.stderr.readline() not in ("started\n", ""):
            pass
        if ending == "signal":
            recorder.terminate()
        assert recorder.wait(30) == 125
        assert "its reader takes no more" in recorder.stderr.read()
    finally:
        os.close(reader)
        os.close(writer)
        recorder.communicate()
