"""The formats that keep every sample with its time, each checked with its real reader."""

import contextlib
import json
import os
import re
import shutil
import subprocess

import pytest

import hostile
from harness import ROOT, SHARED, Stacks, need, need_node_packages, run_browser_tests, wait_until
from invented import MS, Frame, Recording


def two_phases():
    """One thread parses, sleeps for 100 ms, and runs assembly. Another works in between."""
    recording = Recording().event("cpu-clock").event("off-cpu", frequency=0)
    for i in range(1, 301):
        parse = Frame("parse", line=3, inlined=("skip",) * (i > 200))
        recording.add([Frame("main"), parse], time=i * MS)
    for i in range(401, 501):
        recording.add("asm", time=i * MS, end="no_rule", cpu=1)
    recording.add([Frame("main"), Frame("schedule", "[kernel]")], time=300 * MS, period=100 * MS,
                  event="off-cpu")
    return recording.add("start work", time=350 * MS, period=2 * MS, thread="my worker",
                         process="app", tid=11)


def test_script_has_the_layout_of_perf_script(pmcprof):
    two_phases().save(pmcprof)
    result = pmcprof.run("script")
    assert "choose one with -e" in result.stderr
    samples = result.stdout.split("\n\n")[:-1]
    times = [float(re.search(r" ([\d.]+): ", sample)[1]) for sample in samples]
    assert len(samples) == 402 and times == sorted(times)
    assert [re.sub(r"\t +[0-9a-f]+ ", "\t", sample) for sample in samples[299:303]] == [
        "app      10 [000]     0.300000:    1000000 cpu-clock: \n"
        "\tskip (inlined)\n\tparse (/opt/app)\n\tmain (/opt/app)",
        "app      10 [000]     0.300000:  100000000 off-cpu: \n"
        "\t[blocked] ([unknown])\n\tschedule ([kernel.kallsyms])\n\tmain (/opt/app)",
        "my worker      11 [000]     0.350000:    2000000 cpu-clock: \n"
        "\twork (/opt/app)\n\tstart (/opt/app)",
        "app      10 [001]     0.401000:    1000000 cpu-clock: \n"
        "\tasm (/opt/app)\n\t[truncated] ([unknown])"]
    narrow = pmcprof.run("script", "-F", "+pid", "--tid", 11, "--hide", "work").stdout
    assert " 10/11 " in narrow and narrow.count("\n\t") == 1


@pytest.mark.parametrize("options", [["-e", "cpu-clock"], ["-e", "off-cpu"],
                                     ["-e", "cpu-clock", "--own-code", "--no-inline"]])
def test_stackcollapse_folds_a_real_script_as_we_do(pmcprof, build, options):
    reader = shutil.which("stackcollapse-perf.pl", path=f"{os.environ['PATH']}:{SHARED}/tools")
    if not reader:
        pytest.skip("FlameGraph's stackcollapse-perf.pl is not in PATH")
    pmcprof.record("--off-cpu", "sh", "-c", f"{build('split.c', '-g')} 100; sleep 0.01")
    folded = subprocess.run([need("perl"), reader], input=pmcprof.run("script", *options).stdout,
                            capture_output=True, text=True, check=True)
    expected = {}
    for stack, weight in pmcprof.stacks(*options).weights.items():
        # The reader drops offsets, and renames [unknown] after its module.
        stack = tuple(re.sub(r"\+0x\w+$", "", name) for name in stack)
        expected[stack] = expected.get(stack, 0) + weight
    assert "Unrecognized" not in folded.stderr and Stacks(folded.stdout).weights == expected


def test_speedscope_has_a_real_time_axis(pmcprof, work):
    two_phases().save(pmcprof)
    pmcprof.run("report", "-o", "out.speedscope.json")
    file = json.loads((work / "out.speedscope.json").read_text())
    app, worker = file["profiles"]
    assert (app["name"], worker["name"]) == ("app (tid 10)", "my worker (tid 11)")
    assert worker["weights"] == [348 * MS, 2 * MS] and worker["samples"][0] == []
    assert app["weights"] == [MS] * 300 + [100 * MS] + [MS] * 100 and app["samples"][300] == []
    names = [frame["name"] for frame in file["shared"]["frames"]]
    assert [names[frame] for frame in app["samples"][299]] == ["main", "parse", "skip"]
    whole = json.loads(pmcprof.run("report", "--format", "speedscope", "-e", "wall-clock").stdout)
    assert whole["profiles"][0]["endValue"] == 500 * MS and all(whole["profiles"][0]["samples"])


