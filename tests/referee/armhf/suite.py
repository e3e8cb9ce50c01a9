"""The ARMv7 rows of the table. All are emulated.

stepped    small programs under qemu-arm, at every instruction, against a shadow call stack
shadowed   Debian's programs in the same way, at every few thousandth instruction
sampled    Debian's programs, recorded in a guest with a PMU, and judged by their edges
"""

import dataclasses
import functools
import shlex
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import debian
import machine
from referee import edges, exact, programs, recording
from referee.armhf import decoder, stepper
from referee.request import Request, Trial
from referee.tally import Tally

PLANTED_FAULTS = 1000
SHADOW_PERIOD, SHADOW_SAMPLES = 4999, 10000
LONG_PERIODS = {"gdb (C++, throws)": 49999}  # to get well past its start
GUEST_SECONDS = 0.15
GCC, GXX = "arm-linux-gnueabihf-gcc", "arm-linux-gnueabihf-g++"
CLANG = "clang --target=armv7a-linux-gnueabihf"
MUSL = f"{GCC} -nostdlib -static -isystem {{root}}/usr/include/arm-linux-musleabihf"
MUSL_LIBRARIES = "-L{musl} {musl}/crt1.o {musl}/crti.o -lc -lgcc -lgcc_eh -lc {musl}/crtn.o"


class Built(NamedTuple):
    name: str
    build: str  # a command, in which the sources are named from tests/workloads
    arguments: str = ""
    tree: str = "sysroot"
    quick: bool = False
    with_loader: bool = False


STEPPED = [
    Built("calls, PLT, lazy binding", f"{GCC} referee/calls.c -Wl,-z,lazy", quick=True),
    Built("the loader", f"{GCC} referee/calls.c", with_loader=True),
    Built("calls, ARM code", f"{GCC} referee/calls.c -marm"),
    Built("calls, clang and lld", f"{CLANG} referee/calls.c -mthumb -fuse-ld=lld"),
    Built("calls, static", f"{GCC} referee/calls.c -static"),
    Built("calls, musl", f"{MUSL} referee/calls.c {MUSL_LIBRARIES}", tree="programs"),
    Built("assembly that moves its stack", f"{GCC} referee/arm_assembly.S", quick=True),
    Built("loops that move sp", f"{GCC} referee/arm_moving_loops.S", quick=True),
    Built("longjmp", f"{GCC} referee/jumps.c", "longjmp", quick=True),
    Built("signals", f"{GCC} referee/jumps.c", "signals", quick=True),
    Built("signals, musl", f"{MUSL} referee/jumps.c {MUSL_LIBRARIES}", "signals", tree="programs"),
    Built("exceptions", f"{GXX} referee/throws.cpp", quick=True),
    Built("fibers, makecontext", f"{GCC} referee/jumps.c", "fibers", quick=True),
    Built("fibers, Boost", f"{GXX} referee/boost_fibers.cpp -idirafter /usr/include "
          "{libraries}/libboost_context.so.1.74.0", tree="programs"),
]
SHADOWED = [
    Built("musl's libc", f"{MUSL} real/work.c {MUSL_LIBRARIES}", tree="programs"),
    Built("OpenBLAS", f"{GCC} referee/multiplies.c {{libraries}}/openblas-serial/libopenblas.so.0 "
          "-Wl,-rpath,{libraries}/openblas-serial,-rpath-link,{libraries}", tree="programs"),
]

SPEED = "openssl speed -seconds 100 -bytes 4096"
COMMANDS = {
    **{program.name: program.command for program in programs.PROGRAMS if program.name in (
        "sqlite3", "python3", "perl", "lua", "bash", "gawk", "jq", "xz", "zstd", "bzip2", "gzip",
        "brotli", "sort", "gdb (C++, throws)", "ripgrep (Rust)")},
    "bc": "bc -l work.bc",
    "sed": r"sed -E 's/([a-z]+) ([a-z]+)/\2 \1/' text",
    "lz4": "lz4 -9 -c text",
    "gpg": "gpg --homedir . --print-mds text",
    "nettle": "nettle-hash -a sha3_256 text",
    **{f"openssl {name}": f"{SPEED} -evp {name}" for name in (
        "sha1", "sha256", "sha512", "sha3-256", "aes-128-gcm", "aes-128-xts", "chacha20-poly1305")},
    "openssl rsa": "openssl speed -seconds 100 rsa2048",
}
WITHOUT_NEON = {f"openssl {name}, no NEON": COMMANDS[f"openssl {name}"]
                for name in ("sha1", "sha512", "rsa")}
