"""The tables of the node pool."""

from ..model import Ratio, Row, Table, Value
from .rows import K, row, versus


def churn_tables() -> list[Table]:
    def churn(name: str, pattern: str, least: float, **options: Value) -> Row:
        peers = ["glibc", "jemalloc", "mimalloc", "tcmalloc"]
        commands = versus("churn", peers, pattern, size=64, threads=1, seconds=0.1, **options)
        return row(name, commands, "ns", Ratio(least), Ratio(2, "jemalloc"))

    rows = [
        churn("LIFO", "lifo", 1.5),
        churn("batches of 1k", "batch", 1.5, live=K),
        churn("batches of 100k", "batch", 1.5, live=100 * K),
        churn("random of 100k", "random", 1.5, live=100 * K),
        churn("across threads", "across", 4),
    ]
    return [Table("churn", "Node churn", "ns per get and put", rows, mean=2.5, chart=True)]