@pytest.mark.unsanitized
def test_speedscope_reads_both(pmcprof, work):
    two_phases().save(pmcprof)
    pmcprof.run("report", "-o", "out.speedscope.json")
    pmcprof.run("script", "-e", "cpu-clock", "--tid", 10, "-o", "out.script")
    run_browser_tests(work, "speedscope.mjs")


@contextlib.contextmanager
def firefox_profiler(work, name):
    """Yields a function that asks the Firefox Profiler's command line about the file."""
    need_node_packages("@firefox-devtools/profiler-cli")
    program = ROOT / "node_modules" / ".bin" / "profiler-cli"
    options = dict(cwd=work, env={**os.environ, "PROFILER_CLI_SESSION_DIR": work / "sessions"})

    def ask(*words):
        return subprocess.run([program, *words, "--session", "test"], capture_output=True,
                              text=True, check=True, **options).stdout

    def is_ready():
        log = work / "sessions" / "test.log"
        return log.exists() and re.search("Profile loaded|Failed to load", log.read_text())

    # Its `load` gives the daemon half a second to start, which a busy machine may not meet.
    with subprocess.Popen([program, "--daemon", work / name, "--session", "test"],
                          **options) as daemon:
        try:
            # A client that comes too early takes the session for stale, and deletes its socket.
            wait_until(lambda: daemon.poll() is not None or is_ready())
            yield ask
        finally:
            daemon.terminate()


@pytest.mark.unsanitized
def test_the_firefox_profiler_reads_its_format(pmcprof, work):
    two_phases().save(pmcprof)
    pmcprof.run("report", "-e", "wall-clock", "-o", "out.firefox.json")
    with firefox_profiler(work, "out.firefox.json") as ask:
        def own_times():
            found = json.loads(ask("thread", "functions", "--thread", "t-0", "--json"))
            return {row["name"]: round(row["selfSamples"]) for row in found["functions"]
                    if row["selfSamples"]}

        assert "my worker" in ask("profile", "info")
        assert own_times() == {"parse": 200, "skip": 100, "asm": 100, "[blocked]": 100}
        ask("zoom", "push", "0.3995,0.6")
        assert own_times() == {"asm": 100}


def test_processes_of_one_name_are_told_apart(pmcprof):
    commands = {21: "cc -g src/a.c -o a.o", 22: "cc -g -DB 'my src/b.c'", 23: "cc -g -DB", 24: ""}
    recording = Recording().add("main", thread="make").process("make", 10, "make -j2")
    for pid, command in commands.items():
        recording.add("main", thread="cc", pid=pid, tid=pid, time=pid * MS)
        recording.process("cc", pid, command, (pid - 1) * MS, (pid + 1) * MS)
    recording.save(pmcprof)
    first = {"pid": 21, "name": "cc", "arguments": commands[21], "start": 0.02, "end": 0.022}
    make = {"pid": 10, "name": "make", "arguments": "make -j2", "start": None, "end": None}
    assert pmcprof.json()["processes"][:2] == [make, first]
    assert pmcprof.json("--pid", 21)["processes"] == [first]
    assert pmcprof.json("--by", "process", "--time", "0.0205,0.0215")["processes"] == [first]

    profiles = json.loads(pmcprof.run("report", "--format", "speedscope").stdout)["profiles"]
    assert [profile["name"] for profile in profiles] == [
        "make (tid 10)", "cc a.c (tid 21)", "cc my (tid 22)", "cc -DB (tid 23)", "cc (tid 24)"]
    assert profiles[1]["process"] == first

    firefox = json.loads(pmcprof.run("report", "--format", "firefox").stdout)
    assert [(thread["processName"], thread["processStartupTime"], thread["processShutdownTime"])
            for thread in firefox["threads"][:2]] == [("make", 0, None), ("cc a.c", 20, 22)]
    for form in "firefox", "html":
        narrowed = pmcprof.run("report", "--format", form, "--pid", 21).stdout
        assert "-o a.o" in narrowed and "-DB" not in narrowed


def test_hostile_names_stay_text(pmcprof):
    hostile.recording().save(pmcprof)
    speedscope = json.loads(pmcprof.run("report", "--format", "speedscope").stdout)
    firefox = json.loads(pmcprof.run("report", "--format", "firefox").stdout)
    shown = set(hostile.SHOWN.values())
    assert shown <= {frame["name"] for frame in speedscope["shared"]["frames"]}
    assert shown == {thread["name"] for thread in firefox["threads"]}
    for line in pmcprof.run("script").stdout.split("\n"):
        assert re.fullmatch(r"|[^\s#].* cpu-clock: |\t +[0-9a-f]+ .+ \(.*\)", line), line
