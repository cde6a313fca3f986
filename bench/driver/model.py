"""What a benchmark is: tables of rows, whose cells are metrics of commands, and their targets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

STATIC, SHARED = "lanewheel", "lanewheel, shared"
BASELINE = "baseline"

Value = int | float | str
Samples = dict[str, list[float]]  # by column, one value a round
Results = dict[str, dict[str, Samples]]  # by table, then row


@dataclass(frozen=True)
class Command:
    """One process, which prints any number of metrics."""

    program: str
    workload: str
    options: tuple[tuple[str, Value], ...]

    @property
    def foreign(self) -> bool:
        """Whether it needs a JVM or Go."""
        return self.program.endswith("-peers")

    @property
    def huge(self) -> bool:
        """Whether it holds 10M timers or keys, which takes too long to repeat every round."""
        held = (float(v) for k, v in self.options if k in ("live", "keys", "failing", "due", "far"))
        return sum(held) >= 10_000_000

    @property
    def build_target(self) -> str:
        return self.program + ("_build" if self.foreign else "")

    def words(self) -> list[str]:
        return [self.program, self.workload, *(f"{k}={v}" for k, v in self.options)]

    def overriding(self, values: dict[str, Value]) -> Command:
        return replace(self, options=tuple((k, values.get(k, v)) for k, v in self.options))

    def adding(self, **values: Value) -> Command:
        return replace(self, options=(*self.options, *values.items()))

    def capped(self, caps: dict[str, float]) -> Command:
        mine = dict(self.options)
        return self.overriding({k: cap for k, cap in caps.items() if float(mine.get(k, 0)) > cap})


@dataclass(frozen=True)
class Cell:
    command: Command
    metric: str | None  # None: every metric that the command prints becomes a row
    plus: Cell | None = None  # added to the metric

    def commands(self) -> list[Command]:
        return [self.command, *(self.plus.commands() if self.plus else [])]

    def changed(self, change: Callable[[Command], Command]) -> Cell:
        return Cell(change(self.command), self.metric, self.plus and self.plus.changed(change))


@dataclass(frozen=True)
class Ratio:
    """lanewheel is at least this many times as good as one column, or else as the best other."""

    least: float
    against: str | None = None


@dataclass(frozen=True)
class Limit:
    """lanewheel's own figure is at most this."""

    most: float


Target = Ratio | Limit


@dataclass(frozen=True)
class Row:
    name: str
    cells: dict[str, Cell]  # by column
    targets: tuple[Target, ...] = ()

    def commands(self) -> list[Command]:
        return list(dict.fromkeys(each for cell in self.cells.values() for each in cell.commands()))


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    unit: str
    rows: list[Row]
    higher_is_better: bool = False
    mean: float | None = None  # the least geometric mean of the rows' ratios
    quick: bool = True  # part of the quick form
    rivals: bool = True  # False: the other columns are lanewheel too, as a baseline
    ranked: bool = True  # False: neither higher nor lower is a win
    all_ours: bool = False  # every column is lanewheel, and has to meet the limits
    chart: bool = False
    logarithmic: bool = False  # its chart has one scale, in powers of ten
