"""What is read of each cell pair. Rarity, frequency and the nearness of other rows all come from the stored list."""

import re
from collections.abc import Iterator

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA, Indel, Postfix, Prefix

from relatrix_models.data.graph import Doubles, Ids, pack
from relatrix_models.matching.lookup.cells import LABEL
from relatrix_models.matching.lookup.comparison import Comparison
from relatrix_models.matching.lookup.keys import value_keys
from relatrix_models.matching.lookup.profile import ListProfile
from relatrix_models.matching.records.comparison import rarity_of
from relatrix_models.matching.records.lexicon import GIVEN_NAMES, Marker
from relatrix_models.matching.records.signals import Signal

_NUMBER = re.compile(r"\d+(P\d+)?")  # as it is normalised
_LARGEST_RATIO = 2  # numbers further apart than this are simply different
_MOST_EDITS = 5  # that are counted
_TOLERANCE = 0.1  # similarities that differ by less are as good as each other


def read_signals(compared: Comparison, profile: ListProfile) -> Iterator[Signal]:
    """Each has a value for every cell pair."""
    yield from _text_signals(compared)
    yield from _head_signals(compared)
    yield from _value_signals(compared)
    yield from _field_signals(compared, profile)
    yield from _neighbour_signals(compared, profile)
    yield from _rival_signals(compared)


def _text_signals(compared: Comparison) -> Iterator[Signal]:
    """How the two texts differ: letter by letter, and in their pooled DR units."""
    texts = compared.texts[compared.left], compared.texts[compared.right]
    yield "equal", compared.is_equal * 1.0
    yield "cosine", compared.cosines
    yield "alike as typed", process.cpdist(*texts, scorer=Indel.normalized_similarity).ravel() ** 2
    edits = process.cpdist(*texts, scorer=OSA.distance, score_cutoff=_MOST_EDITS).ravel()
    yield "one slip", (edits == 1) * 1.0
    yield "edits", edits / _MOST_EDITS
    yield "shared start", process.cpdist(*texts, scorer=Prefix.normalized_similarity).ravel()
    lengths = np.fromiter(map(len, compared.texts), np.int64)[[compared.left, compared.right]]
    yield "start of the other", (process.cpdist(*texts, scorer=Prefix.similarity).ravel() == lengths.min(axis=0)) * 1.0
    yield "asked text is longer", np.tanh(np.log(lengths[0] / lengths[1]))
    yield "shared end", process.cpdist(*texts, scorer=Postfix.normalized_similarity).ravel()
    word_counts = compared.words.counts[compared.codes[[compared.left, compared.right]]]
    yield "fewer words", np.log(word_counts.min(axis=0)) / 2
    yield "more words", np.log(word_counts.max(axis=0)) / 2

    units = compared.units
    most_rarity = float(rarity_of(np.zeros(1), len(compared.index))[0])
    yield "lesser share", units.lesser_share
    yield "greater share", units.greater_share
    yield "replaced word", units.replaced / most_rarity
    yield "added word", units.added / most_rarity
    yield "rarest shared word", units.rarest_shared / most_rarity
    yield "all shared words", np.log1p(units.all_shared / most_rarity)
    yield "shared code", units.rarest_shared_code / most_rarity
    code = 1 << Marker.CODE
    yield "other code", ((units.contrasts & code) > 0) * 1.0
    yield "sister code", units.has_sister_code * 1.0
    number = 1 << Marker.NUMBER
    yield "other number", ((units.contrasts & number) > 0) * 1.0
    yield "other size, colour, numeral or side", ((units.contrasts & ~code & ~number) > 0) * 1.0
    yield "lone marker", ((units.lone_markers & ~code) > 0) * 1.0


def _head_signals(compared: Comparison) -> Iterator[Signal]:
    """How the texts differ without their spaces: as wholes, and before any qualifier such as `(planet)`."""
    texts = compared.texts.tolist()
    wholes = np.array([text.replace(" ", "") for text in texts], dtype=object)
    lengths = compared.head_lengths.tolist()
    heads = np.array([text[:length].replace(" ", "") for text, length in zip(texts, lengths, strict=True)], object)
    left, right = compared.left, compared.right
    yield "equal but for spaces", (wholes[left] == wholes[right]) * 1.0
    yield "equal heads", (heads[left] == heads[right]) * 1.0
    likeness = process.cpdist(heads[left], heads[right], scorer=Indel.normalized_similarity).ravel() ** 2
    yield "alike heads", likeness
    yield "lead in heads", _lead(_asked_cells(compared), likeness)
    is_qualified = heads != wholes
    yield "one has a qualifier", (is_qualified[left] != is_qualified[right]) * 1.0
    yield "both have qualifiers", (is_qualified[left] & is_qualified[right]) * 1.0


def _value_signals(compared: Comparison) -> Iterator[Signal]:
    """How common the two values are in the list, and how far apart if they are numbers."""
    size = np.log(len(compared.index) + 20)
    holders = compared.index.count(value_keys(compared.fields, compared.texts.tolist()))
    yield "rows with the stored value", np.log(holders[compared.right].clip(min=1)) / size
    yield "stored value is unique", (holders[compared.right] == 1) * 1.0
    yield "asked value is another row's", (~compared.is_equal & (holders[compared.left] > 0)) * 1.0
    yield "size of the list", size / 10

    sizes = np.log1p([_read_number(text) for text in compared.vocabulary])[compared.codes]
    gaps = abs(sizes[compared.left] - sizes[compared.right]) / np.log(_LARGEST_RATIO)
    yield "numbers", ~np.isnan(gaps) * 1.0
    yield "gap between numbers", np.sqrt(np.nan_to_num(gaps).clip(max=1))


