"""Stacks with known answers: hard kinds of frame, and code without CFI."""

import json
import re
import subprocess

import pytest

from harness import BUILD, Stacks, need
from unwinding import (FRAME_POINTERS, TRUNCATED, assert_callers, build_32_bit,
                       outside_signal_switches, profile, whole, x86_64)


@pytest.fixture(params=["native", pytest.param("32-bit", marks=x86_64)])
def either_width(request, build):
    if request.param == "native":
        return build
    return lambda source, *flags: build_32_bit(build, source, *flags)


def test_a_signal_handler_leads_to_the_interrupted_function(pmcprof, either_width):
    stacks = outside_signal_switches(profile(pmcprof, either_width("frames.c"), "signal"))
    assert_callers(stacks, "interrupted", "main", "run_signal", "signal_with")
    assert_callers(stacks, "work", "handler")
    for stack in stacks.weights:
        if "handler" in stack:
            assert stack[stack.index("handler") - 2] == "interrupted"


@pytest.mark.parametrize("flags", [(), (FRAME_POINTERS,)])
def test_an_alternate_signal_stack_is_truncated(pmcprof, build, flags):
    stacks = outside_signal_switches(profile(pmcprof, build("frames.c", *flags), "altstack"))
    assert stacks.share("handler", "work") > 50
    for stack in stacks.weights:
        if "handler" in stack:
            assert stack[1:3] == (TRUNCATED, "interrupted") and stack[4] == "handler"


def test_a_call_that_ends_its_function(pmcprof, build):
    stacks = profile(pmcprof, build("frames.c", "-falign-functions=1"), "noreturn")
    assert_callers(stacks, "work", "main", "run_noreturn", "never_returns")


def test_vfork(pmcprof, build):
    stacks = profile(pmcprof, build("frames.c"), "vfork")
    assert_callers(stacks, "work", "main", "run_vfork", "never_returns")
    for stack in stacks.weights:
        if "vfork" in stack or "__vfork" in stack:
            assert "run_vfork" in stack, stack


@pytest.mark.parametrize("flags", [
    (),
    (FRAME_POINTERS,),
    ("-static", "-Wl,--no-eh-frame-hdr"),
    ("-g", "-fno-asynchronous-unwind-tables"),
    ("-g", "-gz", "-fno-asynchronous-unwind-tables"),
    pytest.param(("-fno-asynchronous-unwind-tables",), marks=x86_64),
], ids=["plain", "frame-pointers", "no-header", "debug-frame", "compressed", "no-tables"])
def test_prologues_and_epilogues(pmcprof, build, flags):
    stacks = profile(pmcprof, build("frames.c", *flags), "prologues")
    assert_callers(stacks, "saver", "main", "run_prologues")
    assert_callers(stacks, "tiny", "main", "run_prologues", "saver")


@x86_64
@pytest.mark.parametrize("linker, flags", [
    ("bfd", ()),
    ("bfd", ("-m32",)),
    ("lld", ()),
    ("lld", ("-m32",)),
    ("bfd", (FRAME_POINTERS,)),
    ("bfd", ("-fno-asynchronous-unwind-tables", "-Wl,--no-ld-generated-unwind-info")),
], ids=["bfd", "bfd-32-bit", "lld", "lld-32-bit", "frame-pointers", "no-tables"])
def test_every_instruction_of_a_call_through_the_plt(pmcprof, build, linker, flags):
    need(f"ld.{linker}")
    arguments = ("stepped.c", "-Wl,-z,lazy", f"-fuse-ld={linker}", *flags)
    program = build_32_bit(build, *arguments) if "-m32" in flags else build(*arguments)
    stacks = outside_signal_switches(profile(pmcprof, program))
    assert_callers(stacks, "inner", "main", "traced", "outer")
    assert_callers(stacks, "getppid@plt", "main", "traced", "outer", "inner")
    for stack in stacks.weights:
        if "on_step" in stack:
            assert stack[1] != TRUNCATED and stack[stack.index("main") + 1] == "traced", stack
            calls = stack[stack.index("traced") + 1:stack.index("on_step") - 1]
            calls = tuple(name for name in calls if "get_pc_thunk" not in name)
            assert calls[:2] == ("outer", "inner")[:len(calls)], stack


