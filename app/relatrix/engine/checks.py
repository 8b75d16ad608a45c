"""Whether statements hold."""

from collections.abc import Sequence

import numpy as np

from relatrix.engine.numbering import ABSENT
from relatrix.engine.view import View
from relatrix.schemas.common import Failure, Refusal
from relatrix.schemas.facts import Statement
from relatrix.schemas.questions import Verdict


def check(view: View, statements: Sequence[Statement], prior: float) -> list[Verdict | Failure]:
    results: dict[int, Verdict | Failure] = {}
    waiting: dict[int, tuple[int, int, int]] = {}
    for place, statement in enumerate(statements):
        try:
            fact = subject, relation, target = view.lookup.statement(statement)
        except Refusal as refusal:
            results[place] = Failure(error=refusal.problem)
            continue
        link = 2 * relation
        in_model = view.model_anchor(subject, link), view.model_link(link) >> 1, view.model_anchor(target, link + 1)
        if (truth := view.snapshot.truth(*fact)) is not None:
            results[place] = Verdict(holds=truth, probability=float(truth), known=True, **view.stamp())
        elif ABSENT in in_model:
            missing = [number for number, position in zip(fact, in_model, strict=True) if position == ABSENT]
            results[place] = Verdict(holds=None, probability=None, known=False, **view.stamp(missing))
        else:
            waiting[place] = in_model
    if waiting and view.loaded:
        chances = view.loaded.model.check(np.array(list(waiting.values())), prior)
        for place, chance in zip(waiting, chances.tolist(), strict=True):
            results[place] = Verdict(holds=chance >= 0.5, probability=chance, known=False, **view.stamp())
    return [results[place] for place in range(len(statements))]
