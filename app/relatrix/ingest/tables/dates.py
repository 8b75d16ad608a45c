"""Dates as people write them. Each cell is read both ways, day first and month first, into ISO 8601."""

import datetime
import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

# Not calendar's names, which follow the locale of the process.
MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:size].lower(): n for n, name in enumerate(MONTHS, 1) for size in (3, 4, len(name))}
LAST_SHORT_YEAR = 2068  # that two digits stand for, as in POSIX

_ISO = r"^[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?$"
_ALIKE = r"^(?:[A-Za-z]{3,9},? )?(?:\d{1,4}|[A-Za-z]{3,9})(?:st|nd|rd|th)?[-/., 年]+\w{1,9}[-/., 月]+\d{1,4}"
_ALIKE += r"|^\d\d?[A-Za-z]{3}\d{4}"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY, _YEAR, _NAME = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)", r"(?P<month>[a-z]{3,9})\.?"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
SPELLINGS = [
    re.compile(_WEEKDAY + date + _TIME, re.IGNORECASE | re.ASCII)
    for date in (
        r"(?P<year>\d{4})(?:[-/年]|\. ?)(?P<month>\d\d?)(?:[-/月]|\. ?)(?P<day>\d\d?)[日.]?",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",  # with fewer digits, as in 1.2.10, it is a version
        rf"{_DAY}\.?[-/ ]{_NAME},?[-/ ]{_YEAR}",
        rf"{_NAME}[-/ ]{_DAY}(?:,|,?[-/ ]){_YEAR}",
        rf"(?P<year>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}",
        r"(?P<day>\d\d?)(?P<month>[a-z]{3})(?P<year>\d{4})",  # as SAS and Stata write it
        rf"(?P<either>\d\d?)(?P<mark>[-/])(?P<other>\d\d?)(?P=mark){_YEAR}",
    )
]


def read(cells: pa.Array, last_year: int = LAST_SHORT_YEAR) -> tuple[pa.Array, pa.Array]:
    """The dates with the day first, and with the month first. Null where that gives no date."""
    if pc.all(pc.match_substring_regex(cells, _ISO)).as_py():
        with suppress(pa.ArrowInvalid):  # such as the 30th of February
            pc.cast(cells, pa.timestamp("us"))
            cells = pc.replace_substring(cells, " ", "T")
            return cells, cells
    distinct = pc.unique(cells.filter(pc.match_substring_regex(cells, _ALIKE)))
    readings = [_both_ways(text, last_year) for text in distinct.to_pylist()]
    places = pc.index_in(cells, distinct)
    day_first, month_first = (pa.array([pair[way] for pair in readings], pa.string()).take(places) for way in (0, 1))
    return day_first, month_first


def spelled(text: str) -> re.Match[str] | None:
    return next(filter(None, (spelling.fullmatch(text) for spelling in SPELLINGS)), None)


def _both_ways(text: str, last_year: int) -> tuple[str | None, str | None]:
    if (found := spelled(text)) is None:
        return None, None
    part = found.groupdict()
    if len(part["year"]) == 2:
        part["year"] = str(last_year - (last_year - int(part["year"])) % 100)
    if "either" in part:
        return _iso(part, part["either"], part["other"]), _iso(part, part["other"], part["either"])
    date = _iso(part, part["day"], part["month"])
    if date and re.match(_ISO, text):
        date = text.replace(" ", "T")
    return date, date


def _iso(part: dict[str, str], day: str, month: str) -> str | None:
    year = int(part["year"])
    try:
        date = datetime.date(year, int(month) if month.isdigit() else _MONTH_NUMBERS.get(month.lower(), 0), int(day))
        if not part["hour"]:
            return date.isoformat()
        hour = int(part["hour"])
        if part["half"]:
            hour = hour % 12 + 12 * (part["half"].lower() == "pm")
        fraction = f".{part['fraction'][:6]}" if part["fraction"] else ""
        zone = "Z" if (part["zone"] or "").isalpha() else part["zone"] or ""
        time = f"{hour:02}:{part['minute']}:{part['second'] or '00'}{fraction}{zone}"
        return datetime.datetime.fromisoformat(f"{date}T{time}").isoformat()
    except ValueError:
        return None
