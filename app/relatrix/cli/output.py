"""Printing. Users' text is shown whole, and never as markup or as commands to the terminal."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from relatrix.schemas.common import Notice
from relatrix.schemas.facts import Cited

# Control characters, line breaks, and the marks that reorder what follows them.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_PIPE_WIDTH = 1_000_000  # in a pipe, each row stays on one line
_COLUMN_WIDTH = 6  # Rich hides a column that it has squeezed to nothing
_BAR_WIDTH = 10
MISSING = "-"


def text(value: object, style: str = "") -> Text:
    return Text(_UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(value)), style)


def say(message: object, style: str = "") -> None:
    Console().print(text(message, style), soft_wrap=True)


def tell(message: object, style: str = "") -> None:
    """To standard error, which leaves standard output to the result."""
    Console(stderr=True).print(text(message, style), soft_wrap=True)


def warn(warnings: Iterable[Notice]) -> None:
    for detail in dict.fromkeys(warning.detail for warning in warnings):
        tell(f"Warning: {detail}", "yellow")


def print_json(value: object) -> None:
    print(json.dumps(to_jsonable_python(value), indent=2))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, show_headings: bool = True) -> None:
    columns = (Column(heading, overflow="fold") for heading in headings)
    grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=show_headings)
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else text(plain(cell)) for cell in row))
    console = Console()
    console.width = max(console.width, _COLUMN_WIDTH * len(headings)) if console.is_terminal else _PIPE_WIDTH
    console.print(grid)


def record(values: Mapping[str, Any]) -> None:
    """Names and values, one a line."""
    table(("", ""), _flatten(values, ""), show_headings=False)


def _flatten(values: Mapping[str, Any], prefix: str) -> Iterable[tuple[str, object]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def plain(value: object) -> str:
    match value:
        case None:
            return MISSING
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.3g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
        case datetime():
            return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
        case list():
            return json.dumps(value, ensure_ascii=False)
        case _:
            return str(value)


def probability(share: float | None) -> Text:
    if share is None:
        return Text(MISSING)
    console = Console()
    bar = "█" * round(share * _BAR_WIDTH) if console.is_terminal and console.encoding.startswith("utf") else ""
    return Text.assemble(f"{share:.3f} ", (bar, "cyan"))


def named(name: str, label: str | None) -> str:
    return name if label in (None, name) else f"{label} [{name}]"


def sentence(fact: Cited) -> str:
    return f"({named(fact.subject, fact.subject_label)}, {fact.relation}, {named(fact.object, fact.object_label)})"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Sequence[object], headings: Sequence[str], rows: Iterable[Sequence[object]], as_json: bool) -> None:
    if as_json:
        print_json({"items": items})
    elif items:
        table(headings, rows)
    else:
        say("There are none.")


def done(message: str, value: object, as_json: bool) -> None:
    if as_json:
        print_json(value)
    else:
        say(message)


def wrote(file: Path, size: int, as_json: bool) -> None:
    done(f"Wrote {count(size, 'byte')} to {file}.", {"file": str(file), "bytes": size}, as_json)


class EscapingTerminal(io.BytesIO):
    """Stands for standard output when a file of facts would go straight to a terminal."""

    def __init__(self) -> None:
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")("replace"), True)

    def write(self, piece: Any) -> int:
        # The file's own layout is kept: line ends and tabs.
        parts = re.split(r"([\n\t])", self._decoder.decode(piece))
        print("".join(part if at % 2 else text(part).plain for at, part in enumerate(parts)), end="")
        return len(piece)
