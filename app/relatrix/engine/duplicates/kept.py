"""What is kept of a search, for `/equal` and for the pairs to decide next. Ids here are the store's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from relatrix.engine import model_file
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.duplicates import DuplicatePair
from relatrix_models.data import Doubles, Ids, Mask
from relatrix_models.matching import UNDECIDED, Decisions, pair_keys

MANY_MATCHES = "many_matches"  # in a kept question: the side, if any, whose record may have several matches


@dataclass(frozen=True, eq=False)
class Kept:
    ids: Ids  # those searched, ascending
    sources: Ids  # of each: 1 or 2 between two sources, else 0
    by_links: Mask  # of each: whether a model may judge its other pairs
    clusters: Ids  # of each, at even odds
    cluster_chances: Doubles
    keys: Ids  # ascending
    chances: Doubles
    groups: Ids  # of each, by the decisions that the search obeyed
    apart: Ids  # the keys of groups that were decided to differ

    def places(self, pair: Ids) -> Ids | None:
        """Where the two are in ``ids``, or None if the search had nothing to say of them."""
        places = self.ids.searchsorted(pair).clip(max=len(self.ids) - 1)
        if not len(self.ids) or (self.ids[places] != pair).any():
            return None
        one, other = self.sources[places]
        return None if one and one == other else places

    def chance(self, pair: Ids, places: Ids) -> float | None:
        """None if the two were neither compared nor clustered together."""
        key = pair_keys(pair[:1], pair[1:])[0]
        if key in self.keys[(at := self.keys.searchsorted(key)) : at + 1]:
            return float(self.chances[at])
        one, other = self.clusters[places]
        return float(self.cluster_chances[one]) if one == other else None

    def was_decided(self, places: Ids) -> bool:
        one, other = self.groups[places, None]
        return bool(one == other or pair_keys(one, other) in self.apart)

    @property
    def size(self) -> int:
        return sum(np.asarray(part).nbytes for part in vars(self).values())

    def to_bytes(self) -> bytes:
        return bytes(model_file.encode(vars(self), {}))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Kept":
        return cls(**model_file.decode(data)[0])


def still_open(
    snapshot: Snapshot, decisions: Decisions, questions: list[dict[str, Any]], one_each: bool
) -> Iterator[DuplicatePair]:
    """Those of a search's questions that nothing has settled since, under today's names."""
    ends = np.array([snapshot.ids[one[side]] for one in questions for side in ("left", "right")], dtype=np.int64)
    left, right = ends[::2], ends[1::2]
    is_open = snapshot.kinds.is_entity[left] & snapshot.kinds.is_entity[right]
    if one_each and questions:  # a record that has its match needs no other
        is_unmatched = (np.bincount(decisions.groups) == 1)[decisions.groups]
        for side, records in (("left", left), ("right", right)):
            if side != questions[0].get(MANY_MATCHES):
                is_open &= is_unmatched[records]
    keys = pair_keys(left, right)
    first = np.sort(np.unique(keys, return_index=True)[1])  # merges can make two pairs one
    for place in first[(is_open & (decisions.verdicts(keys) == UNDECIDED))[first]]:
        names = {"left": snapshot.names[left[place]], "right": snapshot.names[right[place]]}
        labels = {f"{side}_label": snapshot.label_of(name) for side, name in names.items()}
        yield DuplicatePair.model_validate(questions[place] | names | labels)
