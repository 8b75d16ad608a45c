"""What a column's declared SQL type says about its kind."""

import re

from relatrix.ingest.tables import headings
from relatrix.ingest.tables.survey import Survey
from relatrix.ingest.tables.values import infer_kind, text_kind
from relatrix.schemas.entities import AttributeKind

# The types in a copy of a live database, whose source enforced them. BLOB keeps SQLite from converting values.
TEXT = "TEXT"
BOOLEAN = "BOOLEAN"
INTEGER = "WHOLE BLOB"  # may be a code or a flag
NUMBER = "NUMBER BLOB"
QUANTITY = "QUANTITY BLOB"  # money, a duration or a year: a number whatever its heading and its values
DATE = "DATE BLOB"
JSON = "JSON BLOB"

_TEXTUAL = re.compile("CHAR|CLOB|TEXT|UUID|JSON|ENUM")
_ZERO_DATES = ["0000-00-00", *(f"0000-00-00 00:00:00{'.' + '0' * digits}".rstrip(".") for digits in range(7))]


def is_textual(declared: str) -> bool:
    """Whether a declared SQL type, in capitals, is one of text."""
    return bool(_TEXTUAL.search(declared))


def blank_texts(declared: str) -> list[str]:
    """The texts that mean no value in a column of this type: MySQL's zero dates."""
    return _ZERO_DATES if "DATE" in declared or "TIMESTAMP" in declared else []


def holds_booleans(declared: str, survey: Survey) -> bool:
    """Whether a column of this declared type, with these cells, holds only true and false."""
    if declared == JSON:
        return survey.levels is not None and survey.levels <= {"true", "false"}
    # MySQL's BOOLEAN is TINYINT(1), which may also hold a rating.
    return "BOOL" in declared and survey.levels is not None and len(survey.levels) <= 2


def choose_kind(heading: str, declared: str, survey: Survey, digits_are_codes: bool) -> AttributeKind:
    """A column's kind, from its declared type and its cells. `digits_are_codes` applies to textual types."""
    if declared == DATE:  # however many cells are `infinity`
        return "date"
    if declared == QUANTITY or (declared == JSON and survey.typed == survey.filled > 0):
        return "number"
    if declared == NUMBER and survey.numbers.unreadable and not headings.names_a_code(heading):
        return "number"
    if declared == JSON and any(level.startswith(("{", "[")) for level in survey.levels or ()):
        return "text"
    inferred = infer_kind(heading, survey)
    if inferred not in ("number", "date"):
        return inferred
    if not is_textual(declared):
        return "category" if holds_booleans(declared, survey) else inferred
    tally = survey.numbers if inferred == "number" else survey.dates
    is_code = headings.names_a_code(heading) or (inferred == "number" and digits_are_codes)
    return text_kind(survey) if is_code or tally.unreadable else inferred
