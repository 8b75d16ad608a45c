"""Finding a wide table's header among its first rows."""

import re
from collections.abc import Sequence
from statistics import median_low
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest import escapes
from relatrix.ingest.problems import ambiguous, listed, unreadable
from relatrix.ingest.sources.batches import MOST_COLUMNS, Line, Row, Table, cell_at, filled, why_unusable
from relatrix.ingest.tables import dates, header_rows, headings, numbers
from relatrix.schemas.files import ImportOptions
from relatrix.schemas.names import clean_name
from relatrix.values import units

_FEW_ROWS = 4  # among so few, titles may outnumber the table's own rows
_CELLS_COMPARED = 100


class Header(NamedTuple):
    """A table's headings, with the rows around them."""

    cells: list[str]  # a heading for each column in use; those of several rows are joined
    line: int  # 0 where the names are in no row
    skip: int  # how many rows come before the data
    above: list[Line]  # titles
    below: list[Line]  # the first rows of data
    rows: Sequence[Line] = ()  # the header's own rows, as the file has them
    left_out: Sequence[Line] = ()  # those of them that gave no heading, such as a row of units

    @property
    def exported(self) -> bool:
        """Whether the table is one that Relatrix wrote."""
        return self.cells[:3] == headings.EXPORTED

    def names(self) -> list[str]:
        """One for each column, as options and attributes spell them. A second `note` is `note 2`."""
        if len(self.cells) > MOST_COLUMNS:
            raise unreadable(f"the table has over {MOST_COLUMNS:,} columns. Split it.", self.line)
        try:
            given = [clean_name(cell or f"column {place}") for place, cell in enumerate(self.cells, 1)]
        except ValueError as error:
            raise unreadable(f"a column has no usable name: {error}. Rename it.", self.line) from None
        return _number_repeats(given)

    def column(self, place: int) -> list[str]:
        """The column's first cells that are not empty."""
        texts = (cell_at(cells, place) for _, cells in self.below)
        return [text for text in texts if text]


def _number_repeats(names: list[str]) -> list[str]:
    taken = set(names)
    last_numbers: dict[str, int] = {}
    distinct = []
    for name in names:
        if name not in last_numbers:
            last_numbers[name] = 1
            distinct.append(name)
            continue
        number = last_numbers[name] + 1
        while f"{name} {number}" in taken:
            number += 1
        last_numbers[name] = number
        distinct.append(f"{name} {number}")
    return distinct


def find_header(table: Table, options: ImportOptions) -> Header | None:
    """The table's headings, with the rows above and below them. None where there is no table."""
    if table.keys is not None:
        return Header([key.strip() for key in table.keys], 0, 0, [], table.sample) if table.keys else None
    widest = max((len(filled(cells)) for _, cells in table.sample), default=0)
    sample = [line for line in table.sample if not is_remark(line.cells, options, widest)]
    if not sample:
        return None
    rows = [cells for _, cells in sample]
    width, usually_filled = _usual_shape(rows)
    index = _first_table_row(rows, width, usually_filled)
    if options.header is False:
        width = max(filled(row)[-1] + 1 for row in rows)
        return Header([""] * width, 0, table.sample.index(sample[index]), sample[:index], sample[index:])
    if index + 2 < len(rows) and _heads_groups(rows[index], rows[index + 1]):
        index += 1
    names = _names_in_row(rows[index], rows[index + 1 :], width, table.delimiter)
    if names[:3] == headings.EXPORTED:
        if table.delimiter in (",", "\t"):
            names = [re.sub(escapes.GUARDED, r"\1", name) for name in names]
        skip = table.sample.index(sample[index]) + 1
        return Header(names, sample[index].number, skip, sample[:index], sample[index + 1 :], [sample[index]])
    return _with_further_rows(names, index, sample, table)


def _usual_shape(rows: list[Row]) -> tuple[int, int]:
    """How far a row of the table usually reaches, and how many of its cells are filled."""
    typical = rows[-1:] if len(rows) <= _FEW_ROWS else rows
    places = [filled(row) for row in typical]
    return median_low(row[-1] + 1 for row in places), median_low(map(len, places))


