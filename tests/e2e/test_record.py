"""`record` on workloads whose split and call tree are known."""

import os
import re
import shutil
import subprocess
import time
from collections import Counter

import pytest

from harness import need, need_namespaces, paranoid_level, wait_until


def points(share):
    return pytest.approx(share, abs=3)


def self_shares(event):
    return {entry["name"]: 100 * entry["self"] / event["total"] for entry in event["functions"]}


def check_split(stacks):
    assert stacks.share("main", "first", "heavy") == points(75), stacks
    assert stacks.share("main", "second", "light") == points(25), stacks


@pytest.mark.statistical
@pytest.mark.threads
def test_a_known_split_has_its_callers(anyone, build):
    summary = anyone.record(build("split.c"), 600).stderr
    stacks = anyone.stacks()
    check_split(stacks)
    assert stacks.percent(lambda stack: stack[1] == "_start") > 98

    event = anyone.json()["events"][0]
    assert event["total"] == stacks.total == pytest.approx(600e6, rel=0.1)
    assert f"{event['samples']} samples, 0 lost" in summary
    assert "whole stacks" in summary and "pmcprof report" in summary


@pytest.mark.statistical
def test_hardware_events(anyone, build):
    trial = anyone.run("record", "-e", "cycles,instructions", "true", status=None)
    if trial.returncode == 125 and re.search("no hardware PMU|interrupt", trial.stderr):
        pytest.skip("this machine has no hardware PMU that can sample")
    assert trial.returncode == 0, trial.stderr
    anyone.record("-e", "cycles,instructions", build("fixed_split.c"))
    for event in anyone.json()["events"]:
        check_split(anyone.stacks("-e", event["name"]))


@pytest.mark.statistical
def test_the_default_event_is_cycles_or_an_announced_fallback(anyone, build):
    summary = anyone.run("record", "-g", build("fixed_split.c")).stderr
    name = anyone.json()["events"][0]["name"]
    assert name == "cycles" or (name == "cpu-clock" and "instead of cycles" in summary)
    check_split(anyone.stacks("--weight", "period" if name == "cycles" else "samples"))


@pytest.mark.statistical
def test_callers_through_libc(anyone, build):
    anyone.record(build("callback.c"))
    stacks = anyone.stacks()
    sorting = stacks.percent(lambda s: "compare" in s and s[s.index("main") + 1] == "sort_pair")
    leaving = stacks.percent(lambda s: "say_goodbye" in s and "exit" in s and s[1] == "_start")
    assert sorting == points(75), stacks
    assert leaving == points(25), stacks


@pytest.mark.statistical
@pytest.mark.threads
def test_many_short_children(anyone, build):
    anyone.record(build("children.c"))
    stacks = anyone.stacks()
    assert stacks.share("main", "heavy") + stacks.share("main", "light") > 80, stacks
    heavy, light = (stacks.weight(lambda s: f";main;{name};" in ";".join(s) + ";")
                    for name in ("heavy", "light"))
    assert 100 * heavy / (heavy + light) == points(75), stacks


@pytest.mark.statistical
@pytest.mark.threads
def test_threads_keep_their_names_and_outlive_the_first(anyone, build):
    anyone.record(build("named_threads.c"))
    stacks = anyone.stacks()
    for name, share in ("major", 75), ("minor", 25):
        found = stacks.percent(lambda s: s[0] == name and name in s[1:] and s[1] != "[truncated]")
        assert found == points(share), stacks


@pytest.mark.statistical
def test_each_event_has_its_own_hot_function(anyone, build):
    anyone.record("-e", "cpu-clock,page-faults", build("compute_and_touch.c"), 20000)
    clock, faults = anyone.json()["events"]
    # Where fresh pages are slow to come by, the kernel's work on them outweighs everything.
    in_user_mode = [row["name"] for row in clock["functions"] if row["module"] != "[kernel]"]
    assert in_user_mode[0] == "compute"
    assert faults["functions"][0]["name"] == "touch"
    assert faults["total"] == pytest.approx(20000, rel=0.25)


@pytest.mark.parametrize("period", [1, 100])
def test_sampled_page_faults_add_up(anyone, build, period):
    # The ring holds the whole burst, so that none is lost however late it is read.
    anyone.record("-e", "page-faults", "-c", period, "--call-graph", "fp", "-m", "2M",
                  build("compute_and_touch.c"), 3000)
    event = anyone.json()["events"][0]
    assert event["lost"] == 0
    assert event["total"] == event["samples"] * period
    # Each CPU's counter keeps a remainder of less than one period.
    assert abs(event["functions"][0]["self"] - 3000) <= (period - 1) * os.cpu_count()


@pytest.mark.statistical
def test_frame_pointer_stacks(anyone, build):
    program = build("split.c", "-O0", "-fno-omit-frame-pointer")
    anyone.record("--call-graph", "fp", program, 600)
    stacks = anyone.stacks("--no-inline")
    assert stacks.share("main", "first") == points(75), stacks
    assert stacks.share("main", "second") == points(25), stacks


@pytest.mark.statistical
def test_no_call_graph(anyone, build):
    anyone.record("--call-graph", "none", build("fixed_split.c"))
    # One address in the loader can stand for several inlined functions.
    stacks = anyone.stacks("--no-inline")
    assert {len(stack) for stack in stacks.weights} == {2}, stacks
    assert stacks.share("heavy") == points(75), stacks


