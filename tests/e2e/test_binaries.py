"""Code that comes late or twice, and failures while it is read."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import need_root
from naming import INLINED, place, split_debug


def test_a_bpf_program_that_is_loaded_late_gets_its_own_name(pmcprof, build):
    need_root("to load BPF programs and sample the kernel")
    program = build("names/late_bpf.c")
    listed = Path("/proc/sys/net/core/bpf_jit_kallsyms")
    if not listed.exists() or listed.read_text() != "1\n":
        pytest.skip("the kernel does not list compiled BPF programs")
    if subprocess.run([program], stdin=subprocess.DEVNULL).returncode == 77:
        pytest.skip("may not load BPF programs")

    # The kernel's own functions, such as bpf_prog_load, lack the tag.
    compiled = r"bpf_prog_[0-9a-f]{16}_(\w+)"
    with pmcprof.start("record", "-e", "cpu-clock", program, stdin=subprocess.PIPE) as recorder:
        pmcprof.await_frame(compiled)
        print(end="x", file=recorder.stdin, flush=True)
        pmcprof.await_frame("run_next")
        recorder.communicate()
    assert recorder.returncode == 0
    pairs = {(frame, leaf[1]) for stack in pmcprof.stacks().weights
             if (leaf := re.fullmatch(compiled, stack[-1]))
             for frame in stack if frame in ("run_early", "run_late", "run_next")}
    assert pairs == {("run_early", "early"), ("run_late", "late"), ("run_next", "next")}


@pytest.mark.unsanitized
def test_libdw_running_out_of_memory_is_an_error_of_ours(pmcprof, build):
    starve = build("names/starve_libdw.c", "-shared", "-fPIC")
    result = pmcprof.record(build("names/inlined.c", "-g"), status=None,
                            env={**os.environ, "LD_PRELOAD": str(starve)})
    assert result.returncode == 125 and "out of memory" in result.stderr, result.stderr


def test_a_debug_file_beside_the_second_copy_of_a_program_is_found(pmcprof, build, work):
    second = split_debug(build("names/inlined.c", "-g"), work / "b" / "second",
                         work / "b" / "kept.debug", link=True)
    first = place(second, work / "a" / "first")
    pmcprof.record("sh", "-c", f"{first}; {second}")
    stacks = pmcprof.stacks("--comm", "second")
    assert stacks.share(*INLINED) > 50, stacks
