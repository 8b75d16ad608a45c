"""From the names in a request to ids, with near names for those that the graph lacks."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz import fuzz, process

from relatrix.engine import work
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Refusal
from relatrix.schemas.facts import Statement
from relatrix.values.folding import fold
from relatrix_models.data import Ids

_SUGGESTIONS = 5
_LEAST_SIMILARITY = 55
# Names compared for one request's suggestions. A batch of typing errors must not scan a large graph a thousand times.
_COMPARISONS = 2_000_000
_CHARACTERS_A_COMPARISON = 100  # longer names count as several
_COMPARED_AT_ONCE = 500  # a search holds the interpreter, and long names take up to a millisecond each


class Lookup:
    """One request's."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._compared = 0

    def name(self, name: str, *, relation: bool | None = None) -> int:
        """The id of an entity, of a relation, or with None of either."""
        number = self._snapshot.ids.get(name)
        if number is None or not self._is(number, relation):
            raise self.unknown(name, relation=relation)
        return number

    def relation(self, name: str) -> int:
        return self.name(name, relation=True)

    def anchor(self, name: str, link: int) -> int:
        """The id of a name in the slot that the link starts from."""
        return self.name(name, relation=self._snapshot.kinds.slots.item(link))

    def statement(self, statement: Statement) -> tuple[int, int, int]:
        relation = self.relation(statement.relation)
        return self.anchor(statement.subject, 2 * relation), relation, self.anchor(statement.object, 2 * relation + 1)

    def of_type(self, name: str) -> Ids:
        """The entities of a type, which some must have."""
        entities = self._snapshot.entities
        if not len(ids := entities.of_type(name)):
            near = _nearest(fold(name), [fold(one) for one in entities.type_names])[:_SUGGESTIONS]
            suggestions = [entities.type_names[place] for place in near]
            advice = f"Did you mean {suggestions[0]!r}?" if near else "Check its spelling, or give entities that type."
            raise Refusal(404, "unknown_name", f"No entity has the type {name!r}. {advice}", suggestions=suggestions)
        return ids

    def path(self, steps: Sequence[str]) -> list[int]:
        """The links of a path, in which ``^r`` is r backwards unless it is itself a relation's name."""
        links = []
        for step in steps:
            number = self._snapshot.ids.get(step)
            if step.startswith("^") and step != "^" and (number is None or not self._is(number, True)):
                links.append(2 * self.relation(step[1:]) + 1)
            else:
                links.append(2 * self.relation(step))
        return links

    def unknown(self, name: str, *, relation: bool | None = None) -> Refusal:
        near = self._near(name, relation)
        wanted = {None: "name", False: "entity", True: "relation"}[relation]
        detail = f"The graph has no {wanted} {name!r}"
        if (number := self._snapshot.ids.get(name)) is not None and self._is(number, None):
            detail += f", only {'an entity' if relation else 'a relation'} of that name"
        labels = {one: label for one in near if (label := self._snapshot.label_of(one))}
        if near:
            detail += f". Did you mean {near[0]!r}" + (f", labelled {labels[near[0]]!r}?" if near[0] in labels else "?")
        else:
            detail += ". Check its spelling and letter case, or store a fact."
        if near and "+" in near[0] and "+" not in name:
            detail += " In a URL, write + as %2B."
        refusal = Refusal(404, "unknown_name", detail, suggestions=near)
        refusal.problem.name, refusal.problem.labels = name, labels or None
        return refusal

    def _is(self, number: int, relation: bool | None) -> bool:
        askable = self._snapshot.askable
        return bool(askable[:, number].any()) if relation is None else askable.item(int(relation), number)

    def _near(self, name: str, relation: bool | None) -> list[str]:
        snapshot = self._snapshot
        # A URL turns an unescaped plus sign into a space, which may then be trimmed away.
        guesses = (f"+{name}", name.replace(" ", "+"), f"{name}+", f"{name}++")
        near = [guess for guess in guesses if guess in snapshot.ids and self._is(snapshot.ids[guess], relation)]
        if self._compared < _COMPARISONS:
            askable = np.asarray(snapshot.askable.any(axis=0)) if relation is None else snapshot.askable[int(relation)]
            kept = snapshot.aliases.kept(np.arange(len(snapshot.names)))
            pool = [(kept.item(one), fold(snapshot.names[one])) for one in np.flatnonzero(askable[kept]).tolist()]
            pool += () if relation else snapshot.entities.folded_labels()
            characters = len(name) * len(pool) + sum(len(text) for _, text in pool)
            self._compared += max(len(pool), len(snapshot.names), characters // _CHARACTERS_A_COMPARISON)
            near += [snapshot.names[pool[place][0]] for place in _nearest(fold(name), [text for _, text in pool])]
        return list(dict.fromkeys(near))[:_SUGGESTIONS]


def _nearest(text: str, pool: list[str]) -> list[int]:
    """Positions in the pool, the most alike first."""
    found: list[tuple[str, float, int]] = []
    for first in range(0, len(pool), _COMPARED_AT_ONCE):
        work.current.get().check()
        part = pool[first : first + _COMPARED_AT_ONCE]
        matches = process.extract(text, part, scorer=fuzz.WRatio, limit=64, score_cutoff=_LEAST_SIMILARITY)
        found += [(match, score, first + place) for match, score, place in matches]
        found = sorted(found, key=lambda match: -match[1])[:64]
    # WRatio finds a short name inside a long IRI, but rates every part of a name alike; whole likeness leads.
    found.sort(key=lambda match: (-match[1] - fuzz.ratio(text, match[0]), match[0]))
    return [place for _, _, place in found]
