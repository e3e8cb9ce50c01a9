"""top, into a pipe and on a terminal."""

import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

import hostile
from harness import need, wait_until

ROW = re.compile(r"^ *([\d.]+)% +([\d.]+)%  \S+ +(.*?) *$", re.M)


def self_shares(text):
    return {name: float(own) for own, _, name in ROW.findall(text)}


def snapshots(text):
    return text.split("\n\n")[:-1]


@pytest.mark.statistical
def test_snapshots_give_the_known_split(anyone, build):
    out = anyone.run("top", "-e", "cpu-clock", "-I", 100, "--half-life", 0, build("split.c")).stdout
    assert "\x1b" not in out and len(snapshots(out)) >= 2
    shares = self_shares(snapshots(out)[-1])
    assert shares["heavy"] == pytest.approx(75, abs=6)
    assert shares["light"] == pytest.approx(25, abs=6)


@pytest.mark.statistical
def test_old_samples_fade(pmcprof, build):
    out = pmcprof.run("top", "-e", "cpu-clock", "--half-life", 0.1, build("split.c"), 1200).stdout
    assert self_shares(snapshots(out)[-1])["light"] > 70


def test_every_event_gets_a_table(pmcprof, build):
    out = pmcprof.run("top", "-e", "cpu-clock,page-faults", "-n", 1, build("two_acts.c"), 50).stdout
    clock, faults = snapshots(out)[-2:]
    assert "cpu-clock: " in clock and list(self_shares(clock)) == ["finale"]
    assert "page-faults: " in faults and list(self_shares(faults)) == ["touch_pages"]


def test_hostile_names_stay_plain(pmcprof, build, work):
    out = pmcprof.run("top", "-e", "cpu-clock", *hostile.command(build, work, 60)).stdout
    assert hostile.SHOWN_FUNCTION in self_shares(out)


def test_a_closed_pipe_ends_it_and_the_command(pmcprof):
    with pmcprof.start("top", "-e", "cpu-clock", "-I", 100, "sleep", 1000) as top:
        assert "cpu-clock" in top.stdout.readline()
        top.stdout.close()
        assert "error" not in top.stderr.read()
    assert top.returncode == 0


def test_failures_are_explained(pmcprof):
    assert "no-such-program" in pmcprof.run("top", "no-such-program", status=1).stderr
    assert "cpu-clock" in pmcprof.run("top", "-e", "cpu-clok", "true", status=1).stderr
    assert "-I takes" in pmcprof.run("top", "-I", 0, "true", status=2).stderr
    assert "-m takes" in pmcprof.run("top", "-m", "lots", "true", status=2).stderr
    assert "status 3" in pmcprof.run("top", "sh", "-c", "exit 3").stderr
    with open("/dev/full", "w") as full:
        assert "No space" in pmcprof.run("top", "true", stdout=full, status=1).stderr


class Terminal:
    """A tmux server of our own, whose one pane notes the terminal's modes around top."""

    def __init__(self, pmcprof):
        self.pmcprof = pmcprof
        self.directory = pmcprof.directory

    def tmux(self, *arguments, check=True):
        return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", self.directory / "tmux",
                               *arguments], cwd=self.directory, check=check, capture_output=True,
                              encoding="utf-8").stdout

    def start(self, *arguments, environment=""):
        top = shlex.join(map(str, [self.pmcprof.binary, "top", "-I", 100, *arguments]))
        script = ("trap : INT; ulimit -c 0; stty -g > before; echo earlier output\n"
                  f"LC_ALL=C.UTF-8 {environment} sh -c 'echo $$ > pid; exec \"$@\"' - {top}\n"
                  "status=$?; stty -g > after; echo ended with $status; read -r _\n")
        (self.directory / "pane.sh").write_bytes(os.fsencode(script))
        self.tmux("new-session", "-d", "-x", "90", "-y", "30", "sh pane.sh")

    def wait_for(self, pattern):
        def shows():
            self.screen = self.tmux("capture-pane", "-p")
            if "no live screen" in self.screen:
                pytest.skip("pmcprof was built without ncurses")
            return re.search(pattern, self.screen, re.M)
        try:
            wait_until(shows)
        except AssertionError:
            pytest.fail(f"{pattern} never appeared in:\n{self.screen}")
        return self.screen

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def pid(self):
        return int((self.directory / "pid").read_text())

    def assert_restored(self, status):
        assert "earlier output" in self.wait_for(f"ended with {status}")
        assert (self.directory / "after").read_text() == (self.directory / "before").read_text()
        modes = "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}"
        assert self.tmux("display-message", "-p", modes) == "0 1 0\n"


