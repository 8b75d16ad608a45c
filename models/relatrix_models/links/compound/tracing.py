"""What one answer to a compound question rests on: its likeliest proof, which is a stored one wherever it has one."""

from collections.abc import Iterator
from typing import NamedTuple

from relatrix_models.data.direction import reverse_link
from relatrix_models.data.graph import Adjacency
from relatrix_models.links.compound.evaluator import AnswerSet
from relatrix_models.links.compound.tree import Conjunction, Disjunction, Negation, Projection, Select, Selection


class Step(NamedTuple):
    """A fact, in the direction in which it was followed."""

    start: int
    link: int
    end: int
    probability: float  # 1 if and only if it is stored


class Selected(NamedTuple):
    """That a name is in a selection or, if ``is_negated``, that it is not."""

    select: Select
    name: int
    is_negated: bool
    probability: float


def trace_answer(answers: AnswerSet, name: int, stored: Adjacency) -> Iterator[Step | Selected]:
    """In the order in which the question is written. A negated link rests on the absence of facts, so it gives none."""
    probability = answers.probabilities.item(name)
    match answers.node:
        case Selection(select):
            yield Selected(select, name, False, probability)
        case Negation(Selection(select)):
            yield Selected(select, name, True, probability)
        case Conjunction():
            for part in answers.inner:
                yield from trace_answer(part, name, stored)
        case Disjunction():
            likeliest = max(answers.inner, key=lambda part: (part.known.item(name), part.probabilities.item(name)))
            yield from trace_answer(likeliest, name, stored)
        case Projection(link=link, is_written_first=is_written_first):
            step = _find_last_step(answers, link, name, stored)
            earlier = trace_answer(answers.inner[0], step.start, stored)
            yield from (step, *earlier) if is_written_first else (*earlier, step)


def _find_last_step(answers: AnswerSet, link: int, name: int, stored: Adjacency) -> Step:
    """Of the likeliest route to a name that a projection reaches."""
    [sources] = answers.inner
    starts = stored.to(name, reverse_link(link))
    if answers.known[name]:
        starts = starts[sources.known[starts]]
    by_stored_step = sources.probabilities[starts]

    best = answers.best_predictions
    if best and not answers.known[name] and best.route_probabilities[name] > by_stored_step.max(initial=0):
        return Step(best.starts.item(name), link, name, best.step_probabilities.item(name))
    return Step(starts.item(by_stored_step.argmax()), link, name, 1.0)
