"""How often the stored facts bear a rule out, and how much of that is more than luck.

A path rule concludes a link between two names wherever a path of links joins them. All numbers are the store's.
"""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from relatrix.engine import routes
from relatrix.engine.snapshot import Snapshot
from relatrix_models.data import Adjacency, Ids, distinct, matches, pack, reverse_link, unpack

# Standard scores of one-sided bounds.
_Z_90 = 1.28
Z_99 = 2.33  # for a rule about one name or value: of so many such rules, some look good by luck

_SAMPLED_ANCHORS = 4000
_MOST_CACHED_RULES = 20_000
_LEAST_CASES = 2
_LEAST_ODDS_RATIO = 1.5
_FUNCTIONAL_SHARE = 0.8  # of a link's anchors that have just one answer


class RuleCounts(NamedTuple):
    support: int  # the rule's conclusions that are stored as true
    conclusions: int  # all of them: also those stored as false, and those not stored
    cases: int  # the support without what only repeats: twelve tracks of one album are one case
    base_rate: float  # the confidence that it would have by its answers' popularity alone

    @property
    def confidence(self) -> float:
        return self.support / self.conclusions

    def strength(self, own_support: int = 0, z: float = _Z_90) -> float:
        """How far a lower bound on the confidence is from the base rate towards 1. Zero if the rule is no reason.

        ``own_support`` is 1 where the statement being explained is among the support, since it cannot vouch for itself.
        """
        support = self.support - own_support
        cases = min(self.cases, support)
        if cases < _LEAST_CASES:
            return 0.0
        confidence = support / (self.conclusions - own_support)
        bound = _wilson_lower_bound(confidence, cases / confidence, z)
        beats_base_rate = bound * (1 - self.base_rate) > _LEAST_ODDS_RATIO * self.base_rate * (1 - bound)
        return (bound - self.base_rate) / (1 - self.base_rate) if beats_base_rate else 0.0


def _wilson_lower_bound(share: float, trials: float, z: float) -> float:
    """The lower end of Wilson's score interval for a share seen in so many trials."""
    slack = z**2 / trials
    return (share + slack / 2 - math.sqrt(slack * share * (1 - share) + slack**2 / 4)) / (1 + slack)


class LinkCounts(NamedTuple):
    """How one link is used. Its *anchors* are the names that it leads from."""

    sampled_anchors: Ids  # in a fixed random order
    anchor_count: int
    fact_count: int
    is_functional: bool  # nearly every anchor has just one answer, so two answers are rivals


class RuleCounter:
    """Counts on one revision's facts, and remembers the results. Requests share it."""

    def __init__(self, stored: Adjacency) -> None:
        self._stored = stored
        self._links: dict[int, LinkCounts] = {}
        self._path_rules: dict[tuple[int, routes.Path], RuleCounts] = {}

    def of_link(self, link: int) -> LinkCounts:
        counts = self._links.get(link)
        if counts is None:
            counts = self._links[link] = self._count_link(link)
        return counts

    def of_path_rule(self, link: int, path: routes.Path) -> RuleCounts:
        """Of the rule that concludes ``link`` wherever ``path`` leads."""
        if len(self._path_rules) > _MOST_CACHED_RULES:
            self._path_rules.clear()
        counts = self._path_rules.get((link, path))
        if counts is None:
            counts = self._path_rules[link, path] = self._count_path_rule(link, path)
        return counts

    def pick_narrower(self, link: int) -> int:
        """The link or its reverse: whichever has fewer answers to a question."""
        reverse = reverse_link(link)
        return link if self.of_link(link).anchor_count >= self.of_link(reverse).anchor_count else reverse

    def _count_link(self, link: int) -> LinkCounts:
        anchors, answer_counts = self._stored.anchors_of(link)
        sample = np.random.default_rng(0).choice(anchors, min(len(anchors), _SAMPLED_ANCHORS), replace=False)
        is_functional = bool((answer_counts == 1).sum() >= _FUNCTIONAL_SHARE * len(anchors))
        return LinkCounts(sample, len(anchors), int(answer_counts.sum()), is_functional)

    def _count_path_rule(self, link: int, path: routes.Path) -> RuleCounts:
        """Over all pairs that the path joins from a sample of starts, whether or not they have the link at all."""
        walked = routes.follow(self._stored, self.of_link(path[0]).sampled_anchors, path)
        pair_of_route = pack(walked[:, 0], walked[:, -1])
        concluded = distinct(pair_of_route)
        starts, ends = unpack(concluded)

        anchors = distinct(starts)
        rows, answers = self._stored.to_each(anchors, np.full_like(anchors, link))
        stored_pairs = np.sort(pack(anchors[rows], answers))
        supporting = stored_pairs[matches(concluded, stored_pairs)[0]]

        # Routes that all pass through a few names are a few cases, however many pairs they join.
        supporting_routes = walked[matches(supporting, pair_of_route)[0]]
        names_at_stop = [int(np.count_nonzero(np.bincount(stop))) for stop in supporting_routes.T]
        names_at_ends = max(names_at_stop[0], names_at_stop[-1])
        cases = min([names_at_ends, *names_at_stop[1:-1]])

        degree_products = self._count_answers(starts, link) * self._count_answers(ends, reverse_link(link))
        by_popularity = (degree_products / max(self.of_link(link).fact_count, 1)).clip(max=1)
        base_rate = float(by_popularity.sum() / max(len(concluded), 1))
        return RuleCounts(len(supporting), len(concluded), cases, base_rate)

    def _count_answers(self, anchors: Ids, link: int) -> Ids:
        """Each anchor's number of answers, looked up once however often it comes."""
        by_id = np.bincount(anchors)
        present = np.flatnonzero(by_id)
        by_id[present] = self._stored.count(present, np.full_like(present, link))
        return by_id[anchors]


_counters: WeakKeyDictionary[Snapshot, RuleCounter] = WeakKeyDictionary()


def counter_of(snapshot: Snapshot) -> RuleCounter:
    """The one counter of a snapshot, which lives as long as that does."""
    counter = _counters.get(snapshot)
    if counter is None:
        counter = _counters[snapshot] = RuleCounter(snapshot.stored)
    return counter
