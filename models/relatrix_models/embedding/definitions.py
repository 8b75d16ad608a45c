"""Higher-order facts, such as ``(3, plus, +3)`` and ``(+3, inverse, +9)``: the paper's equation 2, ``‖H·A − B‖²``.

The paper has one matrix a relation. Where a model also learns each relation's reverse, a higher-order fact gives a
second equation, for the reverses. A reverse is near its relation's transpose, so that equation is written on
transposes: ``H'·A'ᵀ = B'ᵀ``, with a prime for a reverse. An entity stands for itself in both equations. A
reverse of zeros is no reverse: where H' or A' is one, the second equation is left out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from enum import IntFlag

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from relatrix_models.data.graph import Floats, Graph, Ids, Mask, Triples
from relatrix_models.embedding.mre import Embedding, closeness, multiply
from relatrix_models.errors import Unsupported

NO_DEFINITIONS_IN_LRE = (
    "LRE cannot learn higher-order facts: its entities are vectors and its relations are matrices, so a relation "
    'cannot stand in for an entity. Train with model "mre", or remove the facts about relations.'
)

_SHRINKAGES = (10.0, 1.0, 0.1, 0.01)  # the prior's weight, counted in examples
_DAMPING = 0.1  # the paper's weight decay of 0.01, on a relation that is being defined
_VALUES_AT_ONCE = 4_000_000


class Reading(IntFlag):
    """How a higher-order relation acts. No product H·A can transpose A or multiply it from the right, so these do."""

    PLAIN = 0
    SWAPPED = 1  # A and its reverse change places first, as ``inverse`` needs
    MIRRORED = 2  # both sides are transposed, so H multiplies from the right


@dataclass(frozen=True, eq=False)
class Equations:
    """``operator·source = target``, each a row in one list of all matrices: entities, then relations, then reverses."""

    operators: Ids
    sources: Ids
    targets: Ids
    source_transposed: Mask
    target_transposed: Mask

    @classmethod
    def of(cls, graph: Graph, facts: Triples, readings: Mapping[int, int], reverses: bool) -> "Equations":
        """One equation for each higher-order fact, and with ``reverses`` then one more for each."""
        subjects, relations, objects = np.tile(facts, (1 + reverses, 1)).T
        backwards = np.arange(len(relations)) >= len(facts)
        codes = np.zeros(graph.relations, dtype=np.int64)
        codes[list(readings)] = list(readings.values())
        swapped, mirrored = (codes[relations] & flag > 0 for flag in (Reading.SWAPPED, Reading.MIRRORED))
        from_relation, to_relation = graph.slots[relations].T

        def rows(ids: Ids, reverse: Mask) -> Ids:
            return graph.entities + ids + graph.relations * reverse

        return cls(
            rows(relations, backwards),
            np.where(from_relation, rows(subjects, (backwards ^ swapped) & reverses), subjects),
            np.where(to_relation, rows(objects, backwards), objects),
            # With no reverse to change places with, the transpose stands in for it.
            (backwards & from_relation) ^ mirrored ^ (swapped & (not reverses)),
            (backwards & to_relation) ^ mirrored,
        )

    def where(self, kept: Mask) -> "Equations":
        return Equations(*(getattr(self, part.name)[kept] for part in fields(self)))

    def sides(self, embedding: Embedding) -> tuple[Floats, Floats, Floats]:
        """The operators, sources and targets, each (equations, size, size, blocks)."""
        sources = _oriented(_matrices(embedding, self.sources), self.source_transposed)
        targets = _oriented(_matrices(embedding, self.targets), self.target_transposed)
        return _matrices(embedding, self.operators), sources, targets


def _oriented(matrices: Floats, transposed: Mask) -> Floats:
    return np.where(transposed[:, None, None, None], matrices.swapaxes(1, 2), matrices)


def _tables(embedding: Embedding) -> list[tuple[int, Floats]]:
    """Each kind of matrix, and the row at which it starts."""
    entities, relations = len(embedding.entities), len(embedding.relations)
    tables = [(0, embedding.entities), (entities, embedding.relations)]
    return tables if embedding.reverses is None else [*tables, (entities + relations, embedding.reverses)]


def _matrices(embedding: Embedding, rows: Ids) -> Floats:
    matrices = np.empty((len(rows), *embedding.relations.shape[1:]), dtype=np.float32)
    for start, table in _tables(embedding):
        inside = (start <= rows) & (rows < start + len(table))
        matrices[inside] = table[rows[inside] - start]
    return matrices


def scores(embedding: Embedding, graph: Graph, anchors: Ids, links: Ids) -> Floats:
    """(questions, candidates): minus equation 2's cost. Every answer is an entity, or every answer is a relation."""
    candidates = graph.relations if graph.answer_is_relation(links).any() else graph.entities
    result = np.empty((len(links), candidates), dtype=np.float32)
    at_once = max(1, _VALUES_AT_ONCE // embedding.relations[0].size)
    for link in np.unique(links):
        rows = np.flatnonzero(links == link)
        asked = _placed(embedding, graph, anchors[rows], link)
        for first in range(0, candidates, at_once):
            offered = _placed(embedding, graph, np.arange(first, min(first + at_once, candidates)), link ^ 1)
            result[rows, first : first + at_once] = embedding.scale * closeness(asked, offered, distance=True)
    return result


def _placed(embedding: Embedding, graph: Graph, ids: Ids, link: int) -> Floats:
    """(ids, values): H·A for the subjects of a forward link, or B for the objects that anchor a backward one."""
    facts = np.zeros((len(ids), 3), dtype=np.int64)
    facts[:, 1], facts[:, 2 * (link & 1)] = link >> 1, ids
    equations = Equations.of(graph, facts, embedding.readings, embedding.reverses is not None)
    operators, sources, targets = equations.sides(embedding)
    placed = targets if link & 1 else multiply(operators, sources)
    placed[len(ids) :] *= operators[-1].any()
    return np.hstack(list(placed.reshape(-1, len(ids), placed[0].size)))


def fit_definitions(embedding: Embedding, graph: Graph, free: Mask) -> Embedding:
    """Section 7: fit the ``free`` relations from higher-order facts alone. No other matrix changes.

    A free higher-order relation is learned from its facts between fixed matrices. The other free relations are then
    solved for. Both are linear least squares. A relation in no such fact stays as it is.
    """
    if len(graph.higher_order) and embedding.entities.shape[1:] != embedding.relations.shape[1:]:
        raise Unsupported(NO_DEFINITIONS_IN_LRE)
    reverses = None if embedding.reverses is None else embedding.reverses.copy()
    fitted = replace(
        embedding, relations=embedding.relations.copy(), reverses=reverses, readings={**embedding.readings}
    )
    facts, unknown = graph.higher_order, free.copy()
    for relation in np.unique(facts[free[facts[:, 1]], 1]):
        own = facts[facts[:, 1] == relation]
        _learn_operator(fitted, graph, int(relation), own[~_mention(graph, own, free)])
        unknown[relation] = False
    defining = facts[_mention(graph, facts, unknown)]
    if len(defining):
        _solve(fitted, graph, defining, unknown)
    return fitted


def relations_in(graph: Graph, facts: Triples) -> Mask:
    """(relations,): those that are the subject or object of one of these facts."""
    return np.isin(np.arange(graph.relations), facts[:, ::2][graph.slots[facts[:, 1]]])


def _mention(graph: Graph, facts: Triples, relations: Mask) -> Mask:
    """Which facts have one of these relations as their subject or object."""
    return np.asarray((graph.slots[facts[:, 1]] & np.isin(facts[:, ::2], np.flatnonzero(relations))).any(axis=1))


def _write(embedding: Embedding, rows: Ids, matrices: Floats) -> None:
    for start, table in _tables(embedding)[1:]:
        inside = (start <= rows) & (rows < start + len(table))
        table[rows[inside] - start] = matrices[inside]


def _learn_operator(embedding: Embedding, graph: Graph, relation: int, examples: Triples) -> None:
    """Write the reading and the matrices that best predict each example from the others.

    With no example, a relation between relations is taken for ``inverse``, the usual one in published graphs.
    """
    directions = 1 + (embedding.reverses is not None)
    rows = graph.entities + relation + graph.relations * np.arange(directions)
    readings = [Reading.PLAIN, Reading.MIRRORED]
    if graph.slots[relation].all():
        readings = [Reading.SWAPPED, *readings, Reading.SWAPPED | Reading.MIRRORED]
    embedding.readings[relation], least = int(readings[0]), np.inf
    _write(embedding, rows, np.zeros_like(_matrices(embedding, rows)) + _identity(embedding)[..., None])
    for reading in readings if len(examples) else []:
        _, sources, targets = Equations.of(graph, examples, {relation: reading}, directions == 2).sides(embedding)
        # (directions, blocks, examples, size, size), since each direction and block is a regression of its own.
        a, b = (np.moveaxis(side.reshape(directions, -1, *side.shape[1:]), -1, 1) for side in (sources, targets))
        for prior in (_identity(embedding), 0 * _identity(embedding)):
            for shrinkage in _SHRINKAGES:
                operators, error = _ridge(a, b, prior, shrinkage)
                if error < least:
                    embedding.readings[relation], least = int(reading), error
                    _write(embedding, rows, np.moveaxis(operators, 1, -1))


def _identity(embedding: Embedding) -> Floats:
    return np.eye(embedding.relations.shape[1], dtype=np.float32)


def _ridge(sources: Floats, targets: Floats, prior: Floats, shrinkage: float) -> tuple[Floats, float]:
    """The H near ``prior`` that minimises Σ‖H·A − B‖², and the squared error when each example is left out in turn."""
    a = sources.astype(np.float64)
    weight = shrinkage * (np.square(a).mean() * len(prior) + np.finfo(np.float32).eps)
    grams, crosses = a @ a.swapaxes(-1, -2), a @ targets.swapaxes(-1, -2)
    gram = grams.sum(axis=-3, keepdims=True) + weight * np.eye(len(prior))
    cross = crosses.sum(axis=-3, keepdims=True) + weight * prior
    without = np.linalg.solve(gram - grams, cross - crosses).swapaxes(-1, -2)
    operators = np.linalg.solve(gram, cross).swapaxes(-1, -2)[..., 0, :, :]
    return operators.astype(np.float32), float(np.square(without @ a - targets).sum())


def _solve(embedding: Embedding, graph: Graph, facts: Triples, unknown: Mask) -> None:
    """Write the unknown relations that best satisfy these facts, which may define one unknown through another."""
    equations = Equations.of(graph, facts, embedding.readings, embedding.reverses is not None)
    rows = np.union1d(equations.sources, equations.targets)
    rows = rows[(rows >= graph.entities) & unknown[(rows - graph.entities) % graph.relations]]
    shape = (len(rows), *embedding.relations.shape[1:])
    _write(embedding, rows, np.zeros(shape, dtype=np.float32))
    operators, sources, targets = equations.sides(embedding)
    kept = np.asarray(operators.any(axis=(1, 2, 3)))
    for side, matrices in ((equations.sources, sources), (equations.targets, targets)):
        kept &= np.isin(side, rows) | matrices.any(axis=(1, 2, 3))
    if not kept.any():
        return
    equations, operators, sources, targets = equations.where(kept), operators[kept], sources[kept], targets[kept]
    # Each side's place among the unknowns. A fixed side gets one spare place after them, which holds zeros.
    source_at, target_at = (
        np.where(np.isin(side, rows), np.searchsorted(rows, side), len(rows))
        for side in (equations.sources, equations.targets)
    )

    def residuals(values: Floats) -> Floats:
        matrices = np.concatenate([values.reshape(shape), np.zeros((1, *shape[1:]))])
        products = multiply(operators, _oriented(matrices[source_at], equations.source_transposed))
        return np.ravel(products - _oriented(matrices[target_at], equations.target_transposed))

    def adjoint(values: Floats) -> Floats:
        errors, sums = values.reshape(targets.shape), np.zeros((len(rows) + 1, *shape[1:]), dtype=values.dtype)
        np.add.at(sums, source_at, _oriented(multiply(operators.swapaxes(1, 2), errors), equations.source_transposed))
        np.subtract.at(sums, target_at, _oriented(errors, equations.target_transposed))
        return sums[:-1].ravel()

    system = LinearOperator((targets.size, int(np.prod(shape))), residuals, adjoint, dtype=np.float64)
    wanted = (targets - multiply(operators, sources)).ravel().astype(np.float64)
    _write(embedding, rows, lsqr(system, wanted, damp=_DAMPING)[0].reshape(shape))
