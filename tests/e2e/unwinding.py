"""What the tests of stacks share."""

import platform
import re

import pytest

from harness import WORKLOADS, Stacks, need_toolchain

TRUNCATED = "[truncated]"
FRAME_POINTERS = "-fno-omit-frame-pointer"
SIGNAL_SWITCH = re.compile(r"arch_do_signal_or_restart|do_signal|\w*sys_(rt_)?sigreturn")

x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")


def profile(pmcprof, *arguments):
    pmcprof.record("-F", "2000", *arguments)
    return pmcprof.stacks("--no-inline")


def whole(stacks):
    return 100 * stacks.weight(lambda stack: TRUNCATED not in stack) / stacks.total


def outside_signal_switches(stacks):
    """Leaves out the kernel's entering and leaving a handler, when registers are half replaced."""
    return Stacks("".join(f"{';'.join(stack)} {weight}\n"
                          for stack, weight in stacks.weights.items()
                          if not any(map(SIGNAL_SWITCH.fullmatch, stack))))


def assert_callers(stacks, function, *callers):
    """The function was sampled, and always under exactly these callers, in a whole stack."""
    holding = [stack for stack in stacks.weights if function in stack[1:]]
    assert holding, stacks
    for stack in holding:
        at = stack.index(function, 1)
        assert stack[1] != TRUNCATED and stack[at - len(callers):at] == callers, stack


def build_32_bit(build, source, *flags):
    need_toolchain("-m32")
    return build(source, "-m32", WORKLOADS / "linger.c", *flags)