@pytest.fixture
def terminal(pmcprof):
    need("tmux")
    terminal = Terminal(pmcprof)
    yield terminal
    terminal.tmux("kill-server", check=False)


def then_idle(*command):
    return "sh", "-c", '"$@"; echo chatter; echo $$ > command; exec sleep 1000', "-", *command


def test_keys(terminal, build, work):
    terminal.start("-e", "cpu-clock:u,page-faults", "--half-life", 0,
                   *then_idle(build("two_acts.c")))
    wait_until((work / "command").exists)
    terminal.wait_for(r"Function *\n +(6\d|7\d)\.\d%.* finale$")
    assert "chatter\n" not in terminal.screen

    terminal.press("Enter")
    callers = terminal.wait_for(r"Callers of finale(.|\n)* [67]\d\.\d%.* often\n.* seldom$")
    assert "opening" not in callers
    terminal.press("Down", "Enter")
    terminal.wait_for(r"Callers of seldom(.|\n)*^100\.0%.* main$")
    terminal.press("Left", "Left", "e")
    terminal.wait_for(r"^page-faults: (.|\n)*Function *\n.* touch_pages$")
    terminal.press("s")
    terminal.wait_for("by total")
    terminal.tmux("resize-window", "-x", "50", "-y", "10")
    terminal.wait_for(r"\A(.*\n){9} q quit")
    terminal.tmux("resize-window", "-x", "90", "-y", "30")
    terminal.press("z")
    terminal.wait_for("no samples yet")

    terminal.press("q")
    terminal.assert_restored(0)
    assert not Path("/proc", (work / "command").read_text().strip()).exists()


def test_hostile_names_on_the_screen(terminal, build, work):
    terminal.start("-e", "cpu-clock", "--half-life", 0,
                   *then_idle(*hostile.command(build, work, 60)))
    terminal.wait_for(r"%  hostile +漢字.*….*\n.*%  ")
    terminal.press("q")
    terminal.wait_for("ended with 0")
    assert "owned" not in terminal.tmux("display-message", "-p", "#{pane_title}")


@pytest.mark.parametrize("ending, status", [
    ("C-c", 0), (signal.SIGTERM, 0), (signal.SIGUSR1, 138),
    pytest.param(signal.SIGSEGV, 139, marks=pytest.mark.unsanitized), ("target", 0)])
def test_any_exit_restores_the_terminal(terminal, pmcprof, ending, status):
    with pmcprof.spawn("cat", stdin=subprocess.PIPE) as target:
        terminal.start("-e", "cpu-clock", "-p", target.pid)
        terminal.wait_for("q quit")
        if ending == "C-c":
            terminal.press(ending)
        elif ending == "target":
            target.stdin.close()
        else:
            os.kill(terminal.pid(), ending)
        terminal.assert_restored(status)
        assert ending == "target" or target.poll() is None


def test_the_screen_stays_drawn_between_refreshes(terminal):
    terminal.start("-e", "cpu-clock", "-I", 1000000, "sleep", 1000)
    terminal.wait_for("q quit")
    time.sleep(1)
    assert "q quit" in terminal.tmux("capture-pane", "-p")
    terminal.press("q")
    terminal.assert_restored(0)


@pytest.mark.unsanitized  # ncurses leaks when it cannot open a terminal
def test_an_unknown_terminal_gets_snapshots(terminal):
    terminal.start("-e", "cpu-clock", "-n", 1, "true", environment="TERM=nonesuch")
    assert "printing snapshots" in terminal.wait_for("ended with 0")
