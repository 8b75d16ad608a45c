"""The pairs of a column's texts of which one may be a typo of the other, with the evidence on each."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from rapidfuzz import process
from rapidfuzz.distance import OSA, Postfix, Prefix

from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.error_model import Edit, chance_of_edits, list_edits
from relatrix_models.tables.cleaning.groups import Groups
from relatrix_models.tables.constraints.constraint import Floats, Ints, Mask

_MOST_COMPARISONS = 20_000_000  # of texts in one column: about a second
_MOST_PAIRS = 30_000  # in one column, the nearest first
_MOST_TARGETS = 3000  # the commonest texts; a rarer one explains few typos
_TARGETS_OF_A_TEXT = 10
_MAX_DISTANCE = 0.5  # edits for each character
_MOST_EDITS = 20
_COMMONER = 4  # a text that is not this many times as common as its lookalike is a rival, not its right spelling
# The share of true values that are one edit from another, by the length of the word that differs.
_LOOKALIKES_BY_LENGTH = (1.0, 1.0, 0.6, 0.25, 0.1, 0.03, 0.008, 0.003)
_FURTHER_LOOKALIKES = 4  # times as many are two or more edits apart, as landing and standing are
_LOOKALIKES_IN_DIGITS = 3.0  # codes that differ in a digit are the rule
_LOOKALIKE_WORDS = 0.1  # a language has far more words than a column shows
_STRAY_IS_TRUE = 0.01  # that a text among numbers is meant as it stands


def is_near(typed: str, meant: str) -> bool:
    return OSA.normalized_distance(typed, meant) <= _MAX_DISTANCE


@dataclass(frozen=True, eq=False)
class NearTexts:
    """A *pair* is a typed text with a text that may have been meant. A *case* is a pair in a row that has the first."""

    cells: Cells
    contexts: list[Groups]
    unseen_neighbours: float  # how many values that no row shows we expect to be as near to a typed text
    # For each pair:
    typed: Ints
    meant: Ints
    edits: list[tuple[Edit, ...]]
    edit_chances: Floats  # that a random typo of the meant text is the typed one
    true_rates: Floats  # how many true values we expect that look so much like the meant text
    # For each case:
    pairs: Ints
    rows: Ints
    expected: Floats  # the chance that the row's true text is the meant one, going by the other rows
    novelty: Floats  # the chance that the row's groups allow a value that they do not have, where 1 is no evidence

    @classmethod
    def gather(
        cls, cells: Cells, contexts: list[Groups], confirmed: Collection[str], *, are_words: bool = False
    ) -> "NearTexts | None":
        """None if no text is near another. A number or a date that can be read is no typo, nor is a confirmed text."""
        is_target = ~cells.means_no_value & ~cells.is_stray
        is_suspect = (cells.is_stray if cells.is_measure else is_target).copy()
        is_suspect[[cells.code_of(text) for text in confirmed if cells.has(text)]] = False
        if not is_suspect.any() or not is_target.any():
            return None
        found = set(_pair_near_texts(cells, np.flatnonzero(is_suspect), np.flatnonzero(is_target), are_words))
        for context in contexts:
            found.update(_pair_with_majority(cells, context, is_suspect, is_target))
        if not found:
            return None
        typed, meant = np.array(sorted(found)).T
        texts = [(cells.texts[right], cells.texts[wrong]) for wrong, right in sorted(found)]
        edits = [list_edits(right, wrong) for right, wrong in texts]
        edit_chances = np.array([chance_of_edits(some, len(pair[0])) for some, pair in zip(edits, texts, strict=True)])
        true_rates = _estimate_true_rates(cells, typed, meant, texts, np.array(list(map(len, edits))), are_words)
        pairs = np.repeat(np.arange(len(typed)), cells.counts[typed])
        rows = np.concatenate([cells.rows_with(code) for code in typed.tolist()])
        expected, novelty = _consult(contexts, cells, rows, meant[pairs])
        unseen = _count_unseen_neighbours(cells)
        return cls(
            cells, contexts, unseen, typed, meant, edits, edit_chances, true_rates, pairs, rows, expected, novelty
        )


def _pair_near_texts(cells: Cells, suspects: Ints, targets: Ints, are_words: bool) -> list[tuple[int, int]]:
    """Each suspect with its nearest targets that are more common. The work is bounded."""
    targets = targets[np.argsort(-cells.counts[targets], kind="stable")][:_MOST_TARGETS]
    if not cells.is_measure:
        targets = targets[cells.counts[targets] > (_COMMONER if are_words else 1)]
    targets = targets[: max(_MOST_COMPARISONS // len(suspects), 20)]
    if not len(targets):
        return []
    target_texts = [cells.texts[code] for code in targets.tolist()]
    most_edits = np.clip(
        [len(text) * _MAX_DISTANCE for text in target_texts], int(cells.is_measure), 2 if are_words else _MOST_EDITS
    )
    letters = pc.dictionary_encode(pc.replace_substring_regex(cells.distinct, r"\d+", "")).indices.to_numpy()
    found = []
    for chunk in np.array_split(suspects, len(suspects) // 2000 + 1):
        texts = [cells.texts[code] for code in chunk.tolist()]
        distances = process.cdist(texts, target_texts, scorer=OSA.distance, score_cutoff=_MOST_EDITS, dtype=np.uint8)
        is_pair = (distances <= most_edits) & (
            distances <= distances.min(axis=1, where=distances > 0, initial=99, keepdims=True) + 2
        )
        is_pair &= letters[targets] != letters[chunk, None]  # only a row's group can tell that a digit is wrong
        if not cells.is_measure:
            is_pair &= cells.counts[targets] > cells.counts[chunk, None]
        places, target_places = np.nonzero(is_pair)
        found.append(np.column_stack([chunk[places], targets[target_places], distances[is_pair]]))
    pairs = np.concatenate(found)
    pairs = pairs[np.lexsort((pairs[:, 2], pairs[:, 0]))]
    ranks = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
    pairs = pairs[ranks < _TARGETS_OF_A_TEXT]
    nearest = pairs[np.argsort(pairs[:, 2], kind="stable")[:_MOST_PAIRS]]
    return [(typed, meant) for typed, meant, _ in nearest.tolist()]


def _pair_with_majority(cells: Cells, context: Groups, is_suspect: Mask, is_target: Mask) -> Iterator[tuple[int, int]]:
    """Each rare text with the commonest one in its group, if the two share at least a third of their characters."""
    table = context.table
    rivals = table.majority[table.groups]
    is_outvoted = (table.counts < table.majority_counts[table.groups]) | cells.is_stray[table.values]
    # A text that leads a group of its own is a true value, which at worst stands in the wrong row.
    leads = np.zeros(len(cells.counts), dtype=bool)
    leads[table.majority[table.majority_counts > 2]] = True
    is_outvoted &= is_suspect[table.values] & is_target[rivals] & ~leads[table.values]
    for typed, meant in zip(table.values[is_outvoted].tolist(), rivals[is_outvoted].tolist(), strict=True):
        if OSA.normalized_similarity(cells.texts[typed], cells.texts[meant]) >= 1 / 3:
            yield typed, meant


def _consult(contexts: list[Groups], cells: Cells, rows: Ints, meant: Ints) -> tuple[Floats, Floats]:
    """``expected`` and ``novelty`` for each case. Each group's vote counts by the odds that its rows follow it."""
    votes = cells.counts[meant] / cells.counts.sum()
    total_odds = np.ones(len(rows))
    alone = np.ones(len(rows))
    for context in contexts:
        copies = context.count_in_group(rows, cells.codes[rows])
        others = context.size_of_group(rows) - copies
        exceptions = 1 - context.dependency.confidence + 1 / context.dependency.support
        odds = (1 - exceptions) / exceptions * others / (others + 2) / len(contexts)
        odds *= np.exp(-10 * np.maximum(copies - 1, 0) / np.maximum(others, 1))  # a large minority is no slip
        votes = votes + odds * context.count_in_group(rows, meant) / np.maximum(others, 1)
        total_odds += odds
        # A text that has a group to itself is a typo only if the meant text spreads over many groups.
        spread = np.bincount(context.table.values, minlength=len(cells.counts))[meant]
        in_new_group = (spread - 0.7) / cells.counts[meant] / np.maximum(copies, 1)
        alone = np.minimum(alone, np.where((others == 0) & (copies > 0), in_new_group, 1))
    return np.where(total_odds == 1, alone.clip(min=1e-4), 1) * votes / total_odds, 1 / total_odds


