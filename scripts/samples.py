#!/usr/bin/env python3
"""Compiles the C and C++ samples in README.md and docs/.

    samples.py check LIBRARY   compile every sample, and link the whole programs with LIBRARY
    samples.py first           print the README's first sample

A sample with a main() must be complete. Any other is compiled at file scope, after a prelude.
Two comments may stand just above a sample:

    <!-- continues -->         compile it after the page's previous sample
    <!-- c                     (or cpp) declarations that it needs and the reader does not
    void send_ping(int fd);
    -->
"""

import os
import re
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parent.parent
HEADERS = ["lanewheel/lanewheel", "errno", "poll", "stdio", "stdlib", "string", "unistd"]
PRELUDES = {
    "c": "".join(f"#include <{header}.h>\n" for header in HEADERS),
    "cpp": "#include <lanewheel/lanewheel.hpp>\nusing namespace std::chrono_literals;\n",
}
COMPILERS = {
    "c": [os.environ.get("CC", "cc"), "-std=c11", "-D_GNU_SOURCE", "-x", "c"],
    "cpp": [os.environ.get("CXX", "c++"), "-std=c++17", "-x", "c++"],
}
FLAGS = ["-Wall", "-Wextra", "-Werror", "-Wno-unused", "-Wno-unused-parameter",
         f"-I{ROOT / 'include'}"]
SAMPLE = re.compile(
    r"(?P<continues><!-- continues -->\s*)?"
    r"(?:<!-- c(?:pp)?\n(?P<hidden>(?:(?!-->).)*)-->\s*)?"
    r"^ *```(?P<language>c|cpp)\n(?P<code>.*?)^ *```$",
    re.DOTALL | re.MULTILINE,
)


@dataclass
class Sample:
    language: str
    code: str  # as the reader sees it
    source: str  # as the compiler does


def samples_in(page: Path) -> Iterator[Sample]:
    text = page.read_text(encoding="utf-8")
    source = ""
    for match in SAMPLE.finditer(text):
        code = textwrap.dedent(match["code"])
        line = text.count("\n", 0, match.start("code")) + 1
        if not match["continues"]:
            source = "" if is_program(code) else PRELUDES[match["language"]]
        source += f'{match["hidden"] or ""}#line {line} "{page.relative_to(ROOT)}"\n{code}'
        yield Sample(match["language"], code, source)


def is_program(code: str) -> bool:
    return "int main(" in code


def compiles(sample: Sample, library: str) -> bool:
    finish = ["-x", "none", library, "-lm"] if is_program(sample.code) else ["-c"]
    with tempfile.TemporaryDirectory() as folder:
        command = [*COMPILERS[sample.language], *FLAGS, "-", *finish, "-o", f"{folder}/a"]
        return subprocess.run(command, input=sample.source, text=True, cwd=ROOT).returncode == 0


def check(library: str) -> None:
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    results = [compiles(sample, library) for page in pages for sample in samples_in(page)]
    print(f"samples: {results.count(True)} passed, {results.count(False)} failed")
    sys.exit(0 if results and all(results) else 1)


def main() -> None:
    match sys.argv[1:]:
        case ["check", library]:
            check(os.path.abspath(library))
        case ["first"]:
            print(next(samples_in(ROOT / "README.md")).code, end="")
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
