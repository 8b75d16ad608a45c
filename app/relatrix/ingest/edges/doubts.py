"""Signs that a table with no known header is not simply subject, relation, object from its first row.

One sign gives a warning, and two a refusal. Rows here hold the subject, the relation if any, and the object.
"""

import re
from collections import Counter

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import ambiguous, listed, unreadable
from relatrix.ingest.sources.batches import Line, Row, cell_at, filled

# Words that head columns far more often than they name things.
_RELATION_HEADING = re.compile(
    r"relation(s|ship|ships)?( ?(type|name|id))?|predicates?|(edge|link|interaction) ?type|relaci[oó]n|relação|"
    r"relazione|beziehung|pr[aäé]di[ck]at|predica[dt]o|关系|関係|관계|отношение"
)
_HEADING = re.compile(
    r"(subj|obj)ects?|heads?|tails?|sources?|targets?|from|to|entity|nodes?|vertex|id|name|label|type|value|weight|"
    r"score|item|term|concept|parent|child|person|user|gene|protein|drug|disease|compound|company|category|attribute|"
    r"property|interaction|link|edge|connection|origin|destination|left|right|first|second|who|whom|what|col|column|"
    r"field|(su|o)b?jek?t|sujeto|objeto|quelle|ziel|.?实体.?|主语|宾语"
)
_MIDDLE_HEADINGS = {"col", "column", "field", "edge", "link", "connection", "verb", "interaction", "attribute"}
_WORD = re.compile(r"[^\W\d_]+")
_PLAIN_WORDS = re.compile(r"[^\w\s]? ?[^\W\d][^\d/]{0,40}(?:(?<!:)\d)?")  # short, with a digit only at the end
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")
_CODE = re.compile(r"[\d:/]")
# A pattern in a few rows is one sign, and in many rows two.
_FEW_ROWS = 4
_MANY_ROWS = 20
_CERTAIN = 2  # signs


def is_header(first: Line, rows: list[Row], collector: Collector) -> bool:
    """Whether the first of the rows is a header. Refuses if it may well be, and warns if it just might."""
    signs = _count_header_signs(rows)
    separator = collector.options.split
    if signs and separator and _stands_above_lists(rows, separator):
        detail = f"Line {first.number}, which has no list, was read as a header: {listed(rows[0])}."
        collector.warn("header_guessed", f"{detail} If it is a fact, pass header=false.")
        return True
    if signs >= _CERTAIN:
        remedy = "Pass header=true or header=false, and columns=S,R,O unless the order is subject, relation, object."
        raise ambiguous(f"{listed(first.cells)} may be a header or a fact. {remedy}", first.number)
    if signs:
        detail = f"Line {first.number} was read as a fact: {listed(rows[0])}. If it is a header, pass header=true."
        collector.warn("no_header", detail)
    return False


def _stands_above_lists(rows: list[Row], separator: str) -> bool:
    """Whether most rows hold a list, while the first has none and none of their items."""
    items = {item.strip() for row in rows[1:] for cell in row for item in cell.split(separator)}
    has_list = [separator in "".join(row) for row in rows]
    return not has_list[0] and 2 * sum(has_list) > len(rows) and items.isdisjoint(rows[0])


def _count_header_signs(rows: list[Row]) -> int:
    """How strongly the first row looks like a header beside the rest: 0 for not at all, `_CERTAIN` or more."""
    first = rows[0]
    body = [row for row in rows if row != first]
    if first == [str(number) for number in range(len(first))]:  # as pandas heads unnamed columns
        has_words_below = any(not cell.isdigit() for row in body for cell in row[::2])
        return _CERTAIN if has_words_below else 0
    relation_counts = Counter(row[1] for row in body if len(row) == 3)
    if first[1] not in relation_counts and _has_id_heading(first):
        return _CERTAIN
    if first[1] in relation_counts or not all(map(_PLAIN_WORDS.fullmatch, first)):
        return 0

    names_below = {cell for row in body for cell in row}
    signs = 0
    for column, cell in enumerate(first):
        if cell in names_below:
            continue
        signs += _count_heading_signs(cell, is_relation=len(first) == 3 and column == 1)
        if _stands_out(cell, [row[column] for row in body]):
            signs += 1
    if not names_below.isdisjoint(first):  # a name that comes again speaks for a fact, so a refusal takes one more
        return signs if signs > _CERTAIN else min(signs, 1)

    rows_with_repeated_relation = sum(count for count in relation_counts.values() if count > 1)
    if rows_with_repeated_relation >= 0.9 * len(body):  # other rows' relations come again, and nothing here does
        if rows_with_repeated_relation >= _MANY_ROWS:
            signs += 2
        elif rows_with_repeated_relation >= _FEW_ROWS:
            signs += 1
    return max(signs, 1) if body else signs  # words that no other row has are a sign by themselves


def _has_id_heading(row: Row) -> bool:
    """As a table of entities has: `id` in the first of three columns, or a node file's `personId:ID` in any."""
    is_marked = any(cell == "~id" or re.search(r":ID(\(.*\))?$", cell) for cell in row)
    return is_marked or (len(row) == 3 and row[0].casefold() == "id")


