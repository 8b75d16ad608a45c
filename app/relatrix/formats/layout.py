"""Finding, from a table's first rows, where its header is and which columns hold the facts."""

from collections import Counter
from dataclasses import dataclass
from string import digits

from relatrix.formats import doubts, headers
from relatrix.formats.cells import Line, Row, cell_at, filled, why_unusable
from relatrix.formats.collector import Collector
from relatrix.formats.columns import Columns, by_header, column_number, wanted_columns
from relatrix.formats.problems import ambiguous, bad_option, listed, unreadable
from relatrix.schemas.files import ImportOptions

SAMPLE_ROWS = 1_000
_HEADER_WITHIN = 100
_FULL_TITLES = 2


@dataclass(frozen=True)
class Layout:
    columns: Columns
    header: Row | None
    width: int
    start: int  # how many rows of the sample come before the data


def find_layout(sample: list[Line], collector: Collector) -> Layout:
    """`sample` holds the first rows that are not blank."""
    if not sample:
        raise unreadable("the table has no rows.")
    options = collector.options
    index = None if options.header is False else find_header(sample, options)
    if index is None:
        return _without_known_header(sample, collector)
    layout = under_header(sample[index], sample[index + 1 :], collector, index + 1)
    _check_titles(sample, layout, collector)
    return layout


def under_header(header: Line, body: list[Line], collector: Collector, start: int = 0) -> Layout:
    rows = [line.cells for line in body if line.cells != header.cells and not is_remark(line.cells)]
    columns = by_header(header, rows, collector)
    return Layout(columns, header.cells, max([*filled(header.cells), *columns.used]) + 1, start)


def find_header(sample: list[Line], options: ImportOptions) -> int | None:
    """The index of the row that has the names in `columns`, or else names that we know."""
    wanted = {headers.key(name) for name in wanted_columns(options) if column_number(name) is None}
    found: list[int] = []
    comments = sum(line.cells[0].startswith("#") for line in sample)
    for index, (_, row) in enumerate(sample[: comments + _HEADER_WITHIN]):
        if wanted <= set(map(headers.key, row)) if wanted else _is_known_header(row, sample):
            if not row[0].startswith("#"):
                return index if not found or _only_prose(sample[found[-1] + 1 : index]) else found[-1]
            found.append(index)  # a header that is commented out, or a comment that describes the real one
    return found[-1] if found else None


def _only_prose(lines: list[Line]) -> bool:
    return all(line.cells[0].startswith("#") or len(filled(line.cells)) == 1 for line in lines)


def _is_known_header(row: Row, sample: list[Line]) -> bool:
    if not headers.end_columns(row):
        return False
    if len(row) != 3 or not headers.end_columns(row[::2]):
        return True
    others = [other for _, other in sample if other != row]
    if row[0][-1].isdigit() and any(other[0].rstrip(digits) == row[0][:-1] for other in others):
        return headers.key(row[1]) in ("label", "relation")  # in generated data, (node1, rel, node2) is a fact
    if headers.names_relation(row[1]):
        return True
    # So is (start, opposite of, end), if it follows another fact or its relation comes again.
    first = next((other for _, other in sample if len(filled(other)) == 3 and not is_remark(other)), row)
    return first == row and all(other[1:2] != row[1:2] for other in others)


def is_remark(row: Row) -> bool:
    return row[0].startswith(("# ", "##")) or (row[0].startswith("#") and len(filled(row)) == 1)


def is_comment(row: Row, options: ImportOptions) -> bool:
    """Unless `comments` says, a row such as (#metoo, is, a hashtag) is a fact."""
    if options.comments is False or not row[0].startswith("#"):
        return False
    return bool(options.comments) or is_remark(row) or len(filled(row)) < (2 if options.relation else 3)


def note_comment(line: int, collector: Collector) -> None:
    collector.count("comments", f"Line {line} was left out as a comment. If such lines are facts, pass comments=false.")


def _check_titles(sample: list[Line], layout: Layout, collector: Collector) -> None:
    """Rows above the header are left out, so none of them may be a fact."""
    columns, header = layout.columns, sample[layout.start - 1]
    above = [line for line in sample[: layout.start - 1] if not line.cells[0].startswith("#")]
    full = [line for line in above if all(cell_at(line.cells, column) for column in columns.used)]
    if not full:
        return
    below = {cell_at(row, column) for _, row in sample[layout.start :] for column in columns.used}
    if len(full) > _FULL_TITLES or any(cell_at(row, column) in below for _, row in full for column in columns.used):
        raise ambiguous(
            f"this row looks like a header, but the rows above it look like facts. Pass skip_lines={header.number - 1} "
            "to leave those out, or header=false to read every row as a fact.",
            header.number,
        )
    collector.warn("title_rows", f"Line {full[0].number}, above the header, was left out: {listed(full[0].cells)}.")


