"""Filling CSV or TSV: every character but those of the blank cells stays as it was."""

import re
from collections import defaultdict
from collections.abc import Iterable

from relatrix.ingest.tables import headings
from relatrix.ingest.tables.filling.blanks import Filling


def fill_text(text: str, delimiter: str, quoted: bool, fillings: Iterable[Filling]) -> str:
    exported = text.startswith(",".join(headings.EXPORTED))
    by_line: dict[int, list[Filling]] = defaultdict(list)
    for filling in fillings:
        by_line[filling.line].append(filling)
    starts = [0, 0, *(found.end() for found in re.finditer(r"\r\n?|\n", text))]
    mark = re.escape(delimiter)
    wrapped = r'(?: *"(?:[^"]|"")*+")?' if quoted else ""
    cell = re.compile(rf"{wrapped}[^{mark}\r\n]*")
    pieces, done = [], 0
    for line in sorted(by_line):
        cells: list[str] = []
        end = starts[line] - 1
        while not cells or text[end : end + 1] == delimiter:
            found = cell.match(text, end + 1)
            assert found is not None  # it may be empty
            cells.append(found[0])
            end = found.end()
        for filling in by_line[line]:
            cells += [""] * (filling.place + 1 - len(cells))
            new = filling.text
            if exported and isinstance(filling.value, str) and re.match(headings.FORMULA, new):
                new = f"'{new}"
            if quoted and (cells[filling.place].lstrip().startswith('"') or re.search(rf'[{mark}"\r\n]', new)):
                new = '"' + new.replace('"', '""') + '"'
            cells[filling.place] = new
        pieces += [text[done : starts[line]], delimiter.join(cells)]
        done = end
    return "".join([*pieces, text[done:]])
