"""Our inline chains and lines against llvm-symbolizer's, over random addresses of real binaries."""

import json
import os
import random
import re

import pytest

from harness import BUILD, need
from naming import SOURCES, name_addresses, tool

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]
ADDRESSES = 4000


def libc(build, work):
    return re.search(r"/\S*libc\.so\.6", tool("ldd", BUILD / "pmcprof"))[0]


def rust(build, work):
    tool("rustc", "-O", "-g", "-o", work / "traits", SOURCES / "traits.rs")
    return work / "traits"


PROGRAMS = {
    "libc": libc,
    "python3": lambda build, work: os.path.realpath(need("/usr/bin/python3")),
    "pmcprof": lambda build, work: BUILD / "pmcprof",
    "g++": lambda build, work: build("names/containers.cpp", "-gdwarf-4"),
    "g++ with LTO": lambda build, work: build("names/containers.cpp", "-g", "-flto"),
    "clang++": lambda build, work: build("names/containers.cpp", "-g", compiler="clang++"),
    "rustc": rust,
}


def sample_addresses(program):
    text = re.search(r" \.text +PROGBITS +(\w+) \w+ (\w+)", tool("readelf", "-SW", program))
    start, size = int(text[1], 16), int(text[2], 16)
    return random.Random(1).sample(range(start, start + size), min(ADDRESSES, size))


def their_chains(program, addresses):
    output = tool("llvm-symbolizer", "--output-style=JSON", "--functions=short", "-e", program,
                  input="".join(f"{address:#x}\n" for address in addresses),
                  env={"PATH": os.environ["PATH"]})
    return [json.loads(line)["Symbol"] for line in output.splitlines()]


def without_rejoined_parts(frames):
    """GCC shows a function that it split and joined again as calling itself from its first line."""
    def is_rejoining(caller, callee):
        return (caller["FunctionName"] == callee["FunctionName"] and
                caller["Line"] == caller["StartLine"] == callee["StartLine"])
    return [frame for index, frame in enumerate(frames)
            if not index or not is_rejoining(frame, frames[index - 1])]


def same_place(ours, theirs):
    # Before release 15, llvm-symbolizer repeats a compilation directory that is relative.
    return ours[2] == theirs["Line"] and os.path.normpath(theirs["FileName"]).endswith(
        os.path.normpath(ours[1]))


def same_function(ours, theirs):
    """Theirs is the bare name from the source, and ours has its scope and parameters too."""
    bare = re.match(r"\w*", theirs["FunctionName"])[0]
    return bare in ours[0]


def agree(ours, theirs):
    # With no line, it takes the file from the symbol table and the function from any near symbol.
    if len(theirs) == 1 and not theirs[0]["Line"]:
        return len(ours) == 1 and not ours[0][2]
    return (len(ours) == len(theirs) and all(map(same_place, ours, theirs)) and
            all(map(same_function, ours[:-1], theirs)))


@pytest.mark.parametrize("name", PROGRAMS)
def test_chains_and_lines_agree(build, work, name):
    need("llvm-symbolizer")
    program = PROGRAMS[name](build, work)
    addresses = sample_addresses(program)
    theirs = their_chains(program, addresses)
    if sum(len(frames) > 1 for frames in theirs) < len(addresses) / 20:
        pytest.skip(f"{program} has no debug information here")
    ours = name_addresses(program, addresses)
    assert len(ours) == len(theirs) == len(addresses)
    differing = [(hex(address), our, their) for address, our, their in zip(addresses, ours, theirs)
                 if not agree(our, their) and not agree(our, without_rejoined_parts(their))]
    assert not differing, f"{len(differing)} of {len(addresses)} differ, such as {differing[0]}"
