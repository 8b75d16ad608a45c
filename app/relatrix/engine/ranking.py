"""Choosing the answers to show, from the candidates' scores and the stored facts. An *id* is the store's."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from relatrix.engine.numbering import ABSENT, Space
from relatrix.engine.view import View
from relatrix.schemas.common import Failure
from relatrix.schemas.jobs import Evaluate
from relatrix.schemas.questions import Query
from relatrix_models.data import Floats, Ids, Mask, backward_link

# The fields of ``schemas.questions.Answers``. Making a model of each answer would cost more than finding it.
Ranking = dict[str, Any]

_HIGHEST_COST = float(np.finfo(np.float32).max)


class Pick(NamedTuple):
    """An answer to show. Picks sort with the best first, and ties by name."""

    cost: float  # minus its score; infinite for a stored answer that has none
    name: str
    id: int
    position: int  # in the space that was scored, or ABSENT
    is_stored: bool

    @property
    def score(self) -> float | None:
        return 0.0 - self.cost if self.cost <= _HIGHEST_COST else None  # subtracting gives no negative zero


@dataclass(frozen=True, eq=False)
class Scored:
    """Some candidates. Both arrays are by position in the space."""

    space: Space
    scores: Floats
    barred: Mask  # those that must not be offered


class Wanted(NamedTuple):
    """What a query asks for, and what the stored facts say of it."""

    query: Query
    allowed: Ids | None  # the only answers that its filters allow, or None for any
    stored: Ids  # the answers that are stored as true
    denied: Ids  # and as false


def find_allowed(view: View, query: Query | Evaluate) -> Ids | None:
    """The only names that the query's ``candidates``, ``where`` and ``type`` allow, or None for any."""
    allowed = None
    if query.candidates is not None:
        allowed = np.array([view.lookup.name(name) for name in query.candidates], dtype=np.int64)
    if query.where is not None:
        link = backward_link(view.lookup.relation(query.where.relation))
        subjects = view.snapshot.stored.to(view.lookup.anchor(query.where.object, link), link)
        allowed = subjects if allowed is None else np.intersect1d(allowed, subjects)
    if query.type is not None:
        of_type = view.lookup.of_type(query.type)
        allowed = of_type if allowed is None else allowed[np.isin(allowed, of_type)]
    return allowed


def choose(names: Sequence[str], wanted: Wanted, scored: Scored | None) -> list[Pick]:
    """The query's answers, in the order that its ``known`` asks for. With no scores, only stored ones."""
    known = wanted.query.known
    limit = wanted.query.limit
    stored = wanted.stored if wanted.allowed is None else wanted.stored[np.isin(wanted.stored, wanted.allowed)]
    if scored is None:
        unscored = (Pick(np.inf, names[number], number, ABSENT, True) for number in stored.tolist())
        return [] if known == "exclude" else sorted(unscored)[:limit]

    costs = _to_costs(scored, wanted)
    stored_positions = scored.space.positions(stored)
    leading: list[Pick] = []
    if known == "first" and len(stored):
        best = _find_cheapest(costs[stored_positions], limit) if len(stored) > limit else slice(None)
        leading = _sort_picks(names, costs, stored[best], stored_positions[best], set(stored[best].tolist()))[:limit]
    room = limit - len(leading)
    if not room:
        return leading

    if known != "ranked":
        costs[stored_positions] = np.inf
    positions = _find_cheapest(costs, room, _HIGHEST_COST)
    stored_among_them = set(stored.tolist()) if known == "ranked" else ()
    return leading + _sort_picks(names, costs, scored.space.ids[positions], positions, stored_among_them)[:room]


def _to_costs(scored: Scored, wanted: Wanted) -> Floats:
    """By position. Infinite for what must not be offered, and at one spare place at the end, where ABSENT points."""
    costs = np.empty(len(scored.scores) + 1, dtype=np.float32)
    np.negative(scored.scores, out=costs[:-1])
    costs[ABSENT] = np.inf
    costs[scored.barred.nonzero()[0]] = np.inf
    if len(wanted.denied):
        costs[scored.space.positions(wanted.denied)] = np.inf
    if wanted.allowed is not None:
        is_outside = np.ones(len(costs), dtype=bool)
        is_outside[scored.space.positions(wanted.allowed)] = False
        costs[is_outside] = np.inf
    return costs


def _find_cheapest(costs: Floats, count: int, most: float = np.inf) -> Ids:
    """The positions of the lowest costs up to ``most``, and of all that tie with the last, without a full sort."""
    last = min(count, len(costs)) - 1
    partitioned = costs.copy()
    partitioned.partition(last)
    return (costs <= min(partitioned.item(last), most)).nonzero()[0]


def _sort_picks(names: Sequence[str], costs: Floats, ids: Ids, positions: Ids, stored: Container[int]) -> list[Pick]:
    rows = zip(costs[positions].tolist(), ids.tolist(), positions.tolist(), strict=True)
    return sorted([Pick(cost, names[number], number, position, number in stored) for cost, number, position in rows])


def write_ranking(view: View, picks: list[Pick], probabilities: list[float], unlearned: list[int]) -> Ranking:
    """The reply, without labels. ``unlearned`` has the names to warn of, which the model lacks."""
    answers = [
        {
            "name": pick.name,
            "rank": rank,
            "score": pick.score,
            "probability": 1.0 if pick.is_stored else probability,
            "known": pick.is_stored,
        }
        for rank, (pick, probability) in enumerate(zip(picks, probabilities, strict=True), 1)
    ]
    return {"answers": answers, **view.stamp(unlearned)}


def add_labels(view: View, results: Iterable[Ranking | Failure]) -> None:
    """Give each answer its label, in place. Doing so last keeps labels out of the choosing."""
    has_labels = bool(view.snapshot.entities.blocks)
    for result in results:
        if not isinstance(result, Failure):
            for answer in result["answers"]:
                answer["label"] = view.snapshot.label_of(answer["name"]) if has_labels else None
