"""perf.data files built by hand: every layout, and every kind of damage."""

import ctypes
import json
import os
import resource
import struct
import subprocess

import pytest

from perf_file import (BASIC, BRANCH_STACK, BUILD_IDS, CALLCHAIN, GUEST_USER, ID, IDENTIFIER,
                       IN_KERNEL, IN_USER, INHERIT, KERNEL, PERIOD, PID, READ, ROUND, SAMPLE_ID_ALL,
                       USER_DEFERRED, Event, build_id_entry, chain, compressed, file_of, padded,
                       pipe_of, record, words, zstd_stream)

CLOCK = Event()
FAULTS = Event(id=2, config=2)
KERNEL_CODE = 0xffffffff81000100


def start(event=CLOCK):
    return [event.name(0, "app"), event.map(0, "/nowhere/app", 0x1000)]


def samples(count):
    return [CLOCK.sample(10 + i, 0x1010, period=5) for i in range(count)]


@pytest.fixture
def read(pmcprof):
    """read(bytes) gives the JSON report, with its warnings as text and its events by name."""
    def report(data, **options):
        (pmcprof.directory / "perf.data").write_bytes(data)
        run = pmcprof.run("report", "-i", "perf.data", "--format", "json", **options)
        result = json.loads(run.stdout)
        return {"complete": result["complete"], "warnings": run.stderr,
                "totals": {e["name"]: (e["samples"], e["total"]) for e in result["events"]},
                "lost": {e["name"]: e["lost"] for e in result["events"]}}
    return report


@pytest.fixture
def stacks(pmcprof):
    """stacks(bytes) gives the folded stacks, without the mark on those that are truncated."""
    def fold(data):
        (pmcprof.directory / "perf.data").write_bytes(data)
        return {";".join(frame for frame in stack if frame != "[truncated]"): weight
                for stack, weight in pmcprof.stacks("-i", "perf.data").weights.items()}
    return fold


@pytest.fixture
def refusal(pmcprof):
    def refuse(data):
        (pmcprof.directory / "perf.data").write_bytes(data)
        message = pmcprof.run("report", "-i", "perf.data", status=1).stderr
        assert message.count("\n") == 1
        return message
    return refuse


@pytest.mark.parametrize("container", [file_of, pipe_of])
@pytest.mark.parametrize("size", [64, 72, 80, 96, 128, 144, 512])
def test_attrs_may_be_of_any_size(read, container, size):
    records = [*samples(3), FAULTS.sample(20, 0x1010, period=9)]
    report = read(container([CLOCK, FAULTS], records, attr_size=size))
    assert list(report["totals"].values()) == [(3, 15), (1, 9)]
    assert report["complete"]


def test_perf_3_2_has_another_magic_and_no_times_on_mappings(stacks):
    old = Event(fields=BASIC & ~IDENTIFIER & ~PERIOD | ID, flags=0, period=250)
    records = [*start(old), old.sample(20, 0x1010), old.map(0, "/nowhere/new", 0x1000),
               old.sample(10, 0x1010), old.sample(30, 0x1010)]
    assert stacks(file_of([old], records, attr_size=72, magic=b"PERFFILE")) == {
        "app;app+0x10": 250, "app;new+0x10": 500}


def test_events_of_one_name_stay_apart(read):
    twin = Event(id=2)
    report = read(file_of([CLOCK, twin], [*samples(2), twin.sample(30, 0x1010)]))
    assert report["totals"] == {"cpu-clock": (2, 10), "cpu-clock#2": (1, 1)}


def test_samples_without_ids_are_not_silently_given_to_one_event(read):
    events = [Event(id=number, fields=BASIC & ~IDENTIFIER) for number in (1, 2)]
    assert "do not say which event" in read(file_of(events, [events[1].sample(1, 1)]))["warnings"]


