"""A pytest plugin that keeps a fault from passing as bad luck.

A sanitizer's report or a crash of pmcprof fails its test, whatever the test itself checks.
If every failure of a run may be chance, the file $PMCPROF_SECOND_TRIES lists those tests.
"""

import os
import re
import signal
import tempfile
from pathlib import Path

import pytest

from harness import launched

SANITIZERS = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")
CRASH_SIGNALS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT}
# What a shell or the C library prints when a program that we did not start directly crashes.
CRASH_MESSAGE = re.compile("Segmentation fault|Bus error|Illegal instruction|Aborted|core dumped")

second_tries, final_failures = [], []


@pytest.fixture(autouse=True)
def no_hidden_fault(monkeypatch):
    """Sanitizers write to files, since a test may discard the output or expect a failure."""
    with tempfile.TemporaryDirectory(prefix="pmcprof-sanitizer-") as directory:
        os.chmod(directory, 0o777)
        for name in SANITIZERS:
            monkeypatch.setenv(name, f"{os.environ.get(name, '')}:log_path={directory}/report")
        launched.clear()
        yield
        reports = [path.read_text(errors="replace") for path in Path(directory).iterdir()]
    faults = [report for report in reports if SANITIZER_REPORT.search(report)]
    faults += [f"{' '.join(process.args)} died of {signal.Signals(-process.returncode).name}"
               for process in launched if Path(process.args[0]).name == "pmcprof"
               and -(process.poll() or 0) in CRASH_SIGNALS]
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def may_be_chance(item, call, report):
    """Only a statistical test's own assertion may. A timeout or a wrong exit status may not."""
    output = "\n".join([str(call.excinfo.value), *(text for _, text in report.sections)])
    return (item.get_closest_marker("statistical") and call.when == "call"
            and call.excinfo.errisinstance(AssertionError)
            and not SANITIZER_REPORT.search(output) and not CRASH_MESSAGE.search(output)
            and not any((process.poll() or 0) - 128 in CRASH_SIGNALS for process in launched))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed:
        by_chance = call.excinfo and may_be_chance(item, call, report)
        (second_tries if by_chance else final_failures).append(item.nodeid)


def pytest_sessionfinish():
    if "PMCPROF_SECOND_TRIES" in os.environ:
        listed = "" if final_failures else "".join(f"{test}\n" for test in second_tries)
        Path(os.environ["PMCPROF_SECOND_TRIES"]).write_text(listed)
