"""The benchmark's workloads, and how pmcprof and perf are run on them."""

import json
import os
import sys
from pathlib import Path

from measure import BUILD, WORKLOADS, compiled, run, timed

PMCPROF = BUILD / "pmcprof"
RATES = 999, 10000
# -N spares perf the copying of every binary into its cache. New kernels refuse an ordinary user a
# call graph that does not leave out the kernel.
PERF_RECORD = ["perf", "record", "-N"] + ["--user-callchains"] * (os.geteuid() != 0)


def python(rounds):
    return [sys.executable, WORKLOADS / "varied.py", rounds]


def small_builds(count):
    return ["sh", "-c", f"for i in $(seq {count}); do gcc -O1 -c {WORKLOADS}/split.c; done"]


WORK = {
    "cpython": lambda: python(60),
    "g++": lambda: ["g++", "-O2", "-c", WORKLOADS / "much_inlining.cpp"],
    "inlining": lambda: [compiled("much_inlining.cpp"), 200],
    "threads": lambda: [compiled("many_threads.c"), 200, 15],
    "build": lambda: small_builds(80),
}


def ours(rate, command, *options, **settings):
    return run(PMCPROF, "record", "-e", "cpu-clock", "-F", rate, *options, "--", *timed(command),
               **settings)


def perf(rate, command, *options, stack=8192, **settings):
    Path("perf.data").unlink(missing_ok=True)
    return run(*PERF_RECORD, "-e", "cpu-clock", "-F", rate, "--call-graph",
               f"dwarf,{stack}", *options, "--", *timed(command), **settings)


def first_event(path):
    run(PMCPROF, "report", "-i", path, "--no-inline", "-o", "report.json")
    return json.loads(Path("report.json").read_text())["events"][0]
