"""Recordings written byte by byte, for shapes that no workload reaches in a test's time."""

import struct
import zlib

END, EVENTS, STRINGS, MODULES, FUNCTIONS, LOCATIONS, SOURCES, THREADS, STACKS, SAMPLES = \
    1, *range(4, 13)
ENTRIES_IN_A_CHUNK = 100_000  # which makes one about as large as the recorder's


def numbers(*values):
    coded = bytearray()
    for value in values:
        while value >= 0x80:
            coded.append(value & 0x7f | 0x80)
            value >>= 7
        coded.append(value)
    return bytes(coded)


def checked(header):
    return header + struct.pack("<I", zlib.crc32(header))


def recording(*chunks, version=1, level=0):
    """Built from docs/file-format.md alone. A chunk is a type, a body, and maybe a false size."""
    data = checked(b"PMCPROF\n" + struct.pack("<I", version))
    for sequence, (kind, body, *size) in enumerate(chunks):
        stored = zlib.compress(body, level)
        data += checked(struct.pack("<4s5I", b"PMCk", kind, sequence, *(size or [len(body)]),
                                    len(stored), zlib.crc32(stored))) + stored
    return data


def stack_chunks(stacks):
    for first in range(0, len(stacks), ENTRIES_IN_A_CHUNK):
        nodes = stacks[first:first + ENTRIES_IN_A_CHUNK]
        yield STACKS, numbers(0, first, *(value for node in nodes for value in node))


def sample_chunks(sampled, period, threads, events):
    """Each chunk's samples are 1 ns apart."""
    for first in range(0, len(sampled), ENTRIES_IN_A_CHUNK):
        nodes = sampled[first:first + ENTRIES_IN_A_CHUNK]
        count = len(nodes)
        first_periods = min(events, count)
        columns = [numbers(*(i % events for i in range(count))), numbers(*nodes),
                   numbers(*(i % threads for i in range(count))), bytes(count), b"\2" * count,
                   numbers(2 * period) * first_periods + bytes(count - first_periods), bytes(count)]
        yield SAMPLES, numbers(0, count) + b"".join(numbers(len(part)) + part for part in columns)


def grown(stacks, sampled, period=1000, functions=4, padding=0, inlined=0, threads=1,
          named_apart=False, waits=False, events=1):
    """`stacks` has a (distance to the parent, function) for each node, and `sampled` has nodes.

    Function N is fN, with one address; `padding` lengthens its name, and `inlined` puts that many
    calls of f2 into f1. Threads take the samples in turn, and so do events.
    """
    count = len(sampled)
    names = [b"app", *(b"f%d" % i + b"x" * padding for i in range(functions)),
             *(b"t%d" % i for i in range(threads))]
    event = b"off-cpu\0nanoseconds\0\2" if waits else b"cycles\0cycles\0\0"
    declared = [event, *(b"e%d\0events\0\0" % i for i in range(1, events))]
    return recording(
        (EVENTS, numbers(count, 0) + b"".join(one + numbers(999, 0, 0, 0, 0) for one in declared)),
        (STRINGS, numbers(1) + b"\0".join(names) + b"\0"),
        (MODULES, numbers(0, 1, 1, 0, 0, 0, 1, 1, 0)),
        (FUNCTIONS, numbers(0, 2 * 2, 0) + numbers(2, 0) * (functions - 1)),
        (LOCATIONS, numbers(0, 0, 2, 0) + numbers(0, 2, 2) * (functions - 1)),
        (SOURCES, numbers(0, 2, inlined + 1) + numbers(2, 1, 1) * inlined + numbers(1, 1, 1)),
        (THREADS, numbers(0) + b"".join(numbers(0, 2, 2 + functions + i if named_apart else 1, 1)
                                        for i in range(threads))),
        *stack_chunks(stacks), *sample_chunks(sampled, period, threads, events),
        (END, numbers(count)))


def distinct(count, **options):
    """That many stacks: the leaves of a binary tree, over 2,000 functions."""
    stacks = [(0, 0), *((i - (i - 1) // 2, i * 7919 % 1000 * 2 + i % 2)
                        for i in range(1, 2 * count - 1))]
    return grown(stacks, range(count - 1, 2 * count - 1), functions=2000, **options)


def recursion(depth, sampled=None, **options):
    """f0 calls f1, and then f1 and f2 call each other. By default each level has a sample."""
    stacks = [(0, 0), *((1, 1 + i % 2) for i in range(depth - 1))]
    return grown(stacks, sampled or range(depth), **options)


def deep_inlining(count, events=1):
    """That many stacks that differ near the root, and then hold 1,000 times 256 calls."""
    stacks = []
    for i in range(count):
        stacks += [(0, 0), *((1, 2 + (i >> bit & 1)) for bit in range(12)), *[(1, 1)] * 1000]
    sampled = [1012 + i % count * 1013 for i in range(max(count, events))]
    return grown(stacks, sampled, inlined=255, events=events)
