"""The tables of timers."""

from dataclasses import replace

from ..model import SHARED, STATIC, Cell, Limit, Ratio, Row, Table, Target, Value
from .rows import Commands, K, M, TICK, row, short, static, versus

TIMER_CALLS = {"arm": "arm", "cancel": "cancel", "postpone": "postpone", "pair": "arm + cancel"}
TIMER_PEERS = ["libevent", "Asio", "Netty", "JDK", "Go"]


def calls(family: str, peers: list[str], live: int) -> Commands:
    return versus(family, peers, "calls", live=live, cycles=max(1, 200 * K // live), tick=TICK)


def fire(family: str, peers: list[str]) -> Commands:
    return static(versus(family, peers, "fire", live=M, span=1, tick=TICK))


def varied(commands: Commands, program: str | None = None, **options: Value) -> Commands:
    """Changes lanewheel's command alone, so that the peers' runs serve another row too."""
    ours = commands[STATIC].adding(**options)
    return static(commands) | {STATIC: replace(ours, program=program or ours.program)}


def cpu_row(name: str, commands: Commands, call: str, *targets: Target) -> Row:
    """Charges lanewheel's postpones with the filing that they put off until the old deadline."""
    whole = row(name, commands, f"{call}_cpu_ns", *targets)
    if call != "postpone":
        return whole
    live = dict(commands[STATIC].options)["live"]
    refile = Cell(versus("load", [], "refile", live=live)[STATIC], "cpu_ns")
    return replace(whole, cells={
        column: replace(cell, plus=refile) if column in (STATIC, SHARED) else cell
        for column, cell in whole.cells.items()
    })


def call_tables(name: str, title: str, commands: Commands, *targets: Target) -> list[Table]:
    labels = TIMER_CALLS.items()
    return [
        Table(name, f"{title}, in the caller's time", "ns",
              [row(label, commands, f"{call}_ns", *targets) for call, label in labels], mean=2),
        Table(f"{name}-cpu", f"{title}, in the process's CPU time", "ns",
              [cpu_row(label, commands, call) for call, label in labels], mean=1.5),
    ]


def timer_tables() -> list[Table]:
    few = calls("timers", TIMER_PEERS, 10 * K)
    many = static(calls("timers", TIMER_PEERS, M))
    no_tsc = call_tables("timers-notsc", "Timer calls without the cycle counter, 10k live",
                         varied(few, "timers-lanewheel-notsc"))
    firing = fire("timers", TIMER_PEERS)
    across = {
        f"{threads} threads": static(versus("timers", TIMER_PEERS, "across", threads=threads,
                                            live=10 * K, cycles=40 // threads, tick=TICK))
        for threads in (2, 8)
    }
    return [
        *call_tables("timers", "Timer calls, 10k live", few, Ratio(1.2)),
        *call_tables("timers-release", "Timer calls with a release, 10k live",
                     varied(few, release=1)),
        *call_tables("timers-million", "Timer calls, 1M live", many, Ratio(1.2)),
        *(replace(table, mean=None, quick=False) for table in no_tsc),
        Table("fire", "Arming and firing", "ns of CPU per timer", [
            row("1M timers in a second", firing, "cpu_ns", Ratio(2)),
            row("on nodes that 1M left in random order", varied(firing, shuffled=1), "cpu_ns",
                Ratio(2)),
        ], quick=False),
        Table("across", "Armed on one thread and cancelled on another", "ns per timer",
              [row(name, commands, "pair_ns", Ratio(2)) for name, commands in across.items()]),
        Table("across-cpu", "Armed and cancelled across threads, in CPU time", "ns per timer",
              [row(name, commands, "pair_cpu_ns") for name, commands in across.items()]),
    ]


def embedded_tables() -> list[Table]:
    peers = ["libev", "libuv"]
    caller, cpu = [], []
    for live in (10 * K, M):
        commands = static(calls("embedded", peers, live))
        for call, label in TIMER_CALLS.items():
            name = f"{label}, {short(live)} live"
            target = Ratio(2 if (call, live) == ("postpone", M) else 1, "libev")
            caller.append(row(name, commands, f"{call}_ns", target))
            cpu.append(cpu_row(name, commands, call, target))
    cpu.append(row("arm and fire 1M", fire("embedded", peers), "cpu_ns", Ratio(2, "libev")))
    return [
        Table("embedded", "Embedded timers, in the caller's time", "ns", caller, quick=False),
        Table("embedded-cpu", "Embedded timers, with the loop's work", "ns of CPU", cpu,
              quick=False),
    ]


def lateness_tables() -> list[Table]:
    def late(peer: str, tick: float) -> Commands:
        return static(versus("timers", [peer], "late", due=20 * K, far=0, lead=0.1, span=0.6,
                             tick=tick))

    def blocked(threads: int) -> Commands:
        return static(versus("heartbeats", ["Netty", "Asio", "JDK"], "blocked", hearts=20 * K,
                             beats=10, blockers=8, threads=threads))

    coarse, fine = late("Netty", TICK), late("Asio", 0.00002)
    given_16 = blocked(16) | {STATIC: blocked(0)[STATIC]}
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
    return static(versus("timers", [], "memory", live=live))
