"""Measures lanewheel beside its peers. Exits non-zero if a run fails its checks, not if it is slow.

forms:
  full    every table and peer (the default), about 15 minutes
  quick   the main tables, without the JVM and Go, about 5 minutes
  smoke   every table without the JVM and Go, once, at tiny sizes and with no figures

examples:
  scripts/bench quick
  scripts/bench jobs 'timers/arm, 1M' --rounds 5
  scripts/bench churn/batches --set size=256 --set threads=2
  scripts/bench --docs fire/
  LANEWHEEL_BASELINE=/opt/lanewheel-0.1 scripts/bench baseline
"""

import argparse
import os
import re
import sys
from dataclasses import replace
from pathlib import Path

from . import publish, report, runner, suite
from .model import BASELINE, Row, Table, Value
from .verdicts import outcomes

FORMS = ("full", "quick", "smoke")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("filters", nargs="*", metavar="FORM | FILTER",
        help="a filter is a regular expression for the start of TABLE/ROW")
    add("--rounds", type=int, default=3, metavar="N", help="how often each command runs (3)")
    add("--set", action="append", default=[], metavar="NAME=VALUE",
        help="change an option in every command that has it, and judge no targets")
    add("--list", action="store_true", help="show each row's commands and run nothing")
    add("--docs", action="store_true",
        help="put the rows that ran into docs/; with --rounds 0, only redraw the pages")
    add("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    add("--targets", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_intermixed_args()
    args.form = args.filters.pop(0) if args.filters and args.filters[0] in FORMS else "full"
    if args.docs and (args.form != "full" or args.set):
        parser.error("--docs takes only the full form, without --set")
    if args.rounds < (0 if args.docs else 1) or not all("=" in each for each in args.set):
        parser.error("--rounds must be at least 1, and --set takes NAME=VALUE")
    try:
        args.filters = [re.compile(each) for each in args.filters]
    except re.error as error:
        parser.error(f"bad filter: {error}")
    return args


def adapt(row: Row, form: str, overrides: dict[str, Value]) -> Row:
    caps = suite.SMOKE_CAPS if form == "smoke" else {}
    cells = {
        column: cell.changed(lambda command: command.capped(caps).overriding(overrides))
        for column, cell in row.cells.items()
        if form == "full" or not cell.command.foreign
    }
    return Row(row.name, cells, () if overrides else row.targets)


def select(args: argparse.Namespace) -> list[Table]:
    overrides: dict[str, Value] = dict(each.split("=", 1) for each in args.set)
    chosen = []
    for table in suite.tables():
        rows = [
            adapt(row, args.form, overrides) for row in table.rows
            if not args.filters or any(f.match(f"{table.name}/{row.name}") for f in args.filters)
            if BASELINE not in row.cells or os.environ.get("LANEWHEEL_BASELINE")
        ]
        if rows and (table.quick or args.form != "quick" or args.filters):
            whole = len(rows) == len(table.rows) and not overrides
            chosen.append(replace(table, rows=rows, mean=table.mean if whole else None))
    if not chosen:
        sys.exit("No row matches. See: scripts/bench --list")
    known = {name for command in runner.commands_of(chosen) for name, _ in command.options}
    if unknown := overrides.keys() - known:
        sys.exit(f"No chosen command has the option {', '.join(unknown)}.")
    return chosen


def list_commands(tables: list[Table], programs: Path) -> None:
    for table in tables:
        for row in table.rows:
            print(f"{table.name}/{row.name}")
            for command in row.commands():
                print(f"    {programs}/{' '.join(command.words())}")


def measure(tables: list[Table], args: argparse.Namespace) -> None:
    smoke = args.form == "smoke"
    keeps_old_rows = args.docs and (args.filters or not args.rounds)
    old = publish.published() if keeps_old_rows else {}
    publish.page(suite.tables(), old)  # a bad marker fails now, and not after the run
    results, failures = runner.run(args.programs, tables, 1 if smoke else args.rounds)
    if not smoke and results:
        for table in tables:
            if outcomes(table, results):
                print(report.table_text(table, results), end="\n\n")
        print(report.shortfalls(tables, results))
        publish.save(args.programs / "results", tables, results)
        print(f"\nThe tables, JSON and charts are in {args.programs / 'results'}")
    if args.docs:
        sound = {table.name: results.get(table.name, {}) for table in tables
                 if failures.keys().isdisjoint(runner.commands_of([table]))}
        publish.update_docs(suite.tables(), publish.merged(suite.tables(), old, sound))
    if failures:
        sys.exit("\n".join(["These runs failed:", *failures.values()]))
    print("Every run passed its checks.")


def main() -> None:
    args = parse()
    tables = select(args)
    if args.targets:
        commands = runner.commands_of(tables) if args.rounds else []
        print(*dict.fromkeys(command.build_target for command in commands))
    elif args.list:
        list_commands(tables, args.programs)
    else:
        measure(tables, args)


main()
