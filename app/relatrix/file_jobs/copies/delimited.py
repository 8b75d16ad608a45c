"""Editing CSV or TSV: every character outside the edited cells stays as it was."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from relatrix.file_jobs.edits import Edit
from relatrix.ingest.escapes import guard_formula
from relatrix.ingest.problems import bad_option, shown
from relatrix.ingest.tables import headings


def edit_delimited(text: str, delimiter: str, edits: Sequence[Edit], *, quotes_wrap_cells: bool) -> str:
    """`edits` are in the order of their lines."""
    line_starts = [0, 0, *(line_end.end() for line_end in re.finditer(r"\r\n?|\n", text))]  # lines count from 1
    padding = " *" if delimiter == " " else ""  # several spaces are one separator
    quoted_part = r'(?: *"(?:[^"]|"")*+")?' if quotes_wrap_cells else ""
    cell_pattern = re.compile(rf"{padding}{quoted_part}[^{re.escape(delimiter)}\r\n]*")
    is_export = text.startswith(delimiter.join(headings.EXPORTED))

    @lru_cache
    def split_row(line: int) -> tuple[str, ...]:
        """Its cells as they stand, with their quotes. A quoted cell may go on over several lines."""
        cells = []
        start = line_starts[line]
        while found := cell_pattern.match(text, start):
            cells.append(found[0])
            if not text.startswith(delimiter, found.end()):
                break
            start = found.end() + 1
        return tuple(cells)

    def write_cell(edit: Edit) -> str:
        new = edit.text or ""
        if is_export and edit.repeats_example:
            new = guard_formula(new)
        needs_quotes = delimiter in new or "\r" in new or "\n" in new
        if not quotes_wrap_cells:
            if needs_quotes:
                raise bad_option(f"{shown(new)} cannot be written without quotes. Write another format.")
            return new
        if not new:
            return '""' if delimiter == " " else ""
        example = "".join(split_row(edit.example_line or edit.line)[edit.place : edit.place + 1])
        if needs_quotes or '"' in new or example.lstrip().startswith('"'):
            return '"' + new.replace('"', '""') + '"'
        return new

    pieces = []
    copied_to = 0
    for line, row_edits in groupby(edits, key=lambda edit: edit.line):
        cells = list(split_row(line))
        pieces.append(text[copied_to : line_starts[line]])
        copied_to = line_starts[line] + len(delimiter.join(cells))
        for edit in row_edits:
            cells += [""] * (edit.place + 1 - len(cells))
            cells[edit.place] = write_cell(edit)
        pieces.append(delimiter.join(cells) or '""')  # an empty line would be no row
    return "".join([*pieces, text[copied_to:]])
