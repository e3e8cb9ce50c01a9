"""Real programs, with default options: the referee finds 99% of stacks whole and true."""

import os
import shutil
import subprocess

import pytest

from harness import WORKLOADS, need
from referee.tally import FALSE, WHOLE

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized, pytest.mark.statistical]


def assert_whole_and_true(tally):
    """The aim is 1 false sample in 10,000, so runs this short may have one, but not two."""
    assert tally.samples > 100
    assert tally.share(WHOLE) >= 0.99 and tally.counts[FALSE] <= 1, tally.explain()


@pytest.fixture(scope="module")
def sources(stage):
    return shutil.copytree(WORKLOADS / "real", stage / "real")


def compiled(sources, name, *command):
    if not (sources / name).exists():
        subprocess.run([need(command[0]), *command[1:]], cwd=sources, check=True,
                       env={"GOCACHE": str(sources / "cache"), **os.environ})
    return [sources / name]


COMMANDS = {
    "python3": lambda at: [need("/usr/bin/python3"), at / "work.py"],
    "sqlite3": lambda at: [need("sqlite3"), ":memory:", f".read {at}/work.sql"],
    "g++": lambda at: [need("g++"), "-std=c++17", "-c", at / "templates.cc"],
    "node": lambda at: [need("node"), at / "work.js"],
    "rust": lambda at: compiled(at, "rust", "rustc", "-O", "-o", "rust", "work.rs"),
    "go": lambda at: compiled(at, "go", "go", "build", "-o", "go", "work.go"),
}


@pytest.mark.parametrize("program", COMMANDS)
def test_stacks_are_whole(anyone, sources, program):
    anyone.record("--", *COMMANDS[program](sources))
    assert_whole_and_true(anyone.referee())


def test_stripped_go_has_its_callers(pmcprof, sources):
    pmcprof.record(*compiled(sources, "bare", "go", "build", "-ldflags=-s -w", "-o", "bare",
                             "work.go"))
    assert_whole_and_true(pmcprof.referee())
    stacks = pmcprof.stacks("--no-inline")
    assert stacks.share("runtime.goexit", "main.main.func1", "main.work", "main.grow") > 2, stacks
