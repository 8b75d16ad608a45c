"""How typos are made in this table: which edits, how many in a cell, and how often in each column."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from rapidfuzz.distance import Levenshtein

# An edit is its kind, and the character that it writes, if any.
Edit = tuple[str, str]

_KIND_SHARES = {"replace": 0.35, "insert": 0.25, "delete": 0.3, "transpose": 0.1}
_ALPHABET = 30  # characters that a slip may write
_PRIOR_EDITS = 20  # the table must show about this many edits before its own habits count as much as the prior
_PRIOR_FURTHER_EDIT = 0.1


def list_edits(right: str, typed: str) -> tuple[Edit, ...]:
    """The fewest edits that turn the right text into the typed one."""
    if len(right) == len(typed):
        places = [place for place in range(len(right)) if right[place] != typed[place]]
        if len(places) == 2 and right[places[0] : places[1] + 1] == typed[places[0] : places[0] + 2][::-1]:
            return (("transpose", ""),)
    edits = Levenshtein.editops(right, typed)
    return tuple((edit.tag, "" if edit.tag == "delete" else typed[edit.dest_pos]) for edit in edits)


def _prior_share(edit: Edit) -> float:
    kind, character = edit
    return _KIND_SHARES[kind] / (_ALPHABET if character else 1)


@dataclass(frozen=True)
class ErrorModel:
    """A noisy channel. With no typos to learn from, every character is as likely a slip as any other."""

    edit_counts: dict[Edit, float] = field(default_factory=dict)
    edit_total: float = 0.0
    further_edit: float = _PRIOR_FURTHER_EDIT  # the chance that a typo has one more edit

    @classmethod
    def fit(cls, typos: Iterable[tuple[tuple[Edit, ...], float]]) -> "ErrorModel":
        """From the edits of each distinct typo, with the chance that it is one."""
        counts: dict[Edit, float] = {}
        typo_total = 0.0
        edit_total = 0.0
        for edits, weight in typos:
            typo_total += weight
            edit_total += weight * len(edits)
            for edit in set(edits):
                counts[edit] = counts.get(edit, 0.0) + weight
        further = (edit_total - typo_total + _PRIOR_EDITS * _PRIOR_FURTHER_EDIT) / (edit_total + _PRIOR_EDITS)
        return cls(counts, sum(counts.values()), further)

    def lift(self, edits: tuple[Edit, ...]) -> float:
        """How many times likelier these edits are in this table's typos than in any table's."""
        unseen = _PRIOR_EDITS / (self.edit_total + _PRIOR_EDITS)
        return self.further_edit ** (len(edits) - 1) * math.prod([self._lifts.get(edit, unseen) for edit in edits])

    @cached_property
    def _lifts(self) -> dict[Edit, float]:
        """A typo is no evidence for itself, so each count is one less."""
        return {
            edit: (max(count - 1, 0) / _prior_share(edit) + _PRIOR_EDITS) / (self.edit_total + _PRIOR_EDITS)
            for edit, count in self.edit_counts.items()
        }


def chance_of_edits(edits: tuple[Edit, ...], length: int) -> float:
    """That so many random edits of a text of this length are just these, in their places."""
    places = math.comb(max(length, len(edits)), len(edits))
    return math.prod(map(_prior_share, edits)) / places
