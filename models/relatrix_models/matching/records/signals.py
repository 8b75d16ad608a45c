"""What the judge reads of a pair of records. No signal depends on the order, the number or the names of the fields."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Doubles, Floats, Ids, Mask, unpack
from relatrix_models.matching.records.comparison import UNRELATED, Comparisons, Unit
from relatrix_models.matching.records.fields import Field
from relatrix_models.matching.records.weighing import FieldWeights, to_levels
from relatrix_models.matching.rivals import Sources

# A name, and a value for each pair or one for all.
Signal = tuple[str, Floats | Doubles | float]

_PARTNER = 0.2  # the probability from which a pair counts in the triangles of others
_SURE = 0.9
_USUAL_TYPOS = 0.15  # the share of duplicates that are expected to have one, before any are seen
_SCORE_BINS = 20
_DIFFERENCES = (
    Unit.REPLACED_WORD,
    Unit.ADDED_WORD,
    Unit.OTHER_CODE,
    Unit.SISTER_CODE,
    Unit.OTHER_MARKER,
    Unit.LONE_MARKER,
)


def mean_similarity(compared: Comparisons, weights: Sequence[FieldWeights]) -> Floats:
    """Each pair's similarity over the fields that both records have, by their importance."""
    importance = np.array([field.importance for field in weights], dtype=np.float32)
    return _mean(np.nan_to_num(compared.similarity), importance, ~np.isnan(compared.similarity))


def weight_signals(
    compared: Comparisons, weights: Sequence[FieldWeights], parts: Floats, thing_count: int
) -> Iterator[Signal]:
    """The match weights ``parts``, beside the weight that it takes to single out one thing."""
    needed = np.float32(np.log(thing_count + 1))
    in_favour = parts.clip(min=0)
    against = parts.clip(max=0)
    strongest = in_favour.max(axis=0)
    yield "match weight", np.arcsinh((parts.sum(axis=0) - needed) / 3)
    yield "strongest weight in favour", (strongest - needed) / 3
    yield "other weights in favour", np.log1p(in_favour.sum(axis=0) - strongest)
    yield "weights against", np.log1p(-against.sum(axis=0))
    yield "strongest weight against", against.min(axis=0) / 3

    against_neighbours, worst_surprise, surprise = np.zeros((3, len(compared.keys)))
    for similarity, field in zip(compared.similarity, weights, strict=True):
        levels = to_levels(similarity)
        against_neighbours += np.append(field.against_neighbours, 0)[levels]
        # How seldom duplicates are as unlike as this.
        field_surprise = np.append(-np.log(field.m.cumsum()), 0)[levels]
        worst_surprise = np.maximum(worst_surprise, field_surprise)
        surprise += field_surprise
    yield "weight against neighbours", np.arcsinh(against_neighbours / 3)
    yield "most surprising difference", worst_surprise / 2
    yield "surprising differences", np.log1p(surprise)


def agreement_signals(
    fields: Sequence[Field], compared: Comparisons, weights: Sequence[FieldWeights], thing_count: int
) -> Iterator[Signal]:
    """How far the fields agree, by kind. A short text *names* a thing as far as it differs between things."""
    is_filled = ~np.isnan(compared.similarity)
    similarity = np.nan_to_num(compared.similarity)
    difference = is_filled - similarity
    is_unequal = difference > 0
    importance = np.array([field.importance for field in weights], dtype=np.float32)
    distinctness = np.array([field.distinctness for field in weights], dtype=np.float32)
    is_text = np.array([field.numbers is None for field in fields])
    is_short_text = is_text & [not (field.is_prose or field.is_list) for field in fields]
    naming = is_short_text * distinctness**3
    is_category = is_text & [not field.is_varied_text(thing_count) for field in fields]

    yield "similarity", _mean(similarity, importance, is_filled)
    expected = importance * np.array([field.is_filled.mean() for field in fields], dtype=np.float32)
    yield "share filled", expected @ is_filled / expected.sum()
    yield "share of fields that differ", _mean(difference, np.ones_like(importance), is_filled)
    yield "share of fields that are unequal", _mean(is_unequal, importance, is_filled)
    yield "names that agree", np.log1p(naming @ similarity**4)
    yield "names that differ", np.log1p(naming @ difference**2)
    yield "best name", _largest(similarity**2, naming)
    yield "worst short text", _largest(difference, naming)
    yield "worst name", _largest(difference, naming * [field.is_name for field in fields])
    yield "worst important field", _largest(difference, importance / importance.max())
    yield "texts that are equal", np.log1p(is_text.astype(np.float32) @ (is_filled & ~is_unequal))
    yield "long texts that agree", _largest(similarity, (is_text & ~is_short_text) * distinctness)
    yield "numbers that agree", np.log1p((~is_text * distinctness**2) @ similarity**4)
    yield "numbers that differ", np.log1p((~is_text).astype(np.float32) @ is_unequal)
    yield "important numbers that differ", _largest(is_unequal, ~is_text * importance / importance.max())
    yield "fields that differ", (difference > 0.3).sum(axis=0).clip(max=4).astype(np.float32) / 2
    yield "categories that differ", np.log1p(is_category.astype(np.float32) @ difference)


