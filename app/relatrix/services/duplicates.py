"""Keeping a search for duplicates, and answering from it: `/equal` on two names, and which pairs to decide next."""

import json
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from sqlalchemy import Connection

from relatrix.engine.duplicates.kept import Kept, still_open
from relatrix.engine.duplicates.search import Search
from relatrix.engine.equality import by_links
from relatrix.engine.lookup import Lookup
from relatrix.engine.view import View
from relatrix.schemas.common import Notice, Refusal
from relatrix.schemas.duplicates import NextPairs, NextParameters, types_of
from relatrix.schemas.jobs import Discover
from relatrix.schemas.questions import Equality
from relatrix.services import loading, matches
from relatrix.services.context import Service
from relatrix.store import searches
from relatrix.store.database import Record
from relatrix_models.data import Ids
from relatrix_models.fitting import Control
from relatrix_models.matching import UNDECIDED, Decisions, pair_keys

_MOST_SEARCHED_AT_ONCE = 5_000  # entities, which take a few seconds


def row_of(search: Search, view: View) -> dict[str, object]:
    return {
        "revision": view.snapshot.revision,
        "model_version": view.loaded.version if view.loaded and search.used_model else None,
        "stale": search.stale,
        "questions": search.questions(),
        "pairs": search.kept().to_bytes(),
    }


def next_pairs(service: Service, graph: str, wanted: NextParameters) -> NextPairs:
    at, types = loading.head(service, graph), types_of(wanted.type, wanted.between)
    snapshot = loading.snapshot(service, at)
    with service.database.reading() as connection:
        row = searches.questions(connection, at.id, types)
    if row is None:
        for name in types:
            Lookup(snapshot).of_type(name)
        scope = " and the same `between`" if wanted.between else " and the same `type`" if types else ""
        raise Refusal(
            409, "no_search", f'There is no such search yet. POST /discover with "kind": "duplicates"{scope}.'
        )
    decisions = Decisions.of(len(snapshot.names), matches.decisions(service, at.id, snapshot))
    pairs = still_open(snapshot, decisions, row.questions, one_each=len(json.loads(row.scope)) > 1)
    items = [pair if wanted.between in (None, types) else pair.swapped() for pair in islice(pairs, wanted.limit)]
    stale = row.stale or snapshot.revision > row.revision
    return NextPairs(items=items, model_version=row.model_version, stale=stale, warnings=[])


class Sameness:
    """One request's answers to whether two entities are one: by decisions, else by the last search that had both."""

    def __init__(self, service: Service, graph: str, view: View) -> None:
        self._service, self._graph, self._view = service, graph, view
        self._version = view.loaded.version if view.loaded else None

    def __call__(self, pair: Ids) -> Equality:
        if (verdict := self._decisions.verdicts(pair_keys(pair[:1], pair[1:]))[0]) != UNDECIDED:
            return self._answer(float(verdict), stale=False)
        for kept, stale in self._searches():
            if (places := kept.places(pair)) is None:
                continue
            chance, linked = kept.chance(pair, places), kept.by_links[places].any()
            if linked and (chance is None or self._view.loaded is None):
                break
            # A decision that has been withdrawn since still shows in the search that obeyed it.
            return self._answer(chance or 0.0, stale or kept.was_decided(places))
        else:
            if all(map(self._is_described, pair.tolist())):
                detail = 'No search has compared these two. POST /discover with "kind": "duplicates" first.'
                return self._answer(None, False, Notice(code="no_search", detail=detail))
        return by_links(self._view, pair)

    def _answer(self, chance: float | None, stale: bool, *warnings: Notice) -> Equality:
        equal = None if chance is None else chance >= 0.5
        return Equality(equal=equal, probability=chance, model_version=self._version, stale=stale, warnings=[*warnings])

    def _is_described(self, number: int) -> bool:
        snapshot = self._view.snapshot
        return bool(snapshot.entities.attributes(number) or not snapshot.kinds.mentions[number])

    @cached_property
    def _graph_id(self) -> int:
        return loading.head(self._service, self._graph).id

    @cached_property
    def _decisions(self) -> Decisions:
        snapshot = self._view.snapshot
        return Decisions.of(len(snapshot.names), matches.decisions(self._service, self._graph_id, snapshot))

    @cached_property
    def _stored(self) -> list[tuple[Kept, bool]]:
        with self._service.database.reading() as connection:
            rows = [
                row
                for row in searches.newest_first(connection, self._graph_id)
                if row.model_version in (None, self._version)
            ]
            return [
                (self._kept(connection, row), row.stale or self._view.snapshot.revision > row.revision) for row in rows
            ]

    def _kept(self, connection: Connection, row: Record) -> Kept:
        key = ("search", self._graph_id, row.number)
        kept: Kept | None = self._service.cache.get(key)
        if kept is None:
            kept = Kept.from_bytes(searches.pairs(connection, self._graph_id, row.number))
            self._service.cache.put(key, kept, kept.size)
        return kept

    def _searches(self) -> Iterator[tuple[Kept, bool]]:
        yield from self._stored
        if self._at_once is not None:
            yield self._at_once

    @cached_property
    def _at_once(self) -> tuple[Kept, bool] | None:
        """A small graph needs no job first: what a search of all of it would say."""
        view, cache, decided = self._view, self._service.cache, self._decisions.rows
        if view.snapshot.kinds.is_entity.sum() > _MOST_SEARCHED_AT_ONCE:
            return None
        key = ("search at once", self._graph_id, (view.snapshot.revision, self._version, decided.tobytes()))
        if (held := cache.get(key)) is None:
            search, control = Search(view, Discover(kind="duplicates"), decided), Control(lambda _: view.work.check())
            held = (search.run(control).kept(), search.stale) if search.tables else ()
            cache.supersede(key)
            cache.put(key, held, decided.nbytes + (held[0].size if held else 0))
        return held or None
