"""A long recording of tasks that come and go. The recorder's memory and descriptors stay flat."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import BUILD, WORKLOADS, compiled, table

CHECKS = 10
# The stack table fills and empties within its cap of 12 MiB, and the queue follows the backlog.
ALLOWED_GROWTH_MB = 16


def observe(pid):
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return (int(status["RssAnon"].split()[0]) / 1024, len(os.listdir(f"/proc/{pid}/fd")),
            len(Path(f"/proc/{pid}/maps").read_text().splitlines()))


def soak(seconds):
    churn = (f"while :; do {compiled('storm.c')} forks 50; ./storm threads 50; "
             f"{compiled('many_threads.c')} 10 3; {sys.executable} {WORKLOADS}/varied.py 1; "
             f"gcc -O1 -c {WORKLOADS}/split.c; sleep 1; done")
    recorder = subprocess.Popen([BUILD / "pmcprof", "record", "--duration", str(seconds + 1),
                                 "sh", "-c", churn])
    row = table("Soak", ["Minutes", "Anonymous MB", "Descriptors", "Mappings", "File MB"])
    seen = []
    for check in range(1, CHECKS + 1):
        time.sleep(seconds / CHECKS)
        seen.append(observe(recorder.pid))
        row(f"{seconds * check / CHECKS / 60:.1f}", f"{seen[-1][0]:.1f}", *seen[-1][1:],
            f"{os.path.getsize('pmcprof.data') / 1e6:.1f}")

    assert recorder.wait() == 0
    report = json.loads(subprocess.check_output([BUILD / "pmcprof", "report", "--format", "json"]))
    assert report["complete"] and report["events"][0]["samples"]
    (warm_memory, warm_descriptors, _), (memory, descriptors, _) = seen[1], seen[-1]
    assert memory < warm_memory + ALLOWED_GROWTH_MB, "memory keeps growing"
    assert descriptors <= warm_descriptors + 2, "descriptors keep growing"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="pmcprof-soak-") as directory:
        os.chdir(directory)
        soak(60 * float(sys.argv[1] if len(sys.argv) > 1 else 30))
