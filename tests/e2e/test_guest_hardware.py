"""What real PMUs and their drivers do that cpu-clock does not, on emulated ARM machines.

With two CPUs the emulator's clock is the host's, which may be busy, so those tests ask which CPU
did what and leave exact figures to the machines with one.
"""

import re

import pytest

from guest import assert_split, checks, counters, in_guest
from harness import Stacks

FOLDED = "pmcprof report --format folded"
JSON = "pmcprof report --format json"
STAT = "pmcprof stat --json -o"


def events(job, name):
    return {event["name"]: event for event in job.json(name)["events"]}


def warnings(job, name):
    return "\n".join(job.json(name)["warnings"] + job.json(name)["machine_limits"])


# The cycle counter is one, so these two take turns.
@pytest.mark.statistical
@in_guest("a15", f"""
    pmcprof record -e cycles,cpu-cycles -- split 300
    {JSON} >json
    pmcprof report >text
    {FOLDED} -e cpu-cycles >folded
""")
def test_multiplexed_samples_are_scaled_and_marked(job, pmcprof, work):
    found = events(job, "json")
    # The kernel's thirty or so turns need not be even, but they fill the time.
    turns = [1 / found[name]["scale"] for name in ("cycles", "cpu-cycles")]
    assert sum(turns) == pytest.approx(1, abs=0.01) and min(turns) > 0.4
    for name in "cycles", "cpu-cycles":
        assert found[name]["total"] == pytest.approx(300e6, rel=0.03)
        assert f"{name} is multiplexed" in warnings(job, "json")
        assert f"{name} is multiplexed" in job.stderr
    assert_split(job.text("folded"))
    assert Stacks(job.text("folded")).total == found["cpu-cycles"]["total"]
    assert "(scaled by" in job.text("text")

    (work / "pmcprof.data").write_bytes(job.files["pmcprof.data"])
    pmcprof.run("report", "--comm", "split", "-o", "copy.pmcprof")
    assert pmcprof.json("-i", "copy.pmcprof")["events"][0]["total"] == found["cycles"]["total"]


@pytest.mark.statistical
@in_guest("a15", f"""
    pmcprof record -e cycles,cpu-cycles -- split 5000 & recorder=$!
    usleep 700000
    kill -KILL $recorder $(cat /proc/$recorder/task/$recorder/children)
    {JSON} >json
""")
def test_a_killed_recorder_leaves_the_scale(job):
    assert not job.json("json")["complete"]
    assert events(job, "json")["cycles"]["scale"] == pytest.approx(2, rel=0.1)


@pytest.mark.statistical
@in_guest("a15", f"""
    work='for i in $(seq 60); do known_loop 500000; done'
    pmcprof record -- sh -c "$work"
    {JSON} >cycles
    pmcprof record -e cpu-clock -- sh -c "$work"
    {JSON} >clock
""")
def test_default_cycles_cover_short_processes_as_the_clock_does(job):
    cycles, clock = events(job, "cycles")["cycles"], events(job, "clock")["cpu-clock"]
    # Each process ends part-way through its second period.
    assert cycles["coverage"] > 0.45 and cycles["coverage"] > clock["coverage"] - 0.05
    assert cycles["scale"] == 1


@in_guest("a15", """
    limit=/proc/sys/kernel/perf_event_max_sample_rate
    trap 'echo 100000 >$limit' EXIT
    attempt first pmcprof record -e instructions -F $(cat $limit) -- true
    cat $limit >lowered
    attempt second pmcprof record -F 100000 -- true
""")
def test_the_highest_rate_works_while_the_kernel_lowers_it(job):
    lowered = int(job.text("lowered"))
    assert job.text("first.status") == job.text("second.status") == "0\n" and lowered < 100000
    rate = re.search(r"sampling at (\d+) Hz instead of 100000", job.text("second.err"))
    assert int(rate[1]) <= lowered and "cpu-clock" not in job.text("second.err")


