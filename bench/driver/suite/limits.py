"""The tables of limits on running jobs and on their rate."""

from ..model import STATIC, Limit, Ratio, Table
from .rows import K, M, Commands, beside, row, short, static, throughput, versus


def limited(running: int = 0, rate: int = 0, count: int = 500 * K) -> Commands:
    return static(versus("limits", ["Go"], "limited", keys=20 * K, count=count, running=running,
                         rate=rate, burst=burst_for(rate)))


def burst_for(rate: int) -> int:
    """A bucket has to hold what comes in between two wakes. This holds 10 ms."""
    return max(1, rate // 100) if rate else 0


def limit_tables() -> list[Table]:
    unreached = {
        "a cap that is not reached": limited(running=K),
        "a cap and a rate, neither reached": limited(running=K, rate=500 * M),
    }
    rivalled = unreached | {
        "a cap of 1": limited(running=1),
        "a cap of 20 and 1M a second": limited(running=20, rate=M, count=200 * K),
    }
    rates = {
        f"{short(rate)} a second": static(versus("limits", [], "rate", keys=K, rate=rate,
                                                 burst=burst_for(rate), seconds=0.9))
        for rate in (1, 100, 10 * K, M)
    }
    tenants = static(versus("limits", [], "tenants", count=100 * K, seconds=1))
    return [
        Table("limits", "Ordered jobs under a limit", "ns of CPU per job",
              [row(name, commands, "cpu_ns", Ratio(3)) for name, commands in rivalled.items()]),
        throughput("limits-rate", "Ordered jobs under a limit, from the first to the last",
                   [row(name, commands, "mjobs_per_s") for name, commands in rivalled.items()]),
        Table("limits-cost", "The cost of a limit", "ns of CPU per job", [
            beside(row(name, {STATIC: commands[STATIC]}, "cpu_ns", Ratio(1 / 3)), "plain",
                   limited())
            for name, commands in unreached.items()
        ], rivals=False),
        Table("rates", "A backlog under a rate", "% off the rate",
              [row(name, each, "percent_off", Limit(2)) for name, each in rates.items()]),
        Table("rates-early", "Of those, started before their token", "jobs",
              [row(name, each, "early", Limit(0)) for name, each in rates.items()]),
        Table("tenants", "100k idle groups with limits", "as each row says", [
            row("extra threads", tenants, "extra_threads", Limit(0)),
            row("wake-ups in a second", tenants, "wakeups", Limit(0)),
            row("bytes per group", tenants, "bytes_per_group"),
        ], quick=False),
    ]
