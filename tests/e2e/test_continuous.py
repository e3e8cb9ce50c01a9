"""Leaving `record` running: rotation, the flight recorder, pauses, marks and control."""

import json
import os
import re
import signal
import stat
import subprocess
import time

import pytest

from harness import need_namespaces, need_root, paranoid_level, wait_until

MS = 1e6
CLOCK = ("-e", "cpu-clock")


@pytest.fixture
def phases(build):
    """phases(STEP...) gives the arguments that run these steps under --control."""
    return lambda *steps: ("--control", "fifo:ctl,ack", "--", build("phases.c", "-g"), "ctl", "ack",
                           *steps)


def series(work, name="out"):
    return sorted(path.name for path in work.glob(f"{name}.*"))


def time_in(stacks, function):
    return stacks.weight(lambda stack: function in stack)


def functions_in(pmcprof, *arguments):
    stacks = pmcprof.stacks(*arguments)
    return {name for name in ("early", "middle", "late") if time_in(stacks, name)}


def report_of(pmcprof, name):
    """The JSON report, or None for a file without samples."""
    result = pmcprof.run("report", "-i", name, "--format", "json", status=None)
    return json.loads(result.stdout) if result.stdout else None


def need_off_cpu():
    if os.geteuid() != 0 and paranoid_level() > 1:
        pytest.skip("off-cpu needs root, or perf_event_paranoid at most 1")


def test_rotation_neither_loses_nor_repeats_a_sample(anyone, build, work):
    program = work / "program"
    program.write_bytes(build("phases.c", "-g").read_bytes())
    program.chmod(0o755)
    anyone.record("-e", "page-faults", "-c", 1, "--call-graph", "dwarf,512", "-m", "4M",
                  "-o", "out", "--switch-output", "100ms", program, "", "", "touch")
    program.unlink()

    names = series(work)
    assert len(names) >= 2 and sorted(os.listdir(work)) == names
    assert all(re.fullmatch(r"out\.\d{8}-\d{6}-\d{3}", name) for name in names)
    assert {stat.S_IMODE((work / name).stat().st_mode) for name in names} == {0o600}
    faults = lost = 0
    for name in names:
        report = report_of(anyone, name)
        assert report["complete"]
        lost += report["events"][0]["lost"]
        if report["events"][0]["samples"]:
            lines = anyone.json("-i", name, "--by", "line")["events"][0]["functions"]
            touched = [line for line in lines if line["name"].startswith("touch ")]
            assert all(line["file"].endswith("phases.c") for line in touched)
            faults += sum(line["self"] for line in touched)
    assert 20000 - lost <= faults <= 20000


def test_a_snapshot_is_answered_when_its_file_is_there(pmcprof, phases, work):
    result = pmcprof.record(*CLOCK, "-o", "out", "--switch-output", "signal", "-F", 10**9,
                            *phases("early", "snapshot", "middle", "snapshot", "late"))
    assert result.stdout == "ack\nack\n" and "report -i 'out.*'" in result.stderr
    assert functions_in(pmcprof, "-i", "out.*") == {"early", "middle", "late"}
    assert [functions_in(pmcprof, "-i", name) for name in series(work)] == [
        {"early"}, {"middle"}, {"late"}]
    for name in series(work):
        assert "the kernel's limit" in " ".join(report_of(pmcprof, name)["warnings"])


def test_no_file_is_begun_for_the_last_moment_of_the_duration(pmcprof, work):
    pmcprof.record(*CLOCK, "--no-inline", "-o", "out", "--switch-output", "300ms", "--duration",
                   "340ms", "sleep", 60)
    [name] = series(work)
    assert report_of(pmcprof, name)["recording"]["duration"] > 0.33


def test_a_series_is_not_judged_by_its_last_file(pmcprof, phases):
    said = pmcprof.record(*CLOCK, "-o", "out", "--switch-output", "signal",
                          *phases("early", "disable", "snapshot")).stderr
    assert "no samples" not in said and "report -i 'out.*'" in said, said


def test_rotation_by_size(pmcprof, build, work):
    pmcprof.record(*CLOCK, "-o", "out", "--switch-output", "1K", build("split.c"), 900)
    assert len(series(work)) >= 2
    assert (work / series(work)[0]).stat().st_size >= 1024


