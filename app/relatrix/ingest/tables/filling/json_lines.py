"""Filling JSON Lines, whose objects keep their other values as they are: lists, nested objects and all."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence

from relatrix.ingest.tables.filling.blanks import Filling


def is_an_object_a_line(text: str) -> bool:
    try:
        return all(isinstance(json.loads(line), dict) for line in text.split("\n") if line.strip())
    except ValueError:
        return False


def fill_lines(text: str, keys: Sequence[str], fillings: Iterable[Filling]) -> tuple[str, list[Filling]]:
    """Also gives those that it wrote. A list or an object that could not be read is no blank."""
    lines, written = text.split("\n"), []
    by_line: dict[int, list[Filling]] = defaultdict(list)
    for filling in fillings:
        by_line[filling.line].append(filling)
    for number, some in by_line.items():
        record = json.loads(line := lines[number - 1])
        for filling in some:
            holder, key = record, keys[filling.place]
            outer, dot, inner = key.partition(".")
            if dot and key not in record and isinstance(record.get(outer), dict):  # as `properties.age` is read
                holder, key = record[outer], inner
            if not (holder.get(key) and isinstance(holder[key], dict | list)):
                is_integer = type(json.loads(lines[filling.style.line - 1]).get(key)) is int  # as codes may be
                holder[key] = int(filling.text) if is_integer and filling.text.isdecimal() else filling.held
                written.append(filling)
        lines[number - 1] = json.dumps(record, ensure_ascii=line.isascii()) + line[len(line.rstrip()) :]
    return "\n".join(lines), written
