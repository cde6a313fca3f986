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


def shortfalls(tables: list[Table], results: Results) -> str:
    """How many targets are met, and every row where one is missed or a peer wins."""
    lines = []
    verdicts = []
    for table in tables:
        rows = outcomes(table, results)
        lines += [line for line in map(shortfall_of, rows) if line]
        verdicts += [verdict for row in rows for verdict in row.verdicts()]
        if mean := mean_verdict(table, results):
            verdicts.append(mean)
            if not mean.met:
                lines.append(
                    [table.name, "geometric mean", f"{mean.target}, reached {mean.reached}", ""])
    count = f"{sum(verdict.met for verdict in verdicts)} of {len(verdicts)} targets are met."
    heading = ["table", "row", "missed target", "peer that wins"]
    return f"{count}\n\n{grid([heading, *lines])}" if lines else f"{count} No peer wins a row."
