"""Higher-order facts, such as ``(3, plus, +3)`` and ``(+3, inverse, +9)``, as equations between matrices.

The fact (A, H, B) says ``H·A = B``, and costs ``‖H·A − B‖²``: the paper's equation 2. H is the *operator*, A the
*source* and B the *target*.

The paper has one matrix a relation. Where a model also learns each relation's reverse, a fact gives a second
equation, for the reverses. A reverse is near its relation's transpose, so that equation is written on transposes:
``H'·A'ᵀ = B'ᵀ``, with a prime for a reverse. An entity stands for itself in both equations. A reverse of zeros is no
reverse: where H' or A' is one, the second equation is left out.

A *matrix id* counts all of a model's matrices in one list: the entities, then the relations, then the reverses.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import IntFlag

import numpy as np

from relatrix_models.data.direction import direction_of, relation_of, reverse_link
from relatrix_models.data.graph import Floats, Graph, Ids, Mask, Triples
from relatrix_models.embedding.mre import Embedding, closeness, multiply

_VALUES_AT_ONCE = 4_000_000  # of the candidates' matrices, which bounds each temporary at 16 MB


class Orientation(IntFlag):
    """How a higher-order relation acts. No product H·A can transpose A or multiply it from the right, so these do."""

    PLAIN = 0
    SWAPPED = 1  # A and its reverse change places first, as ``inverse`` needs
    MIRRORED = 2  # both sides are transposed, so H multiplies from the right


@dataclass(frozen=True, eq=False)
class Equations:
    """Some equations ``operator·source = target``, by matrix id. Each array has one value an equation."""

    operators: Ids
    sources: Ids
    targets: Ids
    source_transposed: Mask
    target_transposed: Mask

    @classmethod
    def of(cls, graph: Graph, facts: Triples, orientations: Mapping[int, int], reverses: bool) -> "Equations":
        """One equation for each higher-order fact, and then with ``reverses`` one more for each.

        A relation that is not in ``orientations`` is plain.
        """
        subjects, relations, objects = np.tile(facts, (2 if reverses else 1, 1)).T
        for_reverses = np.arange(len(relations)) >= len(facts)
        subject_is_relation, object_is_relation = graph.slots[relations].T

        flags = np.zeros(graph.relations, dtype=np.int64)
        flags[list(orientations)] = list(orientations.values())
        swapped = (flags[relations] & Orientation.SWAPPED) > 0
        mirrored = (flags[relations] & Orientation.MIRRORED) > 0

        source_transposed = (for_reverses & subject_is_relation) != mirrored
        if reverses:
            source_is_reverse = for_reverses != swapped
        else:  # with no reverse to change places with, the transpose stands in for it
            source_is_reverse = np.zeros_like(swapped)
            source_transposed = source_transposed != swapped

        return cls(
            operators=matrix_ids(graph, relations, for_reverses),
            sources=np.where(subject_is_relation, matrix_ids(graph, subjects, source_is_reverse), subjects),
            targets=np.where(object_is_relation, matrix_ids(graph, objects, for_reverses), objects),
            source_transposed=source_transposed,
            target_transposed=(for_reverses & object_is_relation) != mirrored,
        )

    def where(self, kept: Mask) -> "Equations":
        return Equations(*(getattr(self, part.name)[kept] for part in fields(self)))

    def matrices(self, embedding: Embedding) -> tuple[Floats, Floats, Floats]:
        """The operators, sources and targets, each (equations, size, size, blocks), transposed where they must be."""
        operators = read_matrices(embedding, self.operators)
        sources = transpose_where(read_matrices(embedding, self.sources), self.source_transposed)
        targets = transpose_where(read_matrices(embedding, self.targets), self.target_transposed)
        return operators, sources, targets


def matrix_ids(graph: Graph, relations: Ids, is_reverse: Mask) -> Ids:
    """The matrix id of each relation, or of its reverse."""
    return graph.entities + relations + graph.relations * is_reverse


def transpose_where(matrices: Floats, transposed: Mask) -> Floats:
    """A copy of (count, size, size, blocks), with some of the matrices transposed."""
    return np.where(transposed[:, None, None, None], matrices.swapaxes(1, 2), matrices)


def read_matrices(embedding: Embedding, ids: Ids) -> Floats:
    """(ids, size, size, blocks): a copy of the matrices with these matrix ids."""
    matrices = np.empty((len(ids), *embedding.relations.shape[1:]), dtype=np.float32)
    for first_id, table in _tables(embedding):
        inside = (first_id <= ids) & (ids < first_id + len(table))
        matrices[inside] = table[ids[inside] - first_id]
    return matrices


def write_relation_matrices(embedding: Embedding, ids: Ids, matrices: Floats) -> None:
    """Overwrite, in place, the relations and reverses with these matrix ids."""
    for first_id, table in _tables(embedding)[1:]:
        inside = (first_id <= ids) & (ids < first_id + len(table))
        table[ids[inside] - first_id] = matrices[inside]


def _tables(embedding: Embedding) -> list[tuple[int, Floats]]:
    """The entities, the relations and any reverses, each with its first matrix id."""
    entity_count = len(embedding.entities)
    tables = [(0, embedding.entities), (entity_count, embedding.relations)]
    if embedding.reverses is not None:
        tables.append((entity_count + len(embedding.relations), embedding.reverses))
    return tables


def higher_order_scores(embedding: Embedding, graph: Graph, anchors: Ids, links: Ids) -> Floats:
    """(questions, candidates): ``−‖H·A − B‖²``, for questions that each give one end of a higher-order fact.

    The candidates for the other end are all the entities, or all the relations. They must be so for every question.
    """
    candidates = graph.relations if graph.answer_is_relation(links).any() else graph.entities
    scores = np.empty((len(links), candidates), dtype=np.float32)
    at_once = max(1, _VALUES_AT_ONCE // embedding.relations[0].size)
    for link in np.unique(links).tolist():
        rows = np.flatnonzero(links == link)
        anchor_sides = _equation_sides(embedding, graph, anchors[rows], link)
        for first in range(0, candidates, at_once):
            end = min(first + at_once, candidates)
            candidate_sides = _equation_sides(embedding, graph, np.arange(first, end), reverse_link(link))
            scores[rows, first:end] = embedding.scale * closeness(anchor_sides, candidate_sides, distance=True)
    return scores


def _equation_sides(embedding: Embedding, graph: Graph, ids: Ids, link: int) -> Floats:
    """(ids, values): H·A for subjects if the link is forward, or else B for objects. Both equations share a row."""
    are_objects = direction_of(link)
    facts = np.zeros((len(ids), 3), dtype=np.int64)
    facts[:, 1] = relation_of(link)
    facts[:, 2 if are_objects else 0] = ids
    equations = Equations.of(graph, facts, embedding.readings, embedding.reverses is not None)
    operators, sources, targets = equations.matrices(embedding)
    sides = targets if are_objects else multiply(operators, sources)
    if not operators[-1].any():  # the operator has no reverse, so the second equation is left out
        sides[len(ids) :] = 0
    return np.hstack(list(sides.reshape(-1, len(ids), sides[0].size)))
