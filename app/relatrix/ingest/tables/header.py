"""Finding a wide table's header among its first rows."""

import re
from collections import Counter
from statistics import median_low
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.problems import ambiguous, listed, shown, unreadable
from relatrix.ingest.sources.batches import Line, Table, filled, row_fault, why_unusable
from relatrix.ingest.tables import dates, headings, numbers
from relatrix.schemas.files import ImportOptions
from relatrix.schemas.names import clean_name

MOST_COLUMNS = 2_000
_YEARS = r"^(?:1[89]|2[01])\d\d$"


class Header(NamedTuple):
    cells: list[str]  # trimmed, up to the last column that is in use
    line: int  # 0 where the names are in no row
    skip: int  # how many rows come before the data
    above: list[Line]
    below: list[Line]

    @property
    def exported(self) -> bool:
        return self.cells[:3] == headings.EXPORTED

    def names(self) -> list[str]:
        """One for each column, as options and attributes spell them."""
        if len(self.cells) > MOST_COLUMNS:
            raise unreadable(f"the table has over {MOST_COLUMNS:,} columns. Split it.", self.line)
        try:
            names = [clean_name(cell or f"column {place}") for place, cell in enumerate(self.cells, 1)]
        except ValueError as error:
            raise unreadable(f"a column has no usable name: {error}. Rename it.", self.line) from None
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            remedy = "Rename one, or pass skip_lines=N if the header is further down"
            raise ambiguous(f"two columns are called {shown(twice[0])}. {remedy}.", self.line)
        return names

    def column(self, place: int) -> list[str]:
        """Its first cells that are not empty."""
        texts = (cells[place].strip() for _, cells in self.below if place < len(cells))
        return [text for text in texts if text]


def find_header(table: Table, options: ImportOptions) -> Header | None:
    """None where there is no table."""
    if table.keys is not None:
        return Header([key.strip() for key in table.keys], 0, 0, [], table.sample) if table.keys else None
    widest = max((len(filled(cells)) for _, cells in table.sample), default=0)
    sample = [line for line in table.sample if not is_remark(line.cells, options, widest)]
    if not sample:
        return None
    span = median_low(filled(cells)[-1] + 1 for _, cells in sample)
    usual = median_low(len(filled(cells)) for _, cells in sample)
    if len(sample) <= 4:  # then titles may outnumber rows
        span, usual = filled(sample[-1].cells)[-1] + 1, len(filled(sample[-1].cells))
    index = next(
        (at for at, (_, row) in enumerate(sample) if filled(row)[-1] + 1 >= span and 2 * len(filled(row)) > usual), 0
    )
    # A header that leaves its last columns unnamed, or is short by one as R writes it, must not be taken for a title.
    if index and not _is_wordy(sample[index].cells):
        size = len(filled(upper := sample[index - 1].cells))
        index -= size >= max(span - 1, 3) or (size >= 3 and 2 * size > usual and _is_wordy(upper))
    if sample[0].cells[:3] == headings.EXPORTED:
        index = 0
    if options.header is False:
        width = max(filled(cells)[-1] + 1 for _, cells in sample)
        return Header([""] * width, 0, table.sample.index(sample[index]), sample[:index], sample[index:])
    if index + 2 < len(sample) and _heads_groups(sample[index].cells, sample[index + 1].cells):
        index += 1
    line, cells = sample[index]
    names = [cell.strip() for cell in cells[: filled(cells)[-1] + 1]]
    if table.delimiter and len(cells) == len(names) and _is_r_table(names, [row for _, row in sample[index + 1 :]]):
        names.insert(0, "")
    elif len(cells) >= span or not table.delimiter:
        names += [""] * (span - len(names))
    if names[:3] == headings.EXPORTED and table.delimiter == ",":
        names = [re.sub(headings.GUARDED, r"\1", name) for name in names]
    return Header(names, line, table.sample.index(sample[index]) + 1, sample[:index], sample[index + 1 :])


