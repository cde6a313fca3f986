"""The tables of every feature and call, and of ten times the usual sizes."""

from ..model import STATIC, Cell, Ratio, Row, Table, Value
from .jobs import flood
from .timers import TIMER_CALLS, calls, memory
from .rows import Commands, K, M, beside, plural, row, static, throughput, versus

MODES = ("threaded", "embedded", "virtual")


def feature_table(mode: str) -> Table:
    commands = static(versus("features", [], "costs", mode=mode, batch=30011, seconds=0.01))
    shared = ["among_others", "release", "unique_keep", "unique_replace", "retry_policy",
              "one_retry", "context_hooks", *(["pinned"] if mode == "threaded" else [])]
    jobs_only = ["max_per_key", "drop_oldest", "defer", "group", "unordered", "urgent"]
    least = {"among_others": 0.9} | dict.fromkeys(
        ("unique_keep", "unique_replace", "max_per_key", "group"), 1 / 3)
    rows = [
        beside(row(f"{work}: {feature}", commands, f"{work}: {feature}",
                   Ratio(least.get(feature, 1 / 5))),
               "plain", commands, f"{work}: plain")
        for work in ("job", "fire", "cancel")
        for feature in shared + (jobs_only if work == "job" else [])
    ]
    return Table(f"features-{mode}", f"Features, {mode}", "ns of CPU", rows, rivals=False,
                 quick=False)


def width_tables() -> list[Table]:
    def every_call(label: str, workload: str, **options: Value) -> dict[str, Cell]:
        return {label: Cell(versus("calls", [], workload, count=50021, **options)[STATIC], None)}

    def sized(size: int, pattern: str, **options: Value) -> Row:
        commands = versus("churn", ["mimalloc", "tcmalloc"], pattern, size=size, threads=2,
                          seconds=0.06, **options)
        return row(f"{size} bytes, {pattern} of {options['live']}", commands, "ns")

    by_mode = {k: v for mode in MODES for k, v in every_call(mode, "scheduler", mode=mode).items()}
    patterns = [
        row(name, static(versus("jobs", ["moodycamel"], "flood", keys=keys, producers=3,
                                stride=stride, seconds=0.1)), "mjobs_per_s")
        for name, keys, stride in (("7 keys", 7, 1), ("3,001 multiples of 4,096", 3001, 4096),
                                   ("30,011 keys in the top bits", 30011, 2**48))
    ]
    return [
        *map(feature_table, MODES),
        Table("calls", "Every call of the scheduler", "ns", [Row("", by_mode)], quick=False),
        Table("calls-pools", "Every call of the pools", "ns",
              [Row("", every_call(STATIC, "pools"))], quick=False),
        throughput("patterns", "Other key patterns, 3 producers", patterns, quick=False),
        throughput("chains", "Jobs that each submit their key's next", [
            row(plural(keys, "key"), static(versus("load", [], "chains", keys=keys, seconds=0.1)),
                "mjobs_per_s") for keys in (1, 5, 1009)
        ], quick=False),
        Table("sizes", "Other node sizes, 2 threads", "ns per get and put",
              [sized(24, "batch", live=77), sized(1000, "random", live=5003),
               sized(20000, "batch", live=301)], quick=False),
    ]


def scale_tables() -> list[Table]:
    def late(name: str, **options: Value) -> Row:
        command = versus("timers", [], "late", **options)[STATIC]
        return Row(name, {p: Cell(command, f"{p}_us") for p in ("p50", "p99", "max")})

    def held(keys: int) -> Commands:
        return versus("load", [], "backoff", failing=keys, keys=K, seconds=0.01)

    big, small = static(calls("timers", [], 10 * M)), calls("timers", [], M)
    timers = [
        beside(row(f"{label}, ns of CPU", big, f"{call}_cpu_ns", Ratio(0.5)), "1M live", small)
        for call, label in TIMER_CALLS.items()
    ]
    timers.append(beside(row("bytes per timer", memory(10 * M), "bytes", Ratio(0.95)),
                         "1M live", memory(M)))
    timers.append(beside(row("bytes per key in backoff", static(held(10 * M)), "bytes_per_key",
                             Ratio(0.95)), "1M live", held(M)))
    jobs = [
        beside(row(name, static(grown), "mjobs_per_s", Ratio(0.5)), "before", before)
        for name, grown, before in (
            ("from 1M to 10M keys", flood([], 10 * M), flood([], M)),
            ("from 2 to 64 producers", flood([], K, 64), flood([], K, 2)),
        )
    ]
    return [
        Table("scale-timers", "10M live timers or keys", "as each row says", timers, rivals=False,
              quick=False),
        throughput("scale-jobs", "More keys and more producers", jobs, rivals=False, quick=False),
        Table("scale-late", "Lateness with 10M timers", "us", [
            late("all cascade, and fire over 3 s", due=10 * M, far=0, lead=2, span=3),
            late("1M fall in one tick", due=M, far=9 * M, lead=0.5, span=0),
        ], quick=False),
    ]
