"""Rules as text, such as ``has_father(X, Y) ⇐ has_mother(X, A) ∧ has_husband(A, Y)``.

X is the subject of the statement that a rule concludes, and Y is its object.
"""

import json
from collections.abc import Sequence

from relatrix_models.data import direction_of, relation_of

_INNER_VARIABLES = "ABCDEFG"


def constant(value: object) -> str:
    """A name or a value, quoted, so that a name such as A is no variable."""
    return json.dumps(value, ensure_ascii=False)


def variable(link: int) -> str:
    """The variable for the end of a statement that the link starts from."""
    return "Y" if direction_of(link) else "X"


def chain(names: Sequence[str], path: Sequence[int], start: str, end: str) -> str:
    """A path of links as a conjunction, from the variable or constant ``start`` to ``end``. ``names`` is by id."""
    stops = [start, *_INNER_VARIABLES[: len(path) - 1], end]
    atoms = []
    for here, link, there in zip(stops, path, stops[1:], strict=False):
        subject, target = (there, here) if direction_of(link) else (here, there)
        atoms.append(f"{names[relation_of(link)]}({subject}, {target})")
    return " ∧ ".join(atoms)