def test_a_mapping_may_come_a_round_after_its_samples(stacks):
    records = [*start(), CLOCK.sample(50, 0x1010), CLOCK.sample(10, 0x1010, period=2), ROUND,
               CLOCK.map(40, "/nowhere/new", 0x1000), ROUND]
    assert stacks(file_of([CLOCK], records)) == {"app;app+0x10": 2, "app;new+0x10": 1}


@pytest.mark.unsanitized
def test_a_file_without_rounds_is_sorted_without_being_held_in_memory(pmcprof):
    padding = bytes(60000)
    with open(pmcprof.directory / "perf.data", "wb") as file:
        file.write(pipe_of([CLOCK], start()))
        for i in range(2000):
            file.write(CLOCK.sample(10 + 2 * i, 0x1010, rest=padding))
        file.write(CLOCK.map(10 + 2 * 1500 - 1, "/nowhere/new", 0x1000))

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20))

    folded = pmcprof.run("report", "-i", "perf.data", "--format", "folded",
                         preexec_fn=limit_memory).stdout
    assert [line.split(";")[-1] for line in folded.splitlines()] == [
        "app+0x10 1500", "new+0x10 500"]


def test_a_mapping_that_comes_too_late_to_be_sorted_is_reported(read):
    late = CLOCK.map(5, "/nowhere/new", 0x1000)
    report = read(file_of([CLOCK], [*start(), samples(1)[0] * (2**20 + 1), late]))
    assert report["totals"]["cpu-clock"][0] == 2**20 + 1
    assert "too far out of order" in report["warnings"]


def test_a_groups_members_weigh_what_they_counted_since_the_last_sample(read):
    group = {"fields": BASIC | READ, "read_format": 0x1f, "flags": SAMPLE_ID_ALL | INHERIT}
    leader, member = Event(**group), Event(id=2, config=2, period=0, **group)

    def sample(time, tid, clock, faults):
        return leader.sample(time, 0x1010, tid=tid, rest=words(2, 9, 9, clock, 1, 0, faults, 2, 0))

    records = [sample(1, 7, 100, 3), sample(2, 8, 150, 4), sample(3, 7, 210, 3),
               sample(4, 7, 300, 8)]
    assert read(file_of([leader, member], records))["totals"] == {
        "cpu-clock": (4, 450), "page-faults": (3, 12)}


def test_deferred_chains_are_joined_by_thread_and_cookie(stacks):
    event = Event(fields=BASIC | CALLCHAIN)

    def sample(time, tid, cookie, period):
        return event.sample(time, KERNEL_CODE, period, tid, misc=KERNEL,
                            rest=chain(IN_KERNEL, KERNEL_CODE, USER_DEFERRED, cookie))

    def user_part(time, tid, cookie, *addresses):
        return event.other(22, time, words(cookie) + chain(*addresses), tid=tid)

    records = [*start(event), event.name(0, "other", tid=8), event.name(0, "gone", tid=9),
               sample(1, 7, 0xa, 1), sample(2, 8, 0xa, 2), sample(3, 7, 0xa, 4),
               user_part(4, 8, 0xa, IN_USER, 0x1020, 0x1201), user_part(5, 7, 0xa, 0x1010, 0x1101),
               sample(6, 7, 0xb, 8), user_part(7, 7, 0xc, 0x1030),
               sample(8, 9, 0xd, 16), event.exit(9, tid=9), sample(10, 8, 0xe, 32)]
    assert stacks(file_of([event], records)) == {
        "app;app+0x100;app+0x10;[kernel]": 5, "other;app+0x200;app+0x20;[kernel]": 2,
        "app;[kernel]": 8, "gone;[kernel]": 16, "other;[kernel]": 32}


