"""Checks that the modules of src/ form no cycle, and that each declares what it defines.

A module is a .c file with its header, or a header alone. Each function that a .c file exports must
be declared in its own header or in a public one. A call into another module therefore shows as an
include or as a public name, and both count as a dependency.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
INCLUDE = re.compile(r'^\s*#\s*include\s*"(.+)\.h"', re.MULTILINE)
ATTRIBUTE = re.compile(r"__attribute__\(\(.*?\)\)+")
# clang-format puts a function's opening brace, and nothing else, alone at the start of a line.
DEFINITION = re.compile(r"^(\w[^;{}#]*)\n\{$", re.MULTILINE)
FUNCTION_NAME = re.compile(r"(\w+)\)?\((?!\w+\)\()")
INTERNAL = re.compile(r"\b(static|FAST_PATH)\b")


def code_of(path: Path) -> str:
    return COMMENT.sub("", path.read_text()) if path.exists() else ""


def words_in(code: str) -> set[str]:
    return set(re.findall(r"\w+", code))


def exports_of(code: str) -> set[str]:
    heads = DEFINITION.findall(ATTRIBUTE.sub("", code))
    names = (FUNCTION_NAME.search(head) for head in heads if not INTERNAL.search(head))
    return {name[1] for name in names if name}


def faults(root: Path, exempt: tuple[str, ...]) -> Iterator[str]:
    src = root / "src"
    modules = sorted({str(path.relative_to(src).with_suffix("")) for path in src.rglob("*.[ch]")})
    modules = [module for module in modules if not module.startswith(exempt)]
    headers = {module: code_of(src / f"{module}.h") for module in modules}
    sources = {module: code_of(src / f"{module}.c") for module in modules}
    public = words_in("".join(code_of(path) for path in (root / "include").rglob("*.h")))

    owners = {}
    for module in modules:
        for name in sorted(exports_of(sources[module])):
            if name.startswith("lnw_") and name in public:
                owners[name] = module
            elif name not in words_in(headers[module]):
                yield f"src/{module}.c defines {name}(), which src/{module}.h does not declare"

    uses = {}
    for module in modules:
        code = headers[module] + sources[module]
        called = {owners[name] for name in words_in(code) if name in owners}
        uses[module] = (set(INCLUDE.findall(code)) | called) - {module}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        yield "These modules form a cycle: " + " uses ".join(reversed(error.args[1]))


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent, tuple(sys.argv[1:]))) or 0)
