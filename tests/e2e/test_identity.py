"""Names come from the file that was mapped, whatever is at its path now."""

import os
import resource

import pytest
from pytest import approx

from harness import need, need_root, need_success
from naming import (INLINED, Session, by_build_id, in_namespaces, notices, place, share_of,
                    split_debug, steered, tool)

IDENTITIES = ["-Wl,--build-id", "-Wl,--build-id=none"]


@pytest.fixture
def host(build):
    return build("names/host.c")


@pytest.fixture
def plugin(build):
    return lambda name, *flags: build("names/plugin.c", "-g", "-shared", "-fPIC",
                                      f"-DFIRST={name}", *flags)


@pytest.mark.statistical
def test_deleted_while_running(anyone, host, plugin, work):
    library = place(plugin("alpha"), work / "lib.so")
    with steered(anyone, host) as session:
        session.tell(f"load {library}")
        session.tell("run 60")
        session.await_frame("alpha")
        library.unlink()
        session.tell("run 60")
    assert anyone.stacks().share("run", "later", "burn_ms") == approx(50, abs=15)


def test_a_program_deleted_before_we_attach(anyone, build, work):
    program = place(build("names/inlined.c", "-g"), work / "app")
    with anyone.spawn(program, "60000") as target:
        try:
            program.unlink()
            place(build("names/inlined.c", "-g", "-DOUTER=other"), program)
            anyone.record("-p", target.pid, "--duration", "0.3")
        finally:
            target.kill()
    assert anyone.stacks().share(*INLINED) > 80


def test_a_library_deleted_before_we_see_it_mapped(anyone, host, plugin, work):
    library = place(plugin("alpha"), work / "lib.so")
    with steered(anyone, host) as session:
        with session.recorder_stopped():
            session.tell(f"load {library}")
            library.unlink()
        session.tell("run 100")
        session.await_frame("run")
    assert anyone.stacks().share("main", "run") > 70
    if anyone.stacks().share("run", "alpha") < 70:
        assert anyone.identity or os.geteuid(), "root can reach the file through /proc"
        assert "so it was read from the process" in notices(anyone)

    place(plugin("alpha"), work / "copies" / "lib.so")
    assert anyone.stacks("--debug-dir", "copies").share("run", "alpha", "burn_ms") > 70
    assert "missing in lib.so" not in notices(anyone, "--debug-dir", "copies")


@pytest.mark.statistical
@pytest.mark.parametrize("identity", IDENTITIES)
@pytest.mark.parametrize("in_place", [True, False], ids=["overwritten", "replaced"])
def test_two_builds_at_one_path_and_address(pmcprof, host, plugin, work, identity, in_place):
    library = place(plugin("alpha", identity), work / "lib.so")
    other = plugin("omega", identity)
    with steered(pmcprof, host) as session:
        address = session.tell(f"load {library}")
        session.tell("run 120")
        session.await_frame("alpha")
        session.tell("close")
        if not in_place:
            library.unlink()
        assert session.tell(f"load {place(other, library)}") == address
        session.tell("run 40")
    stacks = pmcprof.stacks()
    assert stacks.share("run", "alpha", "burn_ms") == approx(75, abs=10), stacks
    assert stacks.share("run", "omega", "burn_ms") == approx(25, abs=10), stacks


def overwrite(library, other):
    place(other, library)


def replace(library, other):
    library.unlink()
    place(other, library)


def put_fifo(library, other):
    library.unlink()
    os.mkfifo(library)


def put_link(library, other):
    library.unlink()
    library.symlink_to(other)


def put_device(library, other):
    need_root("to make a device")
    library.unlink()
    os.mknod(library, 0o20666, os.stat("/dev/zero").st_rdev)


@pytest.mark.parametrize("swap, cause", [
    (overwrite, "is not the one that ran"), (replace, "is not the one that ran"),
    (put_fifo, "is not a regular file"), (put_device, "is not a regular file"),
    (put_link, "is behind a symbolic link")])
def test_a_substitute_is_never_used(pmcprof, host, plugin, work, swap, cause):
    library = place(plugin("alpha"), work / "lib.so")
    other = plugin("omega")
    with steered(pmcprof, host) as session, session.recorder_stopped():
        session.tell(f"load {library}")
        session.tell("run 40")
        session.tell("close")
        swap(library, other)
    stacks = pmcprof.stacks()
    assert share_of(stacks, r"lib\.so\+0x\w+") > 60 and stacks.share("omega") == 0, stacks
    assert f"no names for {library}: the file {cause}" in notices(pmcprof)

    place(plugin("alpha"), work / "root" / library.relative_to("/"))
    assert pmcprof.stacks("--symfs", "root").share("alpha", "burn_ms") > 60
    mended = notices(pmcprof, "--symfs", "root")
    assert "names in lib.so are unverified" in mended and "no names for" not in mended
    pmcprof.run("report", "--symfs", "root", "-o", "mended.pmcprof")
    assert "no names for" not in notices(pmcprof, "-i", "mended.pmcprof")


