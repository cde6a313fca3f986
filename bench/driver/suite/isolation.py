"""The tables of bystanders beside troubles, which isolation/troubles.c defines."""

import random
from dataclasses import dataclass
from itertools import combinations

from ..model import Limit, Table
from .rows import Commands, row, static, versus

PAIR_SEED, PAIR_COUNT = 1, 8
PROMISED_US = 5000


@dataclass(frozen=True)
class Trouble:
    name: str
    computes_us: int = 0  # its longest computing callback
    holds_threads: bool = False  # it sleeps or computes for long
    timers_us: int = PROMISED_US
    takes_every_worker: bool = False  # so nothing is promised to jobs


TROUBLES = [
    Trouble("blocked", holds_threads=True),
    Trouble("flood-1us-1key", computes_us=1),
    Trouble("flood-1us-1000keys", computes_us=1),
    Trouble("flood-20us-30keys", computes_us=20),
    Trouble("flood-500us-1key", computes_us=500),
    Trouble("flood-500us-1000keys", computes_us=500),
    Trouble("long-unordered", computes_us=50_000, holds_threads=True),
    Trouble("sleep-flood", holds_threads=True),
    Trouble("sleep-stream", holds_threads=True),
    Trouble("retry-storm"),
    Trouble("mutex", holds_threads=True),
    Trouble("endless", holds_threads=True, timers_us=15_000, takes_every_worker=True),
    Trouble("outage", holds_threads=True, takes_every_worker=True),
]


def mixes() -> list[tuple[Trouble, ...]]:
    pairs = random.Random(PAIR_SEED).sample(list(combinations(TROUBLES, 2)), PAIR_COUNT)
    return [(Trouble("none"),), *((trouble,) for trouble in TROUBLES), *pairs]


def mix(name: str, asio_threads: int = 0) -> Commands:
    commands = static(versus("isolation", ["Go", "Asio"], "mix", troubles=name, hearts=500,
                             beats=10, threads=0))
    return commands | {"Asio": commands["Asio"].overriding({"threads": asio_threads})}


def isolation_tables() -> list[Table]:
    timers, jobs, threads, work = [], [], [], []
    for troubles in mixes():
        name = "+".join(trouble.name for trouble in troubles)
        # Asio's pool cannot grow, so where threads are held it starts with lanewheel's most.
        commands = mix(name, 256 if any(each.holds_threads for each in troubles) else 0)
        job_limit = Limit(PROMISED_US + max(each.computes_us for each in troubles))
        exempt = any(each.takes_every_worker for each in troubles)
        timers.append(row(name, commands, "timer_p99_us",
                          Limit(max(each.timers_us for each in troubles))))
        jobs.append(row(name, commands, "job_p99_us", *([] if exempt else [job_limit])))
        threads.append(row(name, commands, "peak_threads",
                           *([Limit(32)] if name == "mutex" else [])))
        work.append(row(name, commands, "trouble_per_s"))
    stripe = static(versus("load", [], "stripe", count=800_000, burn=0.000001, seconds=0.2))
    one_stripe = row("two keys, jobs of 1 us", stripe, "percent_of_ideal", Limit(115))
    return [
        Table("isolation", "Heartbeats' lateness beside each trouble", "us at p99", timers,
              chart=True, logarithmic=True),
        Table("isolation-jobs", "Idle keys' wait beside each trouble", "us at p99", jobs,
              chart=True, logarithmic=True),
        Table("isolation-threads", "Threads at the peak", "threads", threads, ranked=False),
        Table("isolation-work", "The troubles' own progress", "attempts/s", work, ranked=False),
        Table("stripe", "Keys that share a stripe", "% of two CPUs' ideal time", [one_stripe]),
    ]
