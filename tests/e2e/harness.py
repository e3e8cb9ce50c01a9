"""What the end-to-end tests share: running pmcprof, and reading its reports."""

import functools
import json
import os
import platform
import pwd
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from referee import edges, recording

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PMCPROF_BUILD", ROOT / "build")).resolve()
WORKLOADS = ROOT / "tests" / "workloads"
RUNTIMES = ROOT / "build-runtimes"  # those that scripts/test installs from conda-forge
SHARED = ROOT.parent / "shared"

# A frame of the dynamic loader, with or without its symbols, or of the kernel's exec or exit.
START_OR_EXIT = re.compile(r"_dl_\w+|dl_main|ld-linux\S*\+0x\w+|bprm_execve|do_exit")

# Runs for a second by the clock that the timer sampler uses, which counts ticks. On a shared CPU
# that clock can be far from a thread's exact time, which the workloads in C go by.
SECOND_OF_TICKS = ("sh", "-c", "trap 'exit 0' XCPU; ulimit -S -t 1; while :; do :; done")

# The processes that the current test has started; verdicts.py looks for crashes among them.
launched = []


def need(*programs):
    """Skips the test unless every program is installed, and returns the first one's path."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    return shutil.which(programs[0])


def need_runtime(path):
    if not (RUNTIMES / path).exists():
        pytest.skip(f"{RUNTIMES.name}/{path} is missing; scripts/test installs it with micromamba")
    return RUNTIMES / path


def need_root(purpose):
    if os.geteuid() != 0:
        pytest.skip(f"needs root {purpose}")


def need_success(command, cause, reason, **options):
    """Skips the test if `command` fails with a message that matches `cause`.

    Any other failure fails the test, so that a skip cannot stand in for a fault.
    """
    result = subprocess.run([str(word) for word in command], stdin=subprocess.DEVNULL, text=True,
                            capture_output=True, env={**os.environ, "LC_ALL": "C"}, **options)
    if result.returncode and re.search(cause, result.stderr):
        pytest.skip(reason)
    assert result.returncode == 0, result.stderr


def need_namespaces(*options):
    """Returns the unshare command with these options, or skips if the kernel refuses them."""
    command = [need("unshare"), *options]
    need_success([*command, "true"], "Operation not permitted|Permission denied|Invalid argument",
                 f"the kernel refuses unshare {' '.join(options)}")
    return command


@functools.cache
def links_an_empty_program(compiler, flags):
    with tempfile.TemporaryDirectory() as directory:
        return not subprocess.run([compiler, "-xc", "-", "-o", f"{directory}/empty", *flags],
                                  input=b"#include <stdio.h>\nint main(void) { return 0; }",
                                  capture_output=True).returncode


def need_toolchain(*flags, compiler="gcc"):
    """Skips the test if the linker or the C library that these flags ask for is not installed."""
    flags = tuple(flag for flag in map(str, flags) if re.match("-m32|-fuse-ld|-static", flag))
    if flags and not links_an_empty_program(need(compiler), flags):
        pytest.skip(f"{compiler} cannot link even an empty program with {' '.join(flags)}")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def library_example():
    """The C program that the manual shows."""
    return (ROOT / "docs" / "library.md").read_text().split("```c\n")[1].split("```")[0]


def need_node_packages(*packages):
    """Installs those of package.json, if one of these is missing."""
    need("node", "npm")
    version = subprocess.check_output(["node", "-p", "process.versions.node"], text=True)
    if tuple(map(int, version.split(".")[:2])) < (18, 18):
        pytest.skip("needs Node 18.18 or later")
    if not all((ROOT / "node_modules" / package).exists() for package in packages):
        subprocess.run(["npm", "ci", "--loglevel=error"], cwd=ROOT, check=True)


def run_browser_tests(directory, script, *arguments):
    """Runs a script of tests/browser on the reports in `directory`."""
    need(os.environ.get("CHROMIUM", "chromium"))
    need_node_packages("playwright-core", "speedscope")
    result = subprocess.run(["node", ROOT / "tests" / "browser" / script, *arguments],
                            cwd=directory, capture_output=True, text=True)
    assert result.returncode == 0 and "# pass 0" not in result.stdout, result.stdout + result.stderr


def paranoid_level():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


class Stacks:
    """A folded report: each stack is a tuple of the thread's name, then frames outermost first."""

    def __init__(self, text):
        self.weights = {}
        for line in text.split("\n")[:-1]:
            stack, weight = line.rsplit(" ", 1)
            self.weights[tuple(stack.split(";"))] = int(weight)
        self.total = sum(self.weights.values())

    def weight(self, matches):
        return sum(weight for stack, weight in self.weights.items() if matches(stack))

    def percent(self, matches):
        """The percentage of weight in matching stacks, beside the rest of the programs' own work.

        Starting and exiting take a cold machine many times longer, so they do not count against
        a match. A stack that ends where a matching one does always counts: the loader leaves old
        return addresses behind, which a faulty unwinder could take for callers.
        """
        leaves = {stack[-1] for stack in self.weights if matches(stack)}
        if not leaves:
            assert self.total, "there are no samples"
            return 0
        return 100 * self.weight(matches) / self.weight(
            lambda stack: stack[-1] in leaves or not any(map(START_OR_EXIT.fullmatch, stack[1:])))

    def share(self, *calls):
        """The `percent` of stacks that hold these frames, each calling the next."""
        return self.percent(
            lambda stack: any(stack[i:i + len(calls)] == calls for i in range(1, len(stack))))

    def __repr__(self):
        heaviest = sorted(self.weights.items(), key=lambda item: -item[1])[:12]
        return "\n".join(f"{';'.join(stack)[-400:]} {weight}" for stack, weight in heaviest)


