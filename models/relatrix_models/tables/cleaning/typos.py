"""Typos: a rare text that is a few edits from a common one, or from the one that its row leads us to expect.

Each such text is either a misspelling or a true value that happens to look like another. The two are weighed by
Bayes' rule, and the error model and each column's rate of typos are fitted by expectation maximisation.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from scipy.special import expit, gammaln

from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.error_model import Edit, ErrorModel, list_edits
from relatrix_models.tables.cleaning.findings import LOWEST_SUSPICION, Finding, Repair, count_rows, quote
from relatrix_models.tables.cleaning.groups import Groups
from relatrix_models.tables.cleaning.lookalikes import spare_lookalikes
from relatrix_models.tables.cleaning.near_texts import NearTexts, is_near
from relatrix_models.tables.cleaning.systematic import discount_systematic
from relatrix_models.tables.constraints.constraint import Floats, Ints
from relatrix_models.tables.constraints.grouping import BLANK

_ROUNDS = 6
_PRIOR_RATE = 0.002  # of typos among a column's cells
_PRIOR_CELLS = 200
_REPEATED = 0.4  # the weight of a misspelling that is made again, by habit or by copying
_SHORTEST_WORD = 5  # a shorter word is too like others


@dataclass(frozen=True, eq=False)
class _Posterior:
    beliefs: Floats  # for each text, the chance that it is a typo
    probabilities: Floats  # for each case of ``NearTexts``, the chance that it is a typo of just that text


def find_typos(draft: Draft) -> Iterator[Finding]:
    """Whole cells are compared, and in a column of mostly distinct texts also their words."""
    columns = []
    word_lists = []
    for cells in draft.columns:
        if cells.name == draft.key:
            continue
        dependencies = [one for one in draft.constraints.dependencies if one.dependent.name == cells.name]
        contexts = [Groups.count(dependency, cells.codes) for dependency in dependencies]
        if near := NearTexts.gather(cells, contexts, draft.confirmed_texts(cells.name)):
            columns.append(near)
        if not cells.is_measure and np.sum(cells.counts == 1) > len(draft) / 4:
            words, rows = _split_words(cells)
            if near := NearTexts.gather(words, [], set(), are_words=True):
                word_lists.append((near, rows))

    posteriors = _fit([*columns, *(near for near, _ in word_lists)], list(_list_taught_edits(draft)))
    for near, posterior in zip(columns, posteriors, strict=False):
        yield from spare_lookalikes(_report_cells(near, posterior, draft), draft)
    for (near, rows), posterior in zip(word_lists, posteriors[len(columns) :], strict=True):
        yield from _report_words(near, posterior, rows, draft)


def _split_words(cells: Cells) -> tuple[Cells, Ints]:
    """The column's long words as a column of their own, and the row of each."""
    lists = pc.split_pattern_regex(cells.column.texts, r"[^\pL\pM\d]+")
    words = pc.list_flatten(lists)
    is_long = pc.and_(pc.greater_equal(pc.utf8_length(words), _SHORTEST_WORD), pc.utf8_is_alpha(words))
    rows = pc.list_parent_indices(lists).filter(is_long).to_numpy()
    return Cells.from_texts(cells.name, words.filter(is_long)), rows


def _list_taught_edits(draft: Draft) -> Iterator[tuple[tuple[Edit, ...], float]]:
    for (row, name), right in draft.options.examples.items():
        typed = draft[name].text_at(row)
        if right and typed and right != typed and is_near(typed, right):
            yield list_edits(right, typed), 1.0


def _fit(columns: Sequence[NearTexts], taught: list[tuple[tuple[Edit, ...], float]]) -> list[_Posterior]:
    model = ErrorModel.fit(taught)
    posteriors = [_Posterior(np.zeros(len(near.cells.counts)), np.zeros(len(near.rows))) for near in columns]
    cell_count = sum(len(near.cells.codes) for near in columns)
    for _ in range(_ROUNDS if columns else 0):
        found = sum(_count_typos(near.cells, last).sum() for near, last in zip(columns, posteriors, strict=True))
        table_rate = max(found / cell_count, _PRIOR_RATE)
        posteriors = [_weigh(near, model, table_rate, last) for near, last in zip(columns, posteriors, strict=True)]
        typos = list(taught)
        for near, posterior in zip(columns, posteriors, strict=True):
            weights = np.bincount(near.pairs, posterior.probabilities) / near.cells.counts[near.typed]
            typos += [(near.edits[pair], float(weights[pair])) for pair in np.flatnonzero(weights > 0.5).tolist()]
        model = ErrorModel.fit(typos)
    return posteriors


def _count_typos(cells: Cells, posterior: _Posterior) -> Floats:
    """For each text, how many typos it stands for. Many copies of it are mostly one habit, and no new evidence."""
    return np.asarray(np.where(posterior.beliefs > 0.5, posterior.beliefs, 0) * np.sqrt(cells.counts))


