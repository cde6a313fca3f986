"""Writes results to files: JSON and charts, and the generated parts of docs/performance.md."""

import json
import os
import platform
import re
import subprocess
import textwrap
from pathlib import Path

from .charts import chart
from .model import Results, Table
from .report import grid, shortfalls, table_text
from .verdicts import outcomes

Facts = dict[str, str]

PAGE = Path(__file__).resolve().parents[2] / "docs" / "performance.md"
FIGURES = PAGE.with_suffix("")
BLOCK = re.compile(r"(<!-- generated: ([\w -]+) -->\n).*?(<!-- end -->)", re.DOTALL)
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


def save(folder: Path, tables: list[Table], results: Results) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"machine": machine(), "results": results}, indent=1)
    one_line_lists = re.sub(r"\[[^][\"]*]", lambda samples: "".join(samples[0].split()), text)
    (folder / "results.json").write_text(one_line_lists + "\n")
    for table in tables:
        if table.chart and (rows := outcomes(table, results)):
            (folder / f"{table.name}.svg").write_text(chart(table, rows))


def merged(tables: list[Table], fresh: Results) -> Results:
    """The published rows, with fresh ones in their place. Rows are replaced whole, so each ratio
    comes from one interleaved run."""
    stored = FIGURES / "results.json"
    old = json.loads(stored.read_text()) if stored.exists() else {"results": {}}
    if old["results"] and old["machine"] != machine():
        raise SystemExit(f"{stored} is from another machine. Remove it to start afresh.")
    return {t.name: old["results"].get(t.name, {}) | fresh.get(t.name, {}) for t in tables}


def section(table: Table, results: Results) -> str:
    if not outcomes(table, results):
        return f"**{table.title}** (`{table.name}`): not measured."
    picture = f"![{table.title}]({FIGURES.name}/{table.name}.svg)\n\n" if table.chart else ""
    return picture + table_text(table, results)


def update_docs(tables: list[Table], results: Results) -> None:
    """Rewrites each block of the page. Its marker names the parts that go in it."""
    facts = grid([["part", "measured on"], *([*fact] for fact in machine().items())])
    packages = textwrap.fill(f"Packages: {versions()}.", 100, break_on_hyphens=False)
    parts = {table.name: section(table, results) for table in tables} | {
        "machine": f"{facts}\n\n{packages}",
        "shortfalls": shortfalls(tables, results),
    }

    def fill(block: re.Match[str]) -> str:
        named = [parts.pop(name) + "\n" for name in block[2].split()]
        return "\n".join([block[1], *named, block[3]])

    page = BLOCK.sub(fill, PAGE.read_text())
    if parts:
        raise SystemExit(f"{PAGE} has no marker for: {' '.join(parts)}")
    save(FIGURES, tables, results)
    PAGE.write_text(page)