def test_the_vdso(pmcprof, either_width):
    stacks = profile(pmcprof, either_width("frames.c"), "vdso")
    reading = [stack for stack in stacks.weights if "clock_gettime" in ";".join(stack)]
    assert stacks.percent(reading.__contains__) > 70, stacks
    assert all(stack[1] != TRUNCATED and "run_vdso" in stack for stack in reading), reading
    assert_callers(stacks, "run_vdso", "main")


def test_a_realigned_stack(pmcprof, either_width):
    stacks = profile(pmcprof, either_width("frames.c"), "realigned")
    assert_callers(stacks, "work", "main", "run_realigned", "aligned")


@x86_64
def test_a_realigned_stack_without_tables(pmcprof, either_width):
    """On 32 bits, main realigns too."""
    program = either_width("frames.c", "-fno-asynchronous-unwind-tables")
    assert_callers(profile(pmcprof, program, "realigned"), "work", "main", "run_realigned",
                   "aligned")


@pytest.mark.statistical
def test_a_large_frame_with_pages_that_were_never_touched(anyone, build):
    stacks = profile(anyone, build("big_frame.c", "-fno-stack-clash-protection"))
    callers = {stack[stack.index("holder") - 1] for stack in stacks.weights if "holder" in stack}
    if not callers <= {"main", TRUNCATED}:
        pytest.fail(str(callers))  # not an assertion, which would get a second try
    # Stacks are truncated until the recorder gets to the first of them.
    assert stacks.share("main", "holder", "work") > 80, stacks


def test_a_main_whose_frame_is_larger_than_any_copy(pmcprof, build):
    stacks = profile(pmcprof, build("big_frame.c", "-DMAIN_BYTES=1000000"))
    assert stacks.percent(lambda stack: stack[1:4] == ("main", "holder", "work")) > 80, stacks


def test_threads_are_whole_from_their_first_instruction(pmcprof, build):
    stacks = profile(pmcprof, build("frames.c"), "threads")
    assert_callers(stacks, "work", "in_thread")
    for stack in stacks.weights:
        assert not (stack[1] == TRUNCATED and "clone" in stack[2]), stack


@x86_64
def test_a_coroutine_is_whole_at_the_start_of_its_own_stack(pmcprof, build):
    assert_callers(profile(pmcprof, build("frames.c"), "coroutine"), "work", "coroutine")


@pytest.mark.statistical
@x86_64
@pytest.mark.parametrize("base", ["zero", "poison", "code"])
def test_a_fiber_is_whole_at_a_return_address_that_no_call_left(pmcprof, build, base):
    stacks = profile(pmcprof, build("own_fibers.c"), base)
    assert {stack[1:3] for stack in stacks.weights if "work" in stack} == {("fiber_main", "work")}


@x86_64
def test_a_wrong_table_that_leads_to_zero_is_no_fiber(pmcprof, build):
    stacks = profile(pmcprof, build("own_fibers.c"), "misdescribed")
    assert {stack[1:3] for stack in stacks.weights if "work" in stack} == {
        (TRUNCATED, "misdescribed")}


@x86_64
@pytest.mark.parametrize("flags", [(), ("-static", "-s")], ids=["dynamic", "stripped"])
def test_musl_threads_are_whole(pmcprof, build, flags):
    profile(pmcprof, build("many_threads.c", *flags, compiler="musl-gcc"), 2, 100)
    tally = pmcprof.referee()
    assert not tally.counts["false"] and tally.share("whole") > 0.98, tally.explain()


def test_short_processes_are_whole_inside_the_loader(unprivileged):
    unprivileged.record("-F", "10000", "--call-graph", "dwarf,16384", "sh", "-c",
                        "for i in $(seq 200); do /bin/true; done")
    stacks = unprivileged.stacks("--no-inline")
    assert whole(stacks) > 97, stacks


@x86_64
@pytest.mark.parametrize("case", ["framed", "unframed", "framed_leaf", "bare_leaf",
                                  "unframed_leaf", "red_zone_leaf", "scratch_leaf", "moved",
                                  "moved_leaf"])
def test_assembly_without_usable_cfi(pmcprof, build, case):
    stacks = profile(pmcprof, build("no_cfi.c"), case)
    assert_callers(stacks, case, "main", "enter")
    assert stacks.share(case) > 80
    if not case.endswith("leaf"):
        assert_callers(stacks, "work", case, "back")


