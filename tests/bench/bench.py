"""pmcprof beside perf, flamegraph.pl and samply, on the same work, in turn. Figures are medians."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from statistics import median

from continuous import stay_on
from large_program import large_program
from measure import ROOT, TOOLS, compiled, medians, run, table
from profilers import (PERF_RECORD, PMCPROF, RATES, WORK, first_event, ours, perf, python,
                       small_builds)
from recorder_limits import recorder_limits
from report_limits import report_limits
from target_cost import loss, pyspy, slowdown, timers

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
SKIPPED = 77


def bytes_a_sample(path):
    return os.path.getsize(path) / first_event(path)["samples"]


def compare_once(rate, command, cap, figures):
    def note(**values):
        for name, value in values.items():
            figures[name].append(value)

    recording = ours(rate, command, "--no-python")  # perf gives native frames only
    event = first_event("pmcprof.data")
    note(cpu=recording.cpu + run(PMCPROF, "report", "-o", "out.folded").cpu,
         svg=run(PMCPROF, "report", "-o", "out.svg").wall, size=bytes_a_sample("pmcprof.data"),
         samples=event["samples"], lost=event["lost"], whole=event["whole_stacks"],
         perl=run("perl", FLAMEGRAPH, "out.folded").wall)

    note(perf_record=perf(rate, command).cpu, perf_size=bytes_a_sample("perf.data"))
    if not any(figures["capped"]):
        script = run("perf", "script", "-i", "perf.data", cap=cap)
        note(script_cpu=script.cpu, script_wall=script.wall, capped=script.capped)
    note(imported=run(PMCPROF, "report", "-i", "perf.data", "--no-inline", "-o", "out.folded").cpu)
    if shutil.which("samply"):
        note(samply=run("samply", "import", "--save-only", "-o", "samply.json", "perf.data").cpu)
    perf(rate, command, "-z")
    note(zstd_size=bytes_a_sample("perf.data"))


def ratio(peer, own, capped=False):
    return f"{'over ' if capped else ''}{peer / own:.{0 if peer > 20 * own else 1}f}x"


def compare(settings):
    """CPU, waiting and size on each workload"""
    results = {}
    for name in settings.work:
        for rate in RATES:
            figures = defaultdict(list)
            for _ in range(settings.runs):
                compare_once(rate, WORK[name](), settings.cap, figures)
            results[f"{name}, {rate} Hz"] = {
                key: (max if key in ("capped", "lost") else median)(values)
                for key, values in figures.items()}
            results[f"{name}, {rate} Hz"]["lowest"] = min(
                (record + script) / own for record, script, own
                in zip(figures["perf_record"], cycle(figures["script_cpu"]), figures["cpu"]))

    row = table("The profiler's own CPU, from start to folded stacks with inlines",
                ["Work", "Samples", "Lost", "Whole", "pmcprof", "perf record + script", "Ratio",
                 "In the worst run"])
    for name, f in results.items():
        peer = f["perf_record"] + f["script_cpu"]
        row(name, f"{f['samples']:,.0f}", f["lost"], f"{f['whole']:.1%}", f"{f['cpu']:.3f} s",
            f"{peer:.2f} s{' when capped' * f['capped']}", ratio(peer, f["cpu"], f["capped"]),
            ratio(f["lowest"], 1, f["capped"]))

    row = table("Finished recording to SVG, wall time",
                ["Work", "pmcprof", "perf script alone", "Ratio", "flamegraph.pl alone"])
    for name, f in results.items():
        row(name, f"{f['svg']:.3f} s", f"{f['script_wall']:.2f} s{' (capped)' * f['capped']}",
            ratio(f["script_wall"], f["svg"], f["capped"]), f"{f['perl']:.2f} s")

    row = table("Bytes a sample", ["Work", "pmcprof", "perf", "perf -z", "Ratio to -z"])
    for name, f in results.items():
        row(name, f"{f['size']:.1f}", f"{f['perf_size']:,.0f}", f"{f['zstd_size']:.0f}",
            ratio(f["zstd_size"], f["size"]))

    row = table("The same perf.data to stacks, CPU",
                ["Work", "pmcprof --no-inline", "samply import", "Ratio"])
    for name, f in results.items():
        peer = (f"{f['samply']:.3f} s", ratio(f["samply"], f["imported"])) if "samply" in f else \
            ("not installed", "")
        row(name, f"{f['imported']:.3f} s", *peer)


def start(settings):
    """`record -- true`"""
    own, peer = medians(settings.runs * 3, lambda: run(PMCPROF, "record", "--", "true").wall,
                        lambda: run(*PERF_RECORD, "--call-graph", "dwarf", "true").wall)
    table("`record -- true`, wall time", ["pmcprof", "perf", "Ratio"])(
        f"{own:.3f} s", f"{peer:.2f} s", ratio(peer, own))


def memory(settings):
    """Peak memory"""
    row = table("Peak memory at 10 kHz in MB: anonymous (and all that was resident)",
                ["Work", "pmcprof record", "Rings", "pmcprof report", "perf record", "perf script"])
    for name in settings.work:
        command = WORK[name]()
        costs = [ours(10000, command, memory=True),
                 run(PMCPROF, "report", "-o", "out.svg", memory=True),
                 perf(10000, command, memory=True),
                 run("perf", "script", "-i", "perf.data", memory=True, cap=min(settings.cap, 10))]
        cells = [f"{c.heap_mb:.0f} ({c.resident_mb:.0f}){', capped' * c.capped}" for c in costs]
        row(name, cells[0], f"{ring_megabytes():.0f}", *cells[1:])


def ring_megabytes():
    run(PMCPROF, "record", "-F", 10000, "-o", os.devnull, "sh", "-c", "cat /proc/$PPID/maps",
        output="maps")
    spans = re.findall(r"^(\w+)-(\w+) .*perf_event", Path("maps").read_text(), re.MULTILINE)
    return sum(int(end, 16) - int(begin, 16) for begin, end in spans) / 2**20


def growth(settings):
    """Ten times the samples, threads and processes"""
    row = table("Growth: CPU and anonymous memory, at one and at ten times the size",
                ["What grows", "Once", "Tenfold", "CPU ratio"])

    def report_on(samples):
        if not os.path.exists(f"{samples}.data"):
            ours(10000, WORK["cpython"]())
            run(TOOLS / "repeat_recording", "pmcprof.data", samples, output=f"{samples}.data")
        return lambda **how: run(PMCPROF, "report", "-i", f"{samples}.data", "-o", "out.svg", **how)

    def report_on_files(count):
        if not os.path.exists("minute.data"):
            ours(1000, WORK["cpython"]())
            os.rename("pmcprof.data", "minute.data")
        os.makedirs(f"{count}-files", exist_ok=True)
        for i in range(count):
            Path(f"{count}-files/{i}").write_bytes(Path("minute.data").read_bytes())
        return lambda **how: run(PMCPROF, "report", f"{count}-files", "-o", "out.svg", **how)

    def record_of(command):
        return lambda **how: ours(10000, command, **how)

    threads = compiled("many_threads.c")
    for name, measure in {
        "record: 10,000 samples": lambda n: record_of(python(20 * n)),
        "record: 100 threads": lambda n: record_of([threads, 100 * n, 5]),
        "record: 60 processes": lambda n: record_of(small_builds(20 * n)),
        "report: 1,000,000 samples": lambda n: report_on(1000000 * n),
        "report: 144 files": lambda n: report_on_files(144 * n),
    }.items():
        sizes = measure(1), measure(10)
        cpu = medians(settings.runs, *(lambda size=size: size().cpu for size in sizes))
        row(name, *(f"{seconds:.3f} s, {size(memory=True).heap_mb:.0f} MB"
                    for seconds, size in zip(cpu, sizes)), ratio(cpu[1], cpu[0]))


def continuous(settings):
    """Staying on at 19 Hz; two minutes a row"""
    row = table("Rotating every minute at 19 Hz, in the second minute",
                ["Busy processes", "Own CPU, of a busy one's", "Of which adding lines",
                 "Anonymous MB", "Resident MB", "Child's resident MB", "KB a file"])
    for count in 1, os.cpu_count():
        row(count, *stay_on(python(10**6), count))


def inner(settings):
    """The ring reader, the unwinder, and 64 simulated CPUs"""
    print("\n### Inner loops\n", flush=True)
    for tool in sorted(TOOLS.glob("bench_*")):
        subprocess.run([tool], check=True)


def arm(settings):
    """The recorder's instructions per sample on an emulated ARMv7"""
    print("\n### ARMv7, emulated\n", flush=True)
    status = subprocess.run([ROOT / "tests" / "guest" / "cost"]).returncode
    if status not in (0, SKIPPED):
        raise SystemExit(status)


PARTS = {part.__name__: part
         for part in (compare, large_program, start, slowdown, loss, timers, pyspy, memory, growth,
                      recorder_limits, report_limits, continuous, inner, arm)}


def main():
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=3, help="runs behind each median (3)")
    parser.add_argument("--cap", type=float, default=120, help="seconds a peer may take (120)")
    parser.add_argument("--work", action="append", choices=WORK, help="only this workload")
    parser.add_argument("parts", nargs="*", metavar="PART", help="\n".join(
        f"{name:17}{part.__doc__}" for name, part in PARTS.items()))
    settings = parser.parse_args()
    settings.work = settings.work or list(WORK)
    if set(settings.parts) - set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{os.cpu_count()} CPUs ({model[1] if model else os.uname().machine}), Linux "
          f"{os.uname().release}, {subprocess.getoutput('perf --version')}, Python "
          f"{sys.version.split()[0]}, as {'root' if os.geteuid() == 0 else 'an ordinary user'}")
    with tempfile.TemporaryDirectory(prefix="pmcprof-bench-") as directory:
        os.chdir(directory)
        for name in settings.parts or PARTS:
            PARTS[name](settings)


if __name__ == "__main__":
    main()
