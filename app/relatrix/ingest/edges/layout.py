"""Finding, from a table's first rows, where its facts start and which columns hold them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector
from relatrix.ingest.edges import doubts
from relatrix.ingest.edges.columns import ColumnChooser, Columns, stated_columns, stated_truth
from relatrix.ingest.problems import ambiguous, bad_option, listed, unreadable
from relatrix.ingest.sources.batches import Line, Row, Table, cell_at, filled, row_fault
from relatrix.schemas.files import ImportOptions

_MOST_FULL_TITLE_ROWS = 2  # more rows as wide as a fact are no title
_REMEDY_BY_WIDTH = {
    1: "A fact needs three. Check `format`, or pass `delimiter`",
    2: "Pass relation=NAME to say how the two are related",
    3: "With `relation` given, pass columns=S,O to say which two to use, or leave `relation` out",
}
_REMEDY_FOR_WIDER = "Pass columns=S,R,O by name or by number from 1, and holds=COLUMN if one says true or false"


class Layout(NamedTuple):
    """Where the facts of a table are: in which columns, and from which row on."""

    columns: Columns
    header: Row  # empty where there is none
    width: int
    start: int = 0  # how many rows come before the data


def find_layout(table: Table, collector: Collector) -> Layout:
    """The layout that the table's first rows and the options give.

    Raises a Refusal, which names the option that settles it, if the table can be read in several ways.
    """
    sample = table.sample
    if table.keys is not None:
        header = Line(sample[0].number if sample else 0, table.keys)
        return _layout_under_header([header, *sample], 0, collector, table.ends)._replace(start=0)
    if not sample:
        raise unreadable("the table has no rows.")
    header_index = None if collector.options.header is False else headers.find_header(sample, collector.options)
    if header_index is None:
        return _layout_without_known_header(sample, collector)
    layout = _layout_under_header(sample, header_index, collector)
    _check_rows_above_header(sample, header_index, layout.columns.used, collector)
    return layout


def is_comment(row: Row, options: ImportOptions) -> bool:
    """Whether the row is a comment. Unless `comments` says, one such as (#metoo, is, a hashtag) is a fact."""
    if options.comments is False or not row[0].startswith("#"):
        return False
    cells_of_a_fact = 2 if options.relation else 3
    return bool(options.comments) or headers.is_remark(row) or len(filled(row)) < cells_of_a_fact


def note_comment(line: int, collector: Collector) -> None:
    """Warns that a line was left out as a comment."""
    collector.count("comments", f"Line {line} was left out as a comment. If such lines are facts, pass comments=false.")


def _cells_at(row: Row, columns: list[int]) -> Row:
    return [cell_at(row, column) for column in columns]


def _layout_under_header(sample: list[Line], index: int, collector: Collector, ends: Sequence[str] = ()) -> Layout:
    header = sample[index]
    rows = [row for _, row in sample[index + 1 :] if row != header.cells and not headers.is_remark(row)]
    columns = ColumnChooser(header, rows, ends).choose(collector)
    width = max([*filled(header.cells), *columns.used]) + 1
    return Layout(columns, header.cells, width, start=index + 1)


def _check_rows_above_header(sample: list[Line], index: int, used: list[int], collector: Collector) -> None:
    """Those rows are left out, so none of them may be a fact."""
    full = [line for line in sample[:index] if not line.cells[0].startswith("#") and all(_cells_at(line.cells, used))]
    if not full:
        return
    names_above = {name for _, row in full for name in _cells_at(row, used)}
    names_below = {name for _, row in sample[index + 1 :] for name in _cells_at(row, used)}
    if len(full) > _MOST_FULL_TITLE_ROWS or names_above & names_below:
        line = sample[index].number
        remedy = f"Pass skip_lines={line - 1} to leave those out, or header=false to read every row as a fact."
        raise ambiguous(f"this row looks like a header, but the rows above it look like facts. {remedy}", line)
    collector.warn("title_rows", f"Line {full[0].number}, above the header, was left out: {listed(full[0].cells)}.")


def _layout_without_known_header(sample: list[Line], collector: Collector) -> Layout:
    options = collector.options
    data = [line for line in sample if not is_comment(line.cells, options)] or sample
    usual_size = _usual_size(data)
    start = sample.index(_find_first_row(data, usual_size, options))
    for number, row in sample[:start]:
        if not is_comment(row, options):
            collector.warn("title_rows", f"Line {number} was left out as a title: {listed(row[:1])}.")
        elif len(filled(row)) == usual_size and not options.comments:
            note_comment(number, collector)
    if not options.columns and options.header is not False:
        doubts.check_matrix(sample[start:])
    if options.header:
        return _layout_under_header(sample, start, collector)

    regular = [line for line in data if len(filled(line.cells)) == usual_size]
    usual_places = Counter(tuple(filled(row)) for _, row in regular).most_common(1)[0][0]
    columns = _choose_by_position(regular, usual_places, options)
    width = max(usual_places[-1], *columns.used) + 1
    if options.columns:  # then other columns may be filled in some rows only
        usual_length = Counter(len(row) for _, row in data).most_common(1)[0][0]
        width = max(width, usual_length)
    # A header with gaps, or one below rows that turn out to be bad, is a header still.
    complete = [line for line in data if all(_cells_at(line.cells, columns.used))]
    statements = [_cells_at(row, columns.used) for _, row in complete]
    if statements and options.header is None and doubts.is_header(complete[0], statements, collector):
        return Layout(columns, complete[0].cells, width, start=sample.index(complete[0]) + 1)
    if statements and not options.columns and columns.relation is not None:
        doubts.check_order(statements, columns.used, collector)
    return Layout(columns, [], width, start)


def _usual_size(data: list[Line]) -> int:
    """The commonest number of filled cells in a row, other than 1 if possible. Ties go to 3, and then to the larger."""
    counts = Counter(len(filled(row)) for _, row in data)
    return max(counts, key=lambda size: (size > 1, counts[size], size == 3, size))


def _find_first_row(data: list[Line], usual_size: int, options: ImportOptions) -> Line:
    """The first row that is too wide for a title, or that could not be parsed."""
    fewest_cells = usual_size // 2 + 1 if options.header else min(2, usual_size)
    first = next(line for line in data if len(filled(line.cells)) >= fewest_cells or line.cells[0].startswith("\0"))
    if first is data[-1] and not options.header:  # one wide row at the end may be prose, so nothing is a title
        return data[0]
    return first


def _choose_by_position(regular: list[Line], places: tuple[int, ...], options: ImportOptions) -> Columns:
    """For a table with no header. `places` are the columns that its `regular` rows fill."""
    line, first = regular[0]
    if fault := row_fault(first):
        raise unreadable(f"{fault}.", line, "bad_row")
    blank_header = [""] * max(len(row) for _, row in regular)
    if wanted := headers.wanted_columns(options):
        if any(headers.column_number(name) is None for name in wanted):
            cause = f"No header has all of the columns {listed(wanted)}. Line {line} has {listed(first)}."
            raise bad_option(f"{cause} In `columns`, give names from the header or numbers from 1.")
        return stated_columns(blank_header, options)
    truth = stated_truth(blank_header, options)
    places = tuple(column for column in places if column != truth)
    is_weighted = len(places) == 3 and doubts.all_numbers({cell_at(row, places[2]) for _, row in regular})
    if options.relation and (len(places) == 2 or is_weighted):
        return Columns(places[0], None, places[1], truth)
    if len(places) == 3 and not options.relation:
        return Columns(places[0], places[1], places[2], truth)
    remedy = _REMEDY_BY_WIDTH.get(len(places), _REMEDY_FOR_WIDER)
    count = "one column" if len(places) == 1 else f"{len(places)} columns"
    raise ambiguous(f"the table has {count} and no known header: {listed(first)}. {remedy}.", line)
