"""A benchmark in named sections, whose lines say whether their targets are met."""

import argparse
from collections.abc import Callable, Collection, Mapping
from typing import Any


class Report:
    missed = False

    def say(self, line: str, met: bool | None = None) -> None:
        self.missed |= met is not None and not met
        print(f"  {line}" + ("" if met is None else "  ok" if met else "  MISSED"), flush=True)

    def run(self, sections: Mapping[str, Callable[[Any], None]], chosen: Collection[str]) -> int:
        """The chosen sections, or else all. Gives the exit status."""
        for name, section in sections.items():
            if name in (chosen or sections):
                print(f"\n{name}", flush=True)
                section(self)
        return 1 if self.missed else 0


def parse(parser: argparse.ArgumentParser, sections: Collection[str]) -> argparse.Namespace:
    """The parser's own options, and ``sections``."""
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(sections)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    return arguments
