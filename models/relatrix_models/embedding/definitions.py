"""Learning relations from higher-order facts alone, with every other matrix frozen: the paper's section 7.

A higher-order fact such as ``(has_father, higher_oppsex, has_mother)`` says ``H·A = B``. Given examples of A and B,
the *operator* H is a ridge regression. Given H, an unknown A or B is a linear least-squares problem.
"""

from dataclasses import replace

import numpy as np

from relatrix_models.data.graph import Floats, Graph, Ids, Mask, Triples
from relatrix_models.embedding.equations import (
    Equations,
    Orientation,
    matrix_ids,
    read_matrices,
    transpose_where,
    write_relation_matrices,
)
from relatrix_models.embedding.mre import Embedding, multiply
from relatrix_models.errors import Unsupported

NO_DEFINITIONS_IN_LRE = (
    "LRE cannot learn higher-order facts: its entities are vectors and its relations are matrices, so a relation "
    'cannot stand in for an entity. Train with model "mre", or remove the facts about relations.'
)

_SHRINKAGES = (10.0, 1.0, 0.1, 0.01)  # the prior's weight, counted in examples; leave-one-out error picks one
_DAMPING = 0.1  # its square is the paper's weight decay, 0.01


def fit_definitions(embedding: Embedding, graph: Graph, free: Mask) -> Embedding:
    """A copy of ``embedding`` whose ``free`` relations are fitted to the graph's higher-order facts.

    A free higher-order relation is learned from its facts between fixed matrices. The other free relations are then
    solved for. A relation in no higher-order fact stays as it is.
    """
    facts = graph.higher_order
    if len(facts) and embedding.entities.shape[1:] != embedding.relations.shape[1:]:
        raise Unsupported(NO_DEFINITIONS_IN_LRE)
    fitted = replace(
        embedding,
        relations=embedding.relations.copy(),
        reverses=None if embedding.reverses is None else embedding.reverses.copy(),
        readings=dict(embedding.readings),
    )

    unknown = free.copy()
    for relation in np.unique(facts[free[facts[:, 1]], 1]).tolist():
        own_facts = facts[facts[:, 1] == relation]
        examples = own_facts[~_mentions(graph, own_facts, free)]
        _fit_operator(fitted, graph, relation, examples)
        unknown[relation] = False

    defining_facts = facts[_mentions(graph, facts, unknown)]
    if len(defining_facts):
        _solve_for_relations(fitted, graph, defining_facts, unknown)
    return fitted


def _mentions(graph: Graph, facts: Triples, relations: Mask) -> Mask:
    """Which facts have one of these relations as their subject or object."""
    end_is_relation = graph.slots[facts[:, 1]]
    end_is_listed = np.isin(facts[:, ::2], np.flatnonzero(relations))
    return np.asarray((end_is_relation & end_is_listed).any(axis=1))


def _fit_operator(embedding: Embedding, graph: Graph, relation: int, examples: Triples) -> None:
    """Write the orientation and the matrices of a higher-order relation that best predict each example from the rest.

    With no example, a relation between relations is taken for ``inverse``, the usual one in published graphs.
    """
    has_reverses = embedding.reverses is not None
    is_reverse = np.array([False, True] if has_reverses else [False])
    ids = matrix_ids(graph, np.full(len(is_reverse), relation), is_reverse)
    orientations = [Orientation.PLAIN, Orientation.MIRRORED]
    if graph.slots[relation].all():
        orientations = [Orientation.SWAPPED, *orientations, Orientation.SWAPPED | Orientation.MIRRORED]

    identity = np.eye(embedding.relations.shape[1], dtype=np.float32)
    embedding.readings[relation] = int(orientations[0])
    write_relation_matrices(embedding, ids, np.zeros_like(read_matrices(embedding, ids)) + identity[..., None])
    if not len(examples):
        return

    def by_regression(matrices: Floats) -> Floats:
        """(directions, blocks, examples, size, size), since each direction and block is a regression of its own."""
        return np.moveaxis(matrices.reshape(len(ids), -1, *matrices.shape[1:]), -1, 1)

    least_error = np.inf
    for orientation in orientations:
        _, sources, targets = Equations.of(graph, examples, {relation: orientation}, has_reverses).matrices(embedding)
        for prior in (identity, np.zeros_like(identity)):
            for shrinkage in _SHRINKAGES:
                operators, error = _ridge(by_regression(sources), by_regression(targets), prior, shrinkage)
                if error < least_error:
                    least_error = error
                    embedding.readings[relation] = int(orientation)
                    write_relation_matrices(embedding, ids, np.moveaxis(operators, 1, -1))


