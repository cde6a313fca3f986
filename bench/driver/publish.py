"""Writes results to files: JSON, charts, every table, and the generated parts of
docs/performance.md."""

import json
import os
import platform
import re
import subprocess
import textwrap
from collections.abc import Callable
from pathlib import Path

from .charts import chart
from .model import Results, Table
from .report import grid, overview, shortfalls, shortfalls_by_table, table_text
from .verdicts import outcomes

Facts = dict[str, str]

PAGE = Path(__file__).resolve().parents[2] / "docs" / "performance.md"
FIGURES = PAGE.with_suffix("")
BLOCK = re.compile(r"(<!-- generated: ([\w :-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
PACKAGES = """gcc libc6 libjemalloc-dev libmimalloc-dev libgoogle-perftools-dev
    libconcurrentqueue-dev libasio-dev libevent-dev libev-dev libuv1-dev libaprutil1-dev golang-go
    openjdk-*-jdk-headless libnetty-java libhikaricp-java libcommons-pool2-java""".split()


def machine() -> Facts:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "CPU": f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores",
        "memory": f"{memory / 2**30:.0f} GiB",
        "system": platform.freedesktop_os_release()["PRETTY_NAME"],
        "kernel": "Linux " + platform.release().split("-")[0],
    }


def versions() -> str:
    query = ["dpkg-query", "-W", "-f", "${Package} ${Version}\n", *PACKAGES]
    lines = subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines()
    found = (re.match(r"(\S+) (?:\d+:)?([\d.]+)", line) for line in lines)
    return ", ".join(f"{each[1]} {each[2]}" for each in found if each)


def machine_text() -> str:
    facts = grid([["part", "measured on"], *([*fact] for fact in machine().items())])
    return f"{facts}\n\n" + textwrap.fill(f"Packages: {versions()}.", 100, break_on_hyphens=False)


def not_measured(table: Table) -> str:
    return f"**{table.title}** (`{table.name}`): not measured."


def every_table(tables: list[Table], results: Results) -> str:
    texts = [table_text(t, results) if outcomes(t, results) else not_measured(t) for t in tables]
    return "\n\n".join([
        "# Every table of the benchmark",
        "`scripts/bench` writes this page from the samples in [results.json](results.json).",
        machine_text(),
        "## Where a peer wins or a target is missed",
        shortfalls(tables, results),
        "## Tables",
        *texts,
    ]) + "\n"


def save(folder: Path, tables: list[Table], results: Results) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"machine": machine(), "results": results}, indent=1)
    one_line_lists = re.sub(r"\[[^][\"]*]", lambda samples: "".join(samples[0].split()), text)
    (folder / "results.json").write_text(one_line_lists + "\n")
    (folder / "tables.md").write_text(every_table(tables, results))
    for stale in folder.glob("*.svg"):
        stale.unlink()
    for table in tables:
        if table.chart and (rows := outcomes(table, results)):
            (folder / f"{table.name}.svg").write_text(chart(table, rows))


def published() -> Results:
    stored = FIGURES / "results.json"
    old = json.loads(stored.read_text()) if stored.exists() else {"results": {}}
    if old["results"] and old["machine"] != machine():
        raise SystemExit(f"{stored} is from another machine. Run every table, to start afresh.")
    results: Results = old["results"]
    return results


def merged(tables: list[Table], old: Results, fresh: Results) -> Results:
    """The rows that the tables still have, fresh where they can be. Rows are replaced whole, so
    each ratio comes from one interleaved run."""
    both = {t.name: old.get(t.name, {}) | fresh.get(t.name, {}) for t in tables}
    return {t.name: {row.name: row.samples for row in outcomes(t, both)} for t in tables}


def part(name: str, tables: list[Table], results: Results) -> str:
    """One word of a marker: machine, shortfalls, TABLE, TABLE:chart or TABLE:overview."""
    if name == "machine":
        return machine_text()
    if name == "shortfalls":
        return shortfalls_by_table(tables, results)
    name, _, form = name.partition(":")
    table = {each.name: each for each in tables}[name]
    forms: dict[str, Callable[[], str]] = {
        "": lambda: table_text(table, results),
        "chart": lambda: f"![{table.title}]({FIGURES.name}/{name}.svg)",
        "overview": lambda: overview(table, results),
    }
    text = forms[form]
    return text() if outcomes(table, results) else not_measured(table)


def page(tables: list[Table], results: Results) -> str:
    """The page with each block rewritten. A block's marker names the parts that go in it."""

    def fill(block: re.Match[str]) -> str:
        parts = dict.fromkeys(part(name, tables, results) + "\n" for name in block[2].split())
        return "\n".join([block[1], *parts, block[3]])

    return BLOCK.sub(fill, PAGE.read_text())


def update_docs(tables: list[Table], results: Results) -> None:
    save(FIGURES, tables, results)
    PAGE.write_text(page(tables, results))
