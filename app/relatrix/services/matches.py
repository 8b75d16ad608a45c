"""Storing and listing people's decisions on whether two entities are one."""

from collections.abc import Sequence

import numpy as np

from relatrix.engine.lookup import Lookup
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Page, Refusal
from relatrix.schemas.matches import Decided, Decision, DecisionFilter, NewDecision
from relatrix.services import loading, paging
from relatrix.services.context import Service
from relatrix.store import matches
from relatrix.store.graphs import Head
from relatrix.store.matches import Match
from relatrix_models.data.graph import Ids


def decisions(service: Service, graph_id: int, snapshot: Snapshot) -> Ids:
    """(n, 3), oldest first: two different entities of the snapshot, then 1 for same or 0. No pair comes twice."""
    return np.array([match[:3] for match in _standing(service, graph_id, snapshot)], dtype=np.int64).reshape(-1, 3)


def _standing(service: Service, graph_id: int, snapshot: Snapshot) -> list[Match]:
    with service.database.reading() as connection:
        stored = matches.of(connection, graph_id)
    exists = snapshot.askable[0].tolist()
    return [one for one in stored if max(one[:2]) < len(exists) and exists[one.left] and exists[one.right]]


def write(service: Service, graph: str, pairs: Sequence[NewDecision]) -> Decided:
    loading.snapshot(service, loading.head(service, graph))  # so that little is left to load under the lock
    with service.database.writing() as connection:
        row = loading.locked(connection, graph)
        lookup = Lookup(loading.snapshot(service, Head(row.id, row.revision, row.active_version)))
        stored = {frozenset(match[:2]): match for match in matches.of(connection, row.id)}
        number = max((match.number for match in stored.values()), default=0)
        given: dict[frozenset[int], bool | None] = {}
        old, new, withdrawn = [], [], 0
        for place, pair in enumerate(pairs):
            left, right = (lookup.name(name, relation=False) for name in (pair.left, pair.right))
            if (both := frozenset((left, right))) in given:
                if given[both] != pair.same:
                    detail = f"pairs[{place}]: this request decides the pair twice, differently. Send only one."
                    raise Refusal(422, "contradiction", detail)
                continue
            given[both], earlier = pair.same, stored.get(both)
            if pair.same == (earlier and earlier.same):
                continue
            old += [earlier] if earlier else []
            if pair.same is None:
                withdrawn += 1
            else:
                new.append(Match(left, right, pair.same, number + place + 1))
        matches.replace(connection, row.id, old, new)
    return Decided(
        added=len(new), existing=len(pairs) - len(new) - withdrawn, withdrawn=withdrawn, revision=row.revision
    )


def page(service: Service, graph: str, wanted: DecisionFilter) -> Page[Decision]:
    at, after = loading.head(service, graph), paging.position(wanted, paging.NUMBER) or 0
    snapshot = loading.snapshot(service, at)
    about = None if wanted.name is None else Lookup(snapshot).name(wanted.name, relation=False)
    found = [
        match
        for match in _standing(service, at.id, snapshot)
        if match.number > after and wanted.same in (None, match.same) and about in (None, match.left, match.right)
    ]

    def decision(match: Match) -> Decision:
        names, label = snapshot.names, snapshot.entities.label
        left, right = match[:2]
        return Decision(
            left=names[left], right=names[right], same=match.same, left_label=label(left), right_label=label(right)
        )

    return paging.page(found, wanted, lambda match: match.number, decision)
