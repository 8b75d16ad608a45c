"""PyKEEN's ComplEx, trained on the same ids and judged by the same scorer as Relatrix."""

import logging
import time
from dataclasses import dataclass

import torch
from pykeen.models import ComplEx
from pykeen.predict import predict_target
from pykeen.training import LCWATrainingLoop, SLCWATrainingLoop, TrainingCallback
from pykeen.triples import CoreTriplesFactory

from benchmarks.graphs import Numbered
from relatrix_models.data.graph import Floats, Ids, Triples

logging.getLogger("pykeen").setLevel(logging.ERROR)
_POINTS = 20  # on a curve


@dataclass(frozen=True)
class Tuned:
    """The usual strong recipe: reciprocal relations, a full softmax, N3 and Adagrad (Lacroix et al., 2018)."""

    learning_rate: float
    regularization: float
    epochs: int
    dimensions: int = 128  # complex, so 256 weights
    batch_size: int = 256


class Peer(TrainingCallback):
    """``curve`` holds (seconds of training, test MRR). The clock stops while the MRR is measured."""

    def __init__(self, data: Numbered, tuned: Tuned | None) -> None:
        super().__init__()
        graph = data.graph
        self.curve: list[tuple[float, float]] = []
        self._data, self._tuned = data, tuned
        self._triples = CoreTriplesFactory.create(
            torch.from_numpy(graph.facts), graph.entities, graph.relations, create_inverse_triples=tuned is not None
        )
        recipe = {}
        if tuned is not None:
            recipe = {
                "embedding_dim": tuned.dimensions,
                "loss": "crossentropy",
                "entity_initializer": lambda weights: 0.05 * torch.randn_like(weights),
                "relation_initializer": lambda weights: 0.5 * torch.randn_like(weights),
                "regularizer": "powersum",
                "regularizer_kwargs": {"p": 3.0, "weight": tuned.regularization},
            }
        self._model = ComplEx(triples_factory=self._triples, random_seed=0, **recipe)
        self._seconds, self._resumed, self._every = 0.0, 0.0, 1

    def train(self, epochs: int) -> "Peer":
        parts = {"model": self._model, "triples_factory": self._triples, "automatic_memory_optimization": False}
        if self._tuned is None:
            loop, batch_size = SLCWATrainingLoop(**parts), None
        else:
            loop = LCWATrainingLoop(**parts, optimizer="adagrad", optimizer_kwargs={"lr": self._tuned.learning_rate})
            batch_size = self._tuned.batch_size
        self._every, self._resumed = max(epochs // _POINTS, 1), time.perf_counter()
        loop.train(self._triples, epochs, batch_size, use_tqdm=False, callbacks=self, pin_memory=False)
        return self

    def post_epoch(self, epoch: int, epoch_loss: float, **_: object) -> None:
        if epoch % self._every == 0:
            self._seconds += time.perf_counter() - self._resumed
            self.curve.append((self._seconds, self._data.test_mrr(self.scores)))
            self._resumed = time.perf_counter()

    @torch.inference_mode()
    def scores(self, anchors: Ids, links: Ids) -> Floats:
        anchor, relation, backwards = torch.from_numpy(anchors), torch.from_numpy(links >> 1), links & 1 == 1
        scores = self._model.predict_t(torch.stack([anchor, relation], dim=1))
        if backwards.any():
            scores[backwards] = self._model.predict_h(torch.stack([relation, anchor], dim=1)[backwards])
        return scores.numpy()

    def questions_a_second(self, facts: Triples) -> float:
        """The rate of ``predict_target``, asked for the object of each fact."""
        start = time.perf_counter()
        for subject, relation, _ in facts.tolist():
            predict_target(self._model, head=subject, relation=relation, triples_factory=self._triples)
        return len(facts) / (time.perf_counter() - start)
