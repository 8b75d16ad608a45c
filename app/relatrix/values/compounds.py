"""Quantities that are written in several units at once, such as `2h 15m`, `PT1H30M`, `5'11"` and `7 lb 4 oz`."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc


class Compound(NamedTuple):
    """One way of writing a quantity in several units."""

    unit: str  # of the value
    sizes: dict[str, int]  # of each part in that unit, largest first
    patterns: tuple[str, ...]  # for both RE2 and Python's `re`, with a named group for each part


def _part(name: str, spellings: str) -> str:
    return rf"(?:(?P<{name}>\d{{1,6}}(?:\.\d{{1,9}})?) ?(?:{spellings}),? ?)?"


_DURATION_IN_WORDS = (
    _part("days", "days?|d")
    + _part("hours", r"hours?|hrs?\.?|h")
    + _part("minutes", r"minutes?|mins?\.?|m")
    + _part("seconds", r"seconds?|secs?\.?|s")
)
_DURATION_IN_ISO = f"P{_part('days', 'D')}T{_part('hours', 'H')}{_part('minutes', 'M')}{_part('seconds', 'S')}"
# As pandas, Python and PostgreSQL write it.
_DURATION_WITH_DAYS = r"(?P<days>\d{1,6}) days?,? (?P<hours>\d\d?):(?P<minutes>\d\d):(?P<seconds>\d\d(?:\.\d{1,9})?)"

DURATION = "d h m s"
# By the name that stands for such cells' written unit.
COMPOUNDS = {
    DURATION: Compound(
        "seconds",
        {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1},
        (_DURATION_IN_WORDS, _DURATION_IN_ISO, _DURATION_WITH_DAYS),
    ),
    "ft in": Compound("in", {"feet": 12, "inches": 1}, (_part("feet", r"ft\.?|'") + _part("inches", r"in\.?|\"|''"),)),
    "lb oz": Compound("oz", {"pounds": 16, "ounces": 1}, (_part("pounds", r"lbs?\.?") + _part("ounces", r"oz\.?"),)),
}
_MAY_BE_COMPOUND = r"(?i)^\d[\d.]* ?[dhmfl'][a-z]{0,6}[., ]{0,3}\d|^P(?:\d+D)?T\d"
_FIELD = re.compile(r"\{(\w+)")


def read(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each text's value and the name of its compound. Both are null for any other text."""
    values = pa.nulls(len(texts), pa.float64())
    names = pa.nulls(len(texts), pa.string())
    may_be_compound = pc.match_substring_regex(texts, _MAY_BE_COMPOUND)
    if not may_be_compound.true_count:
        return values, names
    texts = pc.if_else(may_be_compound, texts, None)
    for name, compound in COMPOUNDS.items():
        for pattern in compound.patterns:
            parts = pc.extract_regex(texts, f"(?i)^{pattern}$")
            total = pa.scalar(0.0)
            for part, size in compound.sizes.items():
                count = pc.cast(pc.ascii_lpad(pc.struct_field(parts, part), 1, "0"), pa.float64())
                total = pc.add(total, pc.multiply(count, size))
            values = pc.coalesce(values, pc.round(total, 6))
            names = pc.if_else(parts.is_valid(), name, names)
    return values, names


def infer_template(name: str, examples: list[str]) -> str:
    """How a column writes the compound, as in `{hours}h {minutes}m`, by the example that has the most parts."""
    matches = (re.fullmatch(pattern, text, re.IGNORECASE) for text in examples for pattern in COMPOUNDS[name].patterns)
    fullest = max(filter(None, matches), key=lambda match: sum(map(bool, match.groups())))
    template = fullest.string
    for part, digits in reversed(fullest.groupdict().items()):
        if digits:
            start, end = fullest.span(part)
            is_padded = ":" in fullest.string[start - 1 : end + 1] or re.match(r"0\d", digits)
            template = template[:start] + (f"{{{part}:0>2}}" if is_padded else f"{{{part}}}") + template[end:]
    return template


def smallest_size(template: str) -> int:
    """The size of the template's smallest part, in the compound's unit."""
    return min(_sizes(template).values())


def write(value: float, template: str) -> str:
    """The value in the template. The first part takes all that is too large for the others, the last any fraction."""
    counts = {}
    *larger, (last_part, last_size) = _sizes(template).items()
    for part, size in larger:
        count, value = divmod(value, size)
        counts[part] = str(int(count))
    counts[last_part] = f"{value / last_size:.9f}".rstrip("0").rstrip(".")
    if ":{" in template:  # the padding must not count the fraction
        whole, point, fraction = counts[last_part].partition(".")
        counts[last_part] = whole.zfill(2) + point + fraction
    return template.format(**counts)


def _sizes(template: str) -> dict[str, int]:
    sizes = {part: size for compound in COMPOUNDS.values() for part, size in compound.sizes.items()}
    return {part: sizes[part] for part in _FIELD.findall(template)}