def _is_r_table(names: list[str], rows: list[list[str]]) -> bool:
    """R's write.table numbers the rows, and gives that column no heading, not even an empty one."""
    numbered = all(len(row) == len(names) + 1 and row[0] == str(number) for number, row in enumerate(rows, 1))
    return numbered and len(rows) > 2 and not headings.is_some_id(names[0])


def is_remark(row: list[str], options: ImportOptions, width: int) -> bool:
    """Unless the options say, a row that starts with # is one only if it is short: `#ff0000` and `# 12` are values."""
    if options.comment and row[0].startswith(options.comment):
        return True
    if options.comments is False or not row[0].startswith("#"):
        return False
    prose = row[0].startswith(("# ", "##")) and 2 * len(filled(row)) <= width
    return bool(options.comments) or prose or len(filled(row)) == 1 < width


def _heads_groups(upper: list[str], lower: list[str]) -> bool:
    """As `Bill, Bill, Body` does over `length, depth, mass`, where the cells are merged or the repeats left blank."""
    above, below = ({cell.strip() for cell in row} - {""} for row in (upper, lower))
    grouped = len(above) < len(below) - (not upper[0].strip())
    return grouped and len(below) == len(filled(lower)) and _is_wordy(lower) and len(above) <= 0.7 * len(below)


def _is_wordy(cells: list[str]) -> bool:
    return not any(_are_values([cell.strip() for cell in cells]))


def _are_values(texts: list[str]) -> list[bool]:
    """Which are numbers or dates."""
    cells = pa.array(texts, pa.string())
    parsed = numbers.parse(cells)
    readings = (parsed.with_point, parsed.with_comma, *dates.read(cells))
    return [any(valid) for valid in zip(*(values.is_valid().to_pylist() for values in readings), strict=True)]


def looks_like_data(header: Header) -> bool:
    """Whether the row has numbers or dates, other than years after a first name, or comes again in its columns."""
    if not header.line or header.exported:
        return False
    if row_fault(header.cells) or any(map(why_unusable, header.cells)):
        return True
    values = _are_values(header.cells)
    years = pc.match_substring_regex(pa.array(header.cells), _YEARS).to_pylist()
    if any(value and not year for value, year in zip(values, years, strict=True)) or (sum(years) == 1 or years[0]):
        return True
    rows = [cells for _, cells in header.below if [cell.strip() for cell in cells[: len(header.cells)]] != header.cells]
    again = {
        place for row in rows for place, cell in enumerate(header.cells[: len(row)]) if cell and row[place] == cell
    }
    return 3 * len(again) > len(header.cells)


def is_plain_header(header: Header) -> bool:
    """Whether something shows that the row names the columns: a known name, or values that are unlike it."""
    if looks_like_data(header):
        return False
    if (not header.line and any(header.cells)) or has_id_column(header) or headings.label_columns(header.cells, ""):
        return True
    for place, name in enumerate(header.cells):
        below = header.column(place)[:100]
        if name and len(below) > 1 and (2 * sum(_are_values(below)) > len(below) or 4 * len(set(below)) <= len(below)):
            return True
    return False


def holds_table(header: Header) -> bool:
    """False for a sheet of notes, and for one of labelled figures, where each row is a caption and its value."""
    if len(header.cells) < 2 or not header.below:
        return False
    if not header.line:
        return True
    used = [[cell.strip() for cell in cells if cell.strip()] for _, cells in header.below]
    first = [cell for cell in header.cells if cell]
    is_labelled_figure = (
        len(first) == 2 and not _are_values(first)[0] and (_are_values(first)[1] or why_unusable(first[1]))
    )
    return not (is_labelled_figure and all(len(row) <= 2 for row in used))


def has_id_column(header: Header) -> bool:
    return any(headings.is_own_id(name) or headings.parse(name).role == "key" for name in header.cells)


def require_header(header: Header, options: ImportOptions) -> None:
    if options.header is None and looks_like_data(header):
        remedy = "Pass header=true, header=false, or skip_lines=N if the header is further down"
        raise ambiguous(f"{listed(header.cells)} may be a header or a row. {remedy}.", header.line)
