"""Typos: a rare text that is a few edits from a common one, or from the one that its row leads us to expect.

Each such text is either a misspelling or a true value that happens to look like another. The two are weighed by
Bayes' rule, and the error model and each column's rate of typos are fitted by expectation maximisation.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from rapidfuzz import process
from rapidfuzz.distance import OSA, Postfix, Prefix
from scipy.special import expit, gammaln

from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.error_model import Edit, ErrorModel, chance_of_edits, list_edits
from relatrix_models.tables.cleaning.findings import LOWEST_SUSPICION, Finding, Repair, count_rows, quote
from relatrix_models.tables.cleaning.groups import Groups
from relatrix_models.tables.cleaning.systematic import discount_systematic
from relatrix_models.tables.constraints.constraint import Floats, Ints
from relatrix_models.tables.constraints.grouping import BLANK

_ROUNDS = 6
_MOST_COMPARISONS = 20_000_000  # of texts in one column: about a second
_MOST_TARGETS = 3000  # the commonest texts; a rarer one explains few typos
_TARGETS_OF_A_TEXT = 10
_MAX_DISTANCE = 0.5  # edits for each character
_PRIOR_RATE = 0.002  # of typos among a column's cells
_PRIOR_CELLS = 200
# The share of true values that are one edit from another, by the length of the word that differs.
_LOOKALIKES_BY_LENGTH = (1.0, 1.0, 0.6, 0.25, 0.1, 0.03, 0.008, 0.003)
_FURTHER_LOOKALIKES = 4  # times as many are two or more edits apart, as landing and standing are
_LOOKALIKES_IN_DIGITS = 3.0  # codes that differ in a digit are the rule
_STRAY_IS_TRUE = 0.01  # that a text among numbers is meant as it stands
_REPEATED = 0.4  # that a misspelling is made again, by habit or by copying


def find_typos(draft: Draft) -> Iterator[Finding]:
    columns = [_Candidates.gather(cells, draft) for cells in draft.columns if cells.name != draft.key]
    searched = [column for column in columns if column is not None]
    taught = list(_list_taught_edits(draft))
    model = ErrorModel.fit(taught)
    beliefs = [np.zeros(len(column.cells.counts)) for column in searched]
    chances = []
    for _ in range(_ROUNDS):
        found = sum(_count_typos(column.cells, belief).sum() for column, belief in zip(searched, beliefs, strict=True))
        table_rate = max(found / (len(draft) * max(len(searched), 1)), _PRIOR_RATE)
        weighed = [column.weigh(model, table_rate, belief) for column, belief in zip(searched, beliefs, strict=True)]
        beliefs = [belief for belief, _ in weighed]
        chances = [some for _, some in weighed]
        typos = [typo for column, some in zip(searched, chances, strict=True) for typo in column.list_typos(some)]
        model = ErrorModel.fit([*taught, *typos])
    for column, belief, some in zip(searched, beliefs, chances, strict=True):
        yield from column.report(belief, some, draft)


def _count_typos(cells: Cells, beliefs: Floats) -> Floats:
    """For each text, how many typos it stands for. Many copies of it are mostly one habit, and no new evidence."""
    return np.asarray(np.where(beliefs > 0.5, beliefs, 0) * np.sqrt(cells.counts))


def _list_taught_edits(draft: Draft) -> Iterator[tuple[tuple[Edit, ...], float]]:
    for (row, name), right in draft.options.examples.items():
        typed = draft[name].text_at(row) if name in draft.original else None
        if right and typed and right != typed and OSA.normalized_distance(right, typed) <= _MAX_DISTANCE:
            yield list_edits(right, typed), 1.0


@dataclass(frozen=True, eq=False)
class _Candidates:
    """The possible typos of a column. A *pair* is a typed text with a text that may have been meant.

    A *case* is a pair in one of the rows that have its typed text.
    """

    cells: Cells
    contexts: list[Groups]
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
    def gather(cls, cells: Cells, draft: Draft) -> "_Candidates | None":
        """None if no text of the column is near another. A number or a date that can be read is no typo."""
        is_target = ~cells.means_no_value & ~cells.is_stray
        is_suspect = cells.is_stray if cells.is_measure else is_target
        if not is_suspect.any() or not is_target.any():
            return None
        dependencies = [one for one in draft.constraints.dependencies if one.dependent.name == cells.name]
        contexts = [Groups.count(dependency, cells.codes) for dependency in dependencies]
        near = _pair_near_texts(cells, np.flatnonzero(is_suspect), np.flatnonzero(is_target))
        found = near | {pair for context in contexts for pair in _pair_with_majority(cells, context)}
        ordered = sorted((typed, meant) for typed, meant in found if is_suspect[typed] and is_target[meant])
        if not ordered:
            return None
        typed, meant = np.array(ordered).T
        texts = [(cells.texts[second], cells.texts[first]) for first, second in ordered]
        edits = [list_edits(*pair) for pair in texts]
        edit_chances = np.array([chance_of_edits(some, len(pair[0])) for some, pair in zip(edits, texts, strict=True)])
        rows_by_pair = [cells.rows_with(code) for code in typed.tolist()]
        pairs = np.repeat(np.arange(len(typed)), cells.counts[typed])
        rows = np.concatenate(rows_by_pair)
        expected, novelty = _consult(contexts, cells, rows, meant[pairs])
        true_rates = _estimate_true_rates(cells, typed, meant, texts)
        return cls(cells, contexts, typed, meant, edits, edit_chances, true_rates, pairs, rows, expected, novelty)

    def weigh(self, model: ErrorModel, table_rate: float, beliefs: Floats) -> tuple[Floats, Floats]:
        """For each text the chance that it is a typo, and for each case the chance that it is a typo of just this.

        ``beliefs`` is the first of these from the round before.
        """
        counts = self.cells.counts
        row_count = len(self.cells.codes)
        typos = _count_typos(self.cells, beliefs)
        rate = (typos.sum() - typos[self.typed] + table_rate * _PRIOR_CELLS) / (row_count + _PRIOR_CELLS)
        rate *= 1.001 - beliefs[self.meant]
        lifts = np.array([model.lift(edits) for edits in self.edits])
        # The odds of each case against the typed text being true, were this row the only one to have it.
        case_odds = counts.sum() * self.expected * (rate * lifts / self.true_rates)[self.pairs] / self.novelty
        row_odds = np.bincount(self.rows, case_odds, row_count)

        rows = np.flatnonzero(row_odds)
        codes = self.cells.codes[rows]
        log_odds = np.bincount(codes, np.log(row_odds[rows]), len(counts)) / counts
        by_chance = np.bincount(self.typed, rate * counts[self.meant] * lifts * self.edit_chances, len(counts))
        meant_counts = np.zeros(len(counts))
        np.maximum.at(meant_counts, self.typed, counts[self.meant])
        log_odds += _weigh_repeats(counts, by_chance.astype(np.float64), meant_counts)
        beliefs = np.where(meant_counts > 0, expit(log_odds), 0)

        # The text that was meant may be one that no other row has.
        unseen_odds = np.zeros(row_count)
        unseen = (rate * lifts * _unseen_neighbours(self.cells) / self.true_rates)[self.pairs]
        np.maximum.at(unseen_odds, self.rows, unseen)
        return beliefs, beliefs[self.cells.codes[self.rows]] * case_odds / (row_odds + unseen_odds)[self.rows]

    def list_typos(self, chances: Floats) -> list[tuple[tuple[Edit, ...], float]]:
        """The edits of each pair, with the chance that it is a typo."""
        weights = np.bincount(self.pairs, chances) / self.cells.counts[self.typed]
        return [(self.edits[pair], float(weights[pair])) for pair in np.flatnonzero(weights > 0.5).tolist()]

    def report(self, beliefs: Floats, chances: Floats, draft: Draft) -> Iterator[Finding]:
        suspicions = beliefs[self.cells.codes[self.rows]]
        own_columns = [self.cells.name]
        lowered = discount_systematic(self.rows, suspicions, own_columns, draft)
        chances = chances * lowered / np.maximum(suspicions, 1e-9)
        suspicions = lowered
        order = np.argsort(chances, kind="stable")
        best_cases = {int(self.rows[case]): case for case in order[suspicions[order] >= LOWEST_SUSPICION].tolist()}
        for row, case in best_cases.items():
            meant = int(self.meant[self.pairs[case]])
            repair = Repair(self.cells.texts[meant], float(chances[case]))
            pattern = "typo" if self.novelty[case] == 1 else "typo in a group"
            yield Finding(
                row, self.cells.name, pattern, float(suspicions[case]), self._explain(row, meant, draft), repair
            )

    def _explain(self, row: int, meant: int, draft: Draft) -> str:
        text = self.cells.texts[meant]
        for context in self.contexts:
            group = context.groups[row]
            if group != BLANK and context.table.majority[group] == meant:
                agreeing, size = context.table.majority_counts[group], context.table.sizes[group]
                return f"A typo: {context.describe(draft, row, agreeing, size, text)}"
        return f"A typo of {quote(text)}, which {self.cells.name} has in {count_rows(self.cells.counts[meant])}"


def _pair_near_texts(cells: Cells, suspects: Ints, targets: Ints) -> set[tuple[int, int]]:
    """Each suspect with its nearest targets that are at least as common. The work is bounded."""
    targets = targets[np.argsort(-cells.counts[targets], kind="stable")][:_MOST_TARGETS]
    if not cells.is_measure:
        targets = targets[cells.counts[targets] > 1]
    targets = targets[: max(_MOST_COMPARISONS // len(suspects), 20)]
    target_texts = [cells.texts[code] for code in targets.tolist()]
    target_lengths = np.array([len(text) for text in target_texts])
    letters = pc.dictionary_encode(pc.replace_substring_regex(cells.distinct, r"\d+", "")).indices.to_numpy()
    pairs: set[tuple[int, int]] = set()
    for chunk in np.array_split(suspects, len(suspects) // 2000 + 1):
        texts = [cells.texts[code] for code in chunk.tolist()]
        distances = process.cdist(texts, target_texts, scorer=OSA.distance, score_cutoff=20, dtype=np.uint8)
        is_near = distances <= np.clip(target_lengths * _MAX_DISTANCE, 1, 20)
        if not cells.is_measure:
            is_near &= cells.counts[targets] > cells.counts[chunk, None]
        is_near &= letters[targets] != letters[chunk, None]  # only a row's group can tell that a digit is wrong
        for place in np.flatnonzero(is_near.any(axis=1)).tolist():
            near = np.flatnonzero(is_near[place])
            nearest = near[np.argsort(distances[place, near], kind="stable")][:_TARGETS_OF_A_TEXT]
            pairs.update((int(chunk[place]), code) for code in targets[nearest].tolist())
    return pairs


def _pair_with_majority(cells: Cells, context: Groups) -> Iterator[tuple[int, int]]:
    """Each text with the commonest one in its group, if the two share at least a third of their characters."""
    table = context.table
    rivals = table.majority[table.groups]
    is_outvoted = (table.values != rivals) & (cells.counts[table.values] < cells.counts[rivals])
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
        is_alone = (others == 0) & (copies > 0)
        alone = np.minimum(alone, np.where(is_alone, (spread - 0.7) / cells.counts[meant] / np.maximum(copies, 1), 1))
    return np.where(total_odds == 1, alone.clip(min=1e-4), 1) * votes / total_odds, 1 / total_odds


def _estimate_true_rates(cells: Cells, typed: Ints, meant: Ints, texts: list[tuple[str, str]]) -> Floats:
    """The number of rare true values for each value of the column, times the share of those that are lookalikes."""
    counts = cells.counts
    is_paired = np.zeros(len(counts), dtype=bool)
    is_paired[typed[counts[meant] >= 4 * counts[typed]]] = True
    plain = ~is_paired & ~cells.is_stray
    rare_per_value = (np.sum(plain & (counts == 1)) + 1) / max(plain.sum(), 1)
    # Lookalikes of about the same frequency are true values, and show how many of those this column has.
    rivals = (counts[meant] < 4 * counts[typed]) & ~cells.is_stray[typed]
    distances = np.array([OSA.distance(*pair) for pair in texts])
    rivals &= distances == 1
    seen_share = 2 * rivals.sum() / (plain.sum() + 5)
    priors = np.array([_guess_lookalike_share(*pair) for pair in texts])
    priors *= np.where(distances > 1, _FURTHER_LOOKALIKES, 1)
    return np.asarray(rare_per_value * (priors + seen_share) * np.where(cells.is_stray[typed], _STRAY_IS_TRUE, 1))


def _guess_lookalike_share(meant: str, typed: str) -> float:
    """By the part in which the two differ, and the length of the word around it."""
    start = Prefix.similarity(meant, typed)
    end = Postfix.similarity(meant[start:], typed[start:])
    removed, added = meant[start : len(meant) - end], typed[start : len(typed) - end]
    if re.sub(r"\D", "", removed) != re.sub(r"\D", "", added) and not re.search(r"[^\W\d]", added):
        return _LOOKALIKES_IN_DIGITS
    is_code_letter = removed.isupper() and added.isupper() and not meant.isupper()  # as in GasA and GasW
    if is_code_letter or re.fullmatch(r"[-+<>=#%]+", removed + added) or re.search(r"\d", added):
        return 1.0
    before = re.split(r"[^\w]|_", meant[:start])[-1]
    after = re.split(r"[^\w]|_", meant[len(meant) - end :])[0]
    length = len(before + removed + after)
    return _LOOKALIKES_BY_LENGTH[min(length, len(_LOOKALIKES_BY_LENGTH) - 1)]


def _unseen_neighbours(cells: Cells) -> float:
    """How many values that no row shows we expect next to a text, by Good and Turing's count of singletons."""
    if not cells.is_measure:
        return 0.02
    is_value = ~np.isnan(cells.values)
    return 3 * float(np.sum(is_value & (cells.counts == 1)) / is_value.sum())


def _weigh_repeats(counts: Ints, by_chance: Floats, meant_counts: Floats) -> Floats:
    """The log-odds that each text's further occurrences add. A true value has n of them with a weight of 1/n.

    A typo recurs by chance, ``by_chance`` times on average, or by habit, though it stays rarer than the right text.
    """
    poisson = (counts - 1) * np.log(by_chance + 1e-12) - by_chance - gammaln(counts + 1)
    habit = np.log(_REPEATED) - 1.8 * np.log(counts) - 10 * (counts - 1) / np.maximum(meant_counts, 1)
    return np.where(counts > 1, np.logaddexp(poisson, habit) + np.log(counts), 0)
