"""How a column's cells are written: a pattern of digits with the text around them, such as `# kg` or `###-####`."""

import re
from dataclasses import dataclass
from typing import ClassVar

import pyarrow.compute as pc

from relatrix_models.data.table import Column
from relatrix_models.tables.constraints.constraint import MIN_CONFIDENCE, MIN_SUPPORT, Constraint
from relatrix_models.tables.constraints.grouping import sample_rows
from relatrix_models.tables.constraints.placeholders import means_no_value

NUMBER = r"[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?|\B\.[0-9]+"
_SAMPLED_CELLS = 1000
_LETTER_RUNS = re.compile(r"[^\W\d_]")


@dataclass(frozen=True, eq=False)
class Format(Constraint):
    """In ``pattern``, `9` is a digit, `A` and `a` are letters, and `#` is a number of any length."""

    kind: ClassVar[str] = "format"
    pattern: str


def mask_numbers(text: str) -> str:
    """With `#` for each number, so that `12.5 oz` gives `# oz`."""
    return re.sub(NUMBER, "#", text)


def mask_digits(text: str) -> str:
    """With `9` for each digit, so that `555-0123` gives `999-9999`."""
    return re.sub(r"[0-9]", "9", text)


def mask_characters(text: str) -> str:
    """With `9` for each digit and `A` or `a` for each letter, so that `NW1 6xe` gives `AA9 9aa`."""
    return _LETTER_RUNS.sub(lambda letter: "A" if letter[0].isupper() else "a", mask_digits(text))


def mine_format(column: Column) -> Format | None:
    """The strictest pattern that nearly all cells follow. A plain number or a plain word is no format."""
    if column.written is None and not column.levels:
        return None
    texts = column.texts.drop_null()
    counted = pc.value_counts(texts.take(sample_rows(len(texts), _SAMPLED_CELLS))).to_pylist()
    counts = {entry["values"]: entry["counts"] for entry in counted if not means_no_value(entry["values"])}
    total = sum(counts.values())
    if len(counts) < MIN_SUPPORT / 2 or total < MIN_SUPPORT:
        return None
    if column.kind == "number" and all(text.lstrip("-").replace(".", "").isdigit() for text in counts):
        return None

    for mask in (mask_digits, mask_numbers, mask_characters):
        followers: dict[str, list[str]] = {}
        for text in counts:
            followers.setdefault(mask(text), []).append(text)
        sizes = {pattern: sum(counts[text] for text in texts) for pattern, texts in followers.items()}
        pattern = max(sizes, key=sizes.__getitem__)
        is_plain = pattern == "#" or (pattern.isalpha() and not pattern.isupper())
        if sizes[pattern] >= MIN_CONFIDENCE * total and len(followers[pattern]) > 1 and not is_plain:
            example = max(followers[pattern], key=counts.__getitem__)
            text = f"{column.name} is written as {pattern}, like {example}"
            support = round(len(texts) * total / min(len(texts), _SAMPLED_CELLS))
            return Format((column.name,), text, support, sizes[pattern] / total, pattern)
    return None
