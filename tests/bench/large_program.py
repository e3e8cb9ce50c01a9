"""OpenJDK's virtual machine, whose libjvm.so has about 300 MB of debug information once inflated.

Installing openjdk-17-dbg would upgrade the machine's own Java and change what the tests see, so
the packages are unpacked into the build directory.
"""

import os
import re
import shutil
import subprocess
from argparse import Namespace
from pathlib import Path
from statistics import median

from measure import BUILD, WORKLOADS, Cost, run, table, timed
from profilers import PERF_RECORD, PMCPROF

PACKAGES = "openjdk-17-jre-headless", "openjdk-17-dbg"
UNPACKED = BUILD / "large-program"
SAMPLING = "-e", "cpu-clock", "-F", 999
ROUNDS = 60


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, errors="replace").stdout


def unpack() -> None:
    root = Path("unpacked").resolve()
    output_of("apt-get", "download", *PACKAGES)
    for package in Path().glob("openjdk-*.deb"):
        output_of("dpkg", "-x", package, root)
        package.unlink()
    for link in list(root.glob("usr/lib/jvm/**/*")):
        if link.is_symlink() and (target := os.readlink(link)).startswith("/etc/"):
            link.unlink()
            link.symlink_to(os.path.relpath(f"{root}{target}", link.parent))
    # Both profilers look for a debug file beside the library, by the name in its debug link.
    [library] = root.glob("usr/lib/jvm/java-17-*/lib/server/libjvm.so")
    build_id = re.findall(r"Build ID: (\w+)", output_of("readelf", "-n", library))[0]
    name = re.findall(r"\] +(\S+)", output_of("readelf", "-p", ".gnu_debuglink", library))[0]
    (root / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug").rename(
        library.with_name(name))
    shutil.move(root, UNPACKED)


def ours(command: list, memory: bool = False) -> list[Cost]:
    return [run(PMCPROF, "record", *SAMPLING, "--", *timed(command), memory=memory),
            run(PMCPROF, "report", "-o", "out.folded", memory=memory)]


def perf(command: list, cap: float) -> list[Cost]:
    Path("perf.data").unlink(missing_ok=True)
    return [run(*PERF_RECORD, *SAMPLING, "--call-graph", "dwarf", "--", *timed(command),
                memory=True),
            run("perf", "script", "-i", "perf.data", cap=cap, memory=True)]


def cells(runs: list[list[Cost]], watched: list[Cost]) -> list[str]:
    over = "over " * any(step.capped for step in watched)
    wait = median(sum(step.wall - step.target_wall for step in steps) for steps in runs)
    cpu = median(sum(step.cpu for step in steps) for steps in runs)
    return [f"{over}{wait:.2f} s", f"{over}{cpu:.2f} s",
            f"{max(step.heap_mb for step in watched):.0f}",
            f"{max(step.resident_mb for step in watched):.0f}"]


def large_program(settings: Namespace) -> None:
    """The wait after a JVM with 300 MB of debug information ends"""
    try:
        if not UNPACKED.exists():
            unpack()
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"\nThe large program needs Debian's {' and '.join(PACKAGES)}, through `apt-get "
              f"download`: {getattr(error, 'stderr', None) or error}")
        return
    [java] = UNPACKED.glob("usr/lib/jvm/java-17-*/bin/java")
    source = WORKLOADS / "CompileItself.java"
    command = [java, source, source, ROUNDS]

    row = table("A JVM with its debug information at 999 Hz, to stacks with inlines",
                ["Profiler", "Wait beyond the target's run", "Own CPU", "Anonymous MB",
                 "Resident MB"])
    row("pmcprof record + report",
        *cells([ours(command) for _ in range(settings.runs)], ours(command, memory=True)))
    peer = perf(command, settings.cap)
    row("perf record + script, without addr2line's memory", *cells([peer], peer))
