"""How one column writes its dates: reading its cells into ISO 8601, and writing values back as it does."""

import datetime
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from relatrix.ingest.tables import dates

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_FIELD = re.compile(r"\{(\w+)\}")
_ISO_DAY = "{YYYY}-{MM}-{DD}"
# Two-digit fields, and the same without a leading zero.
_UNPADDED = {"{DD}": "{D}", "{MM}": "{M}", "{HH}": "{H}", "{hh}": "{h}"}


@dataclass(frozen=True)
class DateFormat:
    """How a column writes its dates. It is stored with its table."""

    order: str | None = None  # `day_first` or `month_first`; None while no cell has shown it
    last_short_year: int = dates.LAST_SHORT_YEAR  # the latest year that two digits stand for
    pattern: str = _ISO_DAY  # with the fields of `_fields` in braces
    offset: str | None = None  # such as `+09:00`, where the column's times all have the same

    def read(self, texts: pa.Array) -> pa.Array:
        """ISO 8601 texts. Null where a text is no date."""
        day_first, month_first = dates.read(texts, self.last_short_year)
        return month_first if self.order == "month_first" else day_first

    def round(self, moment: datetime.datetime) -> str:
        """In ISO 8601, in the column's offset, and no more exact than the column's own dates."""
        moment = self._localize(moment)
        if "{mm}" not in self.pattern:
            return moment.date().isoformat()
        if "{fraction" not in self.pattern:
            step = 1 if "{ss}" in self.pattern else 60
            seconds = moment.second + moment.microsecond / 1e6
            moment = moment.replace(second=0, microsecond=0) + datetime.timedelta(seconds=round(seconds / step) * step)
        return moment.isoformat()

    def write(self, moment: datetime.datetime) -> str:
        """The moment as the column writes it, with more fields if the column's would lose some of it."""
        moment = self._localize(moment)
        fields = _fields(moment)
        return _FIELD.sub(lambda found: fields.get(found[1], found[0]), self._widen_pattern(moment))

    def _localize(self, moment: datetime.datetime) -> datetime.datetime:
        """Among times with offsets, one without is in UTC, as predictions are. Any other offset is kept."""
        if "{zone" not in self.pattern or moment.utcoffset():
            return moment
        zone = datetime.datetime.fromisoformat(f"2000-01-01T00:00{self.offset or 'Z'}").tzinfo
        return moment.replace(tzinfo=datetime.UTC).astimezone(zone)

    def _widen_pattern(self, moment: datetime.datetime) -> str:
        pattern = self.pattern
        if not self.last_short_year - 100 < moment.year <= self.last_short_year:
            pattern = pattern.replace("{YY}", "{YYYY}")
        if "{mm}" not in pattern and (moment.time() != datetime.time() or moment.tzinfo):
            pattern += "T{HH}:{mm}:{ss}" if pattern == _ISO_DAY else " {HH}:{mm}"
        if "{ss}" not in pattern and (moment.second or moment.microsecond):
            pattern = pattern.replace("{mm}", "{mm}:{ss}")
        if "{fraction" not in pattern and moment.microsecond:
            pattern = pattern.replace("{ss}", "{ss}.{fraction6}")
        if moment.microsecond % 1000:
            pattern = pattern.replace("{fraction3}", "{fraction6}")
        if "{zone" not in pattern and moment.tzinfo:
            pattern += "{zone}"
        return pattern

    def with_style_of(self, texts: Sequence[str]) -> "DateFormat":
        """This format, with the pattern and the offset that most of the texts have."""
        matches = [found for found in map(dates.spelled, texts) if found]
        if not matches:
            return self
        # Midnight is often written as a day alone, so a pattern with a time comes first.
        timed = [found for found in matches if found["hour"]]
        patterns = Counter(self._pattern_of(found) for found in (timed or matches))
        padded = Counter[str]()
        for pattern, count in patterns.items():
            padded[_pad(pattern)] += count
        commonest = padded.most_common(1)[0][0]
        pattern = _unpad(commonest, [one for one in patterns if _pad(one) == commonest])
        if "{MMM}" in pattern and any("{MMMM}" in one for one in patterns):  # May is both short and long
            pattern = pattern.replace("{MMM}", "{MMMM}")
        zones = {found["zone"] for found in timed if found["zone"]}
        offset = zones.pop() if len(zones) == 1 else None
        return replace(self, pattern=pattern, offset=None if offset is None or offset.isalpha() else offset)

    def _pattern_of(self, found: re.Match[str]) -> str:
        """The text with each part replaced by its field."""
        text = found.string
        first, second = ("month", "day") if self.order == "month_first" else ("day", "month")
        roles = {"either": first, "other": second}
        for part in sorted(found.groupdict(), key=found.start, reverse=True):
            if found[part] and part != "mark":
                field = _field(roles.get(part, part), found[part], has_half=bool(found["half"]))
                text = f"{text[: found.start(part)]}{{{field}}}{text[found.end(part) :]}"
        return re.sub(r"^[A-Za-z]+", lambda day: "{dddd}" if day[0].lower().endswith("day") else "{ddd}", text)