def _ridge(sources: Floats, targets: Floats, prior: Floats, shrinkage: float) -> tuple[Floats, float]:
    """The H near ``prior`` that minimises Σ‖H·A − B‖², and the squared error when each example is left out in turn.

    ``sources`` and ``targets`` are (..., examples, size, size), and H is (..., size, size).
    """
    inputs = sources.astype(np.float64)
    size = len(prior)
    l2_penalty = shrinkage * (np.square(inputs).mean() * size + np.finfo(np.float32).eps)

    # The normal equations are gram·Hᵀ = cross. Leaving an example out subtracts its terms from both.
    example_grams = inputs @ inputs.swapaxes(-1, -2)
    example_crosses = inputs @ targets.swapaxes(-1, -2)
    gram = example_grams.sum(axis=-3, keepdims=True) + l2_penalty * np.eye(size)
    cross = example_crosses.sum(axis=-3, keepdims=True) + l2_penalty * prior

    operators = np.linalg.solve(gram, cross).swapaxes(-1, -2)[..., 0, :, :]
    leave_one_out = np.linalg.solve(gram - example_grams, cross - example_crosses).swapaxes(-1, -2)
    error = np.square(leave_one_out @ inputs - targets).sum()
    return operators.astype(np.float32), float(error)


def _solve_for_relations(embedding: Embedding, graph: Graph, facts: Triples, unknown: Mask) -> None:
    """Write the unknown relations that best satisfy these facts, which may define one unknown through another."""
    equations = Equations.of(graph, facts, embedding.readings, embedding.reverses is not None)
    ids = np.union1d(equations.sources, equations.targets)
    ids = ids[ids >= graph.entities]
    unknown_ids = ids[unknown[(ids - graph.entities) % graph.relations]]
    zeros = np.zeros((len(unknown_ids), *embedding.relations.shape[1:]), dtype=np.float32)
    write_relation_matrices(embedding, unknown_ids, zeros)

    # A fixed matrix of zeros is a missing reverse, and its equation says nothing.
    operators, sources, targets = equations.matrices(embedding)
    usable = _is_nonzero(operators)
    usable &= _is_nonzero(sources) | np.isin(equations.sources, unknown_ids)
    usable &= _is_nonzero(targets) | np.isin(equations.targets, unknown_ids)
    if usable.any():
        solution = _least_squares(embedding, equations.where(usable), unknown_ids)
        write_relation_matrices(embedding, unknown_ids, solution)


def _is_nonzero(matrices: Floats) -> Mask:
    return np.asarray(matrices.any(axis=(1, 2, 3)))


def _least_squares(embedding: Embedding, equations: Equations, unknown_ids: Ids) -> Floats:
    """The matrices for ``unknown_ids``, which are sorted and hold zeros now, that minimise Σ‖H·A − B‖²."""
    from scipy.sparse.linalg import LinearOperator, lsqr  # slow to import, and few graphs have higher-order facts

    operators, sources, targets = equations.matrices(embedding)
    matrix_shape = embedding.relations.shape[1:]
    shape = (len(unknown_ids), *matrix_shape)

    def position_among_unknowns(ids: Ids) -> Ids:
        """Every fixed matrix gets one spare position after the unknowns, which holds zeros."""
        return np.where(np.isin(ids, unknown_ids), unknown_ids.searchsorted(ids), len(unknown_ids))

    source_positions = position_among_unknowns(equations.sources)
    target_positions = position_among_unknowns(equations.targets)

    def apply(values: Floats) -> Floats:
        """From the unknowns' values, their part of each H·A − B."""
        matrices = np.concatenate([values.reshape(shape), np.zeros((1, *matrix_shape))])
        unknown_sources = transpose_where(matrices[source_positions], equations.source_transposed)
        unknown_targets = transpose_where(matrices[target_positions], equations.target_transposed)
        return np.ravel(multiply(operators, unknown_sources) - unknown_targets)

    def apply_adjoint(values: Floats) -> Floats:
        residuals = values.reshape(targets.shape)
        through_operators = multiply(operators.swapaxes(1, 2), residuals)
        sums = np.zeros((len(unknown_ids) + 1, *matrix_shape), dtype=values.dtype)
        np.add.at(sums, source_positions, transpose_where(through_operators, equations.source_transposed))
        np.subtract.at(sums, target_positions, transpose_where(residuals, equations.target_transposed))
        return sums[:-1].ravel()

    system = LinearOperator((targets.size, int(np.prod(shape))), apply, apply_adjoint, dtype=np.float64)
    fixed_part = (targets - multiply(operators, sources)).ravel().astype(np.float64)
    solution: Floats = lsqr(system, fixed_part, damp=_DAMPING)[0].reshape(shape)
    return solution
