"""A long, rotating recording of a churn. The recorder's memory and descriptors stay flat."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from continuous import megabytes
from measure import BUILD, WORKLOADS, compiled, table

CHECKS = 10
LOOKS_IN_A_CHECK = 20
FILES_KEPT = 20
ALLOWED_GROWTH_MB = 2


def observe(pid: int, seconds: float) -> list[float]:
    """Each figure rises until a rotation and then falls, so this gives its median."""
    looks = []
    for _ in range(LOOKS_IN_A_CHECK):
        time.sleep(seconds / LOOKS_IN_A_CHECK)
        looks.append((megabytes(pid, "RssAnon"), len(os.listdir(f"/proc/{pid}/fd")),
                      len(Path(f"/proc/{pid}/maps").read_text().splitlines())))
    return [sorted(figures)[LOOKS_IN_A_CHECK // 2] for figures in zip(*looks)]


def soak(seconds: float) -> None:
    others = (f"{compiled('storm.c')} forks 50; {sys.executable} {WORKLOADS}/varied.py 1; "
              f"gcc -O1 -c {WORKLOADS}/split.c; sleep 1")
    churn = (f"{compiled('churn.c')} 0 & trap \"kill $!; rm /tmp/perf-$!.map; exit 0\" TERM; "
             f"while :; do {others}; done")
    with open("log", "w") as log:
        recorder = subprocess.Popen(
            [BUILD / "pmcprof", "record", "--switch-output", "1s", "--switch-max-files",
             str(FILES_KEPT), "-o", "out", "sh", "-c", churn], stderr=log)
    row = table("Soak", ["Minutes", "Builds", "Files", "Anonymous MB", "Descriptors", "Mappings"])
    seen = []
    try:
        for check in range(1, CHECKS + 1):
            seen.append(observe(recorder.pid, seconds / CHECKS))
            row(f"{seconds * check / CHECKS / 60:.1f}", Path("rounds").read_text().strip(),
                Path("log").read_text().count("wrote "), f"{seen[-1][0]:.1f}", *seen[-1][1:])
    finally:
        recorder.terminate()
    assert recorder.wait() == 0

    files = sorted(Path().glob("out.*"))
    assert len(files) == FILES_KEPT
    report = json.loads(subprocess.check_output(
        [BUILD / "pmcprof", "report", "-i", files[-2], "--format", "json", "-n", "0"]))
    names = " ".join(function["name"] for function in report["events"][0]["functions"])
    assert report["complete"] and "work_of_build_" in names and "generated_in_round_" in names

    early, late = ([max(figures) for figures in zip(*part)] for part in (seen[1:4], seen[-2:]))
    assert late[0] < early[0] + ALLOWED_GROWTH_MB, "memory keeps growing"
    assert late[1] <= early[1] + 4, "descriptors keep growing"
    assert late[2] <= 2 * early[2], "mappings keep growing"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="pmcprof-soak-") as directory:
        os.chdir(directory)
        soak(60 * float(sys.argv[1] if len(sys.argv) > 1 else 30))
