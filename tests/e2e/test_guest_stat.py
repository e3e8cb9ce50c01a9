"""Counting, listing and diagnosis on emulated ARM PMUs."""

import re

import pytest

from guest import checks, counters, in_guest

STAT = "pmcprof stat --json -o"


@in_guest("a7 a15 aarch64", f"""
    {STAT} short -e instructions:u -- known_loop 1000000
    {STAT} long -e instructions:u -- known_loop 11000000
""")
def test_instructions_match_a_known_loop(job):
    short, long = (counters(job, name)["instructions:u"]["value"] for name in ("short", "long"))
    # The difference cancels the program's start-up.
    assert long - short == pytest.approx(20_000_000, abs=1000)


@in_guest("a7 a8-driver a9-driver a15", f"{STAT} out -e cycles,r11 -- known_loop 10000000")
def test_the_raw_code_for_cycles_agrees_with_the_cycle_counter(job):
    cycles, raw = counters(job, "out").values()
    assert cycles["status"] == raw["status"] == "counted"
    assert cycles["value"] > 20_000_000
    assert raw["value"] == pytest.approx(cycles["value"], rel=0.001)


@pytest.mark.statistical
@in_guest("a15", f"{STAT} out -e cycles{',r11' * 10} -- known_loop 60000000")
def test_multiplexed_counts_scale_to_the_truth(job):
    raws = [counter for counter in job.json("out")["counters"] if counter["event"] == "r11"]
    assert len(raws) == 10
    for counter in raws:
        assert counter["status"] == "scaled" and "shared the PMU" in counter["reason"]
        assert counter["raw"] < 0.75 * counter["value"]
        assert counter["value"] == pytest.approx(120_000_000, rel=0.05)


@in_guest("a7", f"""
    {STAT} fits -e '{{cpu_cycles,r11,r11,r11,r11}}' -- known_loop 1000000
    {STAT} too-large -e '{{r11,r11,r11,r11,r11}}' -- known_loop 1000000
""")
def test_a_group_holds_the_general_counters_and_the_cycle_counter(job):
    assert [counter["status"] for counter in job.json("fits")["counters"]] == ["counted"] * 5
    last = job.json("too-large")["counters"][-1]
    assert last["status"] == "unsupported" and "group is too large" in last["reason"]


@in_guest("dead-a9", f"""
    {STAT} out -e INST_RETIRED,r08,armv7_cortex_a9/inst_retired/,cpu/event=8/ \\
        -e r0e,page-faults -- true
""")
def test_the_a9_refuses_what_it_lacks_however_it_is_spelled(job):
    *instructions, returns, faults = job.json("out")["counters"]
    for counter in instructions:
        assert (counter["status"], counter["value"]) == ("unsupported", None)
        assert "inst_renamed (0x68)" in counter["reason"]
    assert "(0x6e)" in returns["reason"]
    assert faults["value"] > 0


@in_guest("a15", f"""
    {STAT} out -e r99,r1ff,inst_renamed,inst_retired -- known_loop 1000000
    attempt typo pmcprof stat -e l1d_cache_refil -- true
""")
def test_codes_outside_the_table(job):
    counted = counters(job, "out")
    assert counted["r99"]["value"] == 0 and "not a known event of the cortex-a15" in job.stderr
    assert counted["r1ff"]["value"] is None and "8-bit" in counted["r1ff"]["reason"]
    assert "belongs to other cores" in counted["inst_renamed"]["reason"]
    assert counted["inst_retired"]["value"] > 2_000_000
    assert "did you mean 'l1d_cache_refill'" in job.text("typo.err")


@in_guest("a9-driver", f"""
    {STAT} out -e instructions,cycles:u -- known_loop 10000000
    pmcprof doctor --json >doctor
""")
def test_another_cores_driver_gets_the_real_cores_codes(job):
    # Left to the A9 driver, this would be 0x68: misaligned loads, on the A15 that is really here.
    instructions, user_cycles = counters(job, "out").values()
    assert instructions["value"] == pytest.approx(20_000_000, rel=0.1)
    assert "the core is a cortex-a15" in instructions["reason"]
    assert "both user and kernel mode" in user_cycles["reason"]
    core = checks(job)["arm-core"]
    assert core["status"] == "limited" and "arm,cortex-a15-pmu" in core["detail"]