def unit_signals(fields: Sequence[Field], compared: Comparisons, weights: Sequence[FieldWeights]) -> Iterator[Signal]:
    """The DR units of the short texts, pooled once more by the importance of their fields."""
    is_filled = ~np.isnan(compared.similarity)
    is_short_text = np.array([field.numbers is None and not field.is_prose for field in fields])
    importance = np.array([field.importance for field in weights], dtype=np.float32) * is_short_text
    importance /= importance.max() + 1e-9
    yield "lesser share", _mean(compared.unit(Unit.LESSER_SHARE), importance**2, is_filled)
    yield "greater share", _mean(compared.unit(Unit.GREATER_SHARE), importance**2, is_filled)

    # In texts with nothing in common, one differing word says no more than the rest do.
    overlap = (2 * (1 - compared.unit(Unit.LESSER_SHARE))).clip(max=1)
    for unit in _DIFFERENCES:
        yield unit.name.lower().replace("_", " "), _largest(compared.unit(unit) * overlap, importance)
    yield "more than typos", _largest(compared.unit(Unit.ADDED_WORD) > 0, importance)
    has_sizes = np.array([field.has_sizes_or_colours for field in fields], dtype=np.float32)
    yield "other size or colour", _largest(compared.unit(Unit.OTHER_MARKER), has_sizes)
    yield "shared code", _largest(compared.unit(Unit.SHARED_CODE), importance)
    has_given_names = np.array([field.has_given_names for field in fields], dtype=np.float32)
    yield "other given name", _largest(compared.unit(Unit.REPLACED_WORD) > 0, has_given_names)
    yield "same given name", _largest(np.nan_to_num(compared.similarity) ** 4, has_given_names)


def rival_signals(
    name: str, keys: Ids, scores: Floats, probabilities: Doubles, sources: Sources | None
) -> Iterator[Signal]:
    """How a pair's score, which has this name, stands among those of its records' other pairs."""
    ends = np.concatenate(unpack(keys))
    doubled = np.tile(scores, 2)
    is_distinct = np.tile(probabilities < 0.5, 2)
    for rival, rival_scores in (("any", doubled), ("distinct", doubled * is_distinct)):
        leads = (doubled - _best_of_others(ends, rival_scores)).reshape(2, -1)
        first, second = _order_ends(leads, sources)
        yield f"first lead in {name} over {rival} rival", np.tanh(3 * first)
        yield f"second lead in {name} over {rival} rival", np.tanh(3 * second)


def partner_signals(keys: Ids, probabilities: Doubles, record_count: int) -> Iterator[Signal]:
    """In one table: how many other likely duplicates a pair's records have, and how many of them they share."""
    left, right = unpack(keys)
    likely = np.flatnonzero(probabilities >= _PARTNER)
    edges = probabilities[likely].astype(np.float32), (left[likely], right[likely])
    partners = sparse.csr_array(edges, shape=(record_count, record_count))
    partners += partners.T
    own = np.where(probabilities >= _PARTNER, probabilities, 0)
    others = (partners.sum(axis=1)[np.stack([left, right])] - own).clip(min=0)
    shared = np.zeros(len(keys), dtype=np.float32)
    may_share = np.flatnonzero(others.min(axis=0) > _PARTNER / 2)
    shared[may_share] = partners[left[may_share]].multiply(partners[right[may_share]]).sum(axis=1)
    yield "fewer partners", np.log1p(others.min(axis=0))
    yield "more partners", np.log1p(others.max(axis=0))
    yield "shared partners", np.log1p(shared)


