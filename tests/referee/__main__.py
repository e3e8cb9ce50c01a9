"""Prints the referee's table, for its own programs or for the recordings given."""

import argparse
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from referee import edges, recording, tally
from referee.architectures import ARCHITECTURES, suite_for
from referee.programs import Missing
from referee.request import Request
from referee.tally import FALSE, WHOLE, Row

AIM_WHOLE, AIM_FALSE = 0.999, 0.0001


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/referee", description=__doc__,
        epilog="The exit status is 1 if a total misses the aims: under 1 false stack in 10,000, "
        "and 99.9% of sampled stacks whole.")
    add = parser.add_argument
    add("recordings", nargs="*", type=Path, metavar="RECORDING",
        help="pmcprof's or perf's; the files that ran must be at hand")
    add("--pmcprof", type=Path, default=Path("build/pmcprof"), help="the program to judge")
    add("--symfs", type=Path, metavar="DIR", help="where the files of the recordings are")
    add("--machine", choices=ARCHITECTURES, action="append", help="only this machine's rows")
    add("--only", default="", metavar="REGEX", help="only rows whose 'METHOD PROGRAM' matches")
    add("--quick", action="store_true", help="only the rows that the test suite runs")
    add("--record", default="", metavar="OPTIONS", help="as in --record='-F 5000'")
    add("--explain", action="store_true", help="show the commonest false and cut stacks")
    add("--keep", type=Path, metavar="DIR", help="leave the programs and recordings here")
    return parser.parse_args()


def run_trials(machine: str, arguments: argparse.Namespace, request: Request) -> Iterator[Row]:
    for trial in suite_for(machine).TRIALS:
        if trial.matches(arguments.only) and (trial.quick or not arguments.quick):
            try:
                yield Row(trial.method, trial.name, trial.run(request))
            except Missing as reason:
                print(f"skipped {machine} {trial.name}: {reason}", file=sys.stderr)


def judge_files(arguments: argparse.Namespace) -> Iterator[Row]:
    for path in arguments.recordings:
        samples = recording.read_any(path, arguments.pmcprof, arguments.symfs)
        yield Row("sampled", path.name, edges.judge_samples(samples, arguments.symfs, plant=1000))


def show(machine: str, rows: Iterator[Row], explain: bool) -> list[Row]:
    """Prints each row when it is ready, and returns the totals."""
    shown = []
    for row in rows:
        shown.append(row)
        print(tally.line(machine, row), flush=True)
        if explain and row.tally.faults:
            print(row.tally.explain(), file=sys.stderr)
    totals = tally.totals(shown)
    for row in totals:
        print(tally.line(machine, row), flush=True)
    return totals


def main() -> int:
    arguments = parse_arguments()
    print(tally.HEADING)
    if arguments.recordings:
        totals = show("", judge_files(arguments), arguments.explain)
    else:
        with tempfile.TemporaryDirectory(prefix="referee-") as scratch:
            directory = (arguments.keep or Path(scratch)).resolve()
            directory.mkdir(exist_ok=True)
            Path(scratch).chmod(0o755)  # PostgreSQL refuses to run as root
            options = shlex.split(arguments.record)
            request = Request(arguments.pmcprof.resolve(), directory,
                              options if "-e" in options else ["-e", "cpu-clock", *options],
                              keep=bool(arguments.keep))
            totals = [row for machine in arguments.machine or ARCHITECTURES for row in
                      show(machine, run_trials(machine, arguments, request), arguments.explain)]
    met = [row.tally.samples and row.tally.share(FALSE) < AIM_FALSE
           and (row.method == "stepped" or row.tally.share(WHOLE) >= AIM_WHOLE)
           for row in totals if row.method != "reshaped"]
    return 0 if totals and all(met) else 1


sys.exit(main())
