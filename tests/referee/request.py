"""What one run of the referee was asked to do."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from referee.tally import Tally


class Request(NamedTuple):
    pmcprof: Path
    directory: Path  # for programs and recordings
    record_options: Sequence[str] = ("-e", "cpu-clock")
    keep: bool = False  # whether to leave the perf.data of stepped programs there too


class Trial(NamedTuple):
    """One row of the table, yet to be run. `run` raises programs.Missing if it cannot be."""

    method: str
    name: str
    quick: bool
    run: Callable[[Request], Tally]

    def matches(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.method} {self.name}"))
