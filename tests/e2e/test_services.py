"""Attaching to all the processes of a service: --subprocesses, --name, -u and lists of ids."""

import contextlib
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness import Pmcprof, need, need_root, wait_until

WORKERS = {"in_child", "in_grandchild"}
SAMPLERS = ["perf", "timer"]


@pytest.fixture
def service(build, work):
    """Starts the preforked workload under a name of its own. Gives the name and the three ids."""
    with contextlib.ExitStack() as started:
        def start(runner, *arguments, name=None):
            name = name or f"svc{secrets.token_hex(4)}"
            if not (work / name).exists():
                shutil.copy(build("preforked.c"), work / name)
            parent = started.enter_context(runner.spawn(
                work / name, *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
            return name, parent.stdout.readline().split()
        yield start


def record(runner, *arguments, **options):
    return runner.record("--no-inline", *arguments, "--duration", 0.4, **options)


def record_until_both_ran(runner, pids, *arguments):
    """Timers fire only at ticks, so each worker must get CPU time however busy the machine is."""
    script = """for pid; do
        read -r first _ </proc/$pid/schedstat
        until read -r now _ </proc/$pid/schedstat; [ $((now - first)) -gt 100000000 ]; do
            sleep 0.05
        done
    done"""
    return runner.record("--no-inline", *arguments, "--", "sh", "-c", script, "sh", *pids[1:])


def workers_seen(runner):
    return {frame for stack in runner.stacks().weights for frame in stack} & WORKERS


def test_children_that_are_left_out_are_counted(anyone, service):
    _, pids = service(anyone)
    result = record(anyone, "-p", pids[0])
    for text in result.stderr, anyone.run("report").stderr:
        assert re.search(r"already running are left out \(2 of them\); --subprocesses", text)
        assert "asleep" not in text
    assert workers_seen(anyone) == set()


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_subprocesses(pmcprof, service, sampler):
    _, pids = service(pmcprof)
    result = record_until_both_ran(pmcprof, pids, "--sampler", sampler, "-p", pids[0],
                                   "--subprocesses")
    assert "left out" not in result.stderr
    assert workers_seen(pmcprof) == WORKERS
    assert pmcprof.json()["recording"]["command"].startswith(f"-p {pids[0]} --subprocesses")


def test_a_name_finds_each_process_and_no_other(anyone, service):
    name, pids = service(anyone, name=f"a-name-longer-than-the-kernel-keeps-{os.getpid()}")
    service(anyone, name=f"{name}-not")
    record(anyone, "--name", name)
    assert workers_seen(anyone) == WORKERS
    roots = {stack[0] for stack in anyone.stacks("--by", "process").weights}
    assert {re.findall(r"\d+", root)[-1] for root in roots} <= set(pids)


def test_a_process_found_in_several_ways_counts_once(pmcprof, service):
    name, pids = service(pmcprof)
    result = pmcprof.run("stat", "--json", "-e", "task-clock", "--per-thread", "--name", name,
                         "-p", pids[1], "--subprocesses", "--duration", 0.3)
    counters = json.loads(result.stderr)["counters"]
    assert sorted(str(counter["tid"]) for counter in counters) == sorted(pids)
    assert all(counter["value"] <= json.loads(result.stderr)["elapsed"] for counter in counters)


@pytest.mark.parametrize("spelling", ["words", "spaces", "lines"])
def test_ids_as_pidof_and_pgrep_print_them(pmcprof, service, spelling):
    _, pids = service(pmcprof)
    ids = {"words": pids, "spaces": [" ".join(pids)], "lines": ["\n".join(pids)]}[spelling]
    assert "left out" not in record(pmcprof, "-p", *ids).stderr
    assert workers_seen(pmcprof) == WORKERS


def test_a_number_after_two_dashes_is_still_a_command(pmcprof, service):
    _, pids = service(pmcprof)
    result = pmcprof.record("-p", pids[0], "--", pids[1], status=127)
    assert f"{pids[1]}: command not found" in result.stderr


def test_a_process_that_has_exited_does_not_stop_the_rest(pmcprof, service):
    _, pids = service(pmcprof)
    with subprocess.Popen(["true"]) as gone:
        os.waitid(os.P_PID, gone.pid, os.WEXITED | os.WNOWAIT)
        assert f"without process {gone.pid}" in record(pmcprof, "-p", gone.pid, *pids).stderr
        assert workers_seen(pmcprof) == WORKERS
        assert "there is no process" in record(pmcprof, "-p", gone.pid, status=125).stderr


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_processes_that_come_and_go_during_the_attach(pmcprof, service, sampler):
    _, pids = service(pmcprof, "churn")
    for _ in range(4):
        pmcprof.record("--no-inline", "--sampler", sampler, "-p", pids[0], "--subprocesses",
                       "--duration", 0.01)
    record_until_both_ran(pmcprof, pids, "--sampler", sampler, "-p", pids[0], "--subprocesses")
    assert workers_seen(pmcprof) == WORKERS


def test_other_users_processes_are_counted_and_passed_over(pmcprof, unprivileged, service):
    need_root("to run a service as two users")
    name, _ = service(pmcprof)
    assert "only processes that you may not observe (3)" in record(
        unprivileged, "--name", name, status=125).stderr
    service(unprivileged, name=name)
    assert "may not observe are left out (3 of them)" in record(unprivileged, "--name", name).stderr
    assert workers_seen(unprivileged) == WORKERS


def test_a_user(pmcprof, service, binary, work):
    """The user is one that no other process has, and records itself too."""
    need_root("to run a service as a user of its own")
    number = 3_000_000_000 + os.getpid()
    owner = Pmcprof(binary, work)
    owner.identity = {"user": number, "group": number, "extra_groups": []}
    name, _ = service(owner)
    service(pmcprof, name=name)
    for runner in owner, pmcprof:
        record(runner, "-u", number)
        stacks = runner.stacks("--by", "process")
        assert workers_seen(runner) == WORKERS and len({stack[0] for stack in stacks.weights}) == 2
        (work / "pmcprof.data").unlink()


def test_a_match_that_starts_later_is_owned_up_to(pmcprof, service, work):
    name, _ = service(pmcprof)
    with pmcprof.start("record", "-e", "cpu-clock", "--no-inline", "--name", name) as recorder:
        while "recording" not in (line := recorder.stderr.readline()):
            assert line
        service(pmcprof, name=name)
        recorder.terminate()
        assert "began later may be left out (3 of them)" in recorder.stderr.read()


def test_top_takes_a_name(pmcprof, service):
    name, _ = service(pmcprof)
    assert "in_grandchild" in pmcprof.run("top", "-e", "cpu-clock", "--name", name, "--duration",
                                          0.5).stdout


@pytest.mark.parametrize("arguments, message", [
    ("--name no-such-service", "--name no-such-service finds no running process"),
    ("--name /usr/sbin/nginx", "without its directory"),
    ("-u no-such-user", "there is no user 'no-such-user'"),
    ("-G no-such-cgroup", "no cgroup"),
    ("-G web --name web", "-G measures all of a cgroup"),
    ("-a -u root", "-a and -C measure every process"),
    ("-t 1 --subprocesses", "excludes --subprocesses"),
])
def test_a_target_that_cannot_be_found_or_makes_no_sense(pmcprof, work, arguments, message):
    assert message in pmcprof.record(*arguments.split(), status=125).stderr
    assert not list(work.iterdir())


@pytest.fixture
def postgres(unprivileged, work):
    """A server on loopback, with two clients that keep it busy. Gives its first process's id."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    if not installed:
        pytest.skip("Debian's PostgreSQL server is not installed")
    programs, quiet = installed[-1].parent, {"stdout": subprocess.DEVNULL}
    need(programs / "pgbench", programs / "psql")
    assert unprivileged.spawn(programs / "initdb", "--no-sync", "--auth=trust", "-U", "test", "db",
                              **quiet).wait() == 0
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    address = ["-h", "127.0.0.1", "-p", str(port), "-U", "test"]
    (work / "load.sql").write_text("SELECT max(md5(i::text)) FROM generate_series(1, 20000) i")

    def busy_clients():
        return subprocess.run([programs / "psql", *address, "-Atc", "SELECT count(*) FROM "
                               "pg_stat_activity WHERE query LIKE 'SELECT max%'", "postgres"],
                              capture_output=True, text=True).stdout.strip()

    with contextlib.ExitStack() as running:
        def start(*command):
            process = running.enter_context(unprivileged.spawn(*command, **quiet))
            running.callback(process.terminate)
            return process

        server = start(programs / "postgres", "-D", "db", "-h", "127.0.0.1", "-p", port, "-k", "",
                       "-F", "-c", "jit=off")
        wait_until(busy_clients)
        start(programs / "pgbench", *address, "-n", "-c", 2, "-T", 200, "-f", "load.sql",
              "postgres")
        wait_until(lambda: busy_clients() == "2")
        yield server.pid


@pytest.mark.slow
@pytest.mark.statistical
@pytest.mark.unsanitized
def test_postgresql_under_load(unprivileged, postgres):
    assert "--subprocesses" in record(unprivileged, "-p", postgres).stderr
    unprivileged.record("--no-inline", "-p", postgres, "--subprocesses", "--duration", 1.5)
    stacks = unprivileged.stacks()
    assert stacks.share("md5_text") > 20 and stacks.share("PostmasterMain") > 95, stacks
    assert unprivileged.referee().share("whole") > 0.99
