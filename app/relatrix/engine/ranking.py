"""Choosing the answers to show, from every candidate's score and the stored facts."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from relatrix.engine.numbering import ABSENT, Space
from relatrix.engine.view import View
from relatrix.schemas.common import Failure
from relatrix.schemas.jobs import Evaluate
from relatrix.schemas.questions import Query
from relatrix_models.data import Floats, Ids, Mask

# The fields of ``schemas.questions.Answers``. Making an object of each answer would cost more than finding it.
Ranking = dict[str, Any]
# An answer's cost, name, id, position in the space that was scored, and whether it is stored. So picks sort best first,
# and ties by name. The cost is minus the score, or infinite for a stored answer that the model lacks.
Pick = tuple[float, str, int, int, bool]

HIGHEST_COST = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class Scored:
    space: Space
    scores: Floats  # one for each position in the space
    barred: Mask


class Wanted(NamedTuple):
    """What a query asks for, and what the stored facts say of it."""

    query: Query
    only: Ids | None
    stored: Ids
    denied: Ids

    def allowed_stored(self) -> Ids:
        return self.stored if self.only is None else self.stored[np.isin(self.stored, self.only)]


def numbers_of(picks: list[Pick]) -> list[int]:
    return [number for _, _, number, _, _ in picks]


def reply(view: View, picks: list[Pick], chances: list[float], missing: list[int]) -> Ranking:
    answers = [
        {
            "name": name,
            "rank": rank,
            "score": 0.0 - cost if cost <= HIGHEST_COST else None,
            "probability": 1.0 if known else chances[rank - 1],
            "known": known,
        }
        for rank, (cost, name, _, _, known) in enumerate(picks, 1)
    ]
    return {"answers": answers, **view.stamp(missing)}


def narrowing(view: View, query: Query | Evaluate) -> Ids | None:
    """The only names that the query's ``candidates``, ``where`` and ``type`` allow, or None for any."""
    only = None
    if query.candidates is not None:
        only = np.array([view.lookup.name(name) for name in query.candidates], dtype=np.int64)
    if query.where is not None:
        link = 2 * view.lookup.relation(query.where.relation) + 1
        having = view.snapshot.stored.to(view.lookup.anchor(query.where.object, link), link)
        only = having if only is None else np.intersect1d(only, having)
    if query.type is not None:
        typed = view.lookup.of_type(query.type)
        only = typed if only is None else only[np.isin(only, typed)]
    return only


def label(view: View, results: Iterable[Ranking | Failure]) -> None:
    """Give each answer its label. Doing so last keeps labels out of the choosing."""
    label_of = view.snapshot.label_of if view.snapshot.entities.blocks else None
    for result in results:
        for answer in () if isinstance(result, Failure) else result["answers"]:
            answer["label"] = label_of and label_of(answer["name"])


def choose(names: Sequence[str], wanted: Wanted, scored: Scored | None) -> list[Pick]:
    known, limit = wanted.query.known, wanted.query.limit
    stored = wanted.allowed_stored()
    if scored is None:
        picks = ((np.inf, names[number], number, ABSENT, True) for number in stored.tolist())
        return [] if known == "exclude" else sorted(picks)[:limit]

    space = scored.space
    costs = _open_costs(scored.scores, scored.barred)
    _bar_unwanted(costs, wanted, space)
    positions = space.positions(stored)
    leading: list[Pick] = []
    if known == "first" and len(stored):
        best = _cheapest(costs[positions], limit) if len(stored) > limit else slice(None)
        leading = _picks(names, costs, stored[best], positions[best], set(stored[best].tolist()))[:limit]
    if known != "ranked":
        costs[positions] = np.inf
    if not (room := limit - len(leading)):
        return leading
    best = _cheapest(costs, room, HIGHEST_COST)
    is_stored = set(stored.tolist()) if known == "ranked" else ()
    return leading + _picks(names, costs, space.ids[best], best, is_stored)[:room]


def _picks(names: Sequence[str], costs: Floats, ids: Ids, positions: Ids, stored: Container[int]) -> list[Pick]:
    columns = costs[positions].tolist(), ids.tolist(), positions.tolist()
    return sorted([(cost, names[n], n, position, n in stored) for cost, n, position in zip(*columns, strict=True)])


def _open_costs(scores: Floats, barred: Mask) -> Floats:
    """Infinite for what must not be offered. There is one spare place at the end, which is where ABSENT points."""
    costs = np.empty(len(barred) + 1, dtype=np.float32)
    np.negative(scores, out=costs[:-1])
    costs[ABSENT] = costs[barred.nonzero()[0]] = np.inf
    return costs


def _bar_unwanted(costs: Floats, wanted: Wanted, space: Space) -> None:
    if len(wanted.denied):
        costs[space.positions(wanted.denied)] = np.inf
    if wanted.only is not None:
        outside = np.ones(len(costs), dtype=bool)
        outside[space.positions(wanted.only)] = False
        costs[outside] = np.inf


def _cheapest(costs: Floats, count: int, most: float = np.inf) -> Ids:
    """The positions of the lowest costs up to ``most``, and of all that tie with the last, without a full sort."""
    last, parted = min(count, len(costs)) - 1, costs.copy()
    parted.partition(last)
    return (costs <= min(parted.item(last), most)).nonzero()[0]
