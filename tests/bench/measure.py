"""Runs one command and says what it cost."""

import ctypes
import os
import signal
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PMCPROF_BUILD", ROOT / "build")).resolve()
TOOLS = BUILD / "tests"
WORKLOADS = ROOT / "tests" / "workloads"
PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Cost:
    wall: float
    cpu: float  # seconds, with children, but without a target that `timed` wrapped
    stderr: str
    capped: bool = False
    target_wall: float = 0
    heap_mb: float = 0  # peak anonymous memory
    resident_mb: float = 0  # peak of that, mapped files and rings together


def compiled(source, *flags):
    program = Path(source).stem + "".join(flags)
    if not os.path.exists(program):
        subprocess.run(["g++" if source.endswith(".cpp") else "gcc", "-O2", "-g", "-pthread",
                        "-D_GNU_SOURCE", *flags, WORKLOADS / source, "-o", program], check=True)
    return f"./{program}"


def timed(command):
    return [TOOLS / "timed", "target.time", *command]


def watch_memory(pid, peaks, done):
    while not done.wait(0.002):
        try:
            lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        except OSError:
            return
        for key, _, value in (line.partition(":") for line in lines):
            if key in peaks:
                peaks[key] = max(peaks[key], int(value.split()[0]) / 1024)


def reap_orphans(group):
    """Their CPU time. perf script does not wait for its addr2line helpers, so we inherit them."""
    seconds = 0
    while True:
        try:
            usage = os.wait4(-group, 0)[2]
        except ChildProcessError:
            return seconds
        seconds += usage.ru_utime + usage.ru_stime


def run(*command, cap=None, memory=False, output=os.devnull):
    """Watching memory takes CPU time from the command, so it belongs in a run of its own."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    Path("target.time").unlink(missing_ok=True)
    peaks, done = {"RssAnon": 0, "VmHWM": 0}, threading.Event()
    with open(output, "wb") as stdout, tempfile.TemporaryFile() as stderr:
        start = time.monotonic()
        process = subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL,
                                   stdout=stdout, stderr=stderr, start_new_session=True)
        limit = threading.Timer(cap or 3600, os.killpg, (process.pid, signal.SIGKILL))
        limit.start()
        if memory:
            threading.Thread(target=watch_memory, args=(process.pid, peaks, done)).start()
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - start
        done.set()
        cpu = usage.ru_utime + usage.ru_stime + reap_orphans(process.pid)
        limit.cancel()
        stderr.seek(0)
        cost = Cost(wall, cpu, stderr.read().decode(errors="replace"), heap_mb=peaks["RssAnon"],
                    resident_mb=peaks["VmHWM"])

    if cap and wall >= cap:
        cost.capped = True
    elif process.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{cost.stderr}")
    if Path("target.time").exists():
        cost.target_wall, target_cpu = map(float, Path("target.time").read_text().split())
        cost.cpu -= target_cpu
    return cost


def medians(runs, *measures):
    """Takes the measures in turn, so that a change in the machine's load touches all alike."""
    return [median(values) for values in zip(*([m() for m in measures] for _ in range(runs)))]


def table(title, headings):
    """Prints a Markdown table's head, and returns the function that prints a row."""
    def row(*cells):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print(f"\n### {title}\n")
    row(*headings)
    row(*["---"] * len(headings))
    return row
