"""Editing JSON Lines: every character outside the edited values stays as it was."""

import json
import re
from collections.abc import Iterator, Sequence

from relatrix.file_jobs.edits import Edit

_DECODER = json.JSONDecoder()
_PUNCTUATION = re.compile(r"[\s,:]*")
_LINE_STARTS = re.compile(r"(?<=\n)|(?<=\r)(?!\n)")


def has_an_object_a_line(text: str) -> bool:
    """Not so for a JSON document, whatever its file's name."""
    first_line = text.lstrip().partition("\n")[0]
    try:
        return isinstance(json.loads(first_line), dict)
    except ValueError:
        return False


def nested_keys(text: str, keys: Sequence[str]) -> set[str]:
    """Those of the keys that hold a list or an object somewhere. Such a value is no cell to be filled or mended."""
    return {key for key in keys if re.search(rf'"{_spellings(key.rpartition(".")[2])}"\s*:\s*[\[{{]', text)}


def _spellings(key: str) -> str:
    escaped_or_not = {re.escape(json.dumps(key, ensure_ascii=escaped)[1:-1]) for escaped in (True, False)}
    return f"(?:{'|'.join(escaped_or_not)})"


def edit_json_lines(text: str, keys: Sequence[str], edits: Sequence[Edit]) -> str:
    """`keys` has each column's key. `outer.inner` may be that of a nested object."""
    old_lines = ["", *_LINE_STARTS.split(text)]  # lines count from 1
    lines = old_lines.copy()
    for edit in edits:
        key = keys[edit.place]
        example_line = old_lines[edit.example_line or edit.line]
        example_span = _locate(example_line, key)[2]
        example = example_line[example_span] if example_span else ""
        lines[edit.line] = _with_value(lines[edit.line], key, _to_json(edit, example))
    return "".join(lines)


def _to_json(edit: Edit, example: str) -> str:
    """`example` is the JSON of the value on the edit's example line."""
    if edit.repeats_example:
        return example
    if not isinstance(edit.value, int | float):
        return json.dumps(edit.text, ensure_ascii="\\u" in example)
    is_integer = edit.value == int(edit.value) and re.fullmatch(r"-?\d+", example)
    return json.dumps(int(edit.value) if is_integer else float(edit.value))


def _with_value(line: str, key: str, value: str) -> str:
    start, own_key, span = _locate(line, key)
    if span:
        return line[: span.start] + value + line[span.stop :]
    spans = [span for _, span in _members(line, start)]
    space = " " if '": ' in line else ""
    member = f"{json.dumps(own_key, ensure_ascii=line.isascii())}:{space}{value}"
    if not spans:
        return line[: start + 1] + member + line[start + 1 :]
    return f"{line[: spans[-1].stop]},{space}{member}{line[spans[-1].stop :]}"


def _locate(line: str, key: str) -> tuple[int, str, slice | None]:
    """Where the object that should hold the key starts, the key within that object, and its value if it has one."""
    start = line.index("{")
    members = dict(_members(line, start))
    outer, _, inner = key.partition(".")
    if key not in members and inner and outer in members and line[members[outer].start] == "{":
        start = members[outer].start
        return start, inner, dict(_members(line, start)).get(inner)
    return start, key, members.get(key)


def _members(line: str, start: int) -> Iterator[tuple[str, slice]]:
    """Each key of the object that starts here, with where its value stands."""
    position = _skip_punctuation(line, start + 1)
    while line[position] != "}":
        key, key_end = _DECODER.raw_decode(line, position)
        value_start = _skip_punctuation(line, key_end)
        value_end = _DECODER.raw_decode(line, value_start)[1]
        yield key, slice(value_start, value_end)
        position = _skip_punctuation(line, value_end)


def _skip_punctuation(line: str, position: int) -> int:
    found = _PUNCTUATION.match(line, position)
    return found.end() if found else position
