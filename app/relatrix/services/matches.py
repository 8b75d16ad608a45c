"""Storing and listing people's decisions on whether two entities are one."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from relatrix.engine.aliases import Aliases
from relatrix.engine.lookup import Lookup
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Page, Refusal
from relatrix.schemas.facts import State
from relatrix.schemas.matches import Decided, Decision, DecisionFilter, NewDecision
from relatrix.services import expectations, loading, paging
from relatrix.services.context import Service
from relatrix.store import matches
from relatrix.store.matches import Match
from relatrix_models.data import Ids


def decisions(service: Service, graph_id: int, snapshot: Snapshot) -> Ids:
    """(n, 3), oldest first: two different entities of the snapshot, then 1 for same or 0. No pair comes twice."""
    apart = [match[:3] for match in _standing(service, graph_id, snapshot) if not _is_merged(snapshot.aliases, match)]
    return np.array(apart, dtype=np.int64).reshape(-1, 3)


def _standing(service: Service, graph_id: int, snapshot: Snapshot) -> list[Match]:
    """The latest decision on each pair of entities that exist."""
    with service.database.reading() as connection:
        stored = [_resolved(snapshot.aliases, match) for match in matches.of(connection, graph_id)]
    latest = {frozenset(match[:2]): match for match in stored}
    exists = set(np.flatnonzero(snapshot.askable[0][snapshot.aliases.kept(np.arange(len(snapshot.names)))]).tolist())
    return sorted((match for pair, match in latest.items() if pair <= exists), key=lambda match: match.number)


def _resolved(aliases: Aliases, match: Match) -> Match:
    """Under kept names. But a pair that has been merged keeps its own two, as the record of why."""
    left, right = aliases.names(match.left)[0], aliases.names(match.right)[0]
    return match if left == right else Match(left, right, match.same, match.number)


def _is_merged(aliases: Aliases, match: Match) -> bool:
    return aliases.names(match.left)[0] == aliases.names(match.right)[0]


def write(service: Service, graph: str, pairs: Sequence[NewDecision], expect: State | None = None) -> Decided:
    loading.snapshot(service, loading.head(service, graph))  # so that little is left to load under the lock
    with service.database.writing() as connection:
        row = loading.locked(connection, graph)
        snapshot, stored = loading.snapshot_of(service, row), matches.of(connection, row.id)
        variants: dict[frozenset[int], list[Match]] = defaultdict(list)
        for match in stored:
            variants[frozenset(_resolved(snapshot.aliases, match)[:2])].append(match)
        old, new, added, withdrawn = [], [], 0, 0
        for both, (same, given) in _by_pair(snapshot, pairs, stored[-1].number if stored else 0).items():
            earlier = variants[both]
            standing = earlier[-1].same if earlier else None
            if expect:
                expectations.require_decision(standing, expect)
            differs = same != standing
            if same is None:
                old += earlier
                withdrawn += differs
                continue
            own = [match for match in earlier if {*match[:2]} == {*given[:2]}]
            if differs or not own or own[0].same != same:
                old += own
                new.append(given)
                added += differs
        matches.replace(connection, row.id, old, new)
    return Decided(added=added, existing=len(pairs) - added - withdrawn, withdrawn=withdrawn, revision=row.revision)


def _by_pair(
    snapshot: Snapshot, pairs: Sequence[NewDecision], last: int
) -> dict[frozenset[int], tuple[bool | None, Match]]:
    """For each pair of entities, what a request decides, and that as it is stored: under the names given."""
    lookup, ids = Lookup(snapshot), snapshot.unmerged.ids
    found: dict[frozenset[int], tuple[bool | None, Match]] = {}
    for place, pair in enumerate(pairs):
        is_merged = lookup.name(pair.left, relation=False) == lookup.name(pair.right, relation=False)
        if is_merged and pair.same is False:
            detail = f"pairs[{place}]: {pair.left!r} and {pair.right!r} are merged. Undo that first."
            raise Refusal(409, "already_merged", detail)
        match = Match(ids[pair.left], ids[pair.right], bool(pair.same), last + place + 1)
        if found.setdefault(frozenset(_resolved(snapshot.aliases, match)[:2]), (pair.same, match))[0] != pair.same:
            detail = f"pairs[{place}]: this request decides the pair twice, differently. Send only one."
            raise Refusal(422, "contradiction", detail)
    return found


def page(service: Service, graph: str, wanted: DecisionFilter) -> Page[Decision]:
    at, after = loading.head(service, graph), paging.position(wanted, paging.NUMBER) or 0
    snapshot = loading.snapshot(service, at)
    standing = _standing(service, at.id, snapshot)
    found = [match for match in standing if match.number > after and wanted.same in (None, match.same)]
    if wanted.name is not None:
        about = set(snapshot.aliases.names(Lookup(snapshot).name(wanted.name, relation=False)))
        found = [match for match in found if about.intersection(match[:2])]

    def decision(match: Match) -> Decision:
        merged, (left, right) = _is_merged(snapshot.aliases, match), match[:2]
        label = (snapshot.unmerged if merged else snapshot).entities.label
        named = {"left": snapshot.names[left], "right": snapshot.names[right]}
        return Decision(**named, same=match.same, left_label=label(left), right_label=label(right), merged=merged)

    return paging.page(found, wanted, lambda match: match.number, decision)
