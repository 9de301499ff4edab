"""Prints a results file, and draws its plot: `python -m benchmarks.report [FILE]`.

For benchmarks/results/latest.json it also rewrites the figures in docs/performance.md.
"""

import re
import sys
from pathlib import Path

from rich.console import Console
from rich.markdown import Markdown

from benchmarks import plot, tables
from benchmarks.results import LATEST, load
from tests.harness.process import CHECKOUT

MANUAL = CHECKOUT / "docs/performance.md"
_BLOCK = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)
_OF_ALL = (tables.targets, tables.peer_wins, tables.runs)
_OF_SECTION = {
    "headline": (tables.headline, tables.parts, tables.cold),
    "latency": (tables.latency, tables.sizing),
    "formats": (tables.formats,),
    "commands": (tables.commands,),
    "profile": (tables.profile,),
    "shapes": (tables.shapes,),
    "memory": (tables.memory,),
    "sweep": (tables.sweep,),
}


def blocks(results):
    """The Markdown of each block that the results can fill."""
    found = {}
    for name, makers in _OF_SECTION.items():
        if "ran" in (section := results["sections"].get(name, {})):
            found |= {make.__name__: make(section) for make in makers}
    return found | {make.__name__: make(results) for make in _OF_ALL}


def filled(manual, found):
    def block(match):
        return f"<!-- {match[1]} -->\n\n{found.get(match[1], 'Not measured.')}\n\n<!-- end -->"

    return _BLOCK.sub(block, manual)


def publish(path):
    results = load(path)
    found = blocks(results)
    text = "\n\n".join(f"**{name}**\n\n{block}" for name, block in found.items())
    Console(width=None if sys.stdout.isatty() else 130).print(Markdown(text))
    if contenders := results["sections"].get("headline", {}).get("contenders"):
        plot.save(contenders, path.with_suffix(".svg"))
    if path.resolve() == LATEST.resolve():
        MANUAL.write_text(filled(MANUAL.read_text(), found))


if __name__ == "__main__":
    source = Path(sys.argv[1]) if sys.argv[1:] else LATEST
    if not source.is_file():
        sys.exit(f"{source} does not exist")
    publish(source)
