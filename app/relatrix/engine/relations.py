"""Which relations join two names: the question (A, ?, B). Numbers are the store's unless they are called positions."""

from itertools import product

import numpy as np

from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT
from relatrix.engine.ranking import Scored
from relatrix.engine.view import SUREST_PREDICTION, View
from relatrix_models.data import Adjacency, Floats, Ids, direction_of, relation_of
from relatrix_models.links.compound import FuzzySet


class RelationsBetween:
    """What the stored facts and the model say of one pair of names."""

    def __init__(self, view: View, subject: str, target: str) -> None:
        self.subject = view.lookup.name(subject)
        self.target = view.lookup.name(target)
        self.stored = self._list_joining(view.snapshot.stored)
        self.denied = self._list_joining(view.snapshot.denied)  # stored as false
        self.unlearned: list[int] = []  # of the two names, those that the model lacks
        self.scored: Scored | None = None  # None without a model that has both
        self.probabilities: Floats = np.zeros(len(view.snapshot.names), dtype=np.float32)  # by name
        if view.loaded is not None:
            self._predict(view, view.loaded)
        self.probabilities[self.denied] = 0
        self.probabilities[self.stored] = 1

    def __call__(self, relevance: Floats) -> FuzzySet:
        """The relations as a part of a compound question."""
        return FuzzySet(self.probabilities == 1, self.probabilities)

    def _list_joining(self, statements: Adjacency) -> Ids:
        links, ends = statements.around(self.subject)
        is_forwards = direction_of(links) == 0
        joining: Ids = links[is_forwards & (ends == self.target)]
        return relation_of(joining)

    def _predict(self, view: View, loaded: Loaded) -> None:
        subject_readings = _list_readings(loaded, self.subject)
        object_readings = _list_readings(loaded, self.target)
        if not subject_readings:
            self.unlearned.append(self.subject)
        if not object_readings:
            self.unlearned.append(self.target)
        if self.unlearned:
            return

        space = loaded.numbering.relations
        scores = np.full(len(space.ids), -np.inf, dtype=np.float32)
        for (subject, subject_is_relation), (target, object_is_relation) in product(subject_readings, object_readings):
            positions, found, probabilities = loaded.model.relation_answers(
                subject, target, subject_is_relation, object_is_relation
            )
            scores[positions] = found
            self.probabilities[space.ids[positions]] = probabilities.clip(max=SUREST_PREDICTION)
        _, is_gone = loaded.emptied(view.snapshot)
        barred = is_gone | loaded.numbering.outdated(view.snapshot)
        self.probabilities[space.ids[barred]] = 0
        self.scored = Scored(space, scores, barred)


def _list_readings(loaded: Loaded, name: int) -> list[tuple[int, bool]]:
    """The name's positions in the model, each with whether it is a relation's. A name can be an entity as well."""
    readings = [(loaded.numbering.space(is_relation).position(name), is_relation) for is_relation in (False, True)]
    return [(position, is_relation) for position, is_relation in readings if position != ABSENT]