@in_guest("a15", f"""
    trap 'echo 0 >/proc/sys/kernel/panic_on_warn; echo 2 >/proc/sys/kernel/randomize_va_space' EXIT
    echo 0 >/proc/sys/kernel/randomize_va_space
    pmcprof doctor --json >doctor
    echo 1 >/proc/sys/kernel/panic_on_warn
    pmcprof record -F 4999 -- lives_in_libc 60
    pmcprof doctor --json >fatal
    {JSON} >json
""")
def test_a_kernel_that_panics_on_warnings_is_not_brought_down(job):
    assert "kernel.panic_on_warn" in warnings(job, "json")
    assert events(job, "json")["cycles"]["samples"] > 200
    assert "likely here" in checks(job)["stack-copies"]["detail"]
    assert checks(job, "fatal")["stack-copies"]["status"] == "limited"
    assert checks(job, "fatal")["locked-memory"]["status"] == "ok"


@in_guest("one-pmu-of-two", f"""
    {STAT} whole -a --per-cpu -e cycles,cpu-clock -- true
    taskset -c 0 {STAT} both -e cycles,task-clock -- sh -c 'split 100; taskset -c 1 split 100'
    taskset -c 1 {STAT} elsewhere -e cycles -- true
    pmcprof doctor --json >doctor
""")
def test_stat_counts_where_the_pmu_is_and_does_not_scale_for_the_rest(job):
    first, second = job.json("whole")["counters"][:2]
    assert first["status"] == "counted" and "not read on this CPU" in second["reason"]
    cycles, clock = counters(job, "both").values()
    assert cycles["status"] == "counted" and "only on CPUs 0" in cycles["reason"]
    assert 90e6 < cycles["value"] < clock["value"] - 90e6
    assert counters(job, "elsewhere")["cycles"]["status"] == "not-scheduled"
    assert checks(job)["hardware-cpus"]["status"] == "limited"
    assert checks(job)["hardware-sampling"]["status"] == "ok"


ON_BOTH_CPUS = "sh -c 'taskset -c 0 split 200; taskset -c 1 split 200'"


@pytest.mark.statistical
@in_guest("one-pmu-of-two", f"""
    taskset -c 1 pmcprof record -F 199 -- true
    {JSON} >default
    taskset -c 1 pmcprof record -F 199 -e cycles:u -- {ON_BOTH_CPUS}
    {JSON} >named
    {FOLDED} >folded
    pmcprof record -F 199 -e '{{cpu-clock,cycles}}:uS' -a -- {ON_BOTH_CPUS}
    {FOLDED} --comm split -e cycles --by cpu >read
    {FOLDED} --comm split -e cpu-clock --by cpu >clock
    attempt chosen pmcprof record -e cycles -C 1 -- true
""")
def test_record_samples_where_the_pmu_is_and_says_what_it_left_out(job):
    assert list(events(job, "default")) == ["cpu-clock"]
    assert "only on CPUs 0" in warnings(job, "default")
    cycles = events(job, "named")["cycles:u"]
    assert cycles["time_uncovered"] > 190e6 and cycles["time_enabled"] > 190e6
    assert cycles["scale"] == 1 and "cycles:u leaves out" in warnings(job, "named")
    assert Stacks(job.text("folded")).share("main", "first", "heavy") > 0
    assert len({stack[0] for stack in Stacks(job.text("read")).weights}) == 1
    assert len({stack[0] for stack in Stacks(job.text("clock")).weights}) == 2
    assert job.text("chosen.status") == "125\n" and "only on CPUs 0" in job.text("chosen.err")


@pytest.mark.statistical
@in_guest("two-pmus", f"""
    {STAT} out -e '{{task-clock,cycles,r11}}' -- {ON_BOTH_CPUS}
    pmcprof record -F 199 -- {ON_BOTH_CPUS}
    {JSON} >json
    {FOLDED} --comm split --by cpu >folded
""")
def test_two_kinds_of_core_add_up_also_in_a_group(job):
    clock, cycles, raw = counters(job, "out").values()
    assert clock["status"] == cycles["status"] == raw["status"] == "counted"
    assert cycles["value"] > 380e6
    assert raw["value"] == pytest.approx(cycles["value"], rel=0.1)
    assert events(job, "json")["cycles"]["scale"] == 1
    assert len({stack[0] for stack in Stacks(job.text("folded")).weights}) == 2


