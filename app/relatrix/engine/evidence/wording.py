"""Rules as text, such as ``has_father(X, Y) ⇐ has_mother(X, A) ∧ has_husband(A, Y)``."""

import json
from collections.abc import Sequence

BETWEEN = "ABCDEFG"


def constant(value: object) -> str:
    """Quoted, so that a name such as A is no variable."""
    return json.dumps(value, ensure_ascii=False)


def variable(link: int) -> str:
    """The end of a statement that the link starts from."""
    return "XY"[link & 1]


def chain(names: Sequence[str], path: Sequence[int], start: str, end: str) -> str:
    stops = [start, *BETWEEN[: len(path) - 1], end]
    return " ∧ ".join(
        f"{names[link >> 1]}({there}, {here})" if link & 1 else f"{names[link >> 1]}({here}, {there})"
        for here, link, there in zip(stops, path, stops[1:], strict=False)
    )
