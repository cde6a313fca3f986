"""What every subject builds its tables from."""

from dataclasses import replace

from ..model import SHARED, STATIC, Cell, Command, Row, Table, Target, Value

Commands = dict[str, Command]  # by column

K, M = 1000, 1000_000
LAP = 0.2  # seconds
TICK = 0.001
NO_STATS = "without statistics"
JAVA_PEERS = {
    "JDK": "jdk",
    "JDK, array": "jdk-array",
    "JDK, linked": "jdk-linked",
    "Netty": "netty",
    "HikariCP": "hikari",
    "commons-pool2": "commons",
}
PROGRAM_SUFFIXES = {SHARED: "lanewheel-shared", NO_STATS: "lanewheel-nostats", "apr_reslist": "apr"}


def versus(family: str, peers: list[str], workload: str, **options: Value) -> Commands:
    """The same workload and options for both builds of lanewheel and for each peer."""

    def command(column: str) -> Command:
        if column in JAVA_PEERS:
            return Command("java-peers", workload, (("peer", JAVA_PEERS[column]), *options.items()))
        if column == "Go":
            return Command("go-peers", workload, tuple(options.items()))
        suffix = PROGRAM_SUFFIXES.get(column, column.lower())
        return Command(f"{family}-{suffix}", workload, tuple(options.items()))

    return {column: command(column) for column in (STATIC, SHARED, *peers)}


def row(name: str, commands: Commands, metric: str, *targets: Target) -> Row:
    return Row(name, {column: Cell(each, metric) for column, each in commands.items()}, targets)


def beside(base: Row, column: str, commands: Commands, metric: str | None = None) -> Row:
    """Adds the static build's figure for other commands, as a baseline."""
    cell = Cell(commands[STATIC], metric or base.cells[STATIC].metric)
    return replace(base, cells={**base.cells, column: cell})


def static(commands: Commands) -> Commands:
    return {column: each for column, each in commands.items() if column != SHARED}


def short(count: int) -> str:
    return f"{count // M}M" if count >= M else f"{count // K}k" if count >= K else str(count)


def plural(count: int, noun: str) -> str:
    return f"{short(count)} {noun}{'' if count == 1 else 's'}"


def throughput(name: str, title: str, rows: list[Row], **traits: bool) -> Table:
    return replace(Table(name, title, "M jobs/s", rows, higher_is_better=True), **traits)
