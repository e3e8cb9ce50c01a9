"""perf.data from another boot, machine or architecture, built around code that is at hand."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness import WORKLOADS, need
from naming import symbols
from perf_file import (ARCH, BASIC, BRANCH_STACK, BUILD_IDS, CALLCHAIN, HOST, IN_USER, KERNEL,
                       REGS_USER, RELEASE, STACK_USER, Event, build_id_entry, build_id_of, chain,
                       file_of, string, words)

CLOCK = Event()
CORE = "[kernel.kallsyms]"
OTHER_ID = "5a" * 20


@pytest.fixture(autouse=True)
def empty_cache(work, monkeypatch):
    monkeypatch.setenv("HOME", str(work))


def kernel_leaf(pmcprof, text, address, *options, build_id=None, host="board", release="1.0",
                written=None):
    """The name that a sample at `address` gets, in a kernel whose _stext was at `text`."""
    features = {HOST: string(host), RELEASE: string(release)}
    if build_id:
        features[BUILD_IDS] = build_id_entry(CORE, build_id)
    records = [CLOCK.map(0, CORE + "_stext", text, 1 << 25, text, misc=KERNEL),
               CLOCK.map(0, "/lib/modules/1.0/snd-hda.ko.xz", 0xffffffffc0000000, misc=KERNEL),
               CLOCK.sample(1, address, misc=KERNEL)]
    (pmcprof.directory / "perf.data").write_bytes(file_of([CLOCK], records, features))
    os.utime(pmcprof.directory / "perf.data", written and (written, written))
    stack, = pmcprof.stacks("-i", "perf.data", *options).weights
    return stack[-1]


def running_build_id():
    notes = Path("/sys/kernel/notes").read_bytes()
    start = notes.index(struct.pack("<III4s", 4, 20, 3, b"GNU")) + 16
    return notes[start:start + 20].hex()


def test_only_this_kernel_gets_this_kernels_names(pmcprof):
    with open("/proc/kallsyms") as table:
        start_of = {line.split()[2]: int(line.split()[0], 16) for line in table}
    text, address = start_of["_stext"], start_of["vfs_read"] + 4
    if not text:
        pytest.skip("/proc/kallsyms hides its addresses from this user")
    here = {"host": os.uname().nodename, "release": os.uname().release}
    ours, moved = running_build_id(), 0x200000

    assert kernel_leaf(pmcprof, text, address, build_id=ours, **here) == "vfs_read"
    assert kernel_leaf(pmcprof, text, address, **here) == "vfs_read"
    assert kernel_leaf(pmcprof, text + moved, address + moved, build_id=ours, **here) == "vfs_read"
    assert kernel_leaf(pmcprof, text, address, written=1, **here) == "[kernel]"
    assert kernel_leaf(pmcprof, text + moved, address + moved, **here) == "[kernel]"
    assert kernel_leaf(pmcprof, text, address, build_id=OTHER_ID, **here) == "[kernel]"
    assert kernel_leaf(pmcprof, text, address) == "[kernel]"


def test_another_kernel_is_named_from_perfs_cache(pmcprof):
    entry = pmcprof.directory / ".debug/.build-id" / OTHER_ID[:2] / OTHER_ID[2:]
    entry.mkdir(parents=True)
    (entry / "kallsyms").write_text(
        "ffffffff81000000 T _stext\nffffffff81000100 t wanted\nffffffff81000200 T _etext\n"
        "ffffffffb8000000 t elsewhere_now\t[other]\n")
    text = 0xffffffff89000000

    assert kernel_leaf(pmcprof, text, text + 0x180, build_id=OTHER_ID) == "wanted"
    assert kernel_leaf(pmcprof, text, text + 0x280, build_id=OTHER_ID) == "[kernel]"
    assert kernel_leaf(pmcprof, text, 0xffffffffc0000010, build_id=OTHER_ID) == "[snd_hda]"
    assert kernel_leaf(pmcprof, text, text + 0x180, build_id="5b" * 20) == "[kernel]"


def test_another_kernel_is_named_from_its_vmlinux(pmcprof, build):
    vmlinux = shutil.copy(build("split.c", "-Dfirst=_stext"), pmcprof.directory / "vmlinux")
    listing = subprocess.run([need("nm"), vmlinux], capture_output=True, text=True).stdout
    start_of = {line[19:]: int(line[:16], 16) for line in listing.splitlines() if line[0] != " "}
    text = 0xffffffff89000000
    address = text + start_of["second"] - start_of["_stext"]

    for build_id, name in [(build_id_of(vmlinux), "second"), (OTHER_ID, "[kernel]")]:
        assert kernel_leaf(pmcprof, text, address, "--debug-dir", ".", build_id=build_id) == name


def test_the_chains_of_an_unknown_architecture_are_taken_on_trust(pmcprof):
    event = Event(fields=BASIC | CALLCHAIN)
    records = [event.name(0, "app"), event.map(0, "/nowhere/app", 0x1000),
               event.sample(1, 0x1010, rest=chain(IN_USER, 0x1010, 0x1101, 0x9999, 0x1201))]
    (pmcprof.directory / "perf.data").write_bytes(
        file_of([event], records, {ARCH: string("riscv64")}))
    assert list(pmcprof.stacks("-i", "perf.data").weights) == [
        ("app", "[truncated]", "app+0x200", "[unknown]", "app+0x100", "app+0x10")]


def test_last_branch_records_need_no_frame_pointers(pmcprof, build):
    program = build("split.c", "-Wl,--build-id", "-fuse-ld=bfd", "-pie")
    at = symbols(program)
    event = Event(fields=BASIC | CALLCHAIN | BRANCH_STACK, branches=1 << 11)
    calls = words(3, at["first"], 0, 0, at["main"], 0, 0, at["_start"], 0, 0)
    records = [event.name(0, "app"), event.map(0, str(program), 0, program.stat().st_size),
               event.sample(1, at["heavy"], rest=chain(IN_USER, at["heavy"]) + calls)]
    features = {ARCH: string(os.uname().machine),
                BUILD_IDS: build_id_entry(str(program), build_id_of(program))}
    (pmcprof.directory / "perf.data").write_bytes(file_of([event], records, features))
    assert list(pmcprof.stacks("-i", "perf.data").weights) == [
        ("app", "_start", "main", "first", "heavy")]


@pytest.mark.parametrize("flags", ["-mthumb -g", "-marm -funwind-tables", "-mthumb"])
def test_armv7_stack_copies_unwind_here(pmcprof, flags):
    compiler = need("arm-linux-gnueabihf-gcc", "qemu-arm")
    program = pmcprof.directory / "board/opt/app"
    program.parent.mkdir(parents=True)
    subprocess.run([compiler, "-O2", "-D_GNU_SOURCE", "-static", *flags.split(),
                    WORKLOADS / "arm_snapshot.c", "-o", program], check=True)
    snapshot = subprocess.run(["qemu-arm", program], capture_output=True, check=True).stdout
    registers, stack = struct.unpack("<16I", snapshot[:64]), snapshot[64:]
    stack = stack[:len(stack) // 8 * 8]

    event = Event(fields=BASIC | REGS_USER | STACK_USER, registers=0xffff)
    state = words(1, *registers, len(stack) + 64) + stack + bytes(64) + words(len(stack))
    records = [event.name(0, "app"), event.map(0, "/opt/app", 0x10000, program.stat().st_size),
               event.sample(1, registers[15], rest=state)]
    features = {ARCH: string("armv7l"),
                BUILD_IDS: build_id_entry("/opt/app", build_id_of(program), sized=False)}
    (pmcprof.directory / "perf.data").write_bytes(file_of([event], records, features, attr_size=96))

    frames, = pmcprof.stacks("-i", "perf.data", "--symfs", "board").weights
    assert "[truncated]" not in frames
    assert frames[-5:] == ("main", "descend", "descend", "descend", "trap")