@pytest.mark.statistical
def test_a_wait_is_shared_between_the_files_that_it_spans(pmcprof, phases, work):
    need_off_cpu()
    pmcprof.record(*CLOCK, "--off-cpu", "-o", "out", "--switch-output", "150ms", *phases("nap"))
    parts = [time_in(pmcprof.stacks("-i", name, "-e", "off-cpu"), "nap") for name in series(work)
             if report_of(pmcprof, name)["events"][1]["samples"]]
    assert len([part for part in parts if part]) >= 2
    durations = [report_of(pmcprof, name)["recording"]["duration"] for name in series(work)]
    assert 399 * MS < sum(parts) <= 1e9 * sum(durations)


@pytest.mark.parametrize("limit, kept", [(("--switch-max-files", 2), 2),
                                         (("--switch-max-size", "10"), 1)])
def test_retention_deletes_only_this_series(pmcprof, phases, work, limit, kept):
    pmcprof.record("-o", "model", "true")
    recording = (work / "model").read_bytes()
    others = {"out.notes": recording, "out.20200101-000000-001": b"not a recording",
              "out.20200101-000000-002.keep": recording, "out2.20200101-000000-003": recording}
    for name, contents in {**others, "out.20200101-000000-000": recording}.items():
        (work / name).write_bytes(contents)
    (work / "out.20200101-000000-004").symlink_to("model")

    pmcprof.record("-o", "out", "--switch-output", "signal", *limit,
                   *phases("snapshot", "snapshot", "late"))
    ours = [name for name in series(work) if re.match(r"out\.(?!2020|notes)", name)]
    assert len(ours) == kept and functions_in(pmcprof, "-i", ours[-1]) == {"late"}
    assert set(os.listdir(work)) == {*ours, *others, "model", "out.20200101-000000-004"}


def test_a_killed_recorders_file_joins_the_series_at_the_next_start(pmcprof, build, work):
    options = (*CLOCK, "-o", "out", "--switch-output", "1h")
    with pmcprof.spawn(build("split.c"), 60000) as target:
        try:
            recorder = pmcprof.start("record", *options, "-p", target.pid)
            wait_until(lambda: any(report_of(pmcprof, path) for path in work.glob("out-*")))
            assert "another pmcprof" in pmcprof.record(*options, "true", status=125).stderr
            recorder.kill()
            recorder.communicate()
        finally:
            target.kill()
    assert series(work) == []

    pmcprof.record(*options, "true")
    assert sorted(os.listdir(work)) == series(work)
    assert [report_of(pmcprof, name)["complete"] for name in series(work)] == [False, True]


def test_a_full_disk_is_reported_and_recovered_from(pmcprof, build, work):
    need_root("to mount a small file system")
    (work / "disk").mkdir()
    script = f"""
        mount -t tmpfs -o size=512k tmpfs disk || exit
        {pmcprof.binary} record -e cpu-clock -o disk/out --switch-output 200ms --no-inline \\
            {build('split.c')} 60000 2> log &
        await() {{ for i in $(seq 600); do grep -q "$1" log && return; sleep 0.05; done; }}
        await wrote
        until grep -q "dropped and counted" log; do cat /dev/zero >> disk/hog; sleep 0.05; done
        rm disk/hog
        await resumed
        kill $!; wait; cp disk/* ."""
    subprocess.run([*need_namespaces("--mount"), "sh", "-c", script], cwd=work, check=True,
                   stderr=subprocess.DEVNULL, timeout=120)
    log = (work / "log").read_text()
    assert "No space left" in log and int(re.search(r"(\d+) samples were dropped", log)[1]) > 0
    reports = [report_of(pmcprof, name) for name in series(work)]
    assert all(reports) and reports[-1]["complete"] and not list(work.glob("out-*"))
    assert any("writing resumed" in text for report in reports for text in report["warnings"])


@pytest.mark.statistical
def test_the_flight_recorder_writes_on_request_and_after_a_crash(anyone, phases, work):
    steps = ("early", "nap", "nap", "mark calm", "middle", "snapshot", "nap", "nap", "late",
             "crash")
    anyone.record(*CLOCK, "-o", "out", "--last", "700ms", *phases(*steps), status=137)
    [snapshot] = series(work)
    assert sorted(os.listdir(work)) == ["out", snapshot]

    for name, function in (snapshot, "middle"), ("out", "late"):
        report = anyone.json("-i", name, "--by", "line")
        assert report["complete"] and report["recording"]["duration"] == pytest.approx(0.7)
        assert report["events"][0]["functions"][0]["file"].endswith("workload.h")
        assert 0.8 < report["events"][0]["coverage"] < 1.1
        assert functions_in(anyone, "-i", name) == {function}
        assert time_in(anyone.stacks("-i", name), function) == pytest.approx(100 * MS, rel=0.15)
    assert functions_in(anyone, "-i", snapshot, "--time", "calm") == {"middle"}
    assert "marks" not in anyone.json("-i", "out")["recording"]


