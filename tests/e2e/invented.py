"""Recordings whose every figure is chosen, so that a report has one exactly right answer."""

import os
import subprocess
from dataclasses import dataclass

from harness import BUILD

MS = 1_000_000
ENDS = ["whole", "not_recorded", "copy_exhausted", "no_rule", "no_file", "bad_frame",
        "alternate_stack", "chain_broken", "too_deep", "shortened", "no_user_state"]


@dataclass
class Frame:
    name: str
    module: str = "/opt/app"
    line: int = 0
    inlined: tuple = ()


class Recording:
    def __init__(self, command="./app", duration=1000 * MS, **facts):
        self.words = [("fact.command", command), ("duration", duration),
                      *((f"fact.{key}", value) for key, value in facts.items())]
        self.events = []

    def event(self, name, unit="nanoseconds", frequency=1000, **totals):
        """`totals` are lost, throttled, counted, enabled, running and user_only."""
        self.words += [("unit", unit), ("frequency", frequency), *totals.items(), ("declare", name)]
        self.events.append(name)
        return self

    def add(self, stack, samples=1, period=MS, event=None, thread="app", process=None, pid=10,
            tid=10, cpu=0, time=0, end="whole", methods=0, preempted=0):
        """`stack` is outermost first: names with spaces between them, or a list of Frames."""
        if not self.events:
            self.event("cpu-clock")
        for frame in map(Frame, stack.split()) if isinstance(stack, str) else stack:
            self.words += [("module", frame.module), ("line", frame.line),
                           ("frame", "\037".join((frame.name, *frame.inlined)))]
        self.words += dict(event=self.events.index(event) if event else 0, period=period,
                           thread=thread, process=process or thread, pid=pid, tid=tid, cpu=cpu,
                           time=time, end=ENDS.index(end), methods=methods, preempted=preempted,
                           samples=samples).items()
        return self

    def build(self, build_id):
        """Of the modules that are first used from here on."""
        self.words.append(("build_id", build_id))
        return self

    def process(self, name, pid, arguments, start=0, end=0):
        self.words += dict(process=name, pid=pid, started=start, ended=end,
                           arguments=arguments).items()
        return self

    def mark(self, text, time):
        self.words += [("time", time), ("mark", text)]
        return self

    def pause(self, start, end):
        self.words += [("time", start), ("pause", ""), ("time", end), ("resume", "")]
        return self

    def warning(self, text):
        self.words.append(("warning", text))
        return self

    def save(self, pmcprof, name="pmcprof.data"):
        words = b"".join(os.fsencode(f"{key}={value}\0") for key, value in self.words)
        with open(pmcprof.directory / name, "wb") as file:
            subprocess.run([BUILD / "tests" / "invent_recording"], input=words, stdout=file,
                           check=True)
        return name


def application():
    """1 s of CPU in three threads of two processes, with an inlined call and recursion."""
    main = Frame("main", line=1)
    sort = [Frame("qsort", "/lib/libc.so.6"), Frame("merge", "/lib/libc.so.6")]
    return (Recording().event("cpu-clock", counted=1010 * MS).event("page-faults", "faults")
            .add([main, Frame("parse", line=10)], 300)
            .add([main, Frame("parse", line=11, inlined=("skip",))], 100, time=100 * MS)
            .add([main, *sort, Frame("compare", line=20)], 150, cpu=1, time=500 * MS)
            .add("start walk walk visit walk", 100, period=2 * MS, thread="worker", process="app",
                 tid=11, cpu=1, time=600 * MS)
            .add("start walk", 150, thread="worker", process="app", tid=12, time=700 * MS)
            .add([Frame("read", "/lib/libc.so.6"), Frame("vfs_read", "[kernel]")], 100,
                 thread="tool", pid=20, tid=20, cpu=2, time=900 * MS, end="no_rule")
            .add([main, Frame("load", line=30)], 120, period=5, event="page-faults"))
