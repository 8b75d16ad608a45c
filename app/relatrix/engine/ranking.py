"""Choosing the answers to show, from every candidate's score and the stored facts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relatrix.engine.numbering import ABSENT, Space
from relatrix.engine.view import SUREST_PREDICTION, View
from relatrix.schemas.questions import Answers, Query
from relatrix_models.graph import Floats, Ids, Mask


@dataclass(frozen=True, eq=False)
class Scored:
    space: Space
    scores: Floats  # one for each position in the space
    barred: Mask


@dataclass(frozen=True, eq=False)
class Wanted:
    """What a query asks for, and what the stored facts say of it."""

    query: Query
    only: Ids | None
    stored: Ids
    denied: Ids


class Pick(NamedTuple):
    """Picks sort best first, and ties by name."""

    cost: float  # minus the score; infinite for a stored answer that the model lacks
    name: str
    number: int
    position: int  # in the space that was scored
    known: bool


def reply(view: View, picks: list[Pick], chances: list[float], missing: Iterable[int]) -> Answers:
    """Plain dictionaries and one validation are quicker than making an object for each answer."""
    answers = [
        {
            "name": name,
            "rank": rank,
            "score": 0.0 - cost if cost < np.inf else None,
            "probability": 1.0 if known else min(chances[rank - 1], SUREST_PREDICTION),
            "known": known,
        }
        for rank, (cost, name, _, _, known) in enumerate(picks, 1)
    ]
    return Answers.model_validate({"answers": answers, **view.stamp(missing)})


def narrowing(view: View, query: Query) -> Ids | None:
    """The only names that the query's ``candidates`` and ``where`` allow, or None for any."""
    only = None
    if query.candidates is not None:
        only = np.array([view.lookup.name(name) for name in query.candidates], dtype=np.int64)
    if query.where is not None:
        link = 2 * view.lookup.relation(query.where.relation) + 1
        having = view.snapshot.stored.to(view.lookup.anchor(query.where.object, link), link)
        only = having if only is None else np.intersect1d(only, having)
    return only


def choose(names: list[str], wanted: Wanted, scored: Scored | None) -> list[Pick]:
    known, limit = wanted.query.known, wanted.query.limit
    stored = wanted.stored if wanted.only is None else np.intersect1d(wanted.stored, wanted.only)
    if scored is None:
        picks = (Pick(np.inf, names[number], number, ABSENT, True) for number in stored.tolist())
        return [] if known == "exclude" else sorted(picks)[:limit]

    space = scored.space
    costs = _costs(wanted, scored)
    positions = space.positions(stored)
    leading: list[Pick] = []
    if known == "first" and len(stored):
        best = _cheapest(costs[positions], limit)
        columns = costs[positions[best]].tolist(), stored[best].tolist(), positions[best].tolist()
        leading = sorted(Pick(c, names[n], n, p, True) for c, n, p in zip(*columns, strict=True))[:limit]
    if known != "ranked":
        costs[positions] = np.inf
    if not (room := limit - len(leading)):
        return leading
    best = _cheapest(costs, room)
    best = best[costs[best] < np.inf]
    is_stored = set(stored.tolist()) if known == "ranked" else ()
    columns = costs[best].tolist(), space.ids[best].tolist(), best.tolist()
    return leading + sorted(Pick(c, names[n], n, p, n in is_stored) for c, n, p in zip(*columns, strict=True))[:room]


def _costs(wanted: Wanted, scored: Scored) -> Floats:
    """Infinite for what must not be offered. There is one spare place at the end, which is where ABSENT points."""
    costs = np.empty(len(scored.scores) + 1, dtype=np.float32)
    np.negative(scored.scores, out=costs[:-1])
    costs[ABSENT] = costs[:-1][scored.barred] = np.inf
    if len(wanted.denied):
        costs[scored.space.positions(wanted.denied)] = np.inf
    if wanted.only is not None:
        outside = np.ones(len(costs), dtype=bool)
        outside[scored.space.positions(wanted.only)] = False
        costs[outside] = np.inf
    return costs


def _cheapest(costs: Floats, count: int) -> Ids:
    """The positions of the lowest costs and of all that tie with the last of them, without a full sort."""
    if len(costs) <= count:
        return np.arange(len(costs))
    positions: Ids = (costs <= np.partition(costs, count - 1)[count - 1]).nonzero()[0]
    return positions
