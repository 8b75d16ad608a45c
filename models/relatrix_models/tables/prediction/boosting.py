"""Gradient-boosted trees for one fold, grown a few rounds at a time so that all folds can stop together."""

import numpy as np

from relatrix_models.data.graph import Doubles, Mask
from relatrix_models.tables.prediction.lightgbm_binding import BinnedDataset, Booster, Parameters
from relatrix_models.tables.prediction.target import Target
from relatrix_models.tables.prediction.trees import Trees

_HUBER_THRESHOLD = 0.7  # of the mean absolute error so far
_MIN_LOGIT = -15  # below the likeliest class's


class GrowingBooster:
    """It keeps its validation predictions after each step, for stacking once the best step is known."""

    def __init__(
        self,
        target: Target,
        train: BinnedDataset,
        validation: BinnedDataset,
        is_scored: Mask,
        parameters: Parameters,
        offsets: tuple[Doubles, Doubles] | None = None,
    ) -> None:
        """``is_scored`` marks the validation examples that count in the loss.

        With ``offsets`` for the training and the validation set, it learns a number less those. NaN leaves nothing.
        """
        self._target = target
        self._train_labels = train.labels
        self._scored_labels = validation.labels[is_scored]
        if offsets is not None:
            self._train_labels = np.nan_to_num(train.labels - offsets[0]).astype(np.float32)
            self._scored_labels = np.nan_to_num(validation.labels - offsets[1])[is_scored].astype(np.float32)
        self._is_scored = is_scored
        self._can_grow = train.can_be_split()
        self._booster = Booster.create(train, {**_objective(target), **parameters}, validation)
        self._rounds = 0
        self._steps: list[tuple[int, Doubles]] = []  # the rounds and the validation predictions

    def grow(self, rounds: int) -> float:
        """Take one step of so many rounds. It returns the summed validation loss: absolute error, or log loss."""
        for _ in range(rounds if self._can_grow else 0):
            if self._target.scale is None:
                self._booster.grow()
            else:
                self._grow_by_huber_loss()
        self._rounds += rounds

        predictions = self._booster.validation_predictions()
        if self._target.scale is not None:
            self._steps.append((self._rounds, predictions))
            return float(np.abs(predictions[self._is_scored, 0] - self._scored_labels).sum())
        if predictions.shape[1] == 1:
            predictions = np.column_stack([1 - predictions, predictions])
        log_probabilities = np.log(np.maximum(predictions, 1e-15))
        self._steps.append((self._rounds, log_probabilities))
        return -float(log_probabilities[self._is_scored, self._scored_labels.astype(np.int64)].sum())

    def finish(self, step: int) -> tuple[Trees, Doubles, Doubles]:
        """The trees up to that step, their base predictions for the validation set, and each column's gain."""
        rounds, scores = self._steps[step]
        trees = Trees.from_text(self._booster.to_text(rounds))
        return trees, to_base_predictions(self._target, scores), self._booster.gains(rounds)

    def _grow_by_huber_loss(self) -> None:
        """Huber's loss as reweighted least squares, with a threshold that follows the errors down.

        LightGBM's own has a fixed threshold, which is either too wide to be robust or too narrow to converge.
        """
        errors = self._booster.training_predictions()[:, 0].astype(np.float32) - self._train_labels
        sizes = np.abs(errors)
        threshold = max(_HUBER_THRESHOLD * float(sizes.sum()) / len(sizes), 1e-9)
        weights = threshold / np.maximum(sizes, threshold)
        self._booster.grow_by_gradients(errors * weights, weights)


def to_base_predictions(target: Target, scores: Doubles) -> Doubles:
    """From the trees' raw scores to a logit for every class. A number's scores stay as they are.

    The classes that the trees take as one share their probability by how common they are.
    """
    if target.scale is not None:
        return scores
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    logits = np.maximum(scores - scores.max(axis=1, keepdims=True), _MIN_LOGIT)
    outputs = target.output_of_class
    return np.asarray(logits[:, outputs] + np.log(target.prior / target.output_prior[outputs]))


def _objective(target: Target) -> Parameters:
    if target.scale is not None:
        return {"objective": "none"}
    if target.output_count == 2:
        return {"objective": "binary"}
    return {"objective": "multiclass", "num_class": target.output_count}
