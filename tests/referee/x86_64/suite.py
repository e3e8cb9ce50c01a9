"""The x86-64 rows of the table."""

import functools
import platform
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from referee import edges, exact, programs, recording
from referee.request import Request, Trial
from referee.tally import Tally
from referee.x86_64 import skid, stepper

PLANTED_FAULTS = 1000
COMPILERS = {"gcc": "gcc", "g++": "g++", "clang": "clang", "musl-gcc": "musl-tools"}
NO_TABLES = "-fno-asynchronous-unwind-tables"


class Stepped(NamedTuple):
    name: str
    build: str  # the compiler, a file of tests/workloads/referee, and flags beyond -O2
    arguments: str = ""
    stepping: dict[str, int] = {}  # options of stepper.steps
    copy: int = 32768
    package: str = ""
    quick: bool = False
    reshape: Callable[[skid.Steps], skid.Steps] | None = None
    by_function: bool = False


STEPPED = [
    Stepped("calls, PLT, lazy binding", "gcc calls.c -Wl,-z,lazy", quick=True),
    Stepped("the loader", "gcc calls.c", stepping={"loader": True}),
    Stepped("calls, clang and lld", "clang calls.c -fuse-ld=lld", package="lld"),
    Stepped("calls, mold", "gcc calls.c -fuse-ld=mold", package="mold"),
    Stepped("calls, branch protection", "gcc calls.c -fcf-protection -Wl,-z,ibtplt"),
    Stepped("calls, static and stripped", "gcc calls.c -static -s"),
    Stepped("calls, without tables", f"gcc calls.c {NO_TABLES}"),
    Stepped("calls, without tables, stripped", f"gcc calls.c {NO_TABLES} -s"),
    Stepped("calls, musl", "musl-gcc calls.c"),
    Stepped("calls, musl, static and stripped", "musl-gcc calls.c -static -s"),
    Stepped("realigned and unaligned frames", "gcc odd_frames.c -s", quick=True),
    Stepped("computed goto, without tables", f"gcc threaded_code.c {NO_TABLES}", quick=True),
    Stepped("longjmp", "gcc jumps.c", "longjmp", quick=True),
    Stepped("longjmp, musl", "musl-gcc jumps.c", "longjmp"),
    Stepped("signals", "gcc jumps.c", "signals", {"interrupt_every": 17}, quick=True),
    Stepped("signals, alternate stack", "gcc jumps.c", "alternate"),
    Stepped("signals, musl", "musl-gcc jumps.c", "signals", {"interrupt_every": 17}),
    Stepped("exceptions", "g++ throws.cpp", quick=True),
    Stepped("fibers, makecontext", "gcc jumps.c", "fibers", quick=True),
    Stepped("fibers, Boost", "g++ boost_fibers.cpp -lboost_context",
            package="libboost-context-dev"),
    Stepped("joining, 512-byte copies", "gcc phases.c", stepping={"every": 331}, copy=512),
    Stepped("NMI registers", "gcc calls.c -Wl,-z,lazy", reshape=skid.in_nmi, quick=True),
    *(Stepped(f"{shape.__name__.upper()}, {kind}", f"gcc {source} -Wl,-z,now", by_function=True,
              reshape=functools.partial(skid.with_skid, shape), quick=source == "kernels.c")
      for shape in (skid.pebs, skid.ibs)
      for kind, source in (("loops", "kernels.c"), ("dense calls", "calls.c"))),
]


def need_x86_64() -> None:
    if platform.machine() != "x86_64":
        raise programs.Missing("this is not an x86-64 machine")


def build(command: str, output: Path) -> Path:
    compiler, source, *flags = command.split()
    programs.require(COMPILERS[compiler])
    subprocess.run([compiler, "-O2", "-D_GNU_SOURCE", "-pthread", "-Wl,--build-id", "-o", output,
                    programs.WORKLOADS / "referee" / source, *flags], check=True)
    return output


def step_through(case: Stepped, request: Request) -> Tally:
    need_x86_64()
    if case.package:
        programs.require(case.package)
    program = build(case.build, request.directory / programs.file_name(case.name))
    steps = stepper.steps([program, *case.arguments.split()], **case.stepping)
    if case.reshape:
        steps = case.reshape(steps)
    return exact.judge_steps(request.pmcprof, steps, stepper.LAYOUT, case.copy,
                             keep=program.with_suffix(".perf.data") if request.keep else None,
                             by_function=case.by_function)


def sample(program: programs.Program, request: Request) -> Tally:
    need_x86_64()
    path = programs.record(request.pmcprof, program, request.directory, request.record_options)
    return edges.judge_samples(recording.read(path), plant=PLANTED_FAULTS)


TRIALS = [
    *(Trial("reshaped" if case.reshape else "stepped", case.name, case.quick,
            functools.partial(step_through, case)) for case in STEPPED),
    *(Trial("sampled", program.name, program.quick, functools.partial(sample, program))
      for program in programs.PROGRAMS),
]
