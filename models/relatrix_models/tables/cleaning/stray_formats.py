"""Cells that hold the right value in a stray format: dates, times of day, codes, and numbers with their units."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate

import numpy as np
import pyarrow.compute as pc

from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.date_style import SERIAL, DateStyle, read_day, split_time
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import Finding, Respelling, quote
from relatrix_models.tables.cleaning.stray_numbers import respell_lookalike_letters, respell_numbers
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT
from relatrix_models.tables.constraints.grouping import count_codes

_SURE = 0.97  # that a value is meant as it reads, where only its marks differ from the rest
_MIN_SHARE = 0.6  # of a column's cells that must have one pattern, before the others are strays
_NEXT_DAYS = 7  # in a table that is sorted by date, a row lies no further from the one beside it
_CLOCK = r"^(\d\d?):([0-5]\d(?::[0-5]\d)?)"
_HALF_OF_DAY = r" ?([AaPp])\.?(?:[Mm]\.?)?$"


def find_stray_formats(draft: Draft) -> Iterator[Finding]:
    for cells in draft.columns:
        if len(cells.sample) < MIN_SUPPORT:
            continue
        respellings = [*respell_lookalike_letters(cells), *_respell_times(cells)]
        if cells.date_style is not None and cells.date_style.day_format != "%Y%m%d":
            respellings += [*_respell_dates(cells, cells.date_style), *_drop_midnights(cells)]
        elif cells.number_style is not None and (cells.is_measure or not _is_code(cells)):
            respellings += respell_numbers(cells, cells.number_style, draft.options.read_unit)
        else:
            respellings += _respell_codes(cells)
        yield from cells.apply(respellings)


def _respell_times(cells: Cells) -> Iterator[Respelling]:
    """Times with `am` or `pm`, in a column that has the 24-hour clock or spells those another way."""
    times = [match for text in cells.sample if (match := re.match(f"{_CLOCK}($|{_HALF_OF_DAY})", text))]
    if len(times) < _MIN_SHARE * len(cells.sample):
        return
    spellings = Counter(match[3].replace("P", "A").replace("p", "a") for match in times)
    usual, count = spellings.most_common(1)[0]
    width = 2 if any(match[1].startswith("0") for match in times) else 1
    for code in np.flatnonzero(cells.matches(_CLOCK + _HALF_OF_DAY)).tolist() if count > len(times) / 2 else ():
        hour, rest, half = re.findall(_CLOCK + _HALF_OF_DAY, cells.texts[code])[0]
        is_afternoon = half in "Pp"
        if usual:
            text = f"{int(hour):0{width}}:{rest}{usual.replace('A', 'P').replace('a', 'p') if is_afternoon else usual}"
        else:
            text = f"{int(hour) % 12 + 12 * is_afternoon:0{width}}:{rest}"
        if text != cells.texts[code]:
            yield Respelling(code, text, "time", _SURE, f"{cells.name} is written like {quote(times[0][0])}")


def _is_code(cells: Cells) -> bool:
    """Whether most cells are digits of one length, as postcodes and telephone numbers are."""
    lengths = Counter(len(text) for text in cells.sample if text.isdigit())
    return any(length > 3 and count >= _MIN_SHARE * len(cells.sample) for length, count in lengths.items())


def _respell_dates(cells: Cells, style: DateStyle) -> Iterator[Respelling]:
    """Whether `03/04` has the day first is learned from the column's other dates in that format, and the next rows."""
    codes = np.flatnonzero(~cells.matches(style.pattern) | cells.is_stray).tolist()
    readings = {code: read_day(split_time(cells.texts[code])[0]) for code in codes}
    usual = np.array([style.read(text) for text in cells.sample])
    first, last = np.nanmin(usual), np.nanmax(usual)
    margin = max(last - first, 31)
    weights: dict[str, float] = defaultdict(lambda: 1.0)
    for days in readings.values():
        if len(set(days.values())) == 1:
            for day_format in days:
                weights[day_format] += 3  # a date that reads only one way speaks for its whole format
    in_rows = np.append(cells.values, np.nan)[cells.codes]
    is_sorted = np.mean(np.abs(np.diff(in_rows)) <= _NEXT_DAYS) > _MIN_SHARE
    for code, days in readings.items():
        row = cells.rows_with(code)[0]
        neighbours = in_rows[[max(row - 1, 0), min(row + 1, len(in_rows) - 1)]]
        votes: dict[float, float] = defaultdict(float)
        for day_format, day in days.items():
            has_usual_order = re.findall("[mdY]", day_format.replace("y", "Y")) == re.findall("[mdY]", style.day_format)
            is_near = first - margin / 10 <= day <= last + margin / 10
            if is_sorted and len(set(days.values())) > 1:
                is_near = bool(np.any(np.abs(neighbours - day) <= _NEXT_DAYS))
            if day_format == SERIAL and not is_near:
                continue
            votes[day] += weights[day_format] * (10 if has_usual_order else 1) * (1 if is_near else 0.05)
        if not votes:
            continue
        day = max(votes, key=votes.__getitem__)
        text = style.write(day) + split_time(cells.texts[code])[1]
        reason = f"{cells.name} writes its dates like {style.write(first)}"
        yield Respelling(code, text, f"date {min(days)}", _SURE * votes[day] / sum(votes.values()), reason)


