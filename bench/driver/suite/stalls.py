"""The tables of the slowest single call of each kind."""

from ..model import Cell, Command, Limit, Row, Table
from .rows import K, M, short


def stall_table(mode: str, workload: str) -> Table:
    cells = {
        f"{short(live)} live":
            Cell(Command("stalls-lanewheel", workload, (("mode", mode), ("live", live))), None)
        for live in (100 * K, M, 10 * M)
    }
    return Table(f"stalls-{workload}-{mode}", f"The slowest call: {workload}, {mode}", "us of CPU",
                 [Row("", cells, (Limit(1000),))], quick=False, all_ours=True)


def stall_tables() -> list[Table]:
    return [stall_table(mode, workload)
            for workload in ("timers", "jobs") for mode in ("threaded", "embedded")]