@x86_64
@pytest.mark.parametrize("case, flags", [("framed", ()), ("framed_leaf", ()), ("bare_leaf", ()),
                                         ("bare_leaf", (FRAME_POINTERS,))])
def test_generated_code(pmcprof, build, case, flags):
    stacks = profile(pmcprof, build("no_cfi.c", *flags), case, "jit")
    callees = () if case.endswith("leaf") else ("back", "work")

    def is_right(stack):
        return stack[1] != TRUNCATED and "main" in stack and re.fullmatch(
            r"main;enter;[^;]*(jit|anon)[^;]*" + "".join(";" + name for name in callees),
            ";".join(stack[stack.index("main"):]))
    assert stacks.percent(is_right) > 80, stacks


@x86_64
def test_generated_code_without_a_frame_pointer_is_truncated(pmcprof, build):
    stacks = profile(pmcprof, build("no_cfi.c"), "unframed", "jit")
    assert stacks.share("back", "work") > 80
    for stack in stacks.weights:
        if "work" in stack:
            assert stack[1] == TRUNCATED and stack[3:5] == ("back", "work")


def test_fp_mode_is_whole_with_frame_pointers(anyone, build):
    program = build("frames.c", FRAME_POINTERS)
    assert_callers(profile(anyone, "--call-graph", "fp", program, "prologues"),
                   "tiny", "main", "run_prologues", "saver")
    assert_callers(profile(anyone, "--call-graph", "fp", program, "threads"), "work", "in_thread")


@x86_64
def test_a_chain_alone_shows_the_level_that_it_skips(pmcprof, build):
    pmcprof.spawn(need("perf"), "record", "-q", "-N", "-g", "-e", "cpu-clock:u",
                  build("no_cfi.c", FRAME_POINTERS), "framed").wait()
    stacks = pmcprof.stacks("-i", "perf.data", "--no-inline")
    assert stacks.share("main", "enter", "framed", "[unknown]", "work") > 80, stacks
    assert stacks.share(TRUNCATED) > 80


@x86_64
@pytest.mark.parametrize("flags", [(), pytest.param(("-m32",), marks=pytest.mark.unsanitized)])
def test_rules_from_instructions_agree_with_cfi(build, flags):
    """Over every instruction of a static C library."""
    program = (build_32_bit(build, "split.c", "-static") if flags else build("split.c", "-static"))
    listing = subprocess.run([need("objdump"), "-dw", program], check=True, capture_output=True,
                             text=True).stdout
    lines = [f"{address} {len(code.split()):x}\n"
             for address, code, text in re.findall(r"(?m)^ *(\w+):\t(.+)\t(.*)", listing)
             if not re.search(r"nop|xchg +%ax,%ax|lea +0x0\(", text)]
    tally = json.loads(subprocess.run([BUILD / "tests" / "x86_trace_check", program], check=True,
                                      input="".join(lines), capture_output=True, text=True).stdout)
    assert tally["undecoded"] + tally["wrong_lengths"] < 0.001 * tally["instructions"], tally
    assert tally["right"] > 0.9 * tally["instructions"], tally
    assert tally["wrong"] < 0.005 * tally["instructions"], tally


@x86_64
def test_stacks_agree_with_libdw(pmcprof, build):
    output = pmcprof.spawn(BUILD / "tests" / "bench_unwind", build("frames.c"), "prologues",
                           stdout=subprocess.PIPE, text=True).communicate()[0]
    same, total = map(int, re.search(r"agree on (\d+) of (\d+)", output).groups())
    assert same > 0.95 * total > 20


@pytest.mark.parametrize("flags", [
    (),
    ("-mbranch-protection=pac-ret+leaf+bti",),
    ("-mbranch-protection=pac-ret", "-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"),
], ids=["plain", "signed", "signed-debug-frame"])
def test_aarch64_stacks_from_an_emulator(build, flags):
    program = build("snapshots.c", "-static", *flags, compiler="aarch64-linux-gnu-gcc")
    snapshots = subprocess.check_output([need("qemu-aarch64"), "-cpu", "max", program])
    stacks = Stacks(subprocess.check_output([BUILD / "tests" / "unwind_snapshots", program],
                                            input=snapshots).decode())
    assert_callers(stacks, "handler", "main", "outer", "kill", "restorer")
    assert_callers(stacks, "leaf", "compare")
    assert whole(stacks) == 100
