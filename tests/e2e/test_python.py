"""Python frames are exact, inside the native stack, by both ways of reading them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from pytest import approx

import debian
import machine
from harness import (BUILD, ROOT, WORKLOADS, Stacks, need, need_namespaces, need_root,
                     need_success, wait_until)
from naming import notices, share_of, tool
from pythons import (INTERPRETER, KNOWN_GRAPH, SCENES, VERSIONS, fault_in, known_graph,
                     need_python, python_frames)

TIMER = ("--sampler", "timer")
# With these, a scene waits for the recorder, which a cold machine can keep for a whole scene.
IN_STEP = ("--last", "1h", "--control", "fifo:ctl,ack")


def need_bpf():
    need_root("to load a BPF program")
    if not (BUILD / "reader.bpf.o").exists():
        pytest.skip("this build lacks libbpf-dev or clang")


@pytest.fixture(params=["bpf", "timer"])
def way(request):
    """The options that choose a way to read Python frames."""
    if request.param == "timer":
        return TIMER
    need_bpf()
    return ()


def record_scene(pmcprof, scene, *options, version="system"):
    pmcprof.record(*options, "--no-inline", "--", need_python(version), SCENES, scene)
    return pmcprof.stacks()


def share(stacks, *names):
    """The percentage of weight where these Python functions call each other."""
    def holds(stack):
        called = tuple(frame.name for frame in python_frames(stack))
        return any(called[i:i + len(names)] == names for i in range(len(called)))
    return 100 * stacks.weight(holds) / stacks.total


@pytest.mark.statistical
@pytest.mark.parametrize("version", [*VERSIONS, "system"])
def test_no_stack_is_impossible(pmcprof, way, version):
    """PMCPROF_PYTHON_SECONDS=10 gives each version 100,000 samples with BPF."""
    seconds = os.environ.get("PMCPROF_PYTHON_SECONDS", "0.5")
    pmcprof.record(*(way or ("-F", "10000")), "--no-inline", need_python(version), KNOWN_GRAPH,
                   seconds)
    stacks = pmcprof.stacks("--by", "line", "--weight", "samples")
    if faults := {stack: fault for stack in stacks.weights if (fault := fault_in(stack))}:
        pytest.fail(str(faults))  # not an assertion, which would get a second try
    assert share(stacks, "work") > 75, stacks
    for stack in stacks.weights:
        for frame in python_frames(stack)[:1]:
            assert re.match(rf"{INTERPRETER}|python.*\+0x|\[truncated", stack[frame.position - 1])


@pytest.mark.statistical
@pytest.mark.parametrize("version", ["3.9", "3.10", "system"])
def test_shares_lines_and_names(pmcprof, way, version):
    stacks = record_scene(pmcprof, "shares", *way, version=version)
    whole = share(stacks, "split")
    for name, expected in {"größe": 1 / 6, "in_native_code": 2 / 6, "two_lines": 3 / 6}.items():
        assert share(stacks, "split", name) / whole == approx(expected, abs=0.05), stacks
    assert stacks.share("Shape.größe (scenes.py)" if version == "system" else "größe (scenes.py)")

    listing = pmcprof.run("annotate", "two_lines")
    totals = [float(re.search(rf"([\d.]+)% +\d+ .*# {line} line", listing.stdout)[1])
              for line in ("first", "second")]
    assert totals == approx([25, 75], abs=6)
    assert "newer than" not in listing.stderr


@pytest.mark.statistical
def test_the_report_charges_native_callees_and_diff_finds_python(pmcprof):
    pmcprof.record(*TIMER, "-o", "before.data", need_python("system"), SCENES, "in_subprocess")
    stacks = record_scene(pmcprof, "shares", *TIMER)
    python_table, whole_table = pmcprof.run("report", "--limit", "0").stdout.split("\n\n")[2:4]

    def own_share(table):
        return float(re.search(r"(?m)^ *([\d.]+|-)%? .* in_native_code ", table)[1].strip("-") or 0)
    assert own_share(python_table) == approx(share(stacks, "in_native_code"), abs=0.2)
    assert own_share(whole_table) < 10
    assert "two_lines (scenes.py)" in pmcprof.run("diff", "--format", "json", "before.data",
                                                  "pmcprof.data").stdout


@pytest.mark.statistical
def test_forks_subprocesses_and_tasks_below_a_shell(pmcprof, way):
    pmcprof.record(*way, *IN_STEP, "--no-inline", "sh", "-c",
                   f"{need_python('system')} {SCENES} family; true")
    stacks = pmcprof.stacks()
    for calls in ("family", "in_forked_child"), ("<module>", "in_subprocess"), ("_run", "in_task"):
        assert share(stacks, *calls, "burn") > 15, stacks


@pytest.mark.parametrize("version", ["3.9", "system", "3.13"])
def test_freed_code_keeps_its_own_names(pmcprof, way, version):
    stacks = record_scene(pmcprof, "generated", *way, *IN_STEP, version=version)
    seen = set()
    for stack in stacks.weights:
        made = [frame for frame in python_frames(stack) if re.match(r"\w+er\d+$", frame.name)]
        numbers = {frame.name[-3:] for frame in made} | {frame.file[4:7] for frame in made}
        assert len(numbers) <= 1, stack
        seen |= numbers
    # A stale name would take the samples of the functions that came after it.
    assert len(seen) > 50
    assert max(share(stacks, f"inner{number}") for number in seen) < 8


@pytest.mark.parametrize("version", ["3.10", "system"])
def test_deep_recursion(pmcprof, way, version):
    stacks = record_scene(pmcprof, "deep", *way, *IN_STEP, version=version)
    assert share(stacks, "deep", *["descend"] * 501, "burn") == share(stacks, "burn") > 30, stacks
    stacks = record_scene(pmcprof, "too_deep", *way, *IN_STEP, version=version)
    burning = [stack for stack in stacks.weights if "burn (scenes.py)" in stack]
    assert burning and all(stack[1] == "[truncated]" for stack in burning)
    assert min(len(python_frames(stack)) for stack in burning) > 1000


def test_attaching(pmcprof, way):
    with pmcprof.spawn(need_python("system"), SCENES, "until_killed",
                       stdout=subprocess.PIPE) as python:
        try:
            python.stdout.readline()
            pmcprof.record(*way, "-p", python.pid, "--duration", "0.4")
        finally:
            python.kill()
    assert share(pmcprof.stacks(), "<module>", "until_killed") > 90


def test_in_a_pid_namespace(pmcprof, way):
    pmcprof.record(*way, *IN_STEP, *need_namespaces("--pid", "--fork"), need_python("system"),
                   SCENES, "in_subprocess")
    assert share(pmcprof.stacks(), "in_subprocess", "burn") > 30


@pytest.mark.parametrize("options, event, scene", [
    (["--off-cpu"], "off-cpu", "nap"),
    (["-e", "page-faults", "-c", "100"], "page-faults", "touch_pages"),
    (["-e", "{cpu-clock,page-faults}:S"], "page-faults", "touch_pages")],
    ids=["off-cpu", "faults", "group"])
def test_other_events(pmcprof, options, event, scene):
    need_bpf()
    record_scene(pmcprof, scene, *options, *IN_STEP)
    assert share(pmcprof.stacks("-e", event, "--ignore", "preempted"), "<module>", scene) > 30


def test_waits_without_privilege(unprivileged, work):
    unprivileged.record(*TIMER, "--off-cpu", need_python("system"), shutil.copy(SCENES, work),
                        "nap")
    blocked = unprivileged.stacks("-e", "off-cpu", "--focus", "blocked")
    assert share(blocked, "<module>", "nap") > 50, blocked


def test_a_wait_that_began_before_attaching(pmcprof, way):
    with pmcprof.spawn(need_python("system"), SCENES, "wait_for_input", stdin=subprocess.PIPE,
                       stdout=subprocess.PIPE) as python:
        python.stdout.readline()
        wait_until(lambda: ") S " in Path(f"/proc/{python.pid}/stat").read_text())
        pmcprof.record(*way, "--off-cpu", "-p", python.pid, "--duration", "0.3")
    assert share(pmcprof.stacks("-e", "off-cpu"), "<module>", "wait_for_input") > 50


def test_a_tracepoint(pmcprof):
    need_bpf()
    with_tracefs = [*need_namespaces("--mount"), "sh", "-ec",
                    'mountpoint -q $0 || mount -t tracefs nodev $0; "$@"', "/sys/kernel/tracing"]
    need_success([*with_tracefs, "ls", "/sys/kernel/tracing/events/raw_syscalls"],
                 "No such file|unknown filesystem|denied", "there is no tracefs with raw_syscalls")
    assert pmcprof.spawn(*with_tracefs, pmcprof.binary, "record", "-e", "raw_syscalls:sys_enter",
                         "-c", "3", *IN_STEP, need_python("system"), SCENES,
                         "in_subprocess").wait() == 0
    assert share(pmcprof.stacks(), "in_subprocess", "burn") > 30


def test_an_ordinary_user_is_told_a_way_that_works(unprivileged, work):
    command = [need_python("system"), shutil.copy(SCENES, work), "in_subprocess"]
    assert "--sampler timer" in unprivileged.record(*command).stderr
    assert share(unprivileged.stacks(), "burn") == 0
    assert "Python frames are missing" not in unprivileged.record(*TIMER, *IN_STEP, *command).stderr
    assert share(unprivileged.stacks(), "in_subprocess", "burn") > 30


@pytest.mark.guest
@pytest.mark.statistical
@pytest.mark.timeout(2 * machine.BOOT_TIMEOUT)
def test_debians_python_on_armv7(work):
    script = f"""
        tar -C / -xf /opt/programs.tar && rm /opt/programs.tar
        pmcprof record --sampler timer /usr/bin/python3 /opt/{KNOWN_GRAPH.name} 1.5
        pmcprof report --by line --format folded --weight samples"""
    try:
        result, = machine.boot(machine.SETUPS["no-pmu"], [script],
                               [debian.bundle(["python3"], work / "programs.tar"), KNOWN_GRAPH])
    except machine.Unavailable as reason:
        pytest.skip(str(reason))
    assert result.status == 0, result.stderr
    stacks = Stacks(result.stdout)
    assert {stack: fault for stack in stacks.weights if (fault := fault_in(stack))} == {}
    assert share(stacks, "work") > 75 and share(stacks, "run", "work") > 10, stacks


@pytest.mark.parametrize("version, option", [
    ("3.12", "perf"), ("3.13", "perf"), ("3.13", "perf_jit"), ("3.14", "perf")])
def test_the_stubs_of_x_perf_are_unwound(pmcprof, version, option):
    with pmcprof.start("record", "-e", "cpu-clock", "--no-python", "--no-inline", "sh", "-c",
                       f"echo $$; exec {need_python(version)} -X{option} {KNOWN_GRAPH} .4") as run:
        pid = run.communicate()[0].strip()
    for name in f"perf-{pid}.map", f"jit-{pid}.dump":
        Path("/tmp", name).unlink(missing_ok=True)
    stacks = pmcprof.stacks()
    assert stacks.share("[truncated]") < 3 and share_of(stacks, "py::work:.*") > 50, stacks
    _, callers = known_graph()
    for stack in stacks.weights:
        names = re.findall(r";py::(?:\w+\.)?([^:]+):[^;]*known_graph", ";".join(stack))
        assert all(caller in callers.get(name, [caller]) for caller, name in zip(names, names[1:])
                   if "[jit]" not in stack), stack


def test_no_python(pmcprof):
    stacks = record_scene(pmcprof, "in_subprocess", "--no-python")
    assert share_of(stacks, r".*\.py\)") == 0 < stacks.share(INTERPRETER)
    # The interpreter's own functions have such names as PyConfig_InitPythonConfig.
    assert not re.search(r"\bPython", notices(pmcprof))


def test_an_unknown_version_is_named_and_left_alone(pmcprof, way):
    stacks = record_scene(pmcprof, "in_subprocess", *way, version="3.8")
    assert share_of(stacks, r".*\.py\)") == 0
    assert "Python 3.8 shows only native frames" in notices(pmcprof)


@pytest.mark.parametrize("compiler", ["gcc", "arm-linux-gnueabihf-gcc"])
@pytest.mark.parametrize("version", VERSIONS)
def test_layouts_agree_with_the_headers(work, version, compiler):
    need(compiler)
    paths = tool(str(need_python(version)), "-c", "import sysconfig as s\n"
                 "print(s.get_path('include'), s.get_config_h_filename())").split()
    if not Path(paths[0], "internal").exists() or "include <" in Path(paths[1]).read_text()[:200]:
        pytest.skip(f"Python {version} has no headers, or only a multiarch pyconfig.h")
    config = Path(paths[1]).read_text()
    if compiler != "gcc":
        config = re.sub(r"((?:SIZE|ALIGN)OF_(?:LONG|VOID_P|SIZE_T|UINTPTR_T|PTHREAD_T)) 8", r"\1 4",
                        config)
    (work / "pyconfig.h").write_text(config)
    assembly = tool(compiler, "-O2", "-w", "-S", "-o-", "-include", work / "pyconfig.h",
                    f"-I{paths[0]}", f"-I{ROOT}", f"-I{ROOT}/include",
                    "-xc", WORKLOADS / "python" / "layout_check.h")
    rows = re.findall(r"same (\w+) (\d+) (\d+)", assembly)
    assert len(rows) > 15 and [row for row in rows if row[1] != row[2]] == []
