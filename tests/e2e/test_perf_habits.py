"""perf's options work, or are answered with our way of saying it."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest


def test_record_takes_q_z_and_f_max(pmcprof):
    limit = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
    loop = "i=0; while [ $i -lt 9000 ]; do i=$((i+1)); done"
    assert pmcprof.record("-q", "-z", "-F", "max", "-g", "--", "sh", "-c", loop).stderr == ""
    periods = map(int, re.findall(r"(\d+) cpu-clock:", pmcprof.run("script").stdout))
    assert min(periods) == pytest.approx(1e9 / min(limit, 100000), rel=0.05)
    assert "error: " in pmcprof.record("-q", "./missing", status=127).stderr


def test_a_delay_is_in_milliseconds(pmcprof):
    assert "delay of 60000 ms" in pmcprof.record("-D", 60000, "true").stderr
    assert "never switched on" in pmcprof.record("-D", -1, "true").stderr


def test_stat_d_adds_the_caches(pmcprof):
    def events(*options):
        counts = json.loads(pmcprof.run("stat", "-j", *options, "true").stderr)
        return [counter["event"] for counter in counts["counters"]]

    assert events("-d") == events() + ["L1-dcache-loads", "L1-dcache-load-misses", "LLC-loads",
                                       "LLC-load-misses"]
    assert "dTLB-load-misses" in events("-dd")


@pytest.mark.parametrize("options", [[], ["-r", "2"]])
def test_stat_x_has_the_fields_of_perf(pmcprof, options):
    words = ["stat", "-x,", "-e", "task-clock,page-faults:u,cycles:u", *options, "true"]
    ours = [line.split(",") for line in pmcprof.run(*words).stderr.splitlines()]
    assert [row[1:3] for row in ours] == [["msec", "task-clock"], ["", "page-faults:u"],
                                          ["", "cycles:u"]]
    assert 0 < float(ours[0][0]) < 1000 and int(ours[1][0]) > 10 and ours[0][-3] == "100.00"
    assert ours[2][0].isdigit() or (ours[2][0].startswith("<not ") and ours[2][-1])
    if not shutil.which("perf"):
        pytest.skip("perf is not installed, so the number of fields was not compared")
    theirs = subprocess.run(["perf", *words], capture_output=True, text=True, check=True).stderr
    assert [len(row) for row in ours] == [line.count(",") + 1 for line in theirs.splitlines()]


@pytest.mark.parametrize("words, advice", [
    ("report -g", "--format tree"), ("report --percent-limit=1", "-n N"),
    ("script --comms a", "--comm NAME"), ("record --all-user true", ":u"),
    ("stat --timeout 5 true", "--duration"), ("archive", "copying it is enough")])
def test_what_we_lack_is_answered(pmcprof, words, advice):
    result = pmcprof.run(*words.split(), status=None)
    assert result.returncode and advice in result.stderr and result.stderr.count("\n") == 1
