"""A first guess at which records of one table are one thing, from which EM starts.

Until a thing's records are counted as one, its name looks as common as a category, and so proves nothing.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from relatrix_models.data.graph import Ids, distinct, pack
from relatrix_models.matching.records.fields import Field, group_equal_texts
from relatrix_models.matching.records.words import edit_distances

_LEAST_SHARE_MISSPELT = 0.1  # of a field's distinct values; lists of towns or currencies have a few in 100
_SHORTEST_MISSPELT = 8  # letters; shorter values are often two edits apart by chance
_MOST_GROWTH_BY_CHANCE = 1.5  # of the number of distinct names, when their parts are dealt out anew
_MOST_SHARE_OF_A_PART = 0.25  # a commoner part, such as `Ltd` or none, is no half of a name
_NAME_HEADING = re.compile(r"name|title", re.IGNORECASE)


def seed_things(fields: Sequence[Field]) -> Ids:
    """Each record's thing, as the lowest of its records.

    Records start as one if they have the same name, where only one field can be a name, and it was typed again and
    again in many spellings. Otherwise each starts alone.
    """
    records = np.arange(len(fields[0].codes))
    wordy = [field for field in fields if field.is_varied_text(len(records)) and field.is_name]
    headed = [field for field in wordy if _NAME_HEADING.search(field.headings[0])]
    names = headed or wordy
    if len(names) != 1 or not _is_retyped(names[0]) or _are_namesakes(names[0]):
        return records
    _, first_records, values = np.unique(names[0].codes, return_index=True, return_inverse=True)
    return np.where(names[0].is_filled, first_records[values], records)


def _is_retyped(field: Field) -> bool:
    """Whether its values recur, and in many spellings. A category's values recur in one spelling each."""
    if 2 * len(field.texts) > np.count_nonzero(field.is_filled):
        return False
    has_variant = np.zeros(len(field.texts), dtype=bool)
    is_long = np.array([len(text) >= _SHORTEST_MISSPELT and text.replace(" ", "").isalpha() for text in field.texts])
    for sort_keys in (field.texts, np.array([text[::-1] for text in field.texts], dtype=object)):
        order = np.argsort(sort_keys)
        are_near = edit_distances(field.texts[order[:-1]], field.texts[order[1:]]) <= 2
        has_variant[order[1:][are_near]] = True
        has_variant[order[:-1][are_near]] = True
    return bool(np.mean(has_variant & is_long) >= _LEAST_SHARE_MISSPELT)


def _are_namesakes(field: Field) -> bool:
    """Whether its values recur about as often as they would if their first words met the rest by chance.

    So do people's names in a long list.
    """
    firsts, _, rests = zip(*(text.partition(" ") for text in field.texts), strict=True)
    codes = field.codes[field.is_filled]
    first_ids, rest_ids = (group_equal_texts(pa.array(part))[codes] for part in (firsts, rests))
    if max(np.bincount(first_ids).max(), np.bincount(rest_ids).max()) > _MOST_SHARE_OF_A_PART * len(codes):
        return False
    by_chance = distinct(pack(first_ids, np.random.default_rng(0).permutation(rest_ids)))
    return len(by_chance) <= _MOST_GROWTH_BY_CHANCE * len(field.texts)
