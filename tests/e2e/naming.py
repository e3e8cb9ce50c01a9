"""What the tests of names share."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from harness import BUILD, WORKLOADS, need, need_namespaces

SOURCES = WORKLOADS / "names"
INLINED = ("main", "outer", "middle", "inner")


def tool(program, *arguments, **options):
    return subprocess.run([need(program), *map(str, arguments)], check=True, text=True,
                          stdout=subprocess.PIPE, **options).stdout


def perf_record(work, *arguments):
    """Records with perf, leaving its cache alone. Returns report's options for the result."""
    tool("perf", "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "999",
         "--call-graph", "dwarf,1024", "-o", "perf.data", *arguments, cwd=work)
    return "-i", "perf.data"


def place(program, destination):
    """Copies a file, as cp does: an existing one keeps its inode."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(program, destination))


def build_id(program):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", program))[1]


def by_build_id(directory, program):
    digits = build_id(program)
    return directory / ".build-id" / digits[:2] / f"{digits[2:]}.debug"


def split_debug(program, stripped, debug, link=False):
    for path in stripped, debug:
        path.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", program, debug)
    tool("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug}"] if link else []), program,
         stripped)
    return stripped


def symbols(program):
    """Each function's address, without the Thumb bit."""
    rows = (line.split() for line in tool("readelf", "-sW", program).splitlines())
    return {row[7]: int(row[1], 16) & ~1 for row in rows if len(row) > 7 and row[3] == "FUNC"}


def marked_line(marker):
    lines = (SOURCES / "inlined.c").read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if f"/* {marker} */" in text)


def name_addresses(program, addresses, *debug_directories, **options):
    """For each address its frames, innermost first, as (function, file, line)."""
    rows = tool(str(BUILD / "tests" / "name_addresses"), program, *debug_directories,
                input="".join(f"{address:x}\n" for address in addresses), **options)
    fields = (row.split("\t")[1:] for row in rows.splitlines())
    return [list(zip(row[::3], row[1::3], map(int, row[2::3]))) for row in fields]


def notices(pmcprof, *arguments):
    report = pmcprof.run("report", *arguments)
    return " ".join((report.stdout + report.stderr).split())


def share_of(stacks, pattern):
    """The `percent` of stacks with a frame that matches as a whole."""
    return stacks.percent(lambda stack: any(re.fullmatch(pattern, frame) for frame in stack[1:]))


def in_namespaces(script):
    return [*need_namespaces("--mount", "--pid", "--fork"), "sh", "-ec", script]


class Session:
    """A recording of the `host` workload, which the test steers."""

    def __init__(self, pmcprof, process):
        self.pmcprof = pmcprof
        self.process = process

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def await_frame(self, name):
        """Waits until the recorder has got as far as a sample in this function."""
        self.pmcprof.await_frame(re.escape(name))

    @contextlib.contextmanager
    def recorder_stopped(self):
        """The recorder learns what happens in here only afterwards."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def steered(pmcprof, *arguments, **options):
    with pmcprof.start("record", "-e", "cpu-clock", "--call-graph", "dwarf,2048", *arguments,
                       stdin=subprocess.PIPE, **options) as process:
        try:
            session = Session(pmcprof, process)
            session.pid = session.tell("pid")
            yield session
            errors = process.communicate()[1]
        except BaseException:
            process.kill()
            raise
    assert process.returncode == 0, errors
