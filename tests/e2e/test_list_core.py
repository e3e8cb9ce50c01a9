"""The ARMv7 tables, which every host can show."""

import json

import pytest


def table(pmcprof, core, *pattern):
    return json.loads(pmcprof.run("list", "--core", core, "--json", *pattern).stdout)


@pytest.mark.parametrize("core, counters", [
    ("cortex-a5", 2), ("cortex-a7", 4), ("cortex-a8", 4),
    ("cortex-a9", 6), ("cortex-a15", 6), ("cortex-a17", 6),
])
def test_every_core_has_a_table(pmcprof, core, counters):
    listed = table(pmcprof, core.upper())
    assert (listed["core"], listed["counters"]) == (core, counters)
    assert [event["code"] for event in listed["events"]][:0x1e] == list(range(0x1e))
    assert any(event["code"] > 0x3f and event["supported"] for event in listed["events"])


def test_the_a9_names_its_substitutes(pmcprof):
    events = {event["name"]: event for event in table(pmcprof, "cortex-a9")["events"]}
    for name, code, instead in ("inst_retired", 0x08, 0x68), ("br_return_retired", 0x0e, 0x6e):
        assert (events[name]["code"], events[name]["supported"]) == (code, False)
        assert events[events[name]["substitute"]]["code"] == instead

    text = pmcprof.run("list", "--core", "cortex-a9", "inst_re").stdout
    implemented, missing = text.split("not implemented")
    assert "r68  inst_renamed" in implemented and "use inst_renamed" in missing


def test_an_unknown_core_or_pattern_is_explained(pmcprof):
    assert "cortex-a17" in pmcprof.run("list", "--core", "cortex-a99", status=2).stderr
    assert "no event matches" in pmcprof.run("list", "--core", "a8", "zzz", status=1).stderr
