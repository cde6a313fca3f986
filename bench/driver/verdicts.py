"""Turns samples into medians, ratios and verdicts. A ratio above 1 always favours lanewheel."""

import math
from dataclasses import dataclass
from statistics import geometric_mean, median

from .model import SHARED, STATIC, Limit, Results, Samples, Table, Target


@dataclass(frozen=True)
class Verdict:
    target: str
    reached: str
    met: bool


def figure(value: float) -> str:
    """Three significant digits, never an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def times(ratios: list[float]) -> str:
    return " / ".join(f"{figure(ratio)}x" for ratio in ratios)


@dataclass(frozen=True)
class Outcome:
    """One measured row."""

    table: Table
    name: str
    samples: Samples
    targets: tuple[Target, ...]

    def is_ours(self, column: str) -> bool:
        return self.table.all_ours or column in (STATIC, SHARED)

    def ours(self) -> list[float]:
        return [median(each) for column, each in self.samples.items() if self.is_ours(column)]

    def limit(self) -> float | None:
        return next((each.most for each in self.targets if isinstance(each, Limit)), None)

    def best_other(self) -> str | None:
        others = [column for column in self.samples if not self.is_ours(column)]
        if not (others and self.ours() and self.table.ranked):
            return None
        choose = max if self.table.higher_is_better else min
        return choose(others, key=lambda column: median(self.samples[column]))

    def ratios(self, against: str | None = None) -> list[float]:
        """For the static and the shared build. Empty if there is nothing to compare with."""
        column = against or self.best_other()
        if column is None or column not in self.samples:
            return []
        pairs = [(ours, median(self.samples[column])) for ours in self.ours()]
        pairs = pairs if self.table.higher_is_better else [(b, a) for a, b in pairs]
        return [a / b if b else math.inf for a, b in pairs]

    def judge(self, target: Target) -> Verdict | None:
        if isinstance(target, Limit):
            values = self.ours()
            wanted, reached = f"at most {figure(target.most)}", " / ".join(map(figure, values))
            met = all(value <= target.most for value in values)
        else:
            values = self.ratios(target.against)
            wanted, reached = f"{target.least:.2f}".rstrip("0").rstrip(".") + "x", times(values)
            wanted += f" {target.against}" if target.against else ""
            met = all(value >= target.least for value in values)
        return Verdict(wanted, reached, met) if values else None

    def verdicts(self) -> list[Verdict]:
        return [verdict for verdict in map(self.judge, self.targets) if verdict]

    def peer_wins(self) -> bool:
        return self.table.rivals and any(ratio < 1 for ratio in self.ratios())


def outcomes(table: Table, results: Results) -> list[Outcome]:
    measured = results.get(table.name, {})
    found = []
    for row in table.rows:
        names = [row.name] if row.name else list(measured)
        found += [Outcome(table, n, measured[n], row.targets) for n in names if n in measured]
    return found


def mean_verdict(table: Table, results: Results) -> Verdict | None:
    """Only of a whole table."""
    ratios = [outcome.ratios() for outcome in outcomes(table, results)]
    if table.mean is None or len(ratios) < len(table.rows) or not all(ratios):
        return None
    means = [geometric_mean(build) for build in zip(*ratios)]
    return Verdict(times([table.mean]), times(means), min(means) >= table.mean)
