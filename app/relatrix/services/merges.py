"""Making, listing and undoing merges. Each is one row, and ``Snapshot.merged`` does the rest."""

import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from relatrix.engine import conflicts
from relatrix.engine.aliases import Aliases, MergeForest, MergePair
from relatrix.engine.clusters import ClusterMerge
from relatrix.engine.lookup import Lookup
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Page, Refusal
from relatrix.schemas.merges import (
    Merge,
    Merged,
    MergedCluster,
    MergeFilter,
    MergeMade,
    NewMerge,
    Unmerged,
    UnmergedBatch,
    WriteMerges,
)
from relatrix.services import loading, matches, paging
from relatrix.services.context import Service
from relatrix.store import merges, names, revisions
from relatrix.store.database import Record

_ENTITY, _RELATION = 1, 2
_BATCH_BYTES = 8


class Plan:
    """Merges that follow the stored ones, checked one by one."""

    def __init__(self, aliases: Aliases, clock: int) -> None:
        self.forest = MergeForest(aliases.links)
        self.clock = clock
        self.new: list[MergePair] = []
        self._made = {(link.keep, link.drop): link for link in aliases.links}

    def earlier(self, merge: NewMerge, keep: int, drop: int) -> MergePair | None:
        """Where the two are one already, the merge that dropped ``drop``."""
        if self.forest.kept(keep) != self.forest.kept(drop):
            return None
        if (keep, drop) not in self._made and (link := self.forest.merged_into(keep, drop)):
            detail = f"{merge.keep!r} is already merged into {merge.drop!r}, so the reverse would make a cycle."
            remedy = "Send only one of the two." if link in self.new else f"Undo merge {link.id} first."
            raise Refusal(409, "merge_cycle", f"{detail} {remedy}")
        return self._made.get((keep, drop)) or self.forest.dropped_by[drop]

    def add(self, keep: int, drop: int, batch: str | None, taken: Iterable[int]) -> MergePair:
        self.clock += 1
        link = self._made[keep, drop] = MergePair(self.clock, keep, drop, batch, tuple(sorted(taken)))
        self.forest.add(link)
        self.new.append(link)
        return link


def write(service: Service, graph: str, request: WriteMerges) -> Merged:
    batch = secrets.token_hex(_BATCH_BYTES)  # not a count, so that it can stay the same in a copy of the graph
    loading.snapshot(service, loading.head(service, graph))  # so that little is left to load under the lock
    with service.database.writing() as connection:
        row = loading.locked(connection, graph)
        before = loading.snapshot_of(service, row)
        wanted, taken, clusters = _to_pairs(before, request)
        given = list(dict.fromkeys(name for merge in wanted for name in (merge.keep, merge.drop)))
        ids = names.intern(connection, row, given).astype(np.int64)
        plan, revision = Plan(before.aliases, row.merge_clock), row.revision
        outcomes = _planned(plan, before, wanted, dict(zip(given, ids.tolist(), strict=True)), batch, taken)
        if plan.new:
            merges.add(connection, row.id, plan.clock, plan.new, {})
            revision = revisions.advance(connection, row, revisions.NO_FACTS)
        stored, new_names = merges.of(connection, row.id), names.since(connection, row.id, len(before.names))
    written = before.unmerged
    after = written.after(revision, new_names, [], written.declared, written.entities).merged(
        Aliases(plan.clock, [*before.aliases.links, *plan.new], before.aliases.overrides)
    )
    hidden, of_values = conflicts.find_conflicts(before, after, ids)
    turned, of_statements = conflicts.find_contradictions(before, after)
    different = [(left, right) for left, right, same in matches.decisions(service, row.id, before).tolist() if not same]
    by_id = {merge.id: merge for merge in stored}
    return Merged(
        merges=[MergeMade(**_fields(after, by_id[link.id]), **how) for link, how in outcomes],
        batch=batch if plan.new else None,
        clusters=clusters,
        conflicts=hidden,
        contradictions=turned,
        warnings=[*of_values, *of_statements, *conflicts.check_decisions(after, different)],
        revision=revision,
    )


