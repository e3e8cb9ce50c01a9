"""The command under `record` keeps its terminal, signals and status; bad input gets one line."""

import os
import pty
import signal
import subprocess

import pytest

from harness import wait_until


def error_line(result):
    errors = [line for line in result.stderr.splitlines() if "warning:" not in line]
    assert len(errors) == 1, result.stderr
    return errors[0]


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 3", 3), ("kill -9 $$", 137)])
def test_the_status_is_the_commands(anyone, script, status):
    anyone.record("sh", "-c", script, status=status)
    assert anyone.json()["complete"]


def test_the_command_keeps_its_streams_and_gets_no_others(pmcprof):
    result = pmcprof.record("sh", "-c", "cat; echo problem >&2; ls /proc/$$/fd", input="text\n")
    assert result.stdout == "text\n0\n1\n2\n"
    assert "problem\n" in result.stderr


@pytest.mark.parametrize("closed", [[2], [0, 1, 2]])
def test_closed_streams_stay_closed_and_no_message_reaches_the_file(pmcprof, work, closed):
    # A rate beyond the kernel's limit gives a warning before the first sample.
    pmcprof.record("-F", 10**9, "sh", "-c", "test ! -e /proc/$$/fd/2",
                   preexec_fn=lambda: [os.close(fd) for fd in closed])
    assert b"pmcprof: warning" not in (work / "pmcprof.data").read_bytes()
    assert pmcprof.json()["complete"]


def test_the_command_keeps_its_signal_settings_and_limits(pmcprof):
    command = ["grep", "-hE", "^Sig(Blk|Ign)|open files", "/proc/self/status", "/proc/self/limits"]
    assert pmcprof.record(*command).stdout == subprocess.check_output(command, text=True)


def test_the_command_keeps_its_priority(pmcprof):
    assert pmcprof.record("nice").stdout == f"{os.nice(0)}\n"


def start_on_terminal(pmcprof, *command):
    """Starts pmcprof as a shell would: in the foreground of a terminal of its own."""
    terminal, device = pty.openpty()
    name = os.ttyname(device)

    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.setsid()
        os.close(os.open(name, os.O_RDWR))

    process = pmcprof.start("record", "-e", "cpu-clock", *command, stdin=device,
                            preexec_fn=take_terminal)
    os.close(device)
    return process, terminal


@pytest.mark.threads
def test_ctrl_c_ends_the_recording_cleanly(pmcprof, build):
    process, terminal = start_on_terminal(pmcprof, build("split.c"), 600000)
    pmcprof.await_frame("heavy")
    os.write(terminal, b"\x03")
    assert "samples" in process.communicate()[1]
    assert process.returncode == 128 + signal.SIGINT
    os.close(terminal)
    report = pmcprof.json()
    assert report["complete"] and report["events"][0]["functions"][0]["name"] == "heavy"


def test_a_command_that_handles_ctrl_c_gets_it_once_and_finishes(pmcprof):
    script = "trap 'echo caught' INT; echo ready; read x; test -t 0 && read x; echo $x; exit 4"
    process, terminal = start_on_terminal(pmcprof, "sh", "-c", script)
    assert process.stdout.readline() == "ready\n"
    wait_until(lambda: (pmcprof.directory / "pmcprof.data").exists())
    os.write(terminal, b"\x03")
    assert any("still runs" in line for line in process.stderr)
    assert pmcprof.json()["complete"]
    os.write(terminal, b"typed\ntyped\n")
    assert process.communicate()[0] == "caught\ntyped\n"
    assert process.returncode == 4
    os.close(terminal)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_sent_to_pmcprof_reaches_the_command(pmcprof, build, work, number):
    process = pmcprof.start("record", "-e", "cpu-clock", build("split.c"), 600000,
                            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until((work / "pmcprof.data").exists)
    process.send_signal(number)
    process.communicate()
    assert process.returncode == 128 + number
    assert pmcprof.json()["complete"]


@pytest.mark.parametrize("arguments, status, words", [
    ([], 125, "command"),
    (["no-such-program"], 127, "no-such-program"),
    (["/etc/passwd"], 126, "/etc/passwd"),
    (["-e", "page-fault5", "true"], 125, "page-faults"),
    (["--call-grpah", "fp", "true"], 125, "did you mean --call-graph"),
    (["--call-graph", "lbr", "true"], 125, "dwarf, fp or none"),
    (["-F", "fast", "true"], 125, "-F takes a whole number"),
    (["-F", "99", "-c", "99", "true"], 125, "only one"),
    (["-m", "lots", "true"], 125, "-m takes"),
    (["-e", "cpu-clock,cpu-clock", "true"], 125, "twice"),
    (["-o", "missing/out.data", "true"], 125, "create its directory"),
    (["-o", ".", "true"], 125, "name of a file"),
    (["--report", "flame.png", "true"], 125, ".svg"),
])
def test_a_failed_start_is_explained_and_touches_nothing(anyone, work, arguments, status, words):
    earlier = {"pmcprof.data": b"earlier", "pmcprof.data.old": b"earliest"}
    for name, contents in earlier.items():
        (work / name).write_bytes(contents)
    assert words in error_line(anyone.run("record", *arguments, status=status))
    assert {path.name: path.read_bytes() for path in work.iterdir()} == earlier


def test_an_unwritable_output_keeps_the_command_from_running(unprivileged, work):
    result = unprivileged.record("-o", "/pmcprof.data", "touch", "ran", status=125)
    assert "Permission denied" in error_line(result)
    assert not (work / "ran").exists()


@pytest.mark.parametrize("contents, words", [
    (None, "pmcprof record"),
    (b"", "is empty"),
    (b"PMC", "cut short"),
    (b"main;parse 12\n", "neither a pmcprof recording nor"),
    (b"\x7fELF\2\1\1" + bytes(60), "a program"),
    (b"\x1f\x8b\x08" + bytes(60), "unpack it"),
])
def test_a_file_of_another_kind(pmcprof, work, contents, words):
    if contents is not None:
        (work / "pmcprof.data").write_bytes(contents)
    assert words in error_line(pmcprof.run("report", status=1))


@pytest.mark.parametrize("words", ["too short", "asleep"])
def test_a_recording_without_samples_says_why(anyone, build, words):
    # A command that does nothing is rightly called asleep if it waits 50 ms for a disk or a CPU.
    command = ("sleep", 0.5) if words == "asleep" else (build("split.c"), 100)
    summary = anyone.record("-F", 1, *command).stderr
    report = anyone.run("report")
    assert "0 samples" in summary
    assert words in summary and words in report.stdout + report.stderr


def test_report_option_writes_the_flame_graph(anyone, build, work):
    anyone.record("--report", "flame.svg", build("split.c"), 100)
    assert ">heavy<" in (work / "flame.svg").read_text()


def test_a_recording_can_go_through_a_pipe(pmcprof, build):
    recorder = pmcprof.start("record", "-e", "cpu-clock", "-o", "-", "sh", "-c",
                             f"echo noise; exec {build('split.c')} 100")
    folded = pmcprof.run("report", "-i", "-", "--format", "folded", stdin=recorder.stdout)
    assert "noise" in recorder.communicate()[1]
    assert "main;first;heavy" in folded.stdout and "damaged" not in folded.stderr
