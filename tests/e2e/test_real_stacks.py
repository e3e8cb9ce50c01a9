"""Real programs, with default options: the referee finds nearly all stacks whole and true."""

import os
import shutil
import subprocess

import pytest

from harness import WORKLOADS, need, need_runtime
from referee.tally import FALSE, WHOLE
from unwinding import TRUNCATED, profile, x86_64

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized, pytest.mark.statistical]

# Before Go 1.21, a function that is called through a pointer and then switches stacks is a gap.
LEAST_WHOLE_IN_GO = 0.97


def assert_whole_and_true(tally, least_whole=0.99):
    """The aim is 1 false sample in 10,000, so runs this short may have one, but not two."""
    assert tally.samples > 100
    assert tally.share(WHOLE) >= least_whole and tally.counts[FALSE] <= 1, tally.explain()


@pytest.fixture(scope="module")
def sources(stage):
    return shutil.copytree(WORKLOADS / "real", stage / "real-stacks", dirs_exist_ok=True)


def compiled(sources, name, *command):
    if not (sources / name).exists():
        subprocess.run([need(command[0]), *command[1:]], cwd=sources, check=True,
                       env={"GOCACHE": str(sources / "cache"), **os.environ, "CGO_ENABLED": "1",
                            "CC": "gcc"})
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
    assert_whole_and_true(anyone.referee(), LEAST_WHOLE_IN_GO if program == "go" else 0.99)


def test_stripped_go_has_its_callers(pmcprof, sources):
    pmcprof.record(*compiled(sources, "bare", "go", "build", "-ldflags=-s -w", "-o", "bare",
                             "work.go"))
    assert_whole_and_true(pmcprof.referee(), LEAST_WHOLE_IN_GO)
    stacks = pmcprof.stacks("--no-inline")
    wrappers = "main.main.func1", "main.main.gowrap1"  # before Go 1.22, and since
    assert sum(stacks.share("runtime.goexit", wrapper, "main.work", "main.grow")
               for wrapper in wrappers) > 2, stacks


def test_the_gofmt_of_go_1_26(pmcprof, work):
    """From this release on, the function table no longer says where the code starts."""
    source = (WORKLOADS / "real" / "work.go").read_text()
    (work / "long.go").write_text(source + source[source.index("\nfunc "):] * 1500)
    pmcprof.record(need_runtime("bin/gofmt"), "-l", *["long.go"] * 3)
    assert_whole_and_true(pmcprof.referee(), LEAST_WHOLE_IN_GO)


@pytest.fixture(scope="module")
def goroutines(sources):
    need("gcc")
    return compiled(sources, "goroutines", "go", "build", "-o", "goroutines",
                    WORKLOADS / "goroutines.go")[0]


@x86_64
@pytest.mark.parametrize("case, leaf, callers", [
    ("allocate", "runtime.(*mheap).alloc.func1", ("main.main", "main.allocate")),
    ("c", "spin_in_c", ("main.main", "main.callC", "main._Cfunc_enter", "runtime.cgocall")),
    ("callback", "runtime.cgocallbackg1", ("main._Cfunc_enter", "runtime.cgocall", "[unknown]")),
])
def test_work_on_another_stack_belongs_to_its_goroutine(pmcprof, goroutines, case, leaf, callers):
    stacks = profile(pmcprof, goroutines, case)
    holding = {stack: weight for stack, weight in stacks.weights.items() if leaf in stack}
    right = sum(weight for stack, weight in holding.items() if ";".join(callers) in ";".join(stack)
                and (stack[1] == TRUNCATED) == (case == "callback"))
    assert right > 0.9 * sum(holding.values()) > 0, stacks