# The shadow stack cannot follow Go, which moves its stacks. The edges cannot show the way to a
# C++ handler, which no jump leads to.
GUEST_COMMANDS = {**{name: command for name, command in COMMANDS.items() if "C++" not in name},
                  "shfmt (Go)": "shfmt -s long.sh long.sh long.sh"}


def tree(part: str) -> Path:
    try:
        return debian.tree(part)
    except machine.Unavailable as reason:
        raise programs.Missing(reason) from None


def build(case: Built, directory: Path) -> Path:
    """Stripped, and without unwind tables unless the language needs them, as Debian builds."""
    root, output = tree(case.tree), directory / f"armhf-{programs.file_name(case.name)}"
    command = case.build.format(root=root, libraries=root / debian.LIBRARIES,
                                musl=root / "usr/lib/arm-linux-musleabihf").split()
    if not shutil.which(command[0]):
        raise programs.Missing(f"{command[0]} is not installed")
    subprocess.run([*command, "-O2", "-s", "-D_GNU_SOURCE", "-Wl,--build-id", "-o", output],
                   cwd=programs.WORKLOADS, check=True)
    return output


def judge(command: list[str | Path], root: Path, request: Request, name: str,
          **stepping: Any) -> Tally:
    steps = stepper.steps(command, root, lay_out(request.directory), **stepping)
    keep = request.directory / f"armhf-{programs.file_name(name)}.perf.data"
    return exact.judge_steps(request.pmcprof, steps, stepper.LAYOUT,
                             keep=keep if request.keep else None)


def step_through(case: Built, request: Request) -> Tally:
    program = build(case, request.directory)
    return judge([program, *case.arguments.split()], tree(case.tree), request, case.name,
                 skip="" if case.with_loader else program.name)


def shadow(name: str, case: Built | str, request: Request) -> Tally:
    root = tree("programs")
    program, *arguments = (shlex.split(case) if isinstance(case, str) else
                           [build(case, request.directory)])
    return judge([root / "usr/bin" / program, *arguments], root, request, name,
                 period=LONG_PERIODS.get(name, SHADOW_PERIOD), most=SHADOW_SAMPLES,
                 variables={"OPENSSL_armcap": "0"} if name in WITHOUT_NEON else None)


@functools.cache
def lay_out(directory: Path) -> Path:
    place = programs.lay_out(directory)
    (place / "work.bc").write_text("scale = 900; 4 * a(1)\nquit\n")
    (place / "long.sh").write_text((machine.ROOT / "scripts/sysroot.sh").read_text() * 200)
    return place


@functools.cache
def record_in_guest(directory: Path) -> dict[str, Path]:
    """One boot records every program. The guest's own build of pmcprof does the unwinding."""
    tree("programs")
    files = [debian.bundle([shlex.split(command)[0] for command in GUEST_COMMANDS.values()],
                           directory / "programs.tar"),
             shutil.make_archive(str(directory / "inputs"), "tar", lay_out(directory))]
    set_up = """
        echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
        tar -C / -xf /opt/programs.tar && tar -C /tmp -xf /opt/inputs.tar && rm /opt/*.tar
    """
    jobs = [f"cd /tmp && pmcprof record -e cycles:u -c 50021 -m 16M --no-inline -o /job/recording "
            f"--duration {GUEST_SECONDS} -- /usr/bin/{command} >/dev/null"
            for command in GUEST_COMMANDS.values()]
    try:
        _, *results = machine.boot(dataclasses.replace(machine.SETUPS["a15"], megabytes=768),
                                   [set_up, *jobs], files)
    except machine.Unavailable as reason:
        raise programs.Missing(reason) from None
    paths = {name: directory / f"armhf-{programs.file_name(name)}.pmcprof"
             for name in GUEST_COMMANDS}
    for path, result in zip(paths.values(), results):
        if "recording" not in result.files:
            raise RuntimeError(f"recording {path.stem} failed:\n{result.stderr}")
        path.write_bytes(result.files["recording"])
    return paths


def sample(name: str, request: Request) -> Tally:
    decoder.disassembler(is_thumb=True)  # so that its absence shows before the boot
    samples = recording.read(record_in_guest(request.directory)[name])
    return edges.judge_samples(samples, tree("programs"), plant=PLANTED_FAULTS)


def trial(method: str, name: str, run: Callable[..., Tally], *arguments: object,
          quick: bool = False) -> Trial:
    return Trial(method, name, quick, functools.partial(run, *arguments))


TRIALS = [
    *(trial("stepped", case.name, step_through, case, quick=case.quick) for case in STEPPED),
    *(trial("shadowed", name, shadow, name, case)
      for name, case in [*COMMANDS.items(), *WITHOUT_NEON.items(),
                         *((case.name, case) for case in SHADOWED)]),
    *(trial("sampled", name, sample, name) for name in GUEST_COMMANDS),
]
