"""Sampling on emulated ARM machines, and reading their recordings on this one."""

import json
import re
import shutil
import subprocess

import pytest

import debian
import machine
from guest import assert_split, in_guest
from harness import Stacks
from referee import edges, recording

FOLDED = "pmcprof report --format folded"


def only_event(report):
    event, = report["events"]
    return event


def deliver(job, work, name="pmcprof.data"):
    (work / name).write_bytes(job.files[name])


SAMPLE_SPLIT = f"""
    pmcprof record -- split 200
    {FOLDED} >folded
    pmcprof report --format json >json
"""


@pytest.mark.statistical
@in_guest("a7 a8-driver a9-driver a15 aarch64", SAMPLE_SPLIT)
def test_cycles_give_the_known_split_with_the_right_callers(job):
    event = only_event(job.json("json"))
    assert (event["name"], event["lost"]) == ("cycles", 0)
    # The emulated core runs at 1 GHz.
    assert event["total"] == pytest.approx(200e6, rel=0.03)
    assert event["coverage"] > 0.97
    assert_split(job.text("folded"))


@in_guest("a15 aarch64", SAMPLE_SPLIT)
def test_a_recording_from_the_board_reports_here_as_it_is(job, pmcprof, work):
    deliver(job, work)
    assert pmcprof.run("report", "--format", "folded").stdout == job.text("folded")
    assert pmcprof.json() == job.json("json")


@pytest.mark.statistical
@in_guest("a15", "pmcprof record -- split-stripped 200")
@pytest.mark.parametrize("option", ["--symfs", "--debug-dir"])
def test_the_workstation_adds_names_lines_and_inlines(job, guests, pmcprof, work, option):
    deliver(job, work)
    assert pmcprof.stacks().share("heavy") == 0

    unstripped = guests.program(machine.ARMHF, "split-debug")
    notes = subprocess.run([f"{machine.ARMHF.triplet}-readelf", "-n", unstripped], check=True,
                           capture_output=True, text=True).stdout
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    copy = work / "host" / {"--symfs": "opt/split-stripped",
                            "--debug-dir": f".build-id/{build_id[:2]}/{build_id[2:]}.debug"}[option]
    copy.parent.mkdir(parents=True)
    shutil.copy(unstripped, copy)

    stacks = pmcprof.stacks(option, work / "host")
    assert stacks.share("main", "first", "heavy", "burn_ms", "spin") == pytest.approx(75, abs=3)
    assert stacks.share("main", "second", "light", "burn_ms", "spin") == pytest.approx(25, abs=3)
    assert re.search(r"workload\.h:\d+", pmcprof.run("report", "--by", "line", option,
                                                     work / "host").stdout)


@pytest.mark.statistical
@in_guest("a15", f"""
    pmcprof record -F 4999 -- lives_in_libc 150
    {FOLDED} >folded
    cp /opt/lives_in_libc .
""")
def test_a_plain_program_in_the_stock_libc_has_whole_stacks(job, work):
    pytest.importorskip("capstone", reason="the referee needs python3-capstone for ARM code")
    (work / "opt").mkdir()
    (work / "opt/lives_in_libc").write_bytes(job.files["lives_in_libc"])
    (work / "lib").symlink_to(debian.tree("sysroot") / "lib")
    (work / "data").write_bytes(job.files["pmcprof.data"])
    tally = edges.judge_samples(recording.read(work / "data"), work)
    assert tally.counts["false"] == 0 and tally.share("whole") >= 0.99, tally.explain()

    stacks = Stacks(job.text("folded"))
    steps = [stacks.share("main", step) for step in ("format", "sort", "parse", "copy")]
    assert min(steps) > 0 and sum(steps) >= 95, stacks


@pytest.mark.statistical
@in_guest("a15", f"""
    split 400 &
    pmcprof record -p $!
    {FOLDED} >folded
""")
def test_attaching_finds_the_mappings_of_a_32_bit_process(job):
    stacks = Stacks(job.text("folded"))
    assert stacks.share("main", "first", "heavy") + stacks.share("main", "second", "light") > 97


