"""Judging pairs of entities with the DR network."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relatrix_models.comparators.network import Network
from relatrix_models.data.graph import Doubles, Floats, Ids, unpack
from relatrix_models.fitting.storage import Tensors
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.matching.features import compare, comparison_costs, shared_traits
from relatrix_models.matching.rivals import pair_keys
from relatrix_models.matching.traits import NOBODY, Described, Traits, bounded_parts

_CANDIDATES = 8  # the nearest peers of an entity, which compete to be its duplicate
TRAITS_AT_ONCE = 1 << 21
_RIVALRY = 2.0  # the weight of a name's other possible duplicates
_WEAK_EVIDENCE = 2  # so few shared traits can make a pair no more than half likely
WIDEST_LOG_ODDS = 12.0


@dataclass(frozen=True, eq=False)
class Duplicates:
    network: Network

    def probabilities(
        self, traits: Traits, left: Ids, right: Ids, report: Callable[[float], None] = lambda done: None
    ) -> Floats:
        """The chance that each pair is one entity. It depends neither on the order nor on the other pairs.

        A name rarely has more than one duplicate, so a pair competes with each name's other candidates, unless they
        are likely duplicates of the other name too.
        """
        asked = traits.describe(np.union1d(left, right), report=lambda done: report(0.2 * done))
        tried = asked.peers[:, :_CANDIDATES]
        rows, places = np.nonzero(tried != NOBODY)
        others = traits.describe(np.setdiff1d(tried[rows, places], asked.entities))
        keys = np.concatenate([pair_keys(left, right), pair_keys(asked.entities[rows], tried[rows, places])])
        keys, position = np.unique(keys, return_inverse=True)
        odds, shared = self._odds(traits, asked.merged(others), keys, lambda done: report(0.2 + 0.8 * done))

        own, candidate_odds = odds[position[: len(left)]], np.zeros(tried.shape)
        candidate_odds[rows, places] = odds[position[len(left) :]]
        rivals = np.zeros(len(left))
        for one, other in ((left, right), (right, left)):
            at, across = asked.entities.searchsorted(one), asked.entities.searchsorted(other)
            with_other = np.einsum("pij,pj->pi", tried[at, :, None] == tried[across, None], candidate_odds[across])
            rivals += (candidate_odds[at] * (tried[at] != other[:, None]) / (1 + with_other)).sum(axis=1)
        count = shared[position[: len(left)]]
        chances = own / (1 + own + _RIVALRY * rivals) * count**2 / (count**2 + _WEAK_EVIDENCE**2)
        return np.where(left == right, 1, chances).astype(np.float32)

    def _odds(
        self, traits: Traits, described: Described, keys: Ids, report: Callable[[float], None]
    ) -> tuple[Doubles, Doubles]:
        """For each pair on its own: the odds, and how many traits it shares."""
        left, right = (described.entities.searchsorted(ids) for ids in unpack(keys))
        odds, shared, costs = np.empty(len(keys)), np.empty(len(keys)), comparison_costs(traits, described)

        def judge(part: Ids) -> None:
            inputs, rectified = compare(traits, described[left[part]], described[right[part]])
            log_odds = self.network.log_odds(inputs, rectified)
            odds[part], shared[part] = np.exp(np.minimum(log_odds, WIDEST_LOG_ODDS)), shared_traits(inputs)
            report((part[-1] + 1) / len(keys))

        in_parallel(judge, bounded_parts(costs[left] + costs[right], TRAITS_AT_ONCE))
        return odds, shared

    def weights_of_links(self, traits: Traits, left: Ids, right: Ids, links: Ids) -> Doubles:
        """For each pair with one link: how far its log-odds would fall if neither had any fact of that link."""
        described = traits.describe(np.union1d(left, right))
        sides = [described[described.entities.searchsorted(ids)] for ids in (left, right)]
        weights = np.empty(len(links))
        for part in bounded_parts(np.add(*(comparison_costs(traits, side) for side in sides)), TRAITS_AT_ONCE):
            one, other = sides[0][part], sides[1][part]
            lacking = traits.without(one, links[part]), traits.without(other, links[part])
            whole, rest = (self.network.log_odds(*compare(traits, *pair)) for pair in ((one, other), lacking))
            weights[part] = whole - rest
        return weights

    def to_tensors(self) -> Tensors:
        return self.network.to_tensors()

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Duplicates":
        return cls(Network.from_tensors(tensors))


def candidate_pairs(described: Described, count: int = _CANDIDATES) -> Ids:
    """Keys of the distinct pairs of an entity and one of its ``count`` nearest peers."""
    rows, places = np.nonzero(described.peers[:, :count] != NOBODY)
    return np.unique(pair_keys(described.entities[rows], described.peers[rows, places]))
