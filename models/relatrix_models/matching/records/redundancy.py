"""Which fields to weigh. What one field repeats of others must count once, as a full name beside its parts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relatrix_models.data.graph import Ids
from relatrix_models.matching.records.fields import BLANK, Field

_MOST_FIELDS = 24
_SAMPLED_RECORDS = 300
_FEWEST_RECORDS = 10  # that have both of two fields, to show that one repeats the other
_NEARLY_ALWAYS = 0.9
_LEAST_SHARE_LEFT = 0.1  # of a field's cells must say something more, for it to be kept


def choose_fields(fields: Sequence[Field]) -> list[Field]:
    """The fields with the rarest values first, so that nothing depends on the order of the columns.

    A text that is made up of several others keeps only its further words. One that equals another is left out.
    """
    kept = sorted(fields, key=lambda field: (field.chance_of_agreeing, field.headings))[:_MOST_FIELDS]
    count = len(kept[0].codes)
    sample = np.arange(0, count, count // _SAMPLED_RECORDS + 1)
    texts = [field for field in kept if field.is_varied_text(count) and not field.is_prose]
    words = {field: [set(text.split()) for text in _texts_of(field, sample)] for field in texts}
    for whole in texts:
        parts = [part for part in words if part is not whole and _contains(words[whole], words[part])]
        if any(_contains(words[part], words[whole]) for part in parts) or len(parts) > 1:
            del words[whole]
            rest = _without_words_of(whole, parts)
            if rest.is_filled.sum() >= _LEAST_SHARE_LEFT * whole.is_filled.sum():
                kept[kept.index(whole)] = rest
            else:
                kept.remove(whole)
    return kept


def _texts_of(field: Field, records: Ids | slice) -> list[str]:
    return list(np.append(field.texts, "")[field.codes[records]])


def _contains(wholes: list[set[str]], parts: list[set[str]]) -> bool:
    """Whether nearly every part is within its record's whole."""
    verdicts = [part <= whole for whole, part in zip(wholes, parts, strict=True) if part]
    return len(verdicts) >= _FEWEST_RECORDS and sum(verdicts) >= _NEARLY_ALWAYS * len(verdicts)


def _without_words_of(whole: Field, parts: Sequence[Field]) -> Field:
    ids: dict[str, int] = {}
    codes = []
    for text, *others in zip(*(_texts_of(field, slice(None)) for field in (whole, *parts)), strict=True):
        repeated = " ".join(others).split()
        rest = " ".join(word for word in text.split() if word not in repeated)
        codes.append(ids.setdefault(rest, len(ids)) if rest else BLANK)
    return replace(whole, codes=np.array(codes, dtype=np.int64), texts=np.array(list(ids), dtype=object))
