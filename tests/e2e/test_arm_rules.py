"""The rules that the ARM unwinders give, against compilers' own, at every instruction."""

import bisect
import collections
import re
import subprocess

import pytest

import machine
from harness import BUILD, ROOT, need

CHECK = BUILD / "tests/arm_rule_check"
CLANG = ("clang", "--target=armv7a-linux-gnueabihf", "-fuse-ld=lld", "-fomit-frame-pointer")
COMPILERS = {"gcc": ("arm-linux-gnueabihf-gcc",), "clang": CLANG}
SOURCES = ["symbolize/unwind/expression.c", "symbolize/unwind/arm/decode_thumb.c",
           "ringbuf/decode.c", "tests/workloads/arm_link.c"]

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def sysroot():
    need("arm-linux-gnueabihf-gcc")
    try:
        return machine.prepare(machine.ARMHF) / "sysroot"
    except machine.Unavailable as reason:
        pytest.skip(f"no armhf packages: {reason}")


def debug_file(sysroot, library):
    notes = subprocess.check_output(["readelf", "--notes", library], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    return sysroot / "usr/lib/debug/.build-id" / build_id[:2] / f"{build_id[2:]}.debug"


def compare(layer, file, debug, trusts_stale_rows=True):
    """The percentage of each verdict among sampled addresses, and among return addresses."""
    lines = subprocess.check_output([CHECK, layer, file, debug], text=True)
    counts = {"sample": collections.Counter(), "return": collections.Counter()}
    for kind, _, verdict, *remarks in map(str.split, lines.splitlines()):
        if verdict != "no-reference" and (trusts_stale_rows or "stale-reference" not in remarks):
            counts[kind][verdict] += 1

    shares = {}
    for kind, verdicts in counts.items():
        total = sum(verdicts.values())
        assert total > 20, f"too few {kind} addresses in {file}"
        shares[kind] = collections.Counter({name: 100 * n / total for name, n in verdicts.items()})
        print(f"{file.name}, by {layer}, {total} {kind} addresses:",
              ", ".join(f"{share:.2f}% {name}" for name, share in shares[kind].most_common()))
    return shares


def assert_accurate(shares):
    """What cannot be confirmed, for having another base register, counts as wrong."""
    for verdicts in shares.values():
        assert verdicts["right"] >= 95, shares
        assert verdicts["wrong"] + verdicts["other-base"] < 0.5, shares


@pytest.mark.parametrize("layer, name", [("instructions", "libc.so.6"), ("tables", "libc.so.6"),
                                         ("instructions", "libm.so.6")])
def test_debians_libraries(sysroot, layer, name):
    library = sysroot / "lib/arm-linux-gnueabihf" / name
    assert_accurate(compare(layer, library, debug_file(sysroot, library)))


@pytest.mark.parametrize("level", ["-O0", "-O2", pytest.param("-Os", marks=pytest.mark.slow)])
@pytest.mark.parametrize("instructions", ["-marm", "-mthumb"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_own_sources(sysroot, work, compiler, instructions, level):
    """Hidden and stripped, so that no symbol says where a function starts or in which set."""
    need(COMPILERS[compiler][0], *(["ld.lld"] if compiler == "clang" else []))
    debug, stripped = work / "debug.so", work / f"{compiler}{instructions}{level}.so"
    subprocess.run([*COMPILERS[compiler], instructions, level, "-g", "-funwind-tables", "-fPIC",
                    "-fvisibility=hidden", "-shared", "-nostdlib", f"--sysroot={sysroot}",
                    "-D_GNU_SOURCE", "-I.", "-Iinclude", *SOURCES, "-o", debug],
                   cwd=ROOT, check=True)
    subprocess.run(["arm-linux-gnueabihf-strip", "-o", stripped, debug], check=True)
    for layer in ("instructions", "tables"):
        assert_accurate(compare(layer, stripped, debug, trusts_stale_rows=compiler != "clang"))


def test_function_starts_in_libc(sysroot):
    """A start that is too high only splits a function's samples; too low, it merges two."""
    library = sysroot / "lib/arm-linux-gnueabihf/libc.so.6"
    debug = debug_file(sysroot, library)
    symbols = subprocess.check_output(["readelf", "-sW", debug], text=True,
                                      stderr=subprocess.DEVNULL)
    starts = sorted({int(value, 16) & ~1 for value in re.findall(r": (\w+) +\w+ FUNC", symbols)})
    lines = subprocess.check_output([CHECK, "starts", library, debug, "29"], text=True).splitlines()
    errors = [int(found, 16) - starts[bisect.bisect(starts, int(address, 16)) - 1]
              for _, address, found in map(str.split, lines)]
    exact, low = errors.count(0) / len(errors), sum(error < 0 for error in errors) / len(errors)
    print(f"{len(errors)} addresses: {exact:.1%} exact, {low:.1%} too low")
    assert exact > 0.95 and low < 0.01
