"""Which failures `scripts/test` may try again, shown on small suites that fail on purpose."""

import os
import subprocess
import sys

import pytest

from harness import ROOT, need

pytestmark = pytest.mark.unsanitized

HEAD = """
import pytest
from harness import Pmcprof

def run(program, status):
    Pmcprof(program, ".").run(status=status)

"""
UNLUCKY = "@pytest.mark.statistical\ndef test_unlucky():\n    assert 70 > 75\n"


def second_tries(work, tests):
    """Runs a suite that must fail, and returns the tests that may be tried again."""
    (work / "test_it.py").write_text(HEAD + tests)
    run = subprocess.run([sys.executable, "-m", "pytest", "-p", "verdicts", "test_it.py"],
                         cwd=work, capture_output=True, text=True,
                         env={**os.environ, "PYTHONPATH": f"{ROOT}/tests/e2e:{ROOT}/tests",
                              "PMCPROF_SECOND_TRIES": "list"})
    assert run.returncode == 1, run.stdout + run.stderr
    return (work / "list").read_text().split()


def fake_pmcprof(work, body, *flags):
    subprocess.run([need("gcc"), "-xc", "-", "-o", work / "pmcprof", *flags], text=True, check=True,
                   input=f"#include <stdlib.h>\nint main(int count) {{ {body}; }}")


def test_a_statistical_test_gets_a_second_try(work):
    assert second_tries(work, UNLUCKY) == ["test_it.py::test_unlucky"]


def test_any_other_failure_is_final(work):
    assert second_tries(work, UNLUCKY + "def test_exact():\n    assert 1 == 2\n") == []


@pytest.mark.parametrize("body, flags, status", [
    ("return 3", [], 0),
    ("abort()", [], None),
    ("char *p = malloc(1); free(p); return *p", ["-fsanitize=address"], None),
], ids=["exit status", "crash", "sanitizer"])
def test_a_fault_fails_a_statistical_test_for_good(work, body, flags, status):
    fake_pmcprof(work, body, *flags)
    test = f"@pytest.mark.statistical\ndef test_it():\n    run('./pmcprof', {status})\n"
    assert second_tries(work, test + UNLUCKY) == []