def test_last_branch_records_in_call_stack_mode_are_the_callers(stacks):
    event = Event(fields=BASIC | CALLCHAIN | BRANCH_STACK, branches=1 << 11 | 1 << 17)
    calls = words(2, 0, 0x1100, 0x1000, 0, 0x1200, 0x10f0, 0)
    records = [*start(event), event.sample(1, 0x1010, rest=chain(IN_USER, 0x1010) + calls)]
    assert stacks(file_of([event], records)) == {"app;app+0x200;app+0x100;app+0x10": 1}


@pytest.mark.parametrize("second_kind", [False, True])
def test_records_may_span_compressed_records(read, second_kind):
    packed = compressed(zstd_stream(b"".join(samples(9000))), 4093, second_kind)
    report = read(file_of([CLOCK], [*start(), *packed[:5], ROUND, *packed[5:]]))
    assert report["totals"] == {"cpu-clock": (9000, 45000)} and report["complete"]


def test_whatever_is_skipped_is_counted(read):
    trace = record(71, words(300000, 0, 0, 0, 0)) + samples(1)[0] * 6250
    tracing = record(66, words(48)) + samples(1)[0]
    stray = Event(id=99).sample(5, 0x1010)
    records = [tracing, record(40, bytes(8)), trace, record(200), stray, *samples(2),
               CLOCK.sample(30, 0x1010, misc=GUEST_USER)]
    report = read(file_of([CLOCK, FAULTS], records, {90: b"new", 91: b"newer", 92: b"newest"}))
    assert report["totals"]["cpu-clock"] == (3, 11) and report["complete"]
    for words_of_it, count in [("records of unknown types", 2), ("features of unknown types", 3),
                               ("hardware trace", 1), ("none of its events", 1),
                               ("virtual machine", 1)]:
        line, = [line for line in report["warnings"].splitlines() if words_of_it in line]
        assert line.endswith(f"({count})")


def test_two_files_under_one_build_id_are_reported(read):
    def mapping(inode):
        return CLOCK.other(10, 1, words(PID | PID << 32, 0x1000, 0x1000, 0, 8, inode, 1, 5) +
                           padded("/nowhere/app"))

    listed = {BUILD_IDS: build_id_entry("/nowhere/app", "5a" * 20)}
    for second, is_reported in (11, False), (12, True):
        report = read(file_of([CLOCK], [mapping(11), mapping(second), *samples(1)], listed))
        assert ("several files ran under that path" in report["warnings"]) == is_reported


def test_losses_are_counted_once(read):
    clock, faults = Event(read_format=0x10), Event(id=2, config=2, read_format=0x10)
    announced = [*samples(1), clock.other(2, 20, words(1, 30))]
    totals = [clock.other(13, 0, words(25)), faults.other(13, 0, words(11))]
    assert list(read(file_of([clock, faults], announced))["lost"].values()) == [30, 0]
    assert list(read(file_of([clock, faults], announced + totals))["lost"].values()) == [25, 11]


