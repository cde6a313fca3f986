"""Runs tables round by round, so that a machine's drift falls on every column alike."""

import subprocess
import sys
import time
from pathlib import Path

from .model import Cell, Command, Results, Table

TIMEOUT = 120  # seconds

Measured = dict[Command, dict[str, float]]


class Failure(Exception):
    """A command crashed, hung or failed one of its checks."""


def commands_of(tables: list[Table]) -> list[Command]:
    """Each command once. A row's commands are neighbours."""
    rows = (row for table in tables for row in table.rows)
    return list(dict.fromkeys(command for row in rows for command in row.commands()))


def families(tables: list[Table]) -> list[list[Table]]:
    """Tables named NAME and NAME-* share their runs. Any other repeats a run that it needs, so
    that the figures which it compares are close in time."""
    grouped: dict[str, list[Table]] = {}
    for table in tables:
        grouped.setdefault(table.name.split("-")[0], []).append(table)
    return list(grouped.values())


def commands_in_round(family: list[Table], number: int) -> list[Command]:
    """Odd rounds run backwards."""
    commands = [each for each in commands_of(family) if number == 0 or not each.huge]
    return commands[:: -1 if number % 2 else 1]


def measure(programs: Path, command: Command) -> dict[str, float]:
    words = [str(programs / command.program), *command.words()[1:]]
    try:
        done = subprocess.run(words, capture_output=True, text=True, timeout=TIMEOUT, check=False)
    except subprocess.TimeoutExpired:
        raise Failure(f"{' '.join(words)}: no end after {TIMEOUT} s") from None
    if done.returncode != 0:
        raise Failure(f"{' '.join(words)}: status {done.returncode}: {done.stderr.strip()}")
    pairs = (line.rsplit(" ", 1) for line in done.stdout.splitlines())
    return {metric: float(value) for metric, value in pairs}


def total(cell: Cell | None, measured: Measured) -> float:
    if cell is None or cell.metric is None:
        return 0
    return measured[cell.command][cell.metric] + total(cell.plus, measured)


def record(results: Results, table: Table, measured: Measured) -> None:
    rows = results.setdefault(table.name, {})
    for row in table.rows:
        for column, cell in row.cells.items():
            if all(command in measured for command in cell.commands()):
                metrics = measured[cell.command]
                values = {row.name: total(cell, measured)} if cell.metric else metrics
                for name, value in values.items():
                    rows.setdefault(name, {}).setdefault(column, []).append(value)


class Progress:
    """One line on a terminal, rewritten; a line a command in a log."""

    def __init__(self, total: int) -> None:
        self.total, self.done, self.began = total, 0, time.monotonic()

    def starting(self, command: Command) -> None:
        self.done += 1
        elapsed = time.monotonic() - self.began
        line = f"[{self.done}/{self.total}, {elapsed:.0f} s] {' '.join(command.words())}"
        sys.stderr.write(f"\r\033[K{line[:79]}\r" if sys.stderr.isatty() else f"{line}\n")

    def clear(self) -> None:
        sys.stderr.write("\033[K" if sys.stderr.isatty() else "")


def run(programs: Path, tables: list[Table], rounds: int) -> tuple[Results, dict[Command, str]]:
    """The samples, and a message for each command that failed."""
    results: Results = {}
    failures: dict[Command, str] = {}
    progress = Progress(sum(len(commands_in_round(family, number))
                            for family in families(tables) for number in range(rounds)))
    for number in range(rounds):
        for family in families(tables):
            measured = {}
            for command in commands_in_round(family, number):
                progress.starting(command)
                try:
                    if command not in failures:
                        measured[command] = measure(programs, command)
                except Failure as failure:
                    failures[command] = str(failure)
            for table in family:
                record(results, table, measured)
    progress.clear()
    return results, failures
