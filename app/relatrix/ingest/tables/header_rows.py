"""Headers of several rows: headings of groups above the columns' own, and units or descriptions below them."""

import re
from collections import Counter
from itertools import zip_longest

import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.sources.batches import Row, cell_at, filled, why_unusable
from relatrix.ingest.tables import dates, headings, numbers
from relatrix.ingest.tables.survey import NO_NUMBER, SUPPRESSION_MARKS
from relatrix.values import units

YEAR = re.compile(r"(?:1[89]|2[01])\d\d")
MOST_ROWS = 4  # above the columns' names, and again below them
_ROWS_COMPARED = 30  # enough to show which columns hold numbers or dates
_SURVEY_MARKS = ("Response", "Open-Ended Response")  # what SurveyMonkey writes under each question
_NO_UNIT = ("", "-", "–", "—")
_RDB_TYPE = re.compile(r"\d\d?[snd]")  # a column's width and type, in the files of the US Geological Survey
# What says how a column is measured or typed, and never is a value in a column of numbers.
_ANNOTATION = re.compile(
    r"\(.+\)|\[.+]|<[a-z]+>|\{.+}|#[a-z_]+(?: ?\+\w+)*"  # in brackets, as Qualtrics' JSON, or as HXL's tags
    r"|.*[%°‰²³µμ].*|deg(?:rees?)?[ _]?\w{0,10}|[a-z]{1,5}\d?(?:/[a-z]{1,5}\d?)+|(?:\w+ )?units?|einheit"
    r"|pp[mbt]|[hkm]?pa|m?bar|psi|ntu|psu|rpm|mph|ha|m[23]|m?[va]|no\.|number|count|percent|per cent"
    r"|(?:in )?(?:thousands|millions|'?000s?)|[ymdhs]{2,4}(?:[-/.: ][ymdhs]{2,4})+"
    r"|u?int(?:eger|\d*)|float\d*|double|numeric|decimal|string|str|text|bool(?:ean)?|date(?:time)?",
    re.IGNORECASE,
)


def count_further_rows(names: Row, below: list[Row]) -> int:
    """How many of the rows under the columns' `names` still belong to the header.

    Such a row holds no value, and something must show that it is not just a record with words in place of its figures.
    """
    rows = [[cell.strip() for cell in row] for row in below[:_ROWS_COMPARED]]
    if len(rows) > 1 and (_names_years_of_groups(names, rows[0], rows[1]) or all(map(_RDB_TYPE.fullmatch, rows[0]))):
        return 1
    candidates = 0
    while candidates < min(MOST_ROWS, len(rows) - 1) and not any(_are_numbers_or_dates(rows[candidates])):
        candidates += 1
    if not candidates:
        return 0
    header = [names, *rows[:candidates]]
    records = [row for row in rows[candidates:] if row not in header]  # a report repeats its header on each page
    if not records:
        return 0
    measured = _measured_columns(records)
    for index, row in enumerate(rows[:candidates]):
        names_index = index > 0 and filled(row) == [0] and (not names[0] or 0 in measured)  # as pandas writes it
        if not names_index and not _continues_header(row, names, measured, records):
            return index
    return candidates


def needs_groups(names: Row, upper: Row) -> bool:
    """Whether the row above has the headings that tell repeated `names` apart, or that stand in for blank ones."""
    group_starts = filled(upper)
    if not group_starts or group_starts == [0]:  # a title
        return False
    return bool(repeated(names)) or any(not cell_at(names, place) for place in group_starts if place < len(names))


def join(upper: Row, lower: Row) -> Row:
    """One name for each column, such as `2023 Units`. A heading in `upper` reaches over the blanks to its right."""
    pairs = [(one.strip(), other.strip()) for one, other in zip_longest(upper, lower, fillvalue="")]
    groups: list[str] = []
    for heading, name in pairs:
        continues_group = not heading and name and groups and pairs[len(groups) - 1][1] not in ("", groups[-1])
        groups.append(groups[-1] if continues_group else heading)
    group_sizes = Counter(groups)
    joined = []
    for group, (_, name) in zip(groups, pairs, strict=True):
        adds_nothing = group and group_sizes[group] == 1 and (name in _SURVEY_MARKS or _is_annotation(name))
        joined.append(group if name == group or adds_nothing else f"{group} {name}".strip())
    return joined


