"""Whatever makes a figure less than the truth is told, with its cause and its remedy."""

import pytest

from harness import paranoid_level
from invented import MS, Frame, Recording


def warnings(pmcprof, recording):
    recording.save(pmcprof)
    return pmcprof.json()["warnings"]


def test_a_sound_recording_has_none(pmcprof):
    recording = Recording().event("cpu-clock", counted=1003 * MS).event("dummy:u", "events")
    assert warnings(pmcprof, recording.add("f", 990).add("exit", 10, end="no_user_state")) == []
    assert "dummy" not in pmcprof.run("report").stdout


@pytest.mark.parametrize("totals, words", [
    ({"user_only": 1}, ["in the kernel", "as root"]),
    ({"throttled": 4}, ["throttled", "lower -F"]),
    ({"lost": 500}, ["lost samples"]),
    ({}, ["within their first period", "raise -F"]),
])
def test_low_coverage_names_its_likely_cause(pmcprof, totals, words):
    recording = Recording().event("cpu-clock", **totals, counted=1000 * MS).add("f", 400)
    told = warnings(pmcprof, recording)[-1]
    assert all(word in told for word in ["40.0% of the 1.00 s", *words]), told


@pytest.mark.parametrize("event, unit, duration, counted, words", [
    ("cpu-clock", "nanoseconds", MS, MS // 2, "too short"),
    ("cpu-clock", "nanoseconds", 2000 * MS, MS // 2, "asleep, using 500 µs in 2.00 s"),
    ("cycles", "cycles", 2000 * MS, 900_000, "asleep"),
    ("cycles", "cycles", 2000 * MS, 4000 * MS, "interrupt"),
    ("major-faults", "faults", 2000 * MS, 0, "never occurred"),
])
def test_no_samples_says_why(pmcprof, event, unit, duration, counted, words):
    [told] = warnings(pmcprof, Recording(duration=duration).event(event, unit, counted=counted))
    assert told.startswith(f"{event} has no samples") and words in told
    for format in "text", "tree", "folded", "svg", "html":
        assert words in pmcprof.run("report", "--format", format).stderr


def test_truncation_names_the_module_and_the_remedy(pmcprof):
    told = warnings(pmcprof, Recording().add("f", 500, methods=1).add("f", 100, methods=6)
                    .add([Frame("crc", "/usr/lib/libz.so.1"), Frame("f")], 200, end="no_rule")
                    .add("deep", 150, end="copy_exhausted").add("asm", 50, end="no_rule"))
    assert len(told) == 3
    assert "20.0% of stacks are truncated in libz.so.1" in told[0] and "-dbgsym" in told[0]
    assert "15.0%" in told[1] and "dwarf,65528" in told[1]
    assert "5.0%" in told[2] and "-fasynchronous-unwind-tables" in told[2]
    assert pmcprof.json()["events"][0]["stacks"] == {
        "whole": 600, "not_recorded": 0, "by_frame_pointer": 500, "by_joining": 100,
        "by_instructions": 100, "truncated": [
            {"reason": "no_rule", "module": "libz.so.1", "samples": 200},
            {"reason": "copy_exhausted", "module": "app", "samples": 150},
            {"reason": "no_rule", "module": "app", "samples": 50}]}
    text = " ".join(pmcprof.run("report").stdout.split())
    assert "60.0% whole stacks (50.0% with frame pointers + 10.0% joined" in text


@pytest.mark.parametrize("format", ["text", "tree", "svg", "html", "json"])
def test_a_report_carries_its_warnings(pmcprof, format):
    Recording().event("cpu-clock", lost=100).add("f", 300).save(pmcprof)
    result = pmcprof.run("report", "--format", format)
    assert "100 samples (25.0%) lost" in result.stdout and "lost" in result.stderr


@pytest.mark.parametrize("lost, is_blamed", [(2, False), (20, True)])
def test_only_a_loss_that_matters_gets_a_remedy(pmcprof, lost, is_blamed):
    Recording().event("cpu-clock", lost=lost).add("f", 3000).save(pmcprof)
    [warning] = pmcprof.json()["warnings"]
    assert f"{lost} samples" in warning and ("fell behind" in warning) == is_blamed


def test_a_real_sleeper(anyone):
    anyone.record("-F", "10", "sleep", "0.5")
    text = " ".join(anyone.run("report").stdout.split())
    assert "asleep" in text and "hardly got a CPU" not in text


def test_real_hidden_kernel_time(unprivileged):
    if paranoid_level() <= 1:
        pytest.skip("ordinary users may sample the kernel here")
    unprivileged.record("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    result = unprivileged.run("report")
    assert "time in the kernel" in result.stderr


def test_a_limit_of_the_machine_is_a_word_in_the_heading(unprivileged, build):
    said = unprivileged.run("record", build("split.c"), 200).stderr
    if "instead of cycles" not in said:
        pytest.skip("this machine samples cycles")
    [line] = [line for line in said.splitlines() if "instead of cycles" in line]
    assert line.endswith("see 'pmcprof doctor'")
    result = unprivileged.run("report")
    assert "no usable PMU" in " ".join(result.stdout.split("\n\n")[0].split())
    assert "instead of cycles" not in result.stdout + result.stderr
    assert "measuring user mode only" not in result.stdout + result.stderr
    assert line.removeprefix("pmcprof: warning: ") in unprivileged.json()["machine_limits"]


def test_a_chosen_mode_is_not_blamed_on_privilege(pmcprof):
    [told] = warnings(pmcprof, Recording(rings="512 KB").event(
        "cpu-clock:u", user_only=1, counted=1000 * MS).add("f", 400))
    assert ":u leaves out" in told and "root" not in told


@pytest.mark.parametrize("methods", [0, 1])
def test_a_smaller_copy_is_advised_only_where_stacks_are_copied(pmcprof, methods):
    [told] = warnings(pmcprof, Recording().event("cpu-clock", lost=50).add("f", 400,
                                                                           methods=methods))
    assert ("dwarf" in told) == (methods == 0)


@pytest.mark.parametrize("copy, is_advised", [(128, False), (8192, True)])
def test_shallow_stacks_do_not_pass_for_a_large_copy(pmcprof, copy, is_advised):
    recording = Recording(rings=f"512 KB for each CPU, with stack copies of {copy} bytes")
    [told] = warnings(pmcprof, recording.event("cpu-clock", lost=50).add("f", 400))
    assert ("dwarf" in told) == is_advised


@pytest.mark.parametrize("event, remedy", [
    ("cpu-clock", "lower -F"), ("cpu-clock/freq=1000/", "lower the event's freq="),
    ("cpu-clock/period=1000000/", "raise the event's period=")])
def test_the_rate_to_change_is_the_one_in_force(pmcprof, event, remedy):
    [told] = warnings(pmcprof, Recording().event(event, lost=50).add("f", 400))
    assert f"; {remedy}, or enlarge the rings" in told