def _read_number(text: str) -> float:
    return float(text.replace("P", ".")) if _NUMBER.fullmatch(text) else np.nan


def _field_signals(compared: Comparison, profile: ListProfile) -> Iterator[Signal]:
    """The kind of field, and the differences that the kind makes grave: in this cell, and anywhere in the row."""
    numbers, places = np.unique(compared.fields[compared.left], return_inverse=True)
    fields = [profile.of_field(number) for number in numbers.tolist()]
    is_label = (numbers == LABEL)[places]
    distinctness = np.array([field.distinctness for field in fields])[places]
    is_prose = np.array([field.is_prose for field in fields])[places]
    has_sizes = np.array([field.has_sizes_or_colours for field in fields])[places]
    share_of_names = np.array([field.share_of_given_names for field in fields])[places]
    yield "label", is_label * 1.0
    yield "distinctness of the field", distinctness
    yield "prose", is_prose * 1.0
    yield "field of sizes or colours", has_sizes * 1.0
    yield "share of the row", 1 / np.bincount(compared.pairs)[compared.pairs]

    first_words = np.array([text.partition(" ")[0] for text in compared.vocabulary], dtype=object)
    is_name = np.fromiter(map(GIVEN_NAMES.__contains__, first_words), float, len(first_words))
    left, right = compared.codes[compared.left], compared.codes[compared.right]
    has_other_start = (compared.units.replaced > 0) & (first_words[left] != first_words[right])
    other_name = has_other_start * np.maximum(np.tanh(6 * share_of_names), (is_name[left] + is_name[right]) / 2)
    yield "other first word", has_other_start * 1.0
    yield "other given name", other_name

    def worst_of_row(values: Doubles) -> Doubles:
        worst = np.zeros(len(compared.asked_rows))
        np.maximum.at(worst, compared.pairs, values)
        return np.asarray(worst[compared.pairs])

    yield "other given name in the row", worst_of_row(other_name)
    yield "other label in the row", worst_of_row(is_label * compared.units.greater_share)
    yield "other size or code in the row", worst_of_row(1.0 * (is_label | has_sizes) * (compared.units.contrasts > 0))
    yield "worst distinct field of the row", worst_of_row(~is_prose * distinctness * (1 - compared.similarities))


def _neighbour_signals(compared: Comparison, profile: ListProfile) -> Iterator[Signal]:
    """How many of the list's own rows are as like their nearest neighbour: in this field, and in all at once."""
    fields = compared.fields[compared.left]
    as_alike, same_difference = np.zeros((2, len(fields)))
    is_row_as_alike = np.tile(profile.has_neighbour, (len(compared.asked_rows), 1))
    for number in np.unique(fields).tolist():
        field = profile.of_field(number)
        cells = np.flatnonzero(fields == number)
        least = (compared.similarities[cells] - _TOLERANCE).astype(np.float32)
        known = np.sort(field.neighbour_similarities[~np.isnan(field.neighbour_similarities)])
        as_alike[cells] = (len(known) - known.searchsorted(least)) / len(profile.has_neighbour)
        same_difference[cells] = field.shares_of_differences[compared.difference_kinds[cells]]
        is_row_as_alike[compared.pairs[cells]] &= np.nan_to_num(field.neighbour_similarities) >= least[:, None]
    yield "neighbours as alike in the field", np.sqrt(as_alike)
    yield "neighbours that differ in this way", np.sqrt(same_difference)
    yield "neighbours as alike in every field", np.cbrt(is_row_as_alike.mean(axis=1))[compared.pairs]


def _rival_signals(compared: Comparison) -> Iterator[Signal]:
    """The lead over the runner-up, in this field and in the whole row."""
    asked_cells = _asked_cells(compared)
    rivals = _best_rivals(asked_cells, compared.cosines)
    has_rival = rivals >= 0
    yield "lead in cosine", np.tanh(3 * (compared.cosines - has_rival * compared.cosines[rivals]))
    to_rival = has_rival * compared.cosines_of(compared.right, compared.right[rivals])
    yield "lead over the likeness to the runner-up", np.tanh(3 * (compared.cosines - to_rival))
    yield "lead in words", _lead(asked_cells, compared.word_similarities)

    cell_counts = np.bincount(compared.pairs, minlength=len(compared.asked_rows)).clip(min=1)
    of_rows = np.bincount(compared.pairs, compared.similarities, minlength=len(cell_counts)) / cell_counts
    yield "likeness of the rows", of_rows[compared.pairs]
    yield "lead of the row", _lead(compared.asked_rows, of_rows)[compared.pairs]


def _asked_cells(compared: Comparison) -> Ids:
    """Equal for the cell pairs that are rivals: those of one asked row and field."""
    return pack(compared.asked_rows[compared.pairs], compared.fields[compared.left])


def _lead(groups: Ids, scores: Doubles) -> Doubles:
    rivals = _best_rivals(groups, scores)
    return np.asarray(np.tanh(3 * (scores - (rivals >= 0) * scores[rivals])))


def _best_rivals(groups: Ids, scores: Doubles) -> Ids:
    """For each item, the position of the best other item of its group, or -1."""
    order = np.lexsort((-scores, groups))
    firsts = groups[order].searchsorted(groups)
    places = np.where(order[firsts] == np.arange(len(groups)), firsts + 1, firsts)
    rivals = np.append(order, -1)[places]
    return np.where(groups[rivals] == groups, rivals, -1)
