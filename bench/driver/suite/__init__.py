"""Every table of the benchmark: its commands, their sizes and the targets, by subject."""

from ..model import Table
from .baseline import baseline_tables
from .borrow import borrow_tables
from .churn import churn_tables
from .isolation import isolation_tables
from .jobs import job_tables
from .limits import limit_tables
from .load import load_tables, statistics_tables
from .service import service_tables
from .stalls import stall_tables
from .timers import embedded_tables, lateness_tables, timer_tables
from .width import scale_tables, width_tables

# The largest value that each option has in the smoke form.
SMOKE_CAPS: dict[str, float] = {
    "seconds": 0.003, "live": 2000, "keys": 2000, "cycles": 1, "span": 0.01, "lead": 0.005,
    "due": 500, "far": 500, "hearts": 200, "beats": 1, "blockers": 1, "count": 200, "nap": 0.0001,
    "burn": 0.0001, "batch": 101, "failing": 500, "producers": 8, "period": 0.01,
}


def tables() -> list[Table]:
    return [
        *isolation_tables(),
        *service_tables(),
        *limit_tables(),
        *job_tables(),
        *timer_tables(),
        *lateness_tables(),
        *embedded_tables(),
        *load_tables(),
        *statistics_tables(),
        *churn_tables(),
        *borrow_tables(),
        *width_tables(),
        *scale_tables(),
        *stall_tables(),
        *baseline_tables(),
    ]
