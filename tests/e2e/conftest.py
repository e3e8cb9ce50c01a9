import contextlib
import hashlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from guest import Guests
from harness import BUILD, WORKLOADS, Pmcprof, need, paranoid_level


def pytest_configure(config):
    config.pluginmanager.import_plugin("verdicts")
    # A shell has its background jobs ignore these, and the commands under test would inherit that.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


@pytest.fixture(scope="session")
def stage():
    """A directory that every user can read, for programs that tests run as nobody."""
    with tempfile.TemporaryDirectory(prefix="pmcprof-stage-") as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


@pytest.fixture(scope="session")
def binary(stage):
    return Path(shutil.copy(BUILD / "pmcprof", stage))


@pytest.fixture
def work():
    """The test's own directory, which every user can write to."""
    with tempfile.TemporaryDirectory(prefix="pmcprof-test-") as directory:
        os.chmod(directory, 0o777)
        yield Path(directory)


@pytest.fixture(scope="session")
def build(stage):
    """build("split.c", "-static") compiles a workload once: optimised, without frame pointers."""
    def compile_workload(source, *flags, compiler=None):
        compiler = need(compiler or ("g++" if source.endswith(".cpp") else "gcc"))
        key = hashlib.sha1(repr((source, flags, compiler)).encode()).hexdigest()[:12]
        program = stage / key / Path(source).stem
        if not program.exists():
            program.parent.mkdir(exist_ok=True)
            subprocess.run([compiler, "-O2", "-fomit-frame-pointer", "-D_GNU_SOURCE", "-pthread",
                            WORKLOADS / source, "-o", program, *flags], check=True)
        return program
    return compile_workload


def runner(binary, work, as_nobody):
    if (as_nobody or os.geteuid() != 0) and paranoid_level() > 2:
        pytest.skip("perf_event_paranoid is above 2, so ordinary users cannot profile")
    return Pmcprof(binary, work, as_nobody)


@pytest.fixture
def pmcprof(binary, work):
    """pmcprof as the user who runs the tests."""
    return runner(binary, work, as_nobody=False)


@pytest.fixture
def unprivileged(binary, work):
    """pmcprof as an ordinary user: nobody, if the tests run as root."""
    return runner(binary, work, as_nobody=os.geteuid() == 0)


@pytest.fixture(params=["pmcprof", "unprivileged"])
def anyone(request):
    """Runs the test once with each of the two above."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def guests(request, stage):
    with contextlib.closing(Guests(request.session.items, stage)) as booted:
        yield booted


@pytest.fixture
def job(request, guests):
    """What the script given to @in_guest left behind."""
    return guests.result(*request.param)


@pytest.fixture
def machine_name(request):
    """Which of the machines given to @in_guest ran the job."""
    return request.node.callspec.params["job"][0]
