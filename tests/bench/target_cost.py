"""What sampling costs the profiled program, and the samples that are lost beside a busy one."""

import os
import re
import shutil
import time
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import median, quantiles

from measure import WORKLOADS, compiled, medians, run, table, timed
from profilers import PERF_RECORD, PMCPROF, RATES, first_event, ours, perf, python

CLOCK_MONOTONIC_COARSE = 6  # its resolution is the kernel's tick
USUAL_LOCKED_BYTES = 8 << 20
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.geteuid() == 0)


def lost_share(path):
    event = first_event(path)
    return event["lost"] / (event["lost"] + event["samples"])


def time_in_interrupts(settings):
    row = table("The time that interrupts take from the target, and samples lost at worst",
                ["Rate", "Stack in use", "Copy: pmcprof", "perf", "Time: pmcprof", "perf",
                 "Lost: pmcprof", "perf"])
    for rate, (depth, own_copy, peer_copy) in product(RATES, (
            (70000, 8192, 8192), (70000, 65528, 65528), (1000, None, 8192), (16000, None, 8192))):
        command = [compiled("interrupted.c", f"-DSTACK_BYTES={depth}")]
        options = [f"--call-graph=dwarf,{own_copy}"] if own_copy else []
        lost = defaultdict(list)

        def taken(cost, path=None):
            if path:
                lost[path].append(lost_share(path))
            return float(Path("share").read_text())

        alone, own, peer = medians(
            settings.runs * 3, lambda: taken(run(*timed(command), output="share")),
            lambda: taken(ours(rate, command, *options, output="share"), "pmcprof.data"),
            lambda: taken(perf(rate, command, "--no-bpf-event", stack=peer_copy, output="share"),
                          "perf.data"))
        row(f"{rate} Hz", depth, own_copy or "default", peer_copy, f"{own - alone:.2%}",
            f"{peer - alone:.2%}", *(f"{max(shares):.1%}" for shares in lost.values()))


def run_time(settings):
    row = table("The target's run time with default options, over that under perf with 8 KB",
                ["Work", "Rate", "Median", "Middle half of the pairs"])
    inlining = [compiled("much_inlining.cpp"), 20]
    for (name, command, options), rate in product((
            ("inlining", inlining, []),
            ("gcc", ["gcc", "-O2", "-c", *sorted(WORKLOADS.glob("s[pt]*.c")), "-D_GNU_SOURCE"], []),
            ("cpython, native frames", python(5), ["--no-python"]),
            ("cpython, Python frames", python(5), [])), RATES):
        ratios = [ours(rate, command, *options).target_wall /
                  perf(rate, command, "--no-bpf-event").target_wall
                  for _ in range(settings.runs * 5)]
        low, middle, high = quantiles(ratios)
        row(name, f"{rate} Hz", f"{middle:.3f}", f"{low:.3f} to {high:.3f}")


def slowdown(settings):
    """The target's slowdown, at equal stack copies and with default options"""
    time_in_interrupts(settings)
    run_time(settings)


