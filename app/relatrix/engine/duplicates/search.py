"""A search for duplicates in a graph, with its findings in names."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from relatrix.engine.duplicates import evidence
from relatrix.engine.duplicates.kept import MANY_MATCHES, Kept
from relatrix.engine.duplicates.records import EntityRecords
from relatrix.engine.numbering import Numbering
from relatrix.engine.view import View
from relatrix.schemas import limits
from relatrix.schemas.common import Notice
from relatrix.schemas.duplicates import DuplicatePair, Duplicates, FieldEvidence
from relatrix.schemas.jobs import Discover
from relatrix_models.data import Doubles, Ids, Mask, unpack
from relatrix_models.fitting import Control, Progress
from relatrix_models.matching import (
    UNDECIDED,
    Decisions,
    Links,
    Sources,
    Traits,
    are_best_matches,
    cluster,
    find_duplicates,
    mean_probabilities,
    most_instructive,
    pair_keys,
)
from relatrix_models.matching import Duplicates as Network

FitNetwork = Callable[[Traits, np.random.Generator], Network]

_EVEN = 0.5
_NEARLY_SURE = 0.9
_LEAST_KEPT = 1e-4  # a pair that is less likely is read back as 0, unless it was listed


class Search:
    """Call ``run``, and then read the ``result``, the ``questions`` for a person, and what is to be ``kept``."""

    def __init__(self, view: View, request: Discover, decided: Ids, fit: FitNetwork | None = None) -> None:
        """``decided`` has two ids and a verdict in each row. ``fit`` trains a network where no model has one."""
        self._view = view
        self._request = request
        self._fit = fit
        snapshot = view.snapshot

        # In the order of the names, so that nothing depends on the order of the upload or of `between`.
        sides = [view.lookup.of_type(name) for name in request.types] or [np.flatnonzero(snapshot.kinds.is_entity)]
        ordered = [one for side in sides for one in sorted(side.tolist(), key=snapshot.names.__getitem__)]
        ids = np.array(ordered, dtype=np.int64)
        self._sources = None
        if request.between:
            left_repeats = request.many and not self._is_reversed
            right_repeats = request.many and self._is_reversed
            self._sources = Sources(len(sides[0]), len(sides[1]), left_repeats, right_repeats)
        self._records = EntityRecords(snapshot, ids)
        self._decisions = Decisions.of(len(snapshot.names), decided).among(ids)
        self._is_wanted = np.ones(len(ids), dtype=bool)
        if request.relation is not None:
            facts = snapshot.facts[snapshot.facts[:, 1] == view.lookup.relation(request.relation)]
            self._is_wanted = np.isin(ids, facts[:, ::2])
        self.tables = self._records.tables(as_one=bool(request.types))

    def run(self, control: Control) -> Self:
        self._links = self._prepare_links(self._records.by_links & self._is_wanted, control)
        self._found = find_duplicates(self.tables, self._links, self._sources, self._decisions, control.part(0, 0.9))
        control.report(Progress(0.9, "clustering"))
        return self

    @property
    def used_model(self) -> bool:
        return self._links is not None and self._view.loaded is not None

    @property
    def stale(self) -> bool:
        return self.used_model and self._view.stamp()["stale"]

    def result(self) -> Duplicates:
        least = self._request.min_probability
        clusters, means = self._cluster(_EVEN if least is None else least)
        is_listed = (np.bincount(clusters) > 1) & (np.bincount(clusters, self._is_wanted) > 0)
        records = np.flatnonzero(is_listed[clusters])
        members: dict[int, list[str]] = defaultdict(list)
        for record in (records[::-1] if self._is_reversed else records).tolist():
            members[clusters[record]].append(self._view.snapshot.names[self._records.ids[record]])
        largest_first = sorted(members, key=lambda number: (-len(members[number]), -means[number], members[number]))

        items = self._describe(self._listed[self._found.probabilities[self._listed] >= (least or 0)])
        return Duplicates(
            types=self._request.between or self._request.types,
            items=[item.swapped() for item in items] if self._is_reversed else items,
            clusters=[members[number] for number in largest_first],
            cluster_probabilities=means[largest_first].tolist(),
            model_version=self._view.loaded.version if self._view.loaded else None,
            stale=self.stale,
            warnings=self._warnings(),
        )

    def questions(self) -> list[dict[str, object]]:
        """The pairs to decide next, as JSON. Between two types, ``left`` is of the one that sorts first."""
        cores, _ = self._cluster(_NEARLY_SURE)
        probabilities = self._found.probabilities * self._is_wanted_pair
        pairs = self._describe(most_instructive(self._found.keys, probabilities, cores, limits.PAGE_ITEMS))
        marks = {MANY_MATCHES: "left" if self._is_reversed else "right"} if self._request.many else {}
        return [pair.model_dump() | marks for pair in pairs]

    def kept(self) -> Kept:
        ids = self._records.ids
        clusters, means = self._cluster(_EVEN)
        # Decisions may be withdrawn, so today's are applied when the probabilities are read.
        pairs = np.union1d(np.flatnonzero(self._found.before_decisions > _LEAST_KEPT), self._listed)
        left, right = unpack(self._found.keys[pairs])
        keys = pair_keys(ids[left], ids[right])
        sources = np.zeros(len(ids), dtype=np.int64)
        if self._sources is not None:
            sources = np.repeat([1, 2], [self._sources.left_count, self._sources.right_count])
        by_links = self._records.by_links & (self._links is None or self.used_model)
        by_id = np.argsort(ids)
        by_key = np.argsort(keys)
        return Kept(
            ids[by_id],
            sources[by_id],
            by_links[by_id],
            clusters[by_id],
            means,
            keys[by_key],
            self._found.before_decisions[pairs][by_key],
            self._decisions.groups[by_id],
            self._decisions.apart,
        )

    @cached_property
    def _numbering(self) -> Numbering:
        return self._view.loaded.numbering if self._view.loaded else Numbering.of(self._view.snapshot)

    def _prepare_links(self, tried: Mask, control: Control) -> Links | None:
        """None if no record is to be tried by its links, or if there is no network and no way to train one."""
        if not tried.any():
            return None
        if loaded := self._view.loaded:
            network, traits = loaded.model.duplicates, loaded.model.traits
        elif self._fit is not None:
            control.report(Progress(0, "learning equality"))
            traits = Traits(self._numbering.graph(self._view.snapshot))
            network = self._fit(traits, np.random.default_rng(0))
        else:
            return None
        return Links(network, traits, self._numbering.entities.positions(self._records.ids), tried)

    @cached_property
    def _is_wanted_pair(self) -> Mask:
        left, right = unpack(self._found.keys)
        return np.asarray(self._is_wanted[left] | self._is_wanted[right])

    @cached_property
    def _listed(self) -> Ids:
        """Positions of the likeliest pairs, up to the request's limit. Those decided to differ are left out."""
        pairs = np.flatnonzero(self._is_wanted_pair & (self._decisions.verdicts(self._found.keys) != 0))
        return pairs[np.argsort(-self._found.probabilities[pairs], kind="stable")[: self._request.limit]]

    @property
    def _is_reversed(self) -> bool:
        """Whether `between` names the type that sorts last first."""
        return self._request.between not in (None, self._request.types)

    def _cluster(self, min_probability: float) -> tuple[Ids, Doubles]:
        """Each record's cluster, and for each cluster the mean probability of those of its pairs that were compared."""
        keys = self._found.keys
        probabilities = self._found.probabilities
        if self._sources is not None:
            is_match = are_best_matches(keys, probabilities, self._sources)
            keys, probabilities = keys[is_match], probabilities[is_match]
        clusters = cluster(self._decisions.groups, self._decisions.apart, keys, probabilities, min_probability)
        return clusters, np.nan_to_num(mean_probabilities(clusters, keys, probabilities), nan=1)

    def _describe(self, pairs: Ids) -> list[DuplicatePair]:
        snapshot = self._view.snapshot
        keys = self._found.keys[pairs]
        reasons = self._reasons(pairs)
        left, right = (self._records.ids[end].tolist() for end in unpack(keys))
        probabilities = self._found.probabilities[pairs].tolist()
        verdicts = self._decisions.verdicts(keys).tolist()
        return [
            DuplicatePair(
                left=snapshot.names[left[pair]],
                right=snapshot.names[right[pair]],
                left_label=snapshot.entities.label(left[pair]),
                right_label=snapshot.entities.label(right[pair]),
                probability=probabilities[pair],
                decided=None if verdicts[pair] == UNDECIDED else bool(verdicts[pair]),
                evidence=sorted(reasons.get(key, []), key=lambda reason: -abs(reason.weight)),
            )
            for pair, key in enumerate(keys.tolist())
        ]

    def _reasons(self, pairs: Ids) -> dict[int, list[FieldEvidence]]:
        """By key: the evidence of the records, or of the links where those say more."""
        snapshot = self._view.snapshot
        keys = self._found.keys[pairs]
        reasons: dict[int, list[FieldEvidence]] = {}
        for table, found in zip(self.tables, self._found.by_records, strict=True):
            if found is not None:
                reasons |= evidence.of_records(snapshot, self._records, table, found, keys)
        if self._links is not None:
            by_links = self._found.by_links[pairs]
            linked = keys[(by_links > 0) & (2 * by_links >= self._found.before_decisions[pairs])]
            reasons |= evidence.of_links(snapshot, self._records, self._links, self._numbering, linked)
        return reasons

    def _warnings(self) -> list[Notice]:
        if self._links is not None:
            newer = self._records.ids[self._links.tried & (self._links.entities < 0)]
            return [self._view.left_out(newer)] if len(newer) else []
        if not any(self._found.by_records):
            detail = "These entities have nothing to compare: no readable name, label, link or attribute in common."
            return [Notice(code="nothing_to_compare", detail=detail)]
        return []
