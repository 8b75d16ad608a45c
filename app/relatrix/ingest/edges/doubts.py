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
_PLAIN_WORDS = re.compile(r"[^\w\s]? ?[^\W\d][^\d/]{0,40}(?:(?<!:)\d)?")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")
_CODE = re.compile(r"[\d:/]")
_FEW_ROWS, _MANY_ROWS = 4, 20
_CERTAIN = 2


def is_header(first: Line, rows: list[Row], collector: Collector) -> bool:
    if split := collector.options.split:
        items = {item.strip() for row in rows[1:] for cell in row for item in cell.split(split)}
        lists = [split in "".join(row) for row in rows]
        if not lists[0] and 2 * sum(lists) > len(rows) and items.isdisjoint(rows[0]) and _header_signs(rows):
            detail = f"Line {first.number}, which has no list, was read as a header: {listed(rows[0])}."
            collector.warn("header_guessed", f"{detail} If it is a fact, pass header=false.")
            return True
    if (signs := _header_signs(rows)) >= _CERTAIN:
        remedy = "Pass header=true or header=false, and columns=S,R,O unless the order is subject, relation, object."
        raise ambiguous(f"{listed(first.cells)} may be a header or a fact. {remedy}", first.number)
    if signs:
        detail = f"Line {first.number} was read as a fact: {listed(rows[0])}. If it is a header, pass header=true."
        collector.warn("no_header", detail)
    return False


def _header_signs(rows: list[Row]) -> int:
    first, body = rows[0], [row for row in rows if row != rows[0]]
    if first == [str(number) for number in range(len(first))]:  # as pandas heads unnamed columns
        return _CERTAIN * any(not cell.isdigit() for row in body for cell in row[::2])
    relations = Counter(row[1] for row in body if len(row) == 3)
    if first[1] in relations or not all(map(_PLAIN_WORDS.fullmatch, first)):
        return 0
    seen = {cell for row in body for cell in row}
    signs = sum(
        _heading_signs(cell, (column, len(first)) == (1, 3)) + _stands_out(cell, [row[column] for row in body])
        for column, cell in enumerate(first)
        if cell not in seen
    )
    if not seen.isdisjoint(first):
        return signs if signs > _CERTAIN else min(signs, 1)
    repeated = sum(count for count in relations.values() if count > 1)
    if repeated >= 0.9 * len(body):  # other rows' relations come again, and nothing in this one does
        signs += (repeated >= _FEW_ROWS) + (repeated >= _MANY_ROWS)
    return max(signs, bool(body))


def _heading_signs(cell: str, in_middle: bool) -> int:
    words = _WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).casefold())
    if _RELATION_HEADING.fullmatch(" ".join(words)):
        return _CERTAIN - cell[-1].isdigit()
    if in_middle:  # `type`, `name` and `parent` are everyday relations
        return int(" ".join(words) in _MIDDLE_HEADINGS)
    return int(bool(words) and all(_HEADING.fullmatch(word) or len(word) == 1 for word in words) and len(words[0]) > 1)


def _stands_out(cell: str, below: list[str]) -> bool:
    """A word above a column of codes, or a capital above a column without any."""
    if len(below) < 2:
        return False
    if all(map(_CODE.search, below)):
        return not _CODE.search(cell)
    return cell[0].isupper() and all(other[:1].islower() for other in below)


def all_numbers(cells: set[str]) -> bool:
    return all(map(_NUMBER.fullmatch, cells))


def check_order(rows: list[Row], columns: list[int], collector: Collector) -> None:
    """Entities turn up on both sides of facts, and relations are few."""
    first, middle, last = ({row[column] for row in rows} for column in range(3))
    s, r, o = (column + 1 for column in columns)
    shared = len(middle & last) * 10 >= max(len(middle), _MANY_ROWS)
    if shared and first.isdisjoint(middle | last) and 2 * len(first) < min(len(middle), len(last)):
        cause = f"the table has no header, and its first column looks like relations: {listed(rows[0])}."
        raise ambiguous(f"{cause} Pass columns={r},{s},{o} if it does hold them, or else columns={s},{r},{o}.")
    varied = min(len(first), len(middle)) > max(2 * len(last), _FEW_ROWS)
    if {cell.casefold() for cell in last} <= headers.DIRECTIONS:
        signs = _CERTAIN
    elif len(rows) < _FEW_ROWS - 1 or len(middle) < 2:
        signs = 0
    elif all_numbers(first | middle):  # numbered graphs come in either order, and often with weights
        signs = 1 + (varied or not all(cell.lstrip("+-").isdigit() for cell in last))
    else:
        shared = len(first & middle) > len(first & last) and len(first & middle) * 10 >= min(len(first), len(middle))
        weights = all_numbers(last) and not all_numbers(first)
        signs = varied + shared * ((varied or weights or len(middle) > len(last)) + first.isdisjoint(last))
    remedy = f"columns={s},{o},{r} if the relation comes last, or columns={s},{r} with relation=NAME if there is none"
    if signs >= _CERTAIN:
        cause = f"the table has no header, and its middle column looks more like objects: {listed(rows[0])}."
        raise ambiguous(f"{cause} Pass {remedy}, or columns={s},{r},{o} if it does hold relations.")
    if signs:
        collector.warn("column_order", f"The middle column was read as the relation. Pass {remedy}.")


def starts_with_fact(sample: list[Line]) -> bool:
    """A column's name does not come again below it, but a relation does."""
    top = next((row for _, row in sample if len(filled(row)) > 2 and not headers.is_remark(row)), [])
    return bool(name := cell_at(top, 1)) and any(cell_at(row, 1) == name and row[0] != top[0] for _, row in sample)


def check_matrix(lines: list[Line]) -> None:
    (line, top), body = lines[0], [row for _, row in lines[1:]]
    inside = {cell.strip() for row in body[:_MANY_ROWS] for cell in row[1:]} - {""}
    square = {row[0] for row in body} <= set(top) and len(top) >= len(body) and not all_numbers(set(top))
    ticked = not top[0] and inside <= {*"01xX"}
    if len(top) > 2 and body[1:] and inside and (ticked or (square and all_numbers(inside))):
        cause = "the table is a matrix, with names along the top and down the side."
        raise unreadable(f"{cause} Save it as a list, with a row for each linked pair.", line, "unsupported_format")
