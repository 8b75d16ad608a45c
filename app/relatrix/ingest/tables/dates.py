"""Dates as people write them. Each cell is read both ways, day first and month first, into ISO 8601."""

import datetime
import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

# Not calendar's names, which follow the locale of the process.
MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:size].lower(): n for n, name in enumerate(MONTHS, 1) for size in (3, 4, len(name))}
LAST_SHORT_YEAR = 2068  # the latest year that two digits stand for, as in POSIX

_ISO = r"^[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?$"
_ISO_WITH_OFFSET = r"^[1-9]\d{3}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:Z|[-+]\d\d:\d\d)$"
# A loose test in Arrow, so that Python's slower patterns see only the texts that could be dates.
_MAY_BE_DATE = (
    r"^(?:[A-Za-z]{3,9},? )?(?:\d{1,4}|[A-Za-z]{3,9})(?:st|nd|rd|th)?[-/., 年]+\w{1,9}[-/., 月]+\d{1,4}"
    r"|^\d\d?[A-Za-z]{3}\d{4}"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)(?P<ordinal>st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})\.?"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
_PATTERNS = [
    re.compile(_WEEKDAY + date + _TIME, re.IGNORECASE | re.ASCII)
    for date in (
        r"(?P<year>\d{4})(?:[-/年]|\. ?)(?P<month>\d\d?)(?:[-/月]|\. ?)(?P<day>\d\d?)[日.]?",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",  # with fewer digits, as in 1.2.10, it is a version
        rf"{_DAY}\.?[-/ ]{_MONTH_NAME},?[-/ ]{_YEAR}",
        rf"{_MONTH_NAME}[-/ ]{_DAY}(?:,|,?[-/ ]){_YEAR}",
        rf"(?P<year>\d{{4}})[-/ ]{_MONTH_NAME}[-/ ]{_DAY}",
        r"(?P<day>\d\d?)(?P<month>[a-z]{3})(?P<year>\d{4})",  # as SAS and Stata write it
        rf"(?P<either>\d\d?)(?P<mark>[-/])(?P<other>\d\d?)(?P=mark){_YEAR}",
    )
]


def read(texts: pa.Array, last_short_year: int = LAST_SHORT_YEAR) -> tuple[pa.Array, pa.Array]:
    """The dates with the day first, and with the month first. Null where that gives no date."""
    for pattern, zone in ((_ISO, None), (_ISO_WITH_OFFSET, "UTC")):
        if pc.all(pc.match_substring_regex(texts, pattern)).as_py():
            with suppress(pa.ArrowInvalid):  # such as the 30th of February
                pc.cast(texts, pa.timestamp("us", zone))
                iso = pc.replace_substring(texts, " ", "T")
                iso = pc.replace_substring(iso, "Z", "+00:00") if zone else iso
                return iso, iso
    distinct = pc.unique(texts.filter(pc.match_substring_regex(texts, _MAY_BE_DATE)))
    readings = [_read_both_ways(text, last_short_year) for text in distinct.to_pylist()]
    places = pc.index_in(texts, distinct)
    day_first = pa.array([date for date, _ in readings], pa.string())
    month_first = pa.array([date for _, date in readings], pa.string())
    return day_first.take(places), month_first.take(places)


def spelled(text: str) -> re.Match[str] | None:
    """The parts of a text that has the shape of a date. `either` and `other` are a day and a month in some order."""
    for pattern in _PATTERNS:
        if found := pattern.fullmatch(text):
            return found
    return None


def _read_both_ways(text: str, last_short_year: int) -> tuple[str | None, str | None]:
    found = spelled(text)
    if found is None:
        return None, None
    parts = found.groupdict()
    if len(parts["year"]) == 2:
        parts["year"] = str(last_short_year - (last_short_year - int(parts["year"])) % 100)
    if "either" in parts:
        return _to_iso(parts, parts["either"], parts["other"]), _to_iso(parts, parts["other"], parts["either"])
    date = _to_iso(parts, parts["day"], parts["month"])
    if date and re.match(_ISO, text):
        date = text.replace(" ", "T")
    return date, date


def _to_iso(parts: dict[str, str], day: str, month: str) -> str | None:
    """None where there is no such day or time."""
    month_number = int(month) if month.isdigit() else _MONTH_NUMBERS.get(month.lower(), 0)
    try:
        date = datetime.date(int(parts["year"]), month_number, int(day))
        if not parts["hour"]:
            return date.isoformat()
        return datetime.datetime.fromisoformat(f"{date}T{_iso_time(parts)}").isoformat()
    except ValueError:
        return None


def _iso_time(parts: dict[str, str]) -> str:
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    fraction = f".{parts['fraction'][:6]}" if parts["fraction"] else ""
    zone = parts["zone"] or ""
    return f"{hour:02}:{parts['minute']}:{parts['second'] or '00'}{fraction}{'Z' if zone.isalpha() else zone}"
