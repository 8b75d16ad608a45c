"""Fields that are made from a record's name, as an email address or a user name is.

Two namesakes have nearly the same address, and that is no further evidence that they are one person.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from relatrix_models.data.graph import Floats
from relatrix_models.matching.records.comparison import EQUAL, Comparisons
from relatrix_models.matching.records.fields import Field

_MOST_WORDS_IN_AN_ECHO = 1.5  # on average
_SAMPLED_RECORDS = 300
_FEWEST_RECORDS = 10
_LEAST_SHARE_ECHOED = 0.5
_SHORTEST_WORD = 3  # letters; a shorter word stands within another by chance

Echoes = Mapping[int, list[int]]  # by the position of a field that is an echo, those of the names that it repeats


def find_echoes(fields: Sequence[Field]) -> Echoes:
    return {
        position: names
        for position, echo in enumerate(fields)
        if (names := [other for other, name in enumerate(fields) if name is not echo and _is_echo_of(echo, name)])
    }


def highest_log_odds(echoes: Echoes, compared: Comparisons, parts: Floats, by_weights: Floats) -> Floats:
    """For each pair: its log-odds ``by_weights``, less the weight that an echo only repeats. Infinite if none does.

    ``parts`` has the match weights, as (fields, pairs).
    An echo that is equal is evidence of its own, and counts in full.
    """
    in_favour = parts.clip(min=0)
    repeated = np.zeros(len(compared.keys), dtype=np.float32)
    for echo, names in echoes.items():
        is_unequal = compared.similarity[echo] < EQUAL
        repeated += is_unequal * np.minimum(in_favour[echo], in_favour[names].sum(axis=0))
    return np.where(repeated > 0, by_weights - repeated, np.inf)


def _is_echo_of(echo: Field, name: Field) -> bool:
    """Whether most of its cells are one word, within which stands a word of the record's name."""
    if echo.numbers is not None or echo.mean_words > _MOST_WORDS_IN_AN_ECHO:
        return False
    if not (name.is_name and name.is_varied_text(len(name.codes))):
        return False
    records = np.flatnonzero(echo.is_filled & name.is_filled)
    sample = records[:: len(records) // _SAMPLED_RECORDS + 1]
    echoed = sum(
        any(len(word) >= _SHORTEST_WORD and word in text for word in words.split())
        for text, words in zip(echo.texts[echo.codes[sample]], name.texts[name.codes[sample]], strict=True)
    )
    return len(sample) >= _FEWEST_RECORDS and echoed >= _LEAST_SHARE_ECHOED * len(sample)
