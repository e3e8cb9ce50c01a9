"""The recorder's time and memory on inputs far past everyday sizes."""

import subprocess
import sys
import tempfile
from pathlib import Path

from measure import ROOT, WORKLOADS, compiled, run, table, timed
from profilers import PMCPROF

sys.path.append(str(ROOT / "tests" / "e2e"))
import large_inputs  # noqa: E402


def recorder_limits(settings):
    """CPU time and memory with many mappings, forks, libraries and generated functions."""
    row = table("The recorder's growth", ["Input", "Own CPU", "Anonymous memory", "Resident"])

    def measure(label, *arguments):
        cost = run(PMCPROF, *arguments, memory=True, cap=settings.cap)
        row(label, f"over {settings.cap} s" if cost.capped else f"{cost.cpu:.2f} s",
            f"{cost.heap_mb:.0f} MB", f"{cost.resident_mb:.0f} MB")

    def record(label, *arguments):
        measure(f"{label}, live", "record", "--", *timed([compiled("come_and_go.c"), *arguments]))

    def report(label, write, *arguments):
        with tempfile.TemporaryDirectory(dir=".") as name:
            directory = Path(name).resolve()
            write(directory, *arguments)
            measure(label, "report", "-i", directory / "perf.data", "--symfs", directory)

    for count in 10_000, 100_000:
        record(f"{count:,} mappings made and dropped", "mappings", count)
    for order in "descending", "overlapping":
        for count in 10_000, 100_000:
            report(f"{count:,} mappings in perf.data, {order}", large_inputs.write_mappings,
                   count, order)
    report("20,000 mappings, 2,000 forks", large_inputs.write_forks, 20_000, 2_000, 0)
    report("the same, and each child maps code", large_inputs.write_forks, 20_000, 2_000, 1)
    for order in "ascending", "random":
        report(f"a JIT map of a million entries, {order}", large_inputs.write_jit_map,
               1_000_000, order)
    report("a jitdump of a million entries", large_inputs.write_jitdump, 1_000_000, "ascending")

    with tempfile.TemporaryDirectory(dir=".") as name:
        library = Path(name, "plugin.so")
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-Wl,--build-id",
                        WORKLOADS / "names" / "plugin.c", "-o", library], check=True)
        paths = large_inputs.write_libraries(Path(name), library, 4_000)
        record("4,000 libraries opened and closed", "libraries",
               *(Path(name, path) for path in paths))