def _without_known_header(sample: list[Line], collector: Collector) -> Layout:
    options = collector.options
    data = [line for line in sample if not is_comment(line.cells, options)] or sample
    sizes = Counter(len(filled(line.cells)) for line in data)
    usual = max(sizes, key=lambda size: (size > 1, sizes[size], size == 3, size))
    start = _leave_out_titles(sample, data, usual, collector)
    if options.header:
        return under_header(sample[start], sample[start + 1 :], collector, start + 1)

    regular = [line for line in data if len(filled(line.cells)) == usual]
    places = Counter(tuple(filled(line.cells)) for line in regular).most_common(1)[0][0]
    columns = _by_position(regular, places, collector)
    # A header with gaps, or one below rows that turn out to be bad, is a header still.
    whole = [line for line in data if all(cell_at(line.cells, column) for column in columns.used)]
    rows = [[cell_at(line.cells, column) for column in columns.used] for line in whole]
    if rows and options.header is None:
        _check_first_row(whole[0], rows, collector)
    if rows and not options.columns and columns.relation is not None:
        _check_order(rows, columns, collector)
    width = max(places[-1], *columns.used) + 1
    if options.columns:  # then other columns may be filled in some rows only
        width = max(width, Counter(len(line.cells) for line in data).most_common(1)[0][0])
    return Layout(columns, None, width, start)


def _leave_out_titles(sample: list[Line], data: list[Line], usual: int, collector: Collector) -> int:
    """Where the table starts in the sample. `usual` is how many cells its rows fill."""
    options = collector.options
    fewest = usual // 2 + 1 if options.header else min(2, usual)
    first = next(line for line in data if len(filled(line.cells)) >= fewest or why_unusable(line.cells[0]))
    if first is data[-1] and not options.header:  # one row makes no table, and this may be prose
        first = data[0]
    start = sample.index(first)
    for number, row in sample[:start]:
        if not is_comment(row, options):
            collector.warn("title_rows", f"Line {number} was left out as a title: {listed(row[:1])}.")
        elif len(filled(row)) == usual and not options.comments:
            note_comment(number, collector)
    return start


def _by_position(regular: list[Line], places: tuple[int, ...], collector: Collector) -> Columns:
    options = collector.options
    first = regular[0]
    if cause := why_unusable(first.cells[0]) if len(first.cells) == 1 else None:
        raise unreadable(f"{cause}.", first.number, "bad_row")
    numbered = [""] * max(len(line.cells) for line in regular)
    if options.columns:
        if any(column_number(name) is None for name in wanted_columns(options)):
            raise bad_option(
                f"No header has all of the columns {listed(wanted_columns(options))}. Line {first.number} has "
                f"{listed(first.cells)}. In `columns`, give names from the header or numbers from 1."
            )
        return Columns.chosen(numbered, options)
    truth = Columns.stated_truth(numbered, options)
    places = tuple(column for column in places if column != truth)
    weighted = len(places) == 3 and doubts.all_numbers([cell_at(line.cells, places[2]) for line in regular])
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
    raise ambiguous(f"the table has {count} and no known header: {listed(first.cells)}. {remedy}.", first.number)


def _check_first_row(first: Line, rows: list[Row], collector: Collector) -> None:
    signs = doubts.header_signs(rows[0], rows[1:])
    if signs >= doubts.CERTAIN:
        raise ambiguous(
            f"{listed(first.cells)} may be a header or a fact. Pass header=true or header=false, and columns=S,R,O "
            "unless the order is subject, relation, object.",
            first.number,
        )
    if signs:
        detail = f"Line {first.number} was read as a fact: {listed(rows[0])}. If it is a header, pass header=true."
        collector.warn("no_header", detail)


def _check_order(rows: list[Row], columns: Columns, collector: Collector) -> None:
    signs = doubts.order_signs(rows)
    s, r, o = (column + 1 for column in columns.used)
    if doubts.relation_comes_first(rows):
        raise ambiguous(
            f"the table has no header, and its first column looks like relations: {listed(rows[0])}. "
            f"Pass columns={r},{s},{o} if it does hold them, or else columns={s},{r},{o}."
        )
    remedy = f"columns={s},{o},{r} if the relation comes last, or columns={s},{r} with relation=NAME if there is none"
    if signs >= doubts.CERTAIN:
        raise ambiguous(
            f"the table has no header, and its middle column looks more like objects than relations: "
            f"{listed(rows[0])}. Pass columns={s},{r},{o} if it does hold relations, {remedy}."
        )
    if signs:
        collector.warn("column_order", f"The middle column was read as the relation. Pass {remedy}.")
