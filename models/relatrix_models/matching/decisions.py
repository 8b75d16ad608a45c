"""People's decisions: what they imply, what they teach, and which to ask for next."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Doubles, Floats, Ids, unpack
from relatrix_models.fitting.regression import Prior, fit_logistic
from relatrix_models.matching.clusters import connected_components
from relatrix_models.matching.rivals import logit, pair_keys

UNDECIDED = -1
_WITHIN_CORE = 0.01  # the worth of a pair whose answer would hardly change a cluster
_LABEL_NOISE = 0.002  # so that one slip of a person's cannot pull the weights far
_SHORTLIST = 4  # pairs that are considered for each one that is asked


@dataclass(frozen=True, eq=False)
class Decisions:
    rows: Ids  # (decisions, 3): two records, then 1 for same or 0
    groups: Ids  # for each record; those that were decided to be the same share one
    apart: Ids  # the keys of groups that were decided to differ

    @classmethod
    def none(cls, count: int) -> "Decisions":
        return cls.of(count, np.empty((0, 3), dtype=np.int64))

    @classmethod
    def of(cls, count: int, rows: Ids) -> "Decisions":
        """``rows`` are given oldest first. Where a chain of decisions contradicts itself, its newest ones hold."""
        same = rows[rows[:, 2] == 1, :2]
        differing = rows[rows[:, 2] == 0, :2]
        groups = connected_components(count, same[:, 0], same[:, 1])
        left, right = groups[differing].T
        contradicted = left[left == right]
        if len(contradicted):
            is_disputed = np.isin(groups[rows[:, :2]], contradicted).all(axis=1)
            undisputed = same[~np.isin(groups[same[:, 0]], contradicted)]
            same = np.vstack([undisputed, _consistent_joins(rows[is_disputed])])
            groups = connected_components(count, same[:, 0], same[:, 1])
            left, right = groups[differing].T
        return cls(rows, groups, np.unique(pair_keys(left, right)[left != right]))

    @property
    def keys(self) -> Ids:
        return pair_keys(self.rows[:, 0], self.rows[:, 1])

    def among(self, records: Ids) -> "Decisions":
        """For these records alone, numbered from 0 in this order."""
        positions = np.full(len(self.groups), -1)
        positions[records] = np.arange(len(records))
        rows = np.column_stack([positions[self.rows[:, :2]], self.rows[:, 2]])

        kept_groups, groups = np.unique(self.groups[records], return_inverse=True)
        new_ids = np.full(len(self.groups), -1)
        new_ids[kept_groups] = np.arange(len(kept_groups))
        left, right = (new_ids[end] for end in unpack(self.apart))
        apart = pair_keys(left, right)[(left >= 0) & (right >= 0)]
        return Decisions(rows[(rows >= 0).all(axis=1)], groups, apart)

    def of_groups(self, group_of_records: Ids) -> "Decisions":
        """The same decisions, where each group of records has become one record."""
        rows = np.column_stack([group_of_records[self.rows[:, :2]], self.rows[:, 2]])
        return Decisions.of(group_of_records.max(initial=-1) + 1, rows[rows[:, 0] != rows[:, 1]])

    def verdicts(self, keys: Ids) -> Ids:
        """For each pair 1, 0 or UNDECIDED. If a is b and b is not c, then a is not c."""
        left, right = (self.groups[end] for end in unpack(keys))
        return np.where(left == right, 1, np.where(np.isin(pair_keys(left, right), self.apart), 0, UNDECIDED))

    def obeyed(self, keys: Ids, probabilities: Doubles) -> Doubles:
        """The probabilities, with 1 or 0 for the pairs that are decided."""
        verdicts = self.verdicts(keys)
        return np.where(verdicts == UNDECIDED, probabilities, verdicts)

    def correction(self, keys: Ids, probabilities: Doubles, features: Floats) -> Doubles:
        """What to add to each pair's log-odds so that they fit the decisions. ``features`` is (features, pairs).

        It is logistic regression that starts from the present probabilities. Each weight has a standard normal prior.
        """
        decided = np.flatnonzero(np.isin(keys, self.keys))
        if not len(decided):
            return np.zeros(len(keys))
        centre = features[:, decided].mean(axis=1, dtype=np.float64)
        inputs = np.column_stack([features[:, decided].T - centre, np.ones(len(decided))])
        offsets = logit(probabilities[decided].clip(_LABEL_NOISE, 1 - _LABEL_NOISE))
        fitted = fit_logistic(inputs, self.verdicts(keys[decided]), Prior(), offsets=offsets)
        weights, intercept = fitted[:-1], fitted[-1]
        return np.asarray(np.einsum("f,fp->p", weights, features) + intercept - weights @ centre)


def _consistent_joins(rows: Ids) -> Ids:
    """The pairs that can be joined, going from the newest decision back, without joining any that differ."""
    members = {record: {record} for record in rows[:, :2].ravel().tolist()}
    differs_from: dict[int, set[int]] = {record: set() for record in members}
    joined = []
    for one, other, same in rows[::-1].tolist():
        if members[one] is members[other]:
            continue
        small, large = sorted((members[one], members[other]), key=len)
        if not same:
            differs_from[one].add(other)
            differs_from[other].add(one)
        elif all(differs_from[record].isdisjoint(large) for record in small):
            joined.append([one, other])
            large |= small
            members |= dict.fromkeys(small, large)
    return np.array(joined, dtype=np.int64).reshape(-1, 2)


def most_instructive(keys: Ids, probabilities: Doubles, cores: Ids, count: int) -> Ids:
    """Positions of the pairs to ask about: the least sure, and those on which most other pairs depend.

    ``cores`` are the clusters that are nearly sure. One pair speaks for two of them, and a core's worth halves each
    time that it comes up.
    """
    left, right = (cores[end] for end in unpack(keys))
    is_within = left == right
    # Pairs between the same two cores ask one question. A pair within a core asks its own.
    question_keys = np.where(is_within, -1 - np.arange(len(keys)), pair_keys(left, right))
    _, questions, pair_counts = np.unique(question_keys, return_inverse=True, return_counts=True)
    means = (np.bincount(questions, probabilities) / pair_counts)[questions]
    variances = np.minimum(probabilities * (1 - probabilities), means * (1 - means))
    sizes = np.bincount(cores)
    worth = variances * np.where(is_within, _WITHIN_CORE, np.sqrt(sizes[left] * sizes[right]))

    order = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]
    first_of_questions = np.sort(np.unique(questions[order], return_index=True)[1])
    shortlist = order[first_of_questions][: _SHORTLIST * count]
    times_asked = np.zeros(len(sizes))
    repeats = np.zeros(len(shortlist))
    for position, pair in enumerate(shortlist.tolist()):
        repeats[position] = times_asked[left[pair]] + times_asked[right[pair]]
        times_asked[[left[pair], right[pair]]] += 1
    return shortlist[np.argsort(-worth[shortlist] * 0.5**repeats, kind="stable")[:count]]