@pytest.mark.statistical
def test_the_flight_recorder_joins_its_parts(pmcprof, phases):
    need_off_cpu()
    pmcprof.record(*CLOCK, "--off-cpu", "--last", "1m",
                   *phases("early", "snapshot", "mark here", "nap", "snapshot", "late"))
    assert functions_in(pmcprof, "--time", ",here") == {"early"}
    assert functions_in(pmcprof, "--time", "here,") == {"late"}
    assert 0.9 < pmcprof.json()["events"][0]["coverage"] < 1.1
    wall_clock = pmcprof.stacks("-e", "wall-clock").total / 1e9
    assert wall_clock == pytest.approx(pmcprof.json()["recording"]["duration"], rel=0.05)


@pytest.mark.statistical
@pytest.mark.parametrize("options", [("--paused",), ("--paused", "--sampler", "timer"), ()],
                         ids=["paused", "timer", "running"])
def test_only_the_enabled_phase_is_sampled(anyone, phases, options):
    steps = ("disable", "early", "nap", "enable", *["middle"] * 3, "disable", "late")
    result = anyone.record(*CLOCK, *options, *phases(*steps))
    assert result.stdout == "ack\n" * 3 and "asleep" not in result.stderr
    assert functions_in(anyone) == {"middle"}
    report = anyone.json()
    sampled = report["recording"]["duration"] - report["recording"]["paused"]
    assert 240 * MS < time_in(anyone.stacks(), "middle") < 1e9 * sampled + 10 * MS
    assert report["events"][0]["coverage"] > 0.8
    assert 0.6 <= report["recording"]["paused"] <= report["recording"]["duration"] - 0.1


def test_programs_that_start_during_a_pause_have_their_names(pmcprof, build):
    script = f"echo disable > ctl; read a < ack; {build('phases.c', '-g')} ctl ack enable middle"
    pmcprof.record(*CLOCK, "--control", "fifo:ctl,ack", "sh", "-c", script)
    assert pmcprof.stacks().share("main", "middle") > 80


def test_a_pause_is_not_waiting(pmcprof, phases):
    need_off_cpu()
    pmcprof.record(*CLOCK, "--off-cpu", *phases("disable", "nap", "enable", "middle"))
    recording = pmcprof.json()["recording"]
    assert pmcprof.stacks("-e", "wall-clock").total / 1e9 <= (
        recording["duration"] - recording["paused"] + 0.005)


def test_a_recording_that_was_never_enabled_says_so(pmcprof):
    warnings = pmcprof.record("--paused", "true").stderr
    assert "paused throughout" in warnings and "raise -F" not in warnings


def test_signals_toggle_and_snapshot(pmcprof, build, work):
    with pmcprof.spawn(build("split.c"), 60000) as target:
        try:
            recorder = pmcprof.start("record", *CLOCK, "-o", "out", "--paused", "--switch-output",
                                     "signal", "-p", target.pid)
            wait_until(lambda: "Ctrl-C" in recorder.stderr.readline())
            for number, words in [(signal.SIGUSR2, ": 0 samples"), (signal.SIGUSR1, "is on"),
                                  (signal.SIGUSR2, "wrote"), (signal.SIGUSR1, "is paused")]:
                time.sleep(0.2)
                recorder.send_signal(number)
                assert words in recorder.stderr.readline()
            recorder.terminate()
            recorder.communicate()
        finally:
            target.kill()
    assert recorder.returncode == 0 and len(series(work)) == 3
    assert pmcprof.stacks("-i", series(work)[1]).share("main", "first") > 90


