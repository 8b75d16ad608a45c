"""The softmax loss of equation 1 when only a few matrices may move, and its gradient."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Answers, Floats, Ids
from relatrix_models.embedding.mre import multiply


@dataclass(frozen=True, eq=False)
class Tables:
    """An embedding being worked on in place. Scores omit what is the same for all of a question's candidates."""

    entities: Floats  # (entities, size, columns, blocks)
    links: Floats  # (links, size, size, blocks): each relation, then its reverse
    offsets: Floats
    distance: bool
    scale: float

    def queries(self, anchors: Ids, links: Ids) -> Floats:
        """(questions, width): R·A, flattened and scaled so that a score is its product with a candidate."""
        products = multiply(self.links[links], self.entities[anchors]).reshape(len(links), self.entities[0].size)
        products *= self.gain
        return products

    @property
    def gain(self) -> float:
        return self.scale * (2 if self.distance else 1)

    def candidates(self, ids: Ids) -> tuple[Floats, Floats]:
        """Their flattened matrices, and what is added to their scores."""
        flat = self.entities[ids].reshape(len(ids), self.entities[0].size)
        return flat, self.offsets[ids] - (self.scale * np.einsum("nd,nd->n", flat, flat) if self.distance else 0)


@dataclass(frozen=True, eq=False)
class Batch:
    anchors: Ids
    links: Ids
    weights: Floats  # (questions,): how many questions each one stands for
    columns: Ids  # the candidates that are scored: first the free entities, then fixed ones
    log_counts: Floats  # (columns,): how many candidates each one stands for, as a logarithm
    rest: Floats  # (questions,): log Σ exp(score) over the candidates that are not scored


def gradients(
    tables: Tables, batch: Batch, answers: Answers, free_entities: Ids, free_links: Ids
) -> tuple[Floats, Floats]:
    """Of Σ −log softmax(answer), for the free entities (flattened) and the free links. Both lists are sorted."""
    queries = tables.queries(batch.anchors, batch.links)
    candidates, extra = tables.candidates(batch.columns)
    errors = queries @ candidates.T
    errors += extra + batch.log_counts
    top = np.maximum(errors.max(axis=1, initial=-np.inf), batch.rest)
    errors -= top[:, None]
    np.exp(errors, out=errors)
    wanted = batch.weights * answers.count(batch.anchors, batch.links).astype(np.float32)
    errors *= (wanted / (errors.sum(axis=1) + np.exp(batch.rest - top)))[:, None]
    rows, true = answers.to_each(batch.anchors, batch.links)
    places = _places(true, batch.columns)
    errors[rows[places >= 0], places[places >= 0]] -= batch.weights[rows[places >= 0]]

    free = len(free_entities)
    for_entities = errors[:, :free].T @ queries
    if tables.distance:
        for_entities -= tables.gain * errors[:, :free].sum(axis=0)[:, None] * candidates[:free]
    for_links = np.zeros((len(free_links), *tables.links.shape[1:]), dtype=np.float32)
    anchor_places, link_places = _places(batch.anchors, free_entities), _places(batch.links, free_links)
    if (anchor_places >= 0).any() or (link_places >= 0).any():
        for_products: Floats = (errors @ candidates).reshape(-1, *tables.entities.shape[1:])
        for_products *= tables.gain
        for_anchors = multiply(tables.links[batch.links].swapaxes(1, 2), for_products)
        for_entities += _sum_by(anchor_places, for_anchors, free)
        if len(free_links):
            each = multiply(for_products, tables.entities[batch.anchors].swapaxes(1, 2))
            for_links += _sum_by(link_places, each, len(free_links)).reshape(for_links.shape)
    return for_entities, for_links


def _places(ids: Ids, among: Ids) -> Ids:
    """Where each id is in ``among``, or −1."""
    if not len(among):
        return np.full(len(ids), -1)
    order = np.argsort(among, kind="stable")
    places = order[np.minimum(among.searchsorted(ids, sorter=order), len(among) - 1)]
    return np.where(among[places] == ids, places, -1)


def _sum_by(places: Ids, values: Floats, count: int) -> Floats:
    rows = np.flatnonzero(places >= 0)
    picker = sparse.csr_array((np.ones(len(rows), dtype=np.float32), (places[rows], rows)), shape=(count, len(places)))
    total: Floats = picker @ values.reshape(len(values), -1)
    return total
