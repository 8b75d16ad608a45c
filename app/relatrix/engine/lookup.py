"""From the names in a request to the store's ids. A name that the graph lacks is refused, with similar ones."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz import fuzz, process

from relatrix.engine import work
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Refusal
from relatrix.schemas.facts import Statement
from relatrix.values.folding import fold
from relatrix_models.data import Ids, backward_link, forward_link

_SUGGESTIONS = 5
_LEAST_SIMILARITY = 55  # of 100
_SHORTLIST = 64  # the best matches by one measure, which are then ordered by two
# Names compared for one request's suggestions. A batch of typing errors must not scan a large graph a thousand times.
_MOST_COMPARISONS = 2_000_000
_CHARACTERS_PER_COMPARISON = 100  # longer names count as several
_COMPARED_AT_ONCE = 500  # a search holds the interpreter, and long names take up to a millisecond each


class Lookup:
    """Looks up one request's names. Each method raises the ``Refusal`` ``unknown_name`` for one that it cannot find."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._comparisons = 0

    def name(self, name: str, *, relation: bool | None = None) -> int:
        """The id of a relation if ``relation`` is true, of an entity if it is false, and of either if it is None."""
        number = self._snapshot.ids.get(name)
        if number is None or not self._has_kind(number, relation):
            raise self.unknown(name, relation=relation)
        return number

    def relation(self, name: str) -> int:
        return self.name(name, relation=True)

    def anchor(self, name: str, link: int) -> int:
        """The id of a name in the slot that the link starts from."""
        return self.name(name, relation=self._snapshot.kinds.slots.item(link))

    def statement(self, statement: Statement) -> tuple[int, int, int]:
        """The ids of its subject, relation and object."""
        relation = self.relation(statement.relation)
        subject = self.anchor(statement.subject, forward_link(relation))
        target = self.anchor(statement.object, backward_link(relation))
        return subject, relation, target

    def of_type(self, name: str) -> Ids:
        """The entities of a type, which some must have."""
        entities = self._snapshot.entities
        ids = entities.of_type(name)
        if len(ids):
            return ids
        suggestions = suggest(name, entities.type_names)
        advice = "Check its spelling, or give entities that type."
        if suggestions:
            advice = f"Did you mean {suggestions[0]!r}?"
        raise Refusal(404, "unknown_name", f"No entity has the type {name!r}. {advice}", suggestions=suggestions)

    def path(self, steps: Sequence[str]) -> list[int]:
        """The links of a path, in which ``^r`` is r backwards unless it is itself a relation's name."""
        links = []
        for step in steps:
            if step.startswith("^") and step != "^" and not self._exists(step, relation=True):
                links.append(backward_link(self.relation(step[1:])))
            else:
                links.append(forward_link(self.relation(step)))
        return links

    def unknown(self, name: str, *, relation: bool | None = None) -> Refusal:
        """The refusal to raise for a name that the graph lacks, or has only as the other kind."""
        suggestions = self._suggest_names(name, relation)
        labels = {other: label for other in suggestions if (label := self._snapshot.label_of(other))}

        wanted = {None: "name", False: "entity", True: "relation"}[relation]
        detail = f"The graph has no {wanted} {name!r}"
        if self._exists(name, relation=None):
            detail += f", only {'an entity' if relation else 'a relation'} of that name"
        if suggestions:
            best = suggestions[0]
            detail += f". Did you mean {best!r}"
            detail += f", labelled {labels[best]!r}?" if best in labels else "?"
            if "+" in best and "+" not in name:
                detail += " In a URL, write + as %2B."
        else:
            detail += ". Check its spelling and letter case, or store a fact."

        refusal = Refusal(404, "unknown_name", detail, suggestions=suggestions)
        refusal.problem.name = name
        refusal.problem.labels = labels or None
        return refusal

    def _exists(self, name: str, relation: bool | None) -> bool:
        number = self._snapshot.ids.get(name)
        return number is not None and self._has_kind(number, relation)

    def _has_kind(self, number: int, relation: bool | None) -> bool:
        askable = self._snapshot.askable
        if relation is None:
            return bool(askable[:, number].any())
        return askable.item(int(relation), number)

    def _suggest_names(self, name: str, relation: bool | None) -> list[str]:
        """The names of that kind which are spelled or labelled most like this one, the best first."""
        # A URL turns an unescaped plus sign into a space, which may then be trimmed away.
        with_plus = (f"+{name}", name.replace(" ", "+"), f"{name}+", f"{name}++")
        suggestions = [guess for guess in with_plus if self._exists(guess, relation)]
        if self._comparisons < _MOST_COMPARISONS:
            names = self._snapshot.names
            spellings = self._list_spellings(relation)
            texts = [text for _, text in spellings]
            characters = len(name) * len(texts) + sum(map(len, texts))
            self._comparisons += max(len(texts), len(names), characters // _CHARACTERS_PER_COMPARISON)
            suggestions += [names[spellings[place][0]] for place in _find_nearest(fold(name), texts)]
        return list(dict.fromkeys(suggestions))[:_SUGGESTIONS]

    def _list_spellings(self, relation: bool | None) -> list[tuple[int, str]]:
        """Every name, alias and label of that kind, without case or accents, after the id that it stands for."""
        snapshot = self._snapshot
        askable = np.asarray(snapshot.askable.any(axis=0)) if relation is None else snapshot.askable[int(relation)]
        kept = snapshot.aliases.kept(np.arange(len(snapshot.names)))
        numbers = np.flatnonzero(askable[kept]).tolist()
        spellings = [(kept.item(number), fold(snapshot.names[number])) for number in numbers]
        if not relation:
            spellings += snapshot.entities.folded_labels()
        return spellings


def suggest(name: str, choices: Sequence[str]) -> list[str]:
    """The few choices that are spelled most like a name, the best first."""
    places = _find_nearest(fold(name), [fold(choice) for choice in choices])
    return [choices[place] for place in places[:_SUGGESTIONS]]


def _find_nearest(text: str, pool: list[str]) -> list[int]:
    """The positions in the pool of the texts that are like this one, the most alike first."""
    found: list[tuple[str, float, int]] = []  # a match, its similarity and its position
    for first in range(0, len(pool), _COMPARED_AT_ONCE):
        work.current.get().check()
        part = pool[first : first + _COMPARED_AT_ONCE]
        matches = process.extract(text, part, scorer=fuzz.WRatio, limit=_SHORTLIST, score_cutoff=_LEAST_SIMILARITY)
        found += [(match, similarity, first + place) for match, similarity, place in matches]
        found = sorted(found, key=lambda match: -match[1])[:_SHORTLIST]
    # WRatio finds a short name inside a long IRI, but rates every part of a name alike. So add the whole likeness.
    found.sort(key=lambda match: (-match[1] - fuzz.ratio(text, match[0]), match[0]))
    return [place for _, _, place in found]
