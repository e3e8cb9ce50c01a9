"""The timer sampler and sampled waits on emulated ARM machines, whose kernels differ from x86's."""

import re

import pytest

from guest import assert_split, in_guest
from harness import Stacks

FOLDED = "pmcprof report --format folded"


@pytest.mark.statistical
@in_guest("a15 aarch64", f"""
    pmcprof record --sampler timer -- split 600
    {FOLDED} >folded
""")
def test_timers_give_the_known_split(job):
    assert_split(job.text("folded"))


@in_guest("a15 aarch64", """
    for act in signals signalfd calls timeout; do
        pmcprof record --sampler timer -- sensitive $act 100 >$act 2>$act.said
    done
""")
def test_the_target_notices_nothing_that_it_is_not_told(job, machine_name):
    for act in ("signals", "signalfd", "calls", "timeout"):
        noticed = {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", job.text(act))}
        assert noticed.pop("rounds") > 0
        if machine_name == "aarch64" and "fail with EINTR" in job.text(f"{act}.said"):
            noticed["interrupted"] = 0
        assert noticed == {"interrupted": 0, "short": 0, "foreign": 0}, act
    assert ("user mode only" in job.text("calls.said")) == (machine_name == "a15")


@in_guest("a15 aarch64", f"""
    stuck >/dev/null &
    sleep 0.2
    pmcprof record -e cpu-clock --off-cpu -p $! --duration 0.2
    kill $!
    {FOLDED} -e off-cpu >folded
""")
def test_a_stuck_process_shows_where(job):
    stacks = Stacks(job.text("folded"))
    for calls in (("serve", "await_events"), ("feed", "fill_pipe")):
        assert stacks.share(*calls) == pytest.approx(100 / 3, abs=3), stacks
