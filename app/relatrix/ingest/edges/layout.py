"""Finding, from a table's first rows, where its facts start and which columns hold them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector
from relatrix.ingest.edges import doubts
from relatrix.ingest.edges.columns import Columns, Headed, stated_columns, stated_truth
from relatrix.ingest.problems import ambiguous, bad_option, listed, unreadable
from relatrix.ingest.sources.batches import Line, Row, Table, cell_at, filled, row_fault
from relatrix.schemas.files import ImportOptions


class Layout(NamedTuple):
    columns: Columns
    header: Row  # empty where there is none
    width: int
    start: int = 0  # how many rows come before the data


def find_layout(table: Table, collector: Collector) -> Layout:
    sample, options = table.sample, collector.options
    if table.keys is not None:
        keys = Line(sample[0].number if sample else 0, table.keys)
        return _under_header([keys, *sample], 0, collector, table.ends)._replace(start=0)
    if not sample:
        raise unreadable("the table has no rows.")
    index = None if options.header is False else headers.find_header(sample, options)
    if index is None:
        return _without_known_header(sample, collector)
    layout = _under_header(sample, index, collector)
    # Rows above the header are left out, so none of them may be a fact.
    used, line = layout.columns.used, sample[index].number
    if full := [one for one in sample[:index] if one.cells[0][:1] != "#" and all(_names(one.cells, used))]:
        below = {name for _, row in sample[index + 1 :] for name in _names(row, used)}
        if len(full) > 2 or any(below.intersection(_names(row, used)) for _, row in full):
            remedy = f"Pass skip_lines={line - 1} to leave those out, or header=false to read every row as a fact."
            raise ambiguous(f"this row looks like a header, but the rows above it look like facts. {remedy}", line)
        collector.warn("title_rows", f"Line {full[0].number}, above the header, was left out: {listed(full[0].cells)}.")
    return layout


def is_comment(row: Row, options: ImportOptions) -> bool:
    """Unless `comments` says, a row such as (#metoo, is, a hashtag) is a fact."""
    if options.comments is False or not row[0].startswith("#"):
        return False
    return bool(options.comments) or headers.is_remark(row) or len(filled(row)) < (2 if options.relation else 3)


def note_comment(line: int, collector: Collector) -> None:
    collector.count("comments", f"Line {line} was left out as a comment. If such lines are facts, pass comments=false.")


def _names(row: Row, columns: list[int]) -> Row:
    return [cell_at(row, column) for column in columns]


def _under_header(sample: list[Line], index: int, collector: Collector, ends: Sequence[str] = ()) -> Layout:
    header = sample[index]
    rows = [row for _, row in sample[index + 1 :] if row != header.cells and not headers.is_remark(row)]
    columns = Headed(header, rows, ends).columns(collector)
    return Layout(columns, header.cells, max([*filled(header.cells), *columns.used]) + 1, index + 1)


def _without_known_header(sample: list[Line], collector: Collector) -> Layout:
    options = collector.options
    data = [line for line in sample if not is_comment(line.cells, options)] or sample
    sizes = Counter(len(filled(row)) for _, row in data)
    usual = max(sizes, key=lambda size: (size > 1, sizes[size], size == 3, size))
    fewest = usual // 2 + 1 if options.header else min(2, usual)
    first = next(line for line in data if len(filled(line.cells)) >= fewest or line.cells[0][:1] == "\0")
    start = sample.index(data[0] if first is data[-1] and not options.header else first)  # one row may be prose
    for number, row in sample[:start]:
        if not is_comment(row, options):
            collector.warn("title_rows", f"Line {number} was left out as a title: {listed(row[:1])}.")
        elif len(filled(row)) == usual and not options.comments:
            note_comment(number, collector)
    if not options.columns and options.header is not False:
        doubts.check_matrix(sample[start:])
    if options.header:
        return _under_header(sample, start, collector)

    regular = [line for line in data if len(filled(line.cells)) == usual]
    places = Counter(tuple(filled(row)) for _, row in regular).most_common(1)[0][0]
    columns = _by_position(regular, places, options)
    width = max(places[-1], *columns.used) + 1
    if options.columns:  # then other columns may be filled in some rows only
        width = max(width, Counter(len(row) for _, row in data).most_common(1)[0][0])
    # A header with gaps, or one below rows that turn out to be bad, is a header still.
    whole = [line for line in data if all(_names(line.cells, columns.used))]
    rows = [_names(row, columns.used) for _, row in whole]
    if rows and options.header is None and doubts.is_header(whole[0], rows, collector):
        return Layout(columns, whole[0].cells, width, sample.index(whole[0]) + 1)
    if rows and not options.columns and columns.relation is not None:
        doubts.check_order(rows, columns.used, collector)
    return Layout(columns, [], width, start)


def _by_position(regular: list[Line], places: tuple[int, ...], options: ImportOptions) -> Columns:
    line, first = regular[0]
    if cause := row_fault(first):
        raise unreadable(f"{cause}.", line, "bad_row")
    numbered = [""] * max(len(row) for _, row in regular)
    if wanted := headers.wanted_columns(options):
        if None in map(headers.column_number, wanted):
            cause = f"No header has all of the columns {listed(wanted)}. Line {line} has {listed(first)}."
            raise bad_option(f"{cause} In `columns`, give names from the header or numbers from 1.")
        return stated_columns(numbered, options)
    truth = stated_truth(numbered, options)
    places = tuple(column for column in places if column != truth)
    weighted = len(places) == 3 and doubts.all_numbers({cell_at(row, places[2]) for _, row in regular})
    if options.relation and (len(places) == 2 or weighted):
        return Columns(places[0], None, places[1], truth)
    if len(places) == 3 and not options.relation:
        return Columns(places[0], places[1], places[2], truth)
    remedy = {
        1: "A fact needs three. Check `format`, or pass `delimiter`",
        2: "Pass relation=NAME to say how the two are related",
        3: "With `relation` given, pass columns=S,O to say which two to use, or leave `relation` out",
    }.get(len(places), "Pass columns=S,R,O by name or by number from 1, and holds=COLUMN if one says true or false")
    count = "one column" if len(places) == 1 else f"{len(places)} columns"
    raise ambiguous(f"the table has {count} and no known header: {listed(first)}. {remedy}.", line)
