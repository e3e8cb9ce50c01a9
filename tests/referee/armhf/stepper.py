"""Runs a program under qemu-arm with step_plugin.c, and yields its steps with their callers."""

import functools
import os
import platform
import re
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from referee.exact import Layout, Mapping, Step
from referee.programs import ENVIRONMENT, Missing
from referee.shadow import Callers

HERE = Path(__file__).resolve().parent
LAYOUT = Layout("armv7l", register_mask=0xffff, abi=1, slack=1)
MAPPING, CALL, SAMPLE = range(3)
PLANTED = 1


@functools.cache
def build_plugin(directory: Path) -> Path:
    """The plugin finds the registers as QEMU 7 keeps them on x86-64; see qemu_plugin.h."""
    if not shutil.which("qemu-arm"):
        raise Missing("Debian's package qemu-user is not installed")
    version = subprocess.check_output(["qemu-arm", "--version"], text=True)
    if platform.machine() != "x86_64" or not re.search(r"version 7\.", version):
        raise Missing("the stepper needs QEMU 7 on an x86-64 machine")
    plugin = directory / "step_plugin.so"
    subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", plugin,
                    HERE / "step_plugin.c", HERE / "stream.c"], check=True)
    return plugin


def read_steps(stream: BinaryIO) -> Iterator[Mapping | Step]:
    # For each call, the stacks that are true below it: a fiber's planted base may be left out.
    truths: list[list[Callers]] = [[()]]
    while len(header := stream.read(8)) == 8:
        kind, size = struct.unpack("<II", header)
        body = stream.read(size)
        if kind == MAPPING:
            yield Mapping(*struct.unpack_from("<3I", body), body[12:].decode())
        elif kind == CALL:
            caller, how, address = struct.unpack("<3I", body)
            truths.append([(address, *outer) for outer in truths[caller]]
                          + [()] * (how == PLANTED and not caller))
        else:
            tid, call, *registers = struct.unpack_from("<18I", body)
            yield Step(tid - 1, registers[15], struct.pack("<16Q", *registers), body[72:],
                       truths[call])


def steps(command: Sequence[str | Path], root: Path, directory: Path, period: int = 0,
          most: int | None = None, skip: str = "",
          variables: dict[str, str] | None = None) -> Iterator[Mapping | Step]:
    """Every `period`-th instruction; with 0, each instruction once under each of its stacks.

    `root` holds the libraries. The program is stopped after `most` steps. Steps are left out until
    one is in a file whose path holds `skip`.
    """
    reader, writer = os.pipe()
    plugin = f"{build_plugin(directory)},fd={writer},period={period}"
    with open(reader, "rb") as stream, tempfile.TemporaryFile("w+") as errors, subprocess.Popen(
            ["qemu-arm", "-cpu", "cortex-a15", "-L", root, "-singlestep", "-plugin", plugin,
             *command], cwd=directory, pass_fds=[writer], stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL, stderr=errors,
            env={**ENVIRONMENT, "PYTHONDONTWRITEBYTECODE": "1", **(variables or {})}) as emulator:
        os.close(writer)
        try:
            count, begins = 0, range(0 if skip else 2**32)
            for step in read_steps(stream):
                if isinstance(step, Mapping):
                    if skip and skip in step.path:
                        begins = range(step.start, step.end)
                elif count or step.pc in begins:
                    count += 1
                else:
                    continue
                yield step
                if count == most:
                    return
            if emulator.wait():
                errors.seek(0)
                raise RuntimeError(f"{command} gave status {emulator.returncode}: {errors.read()}")
        finally:
            emulator.kill()