def _to_pairs(
    before: Snapshot, request: WriteMerges
) -> tuple[Sequence[NewMerge], Mapping[int, Collection[int]], list[MergedCluster]]:
    """The merges to make, the fields that each dropped entity wins, and what any clusters will become."""
    if request.clusters is None:
        return request.merges or [], {}, []
    lookup = Lookup(before)
    merging = ClusterMerge(before, [[lookup.name(name) for name in cluster] for cluster in request.clusters])
    pairs = [
        NewMerge.model_construct(keep=before.names[first], drop=before.names[other])
        for first, *others in merging.clusters
        for other in others
    ]
    return pairs, merging.taken, merging.describe()


def _planned(
    plan: Plan,
    before: Snapshot,
    wanted: Sequence[NewMerge],
    ids: dict[str, int],
    batch: str,
    taken: Mapping[int, Collection[int]],
) -> list[tuple[MergePair, dict[str, Any]]]:
    roles = (_ENTITY * before.askable[0] | _RELATION * before.askable[1]).tolist() + [0] * len(ids)  # by kept name
    outcomes = []
    for merge in wanted:
        keep, drop = ids[merge.keep], ids[merge.drop]
        if link := plan.earlier(merge, keep, drop):
            outcomes.append((link, {"renamed": False, "existing": True}))
            continue
        kept, dropped = plan.forest.kept(keep), plan.forest.kept(drop)
        if not roles[dropped]:
            raise Lookup(before).unknown(merge.drop)
        if roles[kept] and not roles[kept] & roles[dropped]:
            entity, relation = (merge.keep, merge.drop) if roles[kept] == _ENTITY else (merge.drop, merge.keep)
            detail = f"{entity!r} is an entity and {relation!r} a relation. Merge two entities, or two relations."
            raise Refusal(422, "kind_mismatch", detail)
        link = plan.add(keep, drop, batch, taken.get(drop, ()))
        outcomes.append((link, {"renamed": not roles[kept], "existing": False}))
        roles[kept] |= roles[dropped]
    return outcomes


def undo(service: Service, graph: str, merge_id: int) -> Unmerged:
    snapshot, (merge,), revision = _remove(service, graph, f"merge {merge_id}", id=merge_id)
    return Unmerged(**_fields(snapshot, merge), revision=revision)


def undo_batch(service: Service, graph: str, batch: str) -> UnmergedBatch:
    _, removed, revision = _remove(service, graph, f"merge of the batch {batch!r}", batch=batch)
    return UnmergedBatch(batch=batch, undone=len(removed), revision=revision)


def _remove(service: Service, graph: str, what: str, **which: int | str) -> tuple[Snapshot, list[Record], int]:
    """Gives the graph as it was, the merges that were removed, and the new revision."""
    loading.snapshot(service, loading.head(service, graph))  # so that little is left to load under the lock
    with service.database.writing() as connection:
        row = loading.locked(connection, graph)
        removed = merges.remove(connection, row, **which)
        if not removed:
            detail = (
                f"This graph has no {what}. It may be undone already, or deleted with its entity; "
                "GET its /merges for a list."
            )
            raise Refusal(404, "unknown_merge", detail)
        return loading.snapshot_of(service, row), removed, revisions.advance(connection, row, revisions.NO_FACTS)


def page(service: Service, graph: str, wanted: MergeFilter) -> Page[Merge]:
    at, after = loading.head(service, graph), paging.position(wanted, paging.NUMBER) or 0
    with service.database.reading() as connection:
        rows = merges.of(connection, at.id, after, wanted.limit + 1 if wanted.name is None else None)
    snapshot = loading.snapshot(service, loading.head(service, graph))  # last, so that it has all their names
    if wanted.name is not None:
        if wanted.name not in snapshot.ids:
            raise Lookup(snapshot).unknown(wanted.name)
        behind = set(snapshot.aliases.names(snapshot.ids[wanted.name]))
        rows = [row for row in rows if row.drop in behind]
    return paging.page(rows, wanted, lambda row: row.id, lambda row: Merge(**_fields(snapshot, row)))


def _fields(snapshot: Snapshot, merge: Record) -> dict[str, Any]:
    label = snapshot.unmerged.entities.label
    named = {"keep": snapshot.names[merge.keep], "drop": snapshot.names[merge.drop]}
    labelled = {"keep_label": label(merge.keep), "drop_label": label(merge.drop)}
    return {"id": merge.id, "created_at": merge.created_at, "batch": merge.batch, **named, **labelled}
