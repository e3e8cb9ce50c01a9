"""Lines and listings for kernel code, from a vmlinux. A small program stands in for the kernel."""

import re
import shutil
import subprocess

import pytest

from harness import need
from perf_file import (BUILD_IDS, KERNEL, RELEASE, Event, build_id_entry, build_id_of, file_of,
                       string)

CORE = "[kernel.kallsyms]"
LINKED_AT = 0xffffffff81000000
SOURCE = """\
volatile int sink;
void _stext(void) { sink = 1; }
static inline __attribute__((always_inline)) void helper(int n)
{
    sink = n * 77; /* the hot line */
}
void handler(int n)
{
    helper(n);
}
"""


def link(directory, *flags):
    (directory / "core.c").write_text(SOURCE)
    subprocess.run([need("gcc"), "-O2", "-g", "-nostdlib", "-static", "-fno-pie", "-mcmodel=kernel",
                    "-fno-toplevel-reorder", "-fcf-protection=none", "-Wl,--build-id,-e,_stext",
                    f"-Wl,-Ttext={LINKED_AT:#x}", "-o", "vmlinux", "core.c", *flags],
                   cwd=directory, check=True)
    return directory / "vmlinux"


@pytest.fixture(params=[0, 0x2a00000], ids=["where it was linked", "moved at boot"])
def recorded(request, pmcprof):
    """A recording that has the kernel's names from a copy of kallsyms, and no more."""
    if subprocess.check_output(["uname", "-m"], text=True) != "x86_64\n":
        pytest.skip("the stand-in is linked as an x86-64 kernel")
    directory, clock, text = pmcprof.directory, Event(), LINKED_AT + request.param
    vmlinux = link(directory)
    build_id = build_id_of(vmlinux)
    symbols = {name: int(address, 16) + request.param for address, name in re.findall(
        r"(\w+) T (\w+)", subprocess.check_output([need("nm"), vmlinux], text=True))}
    cache = directory / "cache/.build-id" / build_id[:2] / build_id[2:]
    cache.mkdir(parents=True)
    (cache / "kallsyms").write_text("".join(f"{at:x} T {name}\n" for name, at in symbols.items()))
    (directory / "perf.data").write_bytes(file_of(
        [clock], [clock.map(0, CORE + "_stext", text, 1 << 25, text, misc=KERNEL),
                  clock.sample(1, symbols["handler"], misc=KERNEL)],
        {RELEASE: string("1.0"), BUILD_IDS: build_id_entry(CORE, build_id)}))
    (directory / "root/boot").mkdir(parents=True)
    shutil.move(vmlinux, directory / "root/boot/vmlinux-1.0")
    pmcprof.run("report", "-i", "perf.data", "--debug-dir", "cache", "-o", "kernel.pmcprof")
    return pmcprof


def lines(pmcprof, *options):
    return pmcprof.run("report", "--by", "line", *options).stdout


def test_a_vmlinux_gives_lines_and_inlined_calls(recorded):
    assert "core.c" not in lines(recorded, "-i", "kernel.pmcprof")
    assert "core.c:5" in lines(recorded, "-i", "kernel.pmcprof", "--symfs", "root")
    assert "core.c:5" in lines(recorded, "-i", "perf.data", "--symfs", "root", "--debug-dir=cache")
    stack, = recorded.stacks("-i", "kernel.pmcprof", "--symfs", "root").weights
    assert stack[-2:] == ("handler", "helper")


def test_annotate_lists_kernel_source_and_instructions(recorded):
    annotate = ("annotate", "-i", "kernel.pmcprof", "--symfs", "root")
    assert re.search(r"100\.0%.*the hot line", recorded.run(*annotate, "helper").stdout)
    assert re.search(r"100\.0%.*imul", recorded.run(*annotate, "--asm", "handler").stdout)


def test_another_builds_vmlinux_is_not_used(recorded):
    (recorded.directory / "other").mkdir()
    link(recorded.directory / "other", "-Wl,--build-id=0x5a5a5a5a")
    assert "core.c" not in lines(recorded, "-i", "kernel.pmcprof", "--debug-dir", "other")
    refusal = recorded.run("annotate", "-i", "kernel.pmcprof", "--debug-dir", "other", "--asm",
                           "handler", status=None)
    assert refusal.returncode and "vmlinux" in refusal.stderr