def test_kernel_frames_stand_on_user_frames(pmcprof):
    if os.geteuid() != 0 and paranoid_level() > 1:
        pytest.skip("needs the right to sample the kernel")
    pmcprof.record(need("dd"), "if=/dev/zero", "of=/dev/null", "bs=1M", "count=5000")
    stacks = pmcprof.stacks()
    # A sample at the loader's first instruction has only one frame.
    assert stacks.percent(lambda s: any("sys_read" in frame for frame in s[4:]) and
                          s[1] != "[truncated]" and "__libc_start_main" in s[2]) > 50, stacks


def test_the_recording_stands_alone(anyone, build, work):
    shutil.copy(build("split.c", "-g"), work / "app")
    anyone.record("./app", 200)
    before = anyone.stacks("--by", "line").weights
    assert any("workload.h" in stack[-1] for stack in before)
    shutil.copy(build("callback.c", "-g"), work / "app")
    assert anyone.stacks("--by", "line").weights == before
    (work / "app").unlink()
    assert anyone.stacks("--by", "line").weights == before


def test_hot_stripped_code_comes_with_its_remedy(pmcprof, build):
    for flags, is_stripped in ((), False), (("-s",), True):
        pmcprof.record(build("split.c", *flags), 100)
        warnings = "\n".join(pmcprof.json()["warnings"])
        assert ("split show as addresses" in warnings and "--debug-dir" in warnings) == is_stripped


def test_the_recording_says_where_it_was_made(pmcprof):
    pmcprof.record("sh", "-c", "exit 0")
    text = pmcprof.run("report").stdout
    for fact in "sh -c 'exit 0'", os.uname().nodename, os.uname().release:
        assert fact in text


def test_the_recording_keeps_the_size_of_its_rings(pmcprof):
    pmcprof.record("-m", "256K", "--call-graph", "dwarf,4096", "true")
    assert pmcprof.json()["recording"]["rings"] == \
        "256 KB for each CPU, with stack copies of 4096 bytes"


@pytest.mark.statistical
@pytest.mark.threads
def test_attaching_names_what_was_already_mapped(anyone, build):
    with anyone.spawn(build("split.c"), 60000) as target:
        try:
            wait_until(lambda: "libc" in open(f"/proc/{target.pid}/maps").read())
            anyone.record("-p", target.pid, "--duration", 0.4)
            assert target.poll() is None
        finally:
            target.kill()
    stacks = anyone.stacks()
    assert stacks.weight(lambda s: s[:2] == ("split", "_start") and "heavy" in s) > \
        0.95 * stacks.total, stacks


@pytest.mark.statistical
@pytest.mark.threads
def test_a_delay_leaves_out_the_start_but_not_its_mappings(anyone, build):
    anyone.record("--delay", 0.5, "sh", "-c", f"{build('callback.c')} & sleep 0.1; kill $!; "
                  f"sleep 0.6; {build('split.c')} 200")
    stacks = anyone.stacks()
    assert stacks.share("compare") == 0
    assert stacks.share("main", "first", "heavy") > 65, stacks
    assert stacks.share("[unknown]") == 0


@pytest.mark.statistical
@pytest.mark.parametrize("shift", [100000, -1])
def test_a_time_namespace_changes_neither_names_nor_times(pmcprof, build, shift):
    unshare = need_namespaces("--time", "--fork", f"--monotonic={shift}")
    started = time.monotonic()
    record = [pmcprof.binary, "record", "-e", "cpu-clock", build("split.c"), 200]
    assert pmcprof.spawn(*unshare, *record).wait() == 0
    elapsed = time.monotonic() - started
    assert 0.2 <= pmcprof.json()["recording"]["duration"] < elapsed
    check_split(pmcprof.stacks("--time", f"0.000001,{elapsed:.6f}"))


def test_a_duration_ends_the_command(pmcprof, build):
    pmcprof.record("--duration", 0.3, build("split.c"), 600000)
    assert 0 < pmcprof.json()["events"][0]["total"] < 1e9


def perf_self_shares(pmcprof, command):
    perf = need("perf")
    options = {"cwd": pmcprof.directory, "check": True, "capture_output": True, "text": True}
    subprocess.run([perf, "record", "-N", "-e", "cpu-clock:u", "-F", "4000", "-o", "perf.data",
                    "--", *command], **options)
    report = subprocess.run([perf, "report", "-i", "perf.data", "--stdio", "-q", "--no-inline",
                             "--sort", "symbol"], **options).stdout
    shares = Counter()
    for share, _, symbol, *_ in (line.split() for line in report.splitlines() if "[.]" in line):
        # pmcprof counts a clone as its function, and shows no symbol version.
        shares[re.split("[.@]", symbol)[0]] += float(share.rstrip("%"))
    return dict(shares.most_common())


@pytest.mark.statistical
@pytest.mark.slow
@pytest.mark.parametrize("command", [
    ["/usr/bin/python3", "-c", "print(sum(i * i % 7 for i in range(15_000_000)))"],
    ["sqlite3", ":memory:", "with recursive n(i) as (select 1 union all select i + 1 from n "
     "where i < 2500000) select count(*), sum(i * i % 7) from n"],
], ids=["python3", "sqlite3"])
def test_real_programs_agree_with_perf(pmcprof, command):
    need(command[0])
    theirs = perf_self_shares(pmcprof, command)
    pmcprof.record("-e", "cpu-clock:u", "-F", 4000, "--no-python", *command)
    event = pmcprof.json("--no-inline")["events"][0]
    ours = self_shares(event)
    assert pmcprof.referee().share("whole") >= 0.99

    # perf splits stripped code by address, so only named functions compare. These are two runs.
    named = [name for name in theirs if not name.startswith("0x")][:3]
    assert named[0] == next(name for name in ours if "+0x" not in name)
    for name in named:
        assert ours[name] == pytest.approx(theirs[name], abs=8)
