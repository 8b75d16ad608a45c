"""Judging pairs of entities by their links, with a mid-fusion DR network."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relatrix_models.comparators.network import Network
from relatrix_models.data.graph import Doubles, Floats, Ids, unpack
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
    """The network that a model keeps for finding duplicates by their links. ``fit_duplicates`` trains it."""

    network: Network

    def probabilities(
        self, traits: Traits, left: Ids, right: Ids, report: Callable[[float], None] = lambda done: None
    ) -> Floats:
        """The probability that each pair is one entity. It depends neither on the order nor on the other pairs.

        A name rarely has more than one duplicate, so a pair competes with each name's other candidates, unless they
        are likely duplicates of the other name too.
        """
        asked = traits.describe(np.union1d(left, right), report=lambda done: report(0.2 * done))
        candidates = asked.peers[:, :_CANDIDATES]
        rows, ranks = np.nonzero(candidates != NOBODY)
        described = asked.merged(traits.describe(np.setdiff1d(candidates[rows, ranks], asked.entities)))
        candidate_keys = pair_keys(asked.entities[rows], candidates[rows, ranks])
        keys, positions = np.unique(np.append(pair_keys(left, right), candidate_keys), return_inverse=True)
        of_asked, of_candidates = np.split(positions, [len(left)])
        odds, shared_counts = self._odds(traits, described, keys, lambda done: report(0.2 + 0.8 * done))

        candidate_odds = np.zeros(candidates.shape)
        candidate_odds[rows, ranks] = odds[of_candidates]
        rival_odds = np.zeros(len(left))
        for one, other in ((left, right), (right, left)):
            own_row = asked.entities.searchsorted(one)
            other_row = asked.entities.searchsorted(other)
            is_shared_candidate = candidates[own_row, :, None] == candidates[other_row, None]
            odds_with_other = np.einsum("pij,pj->pi", is_shared_candidate, candidate_odds[other_row])
            is_rival = candidates[own_row] != other[:, None]
            rival_odds += (candidate_odds[own_row] * is_rival / (1 + odds_with_other)).sum(axis=1)

        probabilities = odds[of_asked] / (1 + odds[of_asked] + _RIVALRY * rival_odds)
        evidence = shared_counts[of_asked] ** 2
        probabilities = probabilities * evidence / (evidence + _WEAK_EVIDENCE**2)
        return np.where(left == right, 1, probabilities).astype(np.float32)

    def _odds(
        self, traits: Traits, described: Described, keys: Ids, report: Callable[[float], None]
    ) -> tuple[Doubles, Doubles]:
        """For each pair on its own: the odds, and how many traits it shares."""
        left, right = (described.entities.searchsorted(ids) for ids in unpack(keys))
        costs = comparison_costs(traits, described)
        odds = np.empty(len(keys))
        shared_counts = np.empty(len(keys))

        def judge(part: Ids) -> None:
            inputs, units = compare(traits, described[left[part]], described[right[part]])
            odds[part] = np.exp(np.minimum(self.network.log_odds(inputs, units), WIDEST_LOG_ODDS))
            shared_counts[part] = shared_traits(inputs)
            report((part[-1] + 1) / len(keys))

        in_parallel(judge, bounded_parts(costs[left] + costs[right], TRAITS_AT_ONCE))
        return odds, shared_counts

    def weights_of_links(self, traits: Traits, left: Ids, right: Ids, links: Ids) -> Doubles:
        """For each pair with one link: how far its log-odds would fall if neither had any fact of that link."""
        described = traits.describe(np.union1d(left, right))
        ones = described[described.entities.searchsorted(left)]
        others = described[described.entities.searchsorted(right)]
        weights = np.empty(len(links))
        for part in bounded_parts(comparison_costs(traits, ones) + comparison_costs(traits, others), TRAITS_AT_ONCE):
            pair = ones[part], others[part]
            with_link = self.network.log_odds(*compare(traits, *pair))
            without_link = self.network.log_odds(
                *compare(traits, *(traits.without(side, links[part]) for side in pair))
            )
            weights[part] = with_link - without_link
        return weights


def candidate_pairs(described: Described, count: int = _CANDIDATES) -> Ids:
    """Keys of the distinct pairs of an entity and one of its ``count`` nearest peers."""
    rows, ranks = np.nonzero(described.peers[:, :count] != NOBODY)
    return np.unique(pair_keys(described.entities[rows], described.peers[rows, ranks]))
