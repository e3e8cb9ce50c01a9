"""What a recorder costs that stays on."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from measure import BUILD

MINUTE = 60
SETTLING = 5  # seconds after a rotation, by when its file is finished


def cpu_seconds(pid: int) -> tuple[float, float]:
    """Of the process's threads, and of the children that it has waited for."""
    threads = sum(int(path.read_text().split()[0])
                  for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return threads / 1e9, (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int | str, key: str) -> float:
    """A figure of /proc/PID/status; 0 for a process that has exited."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return 0
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{key}:")) / 1024


def largest_child(pid: int, until: float) -> float:
    peak = 0.0
    while time.monotonic() < until:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        peak = max([peak, *(megabytes(child, "VmHWM") for child in children)])
        time.sleep(0.002)
    return peak


def stay_on(command: list, count: int) -> list[str]:
    targets = [subprocess.Popen([str(word) for word in command]) for _ in range(count)]
    directory = Path(tempfile.mkdtemp(dir="."))
    recorder = subprocess.Popen(
        [BUILD / "pmcprof", "record", "-e", "cpu-clock", "-F", "19", "--switch-output", "1m", "-o",
         directory / "out", "-p", ",".join(str(target.pid) for target in targets)],
        stderr=subprocess.DEVNULL)
    started = time.monotonic()
    try:
        time.sleep(MINUTE + SETTLING)
        before = cpu_seconds(recorder.pid)
        time.sleep(MINUTE - SETTLING - 1)
        child_mb = largest_child(recorder.pid, started + 2 * MINUTE + SETTLING)
        own, children = (now - then for now, then in zip(cpu_seconds(recorder.pid), before))
        anonymous, resident = (megabytes(recorder.pid, key) for key in ("RssAnon", "VmHWM"))
        size = max(directory.glob("out.*")).stat().st_size
    finally:
        for process in recorder, *targets:
            process.terminate()
            process.wait()
    return [f"{(own + children) / MINUTE / count:.3%}", f"{children / MINUTE / count:.3%}",
            f"{anonymous:.0f}", f"{resident:.0f}", f"{child_mb:.0f}", f"{size / 1e3:.0f}"]
