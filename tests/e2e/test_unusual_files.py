"""Code that is not in a plainly mapped ELF file, and copies that differ from the file that ran."""

import io
import os
import struct
import subprocess
import tarfile
import zipfile

import pytest
from pytest import approx

from harness import need, need_namespaces
from naming import (INLINED, Session, by_build_id, notices, perf_record, place, share_of,
                    split_debug, steered, symbols, tool)


@pytest.fixture
def host(build):
    return build("names/host.c")


@pytest.fixture
def plugin(build):
    return lambda name, *flags: build("names/plugin.c", "-g", "-shared", "-fPIC",
                                      f"-DFIRST={name}", *flags)


@pytest.mark.statistical
@pytest.mark.parametrize("identity", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_overwritten_with_the_same_size_and_date(pmcprof, host, plugin, work, identity):
    library, other = place(plugin("alpha", identity), work / "lib.so"), plugin("omega", identity)
    assert library.stat().st_size == other.stat().st_size
    os.utime(library, (1e9, 1e9))
    with steered(pmcprof, host) as session:
        session.tell(f"load {library}")
        session.tell("run 120")
        session.await_frame("alpha")
        session.tell("close")
        os.utime(place(other, library), (1e9, 1e9))
        session.tell(f"load {library}")
        session.tell("run 40")
    stacks = pmcprof.stacks()
    assert stacks.share("alpha") == approx(75, abs=10), stacks
    assert stacks.share("omega") == approx(25, abs=10), stacks


def test_a_backdated_substitute_that_came_before_we_looked(pmcprof, host, plugin, work):
    library, other = place(plugin("alpha"), work / "lib.so"), plugin("omega")
    with steered(pmcprof, host) as session, session.recorder_stopped():
        session.tell(f"load {library}")
        session.tell("run 40")
        session.tell("close")
        os.utime(place(other, library), (1e9, 1e9))
    assert pmcprof.stacks().share("omega") == 0
    assert "is not the one that ran" in notices(pmcprof)


def test_a_new_date_does_not_outrank_a_build_id(pmcprof, host, plugin, work):
    library = place(plugin("alpha", "-Wl,--build-id"), work / "lib.so")
    os.truncate(library, 64 << 20)  # too large for the recorder to copy
    with steered(pmcprof, host) as session:
        session.tell(f"load {library}")
        session.tell("run 40")
        session.await_frame("alpha")
        with session.recorder_stopped():
            session.tell("close")
            session.tell(f"load {library}")
            session.tell("run 40")
            session.tell("run 40")
            with open(library, "ab") as file:
                file.write(b"signature")
    stacks = pmcprof.stacks()
    assert stacks.share("run", "later") > 10 and share_of(stacks, r"lib\.so\+0x\w+") < 5, stacks


@pytest.mark.parametrize("flags", [["-no-pie"], ["-no-pie", "-Wl,-z,noseparate-code"]])
def test_the_original_of_a_patched_program(pmcprof, build, work, flags):
    original = place(build("names/inlined.c", "-g", "-Wl,--build-id", *flags), work / "d" / "app")
    tool("strip", original, "-o", work / "app")
    tool("patchelf", "--set-rpath", "/x" * 3000, work / "app")
    recording = perf_record(work, "./app")
    (work / "app").unlink()
    stacks = pmcprof.stacks(*recording, "--debug-dir", "d")
    assert stacks.share(*INLINED) > 80, stacks


@pytest.mark.parametrize("flags", [["-pie"], ["-no-pie"], ["-Wl,-z,noseparate-code"],
                                   ["-fuse-ld=lld"]], ids=" ".join)
def test_a_debug_file_alone(pmcprof, build, work, flags):
    if "-fuse-ld=lld" in flags:
        need("ld.lld")
    program = build("names/inlined.c", "-g", "-Wl,--build-id", *flags)
    split_debug(program, work / "app", by_build_id(work / "d", program))
    recording = perf_record(work, "./app")
    (work / "app").unlink()
    stacks = pmcprof.stacks(*recording, "--debug-dir", "d")
    assert stacks.share("outer", "middle", "inner") > 80, stacks
    assert "no names for" not in notices(pmcprof, *recording, "--debug-dir", "d")


def test_the_copy_with_the_most_symbols_wins(pmcprof, build, work):
    program = place(build("names/inlined.c", "-Wl,--build-id"), work / "app")
    for directory, options in ("stripped", ["-s"]), ("few", ["-s", "-K", "main"]):
        (work / directory).mkdir()
        tool("strip", *options, program, "-o", work / directory / "app")
    recording = perf_record(work, "./app")
    stacks = pmcprof.stacks(*recording, "--debug-dir", "stripped", "--debug-dir", "few")
    assert stacks.share("main", "outer") > 80, stacks


def test_a_copy_at_the_top_of_symfs(pmcprof, build, work):
    program = build("names/inlined.c", "-g")
    place(program, work / "app")
    recording = perf_record(work, "--no-buildid", "./app")
    place(build("names/inlined.c", "-g", "-DOUTER=other"), work / "flat" / "app")
    assert pmcprof.stacks(*recording, "--symfs", "flat").share(*INLINED) > 80
    (work / "app").unlink()
    place(program, work / "flat" / "app")
    assert pmcprof.stacks(*recording, "--symfs", "flat").share(*INLINED) > 80
    assert "names in app are unverified" in notices(pmcprof, *recording, "--symfs", "flat")


def test_the_proc_of_another_pid_namespace(pmcprof, build):
    need_namespaces("--pid", "--fork")
    program = build("names/inlined.c", "-g")
    inside = [need("unshare"), "--pid", "--fork", pmcprof.binary, "record", "-e", "cpu-clock"]
    with pmcprof.spawn(*inside, "-p", "1", stderr=subprocess.PIPE, text=True) as attach:
        assert "/proc shows the processes of another pid namespace" in attach.stderr.read()
    assert attach.returncode == 125
    assert pmcprof.spawn(*inside, program).wait() == 0
    assert pmcprof.stacks().share(*INLINED) > 80


def test_a_library_in_an_open_memory_file(anyone, host, plugin):
    with steered(anyone, host) as session:
        session.tell(f"memory {plugin('alpha')}")
        session.tell("run 60")
        session.await_frame("run")
    assert anyone.stacks().share("run", "alpha", "burn_ms") > 60


def pack_zip(library):
    archive = io.BytesIO()
    member = zipfile.ZipInfo("lib/x/inside.so")
    padding = 16384 - 30 - len(member.filename) - 4
    member.extra = struct.pack("<HH", 0xd935, padding) + bytes(padding)
    with zipfile.ZipFile(archive, "w") as packer:
        packer.writestr(member, library)
    return archive.getvalue(), "inside.so"


def pack_tar(library):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.USTAR_FORMAT) as packer:
        for name, contents in ("padding", bytes(3072)), ("lib/inside.so", library):
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            packer.addfile(member, io.BytesIO(contents))
    return archive.getvalue(), "inside.so"