def loss(settings):
    """What an ordinary user loses beside busy threads, and with a large machine's rings"""
    row = table("Samples lost by an ordinary user",
                ["Busy threads", "Rate", "Rings as on", "pmcprof: median", "worst",
                 "shortened at worst", "perf: median"])
    cpus = os.cpu_count()
    shutil.copy(PMCPROF, "copy-of-pmcprof")
    os.makedirs("anyones", exist_ok=True)
    os.chmod(".", 0o755)
    os.chmod("anyones", 0o777)

    # The limit on locked memory is for all CPUs, so a lower one gives each a large machine's share.
    for threads, rate, like_cpus in ((200, 10000, cpus), (200, 999, cpus), (cpus, 999, 16),
                                     (cpus, 999, 64), (200, 999, 64)):
        locked = USUAL_LOCKED_BYTES * cpus // max(like_cpus, cpus)
        user = ["prlimit", f"--memlock={locked}", *NOBODY]
        what = ["-e", "cpu-clock", "-F", rate, compiled("many_threads.c"), threads, 3000 // threads]
        own, shortened, peer = [], [], []
        for _ in range(settings.runs * 2 - 1):
            run(*user, "./copy-of-pmcprof", "record", "-o", "anyones/own", *what)
            own.append(lost_share("anyones/own"))
            shortened.append(sum(cut["samples"] for cut in first_event("anyones/own")["stacks"]
                                 ["truncated"] if cut["reason"] == "shortened"))
            run(*user, *PERF_RECORD, "--user-callchains", "--no-bpf-event", "--call-graph", "dwarf",
                "-o", "anyones/peer", *what)
            peer.append(lost_share("anyones/peer"))
        row(threads, f"{rate} Hz", f"{like_cpus} CPUs", f"{median(own):.2%}", f"{max(own):.2%}",
            max(shortened), f"{median(peer):.1%}")


def own_shares(folded, pattern):
    """By Python function, the share of samples in which it is the innermost."""
    counts = defaultdict(int)
    for line in Path(folded).read_text().splitlines():
        if names := re.findall(pattern, line):
            counts[names[-1]] += int(line.rsplit(" ", 1)[1])
    return {name: count / sum(counts.values()) for name, count in counts.items()}


def pyspy(settings):
    """Python frames beside py-spy, which pauses the program for each sample"""
    if not shutil.which("py-spy") or os.geteuid() != 0:
        print("\nThe comparison with py-spy needs root, and py-spy on the path.")
        return
    row = table("Python: slowdown by run time, and the largest difference in a function's share",
                ["Rate", "pmcprof", "py-spy", "Difference"])
    command = python(30)

    def peer(rate):
        # py-spy may fail to reap a command that has already exited, so a shell hides its status.
        return run("sh", "-c", '"$@"; true', "sh", "py-spy", "record", "--subprocesses", "--rate",
                   rate, "--format", "raw", "--nolineno", "-o", "peer.folded", "--",
                   *timed(command)).target_wall

    for rate in 100, 999:
        alone, own, other = medians(settings.runs, lambda: run(*timed(command)).target_wall,
                                    lambda: ours(rate, command).target_wall, lambda: peer(rate))
        run(PMCPROF, "report", "--weight", "samples", "-o", "out.folded")
        shares = [own_shares(path, r"[;.]([\w<>]+ \()(?:[^;)]*/)?([^;)/]*\))")
                  for path in ("out.folded", "peer.folded")]
        difference = max(abs(shares[0].get(name, 0) - shares[1].get(name, 0))
                         for name in {*shares[0], *shares[1]})
        row(f"{rate} Hz", f"{own / alone - 1:+.1%}", f"{other / alone - 1:+.1%}",
            f"{100 * difference:.1f} points")


def timers(settings):
    """The target's slowdown under the timer sampler"""
    rate = round(1 / time.clock_getres(CLOCK_MONOTONIC_COARSE))
    row = table(f"The target's slowdown under --sampler timer, beside perf, at {rate} Hz",
                ["By", "pmcprof", "perf"])
    probe = compiled("interrupted.c", "-DSTACK_BYTES=1000", "-DLONGEST_INTERRUPT_NS=1000000000")
    for name, command, measure in (
            ("time stopped", [probe], lambda cost: 1 + float(Path("share").read_text())),
            ("run time", [compiled("much_inlining.cpp"), 60], lambda cost: cost.target_wall)):
        alone, own, peer = medians(
            settings.runs * 3, lambda: measure(run(*timed(command), output="share")),
            lambda: measure(ours(rate, command, "--sampler=timer", output="share")),
            lambda: measure(perf(rate, command, "--no-bpf-event", stack=65528, output="share")))
        row(name, f"{own / alone - 1:+.1%}", f"{peer / alone - 1:+.1%}")
