"""The results as Markdown, aligned so that it reads well in a terminal too."""

from statistics import median

from .model import Results, Table
from .verdicts import Outcome, Verdict, figure, mean_verdict, outcomes, times


def grid(lines: list[list[str]]) -> str:
    """The first line is the heading. A column with nothing under its heading is left out."""
    columns = [column for column in zip(*lines) if any(column[1:])]
    padded = [[text.ljust(max(3, *map(len, column))) for text in column] for column in columns]
    ruled = [[heading, "-" * len(heading), *rest] for heading, *rest in padded]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*ruled))


def summary(samples: list[float]) -> str:
    """The median, and half the range as a share of it."""
    if not samples:
        return ""
    middle = median(samples)
    if len(samples) == 1 or middle == 0:
        return figure(middle)
    return f"{figure(middle)} ±{(max(samples) - min(samples)) / 2 / abs(middle):.0%}"


def stamp(verdict: Verdict) -> str:
    return f"{verdict.target}: {'met' if verdict.met else '**missed**'}"


def table_text(table: Table, results: Results) -> str:
    rows = outcomes(table, results)
    wanted = dict.fromkeys(column for row in table.rows for column in row.cells)
    columns = [column for column in wanted if any(column in row.samples for row in rows)]
    lines = [[table.unit, *columns, "ratio", "target"]]
    for row in rows:
        cells = [summary(row.samples.get(column, [])) for column in columns]
        lines.append([row.name, *cells, times(row.ratios()), ", ".join(map(stamp, row.verdicts()))])
    if mean := mean_verdict(table, results):
        lines.append(["geometric mean", *[""] * len(columns), mean.reached, stamp(mean)])
    return f"**{table.title}** (`{table.name}`)\n\n{grid(lines)}"


def shortfall_of(row: Outcome) -> list[str] | None:
    missed = [f"{each.target}, reached {each.reached}" for each in row.verdicts() if not each.met]
    winner = f"{row.best_other()}, ratio {times(row.ratios())}" if row.peer_wins() else ""
    return [row.table.name, row.name, "; ".join(missed), winner] if missed or winner else None


def verdicts_of(table: Table, results: Results) -> list[Verdict]:
    mean = mean_verdict(table, results)
    found = [verdict for row in outcomes(table, results) for verdict in row.verdicts()]
    return [*found, mean] if mean else found


def with_count(tables: list[Table], results: Results, lines: list[list[str]]) -> str:
    """How many targets are met, and then the lines, of which the first is the heading."""
    verdicts = [verdict for table in tables for verdict in verdicts_of(table, results)]
    count = f"{sum(verdict.met for verdict in verdicts)} of {len(verdicts)} targets are met."
    return f"{count}\n\n{grid(lines)}" if lines[1:] else f"{count} No peer wins a row."


def shortfalls(tables: list[Table], results: Results) -> str:
    """Every row where a target is missed or a peer wins."""
    lines = [["table", "row", "missed target", "peer that wins"]]
    for table in tables:
        lines += [line for line in map(shortfall_of, outcomes(table, results)) if line]
        if (mean := mean_verdict(table, results)) and not mean.met:
            missed = f"{mean.target}, reached {mean.reached}"
            lines.append([table.name, "geometric mean", missed, ""])
    return with_count(tables, results, lines)


def shortfalls_by_table(tables: list[Table], results: Results) -> str:
    """A line for each table where a target is missed or a peer wins."""
    lines = [["table", "targets missed", "rows that a peer wins", "the worst of those"]]
    for table in tables:
        rows, verdicts = outcomes(table, results), verdicts_of(table, results)
        missed = sum(not verdict.met for verdict in verdicts)
        lost = sorted((row for row in rows if row.peer_wins()), key=lambda row: min(row.ratios()))
        if missed or lost:
            worst = [f"{row.name}: {times([min(row.ratios())])} {row.best_other()}" for row in lost]
            lines.append([f"`{table.name}`", f"{missed} of {len(verdicts)}" if missed else "",
                          f"{len(lost)} of {len(rows)}" if lost else "", "".join(worst[:1])])
    return with_count(tables, results, lines)


def overview(table: Table, results: Results) -> str:
    """Each column of a long table in a line, over the rows that have a limit."""
    limited = [(row, limit) for row in outcomes(table, results) if (limit := row.limit())]
    lines = [[table.unit, "median row", "worst row", "rows within the target"]]
    for column in table.rows[0].cells:
        pairs = [(median(row.samples[column]), limit) for row, limit in limited
                 if column in row.samples]
        if values := [value for value, _ in pairs]:
            within = sum(value <= limit for value, limit in pairs)
            lines.append([column, figure(median(values)), figure(max(values)),
                          f"{within} of {len(pairs)}"])
    return grid(lines)