def test_marks_narrow_a_report(pmcprof, phases):
    pmcprof.record(*CLOCK, *phases("early", "mark warm up <é>", "middle", "mark done", "late"))
    marks = pmcprof.json()["recording"]["marks"]
    assert [mark["text"] for mark in marks] == ["warm up <é>", "done"]
    for span, functions in [("warm up <é>,done", {"middle"}), ("warm up <é>", {"middle"}),
                            ("done", {"late"}), (",done", {"early", "middle"}),
                            (f"{marks[0]['time']},done", {"middle"})]:
        assert functions_in(pmcprof, "--time", span) == functions
    assert "'warm up <é>', 'done'" in pmcprof.run("report", "--time", "dine,", status=1).stderr
    assert "empty" in pmcprof.run("report", "--time", "done,warm up <é>", status=1).stderr

    pmcprof.run("report", "--time", "done,", "-o", "part.pmcprof")
    assert functions_in(pmcprof, "-i", "part.pmcprof") == {"late"}
    assert pmcprof.json("-i", "part.pmcprof")["recording"]["marks"] == marks


def test_bad_commands_are_refused_and_stop_ends_the_command(pmcprof, phases, work):
    result = pmcprof.record(*CLOCK, *phases("begin", "mark", "mark " + "x" * 5000, "snapshot",
                                            "ping", "early", "stop", *["nap"] * 500))
    assert result.stdout.split()[:5] == ["error"] * 4 + ["ack"]
    assert "'begin' is no control command" in result.stderr
    assert functions_in(pmcprof) == {"early"} and os.listdir(work) == ["pmcprof.data"]


def test_control_through_descriptors_without_newlines(pmcprof):
    (commands, send), (receive, answers) = os.pipe(), os.pipe()
    recorder = pmcprof.start("record", "--control", f"fd:{commands},{answers}", "sleep", 60,
                             pass_fds=(commands, answers))
    for command in b"disable", b"stop\0":
        os.write(send, command)
        assert os.read(receive, 100) == b"ack\n"
    assert pmcprof.json()["complete"]
    recorder.communicate()
    assert recorder.returncode == 0
    for fd in commands, send, receive, answers:
        os.close(fd)


@pytest.mark.parametrize("arguments, words", [
    ("--switch-output often", "a time such as"),
    ("--switch-output 1ms", "at least 100ms"),
    ("--switch-output 1s -o -", "file's name"),
    ("--switch-output 1s -o nowhere/out", "create it"),
    ("--switch-output 1s --report a.svg", "writes many"),
    ("--switch-max-files 3", "add --switch-output"),
    ("--last 1s --switch-output 1s", "only one"),
    ("--last 1s -o /dev/null", "file's name"),
    ("--control ctl", "takes fifo:CTL"),
    ("--control fifo:a,a", "two different"),
    ("--control fifo:.", "not a FIFO"),
    ("--control fd:77", "not an open descriptor"),
])
def test_bad_usage_leaves_nothing_behind(pmcprof, work, arguments, words):
    assert words in pmcprof.record(*arguments.split(), "touch", "ran", status=125).stderr
    assert os.listdir(work) == []


def test_a_failed_start_leaves_no_file(pmcprof, work):
    pmcprof.record("--switch-output", "1s", "--control", "fifo:ctl", "./absent", status=127)
    assert os.listdir(work) == []


def test_programs_keep_their_own_names_after_dead_ones_are_let_go(pmcprof, build, work):
    snapshot = "echo snapshot > ctl; read answer < ack"
    script = f"{build('churn.c')} 8; {snapshot}; {snapshot}; {snapshot}; {build('split.c')} 100"
    pmcprof.record(*CLOCK, "-o", "out", "--switch-output", "signal", "--no-inline", "--control",
                   "fifo:ctl,ack", "sh", "-c", script)
    first, last = (pmcprof.stacks("-i", series(work)[i]) for i in (0, -1))
    for stack in first.weights:
        builds = [frame for frame in stack if frame.startswith("work_of_build_")]
        assert not builds or stack[0] == f"build-{int(builds[0][-7:])}"
    assert first.weight(lambda stack: any("work_of_build_" in frame for frame in stack))
    assert last.share("main", "first", "heavy") > 50


@pytest.mark.statistical
def test_a_low_rate_rotates_and_answers_on_time(pmcprof, phases, work):
    pmcprof.record(*CLOCK, "-F", 99, "-o", "out", "--switch-output", "600ms", "--no-inline",
                   *phases("early", "disable", "late", "enable", "nap", "nap"))
    assert report_of(pmcprof, series(work)[0])["recording"]["duration"] < 0.75
    assert functions_in(pmcprof, "-i", series(work)[0]) == {"early"}
