"""The tables of the resource pool."""

from ..model import Ratio, Table
from .rows import plural, row, versus


def borrow_tables() -> list[Table]:
    rows = [
        row(plural(threads, "thread"),
            versus("borrow", ["apr_reslist", "commons-pool2", "HikariCP"], "borrow",
                   threads=threads, resources=16, seconds=0.15),
            "mloans_per_s", Ratio(3, "apr_reslist"), Ratio(3, "commons-pool2"),
            Ratio(1, "HikariCP"))
        for threads in (1, 2, 16)
    ]
    return [Table("borrow", "Borrow and return, from 16 resources", "M loans/s", rows,
                  higher_is_better=True, chart=True)]
