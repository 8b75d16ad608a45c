"""How a column writes its dates, and what a date that is written another way may mean."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

_EPOCH = datetime(1970, 1, 1)
SERIAL = "serial"  # stands for the format of a spreadsheet's count of days, which no column has as its style
_SERIAL_OF_EPOCH = 25_569
_SAMPLED_CELLS = 60
_MIN_SHARE = 0.4  # of cells in the commonest format; the others may be spread over many
_SEPARATED = ("%Y-%m-%d", "%m-%d-%Y", "%d-%m-%Y", "%m-%d-%y", "%d-%m-%y", "%d-%b-%Y", "%d-%b-%y")
_DAYS = (
    *(day.replace("-", separator) for day in _SEPARATED for separator in "-/."),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y", "%Y%m%d"),
)
_TIME = re.compile(r"[ T]\d{1,2}:\d\d.*")
_FIELD_PATTERNS = {
    "%Y": r"\d{4}",
    "%y": r"\d\d",
    "%m": r"\d\d?",
    "%d": r"\d\d?",
    "%b": "[A-Za-z]{3}",
    "%B": "[A-Za-z]+",
}


def _to_pattern(day_format: str) -> str:
    if day_format == "%Y%m%d":
        return r"(?:19|20)\d{6}"
    return re.sub(r"%.|\.", lambda field: _FIELD_PATTERNS.get(field[0], r"\."), day_format)


_PATTERNS = {day_format: re.compile(_to_pattern(day_format)) for day_format in _DAYS}


def split_time(text: str) -> tuple[str, str]:
    """The day, and the time of day that may follow it."""
    match = _TIME.search(text)
    return (text, "") if match is None else (text[: match.start()], match[0])


def read_day(text: str) -> dict[str, float]:
    """Each ``strptime`` format in which the text is a day, with that day since 1970."""
    readings = {}
    for day_format, pattern in _PATTERNS.items():
        if pattern.fullmatch(text):
            try:
                readings[day_format] = float((datetime.strptime(text, day_format) - _EPOCH).days)
            except ValueError:
                continue
    if re.fullmatch(r"[2-5]\d{4}", text):
        readings[SERIAL] = float(int(text) - _SERIAL_OF_EPOCH)
    return readings


@dataclass(frozen=True)
class DateStyle:
    day_format: str
    is_padded: bool  # whether the first of March is 01 and 03

    @classmethod
    def infer(cls, texts: Sequence[str]) -> "DateStyle | None":
        """The commonest style, or None if these are not dates."""
        days = [split_time(text)[0] for text in texts[:: len(texts) // _SAMPLED_CELLS + 1]]
        formats = Counter(day_format for day in days for day_format in read_day(day) if day_format != SERIAL)
        if not formats or formats.most_common(1)[0][1] < _MIN_SHARE * len(days):
            return None
        styles = [cls(formats.most_common(1)[0][0], is_padded) for is_padded in (True, False)]
        return max(styles, key=lambda style: sum(style.is_style_of(day) for day in days))

    @property
    def pattern(self) -> str:
        """For RE2: the texts that look like this style, though some may be no date."""
        pattern = _to_pattern(self.day_format)
        if self.is_padded:
            pattern = pattern.replace(r"\d\d?", r"\d\d")
        return f"^{pattern}(?:{_TIME.pattern})?$"

    def is_style_of(self, text: str) -> bool:
        day = self.read(text)
        return not math.isnan(day) and self.write(day) == text

    def read(self, text: str) -> float:
        """Days since 1970, without the time of day. NaN if the text is no date in this style."""
        return read_day(split_time(text)[0]).get(self.day_format, math.nan)

    def write(self, day: float) -> str:
        date = _EPOCH + timedelta(days=day)
        if self.is_padded:
            return date.strftime(self.day_format)
        return date.strftime(self.day_format.replace("%m", str(date.month)).replace("%d", str(date.day)))