@pytest.mark.statistical
@in_guest("a15", f"""
    pmcprof record -e r11 -c 8000000 -- split 500
    {FOLDED} >folded
""")
def test_a_general_counter_samples(job):
    # QEMU lets these overflow only on a 4 ms tick, hence the long period and the few samples.
    assert_split(job.text("folded"), points=5)


@pytest.mark.statistical
@in_guest("a15", f"""
    pmcprof record --off-cpu -- sh -c 'usleep 1500000; true'
    {FOLDED} -e off-cpu --comm usleep >folded
""")
def test_time_off_the_cpu_is_recorded(job):
    stacks = Stacks(job.text("folded"))
    # The rest is spent waiting for the one CPU, which the recorder's start takes too.
    asleep = stacks.weight(lambda stack: any("nanosleep" in frame for frame in stack))
    assert asleep == pytest.approx(1500e6, rel=0.02), stacks
    assert stacks.share("ret_fast_syscall") > 90, stacks


@in_guest("a15", """
    peak_memory pmcprof record -a -F 4999 -- sh -c '
        lives_in_libc 60 & split-debug 60 & for i in $(seq 40); do ls /; done >/dev/null; wait'
    pmcprof report --format json >json
""")
def test_the_recorder_fits_a_256_mb_board(job):
    assert only_event(job.json("json"))["lost"] == 0
    assert int(job.stdout) < 32 * 1024


@in_guest("a15", "wc -c </opt/pmcprof")
def test_the_static_program_is_under_3_mb(job):
    assert int(job.stdout) < 3_000_000


@pytest.mark.statistical
@in_guest("no-pmu no-interrupt wrong-interrupt dead-a8 dead-a9", f"""
    pmcprof record -- split 120
    {FOLDED} >folded
    pmcprof report >text
    attempt named pmcprof record -e cycles -- split 20
""")
def test_a_pmu_that_cannot_sample_falls_back_and_says_why(job, machine_name):
    cause = {
        "no-pmu": "no hardware PMU",
        "no-interrupt": "no overflow interrupt",
        "wrong-interrupt": "interrupt never arrives",
        "dead-a8": "does not move it",
        "dead-a9": "does not move it",
    }[machine_name]
    assert "cpu-clock instead of cycles" in job.stderr and cause in job.stderr
    assert "no usable PMU" in " ".join(job.text("text").split())
    assert_split(job.text("folded"))
    # An event asked for by name is never swapped.
    assert job.text("named.status") == "125\n" and cause in job.text("named.err")


@pytest.mark.statistical
@in_guest("a9-driver", f"""
    set_paranoid 2
    as_nobody pmcprof record -- split 120
    {FOLDED} >folded
    set_paranoid 1
    as_nobody pmcprof record -o allowed -- split 20
    pmcprof report -i allowed --format json
""")
def test_a_core_without_mode_filters_needs_paranoid_1(job):
    assert "cpu-clock instead of cycles" in job.stderr
    assert "cannot leave out kernel mode" in job.stderr
    assert "perf_event_paranoid=1" in job.stderr
    assert_split(job.text("folded"))
    assert only_event(json.loads(job.stdout))["name"] == "cycles"


@pytest.mark.statistical
@in_guest("a15 aarch64", f"""
    pmcprof record -- forked_worker 500
    {FOLDED} --no-inline >folded
""")
def test_a_forked_child_has_the_frames_from_before_the_fork(job):
    stacks = Stacks(job.text("folded"))
    assert stacks.share("main", *["descend"] * 12, "serve", "work") > 95, stacks


@in_guest("a15", f"""
    pmcprof record -c 20000 -- split 1
    {FOLDED} >folded
""")
def test_samples_inside_exec_are_not_truncated(job):
    stacks = Stacks(job.text("folded"))
    in_exec = [stack for stack in stacks.weights if "load_elf_binary" in stack]
    assert in_exec and not [stack for stack in in_exec if "[truncated]" in stack], in_exec
