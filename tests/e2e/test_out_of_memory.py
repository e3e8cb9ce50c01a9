"""Each allocation fails in turn. Each run must give a clean error or a true result, and no leak."""

import concurrent.futures
import os
import platform
import re
import subprocess
from typing import NamedTuple

import pytest

from harness import Stacks, need

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized,
              pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")]

USAGE_STATUS = 2  # of any failure while the command line is read


class Run(NamedTuple):
    number: int
    status: int
    stdout: bytes
    stderr: str
    log: str

    def counts(self):
        """How many allocations it made, and how many were left at its end."""
        return tuple(map(int, re.search(r"(\d+) allocations, (-?\d+) left", self.log).groups()))


@pytest.fixture
def fail_each(pmcprof, build, work):
    library = build("failing_malloc.c", "-shared", "-fPIC")

    def run(number, arguments):
        log = work / f"log{number}"
        done = pmcprof.run(*arguments, status=None, encoding=None, env={
            **os.environ, "LD_PRELOAD": str(library), "ALLOCATION_LOG": str(log),
            "FAIL_ALLOCATION": str(number), "MALLOC_PERTURB_": "165"})
        return Run(number, done.returncode, done.stdout, done.stderr.decode(), log.read_text())

    # The library's own start leaves a few blocks behind.
    _, unavoidable = run(0, ["--version"]).counts()

    def fault_of(run, clean, error_status, check_result):
        if run.status not in (0, error_status, USAGE_STATUS):
            return f"exit status {run.status}"
        if run.counts()[1] != unavoidable:
            return f"{run.counts()[1] - unavoidable} blocks leaked"
        if run.status:
            return None if re.search("^pmcprof: error: .*memory", run.stderr, re.M) else "no cause"
        if re.search("warning: .*memory", run.stderr) or check_result(run, clean):
            return None
        return "a wrong result, and no warning"

    def describe(run, fault):
        offsets = re.findall(r"pmcprof\(\+(0x\w+)\)", run.log)
        names = subprocess.check_output([need("addr2line"), "-fe", pmcprof.binary, *offsets],
                                        input="", text=True).split("\n")[:-1:2]
        return f"allocation {run.number}, in {' < '.join(names[:6])}: {fault}\n{run.stderr[-400:]}"

    def fail_each(*arguments, error_status, check_result):
        """`check_result(run, clean)` judges a run that succeeded, beside one with no failure."""
        # A rare sample in the C library makes a run allocate several times as often as most do.
        clean = sorted((run(0, arguments) for _ in range(5)), key=Run.counts)[2]
        assert clean.status == 0 and clean.counts()[1] == unavoidable, clean
        assert check_result(clean, clean)

        def trial(number):
            result = run(number, arguments)
            return result, fault_of(result, clean, error_status, check_result)

        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            trials = list(pool.map(trial, range(1, clean.counts()[0] + 1)))
        faults = [describe(result, fault) for result, fault in trials if fault]
        assert not faults, f"{len(faults)} of {len(trials)}:\n" + "\n".join(faults)
        # How much a run allocates depends on where its samples fall, so some end before their turn.
        reached = [result for result, _ in trials if result.number <= result.counts()[0]]
        assert len(reached) > 100
        assert sum(result.status == error_status for result in reached) > len(reached) / 4

    return fail_each


@pytest.fixture
def workload(build):
    """Static, so that a run reads one small file, with its names and lines."""
    return [build("split.c", "-g", "-static"), 4]


def test_record(fail_each, pmcprof, workload):
    def has_the_workloads_stacks(run, _clean):
        report = pmcprof.run("report", "-i", "-", "--format", "folded", "--no-inline",
                             input=run.stdout, encoding=None)
        stacks = Stacks(report.stdout.decode())
        return stacks.share("main", "first", "heavy") > 0

    fail_each("record", "-e", "cpu-clock:u", "-F", 5000, "-o", "-", *workload, error_status=125,
              check_result=has_the_workloads_stacks)


def words(output):
    """Text may be left unwrapped."""
    return output.split()


@pytest.mark.parametrize("format", ["text", "html", "pprof"])
def test_report(fail_each, pmcprof, workload, format):
    pmcprof.record("-e", "cpu-clock:u", "-F", 5000, *workload)
    fail_each("report", "--format", format, error_status=1,
              check_result=lambda run, clean: words(run.stdout) == words(clean.stdout))