def _first_table_row(rows: list[Row], width: int, usually_filled: int) -> int:
    """The index of the first row that is no title: it reaches across the table, and is over half full."""
    if rows[0][:3] == headings.EXPORTED:
        return 0
    if rows[0][0] == "TOA5" and len(rows) > 1:  # Campbell's data loggers describe themselves in a full row
        return 1
    for index, row in enumerate(rows):
        places = set(filled(row))
        if index and not row[0].strip() and len(filled(rows[index - 1])) > 1 and _has_no_values(row):
            places.update(filled(rows[index - 1]))  # the second row of a header
        if max(places) + 1 >= width and 2 * len(places) > usually_filled:
            break
    else:
        return 0
    if index == 0 or _has_no_values(rows[index]):
        return index
    # A header that leaves its last columns unnamed, or is short by one as R writes it, must not be taken for a title.
    upper = rows[index - 1]
    size = len(filled(upper))
    is_short_header = size >= 3 and (size >= width - 1 or (2 * size > usually_filled and _has_no_values(upper)))
    return index - 1 if is_short_header else index


def _names_in_row(row: Row, below: list[Row], width: int, delimiter: str | None) -> list[str]:
    """The row's cells, with an empty one for each further column that the rows below use."""
    names = [cell.strip() for cell in row[: filled(row)[-1] + 1]]
    if delimiter and len(row) == len(names) and _is_r_table(names, below):
        return ["", *names]
    if len(row) >= width or not delimiter:
        return names + [""] * (width - len(names))
    return names


def _with_further_rows(names: list[str], index: int, sample: list[Line], table: Table) -> Header:
    """The header whose main row, at `index`, has these names, with any rows around it that belong to it."""
    first = index
    while first > max(0, index - header_rows.MOST_ROWS) and header_rows.needs_groups(names, sample[first - 1].cells):
        first -= 1
        upper = sample[first].cells
        width = max(len(names), filled(upper)[-1] + 1)
        names = header_rows.join(upper, names)[:width]

    end = index + 1 + header_rows.count_further_rows(names, [cells for _, cells in sample[index + 1 :]])
    left_out = []
    for line in sample[index + 1 : end]:
        fills_blanks = any(not cell_at(names, place) for place in filled(line.cells))
        names_index = filled(line.cells) == [0] and line != sample[index + 1]  # as pandas does under several levels
        if names_index:
            names = [line.cells[0].strip(), *names[1:]]
        elif header_rows.repeated(names) or fills_blanks:
            width = max(len(names), filled(line.cells)[-1] + 1)
            names = header_rows.join(names, line.cells)[:width]
        else:
            left_out.append(line)
    skip = table.sample.index(sample[end - 1]) + 1
    return Header(names, sample[index].number, skip, sample[:first], sample[end:], sample[first:end], left_out)


def _is_r_table(names: list[str], rows: list[Row]) -> bool:
    """Whether R's write.table wrote this. It numbers the rows, and gives that column not even an empty heading."""
    numbered = all(len(row) == len(names) + 1 and row[0] == str(number) for number, row in enumerate(rows, 1))
    return numbered and len(rows) > 2 and not headings.is_some_id(names[0])


def is_remark(row: Row, options: ImportOptions, width: int) -> bool:
    """Whether the row is a comment. Unless the options say, it must be short: `#ff0000` and `# 12` are values."""
    if options.comment and row[0].startswith(options.comment):
        return True
    if options.comments is False or not row[0].startswith("#"):
        return False
    is_prose = row[0].startswith(("# ", "##")) and 2 * len(filled(row)) <= width
    return bool(options.comments) or is_prose or len(filled(row)) == 1 < width


def _heads_groups(upper: Row, lower: Row) -> bool:
    """Whether `upper` only groups the complete names in `lower`, as `Bill, Bill, Body` does `length, depth, mass`."""
    groups = {cell.strip() for cell in upper} - {""}
    names = {cell.strip() for cell in lower} - {""}
    unnamed_first = 0 if upper[0].strip() else 1
    has_fewer = len(groups) + unnamed_first < len(names) and len(groups) <= 0.7 * len(names)
    return has_fewer and len(names) == len(filled(lower)) and _has_no_values(lower)


def _has_no_values(row: Row) -> bool:
    return not any(_value_kinds([cell.strip() for cell in row]))