def _estimate_true_rates(
    cells: Cells, typed: Ints, meant: Ints, texts: list[tuple[str, str]], distances: Ints, are_words: bool
) -> Floats:
    """The number of rare true values for each value of the column, times the share of those that are lookalikes."""
    counts = cells.counts
    is_plain = ~cells.is_stray
    is_plain[typed[(counts[meant] >= _COMMONER * counts[typed]) & (distances <= 2)]] = False
    rare_per_value = (np.sum(is_plain & (counts == 1)) + 0.5) / max(is_plain.sum(), 1)
    # Lookalikes of about the same frequency are true values, and show how many of those this column has.
    seen_share = 2 * np.sum(is_plain[typed] & (distances == 1)) / (is_plain.sum() + 5)
    priors = np.array([_guess_lookalike_share(*pair) for pair in texts])
    if are_words:
        may_be_other_word = [Postfix.similarity(right, wrong) == 0 or right[0] != wrong[0] for right, wrong in texts]
        priors += np.where(may_be_other_word, 100 * _LOOKALIKE_WORDS, _LOOKALIKE_WORDS)
    priors *= np.where(distances > 1, _FURTHER_LOOKALIKES, 1)
    return np.asarray(rare_per_value * (priors + seen_share) * np.where(cells.is_stray[typed], _STRAY_IS_TRUE, 1))


def _guess_lookalike_share(meant: str, typed: str) -> float:
    """By the part in which the two differ, and the length of the word around it."""
    start = Prefix.similarity(meant, typed)
    end = Postfix.similarity(meant[start:], typed[start:])
    removed, added = meant[start : len(meant) - end], typed[start : len(typed) - end]
    if re.sub(r"\D", "", removed) != re.sub(r"\D", "", added) and not re.search(r"[^\W\d]", added):
        return _LOOKALIKES_IN_DIGITS
    if removed.isalpha() and not re.search(r"\d", meant):
        added = re.sub(r"\d", "?", added)  # a digit in place of a letter makes no other word
    is_code_letter = removed.isupper() and added.isupper() and not meant.isupper()  # as in GasA and GasW
    if is_code_letter or re.fullmatch(r"[-+<>=#%]+", removed + added) or re.search(r"\d", added):
        return 1.0
    before = re.split(r"[\W_]", meant[:start])[-1]
    after = re.split(r"[\W_]", meant[len(meant) - end :])[0]
    length = len(before + removed + after)
    return _LOOKALIKES_BY_LENGTH[min(length, len(_LOOKALIKES_BY_LENGTH) - 1)]


def _count_unseen_neighbours(cells: Cells) -> float:
    """Among numbers it goes by the share of values that were seen once, as in Good and Turing's estimate."""
    if not cells.is_measure:
        return 0.02
    is_value = ~np.isnan(cells.values)
    return 3 * float(np.sum(is_value & (cells.counts == 1)) / is_value.sum())
