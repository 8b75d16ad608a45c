"""Whether two terms denote the same thing."""

from collections.abc import Callable

import numpy as np

from relatrix.engine import compound_questions
from relatrix.engine.numbering import ABSENT
from relatrix.engine.question_trees import build_tree, list_unlearned
from relatrix.engine.view import View
from relatrix.schemas.questions import Equality, Part, Term, TermPair
from relatrix_models.data import Floats, Ids


def equal(view: View, duplicates: Callable[[Ids], Equality], pair: TermPair) -> Equality:
    """Two bare names are one thing if they are ``duplicates``, which is judged of entities only."""
    if pair.left.path or pair.right.path:
        return _equality(view, *_compare_terms(view, pair))
    names = np.array([view.lookup.name(pair.left.subject), view.lookup.name(pair.right.subject)])
    if names[0] == names[1] or not view.snapshot.askable[0, names].all():
        return _equality(view, float(names[0] == names[1]), [])
    return duplicates(names)


def by_links(view: View, pair: Ids) -> Equality:
    """What the model makes of two entities' facts."""
    if view.loaded is None:
        return _equality(view, None, [])
    positions = view.loaded.numbering.entities.positions(pair)
    if ABSENT in positions:
        return _equality(view, None, pair[positions == ABSENT].tolist())
    return _equality(view, float(view.loaded.model.same_entity(positions[:1], positions[1:])[0]), [])


def _equality(view: View, chance: float | None, missing: list[int]) -> Equality:
    return Equality(equal=None if chance is None else chance >= 0.5, probability=chance, **view.stamp(missing))


def _compare_terms(view: View, pair: TermPair) -> tuple[float | None, list[int]]:
    """The probability that both denote the same set, or None if nothing can say, and the names that the model lacks."""
    left, left_unlearned = _find_members(view, pair.left)
    right, right_unlearned = _find_members(view, pair.right)
    unlearned = left_unlearned + right_unlearned
    if (view.loaded is None or unlearned) and not (left.any() and right.any()):
        return None, unlearned
    if view.loaded is None:
        return float(np.array_equal(left, right)), unlearned
    return view.loaded.model.terms.probability(left, right), unlearned


def _find_members(view: View, term: Term) -> tuple[Floats, list[int]]:
    """For each name, the probability that the term denotes it, and the term's names that the model lacks."""
    if term.path:
        tree = build_tree(view, Part(subject=term.subject, path=term.path))
        return compound_questions.evaluate(view, tree).probabilities, list_unlearned(view, tree)
    members = np.zeros(len(view.snapshot.names), dtype=np.float32)
    members[view.lookup.name(term.subject)] = 1
    return members, []
