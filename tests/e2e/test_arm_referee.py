"""The quick part of the referee for ARMv7, under qemu-arm."""

import pytest

from harness import need
from referee import edges, programs, recording
from referee.armhf import suite
from referee.request import Request
from referee.tally import FALSE, WHOLE

pytestmark = pytest.mark.unsanitized

# These programs change stacks, discard a return address, or move sp by an unknown amount.
LEAST_WHOLE = {"longjmp": 0.98, "signals": 0.99, "exceptions": 0.85, "fibers, makecontext": 0.8,
               "loops that move sp": 0.96}
QUICK = {trial.name: trial for trial in suite.TRIALS if trial.quick}


def unless_missing(function, *arguments, **options):
    need("readelf")
    try:
        return function(*arguments, **options)
    except programs.Missing as reason:
        pytest.skip(str(reason))


@pytest.mark.parametrize("name", QUICK)
def test_every_instruction_has_its_true_callers(binary, stage, name):
    tally = unless_missing(QUICK[name].run, Request(binary, stage))
    assert tally.samples > 4000
    assert tally.counts[FALSE] == 0, tally.explain()
    assert tally.share(WHOLE) >= LEAST_WHOLE.get(name, 1), tally.explain()


def test_the_check_of_edges_passes_true_stacks_and_catches_planted_faults(binary, work):
    assert unless_missing(QUICK["signals"].run, Request(binary, work, keep=True)).counts[FALSE] == 0
    samples = recording.read_any(work / "armhf-signals.perf.data", binary)
    tally = unless_missing(edges.judge_samples, samples, plant=300)
    assert tally.counts[FALSE] == 0, tally.explain()
    assert tally.planted > 100 and tally.planted_caught > tally.planted / 2
