"""The tables of timers."""

from dataclasses import replace

from ..model import SHARED, STATIC, Cell, Limit, Ratio, Row, Table, Target
from .rows import Commands, K, M, TICK, row, short, versus

TIMER_CALLS = {"arm": "arm", "cancel": "cancel", "postpone": "postpone", "pair": "arm + cancel"}
TIMER_PEERS = ["libevent", "Asio", "Netty", "JDK", "Go"]


def calls(family: str, peers: list[str], live: int) -> Commands:
    return versus(family, peers, "calls", live=live, cycles=max(1, 200 * K // live), tick=TICK)


def fire(family: str, peers: list[str]) -> Commands:
    return versus(family, peers, "fire", live=M, span=1, tick=TICK)


def cpu_row(name: str, commands: Commands, call: str, *targets: Target) -> Row:
    """Charges lanewheel's postpones with the filing that they put off until the old deadline."""
    whole = row(name, commands, f"{call}_cpu_ns", *targets)
    if call != "postpone":
        return whole
    refile = versus("load", [], "refile", live=dict(commands[STATIC].options)["live"])
    return replace(whole, cells={
        column: replace(cell, plus=Cell(refile[column], "cpu_ns")) if column in refile else cell
        for column, cell in whole.cells.items()
    })


def timer_tables() -> list[Table]:
    caller, cpu = [], []
    for live in (10 * K, M):
        commands = calls("timers", TIMER_PEERS, live)
        for call, label in TIMER_CALLS.items():
            name = f"{label}, {short(live)} live"
            over_libevent = [] if call == "pair" else [Ratio(2, "libevent")]
            caller.append(row(name, commands, f"{call}_ns", Ratio(1.2), *over_libevent))
            cpu.append(cpu_row(name, commands, call))
    firing = [row("1M timers in a second", fire("timers", TIMER_PEERS), "cpu_ns", Ratio(2))]
    return [
        Table("timers", "Timer calls, in the caller's time", "ns", caller, mean=2, chart=True),
        Table("timers-cpu", "Timer calls, in the process's CPU time", "ns", cpu, mean=1.5,
              chart=True),
        Table("fire", "Arming and firing", "ns of CPU per timer", firing, quick=False),
    ]


def embedded_tables() -> list[Table]:
    peers = ["libev", "libuv"]
    caller, cpu = [], []
    for live, least in ((10 * K, 1), (M, 2)):
        commands = calls("embedded", peers, live)
        for call, label in TIMER_CALLS.items():
            name = f"{label}, {short(live)} live"
            caller.append(row(name, commands, f"{call}_ns", Ratio(least, "libev")))
            cpu.append(cpu_row(name, commands, call, Ratio(least, "libev")))
    cpu.append(row("arm and fire 1M", fire("embedded", peers), "cpu_ns", Ratio(2, "libev")))
    return [
        Table("embedded", "Embedded timers, in the caller's time", "ns", caller, quick=False),
        Table("embedded-cpu", "Embedded timers, with the loop's work", "ns of CPU", cpu,
              quick=False, chart=True),
    ]


def lateness_tables() -> list[Table]:
    def late(peer: str, tick: float) -> Commands:
        return versus("timers", [peer], "late", due=20 * K, far=0, lead=0.1, span=0.6, tick=tick)

    def blocked(threads: int) -> Commands:
        return versus("heartbeats", ["Netty", "Asio", "JDK"], "blocked", hearts=20 * K, beats=12,
                      blockers=8, threads=threads)

    coarse, fine = late("Netty", TICK), late("Asio", 0.00002)
    given_16 = blocked(16) | {column: blocked(0)[column] for column in (STATIC, SHARED)}
    return [
        Table("lateness", "Lateness of 20k timers", "us at p99", [
            row("1 ms tick", coarse, "p99_us", Ratio(1.5)),
            row("20 us tick", fine, "p99_us", Ratio(1 / 1.5)),
        ]),
        Table("lateness-early", "Of those, fired early", "timers", [
            row("1 ms tick", coarse, "early", Limit(0)),
            row("20 us tick", fine, "early", Limit(0)),
        ], ranked=False),
        Table("blocked", "Lateness of 20k heartbeats while 8 other keys block", "us at p99", [
            row("peers have a thread per CPU", blocked(0), "p99_us", Ratio(50), Limit(5000)),
            row("peers have 16 threads", given_16, "p99_us"),
        ]),
    ]


def memory(live: int) -> Commands:
    return versus("timers", [], "memory", live=live)
