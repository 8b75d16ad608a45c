"""Cells that hold the right value in a stray format: another unit, another order of day and month, other marks."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate

import numpy as np
import pyarrow.compute as pc
from rapidfuzz.distance import OSA

from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.date_style import DateStyle, read_day, split_time
from relatrix_models.tables.cleaning.density import UNRELATED, Density
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import Finding, Repair, quote
from relatrix_models.tables.cleaning.number_style import NumberStyle, read_digits, split_number
from relatrix_models.tables.cleaning.options import Unit
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT
from relatrix_models.tables.constraints.grouping import count_codes

_SURE = 0.97  # that a value is meant as it reads, where only its marks differ from the rest
_UNKNOWN_WORDS = 0.4  # that words beside a number say nothing, as `approx` does not and `each` may
_CHANGES_MEANING = re.compile(r"[<>≤≥~≈+±()−–]|(?<!\w)-|-(?!\w)")
_RARE = 0.02  # of a column: a unit in more of its cells is no typo
_MIN_SHARE = 0.6  # of a column's cells that must have one pattern, before the others are strays

_Rewrite = tuple[int, str, str, float, str]  # a text's code, its repair, the pattern, the probability and the reason


def find_stray_formats(draft: Draft) -> Iterator[Finding]:
    for cells in draft.columns:
        if len(cells.sample) < MIN_SUPPORT:
            continue
        if cells.date_style is not None and cells.date_style.day_format != "%Y%m%d":
            rewrites = _rewrite_dates(cells, cells.date_style)
        elif cells.number_style is not None and (cells.is_measure or not _is_code(cells)):
            rewrites = _rewrite_numbers(cells, cells.number_style, draft.options.read_unit)
        else:
            rewrites = _rewrite_codes(cells)
        for code, text, pattern, probability, reason in rewrites:
            suspicion = max(probability, _SURE * cells.is_stray[code])
            for row in cells.rows_with(code):
                yield Finding(row, cells.name, pattern, suspicion, reason, Repair(text, probability))


def _is_code(cells: Cells) -> bool:
    """Whether most cells are digits of one length, as postcodes and telephone numbers are."""
    lengths = Counter(len(text) for text in cells.sample if text.isdigit())
    return any(length > 3 and count >= _MIN_SHARE * len(cells.sample) for length, count in lengths.items())


def _rewrite_dates(cells: Cells, style: DateStyle) -> Iterator[_Rewrite]:
    """Whether `03/04` has the day first is learned from the column's other dates in that format."""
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
    for code, days in readings.items():
        votes: dict[float, float] = defaultdict(float)
        for day_format, day in days.items():
            has_usual_order = re.findall("[mdY]", day_format.replace("y", "Y")) == re.findall("[mdY]", style.day_format)
            is_near = first - margin / 10 <= day <= last + margin / 10
            votes[day] += weights[day_format] * (10 if has_usual_order else 1) * (1 if is_near else 0.05)
        if not votes:
            continue
        day = max(votes, key=votes.__getitem__)
        text = style.write(day) + split_time(cells.texts[code])[1]
        reason = f"{cells.name} writes its dates like {style.write(first)}"
        yield code, text, f"date {min(days)}", _SURE * votes[day] / sum(votes.values()), reason


def _rewrite_numbers(cells: Cells, style: NumberStyle, read_unit: Callable[[str], Unit] | None) -> Iterator[_Rewrite]:
    """The strays with the same text around them are judged together, by how well their sizes fit the column."""
    strays: dict[tuple[str, str], list[tuple[int, float]]] = defaultdict(list)
    other_mark = "," if style.decimal_mark == "." else "."
    for code in np.flatnonzero(~cells.matches(style.pattern)).tolist():
        if parts := split_number(cells.texts[code]):
            number = read_digits(parts.digits, style.decimal_mark)
            number = read_digits(parts.digits, other_mark) if math.isnan(number) else number
            if not math.isnan(number):
                strays[parts.prefix, parts.suffix].append((code, -number if parts.sign else number))
    if not strays:
        return
    density = Density.fit(np.array([style.read(text) for text in cells.sample]))
    has_many_numbers = cells.matches(style.pattern).sum() >= MIN_SUPPORT
    example = next(text for text in cells.sample if not math.isnan(style.read(text)))
    for (prefix, suffix), members in strays.items():
        numbers = np.array([number for _, number in members])
        is_rare = cells.counts[[code for code, _ in members]].sum() <= max(_RARE * cells.counts.sum(), 1)
        is_misspelled = is_rare and prefix == style.prefix and _is_typo(suffix, style.suffix) and has_many_numbers
        priors = _guess_factors(prefix, suffix, style, read_unit) or ({1.0: 0.99} if is_misspelled else {})
        if not priors or (np.all(numbers == 1) and f"{suffix}s" == style.suffix):  # 1 day, 2 days
            continue
        # The strays are not independent of each other, so many of them count as no more than three.
        evidence = min(len(members), 3)
        fits = {factor: np.exp(np.log(density.per_ratio(numbers * factor) / UNRELATED).mean()) for factor in priors}
        weights = {factor: prior * fits[factor] ** evidence for factor, prior in priors.items()}
        factor = max(weights, key=weights.__getitem__)
        probability = weights[factor] / (sum(weights.values()) + 1 - sum(priors.values()))
        probability = min(probability, sum(priors.values()) ** 0.5)  # a fitting size does not show what words mean
        reason = f"{cells.name} is written like {quote(example)}"
        if factor != 1:
            reason += f", and {quote(f'{prefix}1{suffix}')} is {quote(style.write(factor))}"
        elif (prefix, suffix) != (style.prefix, style.suffix):
            reason += ", and this number is of the same size as the rest"
        for code, number in members:
            is_exact = math.log10(factor).is_integer()
            converted = number * factor if is_exact else round(number * factor, style.max_decimals)
            yield code, style.write(converted), f"{prefix}#{suffix}", probability, reason