def repeated(names: Row) -> list[str]:
    """The headings that several columns have."""
    return [name for name, count in Counter(names).items() if name and count > 1]


def _names_years_of_groups(names: Row, row: Row, next_row: Row) -> bool:
    """As `2023, 2024, 2023, 2024` does under `Sales, , Costs,`."""
    places = [place for place, cell in enumerate(row) if YEAR.fullmatch(cell)]
    has_groups = bool(repeated(names)) or any(not cell_at(names, place) for place in places)
    if len(places) < 2 or not has_groups or sum(_are_numbers_or_dates(row)) > len(places):
        return False
    return not any(YEAR.fullmatch(cell_at(next_row, place)) for place in places)


def _continues_header(row: Row, names: Row, measured: set[int], records: list[Row]) -> bool:
    """Whether the row under `names` has units or descriptions. `measured` are the columns of numbers or dates."""
    if any(map(why_unusable, row)):
        return False
    if all(cell in _NO_UNIT for cell in row):
        return True
    words = {place: row[place] for place in filled(row) if _is_word(row[place])}
    in_place_of_values = {place: word for place, word in words.items() if place in measured}
    has_no_name = not row[0] and all(record[0] for record in records)
    repeats_name = bool(row[0]) and row[0] == names[0]  # a cell that is merged over both rows
    if has_no_name and any(word in _SURVEY_MARKS for word in words.values()):
        return True
    if _describes_names(row, names, records):
        return True
    if not in_place_of_values:
        return False
    annotations = sum(map(_is_annotation, words.values()))
    if 2 * annotations > len(words) or repeats_name:
        return True
    if any(cell_at(record, place) == word for record in records for place, word in words.items()):
        return False
    distinct_words = len(set(in_place_of_values.values()))
    if has_no_name:
        return distinct_words > 1 or annotations > 0 or any(not cell_at(names, place) for place in words)
    lacks_id = not re.search(r"\d", row[0]) and all(re.search(r"\d", record[0]) for record in records)
    if lacks_id and len(in_place_of_values) == len(measured) > 1:
        return True
    echoes_names = any(_echoes(word, cell_at(names, place)) for place, word in in_place_of_values.items())
    return len(in_place_of_values) == len(measured) and distinct_words >= (2 if echoes_names else 3)


def _describes_names(row: Row, names: Row, records: list[Row]) -> bool:
    """Whether most cells repeat a word of their heading, as `Home city` does under `city`, and no record's do."""
    places = [place for place in filled(row) if _echoes(row[place], cell_at(names, place))]
    if len(places) < 3 or 2 * len(places) <= len(names):
        return False
    return not any(_echoes(cell_at(record, place), names[place]) for record in records for place in places)


def _measured_columns(records: list[Row]) -> set[int]:
    """The places of the columns in which nearly all of the records have a number or a date."""
    width = max(map(len, records))
    cells = [(place, cell) for record in records for place, cell in enumerate(record) if _is_word(cell)]
    values = [0] * width
    others = [0] * width
    for (place, _), is_value in zip(cells, _are_numbers_or_dates([cell for _, cell in cells]), strict=True):
        (values if is_value else others)[place] += 1
    return {place for place in range(width) if values[place] > 4 * others[place]}


def _is_word(cell: str) -> bool:
    """Whether a cell says anything, unlike a blank, a mark for one, or `<0.1`."""
    is_limit = re.match(r"[<>≤≥]=? ?[\d.]|(?i:[<>] ?lo[dq]|n\.?d\.?|bdl|trace)$", cell)
    return bool(cell) and cell not in NO_NUMBER and cell not in SUPPRESSION_MARKS and not is_limit


def _is_annotation(cell: str) -> bool:
    unit = units.parse(cell)
    is_unit = len(cell.split()) <= 2 and bool(unit.name) and unit.is_known
    return is_unit or bool(_ANNOTATION.fullmatch(cell))


def _echoes(description: str, name: str) -> bool:
    return not set(headings.words(description)).isdisjoint(headings.words(name))


def _are_numbers_or_dates(cells: Row) -> list[bool]:
    texts = pa.array(cells, pa.string())
    day_first, month_first = dates.read(texts)
    is_date = pc.coalesce(day_first, month_first).is_valid()
    found: list[bool] = pc.or_(numbers.parse(texts).is_number, is_date).to_pylist()
    return found
