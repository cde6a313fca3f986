"""The tables of jobs."""

from ..model import STATIC, Ratio, Table
from .rows import Commands, K, LAP, plural, row, short, throughput, versus


def flood(peers: list[str], keys: int, producers: int = 1, zipf: int = 0,
          touch: int = 0) -> Commands:
    return versus("jobs", peers, "flood", keys=keys, producers=producers, zipf=zipf, touch=touch,
                  seconds=LAP)


def lambdas(producers: int) -> Commands:
    """The C++ layer and Asio, which are given the same lambda."""
    commands = flood(["lanewheel-cxx", "Asio"], 100 * K, producers)
    return {STATIC: commands["lanewheel-cxx"], "Asio": commands["Asio"]}


def job_tables() -> list[Table]:
    peers = ["moodycamel", "Go", "JDK"]
    ordered = [
        row(f"{'Zipf keys' if zipf else plural(keys, 'key')}, {plural(producers, 'producer')}",
            flood(peers, keys, producers, zipf), "mjobs_per_s", Ratio(2))
        for keys, zipf in ((1, 0), (64, 0), (100 * K, 0), (100 * K, 1))
        for producers in (1, 2)
    ]
    ordered.append(row("100k keys, each job touches its key's cache line",
                       flood(peers, 100 * K, touch=1), "mjobs_per_s"))
    strands = [
        row(f"100k keys, {plural(producers, 'producer')}", flood(["Asio"], 100 * K, producers),
            "mjobs_per_s", Ratio(10))
        for producers in (1, 2)
    ]
    strands += [
        row(f"The same lambdas in C++, {plural(producers, 'producer')}", lambdas(producers),
            "mjobs_per_s", Ratio(10))
        for producers in (1, 2)
    ]
    paced = {
        rate: versus("jobs", peers, "paced", keys=64, rate=rate, seconds=0.4)
        for rate in (K, 100 * K)
    }
    return [
        throughput("jobs", "Ordered jobs, end to end", ordered, chart=True),
        throughput("strands", "Ordered jobs, against a strand per key", strands),
        Table("paced-start", "From submit to start", "us", [
            row(f"{p}, {short(rate)} jobs/s", commands, f"{p}_us")
            for rate, commands in paced.items() for p in ("p50", "p99")
        ]),
        Table("paced-cpu", "CPU use at a steady pace", "% of one CPU", [
            row(f"{short(rate)} jobs/s", commands, "cpu_percent")
            for rate, commands in paced.items()
        ]),
    ]
