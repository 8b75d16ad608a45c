"""People's decisions: what they imply, what they teach, and which to ask for next."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize
from scipy.special import expit, logit

from relatrix_models.data.graph import Doubles, Floats, Ids, unpack
from relatrix_models.matching.clusters import components
from relatrix_models.matching.rivals import pair_keys

UNDECIDED = -1
_WITHIN_CORE = 0.01  # the worth of a pair whose answer would hardly change a cluster
_SUREST = 0.002  # so that one slip of a person's cannot pull the weights far


@dataclass(frozen=True, eq=False)
class Decisions:
    rows: Ids  # (decisions, 3): two records, then 1 for same or 0
    groups: Ids  # for each record; those that were decided to be the same share one
    apart: Ids  # the keys of groups that were decided to differ

    @classmethod
    def of(cls, count: int, rows: Ids) -> "Decisions":
        """Given oldest first. Where a chain of decisions contradicts itself, its newest ones hold."""
        same, differing = rows[rows[:, 2] == 1, :2], rows[rows[:, 2] == 0, :2]
        groups = components(count, *same.T)
        torn = groups[differing[groups[differing[:, 0]] == groups[differing[:, 1]], 0]]
        if len(torn):
            disputed = np.isin(groups[rows[:, :2]], torn).all(axis=1)
            kept = [*same[~np.isin(groups[same[:, 0]], torn)].tolist(), *_consistent(rows[disputed])]
            groups = components(count, *np.array(kept, dtype=np.int64).reshape(-1, 2).T)
        left, right = groups[differing].T
        return cls(rows, groups, np.unique(pair_keys(left, right)[left != right]))

    @property
    def keys(self) -> Ids:
        return pair_keys(self.rows[:, 0], self.rows[:, 1])

    def among(self, records: Ids) -> "Decisions":
        """For these records alone, numbered from 0 in this order."""
        places, numbers = np.full((2, len(self.groups)), -1)
        places[records] = np.arange(len(records))
        kept, groups = np.unique(self.groups[records], return_inverse=True)
        numbers[kept] = np.arange(len(kept))
        rows, (left, right) = np.column_stack([places[self.rows[:, :2]], self.rows[:, 2]]), unpack(self.apart)
        apart = pair_keys(numbers[left], numbers[right])[np.minimum(numbers[left], numbers[right]) >= 0]
        return Decisions(rows[(rows >= 0).all(axis=1)], groups, apart)

    def verdicts(self, keys: Ids) -> Ids:
        """For each pair 1, 0 or UNDECIDED. If a is b and b is not c, then a is not c."""
        left, right = (self.groups[end] for end in unpack(keys))
        return np.where(left == right, 1, np.where(np.isin(pair_keys(left, right), self.apart), 0, UNDECIDED))

    def obeyed(self, keys: Ids, chances: Doubles) -> Doubles:
        verdicts = self.verdicts(keys)
        return np.where(verdicts == UNDECIDED, chances, verdicts)

    def correction(self, keys: Ids, chances: Doubles, features: Floats) -> tuple[Doubles, Doubles]:
        """Weights for (features, pairs), and what to add to each pair's log-odds so that they fit the decisions.

        It is logistic regression that starts from the present chances. Each weight has a standard normal prior.
        """
        taught = np.flatnonzero(np.isin(keys, self.keys))
        centre = features[:, taught].sum(axis=1, dtype=np.float64) / max(len(taught), 1)
        inputs = np.vstack([features[:, taught] - centre[:, None], np.ones(len(taught))])
        start, same = logit(chances[taught].clip(_SUREST, 1 - _SUREST)), self.verdicts(keys[taught])

        def cost(weights: Doubles) -> tuple[float, Doubles]:
            log_odds = start + weights @ inputs
            loss = (np.logaddexp(0, log_odds) - same * log_odds).sum() + weights @ weights / 2
            return float(loss), inputs @ (expit(log_odds) - same) + weights

        fitted = optimize.minimize(cost, np.zeros(len(inputs)), jac=True, method="L-BFGS-B").x
        weights, constant = fitted[:-1], fitted[-1]
        return weights, np.einsum("f,fp->p", weights, features) + constant - weights @ centre


def _consistent(rows: Ids) -> list[list[int]]:
    """The pairs that can be joined, going from the newest decision back, without joining any that differ."""
    members = {record: {record} for record in rows[:, :2].ravel().tolist()}
    barred: dict[int, set[int]] = {record: set() for record in members}
    joined = []
    for one, other, same in rows[::-1].tolist():
        if members[one] is members[other]:
            continue
        small, large = sorted((members[one], members[other]), key=len)
        if not same:
            barred[one].add(other)
            barred[other].add(one)
        elif all(barred[record].isdisjoint(large) for record in small):
            joined.append([one, other])
            large |= small
            members |= dict.fromkeys(small, large)
    return joined


def most_instructive(keys: Ids, chances: Doubles, cores: Ids, count: int) -> Ids:
    """Positions of the pairs to ask about: the least sure, and those on which most other pairs depend.

    ``cores`` are the clusters that are nearly sure. One pair speaks for two of them, and a core's worth halves each
    time that it comes up.
    """
    left, right = (cores[end] for end in unpack(keys))
    sizes = np.bincount(cores)
    meetings = np.where(left == right, -1 - np.arange(len(keys)), pair_keys(left, right))
    _, meetings, pairs = np.unique(meetings, return_inverse=True, return_counts=True)
    mean = (np.bincount(meetings, chances) / pairs)[meetings]
    doubt = np.minimum(chances * (1 - chances), mean * (1 - mean))
    worth = doubt * np.where(left == right, _WITHIN_CORE, np.sqrt(sizes[left] * sizes[right]))
    order = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]
    order = order[np.sort(np.unique(meetings[order], return_index=True)[1])][: 4 * count]
    turns, repeats = np.zeros(len(sizes)), np.zeros(len(order))
    for place, pair in enumerate(order.tolist()):
        repeats[place] = turns[left[pair]] + turns[right[pair]]
        turns[[left[pair], right[pair]]] += 1
    return order[np.argsort(-worth[order] * 0.5**repeats, kind="stable")[:count]]