class Pmcprof:
    """Runs pmcprof in one directory, as the current user or as nobody."""

    def __init__(self, binary, directory, as_nobody=False):
        self.binary = binary
        self.directory = directory
        self.identity = {}
        if as_nobody:
            nobody = pwd.getpwnam("nobody")
            self.identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def spawn(self, *command, **options):
        """Starts any command as this user, in this directory."""
        launched.append(subprocess.Popen([str(word) for word in command], cwd=self.directory,
                                         **self.identity, **options))
        return launched[-1]

    def start(self, *arguments, **options):
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return self.spawn(self.binary, *arguments, **{**defaults, **options})

    def run(self, *arguments, status=0, input=None, **options):
        """Runs to the end and checks the exit status, unless that is None."""
        options.setdefault("stdin", subprocess.DEVNULL if input is None else subprocess.PIPE)
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(input)
            except BaseException:
                process.kill()
                raise
        if status is not None and process.returncode != status:
            # Not an assertion: only those get a second try in a statistical test.
            pytest.fail(f"exit status {process.returncode}, not {status}\n{stderr}")
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def record(self, *arguments, **options):
        """Samples cpu-clock unless told otherwise, so that results do not depend on a PMU."""
        event = () if "-e" in arguments else ("-e", "cpu-clock")
        return self.run("record", *event, *arguments, **options)

    def json(self, *arguments):
        return json.loads(self.run("report", "--format", "json", *arguments).stdout)

    def referee(self, name="pmcprof.data"):
        """The referee's tally for a recording whose programs are still at hand."""
        need("objdump", "readelf")
        if platform.machine() != "x86_64":
            pytest.skip("the referee judges native programs only on x86-64")
        return edges.judge_samples(recording.read_any(self.directory / name, self.binary))

    def stacks(self, *arguments):
        return Stacks(self.run("report", "--format", "folded", *arguments).stdout)

    def await_frame(self, pattern, *arguments):
        """Waits until a growing recording has a sample with a frame that matches as a whole."""
        def has_frame():
            folded = self.run("report", "--format", "folded", *arguments, status=None).stdout
            return any(re.fullmatch(pattern, frame)
                       for stack in Stacks(folded).weights for frame in stack[1:])
        wait_until(has_frame)
