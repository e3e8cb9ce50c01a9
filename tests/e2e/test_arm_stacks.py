"""Stacks on an emulated ARMv7 machine, checked frame by frame against a known call tree."""

import bisect
import itertools
import re
import subprocess

import pytest

import machine
from harness import WORKLOADS, Pmcprof, Stacks, need

pytestmark = [pytest.mark.guest, pytest.mark.timeout(2 * machine.BOOT_TIMEOUT)]

GCC = ("arm-linux-gnueabihf-gcc",)
CLANG = ("clang", "--target=armv7a-linux-gnueabihf")
TABLES = ("-g", "-funwind-tables", "-fno-unwind-tables")

# Neighbours differ, and each calls the next.
LINKS = [(*compiler, "-O2", instructions, tables) for tables, compiler, instructions
         in itertools.product(TABLES, (GCC, CLANG), ("-marm", "-mthumb"))] + [
    (*GCC, "-O0", "-mthumb"),
    (*CLANG, "-O0", "-marm"),
    (*GCC, "-O2", "-marm", "-mapcs-frame"),
    (*CLANG, "-Os", "-mthumb", "-fno-omit-frame-pointer", "-funwind-tables"),
    (*GCC, "-O3", "-marm", "-mtune=cortex-a15"),
    (*GCC, "-O2", "-marm", "-mtune=cortex-a15", "-g"),
    (*GCC, "-Os", "-mthumb", "-mtune=cortex-a7"),
]
STEPS = ("enter", "alloca", "doubles", "varargs", "large", "switch", "early")

# The period is prime, so that samples fall on every instruction of the loop, and long enough
# for the recorder to keep up.
SCRIPT = """
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
pmcprof record -e cycles:u -c 100003 -m 16M --no-inline -- sh -c '{program}; true'
"""


def build(directory, name, links):
    sysroot = machine.prepare(machine.ARMHF) / "sysroot"
    objects = [directory / f"{name}{n}.o" for n in range(len(links))]
    for n, command in enumerate(links):
        following = f"link{n + 1}" if n + 1 < len(links) else "last"
        subprocess.run([*command, f"--sysroot={sysroot}", "-fPIE", "-fwrapv", f"-DLINK=link{n}",
                        f"-DNEXT={following}", "-c", WORKLOADS / "arm_link.c", "-o", objects[n]],
                       check=True)
    return machine.cross_compile(machine.ARMHF, WORKLOADS / "arm_chain.c", directory / name,
                                 *objects)


@pytest.fixture(scope="module")
def programs(stage):
    need("clang")
    directory = stage / "arm-stacks"
    directory.mkdir()
    try:
        mixed = build(directory, "mixed", LINKS)
    except machine.Unavailable as reason:
        pytest.skip(f"no ARM guest: {reason}")
    subprocess.run(["arm-linux-gnueabihf-strip", "-o", directory / "stripped", mixed], check=True)
    return directory


@pytest.fixture(scope="module")
def profiles(programs, binary):
    """Each program's stacks and their census, recorded in one boot and reported on this host."""
    names = ("mixed", "stripped")
    results = machine.boot(machine.SETUPS["a15"], [SCRIPT.format(program=name) for name in names],
                           [programs / name for name in names])
    pmcprof = Pmcprof(binary, programs)
    reports = {}
    for name, result in zip(names, results):
        assert result.status == 0, result.stderr
        assert "keep up" not in result.stderr, result.stderr
        (programs / "pmcprof.data").write_bytes(result.files["pmcprof.data"])
        reports[name] = pmcprof.stacks(), pmcprof.json()["events"][0]["stacks"]
    return reports


