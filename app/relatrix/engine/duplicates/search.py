"""A search for duplicates, with its findings in names."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Self, cast

import numpy as np

from relatrix.engine.duplicates import evidence
from relatrix.engine.duplicates.kept import Kept
from relatrix.engine.duplicates.records import Records, SourcedTable
from relatrix.engine.numbering import Numbering
from relatrix.engine.view import View
from relatrix.schemas import limits
from relatrix.schemas.common import Notice
from relatrix.schemas.duplicates import DuplicatePair, Duplicates, FieldEvidence
from relatrix.schemas.jobs import Discover
from relatrix_models.data.graph import Doubles, Ids, Mask, unpack
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.matching.clusters import cluster
from relatrix_models.matching.decisions import UNDECIDED, Decisions, most_instructive
from relatrix_models.matching.duplicate_pairs import Links, duplicates
from relatrix_models.matching.network import Duplicates as Network
from relatrix_models.matching.rivals import pair_keys
from relatrix_models.matching.traits import Traits

Fit = Callable[[Traits, np.random.Generator], Network]

_EVEN, _NEARLY_SURE, _LEAST_KEPT = 0.5, 0.9, 1e-6


class Search:
    def __init__(self, view: View, request: Discover, decided: Ids, fit: Fit | None = None) -> None:
        """``fit`` trains a network for links, where there is no model to take one from."""
        self._fit = fit
        self._view, self._request, snapshot = view, request, view.snapshot
        # In the order of the names, so that nothing depends on the order of the upload or of `between`.
        sides = [view.lookup.of_type(name) for name in request.types] or [np.flatnonzero(snapshot.kinds.is_entity)]
        ordered = [one for side in sides for one in sorted(side.tolist(), key=snapshot.names.__getitem__)]
        ids = np.array(ordered, dtype=np.int64)
        self._second: Mask | None = np.arange(len(ids)) >= len(sides[0]) if request.between else None
        self._records = Records(snapshot, ids)
        self._decisions = Decisions.of(len(snapshot.names), decided).among(ids)
        self._wanted = np.ones(len(ids), dtype=bool)
        if request.relation is not None:
            facts = snapshot.facts[snapshot.facts[:, 1] == view.lookup.relation(request.relation)]
            self._wanted = np.isin(ids, facts[:, ::2])
        self.tables = self._records.tables(as_one=bool(request.types))

    def run(self, control: Control) -> Self:
        self._links = self._linked(self._records.by_links & self._wanted, control)
        self._found = duplicates(self.tables, self._links, self._second, self._decisions, control.part(0, 0.9))
        control.report(Progress(0.9, "clustering"))
        return self

    @cached_property
    def _numbering(self) -> Numbering:
        return self._view.loaded.numbering if self._view.loaded else Numbering.of(self._view.snapshot)

    def _linked(self, tried: Mask, control: Control) -> Links | None:
        if not tried.any():
            return None
        if loaded := self._view.loaded:
            network, traits = loaded.model.duplicates, loaded.model.traits
        elif self._fit is None:
            return None
        else:
            control.report(Progress(0, "learning equality"))
            traits = Traits(self._numbering.graph(self._view.snapshot))
            network = self._fit(traits, np.random.default_rng(0))
        return Links(network, traits, self._numbering.entities.positions(self._records.ids), tried)

    @property
    def used_model(self) -> bool:
        return self._links is not None and self._view.loaded is not None

    @property
    def stale(self) -> bool:
        return self.used_model and self._view.stamp()["stale"]

    def result(self) -> Duplicates:
        least, found, names = self._request.min_probability, self._found, self._view.snapshot.names
        labels, means = self._clusters(_EVEN if least is None else least)
        members: dict[int, list[str]] = defaultdict(list)
        listed = (np.bincount(labels) > 1) & (np.bincount(labels, self._wanted) > 0)
        for place in np.flatnonzero(listed[labels])[:: -1 if self._is_reversed else 1].tolist():
            members[labels[place]].append(names[self._records.ids[place]])
        order = sorted(members, key=lambda label: (-len(members[label]), -means[label], members[label]))
        loaded = self._view.loaded
        items = self._pairs(self._listed[found.chances[self._listed] >= (least or 0)])
        return Duplicates(
            types=self._request.between or self._request.types,
            items=[item.swapped() for item in items] if self._is_reversed else items,
            clusters=[members[label] for label in order],
            cluster_probabilities=means[order].tolist(),
            model_version=loaded.version if loaded else None,
            stale=self.stale,
            warnings=self._warnings(),
        )

    def questions(self) -> list[DuplicatePair]:
        """Between two types, ``left`` is of the one that sorts first."""
        found, cores = self._found, self._clusters(_NEARLY_SURE)[0]
        return self._pairs(most_instructive(found.keys, found.chances * self._asked, cores, limits.PAGE_ITEMS))

    def kept(self) -> Kept:
        found, ids, (labels, means) = self._found, self._records.ids, self._clusters(_EVEN)
        # Decisions may be withdrawn, so today's are applied when the probabilities are read.
        pairs = np.union1d(np.flatnonzero(found.unaided > _LEAST_KEPT), self._listed)
        keys = pair_keys(*(ids[end] for end in unpack(found.keys[pairs])))
        sources = np.zeros(len(ids), dtype=np.int64) if self._second is None else self._second + 1
        by_id, by_key = np.argsort(ids), np.argsort(keys)
        by_links = self._records.by_links & (self._links is None or self.used_model)
        return Kept(
            ids[by_id],
            sources[by_id],
            by_links[by_id],
            labels[by_id],
            means,
            keys[by_key],
            found.unaided[pairs][by_key],
            self._decisions.groups[by_id],
            self._decisions.apart,
        )

    @cached_property
    def _asked(self) -> Mask:
        left, right = unpack(self._found.keys)
        return np.asarray(self._wanted[left] | self._wanted[right])

    @cached_property
    def _listed(self) -> Ids:
        pairs = np.flatnonzero(self._asked & (self._decisions.verdicts(self._found.keys) != 0))
        return pairs[np.argsort(-self._found.chances[pairs], kind="stable")[: self._request.limit]]

    @property
    def _is_reversed(self) -> bool:
        return self._request.between not in (None, self._request.types)

    def _clusters(self, least: float) -> tuple[Ids, Doubles]:
        """Each record's cluster, and for each cluster the mean chance of those of its pairs that were compared."""
        keys, chances, decisions = self._found.keys, self._found.chances, self._decisions
        labels = cluster(decisions.groups, decisions.apart, keys, chances, least, self._second is not None)
        left, right = (labels[end] for end in unpack(keys))
        totals, pairs = (np.bincount(left, some * (left == right), len(labels)) for some in (chances, 1))
        return labels, np.where(pairs > 0, totals / np.maximum(pairs, 1), 1)

    def _pairs(self, pairs: Ids) -> list[DuplicatePair]:
        snapshot, found, keys = self._view.snapshot, self._found, self._found.keys[pairs]
        reasons: dict[int, list[FieldEvidence]] = {}
        for table, matched in found.by_records:
            reasons |= evidence.of_records(snapshot, self._records, cast(SourcedTable, table), matched, keys)
        if self._links is not None:  # where the links say more than the records
            linked = keys[(found.by_links[pairs] > 0) & (2 * found.by_links[pairs] >= found.unaided[pairs])]
            reasons |= evidence.of_links(snapshot, self._records, self._links, self._numbering, linked)
        left, right = (self._records.ids[end].tolist() for end in unpack(keys))
        verdicts, chances = self._decisions.verdicts(keys).tolist(), found.chances[pairs].tolist()
        return [
            DuplicatePair(
                left=snapshot.names[one],
                right=snapshot.names[other],
                left_label=snapshot.entities.label(one),
                right_label=snapshot.entities.label(other),
                probability=chance,
                decided=None if verdict == UNDECIDED else bool(verdict),
                evidence=sorted(reasons.get(key, []), key=lambda reason: -abs(reason.weight)),
            )
            for key, one, other, verdict, chance in zip(keys.tolist(), left, right, verdicts, chances, strict=True)
        ]

    def _warnings(self) -> list[Notice]:
        if self._links is not None and len(newer := self._records.ids[self._links.tried & (self._links.entities < 0)]):
            return [self._view.left_out(newer)]
        if self._links is None and not self._found.by_records:
            detail = "These entities have nothing to compare: no readable name, label, link or attribute in common."
            return [Notice(code="nothing_to_compare", detail=detail)]
        return []