def table_signals(keys: Ids, scores: Floats, duplicates: Doubles, sources: Sources | None) -> Iterator[Signal]:
    """How common duplicates are, how alike they are, and how the scores of all records' best pairs are spread.

    Distinct things thin out as the scores rise, while duplicates heap up. Each pair counts as ``duplicates``.
    """
    left, right = unpack(keys)
    best = np.zeros(right.max() + 1, dtype=np.float32)
    np.maximum.at(best, left, scores)
    np.maximum.at(best, right, scores)
    if sources is not None:
        best = best[: sources.left_count] if sources.left_chooses else best[sources.left_count :]
    bins = (scores * _SCORE_BINS).astype(np.int64).clip(0, _SCORE_BINS - 1)
    counts = np.histogram(best, _SCORE_BINS, (0, 1))[0]
    at_least = counts[::-1].cumsum()[::-1]
    nearby = np.convolve(counts, [1, 2, 1], mode="same") / 4
    yield "records with a better pair", np.log((at_least + 0.5) / (len(best) + 1) + 0.005)[bins] / 3
    yield "records with such a pair", np.log((nearby + 0.5) / (len(best) + 1) + 0.002)[bins] / 3

    found = float(duplicates.sum())
    yield "share with a duplicate", min(found / max(len(best), 1), 1)
    yield "rarity of duplicates", -np.log(min((found + 0.5) / (len(best) + 1), 1) + 0.005) / 3
    yield "similarity of duplicates", float((duplicates @ scores + 0.9) / (found + 1))


def typing_signals(
    fields: Sequence[Field], compared: Comparisons, probabilities: Doubles, duplicates: Doubles
) -> Iterator[Signal]:
    """In one table: whether the seeming duplicates look typed twice. Each pair counts as ``duplicates``.

    Second entries have typos and short forms, and some are beyond doubt. Versions and namesakes in a tidy list have
    each value either equal or replaced.
    """
    is_name = np.array([field.numbers is None and not field.is_prose for field in fields])
    is_name &= [not field.digit_code_length for field in fields]
    only_respelt = (compared.units[Unit.GREATER_SHARE] > 0) & (compared.units[Unit.ADDED_WORD] == 0)
    has_typo = only_respelt[is_name].any(axis=0)
    found = float(duplicates.sum())
    share_with_typo = float(duplicates @ has_typo + _USUAL_TYPOS) / (found + 1)
    is_replaced = (compared.similarity < UNRELATED) | (compared.units[Unit.REPLACED_WORD] > 0)
    tidiness = np.exp(-share_with_typo / _USUAL_TYPOS)
    yield "typo", has_typo.astype(np.float32)
    yield "duplicates with a typo", float(np.log(share_with_typo + 0.01))
    yield "replaced values in a tidy table", np.log1p(is_replaced.sum(axis=0, dtype=np.float32)) * np.float32(tidiness)
    yield "duplicates that are sure", float(duplicates @ (probabilities >= _SURE) + 0.3) / (found + 1)


def _mean(values: Floats | Mask, importance: Floats, is_filled: Floats) -> Floats:
    """The weighted mean of (fields, pairs), over the filled fields."""
    return np.asarray(importance @ values / (importance @ is_filled + np.float32(1e-9)))


def _largest(values: Floats | Mask, scales: Floats) -> Floats:
    """The largest of (fields, pairs), once each field is scaled."""
    used = np.flatnonzero(scales)
    return np.asarray((values[used] * scales[used, None].astype(np.float32)).max(axis=0, initial=0))


def _best_of_others(records: Ids, scores: Floats) -> Floats:
    """For each score, the highest of the others that belong to its record, or 0."""
    best = np.zeros(records.max() + 1, dtype=np.float32)
    np.maximum.at(best, records, scores)
    is_best = scores == best[records]
    second = np.where(np.bincount(records, is_best) > 1, best, np.float32(0))
    np.maximum.at(second, records, scores * ~is_best)
    return np.where(is_best, second[records], best[records])


def _order_ends(values: Floats, sources: Sources | None) -> tuple[Floats, Floats]:
    """Of (2, pairs): first the record that must choose, where only one must, and otherwise the higher value."""
    if sources is not None and sources.left_repeats != sources.right_repeats:
        return (values[0], values[1]) if sources.left_repeats else (values[1], values[0])
    return values.max(axis=0), values.min(axis=0)