@pytest.mark.statistical
@in_guest("a15", f"""
    pmcprof record -e '{{cycles,instructions,page-faults}}:S' -- compute_and_touch 10000
    {JSON} >json
    pmcprof report >text
    {FOLDED} -e instructions >instructions
    {FOLDED} -e page-faults >faults
""")
def test_one_interrupt_gives_each_function_every_count(job):
    cycles, instructions, faults = events(job, "json").values()
    assert instructions["samples"] == cycles["samples"]
    # The emulated core completes one instruction in each cycle.
    assert instructions["total"] == pytest.approx(cycles["total"], rel=0.01)
    assert re.search(r"IPC.*\n.* 1\.00 ", job.text("text"))
    assert Stacks(job.text("instructions")).weight(lambda stack: "compute" in stack) == \
        pytest.approx(300e6, rel=0.02)
    assert faults["total"] == pytest.approx(10000, rel=0.05)
    assert Stacks(job.text("faults")).share("main", "touch") > 95


@pytest.mark.statistical
@in_guest("no-interrupt wrong-interrupt", f"""
    attempt named pmcprof record -e cycles,instructions -- split 120
    eval "$(sed -n 's/.*run: //p' named.err)"
    {FOLDED} -e cycles >cycles
    {FOLDED} -e instructions >instructions
""")
def test_a_pmu_without_an_interrupt_gets_a_command_that_works(job):
    assert job.text("named.status") == "125\n"
    for name in "cycles", "instructions":
        assert_split(job.text(name))
        assert Stacks(job.text(name)).total == pytest.approx(120e6, rel=0.03)


@pytest.mark.statistical
@in_guest("a15", f"""
    pmcprof record -e '{{cycles,instructions}}:S' -- sh -c 'usleep 400000; split 100; split 100'
    {JSON} >json
    {FOLDED} -e instructions --comm split >folded
""")
def test_new_processes_are_followed_where_the_kernel_cannot_inherit(job):
    instructions = events(job, "json")["instructions"]
    assert "Linux 6.12" in warnings(job, "json")
    assert_split(job.text("folded"))
    # What was sampled and what is said to be left out make up the whole.
    assert instructions["time_uncovered"] < 20e6
    assert instructions["total"] + instructions["time_uncovered"] == pytest.approx(205e6, rel=0.02)


THOROUGH = "attempt doctor pmcprof doctor --thorough --json; cp doctor.out doctor"
SAMPLING = ["cycles-split", "scaled-samples", "precise-split"]
COUNTING = ["instructions", "group", "scaled-counts", "read-group"]


@in_guest("a15 wrong-interrupt dead-a9", THOROUGH)
def test_the_thorough_doctor_tells_healthy_from_broken(job, machine_name):
    found = {name: check["status"] for name, check in checks(job).items()}
    assert job.text("doctor.status") == "0\n" and found["clock-split"] == "ok"
    if machine_name == "dead-a9":
        assert "does not move it" in checks(job)["hardware"]["detail"] and "group" not in found
        return
    assert {found[name] for name in COUNTING} == {"ok"}
    assert {found[name] for name in SAMPLING} == {"ok" if machine_name == "a15" else "limited"}
    # QEMU counts neither.
    for name in "cache-misses", "branch-misses":
        assert "stays at 0" in checks(job)[name]["detail"]


@in_guest("dead-a9", f"""
    limit=/proc/sys/kernel/perf_event_max_sample_rate
    trap 'echo 100000 >$limit' EXIT
    echo 1 >$limit
    {THOROUGH}
""")
def test_the_thorough_doctor_fails_on_a_wrong_answer(job):
    split = checks(job)["clock-split"]
    assert (split["status"], job.text("doctor.status")) == ("failed", "1\n")
    assert "in 0 samples" in split["detail"] and "attempt 3" in split["detail"]


# The host's load shows in these figures, so only the callers are judged.
@in_guest("two-pmus", """
    set_paranoid 2
    attempt doctor as_nobody pmcprof doctor --thorough --json
    cp doctor.out doctor
""")
def test_the_thorough_doctor_tries_each_kind_of_core(job):
    splits = [check for check in job.json("doctor")["checks"] if check["name"] == "cycles-split"]
    assert [check["pmu"] for check in splits] == ["armv7_cortex_a7", "armv7_cortex_a15"]
    for check in splits:
        assert float(re.search(r"([\d.]+)% with the right callers", check["detail"])[1]) > 50
