"""Two small networks over text vectors: one reads a question, the other an answer, and their product is a score.

Each reads an entity's own text and the mean of its neighbours'. Neither sees an id, so they also score an entity that
has no facts. As in ``mre``, the functions take NumPy arrays or PyTorch tensors.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Floats, Graph, Ids
from relatrix_models.embedding.mre import Array

SCALE = 25.0  # of a cosine, as a logit
OF_LINKS = ("gate", "shift", "hidden_gate", "hidden_shift")  # (links, ·); zeros leave a question as its anchor


def ask(weights: Mapping[str, Array], inputs: Array, links: Ids, thin: Callable[[Array], Array] = lambda a: a) -> Array:
    """``inputs`` is (questions, ..., 2 × width). ``thin`` is dropout."""
    gate, shift, hidden_gate, hidden_shift = (weights[name][links] for name in OF_LINKS)
    hidden = (thin(inputs) @ weights["question_in"]) * (1 + hidden_gate) + hidden_shift
    summed: Array = inputs[..., : gate.shape[-1]] * (1 + gate) + shift + thin(hidden.clip(0)) @ weights["question_out"]
    return _unit(summed)


def answer(weights: Mapping[str, Array], inputs: Array, thin: Callable[[Array], Array] = lambda a: a) -> Array:
    hidden = thin(inputs) @ weights["answer_in"] + weights["answer_shift"]
    summed: Array = inputs[..., : weights["gate"].shape[-1]] + thin(hidden.clip(0)) @ weights["answer_out"]
    return _unit(summed)


def _unit(rows: Array) -> Array:
    scaled: Array = rows * ((rows * rows).sum(-1)[..., None] + 1e-6) ** -0.5
    return scaled


def adjacency(graph: Graph) -> sparse.csr_array:
    """(entities, entities): 1 where any fact joins the two."""
    ends = graph.ordinary[:, ::2]
    both = np.concatenate([ends, ends[:, ::-1]]).T
    return sparse.csr_array((np.ones(both.shape[1], np.float32), tuple(both)), (graph.entities,) * 2).sign()


def tower_inputs(units: Floats, sums: Floats, counts: Ids) -> Floats:
    """From some entities' vectors, the sums of their neighbours' and how many those are. A value is about 1 in size."""
    means = sums / counts.clip(1).astype(np.float32)[:, None]
    return np.hstack([units, means]) * np.float32(units.shape[1] ** 0.5)


class Towers:
    """Learned weights, applied to one graph."""

    def __init__(self, weights: Mapping[str, Floats], units: Floats, graph: Graph) -> None:
        self._weights, self._units, self.neighbours = weights, units, adjacency(graph)
        parts = np.array_split(np.arange(graph.entities), graph.entities // 4096 + 1)
        self.answers: Floats = np.concatenate([answer(weights, self._inputs(part)) for part in parts])

    def questions(self, anchors: Ids, links: Ids) -> Floats:
        """Each is multiplied alone, so that a batch cannot show in a score."""
        return ask(self._weights, self._inputs(anchors)[:, None], links[:, None])[:, 0] * np.float32(SCALE)

    def _inputs(self, entities: Ids) -> Floats:
        around = self.neighbours[entities]
        return tower_inputs(self._units[entities], around @ self._units, np.diff(around.indptr))


def with_links(weights: Mapping[str, Floats], links: int) -> dict[str, Floats]:
    """For a graph that has gained relations."""
    grown = {name: np.pad(one, [(0, links - len(one)), (0, 0)]) for name, one in weights.items() if name in OF_LINKS}
    return {**weights, **grown}
