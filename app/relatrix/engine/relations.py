"""Which relations join two names: the question (A, ?, B)."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from relatrix.engine.numbering import ABSENT
from relatrix.engine.ranking import Scored
from relatrix.engine.view import SUREST_PREDICTION, View
from relatrix.schemas.questions import Pattern
from relatrix_models.data import Adjacency, Floats, Ids


@dataclass(frozen=True, eq=False)
class Between:
    subject: int
    target: int
    stored: Ids
    denied: Ids
    scored: Scored | None
    chances: Floats  # for each name, as in View.chances
    missing: list[int]


def joining(facts: Adjacency, subject: int, target: int) -> Ids:
    links, ends = facts.around(subject)
    relations: Ids = links[(ends == target) & (links & 1 == 0)] >> 1
    return relations


def relations_between(view: View, pattern: Pattern) -> Between:
    assert pattern.subject is not None
    assert pattern.object is not None
    ends = subject, target = view.lookup.name(pattern.subject), view.lookup.name(pattern.object)
    snapshot, loaded = view.snapshot, view.loaded
    chances = np.zeros(len(snapshot.names), dtype=np.float32)
    scored, missing = None, []
    if loaded is not None:
        numbering = loaded.numbering
        # A name can be both an entity and a relation, and each reading of the pair suits other relations.
        readings = [
            [(kind, at) for kind in (False, True) if (at := numbering.space(kind).position(end)) != ABSENT]
            for end in ends
        ]
        missing = [end for end, found in zip(ends, readings, strict=True) if not found]
        scores = np.full(len(numbering.relations.ids), -np.inf, dtype=np.float32)
        for (subject_kind, left), (object_kind, right) in product(*readings):
            relations, found, likely = loaded.model.relation_answers(left, right, subject_kind, object_kind)
            scores[relations] = found
            chances[numbering.relations.ids[relations]] = likely.clip(max=SUREST_PREDICTION)
        barred = loaded.emptied(snapshot)[True] | numbering.outdated(snapshot)
        chances[numbering.relations.ids[barred]] = 0
        if not missing:
            scored = Scored(numbering.relations, scores, barred)
    stored, denied = joining(snapshot.stored, *ends), joining(snapshot.denied, *ends)
    chances[denied], chances[stored] = 0, 1
    return Between(subject, target, stored, denied, scored, chances, missing)
