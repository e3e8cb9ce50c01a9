"""No output is written through another user's link, and kernel addresses stay private."""

import os
import stat
import subprocess

import pytest

from harness import need_root
from invented import Frame, Recording, application

OTHER = 65534
OUTPUTS = {
    "report": lambda out: ["report", "--format", "text", "-o", out],
    "diff": lambda out: ["diff", "--format", "text", "-o", out, "pmcprof.data", "pmcprof.data"],
    "convert": lambda out: ["report", "--format", "recording", "-o", out],
    "stat": lambda out: ["stat", "-e", "task-clock", "-o", out, "true"],
    "record": lambda out: ["record", "-e", "cpu-clock:u", "-o", out, "true"],
    "record --report": lambda out: ["record", "-e", "cpu-clock:u", "--report", out, "true"],
}


@pytest.fixture
def victim(pmcprof, work):
    """A file of root's, beside a directory `home` that is another user's."""
    need_root("to make another user's files")
    application().save(pmcprof)
    (work / "private").mkdir(mode=0o700)
    (work / "private" / "out.txt").write_text("precious")
    (work / "home").mkdir()
    os.chown(work / "home", OTHER, OTHER)
    return work / "private" / "out.txt"


def plant(link, target):
    link.symlink_to(target)
    os.lchown(link, OTHER, OTHER)


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("trap", ["file", "directory", "new file", "hard link"])
def test_another_users_link_harms_nothing(pmcprof, work, victim, output, trap):
    out = work / "home" / "out.txt"
    if trap == "hard link":
        os.link(victim, out)
    elif trap == "directory":
        plant(work / "home" / "results", victim.parent)
        out = work / "home" / "results" / "out.txt"
    else:
        plant(out, victim if trap == "file" else victim.parent / "new")
    result = pmcprof.run(*OUTPUTS[output](out), status=None)
    assert victim.read_text() == "precious" and os.listdir(victim.parent) == ["out.txt"]
    if trap == "hard link" or (trap != "directory" and output in ("record", "convert")):
        assert result.returncode == 0 and out.stat().st_size and not out.samefile(victim)
    else:
        assert result.returncode and f"symbolic link of user {OTHER}" in result.stderr


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_link_within_the_users_own_directories_is_followed(pmcprof, work, victim, output):
    plant(work / "elsewhere", "home")
    pmcprof.run(*OUTPUTS[output]("elsewhere/out.txt"))
    assert (work / "home" / "out.txt").stat().st_size


def test_a_recording_is_not_sent_into_another_users_pipe(pmcprof, work, victim):
    os.mkfifo(work / "home" / "pipe")
    os.chown(work / "home" / "pipe", OTHER, OTHER)
    environment = {key: value for key, value in os.environ.items() if key != "SUDO_UID"}
    result = pmcprof.run(*OUTPUTS["record"]("home/pipe"), status=125, env=environment)
    assert f"pipe of user {OTHER}" in result.stderr


def test_own_links_pipes_and_devices_work(anyone, work):
    application().save(anyone)
    expected = anyone.run("report").stdout
    anyone.spawn("sh", "-c", "mkdir a; ln -s a/ b; ln -s ../b/../real a/link; mkfifo pipe").wait()
    anyone.run("report", "-o", "b/link")
    assert (work / "real").read_text() == expected
    anyone.run("report", "-n", 1, "-o", work / "real")
    assert len((work / "real").read_text()) < len(expected)
    with anyone.spawn("cat", "pipe", stdout=subprocess.PIPE, text=True) as reader:
        anyone.run("report", "-o", "pipe")
        assert reader.stdout.read() == expected
    with anyone.spawn("sh", "-c", f"{anyone.binary} report -o /dev/stdout | cat",
                      stdout=subprocess.PIPE, text=True) as shell:
        assert shell.stdout.read() == expected
    anyone.run("report", "-o", "/dev/null")
    assert "Is a directory" in anyone.run("report", "-o", "b/", status=1).stderr
    (work / "loop").symlink_to("loop")
    assert "Too many levels" in anyone.run("report", "-o", "loop", status=1).stderr


@pytest.mark.parametrize("name, module, mode", [
    ("out.pb.gz", "[kernel]", 0o600), ("out.pb.gz", "/opt/app", 0o644),
    ("out.svg", "[kernel]", 0o644)])
def test_a_report_with_kernel_addresses_is_private(pmcprof, work, name, module, mode):
    Recording().add([Frame("f", module)], 100).save(pmcprof)
    (work / name).touch()
    os.chmod(work / name, 0o644)
    with open(work / name, "rb") as opened_earlier:
        pmcprof.run("report", "-o", name, umask=0o022)
        assert stat.S_IMODE((work / name).stat().st_mode) == mode
        assert bool(opened_earlier.read()) == (mode == 0o644)
