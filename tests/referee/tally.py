"""Counts verdicts, and prints them as one table."""

import dataclasses
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

WHOLE = "whole"  # every frame is true, and the outermost is where the thread began
CUT = "cut"      # every frame is true, and the stack shows that some are missing
FALSE = "false"  # it has a false frame, or hides that frames are missing

# pmcprof calls a stack whole that lacks only what lies above these. Here that counts as cut.
START_UP_CODE = {"main", "__libc_start_call_main", "__libc_start_main", "start_thread"}


class Verdict(NamedTuple):
    kind: str
    where: str = ""    # the place of the fault, under which like faults are counted together
    detail: str = ""


@dataclasses.dataclass
class Tally:
    counts: Counter[str] = dataclasses.field(default_factory=Counter)
    faults: Counter[tuple[str, str]] = dataclasses.field(default_factory=Counter)
    examples: dict[tuple[str, str], str] = dataclasses.field(default_factory=dict)
    edges: int = 0
    confirmed_edges: int = 0
    planted: int = 0
    planted_caught: int = 0

    def add(self, verdict: Verdict, count: int = 1) -> None:
        self.counts[verdict.kind] += count
        if verdict.kind != WHOLE:
            self.faults[verdict[:2]] += count
            self.examples.setdefault(verdict[:2], verdict.detail)

    def merge(self, other: "Tally") -> None:
        self.counts += other.counts
        self.edges += other.edges
        self.confirmed_edges += other.confirmed_edges
        self.planted += other.planted
        self.planted_caught += other.planted_caught

    @property
    def samples(self) -> int:
        return self.counts.total()

    def share(self, kind: str) -> float:
        return self.counts[kind] / self.samples

    def explain(self, limit: int = 5) -> str:
        """The commonest faults of each kind, with an example of each."""
        lines = [f"{self.samples} samples: {dict(self.counts)}"]
        for kind in FALSE, CUT:
            places = [item for item in self.faults.most_common() if item[0][0] == kind]
            for key, count in places[:limit]:
                lines += [f"  {count} {kind}: {key[1]}", f"      {self.examples[key][:1200]}"]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.explain()


class Row(NamedTuple):
    method: str  # "stepped" or "sampled"
    name: str
    tally: Tally


def percent(part: int, total: int, digits: int) -> str:
    """Rounds, but never to 0% or 100% from a share that is neither."""
    if not total:
        return ""
    if part in (0, total):
        return f"{100 * part // total}%"
    step = 10**-digits
    return f"{min(max(100 * part / total, step), 100 - step):.{digits}f}%"


HEADING = ("| Machine | Method | Program | Samples | Whole | False | Edges confirmed "
           "| Planted faults caught |\n|---|---|---|--:|--:|--:|--:|--:|")


def line(machine: str, row: Row) -> str:
    tally = row.tally
    false = percent(tally.counts[FALSE], tally.samples, 3)
    cells = [machine, row.method, row.name, f"{tally.samples:,}",
             percent(tally.counts[WHOLE], tally.samples, 2),
             f"{false} ({tally.counts[FALSE]})" if tally.counts[FALSE] else "0",
             percent(tally.confirmed_edges, tally.edges, 0),
             percent(tally.planted_caught, tally.planted, 0)]
    return f"| {' | '.join(cells)} |"


def totals(rows: Iterable[Row]) -> list[Row]:
    sums: dict[str, Tally] = {}
    for row in rows:
        sums.setdefault(row.method, Tally()).merge(row.tally)
    return [Row(method, "**all**", tally) for method, tally in sums.items()]
