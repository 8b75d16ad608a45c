"""Entities as records: which can be compared with which, and by what values."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from relatrix.engine.snapshot import Snapshot
from relatrix.values.folding import fold
from relatrix_models.data.graph import Ids, Mask, as_questions, pack, unpack
from relatrix_models.matching.clusters import components
from relatrix_models.matching.duplicate_pairs import Table
from relatrix_models.matching.records.fields import MISSING, Values

LABEL, NAME = "label", "name"
_MOST_LINKS, _MOST_NEIGHBOURS = 16, 40
_WORD = re.compile(r"(?<![^\s_])[^\W\d_]{2,}(?![^\s_,.])")
_PREFIX = re.compile(r"^\S*[/#:](?=\S)")
_SINGLE, _DISTINCT = 1.2, 0.4  # values for each subject, and the share of them that differ


@dataclass(frozen=True, eq=False)
class Source:
    """Where a field's values are: in a link, an attribute, or else in the label or name."""

    title: str
    link: int | None = None
    is_attribute: bool = False


@dataclass(frozen=True, eq=False)
class SourcedTable(Table):
    sources: list[Source] = field(default_factory=list)


def readable(name: str, several_words: bool = False) -> str | None:
    """What a name says, unless it is only a key such as `Q42`, `Track/7` or `ALFKI`."""
    text = _PREFIX.sub("", name)
    is_word = len(text) > 3 and not text.isupper() and not any(map(str.isdigit, text))
    return text.replace("_", " ") if len(_WORD.findall(text)) > 1 or (is_word and not several_words) else None