@in_guest("a15", f"{STAT} out -e page-faults,task-clock --per-thread -- herd launch 3 4000")
def test_threads_are_told_apart_on_a_kernel_that_reports_no_shares(job):
    out = job.json("out")
    faults = {counter["thread"]: counter["value"] for counter in out["counters"]
              if counter["event"] == "page-faults"}
    assert set(faults) == {"herd", "worker1", "worker2", "worker3"}
    # Each worker's first moments are missed, and the notice must say how much that is.
    missed = sum(float(re.match(r"([\d.]+)% of the CPU time", notice)[1])
                 for notice in out["notices"])
    workers = [faults[f"worker{n}"] for n in (1, 2, 3)]
    assert [round(count / 4000) for count in workers] == [1, 2, 3]
    assert 100 * (1 - sum(workers) / 24000) == pytest.approx(missed, abs=1)


DOCTOR = "pmcprof doctor --json >doctor"


@in_guest("a7 a15 dead-a8 dead-a9 aarch64", DOCTOR)
def test_doctor_finds_the_core_and_probes_its_counters(job, machine_name):
    core, general = {"a7": ("cortex-a7", 4), "a15": ("cortex-a15", 6), "dead-a8": ("cortex-a8", 4),
                     "dead-a9": ("cortex-a9", 6), "aarch64": ("part 0xd03", 6)}[machine_name]
    found = checks(job)["arm-core"]
    assert found["status"] == "ok"
    assert f"{core}, driver" in found["detail"] and f" {general} counters" in found["detail"]


@in_guest("a15 no-interrupt wrong-interrupt dead-a9 no-pmu", DOCTOR)
def test_doctor_tells_the_faults_apart(job, machine_name):
    counts, cause = {
        "a15": (True, None),
        "no-interrupt": (True, "no overflow interrupt"),
        "wrong-interrupt": (True, "interrupt never arrives"),
        "dead-a9": (False, "does not move it"),
        "no-pmu": (False, "no hardware PMU"),
    }[machine_name]
    found = checks(job)
    assert found["software-sampling"]["status"] == "ok"
    assert (found["hardware-counting"]["status"] == "ok") == counts
    assert (found["hardware-sampling"]["status"] == "ok") == (cause is None)
    assert cause is None or cause in found["hardware-sampling"]["detail"]


@pytest.mark.statistical
@in_guest("no-interrupt dead-a9 no-pmu", f"{STAT} out -e cycles,task-clock -- known_loop 5000000")
def test_a_broken_pmu_counts_or_says_why_not(job, machine_name):
    cycles, clock = counters(job, "out").values()
    if machine_name == "no-interrupt":
        assert cycles["value"] == pytest.approx(clock["value"], rel=0.02)
    else:
        assert (cycles["status"], cycles["value"]) == ("unsupported", None)
        cause = {"dead-a9": "never counts", "no-pmu": "no hardware PMU"}[machine_name]
        assert cause in cycles["reason"]


@pytest.mark.statistical
@in_guest("no-interrupt", f"{STAT} out -a -e cycles -- sleep 6")
def test_a_counter_without_an_interrupt_does_not_wrap(job):
    # QEMU's cycle counter runs on while the CPU sleeps, and passes 2^32 after 4.3 s.
    assert counters(job, "out")["cycles"]["value"] == pytest.approx(6e9, rel=0.01)


@in_guest("a15", "pmcprof list --json >list")
def test_list_shows_the_cores_own_table(job):
    events = {event["name"]: event for event in job.json("list")["events"]}
    assert events["cycles"]["supported"] and events["l2d_cache_refill_rd"]["supported"]
    assert not events["ld_retired"]["supported"] and "ld_spec" in events["ld_retired"]["reason"]
    assert "inst_renamed" not in events
