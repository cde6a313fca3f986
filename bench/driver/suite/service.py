"""The tables of what a service does all day: heartbeats, and jobs that retry."""

from ..model import STATIC, Ratio, Row, Table, Target
from .rows import K, Commands, beside, row, short, static, throughput, versus

BEATS_A_SECOND = 10  # of each heart
MANY_WORKERS = 64


def heartbeats(rate: int, threads: int = 0) -> Commands:
    commands = static(versus("heartbeats", ["Go", "Asio", "libevent"], "steady",
                             hearts=rate // BEATS_A_SECOND, period=1 / BEATS_A_SECOND,
                             seconds=0.5, threads=threads))
    return commands | {"libevent, precise": commands["libevent"].adding(precise=1)}


def retries(keys: int, share: float, threads: int = 0) -> Commands:
    return static(versus("isolation", ["Go"], "retries", keys=keys, share=share, wait=0.003,
                         count=500 * K, threads=threads))


def beside_default(name: str, many: Commands, default: Commands) -> Row:
    return beside(row(name, {STATIC: many[STATIC]}, "cpu_ns", Ratio(1 / 1.5)), "default", default)


def service_tables() -> list[Table]:
    targets: dict[int, list[Target]] = {
        5 * K: [Ratio(1.3, "Go")],
        100 * K: [Ratio(1.5, "libevent"), Ratio(3, "Go")],
        600 * K: [Ratio(5, "Go")],
    }
    beats = {f"{short(rate)} beats/s": rate for rate in targets}
    failing = {
        f"{share:.0%} fail once, {short(keys)} keys": (retries(keys, share), least)
        for keys, share, least in ((20 * K, 0.1, 8), (20 * K, 0.5, 8), (200 * K, 0.1, 8),
                                   (200 * K, 0.5, 10))
    }
    return [
        Table("heartbeats", "Heartbeats", "ns of CPU per beat", [
            row(name, heartbeats(rate), "cpu_ns", *targets[rate]) for name, rate in beats.items()
        ], chart=True),
        Table("heartbeats-ran", "Of the beats that were due, those that ran", "%", [
            row(name, heartbeats(rate), "ran_percent") for name, rate in beats.items()
        ], ranked=False),
        Table("heartbeats-workers", f"Heartbeats with {MANY_WORKERS} workers", "ns of CPU", [
            beside_default(name, heartbeats(rate, MANY_WORKERS), heartbeats(rate))
            for name, rate in beats.items()
        ], rivals=False),
        Table("retries", "Ordered jobs that retry after 3 ms", "ns of CPU per job", [
            row(name, commands, "cpu_ns", Ratio(least))
            for name, (commands, least) in failing.items()
        ]),
        throughput("retries-rate", "Ordered jobs that retry, from the first to the last", [
            row(name, commands, "mjobs_per_s") for name, (commands, _) in failing.items()
        ]),
        Table("retries-workers", f"Jobs that retry, with {MANY_WORKERS} workers", "ns of CPU", [
            beside_default("10% fail once, 20k keys", retries(20 * K, 0.1, MANY_WORKERS),
                           retries(20 * K, 0.1))
        ], rivals=False),
    ]