def _field(part: str, written: str, has_half: bool) -> str:
    """The name of the field that writes a part of a date in the way of `written`."""
    match part:
        case "year":
            return "Y" * len(written)
        case "month" if written.isalpha():
            name = "MMM" if len(written) <= len("Sept") and written.lower() not in ("june", "july") else "MMMM"
            return f"{name}_upper" if written.isupper() else name
        case "month" | "day":
            return part[0].upper() * len(written)
        case "hour":
            return ("h" if has_half else "H") * len(written)
        case "fraction":
            return "fraction3" if len(written) <= 3 else "fraction6"
        case "half":
            return "AM" if written.isupper() else "am"
        case "zone" if written.isalpha():
            return f"zone_{written.upper()}"
        case "zone":
            return {len("+09"): "zone_hours", len("+0900"): "zone_compact"}.get(len(written), "zone")
    return {"minute": "mm", "second": "ss", "ordinal": "th"}[part]


def _fields(moment: datetime.datetime) -> dict[str, str]:
    """Each field that a pattern may have, with its text for this moment."""
    month = dates.MONTHS[moment.month - 1]
    weekday = _WEEKDAYS[moment.weekday()]
    hour_of_half = (moment.hour - 1) % 12 + 1
    half = "am" if moment.hour < 12 else "pm"
    compact_zone = moment.strftime("%z")
    zone = f"{compact_zone[:3]}:{compact_zone[3:5]}"
    return {
        "YYYY": f"{moment.year:04}",
        "YY": f"{moment.year % 100:02}",
        "MMMM": month,
        "MMMM_upper": month.upper(),
        "MMM": month[:3],
        "MMM_upper": month[:3].upper(),
        "MM": f"{moment.month:02}",
        "M": str(moment.month),
        "DD": f"{moment.day:02}",
        "D": str(moment.day),
        "th": "th" if 11 <= moment.day <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(moment.day % 10, "th"),
        "dddd": weekday,
        "ddd": weekday[:3],
        "HH": f"{moment.hour:02}",
        "H": str(moment.hour),
        "hh": f"{hour_of_half:02}",
        "h": str(hour_of_half),
        "mm": f"{moment.minute:02}",
        "ss": f"{moment.second:02}",
        "fraction3": f"{moment.microsecond // 1000:03}",
        "fraction6": f"{moment.microsecond:06}",
        "am": half,
        "AM": half.upper(),
        "zone": zone,
        "zone_compact": compact_zone,
        "zone_hours": zone.removesuffix(":00"),
        **{f"zone_{name}": zone if moment.utcoffset() else name for name in ("Z", "UTC", "GMT")},
    }


def _pad(pattern: str) -> str:
    """The pattern with two digits in every field of a day, month or hour."""
    for padded, unpadded in _UNPADDED.items():
        pattern = pattern.replace(unpadded, padded)
    return pattern


def _unpad(pattern: str, seen: list[str]) -> str:
    """A field has no leading zero if any cell shows it with one digit."""
    for padded, unpadded in _UNPADDED.items():
        if any(unpadded in one for one in seen):
            pattern = pattern.replace(padded, unpadded)
    return pattern
