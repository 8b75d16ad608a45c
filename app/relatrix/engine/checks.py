"""Whether statements hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from relatrix.engine.numbering import ABSENT
from relatrix.engine.reliability import warn_of_prediction
from relatrix.engine.view import View
from relatrix.schemas.common import Failure, Refusal
from relatrix.schemas.facts import Statement
from relatrix.schemas.questions import Verdict
from relatrix_models.data import backward_link, forward_link, relation_of


def check(view: View, statements: Sequence[Statement], prior: float) -> list[Verdict | Failure]:
    """A verdict for each statement: the stored one, or else the model's. An unknown name fails only its statement.

    ``prior`` is the share of true statements among those that the caller submits.
    """
    results: dict[int, Verdict | Failure] = {}
    to_predict: dict[int, tuple[int, int, int]] = {}  # in the model's numbers
    stamps: dict[int, dict[str, Any]] = {}
    for place, statement in enumerate(statements):
        try:
            fact = view.lookup.statement(statement)
        except Refusal as refusal:
            results[place] = Failure(error=refusal.problem)
            continue
        truth = view.snapshot.truth(*fact)
        in_model = _to_model(view, *fact)
        if truth is not None:
            results[place] = Verdict(holds=truth, probability=float(truth), known=True, **view.stamp())
        elif ABSENT in in_model:
            missing = [number for number, position in zip(fact, in_model, strict=True) if position == ABSENT]
            results[place] = Verdict(holds=None, probability=None, known=False, **view.stamp(missing))
        else:
            to_predict[place] = in_model
            stamps[place] = view.stamp() | {"warnings": warn_of_prediction(view, fact[::2])}

    if to_predict and view.loaded:
        probabilities = view.loaded.model.check(np.array(list(to_predict.values())), prior)
        for place, probability in zip(to_predict, probabilities.tolist(), strict=True):
            results[place] = Verdict(holds=probability >= 0.5, probability=probability, known=False, **stamps[place])
    return [results[place] for place in range(len(statements))]


def _to_model(view: View, subject: int, relation: int, target: int) -> tuple[int, int, int]:
    """A statement in the model's numbers, with ABSENT for each name that it lacks."""
    model_link = view.model_link(forward_link(relation))
    return (
        view.model_anchor(subject, forward_link(relation)),
        ABSENT if model_link == ABSENT else relation_of(model_link),
        view.model_anchor(target, backward_link(relation)),
    )
