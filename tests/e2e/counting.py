"""What the tests of stat and of attaching share."""

import contextlib
import json
import os
import resource
import subprocess
from pathlib import Path

from harness import wait_until


def stat(pmcprof, *arguments, **options):
    """The counters of stat --json, which is all that it writes to standard error."""
    return json.loads(pmcprof.run("stat", "--json", *arguments, **options).stderr)["counters"]


def limit(kind, soft, hard=None):
    """Options that run pmcprof under a resource limit."""
    return {"preexec_fn": lambda: resource.setrlimit(kind, (soft, soft if hard is None else hard))}


class Herd:
    """A running herd.c."""

    def __init__(self, process):
        self.process = process
        self.pid = process.pid
        assert process.stdout.readline() == b"ready\n"

    def round(self):
        self.process.stdin.write(b"\n")
        assert self.process.stdout.readline() == b"done\n"

    def tids(self):
        return sorted(int(tid) for tid in os.listdir(f"/proc/{self.pid}/task"))

    def await_sleep(self):
        """Returns once every thread is asleep, and none has run since the previous look."""
        looks = [None]

        def is_at_rest():
            looks.append([line for tid in self.tids() for line in
                          Path(f"/proc/{self.pid}/task/{tid}/status").read_text().split("\n")
                          if line.startswith("State") or "ctxt_switches" in line])
            return looks[-1] == looks[-2] and all(
                "sleeping" in line for line in looks[-1] if line.startswith("State"))
        wait_until(is_at_rest)

    def span(self, line=""):
        """The command that makes a measurement last for exactly one round. Use with `pipes`."""
        return "--", "sh", "-c", f"echo {line}; read reply"

    @property
    def pipes(self):
        return {"stdin": self.process.stdout, "stdout": self.process.stdin}


@contextlib.contextmanager
def herd(pmcprof, build, mode, threads, faults):
    with pmcprof.spawn(build("herd.c"), mode, threads, faults, bufsize=0,
                       stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            running = Herd(process)
            if mode == "waiting":
                running.round()  # takes the faults of a first run: code, stacks, lazy binding
                running.await_sleep()
            yield running
        finally:
            process.kill()
