"""The CPythons that are installed, and a judge of stacks from known_graph.py."""

import collections
import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import RUNTIMES, WORKLOADS

KNOWN_GRAPH = WORKLOADS / "python" / "known_graph.py"
SCENES = WORKLOADS / "python" / "scenes.py"
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]
INTERPRETER = "_PyEval_EvalFrameDefault"


@functools.cache
def find_python(version):
    """Looks in the directories of PMCPROF_PYTHON_PATH, in pyenv's, in /usr/bin, and in our own."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    directories = [*map(Path, filter(None, os.environ.get("PMCPROF_PYTHON_PATH", "").split(":"))),
                   *sorted(pyenv.glob(f"versions/{version}.*/bin")), Path("/usr/bin"),
                   RUNTIMES / "bin"]
    programs = (directory / f"python{version}" for directory in directories)
    return next((program for program in programs if program.exists()), None)


def need_python(version):
    """"system" is the distribution's own, which is stripped and built with profile feedback."""
    if version == "system":
        minor = subprocess.check_output(["/usr/bin/python3", "-V"], text=True).split(".")[1]
        if f"3.{minor}" not in VERSIONS:
            pytest.skip(f"/usr/bin/python3 is Python 3.{minor}")
        return Path("/usr/bin/python3")
    return find_python(version) or pytest.skip(
        f"Python {version} is not installed; name its directory in PMCPROF_PYTHON_PATH")


Frame = collections.namedtuple("Frame", "position name file line")


def python_frames(stack):
    """Those of a folded stack, outermost first, without their classes."""
    found = (re.fullmatch(r"(?:\S+\.)?(\S+) \((.+)\)(?: .*:(\d+))?", frame) for frame in stack)
    return [Frame(position, match[1], match[2], int(match[3] or 0))
            for position, match in enumerate(found) if match and position]


@functools.cache
def known_graph():
    """The source's lines, and for each function those that call it."""
    source = KNOWN_GRAPH.read_text()
    return source.splitlines(), {name: callers.split() for name, callers in
                                 re.findall(r"def (\w+)\(.*called by: (.*)", source)}


def fault_in(stack):
    """What is impossible about a stack of known_graph.py, folded by line, or None."""
    lines, callers = known_graph()
    frames = python_frames(stack)
    for caller, frame in zip([None, *frames], frames):
        if frame.file != KNOWN_GRAPH.name or frame.name not in callers:
            if caller and caller.file == KNOWN_GRAPH.name and caller.name in callers:
                return f"{caller.name} calls no {frame.name}"
            continue
        if not caller or caller.name not in callers[frame.name]:
            return f"{frame.name} has the wrong caller"
        owner = next(line for line in reversed(lines[:frame.line]) if "def " in line)
        if f"def {frame.name}(" not in owner:
            return f"line {frame.line} is not in {frame.name}"
        mention = {"__init__": "Point", "__add__": "+", "inner_numbers": "numbers"}
        if caller.file == frame.file and mention.get(frame.name, frame.name) not in lines[
                caller.line - 1]:
            return f"line {caller.line} calls no {frame.name}"
        # sorted() stands between these and their callers, and calls the interpreter anew.
        if frame.name.startswith("key_") and frame.position - caller.position < 3 and (
                stack[1] != "[truncated]"):
            return f"no native frames lead to {frame.name}"
    return None