def _value_kinds(texts: list[str]) -> list[Literal["number", "date"] | None]:
    """Whether each text is a number or a date.

    None for one that is neither, or that may as well be a heading, as `2023 Units`, `3M` and `24h` may.
    """
    cells = pa.array(texts, pa.string())
    parsed = numbers.parse(cells)
    written_units = pc.if_else(parsed.is_number, parsed.units, None).to_pylist()
    plain_units = {unit for unit in set(written_units) if unit is not None and _is_unit_of_values(unit)}
    are_dates = pc.coalesce(*dates.read(cells)).is_valid().to_pylist()
    kinds: list[Literal["number", "date"] | None] = []
    for unit, is_date in zip(written_units, are_dates, strict=True):
        if is_date:
            kinds.append("date")
        else:
            kinds.append("number" if unit in plain_units else None)
    return kinds


def _is_unit_of_values(written: str) -> bool:
    unit = units.parse(written)
    return unit.is_known and unit.quantity not in ("time", "months") and written not in units.DOUBTFUL_MULTIPLIERS


def looks_like_data(header: Header) -> bool:
    """Whether the row has values like those below it, or comes again in its columns."""
    if not header.line or header.exported or len(header.rows) > 1:
        return False
    if any(map(why_unusable, header.cells)) or _has_values_of_a_row(header):
        return True
    width = len(header.cells)
    rows = [cells for _, cells in header.below if [cell.strip() for cell in cells[:width]] != header.cells]
    recurring = {
        place for row in rows for place, cell in enumerate(row[:width]) if cell and cell == header.cells[place]
    }
    # A survey's tick box gives a column that holds its own heading or nothing.
    tick_boxes = {place for place in recurring if {cell_at(row, place) for row in rows} == {header.cells[place], ""}}
    return 3 * len(recurring - tick_boxes) > width


def _has_values_of_a_row(header: Header) -> bool:
    """Whether the headings are numbers or dates, as in a record. Years, or dates over numbers, do not count."""
    kinds = _value_kinds(header.cells)
    places = [place for place, kind in enumerate(kinds) if kind]
    if len(places) < 2 or places[0] == 0:
        return bool(places)
    if all(header_rows.YEAR.fullmatch(header.cells[place]) for place in places):
        return False
    first_values = [cell_at(cells, place) for _, cells in header.below[:1] for place in places]
    kinds_below = set(_value_kinds(first_values)) - {None}
    return not (all(kinds[place] == "date" for place in places) and kinds_below == {"number"})


def is_plain_header(header: Header) -> bool:
    """Whether something shows that the row names the columns: a known name, or values that are unlike it."""
    if looks_like_data(header):
        return False
    if (not header.line and any(header.cells)) or has_id_column(header) or headings.label_columns(header.cells, ""):
        return True
    for place, name in enumerate(header.cells):
        below = header.column(place)[:_CELLS_COMPARED]
        if name and len(below) > 1:
            are_values = 2 * sum(kind is not None for kind in _value_kinds(below)) > len(below)
            if are_values or 4 * len(set(below)) <= len(below):
                return True
    return False


def holds_table(header: Header) -> bool:
    """False for a sheet of notes, and for one of labelled figures, where each row is a caption and its value."""
    if len(header.cells) < 2 or not header.below:
        return False
    first_row = [cell for cell in header.cells if cell]
    if not header.line or len(first_row) != 2 or any(len(filled(cells)) > 2 for _, cells in header.below):
        return True
    caption_kind, figure_kind = _value_kinds(first_row)
    is_figure = bool(figure_kind or why_unusable(first_row[1])) and not header_rows.YEAR.fullmatch(first_row[1])
    return caption_kind is not None or not is_figure


def has_id_column(header: Header) -> bool:
    """Whether some heading plainly names the rows' own id."""
    return any(headings.is_own_id(name) or headings.parse(name).role == "key" for name in header.cells)


def require_header(header: Header, options: ImportOptions) -> None:
    """Refuses a table whose first row may be data, unless the options say which it is."""
    if options.header is None and looks_like_data(header):
        remedy = "Pass header=true, header=false, or skip_lines=N if the header is further down"
        raise ambiguous(f"{listed(header.cells)} may be a header or a row. {remedy}.", header.line)