@pytest.mark.statistical
@pytest.mark.parametrize("change", ["truncate", "overwrite"])
def test_a_large_file_that_changes_while_we_have_it_open(pmcprof, host, plugin, work, change):
    library = place(plugin("alpha"), work / "lib.so")
    other = plugin("omega").read_bytes()
    os.truncate(library, 64 << 20)  # too large for the recorder to copy
    with steered(pmcprof, host) as session:
        session.tell(f"load {library}")
        session.tell("run 40")
        session.await_frame("alpha")
        with session.recorder_stopped():
            session.tell("run 40")
            library.write_bytes(b"" if change == "truncate" else other.replace(b"later", b"wrong"))
    stacks = pmcprof.stacks()
    assert stacks.share("run", "alpha") == approx(50, abs=15), stacks
    assert share_of(stacks, r"lib\.so\+0x\w+") == approx(50, abs=15), stacks
    assert share_of(stacks, "wrong|omega") == 0
    assert "lib.so was overwritten while in use" in notices(pmcprof)


@pytest.mark.statistical
def test_300_libraries_under_64_descriptors(pmcprof, host, plugin, work):
    template = plugin("name000").read_bytes()
    names = [f"name{number:03}" for number in range(300)]
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))}
    with steered(pmcprof, "-F", "4000", host, **limit) as session:
        for name in names:
            (work / f"{name}.so").write_bytes(template.replace(b"name000", name.encode()))
            assert session.tell(f"load {work}/{name}.so")
            session.tell("run 2")
    functions = pmcprof.json()["events"][0]["functions"]
    named = [row for row in functions if row["name"] in names]
    assert len(named) > 290 and all(row["module"] == f"{row['name']}.so" for row in named)
    assert not [row for row in functions if row["module"].startswith("name") and
                "+0x" in row["name"] and row["samples"] > 3]


def test_another_mount_namespace_with_its_own_debug_files(pmcprof, build, host, plugin, work):
    place(plugin("omega"), work / "seen" / "lib.so")
    library = plugin("alpha", "-Wl,--build-id")
    split_debug(library, work / "private" / "lib.so", work / "debug" / "lib.debug")
    link = by_build_id(work / "debug", library)
    link.parent.mkdir(parents=True)
    link.symlink_to("/usr/lib/debug/lib.debug")
    if not os.path.isdir("/usr/lib/debug"):
        pytest.skip("there is no /usr/lib/debug to mount over")
    mounts = "mount --bind private seen; mount --bind debug /usr/lib/debug"
    with steered(pmcprof, *in_namespaces(f"{mounts}; exec {host}")) as session:
        assert session.pid == 1
        session.tell(f"load {work}/seen/lib.so")
        session.tell("run 100")
        session.await_frame("alpha")
    assert pmcprof.stacks("--comm", "host").share("run", "alpha", "burn_ms") > 60


def test_a_chroot(pmcprof, build, work):
    need_root("for chroot")
    place(build("names/inlined.c", "-g", "-static"), work / "root" / "bin" / "sh")
    with pmcprof.start("record", "-e", "cpu-clock", need("chroot"), "root", "/bin/sh",
                       "60000") as recorder:
        try:
            Session(pmcprof, recorder).await_frame("outer")
        finally:
            recorder.terminate()
            recorder.communicate()
    assert pmcprof.stacks().share(*INLINED) > 80


@pytest.mark.parametrize("copied_up", [False, True], ids=["lower", "upper"])
def test_an_overlay(pmcprof, host, plugin, work, copied_up):
    place(plugin("alpha"), work / "lower" / "lib.so")
    for name in "top", "merged":
        (work / name).mkdir()
    mount = ("mount -t tmpfs none top; mkdir top/upper top/work; mount -t overlay none merged "
             "-o lowerdir=lower,upperdir=top/upper,workdir=top/work")
    need_success(in_namespaces(mount), "unknown filesystem type", "this kernel has no overlayfs",
                 cwd=work)
    touch = "touch merged/lib.so; sleep 0.02;" if copied_up else ""
    with steered(pmcprof, *in_namespaces(f"{mount}; {touch} exec {host}")) as session:
        session.tell(f"load {work}/merged/lib.so")
        session.tell("run 100")
        session.await_frame("alpha")
    assert pmcprof.stacks("--comm", "host").share("run", "alpha", "burn_ms") > 60


def test_perfs_cache_supplies_a_rebuilt_program(pmcprof, build, work):
    program = place(build("names/inlined.c", "-g", "-Wl,--build-id"), work / "app")
    home = {**os.environ, "HOME": str(work)}
    tool("perf", "record", "-q", "-e", "cpu-clock:u", "-o", "perf.data", program, cwd=work,
         env=home)
    program.unlink()
    place(build("names/inlined.c", "-g", "-Wl,--build-id", "-DOUTER=other"), program)
    folded = ("report", "-i", "perf.data", "--format", "folded")
    assert "outer;middle;inner" in pmcprof.run(*folded, env=home).stdout

    without = pmcprof.run(*folded, env={**home, "HOME": str(work / "nowhere")})
    assert "app+0x" in without.stdout and "other" not in without.stdout
    assert "the file is not the one that ran" in without.stderr
