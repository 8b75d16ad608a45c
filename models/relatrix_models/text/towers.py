"""A two-tower model over text vectors: one network reads a question, the other an answer, and their cosine is a score.

Each reads an entity's own vector and the mean of its neighbours' in the graph. Neither sees an id, so they also score
an entity that has no facts. Each adds one hidden layer's output to the entity's own vector. The question's link, which
is a relation with a direction, scales and shifts both that vector and the hidden layer.

The two networks take NumPy arrays or PyTorch tensors, so training differentiates the very code that answers.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Floats, Graph, Ids
from relatrix_models.embedding.mre import Array

LOGIT_SCALE = 25.0  # of a cosine; with much less, a softmax over thousands of entities could never be sure
LINK_WEIGHTS = ("gate", "shift", "hidden_gate", "hidden_shift")  # one row a link; zeros leave a question as its anchor

_ENTITIES_AT_ONCE = 4096  # bounds the hidden layer's memory


def _no_dropout(values: Array) -> Array:
    return values


def question_tower(
    weights: Mapping[str, Array], inputs: Array, links: Ids, dropout: Callable[[Array], Array] = _no_dropout
) -> Array:
    """Unit vectors, (questions, ..., width), from the ``tower_inputs`` of the entities that are asked about."""
    gate, shift, hidden_gate, hidden_shift = (weights[name][links] for name in LINK_WEIGHTS)
    own_vectors = inputs[..., : gate.shape[-1]]
    hidden = (dropout(inputs) @ weights["question_in"]) * (1 + hidden_gate) + hidden_shift
    outputs: Array = own_vectors * (1 + gate) + shift + dropout(hidden.clip(0)) @ weights["question_out"]
    return _normalize(outputs)


def answer_tower(weights: Mapping[str, Array], inputs: Array, dropout: Callable[[Array], Array] = _no_dropout) -> Array:
    """Unit vectors, (candidates, width), from the candidates' ``tower_inputs``."""
    own_vectors = inputs[..., : weights["gate"].shape[-1]]
    hidden = dropout(inputs) @ weights["answer_in"] + weights["answer_shift"]
    outputs: Array = own_vectors + dropout(hidden.clip(0)) @ weights["answer_out"]
    return _normalize(outputs)


def _normalize(rows: Array) -> Array:
    scaled: Array = rows * ((rows * rows).sum(-1)[..., None] + 1e-6) ** -0.5
    return scaled


def adjacency_matrix(graph: Graph) -> sparse.csr_array:
    """(entities, entities): 1 where any fact joins the two."""
    subjects, _, objects = graph.ordinary.T
    rows = np.concatenate([subjects, objects])
    columns = np.concatenate([objects, subjects])
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_array((ones, (rows, columns)), (graph.entities, graph.entities)).sign()


def tower_inputs(units: Floats, neighbour_sums: Floats, neighbour_counts: Ids) -> Floats:
    """(entities, 2 × width): each one's vector and its neighbours' mean, scaled so that a value is about 1 in size."""
    means = neighbour_sums / neighbour_counts.clip(1).astype(np.float32)[:, None]
    return np.hstack([units, means]) * np.float32(units.shape[1] ** 0.5)


class Towers:
    """Learned weights, applied to one graph whose entities have the text vectors ``units``.

    A question's row of ``questions`` times a candidate's row of ``answers`` is a logit.
    """

    def __init__(self, weights: Mapping[str, Floats], units: Floats, graph: Graph) -> None:
        self._weights = weights
        self._units = units
        self.neighbours = adjacency_matrix(graph)
        parts = np.array_split(np.arange(graph.entities), graph.entities // _ENTITIES_AT_ONCE + 1)
        self.answers: Floats = np.concatenate([answer_tower(weights, self._inputs(part)) for part in parts])

    def questions(self, anchors: Ids, links: Ids) -> Floats:
        """(questions, width). Each is multiplied alone, so that the batch's size cannot show in a score's last bits."""
        vectors = question_tower(self._weights, self._inputs(anchors)[:, None], links[:, None])
        return vectors[:, 0] * np.float32(LOGIT_SCALE)

    def _inputs(self, entities: Ids) -> Floats:
        neighbours = self.neighbours[entities]
        return tower_inputs(self._units[entities], neighbours @ self._units, np.diff(neighbours.indptr))


def with_links(weights: Mapping[str, Floats], links: int) -> dict[str, Floats]:
    """The weights for a graph that has grown to so many links. The new links' are zeros."""
    return {
        name: np.pad(weight, [(0, links - len(weight)), (0, 0)]) if name in LINK_WEIGHTS else weight
        for name, weight in weights.items()
    }
