"""Every table of the benchmark: its commands, their sizes and the targets."""

from dataclasses import replace

from .model import SHARED, STATIC, Cell, Command, Limit, Ratio, Row, Table, Target, Value

Commands = dict[str, Command]  # by column

K, M = 1000, 1000_000
LAP = 0.2  # seconds
TICK = 0.001
MODES = ("threaded", "embedded", "virtual")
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

# The largest value that each option has in the smoke form.
SMOKE_CAPS: dict[str, float] = {
    "seconds": 0.003, "live": 2000, "keys": 2000, "cycles": 1, "span": 0.01, "lead": 0.005,
    "due": 500, "far": 500, "hearts": 200, "beats": 1, "blockers": 1, "count": 200, "nap": 0.0001,
    "burn": 0.0001, "batch": 101, "failing": 500, "producers": 8,
}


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
    return [Table("churn", "Node churn", "ns per get and put", rows, mean=2, chart=True)]


def flood(peers: list[str], keys: int, producers: int = 1, zipf: int = 0,
          touch: int = 0) -> Commands:
    return versus("jobs", peers, "flood", keys=keys, producers=producers, zipf=zipf, touch=touch,
                  seconds=LAP)


def throughput(name: str, title: str, rows: list[Row], **traits: bool) -> Table:
    return replace(Table(name, title, "M jobs/s", rows, higher_is_better=True), **traits)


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


def load_tables() -> list[Table]:
    def sleepers(count: int, nap: float, label: str) -> Row:
        commands = versus("jobs", ["moodycamel"], "sleepers", keys=500, count=count, nap=nap)
        return row(f"{short(count)} jobs of {label}", commands, "jobs_per_s", Ratio(10))

    def compute(count: int, burn: float, label: str) -> Row:
        commands = versus("load", [], "compute", keys=500, count=count, burn=burn)
        return row(f"threads per worker, jobs computing for {label}", commands,
                   "threads_per_worker", Limit(2))

    backoff = versus("load", [], "backoff", failing=100 * K, keys=100 * K, seconds=LAP)
    crowds = {
        label: versus("load", ["JDK, array", "JDK, linked"], "crowd", producers=256, room=10 * K,
                      full=full, seconds=LAP)
        for label, full in (("waiting", "wait"), ("caller runs", "caller"))
    }
    return [
        Table("footprint", "Memory, threads and wake-ups", "as each row says", [
            row("bytes per live timer, of 1M", memory(M), "bytes", Limit(80)),
            row("wake-ups with one timer an hour away", versus("load", [], "idle", seconds=0.6),
                "wakeups", Limit(0)),
            row("bytes per key in backoff, of 100k", backoff, "bytes_per_key", Limit(256)),
            row("extra threads for those keys", backoff, "extra_threads", Limit(0)),
            compute(2000, 0.0002, "200 us"),
            compute(80, 0.005, "5 ms"),
        ]),
        throughput("backoff", "Healthy keys, beside 100k keys in backoff", [
            beside(row(name, backoff, metric, Ratio(least)), "no backoff", flood([], 100 * K),
                   "mjobs_per_s")
            for name, metric, least in (("meanwhile", "during", 0.5), ("afterwards", "after", 0.95))
        ], rivals=False),
        Table("sleepers", "Jobs that sleep, against a thread per CPU", "jobs/s",
              [sleepers(4 * K, 0.002, "2 ms"), sleepers(40 * K, 0.0002, "200 us")],
              higher_is_better=True, quick=False),
        throughput("crowd", "Unordered jobs from 256 producers, with room for 10,000", [
            row(label, commands, "mjobs_per_s", Ratio(3)) for label, commands in crowds.items()
        ]),
        Table("crowd-share", "Of those, run by their caller", "%",
              [row("caller runs", crowds["caller runs"], "caller_percent")], ranked=False),
    ]


def statistics_tables() -> list[Table]:
    under_5_percent = Ratio(1 / 1.05)
    timer_calls = static(calls("timers", [NO_STATS], 10 * K))
    return [
        throughput("stats-jobs", "The cost of statistics: jobs", [
            row(plural(keys, "key"), static(flood([NO_STATS], keys)), "mjobs_per_s",
                under_5_percent)
            for keys in (64, 100 * K)
        ], rivals=False, quick=False),
        Table("stats-timers", "The cost of statistics: timers", "ns of CPU", [
            *(row(f"{label}, 10k live", timer_calls, f"{call}_cpu_ns", under_5_percent)
              for call, label in TIMER_CALLS.items()),
            row("arm and fire 1M", static(fire("timers", [NO_STATS])), "cpu_ns", under_5_percent),
        ], rivals=False, quick=False),
    ]


def borrow_tables() -> list[Table]:
    rows = [
        row(plural(threads, "thread"),
            versus("borrow", ["apr_reslist", "commons-pool2", "HikariCP"], "borrow",
                   threads=threads, resources=16, seconds=0.15),
            "mloans_per_s", Ratio(3, "apr_reslist"), Ratio(3, "commons-pool2"),
            Ratio(1, "HikariCP"))
        for threads in (1, 2, 16)
    ]
    return [Table("borrow", "Borrow and return, from 16 resources", "M loans/s", rows,
                  higher_is_better=True, chart=True)]


def feature_table(mode: str) -> Table:
    commands = versus("features", [], "costs", mode=mode, batch=30011, seconds=0.01)
    shared = ["among_others", "release", "unique_keep", "unique_replace", "retry_policy",
              "one_retry", "context_hooks", *(["pinned"] if mode == "threaded" else [])]
    jobs_only = ["max_per_key", "drop_oldest", "defer", "group", "unordered", "urgent"]
    rows = [
        beside(row(f"{work}: {feature}", commands, f"{work}: {feature}",
                   Ratio(0.9 if feature == "among_others" else 1 / 5)),
               "plain", commands, f"{work}: plain")
        for work in ("job", "fire", "cancel")
        for feature in shared + (jobs_only if work == "job" else [])
    ]
    return Table(f"features-{mode}", f"Features, {mode}", "ns of CPU", rows, rivals=False,
                 quick=False)


def width_tables() -> list[Table]:
    def every_call(label: str, workload: str, **options: Value) -> dict[str, Cell]:
        commands = versus("calls", [], workload, count=50021, **options)
        return {column.replace(STATIC, label): Cell(each, None)
                for column, each in commands.items()}

    def sized(size: int, pattern: str, **options: Value) -> Row:
        commands = versus("churn", ["mimalloc", "tcmalloc"], pattern, size=size, threads=2,
                          seconds=0.06, **options)
        return row(f"{size} bytes, {pattern} of {options['live']}", commands, "ns")

    by_mode = {k: v for mode in MODES for k, v in every_call(mode, "scheduler", mode=mode).items()}
    patterns = [
        row(name, versus("jobs", ["moodycamel"], "flood", keys=keys, producers=3, stride=stride,
                         seconds=0.1), "mjobs_per_s")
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
            row(plural(keys, "key"), versus("load", [], "chains", keys=keys, seconds=0.1),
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
    timers.append(beside(row("bytes per timer", static(memory(10 * M)), "bytes", Ratio(0.95)),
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


def tables() -> list[Table]:
    return [*churn_tables(), *job_tables(), *timer_tables(), *lateness_tables(),
            *embedded_tables(), *load_tables(), *statistics_tables(), *borrow_tables(),
            *width_tables(), *scale_tables()]