def _guess_factors(
    prefix: str, suffix: str, style: NumberStyle, read_unit: Callable[[str], Unit] | None
) -> dict[float, float]:
    """What a number between these texts may have to be multiplied by, each factor with its prior probability."""
    written = f"{prefix} {suffix}".strip()
    usual = f"{style.prefix} {style.suffix}".strip()
    if _CHANGES_MEANING.findall(written) != _CHANGES_MEANING.findall(usual):
        return {}
    if re.sub(r"[\s.]", "", written.lower()) == re.sub(r"[\s.]", "", usual.lower()) and not written.startswith("M"):
        return {1.0: 0.999}
    if len(prefix) == 1 and prefix.isalpha():  # a code, such as M23
        return {}
    if read_unit is not None and (unit := read_unit(written)).is_known:
        usual_unit = read_unit(usual)
        if unit.quantity == usual_unit.quantity:
            factor = float(unit.size / usual_unit.size)
            return {1.0: 0.999} if factor == 1 else {factor: 0.95, 1.0: 0.02}
        if written == "%" and not usual:
            return {1.0: 0.5, 0.01: 0.45}
        if not written:
            return {1.0: 0.5, 100.0: 0.45} if usual == "%" else {1.0: 0.9}
        return {} if usual else {1.0: 0.9 if len(written) > 1 or not written.isalpha() else 0.6}
    has_usual_unit = prefix.startswith(style.prefix) and suffix.lower().startswith(style.suffix.lower())
    return {1.0: _UNKNOWN_WORDS} if has_usual_unit and len(written) > len(usual) + 2 else {}


def _is_typo(suffix: str, usual: str) -> bool:
    """Of a unit's name. A typo that made it longer may have hit the number's last digit instead."""
    return 3 < len(suffix) <= len(usual) and 3 * OSA.distance(suffix, usual) <= len(suffix)


def _rewrite_codes(cells: Cells) -> Iterator[_Rewrite]:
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
    for code in np.flatnonzero((mask_codes != usual) & ~cells.means_no_value).tolist():
        text = cells.texts[code]
        own_mask: str = masks[code].as_py()
        probability = _SURE
        if has_leading_zeros and text.isdigit() and 0 < len(mask) - len(text) <= 2:
            repair = text.zfill(len(mask))
            # It may as well have lost another digit, unless the result begins like other codes.
            is_like_others = any(example[:2] == repair[:2] for example in examples)
            probability = 0.9 if is_like_others else 0.5
        elif re.sub("[^9a]", "", own_mask) == slots and _has_same_parts(own_mask, mask) and text[0] not in "-+<>":
            repair = _fill_mask(mask, text)
        else:
            continue
        yield code, repair, own_mask, probability, f"{cells.name} is written like {quote(examples[0])}"


def _has_same_parts(mask: str, usual: str) -> bool:
    """Whether the marks stand only where the usual ones do. A long run of digits may be broken up anywhere."""
    ends, usual_ends = (set(accumulate(map(len, re.findall("[9a]+", one)))) for one in (mask, usual))
    return ends <= usual_ends or (usual.isdigit() and len(usual) >= 7 and not re.fullmatch(r"9+\.9+", mask))


def _fill_mask(mask: str, text: str) -> str:
    """The text's letters and digits, between the mask's marks."""
    characters = iter(re.findall(r"[^\W_]", text))
    return re.sub("[9a]", lambda _: next(characters, ""), mask)