@pytest.fixture(scope="module", params=["mixed", "stripped"])
def stacks(request, profiles, programs):
    """The program's own stacks. The stripped one's addresses are named from its twin's symbols."""
    listing = subprocess.check_output(["arm-linux-gnueabihf-nm", "-n", programs / "mixed"],
                                      text=True)
    functions = [(int(address, 16) & ~1, name)
                 for address, name in re.findall(r"^(\w+) [tT] (\w+)$", listing, re.MULTILINE)]

    def named(frame):
        if not frame.startswith("stripped+"):
            return frame
        address = int(frame.split("+")[1], 16)
        return functions[bisect.bisect(functions, address, key=lambda entry: entry[0]) - 1][1]

    recorded = profiles[request.param][0]
    result = Stacks("")
    for stack, weight in recorded.weights.items():
        if stack[0] == request.param:
            key = tuple(map(named, stack))
            result.weights[key] = result.weights.get(key, 0) + weight
            result.total += weight
    return result


def in_chain(stack):
    return stack[-1].startswith(("link", "last"))


def is_true_chain(frames):
    """Whether the frames that follow run_chain are a path in the program's call tree."""
    chain = [f"link{n}_{step}" for n in range(len(LINKS)) for step in STEPS] + ["last_enter"]
    depth = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(frames, chain))))
    if not depth:
        return False
    link, step = frames[depth - 1].split("_")
    leaf, tail = f"{link}_leaf", f"{link}_tail"
    callees = {"enter": [(leaf,)], "switch": [(leaf,)], "early": [(leaf,), (tail,), (tail, leaf)]}
    return frames[depth:] in [(), *callees.get(step, [])]


LIBC = r"(libc\.so\.6\+\w+|\w*libc_start\w*|\w*sa_restorer)"
MAIN = rf"(_start|mixed\+\w+);{LIBC};{LIBC};main"
ORIGINS = {
    "main": rf"{MAIN}",
    "thread": rf"{LIBC};{LIBC};in_thread",
    "signal": rf"{MAIN};signal_by_libc;{LIBC};on_signal",
    "siginfo": rf"{MAIN};siginfo_by_libc;{LIBC};on_signal",
    "signal, no restorer": rf"{MAIN};signal_by_sigpage;\[sigpage\];on_signal",
    "siginfo, no restorer": rf"{MAIN};siginfo_by_sigpage;\[sigpage\];on_signal",
}


def origin_of(stack):
    """Where a stack in the chain comes from, if every one of its frames is right."""
    if "run_chain" in stack and is_true_chain(stack[stack.index("run_chain") + 1:]):
        outer = ";".join(stack[1:stack.index("run_chain")])
        return next((name for name, form in ORIGINS.items() if re.fullmatch(form, outer)), None)
    return None


def test_every_stack_in_the_chain_is_whole_and_true(stacks):
    chained = [stack for stack in stacks.weights if in_chain(stack)]
    assert len(chained) > 500
    false = [";".join(stack) for stack in chained if not origin_of(stack)]
    assert not false, "\n".join(f"{stack[:120]} ... {stack[-80:]}" for stack in false[:20])


def test_every_kind_of_code_is_sampled(stacks):
    leaves = {stack[-1].split("_")[0] for stack in stacks.weights}
    assert leaves >= {f"link{n}" for n in range(len(LINKS))}


@pytest.mark.statistical
def test_threads_and_signal_handlers_get_their_share(stacks):
    total = stacks.weight(in_chain)
    for name in ORIGINS:
        share = stacks.weight(lambda stack: origin_of(stack) == name) / total
        assert share == pytest.approx((2 if name == "thread" else 1) / 7, abs=0.02), name


def test_kernel_helper_has_its_caller(stacks):
    helped = [stack for stack in stacks.weights if stack[-1].startswith("[vectors]")]
    assert helped, stacks
    assert all(re.fullmatch(f"{MAIN};use_kernel_helper", ";".join(stack[1:-1]))
               for stack in helped), helped


def test_derived_stacks_are_counted_apart(profiles):
    census = profiles["stripped"][1]
    assert census["by_instructions"] >= 0.9 * census["whole"]
    assert census["by_joining"] == census["by_frame_pointer"] == 0
