"""What reports cost on recordings far past everyday sizes."""

import sys
from pathlib import Path

from measure import BUILD, ROOT, run, table

sys.path.append(str(ROOT / "tests" / "e2e"))
from recording_bytes import deep_inlining, distinct, recursion  # noqa: E402

NEGATED = '! "$@"'

# Each recording, and the commands to run on it with their formats.
CASES = {
    "a million distinct stacks": (
        lambda: distinct(1_000_000),
        ["report text", "report folded", "report svg", "report pprof", "report html", "diff text",
         "diff svg"]),
    "200 stacks of 256,000 inlined calls": (lambda: deep_inlining(200), ["report text"]),
    "a recursion sampled at each of 16,384 levels": (
        lambda: recursion(16384), ["report folded", "report pprof"]),
    "the same at 60,000 levels": (lambda: recursion(60000), ["report svg", "report pprof"]),
    "the same with names of 65 KB": (
        lambda: recursion(60000, padding=65000), ["report tree", "report svg"]),
}


def cost_cells(command):
    try:
        cost = run(*command, memory=True)
    except SystemExit as failure:
        if "past the limit" not in str(failure):
            raise
        return "refused", f"{run('sh', '-c', NEGATED, 'sh', *command).cpu:.2f}", ""
    return "written", f"{cost.cpu:.2f}", f"{cost.resident_mb:.0f}"


def report_limits(settings):
    """Reports on a million stacks, deep inlining and deep recursion"""
    row = table("Reports at their limits: CPU and peak resident memory",
                ["Recording", "Command", "Outcome", "CPU s", "MB"])
    for name, (make, commands) in CASES.items():
        Path("large.data").write_bytes(make())
        for command, form in map(str.split, commands):
            inputs = ["large.data"] * (2 if command == "diff" else 1)
            row(name, f"{command}, {form}",
                *cost_cells([BUILD / "pmcprof", command, "--format", form, *inputs]))
