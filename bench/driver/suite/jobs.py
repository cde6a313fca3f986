"""The tables of jobs."""

from ..model import STATIC, Ratio, Row, Table
from .rows import Commands, K, LAP, plural, row, short, static, throughput, versus


def flood(peers: list[str], keys: int, producers: int = 1, zipf: int = 0, touch: int = 0,
          table: int = 0) -> Commands:
    return versus("jobs", peers, "flood", keys=keys, producers=producers, zipf=zipf, touch=touch,
                  table=table, seconds=LAP)


def lambdas(producers: int) -> Commands:
    """The C++ layer and Asio, which are given the same lambda."""
    commands = flood(["lanewheel-cxx", "Asio"], 100 * K, producers)
    return {STATIC: commands["lanewheel-cxx"], "Asio": commands["Asio"]}


def job_tables() -> list[Table]:
    def empty(label: str, keys: int, producers: int, **options: int) -> Row:
        # The JDK is far behind in every row, and slow to start.
        peers = ["moodycamel", "Go", *(["JDK"] if keys == 100 * K and not options else [])]
        commands = flood(peers, keys, producers, **options)
        return row(f"{label}, {plural(producers, 'producer')}", commands, "mjobs_per_s",
                   Ratio(2 if (keys, producers) == (1, 2) else 2.5))

    ordered = [
        *(empty(plural(keys, "key"), keys, n) for keys in (1, 64, 100 * K) for n in (1, 2)),
        *(empty("Zipf keys", 100 * K, n, zipf=1) for n in (1, 2)),
        *(empty("100k 64-bit keys from a table", 100 * K, n, table=1) for n in (1, 2)),
        row("100k keys, each job touches its key's cache line",
            flood(["moodycamel", "Go"], 100 * K, touch=1), "mjobs_per_s"),
    ]
    strands = [
        row(f"100k keys, {plural(producers, 'producer')}",
            static(flood(["Asio"], 100 * K, producers)), "mjobs_per_s", Ratio(10))
        for producers in (1, 2)
    ]
    strands += [
        row(f"The same lambdas in C++, {plural(producers, 'producer')}", lambdas(producers),
            "mjobs_per_s", Ratio(10))
        for producers in (1, 2)
    ]
    paced = {
        rate: static(versus("jobs", ["moodycamel", "Go", "JDK"], "paced", keys=64, rate=rate,
                            seconds=0.4))
        for rate in (K, 100 * K)
    }
    level: dict[int, list[Ratio]] = {K: [], 100 * K: [Ratio(1, "moodycamel")]}
    return [
        throughput("jobs", "Ordered jobs, end to end", ordered, chart=True),
        throughput("strands", "Ordered jobs, against a strand per key", strands),
        Table("paced-start", "From submit to start", "us", [
            row(f"{p}, {short(rate)} jobs/s", commands, f"{p}_us", *level[rate])
            for rate, commands in paced.items() for p in ("p50", "p99")
        ]),
        Table("paced-cpu", "CPU use at a steady pace", "% of one CPU", [
            row(f"{short(rate)} jobs/s", commands, "cpu_percent", *level[rate])
            for rate, commands in paced.items()
        ]),
    ]
