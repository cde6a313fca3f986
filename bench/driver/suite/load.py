"""The tables of a scheduler under load, and of what it takes from its process."""

from ..model import Limit, Ratio, Row, Table
from .jobs import flood
from .timers import TIMER_CALLS, calls, fire, memory
from .rows import K, LAP, M, NO_STATS, beside, plural, row, short, static, throughput, versus


def load_tables() -> list[Table]:
    def sleepers(count: int, nap: float, label: str) -> Row:
        commands = static(versus("jobs", ["moodycamel"], "sleepers", keys=500, count=count,
                                 nap=nap))
        return row(f"{short(count)} jobs of {label}", commands, "jobs_per_s", Ratio(10))

    def compute(count: int, burn: float, label: str) -> Row:
        commands = static(versus("load", [], "compute", keys=500, count=count, burn=burn))
        return row(f"threads per worker, jobs computing for {label}", commands,
                   "threads_per_worker", Limit(2))

    backoff = static(versus("load", [], "backoff", failing=100 * K, keys=100 * K, seconds=LAP))
    crowds = {
        label: static(versus("load", ["JDK, array", "JDK, linked"], "crowd", producers=256,
                             room=10 * K, full=full, seconds=LAP))
        for label, full in (("waiting", "wait"), ("caller runs", "caller"))
    }
    return [
        Table("footprint", "Memory, threads and wake-ups", "as each row says", [
            row("bytes per live timer, of 1M", memory(M), "bytes", Limit(80)),
            row("wake-ups with one timer an hour away",
                static(versus("load", [], "idle", seconds=0.6)), "wakeups", Limit(0)),
            row("bytes per key in backoff, of 100k", backoff, "bytes_per_key", Limit(256)),
            row("extra threads for those keys", backoff, "extra_threads", Limit(0)),
            compute(2000, 0.0002, "200 us"),
            compute(80, 0.005, "5 ms"),
        ]),
        throughput("backoff", "Healthy keys, beside 100k keys in backoff", [
            beside(row(name, backoff, metric, Ratio(least)), "no backoff", flood([], 100 * K),
                   "mjobs_per_s")
            for name, metric, least in (("meanwhile", "during", 0.5), ("afterwards", "after", 0.95))
        ], rivals=False),
        Table("sleepers", "Jobs that sleep, against a thread per CPU", "jobs/s",
              [sleepers(4 * K, 0.002, "2 ms"), sleepers(40 * K, 0.0002, "200 us")],
              higher_is_better=True, quick=False),
        throughput("crowd", "Unordered jobs from 256 producers, with room for 10,000", [
            row(label, crowds[label], "mjobs_per_s", Ratio(least))
            for label, least in (("waiting", 3), ("caller runs", 1))
        ]),
        Table("crowd-share", "Of those, run by their caller", "%",
              [row("caller runs", crowds["caller runs"], "caller_percent")], ranked=False),
    ]


def statistics_tables() -> list[Table]:
    under_5_percent = Ratio(1 / 1.05)
    timer_calls = static(calls("timers", [NO_STATS], 10 * K))
    return [
        throughput("stats-jobs", "The cost of statistics: jobs", [
            row(plural(keys, "key"), static(flood([NO_STATS], keys)), "mjobs_per_s",
                under_5_percent)
            for keys in (64, 100 * K)
        ], rivals=False, quick=False),
        Table("stats-timers", "The cost of statistics: timers", "ns of CPU", [
            *(row(f"{label}, 10k live", timer_calls, f"{call}_cpu_ns", under_5_percent)
              for call, label in TIMER_CALLS.items()),
            row("arm and fire 1M", fire("timers", [NO_STATS]), "cpu_ns", under_5_percent),
        ], rivals=False, quick=False),
    ]
