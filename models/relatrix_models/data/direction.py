"""A *link* is a relation with a direction. Link ``2r`` asks for the objects of relation r, and ``2r + 1`` for subjects.

Each function takes one id or an array of them.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

IdOrIds = TypeVar("IdOrIds", int, NDArray[np.int64])

NO_LINK = -1


def forward_link(relation: IdOrIds) -> IdOrIds:
    """The link from a relation's subjects to its objects."""
    return 2 * relation


def backward_link(relation: IdOrIds) -> IdOrIds:
    """The link from a relation's objects to its subjects."""
    return 2 * relation + 1


def reverse_link(link: IdOrIds) -> IdOrIds:
    """The same relation, followed the other way."""
    return link ^ 1


def relation_of(link: IdOrIds) -> IdOrIds:
    """The relation that a link follows, in either direction."""
    return link >> 1


def direction_of(link: IdOrIds) -> IdOrIds:
    """0 for a forward link, and 1 for a backward one."""
    return link & 1


def both_links(relations: NDArray[np.int64]) -> NDArray[np.int64]:
    """(relations, 2): each one's forward link, and its backward link."""
    return np.stack([forward_link(relations), backward_link(relations)], axis=-1)
