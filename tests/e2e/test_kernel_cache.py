"""The copy of the kernel's symbols that is kept until the next boot."""

import os
from pathlib import Path

import pytest

from harness import need_root

BOOT_ID = Path("/proc/sys/kernel/random/boot_id").read_bytes()


@pytest.fixture
def runtime(work):
    need_root("to sample the kernel")
    with open("/proc/kallsyms") as table:
        if not int(next(line for line in table if line.endswith(" vfs_read\n")).split()[0], 16):
            pytest.skip("kptr_restrict hides the kernel's addresses")
    (work / "runtime").mkdir(0o700)
    return work / "runtime"


def record_and_check_names(pmcprof, runtime):
    pmcprof.record("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=4000",
                   env={**os.environ, "XDG_RUNTIME_DIR": str(runtime)})
    stacks = pmcprof.stacks()
    assert stacks.share("ksys_read", "vfs_read") > 50, stacks


def test_the_copy_is_private_and_is_used_again(pmcprof, runtime):
    record_and_check_names(pmcprof, runtime)
    [copy] = runtime.glob("pmcprof-kernel-*")
    written = copy.stat()
    assert written.st_mode & 0o777 == 0o600
    record_and_check_names(pmcprof, runtime)
    assert copy.stat().st_mtime_ns == written.st_mtime_ns


@pytest.mark.parametrize("spoil", [
    lambda data: data.replace(b"\0vfs_read\0", b"\0vfs_reed\0"),
    lambda data: data.replace(BOOT_ID, BOOT_ID[::-1]),
    lambda data: data[:len(data) // 2],
], ids=["damaged", "of another boot", "cut"])
def test_a_bad_copy_is_replaced(pmcprof, runtime, spoil):
    record_and_check_names(pmcprof, runtime)
    [copy] = runtime.glob("pmcprof-kernel-*")
    good = copy.read_bytes()
    assert spoil(good) != good
    copy.write_bytes(spoil(good))
    record_and_check_names(pmcprof, runtime)
    assert copy.read_bytes() == good


def test_a_directory_that_others_can_write_to_is_not_used(pmcprof, runtime):
    runtime.chmod(0o777)
    record_and_check_names(pmcprof, runtime)
    assert not list(runtime.iterdir())
