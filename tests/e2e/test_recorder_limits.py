"""Time and memory follow the job: many mappings, forks, libraries and generated functions."""

import os
import resource
from collections import Counter

import pytest

import large_inputs
from harness import Stacks

pytestmark = pytest.mark.unsanitized


def capped(megabytes, seconds):
    def set_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    return set_limits


def sampled(pmcprof, seconds, megabytes=64):
    folded = pmcprof.run("report", "-i", "perf.data", "--symfs", ".", "--format", "folded",
                         preexec_fn=capped(megabytes, seconds)).stdout
    counts = Counter()
    for stack, weight in Stacks(folded).weights.items():
        counts["[jit]" if stack[-1].startswith("[jit]") else stack[-1]] += weight
    return counts


@pytest.mark.parametrize("order", large_inputs.ORDERS)
def test_many_mappings(pmcprof, work, order):
    expected = large_inputs.write_mappings(work, 100_200, order)
    assert sampled(pmcprof, 5) == expected


@pytest.mark.parametrize("pages", [0, 1, 15_000])
def test_children_share_the_mappings_that_they_do_not_replace(pmcprof, work, pages):
    expected = large_inputs.write_forks(work, 20_000, 2_000, pages)
    assert sampled(pmcprof, 5) == expected


@pytest.mark.parametrize("write", [large_inputs.write_jit_map, large_inputs.write_jitdump])
def test_half_a_million_generated_functions(pmcprof, work, write):
    expected = write(work, 500_000, "overlapping" if write is large_inputs.write_jit_map
                     else "descending")
    assert sampled(pmcprof, 20) == expected


def test_a_jitdump_that_does_not_fit_is_blamed_for_that_alone(pmcprof, work):
    large_inputs.write_jitdump(work, 200, "ascending")
    os.truncate(next(work.glob("jit-*.dump")), 900 << 20)
    warnings = pmcprof.run("report", "-i", "perf.data", "--format", "folded", preexec_fn=lambda:
                           resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))).stderr
    about_names = [line for line in warnings.splitlines() if "dump" in line]
    assert "ulimit -v" in warnings and all("does not fit" in line for line in about_names)


def test_mappings_that_a_live_program_makes_and_drops(pmcprof, build):
    pmcprof.record(build("come_and_go.c"), "mappings", 100_000,
                   preexec_fn=capped(256, 5))
    assert pmcprof.stacks().share("main") > 0


def test_libraries_that_are_never_sampled_take_little(pmcprof, build, work):
    """Their files count against the cap too, as private mappings."""
    library = build("names/plugin.c", "-shared", "-fPIC", "-Wl,--build-id")
    paths = large_inputs.write_libraries(work, library, 4_000)
    expected = large_inputs.write_library_samples(work, paths, library)
    files = len(paths) * (library.stat().st_size + 2 * large_inputs.PAGE) >> 20
    assert sampled(pmcprof, 10, megabytes=files + 24) == expected


def test_a_library_is_unwound_and_named_after_hundreds_of_others(pmcprof, build, work):
    library = build("names/plugin.c", "-shared", "-fPIC", "-Wl,--build-id")
    paths = large_inputs.write_libraries(work, library, 300)
    pmcprof.record(build("come_and_go.c"), "libraries", *paths)
    assert pmcprof.stacks().share("main", "run", "first") > 0
