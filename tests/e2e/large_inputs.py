"""Inputs that would make a careless recorder grow. Each perf.data writer returns what was sampled:
the innermost frames, each with its number of samples."""

import random
import struct
import subprocess
from collections import Counter

from perf_file import IP, PID, TID, USER, Event, build_id_of, padded, pipe_of, record, words

BASE = 0x10000000
PAGE = 0x1000
ORDERS = "ascending", "descending", "random", "overlapping"
CLOCK = Event(fields=IP | TID, flags=0, period=1)


def mapping(path, start, length=PAGE, pid=PID):
    return record(1, words(pid | pid << 32, start, length, 0) + padded(path), USER)


def sample(address, pid=PID):
    return record(9, words(address, pid | pid << 32), USER)


def fork(child):
    return record(7, words(child | PID << 32, child | PID << 32, 0))


def slots(count, order):
    numbers = list(range(count))
    if order in ("random", "overlapping"):
        random.Random(count).shuffle(numbers)
    return numbers[::-1] if order == "descending" else numbers


def reach(order):
    """How many slots an entry covers."""
    return 3 if order == "overlapping" else 1


def last_owners(numbers, order):
    """For 200 slots, the entry that covered each last."""
    wanted = set(range(0, len(numbers), len(numbers) // 200))
    return {number + i: number for number in numbers for i in range(reach(order))
            if number + i in wanted}


def write_mappings(directory, count, order):
    """Every other mapping is generated code, and the rest are of 100 files."""
    def name(number):
        return "//anon" if number % 2 else f"/nowhere/lib{number % 200}"

    numbers = slots(count, order)
    owners = last_owners(numbers, order)
    (directory / "perf.data").write_bytes(pipe_of([CLOCK], [
        *(mapping(name(number), BASE + number * PAGE, reach(order) * PAGE) for number in numbers),
        *(sample(BASE + slot * PAGE + 1) for slot in owners)]))
    return Counter("[jit]" if number % 2 else f"lib{number % 200}+{(slot - number) * PAGE + 1:#x}"
                   for slot, number in owners.items())


def write_forks(directory, count, children, pages):
    """Each child maps `pages` of its own over its parent's, and is sampled there and below."""
    records = [mapping("/nowhere/parent", BASE + number * PAGE)
               for number in slots(count, "descending")]
    samples = []
    for i in range(children):
        child, own = PID + 1 + i, BASE + (1 + i * 7 % (count - pages - 1)) * PAGE
        records += [fork(child), mapping("/nowhere/child", own, pages * PAGE, child),
                    mapping("//anon", PAGE, pid=child)] if pages else [fork(child)]
        samples += [sample(own + 1, child), sample(own - PAGE + 1, child), sample(own + 1)]
    (directory / "perf.data").write_bytes(pipe_of([CLOCK], records + samples))
    return Counter({"parent+0x1": 2 * children}) + Counter(
        {"child+0x1" if pages else "parent+0x1": children})


def jit_name(number):
    return f"JS:handler{number} /srv/app/node_modules/part{number % 997}/index.js:{number % 89}:1"


def write_jit_samples(directory, path, numbers, order):
    owners = last_owners(numbers, order)
    (directory / "perf.data").write_bytes(pipe_of([CLOCK], [
        mapping(path, PAGE), mapping("//anon", BASE, (len(numbers) + 2) * 64),
        *(sample(BASE + slot * 64) for slot in owners)]))
    return Counter(map(jit_name, owners.values()))


def write_jit_map(directory, count, order):
    """`report` finds the map with --symfs."""
    numbers = slots(count, order)
    with open(directory / f"perf-{PID}.map", "w") as file:
        file.writelines(f"{BASE + number * 64:x} {reach(order) * 64:x} {jit_name(number)}\n"
                        for number in numbers)
    return write_jit_samples(directory, "//anon", numbers, order)


def jitdump_of(codes):
    """The pieces of a jitdump that loads each (start, size, name)."""
    yield struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, PID, 0, 0)
    load = struct.Struct("<IIQ8x4Q")
    for number, (start, size, name) in enumerate(codes, 1):
        rest = name.encode() + bytes(1 + size)
        yield load.pack(0, load.size + len(rest), number, start, start, size, number) + rest


def write_jitdump(directory, count, order):
    numbers = slots(count, order)
    path = directory / f"jit-{PID}.dump"
    with open(path, "wb") as file:
        file.writelines(jitdump_of((BASE + number * 64, reach(order) * 64, jit_name(number))
                                   for number in numbers))
    return write_jit_samples(directory, str(path), numbers, order)


def write_libraries(directory, library, count):
    """Copies of a library, each with a build id of its own. Returns their relative paths."""
    contents, build_id = library.read_bytes(), bytes.fromhex(build_id_of(library))
    paths = [f"./lib{number}.so" for number in range(count)]
    for number, path in enumerate(paths):
        (directory / path).write_bytes(contents.replace(build_id, words(number) + build_id[8:]))
    return paths


def write_library_samples(directory, paths, library):
    """Each is mapped whole in the place of the last, and every thousandth is sampled in `run`."""
    symbols = subprocess.run(["nm", library], capture_output=True, text=True, check=True).stdout
    run = next(int(line.split()[0], 16) for line in symbols.splitlines() if line.endswith(" run"))
    records = []
    for number, path in enumerate(paths, 1):
        records += [mapping(path[1:], BASE, 2 * PAGE)] + [sample(BASE + run)] * (number % 1000 == 0)
    (directory / "perf.data").write_bytes(pipe_of([CLOCK], records))
    return Counter({"run": len(paths) // 1000})