def append_to_program(library):
    with open(need("true"), "rb") as program:
        return program.read().ljust(1 << 20, b"\0") + library, "bundle!0x100000"


@pytest.mark.parametrize("pack", [pack_zip, pack_tar, append_to_program])
def test_a_library_inside_another_file(pmcprof, build, work, pack):
    library = build("names/map_inside.c", "-DLIBRARY", "-g", "-shared", "-fPIC", "-nostdlib")
    contents, name = pack(library.read_bytes())
    (work / "bundle").write_bytes(contents)
    pmcprof.record("--no-inline", build("names/map_inside.c"), "bundle",
                   contents.rindex(b"\x7fELF"), library.stat().st_size, symbols(library)["entry"])
    assert pmcprof.stacks().share("main", "entry", "hidden") > 70
    assert pmcprof.json()["events"][0]["functions"][0]["module"] == name
    assert pmcprof.stacks("--symfs", "/").share("hidden", "spin") > 70


@pytest.mark.parametrize("linker", [[], ["-no-pie"], ["-Wl,-z,noseparate-code"]], ids=str)
@pytest.mark.parametrize("how", ["fixed", "mremap"])
def test_code_that_was_moved_to_anonymous_memory(anyone, build, how, linker):
    program = build("names/moved_text.c", *linker)
    anyone.record(program, how, 60)
    assert anyone.stacks().share("main", "outer", "inner") > 70
    with anyone.spawn(program, how, 60000, stdout=subprocess.PIPE) as target:
        try:
            target.stdout.readline()
            anyone.record("-p", target.pid, "--duration", "0.15")
        finally:
            target.kill()
    assert anyone.stacks().share("main", "outer", "inner") > 70


def test_moved_code_in_perf_data(pmcprof, build, work):
    recording = perf_record(work, build("names/moved_text.c"), "fixed", "60")
    assert pmcprof.stacks(*recording).share("main", "outer", "inner") > 70


def test_other_code_at_the_address_of_a_file_is_not_named_from_it(pmcprof, build):
    with pmcprof.start("record", "-e", "cpu-clock", build("names/moved_text.c"), "other",
                       60000) as recorder:
        try:
            Session(pmcprof, recorder).await_frame("[jit]")
        finally:
            recorder.terminate()
            recorder.communicate()
    stacks = pmcprof.stacks()
    assert stacks.share("inner") == 0 and stacks.share("[jit]") > 70, stacks