def test_a_file_cut_anywhere_gives_the_samples_before_the_cut(read, refusal):
    whole = file_of([CLOCK], [*start(), *samples(4)])
    first, size = whole.index(samples(1)[0]), len(samples(1)[0])
    for length in range(9, len(whole), 7):
        count = min(4, (length - first) // size)
        if count <= 0:
            assert "cut short" in refusal(whole[:length])
            continue
        report = read(whole[:length])
        assert report["totals"] == {"cpu-clock": (count, 5 * count)}
        assert not report["complete"] and "cut short" in report["warnings"]


@pytest.mark.parametrize("damage, message", [
    (struct.pack("<IHH", 9, 0, 0), "impossible type or size"),
    (b"the command's own output\n", "impossible type or size"),
    (record(81, b"not zstd at all"), "cannot be unpacked"),
    (record(83, words(999)), "cannot be unpacked"),
])
def test_damage_is_named_and_what_came_before_is_kept(read, refusal, damage, message):
    report = read(pipe_of([CLOCK], [*samples(3), damage, *samples(1)]))
    assert list(report["totals"].values()) == [(3, 15)]
    assert not report["complete"] and message in report["warnings"]
    assert message in refusal(pipe_of([CLOCK], [damage, *samples(1)]))


def test_a_malformed_sample_costs_only_itself(read):
    report = read(file_of([CLOCK], [record(9, words(1, 2)), *samples(2)]))
    assert report["totals"] == {"cpu-clock": (2, 10)}
    assert not report["complete"] and "do not fit their layout" in report["warnings"]


def test_other_kinds_of_file_are_named(refusal):
    good = file_of([CLOCK], samples(1))
    assert "big-endian" in refusal(b"2ELIFREP" + struct.pack(">Q", 104) + good[16:])
    assert "its header" in refusal(good[:8] + words(5) + good[16:])
    assert "list of events" in refusal(good[:16] + words(3) + good[24:])
    assert "list of events" in refusal(good[:32] + words(2**60) + good[40:])
    assert "perf stat" in refusal(file_of([CLOCK], [ROUND], {19: b""}))
    assert "directory-format" in refusal(file_of([CLOCK], [ROUND], {24: words(1)}))
    assert "before it lists any event" in refusal(pipe_of([], []))


def test_input_past_the_limits_is_refused(refusal):
    assert "more than 8192 events" in refusal(pipe_of([CLOCK] * 8193, [], attr_size=64))
    zstd = ctypes.CDLL("libzstd.so.1")
    plain, frame = record(70, bytes(24)) * (1 << 19), ctypes.create_string_buffer(1 << 16)
    size = zstd.ZSTD_compress(frame, ctypes.c_size_t(len(frame)), plain,
                              ctypes.c_size_t(len(plain)), 9)
    bomb = frame.raw[:size] * 100
    assert "expands more than" in refusal(pipe_of([CLOCK], compressed(bomb, 1000)))


@pytest.mark.parametrize("container", [file_of, pipe_of])
def test_standard_input_takes_both_modes(pmcprof, container):
    (pmcprof.directory / "perf.data").write_bytes(container([CLOCK], [*start(), *samples(9000)]))
    command = ("report", "-i", "-", "--format", "folded")
    with pmcprof.spawn("cat", "perf.data", stdout=subprocess.PIPE) as cat:
        piped = pmcprof.run(*command, stdin=cat.stdout, env={"TMPDIR": str(pmcprof.directory)})
    with open(pmcprof.directory / "perf.data") as file:
        redirected = pmcprof.run(*command, stdin=file)
    assert piped.stdout == redirected.stdout
    assert piped.stdout.endswith("app+0x10 45000\n")
    assert os.listdir(pmcprof.directory) == ["perf.data"]


def test_merged_files_keep_each_ones_warning_once(pmcprof, work):
    # The second file has more addresses, so its warning is listed ahead of the first's.
    for name, addresses in ("one", 1), ("two", 3):
        records = [CLOCK.map(0, f"/nowhere/{name}", 0x1000),
                   *(CLOCK.sample(10 + i, 0x1010 + i) for i in range(addresses))]
        (work / f"{name}.data").write_bytes(file_of([CLOCK], records))
    pmcprof.run("report", "-i", "one.data", "-i", "two.data", "-o", "both.pmcprof")
    warnings = pmcprof.run("report", "-i", "both.pmcprof").stderr
    assert [warnings.count(f"/nowhere/{name}") for name in ("one", "two")] == [1, 1], warnings


@pytest.mark.parametrize("is_inside", [False, True], ids=["perf", "simpleperf"])
def test_tracing_data_after_or_inside_its_record(read, is_inside):
    size, data = struct.pack("<I", 45), b"tracing".ljust(45, b"\xff")
    inside, after = record(66, size + data + bytes(7)), record(66, size + bytes(4)) + data
    tracing = inside if is_inside else after
    result = read(file_of([CLOCK], [tracing, *start(), *samples(6)]))
    assert result["complete"] and result["totals"] == {"cpu-clock": (6, 30)}
