"""Random compound questions that have an answer, in the shapes of BetaE (Ren and Leskovec, NeurIPS 2020)."""

from typing import Any

import numpy as np

from relatrix_models.data.direction import reverse_link
from relatrix_models.data.graph import Adjacency
from relatrix_models.links.compound.tree import Anchor, Conjunction, Disjunction, Negation, Node, Projection

# A shape is a part's class followed by the shapes within it.
Shape = tuple[Any, ...]

_1P: Shape = (Projection, (Anchor,))
_2P: Shape = (Projection, _1P)
_2I: Shape = (Conjunction, _1P, _1P)
_2U: Shape = (Disjunction, _1P, _1P)
_2IN: Shape = (Conjunction, _1P, (Negation, _1P))

# By the paper's names, in which p is a projection, i an intersection, u a union and n a negation.
SHAPES: dict[str, Shape] = {
    "1p": _1P,
    "2p": _2P,
    "3p": (Projection, _2P),
    "2i": _2I,
    "3i": (Conjunction, _1P, _1P, _1P),
    "pi": (Conjunction, _2P, _1P),
    "ip": (Projection, _2I),
    "2u": _2U,
    "up": (Projection, _2U),
    "2in": _2IN,
    "3in": (Conjunction, _1P, _1P, (Negation, _1P)),
    "inp": (Projection, _2IN),
    "pin": (Conjunction, _2P, (Negation, _1P)),
    "pni": (Conjunction, (Negation, _2P), _1P),
}


def draw_question(shape: Shape, answer: int, facts: Adjacency, rng: np.random.Generator) -> Node | None:
    """A question made by walking backwards from ``answer`` along random facts. None if the walk came to nothing.

    A negated part is drawn in the same way, so that it takes something away: ``answer`` itself, at least.
    """
    kind, *inner_shapes = shape
    if kind is Anchor:
        return Anchor(answer)
    if kind is Projection:
        return _draw_projection(inner_shapes[0], answer, facts, rng)

    parts = [part for inner in inner_shapes if (part := draw_question(inner, answer, facts, rng))]
    if len({_identify(part) for part in parts}) < len(inner_shapes):
        return None
    question: Node = Negation(*parts) if kind is Negation else kind(tuple(parts))
    return question


def _draw_projection(source_shape: Shape, answer: int, facts: Adjacency, rng: np.random.Generator) -> Node | None:
    """Each link of the answer is as likely as any other, so that the commonest relation is not in every question."""
    _, lists = facts.lists_of(np.array([answer]))
    if not len(lists):
        return None
    link_back = int(rng.choice(facts.links_of(lists)))
    source = draw_question(source_shape, int(rng.choice(facts.to(answer, link_back))), facts, rng)
    goes_there_and_back = isinstance(source, Projection) and source.link == link_back
    return None if source is None or goes_there_and_back else Projection(source, reverse_link(link_back))


def _identify(part: Node) -> object:
    """A value that is equal for two parts that ask the same, or of which one negates the other."""
    match part:
        case Anchor(name):
            return name
        case Projection(source, link):
            return _identify(source), link
        case Negation(inner):
            return _identify(inner)
    return part
