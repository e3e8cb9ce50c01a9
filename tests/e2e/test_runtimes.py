"""Node.js, the JVM and .NET: --jit, the advice without it, and their callers."""

import contextlib
import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import need, need_runtime
from naming import SOURCES, notices, perf_record, share_of, tool

pytestmark = [pytest.mark.skipif(platform.machine() != "x86_64", reason="unwinds x86-64 code"),
              pytest.mark.statistical]

MAP_AT_EXIT = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit")


@pytest.fixture(scope="session")
def java(stage):
    tool("javac", "-d", stage / "java", SOURCES / "Chain.java", SOURCES / "Intrinsics.java")
    return need("java"), "-cp", stage / "java", "-XX:-Inline"


def forget_map(output):
    """Each workload prints its pid first."""
    Path(f"/tmp/perf-{output.split()[0]}.map").unlink(missing_ok=True)


@contextlib.contextmanager
def running(pmcprof, *command):
    with pmcprof.spawn(*command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            yield process
            assert process.poll() is None
        finally:
            process.kill()
            forget_map(str(process.pid))
        assert process.stdout.read() == ""


def check_callers(stacks, *chain):
    """Code that is first sampled as the process exits cannot be read, so a few may be wrong."""
    def position(frame):
        return next((i for i, pattern in enumerate(chain) if re.search(pattern, frame)), None)

    def is_false(stack):
        pairs = zip(stack[1:], stack[2:])
        return any(position(callee) and position(caller) != position(callee) - 1
                   and not re.search(r"^\[|Interpreter", caller) for caller, callee in pairs)

    def in_leaf(stack):
        return len(chain) - 1 in map(position, stack)

    def is_whole(stack):
        return set(range(len(chain))) <= set(map(position, stack)) and "[truncated]" not in stack

    assert stacks.weight(in_leaf) > 0.1 * stacks.total, stacks
    assert stacks.weight(is_false) < 0.005 * stacks.total, stacks
    assert stacks.weight(is_whole) >= 0.9 * stacks.weight(in_leaf), stacks


JAVA_CHAIN = r"Chain\.outer", r"Chain\$.\.run", r"Chain\.middle", r"Chain\.leaf"


def test_java_without_frame_pointers(pmcprof, java):
    result = pmcprof.record(*java, *MAP_AT_EXIT, "Chain", 500)
    forget_map(result.stdout)
    check_callers(pmcprof.stacks(), *JAVA_CHAIN)


def test_intrinsics_of_the_jvm(pmcprof, java):
    forget_map(pmcprof.record(*java, *MAP_AT_EXIT, "Intrinsics").stdout)
    stacks = pmcprof.stacks()

    def generated(stack):
        return re.search(r"Intrinsics\.|java\.lang\.String|StubRoutines|^\w*[Ss]tubs? ", stack[-1])

    cut = stacks.weight(lambda stack: generated(stack) and stack[1] == "[truncated]")
    assert stacks.weight(generated) > 0.2 * stacks.total, stacks
    assert cut < 0.03 * stacks.weight(generated), stacks


@pytest.mark.parametrize("frame_pointers", ["+", "-"])
def test_java_in_perf_data(pmcprof, java, work, frame_pointers):
    recording = perf_record(work, "--call-graph", "dwarf,4096", "sh", "-c",
                            'echo $$ > pid; exec "$@"', "sh", *java, *MAP_AT_EXIT,
                            f"-XX:{frame_pointers}PreserveFramePointer", "Chain", 400)
    stacks, warnings = pmcprof.stacks(*recording), notices(pmcprof, *recording)
    forget_map((work / "pid").read_text())
    if frame_pointers == "+":
        assert share_of(stacks, r".*Chain\.middle.*") > 20, stacks
        assert "PreserveFramePointer, callers" not in warnings
    else:
        def skips_unmarked(stack):
            text = ";".join(stack)
            return re.search(r"Interpreter;[^;]*Chain\.leaf", text) and "[truncated]" not in text
        assert stacks.weight(skips_unmarked) < 0.05 * stacks.total, stacks
        assert "PreserveFramePointer, callers" in warnings


def test_jit_for_a_launched_jvm_keeps_its_options(unprivileged, java):
    result = unprivileged.record("--jit", *java, "Chain", 500,
                                 env={**os.environ, "JAVA_TOOL_OPTIONS": "-Down=kept"})
    forget_map(result.stdout)
    assert result.stdout.split()[1] == "kept"
    check_callers(unprivileged.stacks(), *JAVA_CHAIN)


def test_a_running_jvm(anyone, java):
    with running(anyone, *java, "Chain", 60000) as jvm:
        attach = ("-p", jvm.pid, "--duration", "0.3")
        advice = anyone.record(*attach).stderr
        assert f"'jcmd {jvm.pid} Compiler.perfmap'" in advice
        assert f"pmcprof record --jit -e cpu-clock -p {jvm.pid} --duration 0.3" in advice

        anyone.record("--jit", "-o", "asked.data", *attach)
        assert share_of(anyone.stacks("-i", "asked.data"), r".*Chain\.leaf.*") > 20
        assert not Path(f"/tmp/.attach_pid{jvm.pid}").exists()
        # The map that it was asked for also names the first recording.
        assert share_of(anyone.stacks(), r".*Chain\.leaf.*") > 20
    Path(f"/tmp/.java_pid{jvm.pid}").unlink()


def test_a_jvm_that_takes_no_commands_is_not_signalled(pmcprof, java):
    with running(pmcprof, *java, "-XX:+DisableAttachMechanism", "Chain", 60000) as jvm:
        result = pmcprof.record("--jit", "-p", jvm.pid, "--duration", "0.2")
    assert "was asked for a perf map, but it takes no commands" in result.stderr


def test_node(pmcprof):
    node = need("node"), "--no-turbo-inlining", SOURCES / "chain.js"
    advice = pmcprof.record(*node, 200).stderr
    assert "is Node.js" in advice
    assert f"pmcprof record --jit -e cpu-clock {' '.join(map(str, node))} 200" in advice

    result = pmcprof.record("--jit", *node, 600, env={**os.environ, "NODE_OPTIONS": "--title=own"})
    forget_map(result.stdout)
    assert result.stdout.split()[1] == "own"
    check_callers(pmcprof.stacks(), "^JS:outer ", "^JS:middle ", "^JS:leaf ")


def test_baseline_code_of_node(pmcprof):
    result = pmcprof.record("-F", "4000", "--jit", need("node"), "--no-opt", "--always-sparkplug",
                            SOURCES / "chain.js", 500)
    forget_map(result.stdout)
    check_callers(pmcprof.stacks(), "^JS:outer ", "^JS:middle ", "^JS:leaf ")


def test_lines_of_node(pmcprof):
    pmcprof.record(need("node"), "--perf-prof", "--no-turbo-inlining", SOURCES / "chain.js", 500)
    lines = set(re.findall(r"JS:leaf \S+ \S*chain\.js:(\d+)\s",
                           pmcprof.run("report", "--by", "line").stdout))
    assert "3" in lines and lines <= {"2", "3", "4"}


def test_dotnet(pmcprof, work):
    dotnet = Path(shutil.which("dotnet") or need_runtime("lib/dotnet/dotnet")).resolve()
    root = dotnet.parent
    compiler = next(root.glob("sdk/*/Roslyn/bincore/csc.dll"), None)
    if not compiler:
        pytest.skip("the .NET SDK is not installed")
    references = sorted(root.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*"))[-1]
    environment = {**os.environ, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
    tool(str(dotnet), compiler, "-optimize", f"-out:{work}/Chain.dll", SOURCES / "Chain.cs",
         *(f"-r:{references}/System.{name}.dll" for name in ("Runtime", "Console")),
         env=environment)
    framework = {"name": "Microsoft.NETCore.App", "version": references.parents[1].name}
    (work / "Chain.runtimeconfig.json").write_text(
        json.dumps({"runtimeOptions": {"framework": framework}}))
    forget_map(pmcprof.record("--jit", dotnet, "Chain.dll", env=environment).stdout)
    stacks = pmcprof.stacks()
    check_callers(stacks, r"Chain::Main\(\)$", r"Chain::Middle\(int32\)$",
                  r"Chain::Leaf\(int32\)$")
    assert stacks.share("void [Chain] Chain::Main()", "void [Chain] Chain::Main()") < 1
    assert stacks.share("int32 [Chain] Chain::Format(int32)", "System.Private.CoreLib.dll") > 1
