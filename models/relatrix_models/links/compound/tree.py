"""A compound question as a tree, each node of which stands for a set of names.

Names and links are numbers here. The caller chooses the numbering.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Floats, Mask


@dataclass(frozen=True, eq=False)
class FuzzySet:
    """Both arrays are by name."""

    known: Mask  # the members by what is stored, if all that is not stored were false
    probabilities: Floats  # of being a member

    @staticmethod
    def of_members(members: Mask) -> "FuzzySet":
        """A set about which there is no doubt."""
        return FuzzySet(members, members.astype(np.float32))


# Gives a set that does not come from links. It is told each name's *relevance*, which is its probability by the
# earlier nodes of the conjunction around it, and may save its work on names that have none.
Select = Callable[[Floats], FuzzySet]


@dataclass(frozen=True, eq=False)
class Anchor:
    """One name."""

    name: int


@dataclass(frozen=True, eq=False)
class Selection:
    """A set that the caller works out, such as the entities that meet a condition."""

    select: Select


@dataclass(frozen=True, eq=False)
class Projection:
    """Whatever the link leads to from any member of ``source``."""

    source: "Node"
    link: int
    is_written_first: bool = False  # the question has it before its source, which only orders the facts of a proof


@dataclass(frozen=True, eq=False)
class Conjunction:
    nodes: tuple["Node", ...]


@dataclass(frozen=True, eq=False)
class Disjunction:
    nodes: tuple["Node", ...]


@dataclass(frozen=True, eq=False)
class Negation:
    """Every name but the node's. It belongs in a conjunction, whose other nodes say what to take those from."""

    node: "Node"


Node = Anchor | Selection | Projection | Conjunction | Disjunction | Negation


def walk_tree(tree: Node) -> Iterator[Node]:
    """Its root, and every node below that."""
    yield tree
    match tree:
        case Projection(inner) | Negation(inner):
            yield from walk_tree(inner)
        case Conjunction(nodes) | Disjunction(nodes):
            for inner in nodes:
                yield from walk_tree(inner)
