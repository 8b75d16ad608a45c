"""Multi-hop questions, over stored and predicted links alike.

An answer's probability is the product of the steps on its likeliest route, and for ``all_of`` of every part's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic_core import to_json

from relatrix.engine.numbering import ABSENT, Space
from relatrix.engine.ranking import Ranking, Scored, Wanted, choose, narrowing, numbers_of, reply
from relatrix.engine.relations import relations_between
from relatrix.engine.view import View
from relatrix.engine.work import too_costly
from relatrix.schemas.limits import STEPS_SHOWN
from relatrix.schemas.questions import Hop, Pattern, Query
from relatrix_models.data import Floats
from relatrix_models.links import search_path


@dataclass(frozen=True, eq=False)
class Reach:
    chances: Floats  # for each name
    via: Callable[[int], list[Hop]]
    missing: list[int]  # names that the model lacks


def check_steps(view: View, queries: Sequence[Query]) -> None:
    """Each of a query's limits is modest, but in a batch they multiply."""
    steps = sum(
        min(query.limit, len(view.snapshot.names)) * sum(len(part.path or [part]) for part in query.all_of or [query])
        for query in queries
    )
    if steps > STEPS_SHOWN:
        detail = f"The answers could hold {steps:,} `via` steps, over the limit of {STEPS_SHOWN:,}."
        too_costly(f"{detail} Lower `limit`, or send fewer queries at a time.")


def resolve(view: View, pattern: Pattern) -> tuple[int, list[int]]:
    """The name to start from and the links to follow, for a pattern that lacks its subject or its object."""
    links = view.lookup.path(pattern.path) if pattern.path else [2 * view.lookup.relation(pattern.relation or "")]
    if pattern.subject is None:
        links = [link ^ 1 for link in reversed(links)]
    return view.lookup.anchor(pattern.subject or pattern.object or "", links[0]), links


def reach(view: View, pattern: Pattern) -> Reach:
    view.work.check()
    if pattern.path is None and pattern.relation is None:
        between = relations_between(view, pattern)

        def step(relation: int) -> list[Hop]:
            return [_hop(view, between.subject, 2 * relation, between.target, float(between.chances[relation]))]

        return Reach(between.chances, step, between.missing)

    start, links = resolve(view, pattern)
    walked = search_path(view.chances, start, links, stored=view.snapshot.stored)

    def via(end: int) -> list[Hop]:
        stops = [(start, 1.0), *walked.route_to(end)]
        steps = [
            _hop(view, here, link, there, after / before)
            for (here, before), link, (there, after) in zip(stops, links, stops[1:], strict=False)
        ]
        return steps if pattern.subject is not None else steps[::-1]

    missing = [link >> 1 for link in links if view.model_link(link) == ABSENT]
    return Reach(walked.probabilities, via, missing + [start] * (view.model_anchor(start, links[0]) == ABSENT))


def answer(view: View, query: Query) -> Ranking:
    only = narrowing(view, query)
    parts = [reach(view, pattern) for pattern in query.all_of or [query]]
    chances = np.prod([part.chances for part in parts], axis=0, dtype=np.float64)
    reached = np.flatnonzero(chances)
    scored = Scored(Space(reached), np.log(chances[reached]).astype(np.float32), np.zeros(len(reached), dtype=bool))
    picks = choose(view.snapshot.names, Wanted(query, only, np.flatnonzero(chances >= 1), reached[:0]), scored)
    missing = [number for part in parts for number in part.missing]
    result = reply(view, picks, chances[numbers_of(picks)].tolist(), missing)
    size = 0
    for found, number in zip(result["answers"], numbers_of(picks), strict=True):
        found["via"] = [hop for part in parts for hop in part.via(number)]
        size += len(to_json(found))  # with long names, one query's answers can be too large to build
        view.work.check_reply(size)
    return result


def _hop(view: View, start: int, link: int, end: int, chance: float) -> Hop:
    known = end in view.snapshot.stored.to(start, link)
    fact = view.triple(start, link, end).model_dump()
    return Hop(**fact, status="stored" if known else "predicted", known=known, probability=min(chance, 1.0))
