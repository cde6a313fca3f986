"""The tables against another release of lanewheel, which LANEWHEEL_BASELINE points to."""

from ..model import BASELINE, Ratio, Table, Value
from .rows import K, LAP, Commands, plural, row, static, versus
from .timers import TIMER_CALLS, calls

NO_SLOWER = Ratio(0.95)  # two builds of the same code differ by this much


def against(family: str, workload: str, **options: Value) -> Commands:
    return static(versus(family, [BASELINE], workload, **options))


def baseline_tables() -> list[Table]:
    empty = [
        row(f"M empty jobs, {plural(keys, 'key')}, {plural(producers, 'producer')}",
            against("jobs", "flood", keys=keys, producers=producers, seconds=LAP), "mjobs_per_s",
            NO_SLOWER)
        for keys in (1, 100 * K) for producers in (1, 2)
    ]
    sleeping = [
        row(f"jobs that sleep {label}", against("jobs", "sleepers", keys=500, count=count, nap=nap),
            "jobs_per_s", NO_SLOWER)
        for count, nap, label in ((4 * K, 0.002, "2 ms"), (40 * K, 0.0002, "200 us"))
    ]
    mutex = row("jobs behind one mutex", against("isolation", "mix", troubles="mutex", beats=10),
                "trouble_per_s", NO_SLOWER)
    timer_calls = static(calls("timers", [BASELINE], 10 * K))
    return [
        Table("baseline-jobs", "Jobs, against the last release", "a second",
              [*empty, *sleeping, mutex], higher_is_better=True, rivals=False, quick=False),
        Table("baseline-timers", "Timer calls, against the last release", "ns of CPU", [
            row(f"{label}, 10k live", timer_calls, f"{call}_cpu_ns", NO_SLOWER)
            for call, label in TIMER_CALLS.items()
        ], rivals=False, quick=False),
    ]
