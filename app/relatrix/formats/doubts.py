"""Signs that a table with no known header is not simply subject, relation, object from its first row."""

import re
from collections import Counter

from relatrix.formats import headers
from relatrix.formats.cells import Row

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
_USUAL_SHARE = 0.9
_FEWEST_ROWS = 4
_MANY_ROWS = 20

CERTAIN = 2


def header_signs(first: Row, body: list[Row]) -> int:
    """How many signs say that `first` is a header. Rows hold subject, relation if any, and object."""
    body = [row for row in body if row != first]
    if first == [str(number) for number in range(len(first))]:  # as pandas heads unnamed columns
        return CERTAIN * any(not cell.isdigit() for row in body for cell in row[::2])
    if not all(map(_PLAIN_WORDS.fullmatch, first)):
        return 0
    has_relation = len(first) == 3
    relations = Counter(row[1] for row in body) if has_relation else Counter()
    if first[1] in relations:
        return 0
    seen = {cell for row in body for cell in row}
    signs = 0
    for column, cell in enumerate(first):
        if cell not in seen:
            signs += _heading_signs(cell, in_middle=has_relation and column == 1)
            signs += _stands_out(cell, [row[column] for row in body])
    repeated = sum(count for count in relations.values() if count > 1)
    if not seen.isdisjoint(first):
        return signs if signs > CERTAIN else min(signs, 1)
    if repeated >= _USUAL_SHARE * len(body):  # other rows' relations come again, and nothing in this one does
        signs += (repeated >= _FEWEST_ROWS) + (repeated >= _MANY_ROWS)
    return signs


def _heading_signs(cell: str, in_middle: bool) -> int:
    words = _WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).casefold())
    if _RELATION_HEADING.fullmatch(" ".join(words)):
        return CERTAIN - cell[-1].isdigit()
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


def all_numbers(cells: list[str]) -> bool:
    return all(map(_NUMBER.fullmatch, cells))


def relation_comes_first(rows: list[Row]) -> bool:
    """The last two columns share names, and the first has few, all of its own."""
    first, middle, last = ({row[column] for row in rows} for column in range(3))
    shared = len(middle & last) * 10 >= max(len(middle), _MANY_ROWS)
    return shared and first.isdisjoint(middle | last) and 2 * len(first) < min(len(middle), len(last))


def order_signs(rows: list[Row]) -> int:
    """How many signs say that the object is in the middle, and a relation or a weight comes last."""
    first, middle, last = ({row[column] for row in rows} for column in range(3))
    if {cell.casefold() for cell in last} <= headers.DIRECTIONS:
        return CERTAIN
    if len(rows) < _FEWEST_ROWS - 1 or len(middle) < 2:
        return 0
    if all_numbers(list(first | middle)):  # numbered graphs come in either order, and often with weights
        return 1 if all(cell.lstrip("+-").isdigit() for cell in last) else CERTAIN
    # Entities turn up on both sides of facts, and relations are few.
    shared = len(first & middle) > len(first & last) and len(first & middle) * 10 >= min(len(first), len(middle))
    varied = min(len(first), len(middle)) > max(2 * len(last), _FEWEST_ROWS)
    weights = all_numbers(list(last)) and not all_numbers(list(first))
    return varied + (shared and (varied or weights or len(middle) > len(last))) + (shared and first.isdisjoint(last))