class Records:
    """The entities of ``scope``, numbered in that order."""

    def __init__(self, snapshot: Snapshot, scope: Ids) -> None:
        self._snapshot, self.ids = snapshot, scope
        self._places = np.full(len(snapshot.names), -1)
        self._places[scope] = np.arange(len(scope))
        facts = snapshot.facts[~snapshot.kinds.slots[snapshot.facts[:, 1]].any(axis=1)]
        anchors, links, answers = as_questions(facts)
        self._edges = np.column_stack([self._places[anchors], links, answers])[self._places[anchors] >= 0]
        self._texts: dict[int, str] = {}
        self._labels = [snapshot.entities.label(number) for number in scope.tolist()]
        self._names = [
            readable(snapshot.names[number], label is not None)
            for number, label in zip(scope.tolist(), self._labels, strict=True)
        ]
        self._named: Mask = np.array([any(both) for both in zip(self._labels, self._names, strict=True)], dtype=bool)
        self._described = np.zeros(len(scope), dtype=bool)
        for column in snapshot.entities.columns.values():
            self._described[self._within(column.ids)] = True
        self._are_values = np.zeros(len(scope), dtype=bool)
        self._find_values()

    @cached_property
    def by_links(self) -> Mask:
        """Those of which nothing is known but what they are called, and facts."""
        return np.asarray(~self._described & ~self._are_values & (self._snapshot.kinds.mentions[self.ids] > 0))

    def _within(self, ids: Ids) -> Ids:
        return np.asarray(self._places[ids][self._places[ids] >= 0])

    def _find_values(self) -> None:
        """Records that are stored as facts, such as (p1, title, Some words), have objects that are no things."""
        snapshot = self._snapshot
        is_key = ~self._described & ~self._named
        edges = self._edges[is_key[self._edges[:, 0]] & (self._edges[:, 1] % 2 == 0)]
        is_leaf = np.ones(len(snapshot.names), dtype=bool)
        is_leaf[snapshot.facts[:, 0]] = is_leaf[snapshot.entities.ids] = False
        edges, subjects, values = edges[np.argsort(edges[:, 1], kind="stable")], [], []
        for some in np.split(edges, np.flatnonzero(np.diff(edges[:, 1])) + 1) if len(edges) else []:
            ends = np.unique(some[:, 2])
            if len(some) <= _SINGLE * len(np.unique(some[:, 0])) and is_leaf[ends].mean() > 0.9:
                values.append(some)
                wordy = sum(readable(snapshot.names[end], several_words=True) is not None for end in ends.tolist())
                subjects += [some[:, 0]] * (wordy > max(_DISTINCT * len(some), 1))
        if subjects:
            self._described[np.concatenate(subjects)] = True
            edges = np.concatenate(values)
            self._are_values[self._within(edges[self._described[edges[:, 0]] & is_leaf[edges[:, 2]], 2])] = True

    def tables(self, as_one: bool) -> list[SourcedTable]:
        records = np.flatnonzero((self._described | self._named) & ~self._are_values)
        families = np.zeros(len(records), dtype=np.int64) if as_one else self._families(records)
        tables = []
        for family in np.flatnonzero(np.bincount(families) > 1):
            members = records[families == family]
            if columns := list(self._columns(members)):
                tables.append(SourcedTable(members, [values for _, values in columns], [one for one, _ in columns]))
        return tables

    def _families(self, records: Ids) -> Ids:
        """Types are compared with each other if they share an attribute or a link, or if neither has any."""
        entities, numbers = self._snapshot.entities, dict[str | None, int]()
        types = np.array([numbers.setdefault(entities.type(one), len(numbers)) for one in self.ids.tolist()], np.int64)
        first = 2 * len(self._snapshot.names)
        uses = [pack(types[self._edges[:, 0]], self._edges[:, 1])]
        uses += [
            pack(types[self._within(one.ids)], np.array(first + at)) for at, one in enumerate(entities.columns.values())
        ]
        users, used = unpack(np.unique(np.concatenate(uses)))
        bare = np.setdiff1d(np.arange(len(numbers)), users)
        used = np.unique(np.append(used, np.full(len(bare), -1)), return_inverse=True)[1] + len(numbers)
        return components(used.max(initial=0) + 1, np.append(users, bare), used)[types[records]]

    def _columns(self, members: Ids) -> Iterator[tuple[Source, Values]]:
        labels, names = ([texts[place] for place in members.tolist()] for texts in (self._labels, self._names))
        if any(labels) or any(names):
            titles = [label or name for label, name in zip(labels, names, strict=True)]
            yield Source(LABEL if any(labels) else NAME), replace(_of_texts(titles), is_label=True)
        if any(
            seconds := [name if label and name != label else None for label, name in zip(labels, names, strict=True)]
        ):
            yield Source(NAME), _of_texts(seconds)
        places = np.full(len(self._snapshot.names), -1)
        places[self.ids[members]] = np.arange(len(members))
        for name, stored in sorted(self._snapshot.entities.columns.items()):
            if (places[stored.ids] >= 0).any():
                column, codes = stored.numbered(places), np.full(len(members), MISSING)
                distinct, codes[column.entities] = np.unique(column.values, return_inverse=True)
                if column.levels:
                    values = Values(codes, [fold(column.levels[int(level)]) for level in distinct.tolist()])
                else:
                    values = Values(codes, [f"{measure:.15g}" for measure in distinct.tolist()], distinct)
                yield Source(name, is_attribute=True), values
        edges = self._edges[places[self.ids[self._edges[:, 0]]] >= 0]
        links, counts = np.unique(edges[:, 1], return_counts=True)
        ranked = sorted(zip((-counts).tolist(), map(self.title, links.tolist()), links.tolist(), strict=True))
        for _, title, link in ranked[:_MOST_LINKS]:
            records, _, ends = edges[edges[:, 1] == link].T
            if linked := self._of_links(len(members), places[self.ids[records]], ends):
                yield Source(title, link), linked

    def title(self, link: int) -> str:
        return "^" * (link & 1) + self._snapshot.names[link >> 1]

    def _of_links(self, count: int, records: Ids, ends: Ids) -> Values | None:
        """Neighbours are compared by what they are called, since they may have duplicates too."""
        neighbours: list[list[str]] = [[] for _ in range(count)]
        for record, end in zip(records.tolist(), ends.tolist(), strict=True):
            neighbours[record].append(self._text(end))
        if len(np.unique(ends)) == len(ends) and not any(map(self._called, ends.tolist())):
            return None  # such as a customer's invoices, which no duplicate can share
        return replace(_of_texts([" ".join(sorted(some)[:_MOST_NEIGHBOURS]) for some in neighbours]), is_link=True)

    def _called(self, number: int) -> str | None:
        return self._snapshot.entities.label(number) or readable(self._snapshot.names[number])

    def _text(self, number: int) -> str:
        if number not in self._texts:
            # Keys that look alike are not alike, so each becomes a word of its own.
            digest = hashlib.blake2b(self._snapshot.names[number].encode(), digest_size=8).digest()
            self._texts[number] = self._called(number) or "".join(chr(ord("a") + byte % 26) for byte in digest)
        return self._texts[number]


def _of_texts(texts: list[str | None] | list[str]) -> Values:
    levels: dict[str, int] = {}
    codes = [levels.setdefault(text, len(levels)) if text else MISSING for text in texts]
    return Values(np.array(codes, dtype=np.int64), [fold(text) for text in levels])
