"""How often the stored facts bear a rule out, and how much of that is more than luck."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from relatrix.engine import routes
from relatrix.engine.snapshot import Snapshot
from relatrix_models.data import Adjacency, Ids, matches, pack, unpack

_SAMPLED_STARTS = 4000
_RECORDS_KEPT = 20_000
_DEVIATIONS = 1.28  # a one-sided bound at 90%
PICKED_FROM_MANY = 2.33  # at 99%, for a rule about one name or value: of so many, some look good by luck
_LEAST_CASES, _LEAST_ODDS_RATIO = 2, 1.5
_SINGLE_SHARE = 0.8


class Record(NamedTuple):
    support: int  # the rule's conclusions that are stored as true
    conclusions: int  # all of them: also those stored as false, and those not stored
    cases: int  # the support without what only repeats: twelve tracks of one album are one case
    base_rate: float  # the confidence that it would have by its answers' popularity alone

    @property
    def confidence(self) -> float:
        return self.support / self.conclusions

    def merit(self, own: int, deviations: float = _DEVIATIONS) -> float:
        """How far Wilson's lower bound on the confidence is from the base rate towards 1. Zero if it is no reason.

        ``own`` is 1 where the statement being explained is among the support, since it cannot vouch for itself.
        """
        if (cases := min(self.cases, self.support - own)) < _LEAST_CASES:
            return 0.0
        share, base = (self.support - own) / (self.conclusions - own), self.base_rate
        slack = deviations**2 * share / cases
        bound = (share + slack / 2 - math.sqrt(slack * share * (1 - share) + slack**2 / 4)) / (1 + slack)
        return (bound - base) / (1 - base) if bound * (1 - base) > _LEAST_ODDS_RATIO * base * (1 - bound) else 0.0


class Usage(NamedTuple):
    """Of one link."""

    anchors: Ids  # a sample of those that have an answer, in a fixed random order
    questions: int
    facts: int
    is_single: bool  # nearly every anchor has just one answer, so two answers are rivals


class Counts:
    """What has been counted on one revision's facts. Requests share it."""

    def __init__(self, stored: Adjacency) -> None:
        self._stored = stored
        self._usages: dict[int, Usage] = {}
        self._records: dict[tuple[int, routes.Path], Record] = {}

    def usage(self, link: int) -> Usage:
        return self._usages.get(link) or self._usages.setdefault(link, self._usage(link))

    def of_path(self, link: int, path: routes.Path) -> Record:
        if len(self._records) > _RECORDS_KEPT:
            self._records.clear()
        return self._records.get((link, path)) or self._records.setdefault((link, path), self._of_path(link, path))

    def narrower(self, link: int) -> int:
        """The link or its reverse: whichever has fewer answers to a question."""
        return link if self.usage(link).questions >= self.usage(link ^ 1).questions else link ^ 1

    def _usage(self, link: int) -> Usage:
        anchors, sizes = self._stored.anchors_of(link)
        sample = np.random.default_rng(0).choice(anchors, min(len(anchors), _SAMPLED_STARTS), replace=False)
        is_single = bool((sizes == 1).sum() >= _SINGLE_SHARE * len(anchors))
        return Usage(sample, len(anchors), int(sizes.sum()), is_single)

    def _of_path(self, link: int, path: routes.Path) -> Record:
        """Of all pairs that the path joins, whether or not anything is stored of their link."""
        stored = self._stored
        walked = routes.spread(stored, self.usage(path[0]).anchors, path)
        keys = pack(walked[:, 0], walked[:, -1])
        pairs = np.sort(keys)  # several times faster than np.unique
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        starts, ends = unpack(pairs)
        distinct = np.flatnonzero(np.bincount(starts))
        rows, answers = stored.to_each(distinct, np.full_like(distinct, link))
        true = np.sort(pack(distinct[rows], answers))
        true = true[matches(pairs, true)[0]]
        # Routes that all pass through a few names are a few cases, however many pairs they join.
        variety = [int(np.count_nonzero(np.bincount(stop))) for stop in walked[matches(true, keys)[0]].T]
        cases = min([max(variety[0], variety[-1]), *variety[1:-1]])
        chances = self._sizes(starts, link) * self._sizes(ends, link ^ 1) / max(self.usage(link).facts, 1)
        return Record(len(true), len(pairs), cases, float(chances.clip(max=1).sum() / max(len(pairs), 1)))

    def _sizes(self, anchors: Ids, link: int) -> Ids:
        """Each anchor's number of answers, looked up once however often it comes."""
        sizes = np.bincount(anchors)
        distinct = np.flatnonzero(sizes)
        sizes[distinct] = self._stored.count(distinct, np.full_like(distinct, link))
        return sizes[anchors]


_counts: WeakKeyDictionary[Snapshot, Counts] = WeakKeyDictionary()


def counts_of(snapshot: Snapshot) -> Counts:
    if (counts := _counts.get(snapshot)) is None:
        counts = _counts[snapshot] = Counts(snapshot.stored)
    return counts
