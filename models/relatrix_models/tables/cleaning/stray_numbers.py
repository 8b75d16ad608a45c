"""Numbers in a stray format: another unit, another decimal mark, or words beside them."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
from rapidfuzz.distance import OSA

from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.density import UNRELATED, Density
from relatrix_models.tables.cleaning.findings import Respelling, quote
from relatrix_models.tables.cleaning.number_style import NumberStyle, read_digits, split_number
from relatrix_models.tables.cleaning.options import Unit
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT, Floats

_SAME_UNIT = 0.999
_UNKNOWN_WORDS = 0.4  # that words beside a number say nothing, as `approx` does not and `each` may
_CHANGES_MEANING = re.compile(r"[<>≤≥~≈+±()−–]|(?<!\w)-|-(?!\w)")
_STRAY_MARKS = r"""[!;:,"'`\[\]#\u200b\ufeff]"""  # which say nothing about a number
_STRAY_MARK = 0.9
_USUAL_UNITS = ("mm", "cm", "m", "km", "g", "kg", "ml", "l")
_OTHER_UNIT = 0.03
_RARE = 0.02  # of a column: a unit in more of its cells is no typo
_MOST_PEERS = 10  # strays with the same unit are not independent, so many of them count as no more than these
_LOOKALIKE_DIGITS = str.maketrans("OolISB", "001158")
_LOOKALIKE_LETTER = 0.9


def respell_numbers(cells: Cells, style: NumberStyle, read_unit: Callable[[str], Unit] | None) -> Iterator[Respelling]:
    """The strays with the same text around them are judged together, by how well their sizes fit the column."""
    if cells.matches(style.pattern).all():
        return
    density = Density.fit(np.array([style.read(text) for text in cells.sample]))
    strays = _gather_strays(cells, style, density)
    has_many_numbers = cells.matches(style.pattern).sum() >= MIN_SUPPORT
    example = next(text for text in cells.sample if not math.isnan(style.read(text)))
    for (prefix, suffix), by_code in strays.items():
        numbers = np.array(list(by_code.values()))
        priors = _guess_factors(prefix, suffix, style, read_unit)
        is_rare = cells.counts[list(by_code)].sum() <= max(_RARE * cells.counts.sum(), 1)
        if not priors and is_rare and has_many_numbers and prefix == style.prefix and _is_typo(suffix, style.suffix):
            priors = {1.0: 0.99}
        if not priors or (np.all(numbers == 1) and f"{suffix}s" == style.suffix):  # 1 day, 2 days
            continue
        factors, probabilities = _choose_factors(numbers, priors, density)
        for (code, number), factor, chance in zip(
            by_code.items(), factors.tolist(), probabilities.tolist(), strict=True
        ):
            reason = f"{cells.name} is written like {quote(example)}"
            if factor != 1:
                reason += f", and {quote(f'{prefix}1{suffix}')} is {quote(style.write(factor))}"
            elif priors[factor] < 0.99:
                reason += ", and this number is of the same size as the rest"
            is_exact = math.log10(factor).is_integer()
            converted = number * factor if is_exact else round(number * factor, style.max_decimals)
            yield Respelling(code, style.write(converted), f"{prefix}#{suffix}", chance, reason)


def _gather_strays(cells: Cells, style: NumberStyle, density: Density) -> dict[tuple[str, str], dict[int, float]]:
    """By prefix and suffix, the number in each text that is not in the style. `1,250` is read as it fits the rest."""
    strays: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    other_mark = "," if style.decimal_mark == "." else "."
    for code in np.flatnonzero(~cells.matches(style.pattern)).tolist():
        if parts := split_number(cells.texts[code]):
            readings = [read_digits(parts.digits, mark) for mark in (style.decimal_mark, other_mark)]
            numbers = [-number if parts.sign else number for number in readings if not math.isnan(number)]
            is_in_doubt = len(set(numbers)) > 1 and other_mark in parts.digits and style.max_decimals >= 3
            if is_in_doubt and (parts.prefix, parts.suffix) == (style.prefix, style.suffix):
                numbers = [numbers[density.per_ratio(numbers).argmax()]]
            if numbers:
                strays[parts.prefix, parts.suffix][code] = numbers[0]
    return strays


def _choose_factors(numbers: Floats, priors: dict[float, float], density: Density) -> tuple[Floats, Floats]:
    """Each number's likeliest factor and its chance. What fits the other numbers is likelier for this one."""
    factors = np.array(list(priors))
    known = sum(priors.values())
    prior = np.array([*priors.values(), 1 - known])  # the last is that the number means something else
    fits = np.column_stack([density.per_ratio(numbers[:, None] * factors), np.full(len(numbers), UNRELATED)])
    peer_weight = min(_MOST_PEERS / len(numbers), 1)
    probabilities = np.zeros_like(fits)
    for _ in range(5):
        probabilities = fits * (prior + peer_weight * (probabilities.sum(axis=0) - probabilities))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    # A fitting size does not show what unknown words mean.
    return factors[probabilities[:, :-1].argmax(axis=1)], probabilities[:, :-1].max(axis=1).clip(max=math.sqrt(known))


def _guess_factors(
    prefix: str, suffix: str, style: NumberStyle, read_unit: Callable[[str], Unit] | None
) -> dict[float, float]:
    """What a number between these texts may have to be multiplied by, each factor with its prior probability."""
    written = f"{prefix} {suffix}".strip()
    usual = f"{style.prefix} {style.suffix}".strip()
    if _CHANGES_MEANING.findall(written) != _CHANGES_MEANING.findall(usual):
        return {}
    if re.sub(r"[\s.]", "", written.lower()) == re.sub(r"[\s.]", "", usual.lower()) and not written.startswith("M"):
        return {1.0: _SAME_UNIT}
    if re.sub(_STRAY_MARKS, "", written).strip() == usual:
        return {1.0: _STRAY_MARK}
    if prefix.isalpha() and len(prefix) < len("USD"):  # a code, such as M23 or CM217
        return {}
    if read_unit is not None and (unit := read_unit(written)).is_known:
        usual_unit = read_unit(usual)
        if unit.quantity == usual_unit.quantity:
            factor = float(unit.size / usual_unit.size)
            return {1.0: _SAME_UNIT} if factor == 1 else {factor: 0.95} | ({1.0: 0.02} if usual else {})
        if written == "%" and not usual:
            return {1.0: 0.5, 0.01: 0.45}
        if not written:
            return {1.0: 0.5, 100.0: 0.45} if usual == "%" else {1.0: 0.9}
        if usual:
            return {}
        same = {1.0: 0.9 if len(written) > 1 or not written.isalpha() else 0.6}
        # The column does not name its unit, which may be another of the same quantity.
        others = [other for other in map(read_unit, _USUAL_UNITS) if other.quantity == unit.quantity]
        return same | {float(unit.size / other.size): _OTHER_UNIT for other in others if other.size != unit.size}
    has_usual_unit = prefix.startswith(style.prefix) and suffix.lower().startswith(style.suffix.lower())
    return {1.0: _UNKNOWN_WORDS} if has_usual_unit and len(written) > len(usual) + 2 else {}


def _is_typo(suffix: str, usual: str) -> bool:
    """Of a unit's name. A typo that made it longer may have hit the number's last digit instead."""
    return 3 < len(suffix) <= len(usual) and 3 * OSA.distance(suffix, usual) <= len(suffix)


def respell_lookalike_letters(cells: Cells) -> Iterator[Respelling]:
    """A letter that was typed or scanned for a digit, as in `1O5`, in a column of plain numbers."""
    is_plain = cells.matches(r"^-?[\d.,]+$")
    if cells.counts[is_plain].sum() < 0.8 * cells.counts[~cells.means_no_value].sum():
        return
    lengths = {len(text) for text in cells.sample}
    # At the end of a number, only an O is no unit or suffix.
    for code in np.flatnonzero(
        cells.matches(r"^-?[\d.OolI][\d.OolISB]*[\dOo]$") & cells.matches(r"\d") & ~is_plain
    ).tolist():
        text = cells.texts[code].translate(_LOOKALIKE_DIGITS)
        probability = _LOOKALIKE_LETTER if len(text) in lengths else _LOOKALIKE_LETTER / 2
        yield Respelling(
            code, text, "letter for digit", probability, "A letter stands for the digit that it looks like"
        )