def _count_heading_signs(cell: str, is_relation: bool) -> int:
    """How much the cell's own words sound like a heading."""
    words = _WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).casefold())
    phrase = " ".join(words)
    if _RELATION_HEADING.fullmatch(phrase):
        return 1 if cell[-1].isdigit() else _CERTAIN  # generated data has `relation1`
    if is_relation:  # `type`, `name` and `parent` are everyday relations
        return 1 if phrase in _MIDDLE_HEADINGS else 0
    if not words or len(words[0]) == 1:
        return 0
    return 1 if all(_HEADING.fullmatch(word) or len(word) == 1 for word in words) else 0


def _stands_out(cell: str, below: list[str]) -> bool:
    """A word above a column of codes, or a capital above a column without any."""
    if len(below) < 2:
        return False
    if all(map(_CODE.search, below)):
        return not _CODE.search(cell)
    return cell[0].isupper() and all(other[:1].islower() for other in below)


def all_numbers(cells: set[str]) -> bool:
    """Whether every cell is a number."""
    return all(map(_NUMBER.fullmatch, cells))


def check_order(rows: list[Row], columns: list[int], collector: Collector) -> None:
    """Refuses or warns if the relations seem not to be in the middle of the three `columns`.

    Entities turn up on both sides of facts, and relations are few.
    """
    first, middle, last = ({row[column] for row in rows} for column in range(3))
    left, centre, right = (column + 1 for column in columns)
    as_read = f"columns={left},{centre},{right}"
    if _relations_come_first(first, middle, last):
        cause = f"the table has no header, and its first column looks like relations: {listed(rows[0])}."
        raise ambiguous(f"{cause} Pass columns={centre},{left},{right} if it does hold them, or else {as_read}.")
    signs = _count_signs_of_objects_in_middle(first, middle, last, len(rows))
    remedy = (
        f"columns={left},{right},{centre} if the relation comes last, "
        f"or columns={left},{centre} with relation=NAME if there is none"
    )
    if signs >= _CERTAIN:
        cause = f"the table has no header, and its middle column looks more like objects: {listed(rows[0])}."
        raise ambiguous(f"{cause} Pass {remedy}, or {as_read} if it does hold relations.")
    if signs:
        collector.warn("column_order", f"The middle column was read as the relation. Pass {remedy}.")


def _relations_come_first(first: set[str], middle: set[str], last: set[str]) -> bool:
    """Each argument is a column's distinct cells."""
    others_share_a_tenth = len(middle & last) * 10 >= max(len(middle), _MANY_ROWS)
    first_has_few = 2 * len(first) < min(len(middle), len(last))
    return others_share_a_tenth and first_has_few and first.isdisjoint(middle | last)


def _count_signs_of_objects_in_middle(first: set[str], middle: set[str], last: set[str], row_count: int) -> int:
    """Evidence that the columns are subject, object, then relation or weight. One sign warns, and more refuse."""
    if {cell.casefold() for cell in last} <= headers.DIRECTIONS:
        return _CERTAIN
    if row_count < _FEW_ROWS - 1 or len(middle) < 2:
        return 0
    last_has_few = min(len(first), len(middle)) > max(2 * len(last), _FEW_ROWS)
    if all_numbers(first | middle):  # numbered graphs come in either order, and often with weights
        last_is_numbered = all(cell.lstrip("+-").isdigit() for cell in last)
        return 1 if last_is_numbered and not last_has_few else _CERTAIN

    signs = 1 if last_has_few else 0
    shared = len(first & middle)
    if shared > len(first & last) and shared * 10 >= min(len(first), len(middle)):
        last_holds_weights = all_numbers(last) and not all_numbers(first)
        if last_has_few or last_holds_weights or len(middle) > len(last):
            signs += 1
        if first.isdisjoint(last):
            signs += 1
    return signs


def starts_with_fact(sample: list[Line]) -> bool:
    """Whether the first wide row is a fact: a heading does not come again below it, but a relation does."""
    top = next((row for _, row in sample if len(filled(row)) > 2 and not headers.is_remark(row)), [])
    relation = cell_at(top, 1)
    return bool(relation) and any(cell_at(row, 1) == relation and row[0] != top[0] for _, row in sample)


def check_matrix(lines: list[Line]) -> None:
    """Refuses an adjacency matrix: numbers under the same names as down the side, or ticks under a blank corner."""
    line, top = lines[0]
    body = [row for _, row in lines[1:]]
    inside = {cell.strip() for row in body[:_MANY_ROWS] for cell in row[1:]} - {""}
    if len(top) <= 2 or len(body) < 2 or not inside:
        return
    is_square = {row[0] for row in body} <= set(top) and len(top) >= len(body) and not all_numbers(set(top))
    is_ticked = not top[0] and inside <= {"0", "1", "x", "X"}
    if is_ticked or (is_square and all_numbers(inside)):
        cause = "the table is a matrix, with names along the top and down the side."
        raise unreadable(f"{cause} Save it as a list, with a row for each linked pair.", line, "unsupported_format")
