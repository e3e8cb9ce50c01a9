"""list, doctor, and real denials."""

import json
import resource
import subprocess

import pytest

from counting import limit, stat
from harness import paranoid_level


def contained(pmcprof, build, *arguments):
    with pmcprof.spawn(build("contained.c"), pmcprof.binary, *arguments, text=True,
                       stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        output = process.stdout.read()
    if process.returncode == 99:
        pytest.skip(f"a seccomp filter cannot be installed here: {output}")
    return process.returncode, output


@pytest.mark.parametrize("arguments, status", [
    (["stat", "true"], 125), (["stat", "--json", "true"], 125),
    (["record", "--sampler", "perf", "true"], 125),
    (["doctor"], 1), (["list"], 0)])
def test_a_seccomp_filter_is_named(anyone, build, arguments, status):
    actual, output = contained(anyone, build, *arguments)
    assert actual == status
    assert "seccomp" in output and "--cap-add PERFMON" in output
    if "--json" in arguments:
        assert {counter["status"] for counter in json.loads(output)["counters"]} == {"denied"}


def test_recording_with_64_kb_of_locked_memory(unprivileged, build):
    if paranoid_level() < 0:
        pytest.skip("perf_event_paranoid -1 lifts the limit")
    result = unprivileged.record(build("split.c"), 300, **limit(resource.RLIMIT_MEMLOCK, 65536))
    assert "smaller ring" in result.stderr and "perf_event_mlock_kb" in result.stderr
    assert unprivileged.stacks().share("main", "first", "heavy") > 50
    assert "smaller ring" in unprivileged.run("report").stdout


def test_kernel_mode_is_never_left_out_silently(unprivileged):
    if paranoid_level() != 2:
        pytest.skip("needs perf_event_paranoid 2")
    faults, switches = stat(unprivileged, "-e", "page-faults,context-switches", "sleep", 0.01)
    assert faults["value"] and faults["reason"] == "user mode only"
    assert switches["status"] == "denied"
    assert "sudo sysctl kernel.perf_event_paranoid=1" in switches["reason"]
    assert "user mode only" in unprivileged.record("true").stderr
    assert "user mode only" in unprivileged.run("report", status=None).stdout


def test_list_agrees_with_stat(anyone):
    events = json.loads(anyone.run("list", "--json").stdout)["events"]
    generic = [event for event in events if event["kind"] in ("hardware", "cache", "software")]
    counters = stat(anyone, "-e", ",".join(event["name"] for event in generic), "true")
    assert len(generic) == 61
    for event, counter in zip(generic, counters):
        assert event["description"]
        if not event["supported"]:
            assert (counter["value"], counter["reason"]) == (None, event["reason"])
        elif event["kind"] == "software":
            assert counter["status"] == "counted"


def test_list_takes_a_pattern(pmcprof):
    output = pmcprof.run("list", "M??OR-*").stdout
    assert "minor-faults" in output and "major-faults" in output and "task-clock" not in output
    assert "no event matches 'zzz'" in pmcprof.run("list", "zzz", status=1).stderr
    pmcprof.run("list", "a", "b", status=2)


def test_doctor_agrees_with_what_happens(anyone):
    report = json.loads(anyone.run("doctor", "--json").stdout)
    checks = {check["name"]: check for check in report["checks"]}
    assert all(check["detail"] for check in checks.values())
    assert checks["software-counting"]["status"] == checks["software-sampling"]["status"] == "ok"
    cycles, switches, _ = stat(anyone, "-e", "cycles,context-switches,task-clock", "true")
    assert (checks["hardware-counting"]["status"] == "ok") == bool(cycles["value"])
    assert (checks["kernel-mode"]["status"] == "ok") == (switches["status"] == "counted")
    assert "works" in anyone.run("doctor").stdout.splitlines()[-1]
