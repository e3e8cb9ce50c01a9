"""The quick part of the referee, and proof that it finds false stacks where there are some."""

import platform

import pytest

from harness import need
from referee import edges, exact, planted, programs, recording
from referee.request import Request
from referee.tally import CUT, FALSE, WHOLE
from referee.x86_64 import stepper, suite

pytestmark = [pytest.mark.unsanitized,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")]

# Where a program changes stacks, a few instructions have no rule that leads to their callers.
LEAST_WHOLE = {"exceptions": 0.99, "fibers, makecontext": 0.95}


def quick(method):
    return [pytest.param(trial, id=trial.name) for trial in suite.TRIALS
            if trial.quick and trial.method == method]


def run(trial, pmcprof):
    need("objdump", "readelf")
    try:
        return trial.run(Request(pmcprof.binary, pmcprof.directory))
    except programs.Missing as reason:
        pytest.skip(str(reason))


@pytest.mark.parametrize("trial", quick("stepped"))
def test_every_instruction_has_its_true_callers(pmcprof, trial):
    tally = run(trial, pmcprof)
    assert tally.samples > 5000
    assert tally.counts[FALSE] == 0, tally.explain()
    assert tally.share(WHOLE) >= LEAST_WHOLE.get(trial.name, 1), tally.explain()


@pytest.mark.parametrize("trial", quick("reshaped"))
def test_samples_as_real_pmus_deliver_them(pmcprof, trial):
    tally = run(trial, pmcprof)
    # Nothing shows that `sum` has returned and been called again, by another caller, in the skid.
    detectable = tally.counts[FALSE] - tally.faults[FALSE, "above sum"]
    is_precise = "NMI" not in trial.name
    assert detectable <= (0.005 * tally.samples if is_precise else 0), tally.explain()
    assert tally.share(WHOLE) > (0.8 if is_precise else 0.99), tally.explain()


@pytest.mark.slow
@pytest.mark.statistical
@pytest.mark.parametrize("trial", quick("sampled"))
def test_every_edge_of_a_real_program_is_in_its_code(pmcprof, trial):
    tally = run(trial, pmcprof)
    assert tally.samples > 100
    assert tally.counts[FALSE] == 0 and tally.share(WHOLE) >= 0.99, tally.explain()


def test_a_lying_unwind_table_fools_pmcprof_but_not_the_stepper(pmcprof, build):
    steps = stepper.steps([build("referee/x86_liar.c"), "50"])
    tally = exact.judge_steps(pmcprof.binary, steps, stepper.LAYOUT)
    # Two instructions a round, and the return.
    assert dict(tally.faults) == {(FALSE, "above liar"): 101}, tally.explain()


def test_a_lying_unwind_table_fools_pmcprof_but_not_the_check_of_edges(pmcprof, build):
    pmcprof.record(build("referee/x86_liar.c"), 300_000_000)
    liars = [sample for sample in recording.read(pmcprof.directory / "pmcprof.data")
             if sample.stack.frames[:1] and sample.stack.frames[0].name == "liar"]
    assert liars and all(sample.stack.claims_whole for sample in liars)
    assert pmcprof.referee().counts[FALSE] == len(liars)


@pytest.fixture(scope="module")
def true_samples(binary, build, stage):
    """Samples that single-stepping has proved right, with signals and longjmp among them."""
    need("objdump", "readelf")
    steps = stepper.steps([build("referee/jumps.c"), "signals"], interrupt_every=101)
    tally = exact.judge_steps(binary, steps, stepper.LAYOUT, keep=stage / "true.data")
    assert tally.counts[FALSE] == 0
    return recording.read_any(stage / "true.data", binary)


def test_the_check_of_edges_raises_no_false_alarm(true_samples):
    tally = edges.judge_samples(true_samples)
    assert tally.counts[FALSE] == 0, tally.explain()
    assert tally.counts[CUT] == sum(not sample.stack.claims_whole for sample in true_samples)


@pytest.mark.parametrize("fault", planted.FAULTS, ids=lambda fault: fault.__name__)
def test_the_check_of_edges_catches_planted_faults(true_samples, fault, monkeypatch):
    """One that lands on a call through a pointer, or on a signal, cannot be seen."""
    monkeypatch.setattr(planted, "FAULTS", [fault])
    tally = edges.judge_samples(true_samples, plant=300)
    assert tally.planted > 100 and tally.planted_caught > tally.planted / 2