def _drop_midnights(cells: Cells) -> Iterator[Respelling]:
    """The `00:00:00` that a program adds to a day, in a column that has no other times."""
    has_time = cells.matches(r"\d:\d\d")
    is_midnight = cells.matches(r"[ T]0?0:00(:00(\.0+)?)?$")
    if np.array_equal(has_time, is_midnight) and cells.counts[has_time].sum() < (1 - _MIN_SHARE) * cells.counts.sum():
        for code in np.flatnonzero(is_midnight).tolist():
            day = split_time(cells.texts[code])[0]
            yield Respelling(code, day, "midnight", _SURE, f"The other dates of {cells.name} have no time of day")


def _respell_codes(cells: Cells) -> Iterator[Respelling]:
    """Codes of a fixed pattern, such as `(999) 999-9999`, with other marks between them or without leading zeros."""
    masks = pc.replace_substring_regex(pc.replace_substring_regex(cells.distinct, r"\d", "9"), r"\pL", "a")
    encoded = pc.dictionary_encode(masks)
    mask_codes = encoded.indices.to_numpy()
    counts = count_codes(mask_codes[cells.codes[cells.in_rows(~cells.means_no_value)]])
    usual = int(counts.argmax())
    mask: str = encoded.dictionary[usual].as_py()
    share = counts[usual] / counts.sum()
    if share < _MIN_SHARE or mask.count("9") < 3:
        return
    examples = [cells.texts[code] for code in np.flatnonzero(mask_codes == usual).tolist()]
    slots = re.sub("[^9a]", "", mask)
    has_leading_zeros = mask.isdigit() and any(text.startswith("0") for text in examples)
    is_hierarchy = has_leading_zeros and _are_parents(cells, examples)
    for code in np.flatnonzero((mask_codes != usual) & ~cells.means_no_value).tolist():
        text = cells.texts[code]
        own_mask: str = masks[code].as_py()
        probability = _SURE
        if has_leading_zeros and text.isdigit() and 0 < len(mask) - len(text) <= 2:
            repair = text.zfill(len(mask))
            # It may as well have lost another digit, unless the result begins like other codes.
            is_like_others = any(example[:2] == repair[:2] for example in examples)
            probability = 0.9 if is_like_others and not is_hierarchy else 0.5
        elif re.sub("[^9a]", "", own_mask) == slots and _has_same_parts(own_mask, mask) and text[0] not in "-+<>":
            repair = _fill_mask(mask, text)
        else:
            continue
        yield Respelling(code, repair, own_mask, probability, f"{cells.name} is written like {quote(examples[0])}")


def _are_parents(cells: Cells, full_codes: list[str]) -> bool:
    """Whether the shorter codes head groups of the full ones, as 101 does 1010 and 1011 in a classification."""
    length = len(full_codes[0])
    beginnings = {code[:end] for code in full_codes for end in (length - 2, length - 1)}
    short = [text for text in cells.texts if text.isdigit() and length - 2 <= len(text) < length]
    return sum(text in beginnings for text in short) > max(0.8 * len(short), 3)


def _has_same_parts(mask: str, usual: str) -> bool:
    """Whether the marks stand only where the usual ones do. A long run of digits may be broken up anywhere."""
    ends, usual_ends = (set(accumulate(map(len, re.findall("[9a]+", one)))) for one in (mask, usual))
    return ends <= usual_ends or (usual.isdigit() and len(usual) >= 7 and not re.fullmatch(r"9+\.9+", mask))


def _fill_mask(mask: str, text: str) -> str:
    """The text's letters and digits, between the mask's marks."""
    characters = iter(re.findall(r"[^\W_]", text))
    return re.sub("[9a]", lambda _: next(characters, ""), mask)
