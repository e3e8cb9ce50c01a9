"""Builds perf.data files by hand, for layouts that the installed perf cannot write."""

import struct
import subprocess

IP, TID, TIME, READ, CALLCHAIN, ID, CPU, PERIOD = 0x1, 0x2, 0x4, 0x10, 0x20, 0x40, 0x80, 0x100
BRANCH_STACK, REGS_USER, STACK_USER, IDENTIFIER = 0x800, 0x1000, 0x2000, 0x10000
BASIC = IDENTIFIER | IP | TID | TIME | PERIOD

INHERIT, EXCLUDE_KERNEL, SAMPLE_ID_ALL = 1 << 1, 1 << 5, 1 << 18
KERNEL, USER, GUEST_USER = 1, 2, 5
IN_KERNEL, IN_USER, USER_DEFERRED = -128, -512, -640
BUILD_IDS, HOST, RELEASE, ARCH, EVENT_NAMES = 2, 3, 4, 6, 12
PID = 7


def words(*values):
    return b"".join(struct.pack("<Q", value % 2**64) for value in values)


def padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8)


def string(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


ROUND = record(68)


class Event:
    """An attr, and the records that its counter would write. It is cpu-clock unless told."""

    def __init__(self, id=1, kind=1, config=0, fields=BASIC, flags=SAMPLE_ID_ALL, period=1000,
                 read_format=0, branches=0, registers=0):
        self.id, self.fields, self.flags = id, fields, flags
        self.values = (kind, config, period, fields, read_format, flags, branches, registers)

    def attr(self, size):
        kind, *values = self.values
        known = struct.pack("<II5Q24x2Q32x", kind, size, *values)
        return known[:size].ljust(size, b"\xee")

    def pick(self, *pairs):
        return words(*(value for field, value in pairs if self.fields & field))

    def sample(self, time, ip, period=1, tid=PID, rest=b"", misc=USER):
        return record(9, self.pick((IDENTIFIER, self.id), (IP, ip), (TID, PID | tid << 32),
                                   (TIME, time), (ID, self.id), (PERIOD, period)) + rest, misc)

    def other(self, kind, time, body, misc=USER, tid=PID):
        trailer = self.pick((TID, PID | tid << 32), (TIME, time), (ID, self.id),
                            (IDENTIFIER, self.id))
        return record(kind, body + (trailer if self.flags & SAMPLE_ID_ALL else b""), misc)

    def name(self, time, text, tid=PID):
        return self.other(3, time, words(PID | tid << 32) + padded(text))

    def map(self, time, path, start, length=0x1000, offset=0, misc=USER):
        return self.other(1, time, words(PID | PID << 32, start, length, offset) + padded(path),
                          misc)

    def exit(self, time, tid=PID):
        return self.other(4, time, words(PID, tid, time))


def chain(*addresses):
    return words(len(addresses), *addresses)


def build_id_entry(path, build_id, sized=True):
    identity = bytes.fromhex(build_id)
    size = struct.pack("<I", len(identity) if sized else 0)
    return record(67, bytes(4) + identity.ljust(20, b"\0") + size + padded(path),
                  USER | sized << 15)


def file_of(events, records, features=None, attr_size=128, magic=b"PERFILE2"):
    features = dict(sorted({ARCH: string("x86_64"), **(features or {})}.items()))
    data = b"".join(records)
    ids = words(*(event.id for event in events))
    attrs = b"".join(event.attr(attr_size) + words(104 + 8 * i, 8)
                     for i, event in enumerate(events))
    data_offset = 104 + len(ids) + len(attrs)
    table, sections = b"", b""
    for content in features.values():
        table += words(data_offset + len(data) + 16 * len(features) + len(sections), len(content))
        sections += content
    header = magic + words(104, attr_size + 16, 104 + len(ids), len(attrs), data_offset, len(data),
                           0, 0) + sum(1 << bit for bit in features).to_bytes(32, "little")
    return header + ids + attrs + data + table + sections


def pipe_of(events, records, attr_size=128):
    attrs = (record(64, event.attr(attr_size) + words(event.id)) for event in events)
    return b"PERFILE2" + words(16) + b"".join([*attrs, *records])


def zstd_stream(data):
    """A frame of stored blocks that is never ended, as perf's is not."""
    blocks = (data[at:at + 1000] for at in range(0, len(data), 1000))
    return b"\x28\xb5\x2f\xfd\x00\x38" + b"".join(
        (len(block) << 3).to_bytes(3, "little") + block for block in blocks)


def compressed(stream, piece, second_kind=False):
    """The stream in records of `piece` bytes each, which cut through the records inside it."""
    pieces = [stream[at:at + piece] for at in range(0, len(stream), piece)]
    if second_kind:
        return [record(83, words(len(part)) + part + bytes(-len(part) % 8)) for part in pieces]
    return [record(81, part) for part in pieces]


def build_id_of(path):
    notes = subprocess.run(["readelf", "-n", path], capture_output=True, text=True, check=True)
    return notes.stdout.split("Build ID: ")[1].split()[0]
