"""Generated graphs whose best possible MRR is known, since the chance of every fact is.

Each entity has a type and belongs to a community. A relation joins two types, and takes each community to another by a
shift of its own. Within a community, subjects and objects are drawn by two unrelated power laws. One fact in twenty
has an object from any community. Names are codes in no order, and the service is told nothing but the facts.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from relatrix_models.data.graph import Adjacency, Floats, Ids, Triples, distinct
from relatrix_models.data.ranks import metrics, ranks

TYPE_SHARES = np.array([0.5, 0.3, 0.15, 0.05])
RELATIONS, FACTS_AN_ENTITY, NOISE, TESTED = 50, 10, 0.05, 1000
SUBJECT_POWER, OBJECT_POWER = 0.5, 1.0
_LINES_AT_ONCE = 500_000


@dataclass(frozen=True, eq=False)
class Planted:
    size: int  # facts to learn from
    communities: int = 100
    seed: int = 0

    @cached_property
    def _sizes(self) -> Ids:
        """Of one community, in each type."""
        return np.maximum(np.rint(TYPE_SHARES * self.size / FACTS_AN_ENTITY / self.communities), 1).astype(np.int64)

    @property
    def entities(self) -> int:
        return int(self._sizes.sum() * self.communities)

    @cached_property
    def _relations(self) -> tuple[Ids, Ids]:
        """The two types of each, and its shift."""
        rng = np.random.default_rng([self.seed, 0])
        return rng.choice(len(TYPE_SHARES), (RELATIONS, 2), p=TYPE_SHARES), rng.integers(
            self.communities, size=RELATIONS
        )

    @cached_property
    def _chances(self) -> list[tuple[Floats, Floats]]:
        """For each type, the chance of each member of a community as a subject, and as an object."""
        rng, places = np.random.default_rng([self.seed, 1]), [np.arange(1.0, size + 1) for size in self._sizes]
        weights = [(rng.permutation(some) ** -SUBJECT_POWER, some**-OBJECT_POWER) for some in places]
        return [(subject / subject.sum(), end / end.sum()) for subject, end in weights]

    def _members(self, kind: int) -> slice:
        first = self.communities * self._sizes[:kind].sum()
        return slice(first, first + self.communities * self._sizes[kind])

    @cached_property
    def splits(self) -> tuple[Triples, Triples]:
        """To learn from, and to test on."""
        rng, keys = np.random.default_rng([self.seed, 2]), np.empty(0, dtype=np.int64)
        while (lacking := self.size + TESTED - len(keys)) > 0:
            keys = distinct(
                np.concatenate([keys, *(self._draw(one, lacking // 40 + 1, rng) for one in range(RELATIONS))])
            )
        keys = rng.permutation(keys)[: self.size + TESTED]
        facts = np.column_stack(np.unravel_index(keys, (self.entities, RELATIONS, self.entities)))
        return facts[TESTED:], facts[:TESTED]

    def _draw(self, relation: int, count: int, rng: np.random.Generator) -> Ids:
        kinds, shift = (part[relation] for part in self._relations)
        starts, anywhere = rng.integers(self.communities, size=(2, count))
        ends = np.where(rng.random(count) < NOISE, anywhere, (starts + shift) % self.communities)
        subjects, objects = (
            self._members(kind).start
            + communities * self._sizes[kind]
            + rng.choice(self._sizes[kind], count, p=self._chances[kind][side])
            for side, (kind, communities) in enumerate(zip(kinds, (starts, ends), strict=True))
        )
        return (subjects * RELATIONS + relation) * self.entities + objects

    def true_scores(self, anchors: Ids, links: Ids) -> Floats:
        """In proportion to the chance with which each answer is drawn."""
        scores = np.zeros((len(links), self.entities), dtype=np.float32)
        for row, anchor, link in zip(scores, anchors.tolist(), links.tolist(), strict=True):
            (kinds, shift), backwards = (part[link >> 1] for part in self._relations), link & 1
            own, other = kinds[backwards], kinds[1 - backwards]
            community = (anchor - self._members(own).start) // self._sizes[own] + (-shift if backwards else shift)
            shares = np.full(self.communities, NOISE / self.communities)
            shares[community % self.communities] += 1 - NOISE
            row[self._members(other)] = np.outer(shares, self._chances[other][1 - backwards]).ravel()
        return scores

    def best_mrr(self) -> float:
        """Filtered, both ways, on the test facts."""
        return metrics(ranks(self.true_scores, self.splits[1], Adjacency(np.concatenate(self.splits))))["mrr"]

    def named(self, facts: Triples) -> list[tuple[str, str, str]]:
        codes = self._codes[facts[:, ::2]].tolist()
        return [(f"Q{a}", f"P{r}", f"Q{b}") for (a, b), r in zip(codes, facts[:, 1].tolist(), strict=True)]

    @cached_property
    def _codes(self) -> Ids:
        return np.random.default_rng([self.seed, 3]).permutation(self.entities)

    def write(self, path: Path) -> None:
        with path.open("w", encoding="utf-8") as file:
            for first in range(0, self.size, _LINES_AT_ONCE):
                file.writelines("\t".join(fact) + "\n" for fact in self.named(self.splits[0][first:][:_LINES_AT_ONCE]))
