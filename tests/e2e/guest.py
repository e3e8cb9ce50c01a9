"""Runs tests' scripts in emulated ARM machines: each machine boots once, for all of its tests."""

import concurrent.futures
import os
import subprocess
import textwrap

import pytest

import machine
from harness import WORKLOADS, Stacks

# The programs on the guest's PATH: name, source and flags beyond a plain -O2.
PROGRAMS = [
    ("split", "split.c", ()),
    ("split-debug", "split.c", ("-g",)),
    ("known_loop", "known_loop.c", ()),
    ("compute_and_touch", "compute_and_touch.c", ()),
    ("forked_worker", "forked_worker.c", ()),
    ("herd", "herd.c", ()),
    ("peak_memory", "peak_memory.c", ()),
    ("sensitive", "sensitive.c", ()),
    ("handover", "handover.c", ()),
    ("stuck", "stuck.c", ()),
    ("lives_in_libc", "lives_in_libc.c", ()),
]


def in_guest(setups, script):
    """Marks a test whose `job` argument is the result of the script, once for each set-up."""
    def mark(test):
        jobs = [pytest.param((name, textwrap.dedent(script)), id=name) for name in setups.split()]
        test = pytest.mark.parametrize("job", jobs, indirect=True)(test)
        return pytest.mark.guest(pytest.mark.timeout(2 * machine.BOOT_TIMEOUT)(test))
    return mark


class Guests:
    """Boots the machines that the selected tests need, as many at once as there are CPUs."""

    def __init__(self, items, directory):
        self.directory = directory
        self.programs = {}
        self.scripts = {}
        for item in items:
            if "job" in item.fixturenames:
                name, script = item.callspec.params["job"]
                self.scripts.setdefault(name, {})[script] = None
        self.pool = concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        self.boots = {name: self.start(name) for name in self.scripts}

    def start(self, name):
        setup = machine.SETUPS[name]
        try:
            programs = self.build(setup.architecture)
        except machine.Unavailable as reason:
            return reason
        return self.pool.submit(machine.boot, setup, list(self.scripts[name]), programs)

    def program(self, architecture, name):
        return self.directory / architecture.debian / name

    def build(self, architecture):
        if architecture not in self.programs:
            (self.directory / architecture.debian).mkdir(exist_ok=True)
            programs = [machine.cross_compile(architecture, WORKLOADS / source,
                                              self.program(architecture, name), *flags)
                        for name, source, flags in PROGRAMS]
            stripped = self.program(architecture, "split-stripped")
            subprocess.run([f"{architecture.triplet}-strip", "-o", stripped,
                            self.program(architecture, "split-debug")], check=True)
            self.programs[architecture] = [*programs, stripped]
        return self.programs[architecture]

    def result(self, name, script):
        if isinstance(self.boots[name], machine.Unavailable):
            pytest.skip(f"no ARM guest: {self.boots[name]}")
        result = self.boots[name].result()[list(self.scripts[name]).index(script)]
        assert result.status == 0, result.stderr
        return result

    def close(self):
        self.pool.shutdown(cancel_futures=True)


def counters(job, name):
    """The entries of a `stat --json` file, by event."""
    return {counter["event"]: counter for counter in job.json(name)["counters"]}


def assert_split(folded, points=3):
    """Checks a profile of the split workload, in which both callers must be right."""
    stacks = Stacks(folded)
    assert stacks.share("main", "first", "heavy") == pytest.approx(75, abs=points), stacks
    assert stacks.share("main", "second", "light") == pytest.approx(25, abs=points), stacks


def checks(job, name="doctor"):
    """The entries of `doctor --json >doctor`, by name."""
    return {check["name"]: check for check in job.json(name)["checks"]}
