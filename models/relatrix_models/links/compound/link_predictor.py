"""What a model says of single steps, in the form that the evaluator reads."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from relatrix_models.data.graph import Floats, Ids, matches
from relatrix_models.links.calibration.calibrated_ranker import CalibratedRanker
from relatrix_models.links.candidate_scores import score_candidates


class PredictedAnswers(NamedTuple):
    """For some of the anchors that were asked about. A name that is not among the candidates has no probability."""

    rows: Ids  # the anchors' positions
    candidates: Ids
    probabilities: Floats  # (rows, candidates): 0 for what is stored, and otherwise below 1

    def rule_out(self, rows: Ids, names: Ids) -> None:
        """Set these pairs of an anchor's position and a name to 0, in place. Its own rows and candidates ascend."""
        pairs, own_rows = matches(self.rows, rows)
        pairs, columns = matches(self.candidates, names[pairs])
        self.probabilities[own_rows[pairs], columns] = 0


class Predictor(Protocol):
    """A ``LinkPredictor``, or something that gives its answers in other numbers."""

    def openness(self, anchors: Ids, link: int, stored_counts: Ids) -> Floats: ...

    def predict(self, anchors: Ids, link: int) -> Iterator[PredictedAnswers]: ...


class LinkPredictor:
    """In the model's own numbers."""

    def __init__(self, model: CalibratedRanker) -> None:
        self._model = model

    def openness(self, anchors: Ids, link: int, stored_counts: Ids) -> Floats:
        """For each anchor, the share of those like it that have more answers by this link than it has stored."""
        return self._model.ranker.context.statistics.openness(anchors, np.array(link), stored_counts)

    def predict(self, anchors: Ids, link: int) -> Iterator[PredictedAnswers]:
        """The answers to the link from each anchor, in batches, without those that the model learned from."""
        stored = self._model.graph.answers.to_each(anchors, np.full(len(anchors), link))
        for batch in self.predict_all(anchors, link):
            batch.rule_out(*stored)
            yield batch

    def predict_all(self, anchors: Ids, link: int) -> Iterator[PredictedAnswers]:
        """As ``predict``, with nothing ruled out. A large model gives only the candidates that its index finds."""
        links = np.full(len(anchors), link)
        for scored in score_candidates(self._model.ranker, anchors, links):
            asked = scored.positions
            rows = np.arange(len(asked))[:, None]
            probabilities = self._model.calibrate(anchors[asked], links[asked], scored.competition, rows, scored.scores)
            yield PredictedAnswers(asked, scored.candidates, probabilities)