def _weigh(near: NearTexts, model: ErrorModel, table_rate: float, last: _Posterior) -> _Posterior:
    """One round. A text is no evidence for its own rate, and what is likely a typo was not likely meant."""
    counts = near.cells.counts
    row_count = len(near.cells.codes)
    typos = _count_typos(near.cells, last)
    rates = (typos.sum() - typos[near.typed] + table_rate * _PRIOR_CELLS) / (row_count + _PRIOR_CELLS)
    rates *= 1.001 - last.beliefs[near.meant]
    lifts = {edits: model.lift(edits) for edits in set(near.edits)}
    rates *= [lifts[edits] for edits in near.edits]

    # The odds of each case against the typed text being true, were this row the only one to have it.
    pair_odds = rates / near.true_rates
    case_odds = pair_odds[near.pairs] * counts.sum() * near.expected / near.novelty
    row_odds = np.bincount(near.rows, case_odds, row_count)
    rows = np.flatnonzero(row_odds)
    log_odds = np.bincount(near.cells.codes[rows], np.log(row_odds[rows]), len(counts)) / counts

    by_chance = np.bincount(near.typed, rates * counts[near.meant] * near.edit_chances, len(counts))
    meant_counts = np.zeros(len(counts))
    np.maximum.at(meant_counts, near.typed, counts[near.meant])
    log_odds += _weigh_repeats(counts, by_chance.astype(np.float64), meant_counts)
    beliefs = np.where(meant_counts > 0, expit(log_odds), 0)

    # The text that was meant may be one that no other row has.
    unseen_odds = np.zeros(row_count)
    np.maximum.at(unseen_odds, near.rows, pair_odds[near.pairs] * near.unseen_neighbours)
    return _Posterior(beliefs, beliefs[near.typed[near.pairs]] * case_odds / (row_odds + unseen_odds)[near.rows])


def _weigh_repeats(counts: Ints, by_chance: Floats, meant_counts: Floats) -> Floats:
    """The log-odds that each text's further occurrences add. A true value has n of them with a weight of 1/n.

    A typo recurs by chance, ``by_chance`` times on average, or by habit, though it stays rarer than the right text.
    """
    poisson = (counts - 1) * np.log(by_chance + 1e-12) - by_chance - gammaln(counts + 1)
    habit = np.log(_REPEATED) - 1.8 * np.log(counts) - 10 * (counts - 1) / np.maximum(meant_counts, 1)
    return np.where(counts > 1, np.logaddexp(poisson, habit) + np.log(counts), 0)


def _choose_cases(near: NearTexts, posterior: _Posterior) -> Ints:
    """The likeliest case of each suspect row."""
    order = np.argsort(-posterior.probabilities, kind="stable")
    order = order[posterior.beliefs[near.typed[near.pairs[order]]] >= LOWEST_SUSPICION]
    return order[np.unique(near.rows[order], return_index=True)[1]]


def _report_cells(near: NearTexts, posterior: _Posterior, draft: Draft) -> Iterator[Finding]:
    cells = near.cells
    cases = _choose_cases(near, posterior)
    rows = near.rows[cases]
    beliefs = posterior.beliefs[cells.codes[rows]]
    # A long word may be misspelled once and copied with its record. Other repairs must fall at random.
    is_grouped = near.novelty[cases] < 1
    is_short = np.array([len(cells.texts[code]) < _SHORTEST_WORD for code in cells.codes[rows].tolist()], dtype=bool)
    suspicions = np.where(is_grouped | is_short, discount_systematic(rows, beliefs, [cells.name], draft), beliefs)
    probabilities = posterior.probabilities[cases] * suspicions / beliefs
    for place, row in enumerate(rows.tolist()):
        meant = int(near.meant[near.pairs[cases[place]]])
        pattern = "typo in a group" if is_grouped[place] else "typo"
        repair = Repair(cells.texts[meant], float(probabilities[place]))
        yield Finding(row, cells.name, pattern, float(suspicions[place]), _explain(near, row, meant, draft), repair)


def _explain(near: NearTexts, row: int, meant: int, draft: Draft) -> str:
    """By the largest of the row's groups in which the meant text is the commonest, if there is one."""
    text = near.cells.texts[meant]
    backing = []
    for context in near.contexts:
        group = context.groups[row]
        if group != BLANK and context.table.majority[group] == meant:
            backing.append((context.table.majority_counts[group], context.table.sizes[group], context))
    if not backing:
        return f"It looks like a typo of {quote(text)}, which is in {count_rows(near.cells.counts[meant])}"
    agreeing, size, context = max(backing, key=lambda one: one[0])
    return f"It looks like a typo: {context.describe(draft, row, agreeing, size, text)}"


def _report_words(near: NearTexts, posterior: _Posterior, rows: Ints, draft: Draft) -> Iterator[Finding]:
    """A cell's likely typos are mended together. If it has none, its likeliest one is suggested."""
    words = near.cells
    cases_by_row = defaultdict(list)
    for case in _choose_cases(near, posterior).tolist():
        cases_by_row[int(rows[near.rows[case]])].append(case)
    for row, cases in cases_by_row.items():
        cases.sort(key=lambda case: -posterior.probabilities[case])
        text = str(draft[words.name].text_at(row))
        chance = 1.0
        for case in [case for case in cases if posterior.probabilities[case] > 0.5] or cases[:1]:
            typed, meant = near.typed[near.pairs[case]], near.meant[near.pairs[case]]
            text = re.sub(rf"(?<![^\W_]){words.texts[typed]}(?![^\W_])", words.texts[meant], text)
            chance *= float(posterior.probabilities[case])
        typed, meant = near.typed[near.pairs[cases[0]]], near.meant[near.pairs[cases[0]]]
        reason = (
            f"{quote(words.texts[typed])} looks like a typo of {quote(words.texts[meant])}, "
            f"which the column has {words.counts[meant]:,} times"
        )
        suspicion = float(posterior.beliefs[typed])
        yield Finding(row, words.name, "typo in a word", suspicion, reason, Repair(text, chance))
