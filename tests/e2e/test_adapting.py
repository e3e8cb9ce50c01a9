"""The recorder changes how it samples and who does its work, and the profile stays right."""

import pytest

from unwinding import FRAME_POINTERS, TRUNCATED, x86_64


@x86_64
@pytest.mark.statistical
def test_the_chain_returns_for_a_later_program_that_needs_it(anyone, build):
    plain = build("split.c")
    deep = build("big_frame.c", FRAME_POINTERS, "-DWORK_BYTES=70000")
    anyone.record("sh", "-c", f"{plain} 400; {deep}")
    event, stacks = anyone.json()["events"][0], anyone.stacks()

    # No thread is sampled twice or not at all, on either side of either change.
    assert stacks.weight(lambda s: s[0] == "split") == pytest.approx(400e6, rel=0.1), stacks
    assert stacks.weight(lambda s: "work" in s) == pytest.approx(800e6, rel=0.1), stacks
    assert event["coverage"] == pytest.approx(1, abs=0.1)
    assert event["stacks"]["by_frame_pointer"] > 650
    assert all(s[1] == TRUNCATED or s[s.index("work") - 2:][:2] == ("main", "holder")
               for s in stacks.weights if "work" in s), stacks


@pytest.mark.statistical
@pytest.mark.threads
def test_a_crew_counts_every_sample_once(unprivileged, build):
    unprivileged.record("-F", 4000, build("many_threads.c"), 60, 15)
    event, stacks = unprivileged.json()["events"][0], unprivileged.stacks()
    assert event["total"] == stacks.total
    assert 0.8 * 3600 < event["samples"] + event["lost"] < 1.2 * 3600
    assert stacks.share("work") > 90, stacks
