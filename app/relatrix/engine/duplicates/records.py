"""Entities as records: which can be compared with which, and by what values."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from relatrix.engine.snapshot import Snapshot
from relatrix_models.data import Column, Ids, Mask, as_questions, direction_of, pack, relation_of, unpack
from relatrix_models.matching import RecordTable, connected_components

LABEL = "label"
NAME = "name"

_OUTSIDE = -1  # the record of an entity that is not searched
_MOST_LINKS = 16  # kinds of link that are read of one table's records
_MOST_NEIGHBOURS = 40  # of one record by one link
_WORD = re.compile(r"(?<![^\s_])[^\W\d_]{2,}(?![^\s_,.])")
_PREFIX = re.compile(r"^\S*[/#:](?=\S)")

# A relation holds values if a subject has about one object by it, and nearly all objects have no facts of their own.
_MOST_VALUES_FOR_A_SUBJECT = 1.2
_LEAST_SHARE_OF_LEAVES = 0.9
_LEAST_SHARE_OF_TITLES = 0.4  # of its facts must have a phrase of their own, for it to describe its subjects


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a column's values are: in a link, an attribute, or else in the label or name."""

    title: str
    link: int | None = None
    is_attribute: bool = False


@dataclass(frozen=True, eq=False)
class EntityTable(RecordTable):
    origins: dict[str, Origin]  # by the name of the column


def readable(name: str, several_words: bool = False) -> str | None:
    """What a name says, unless it is only a key such as `Q42`, `Track/7` or `ALFKI`."""
    text = _PREFIX.sub("", name)
    is_word = len(text) > 3 and not text.isupper() and not any(map(str.isdigit, text))
    is_phrase = len(_WORD.findall(text)) > 1
    return text.replace("_", " ") if is_phrase or (is_word and not several_words) else None


class EntityRecords:
    """The entities ``ids`` of a snapshot, as records that are numbered in that order."""

    def __init__(self, snapshot: Snapshot, ids: Ids) -> None:
        self._snapshot = snapshot
        self.ids = ids
        self._record_of_ids = np.full(len(snapshot.names), _OUTSIDE)
        self._record_of_ids[ids] = np.arange(len(ids))
        self._texts_of_neighbours: dict[int, str] = {}

        facts = snapshot.facts[~snapshot.kinds.slots[snapshot.facts[:, 1]].any(axis=1)]
        anchors, links, answers = as_questions(facts)
        records = self._record_of_ids[anchors]
        self._edges = np.column_stack([records, links, answers])[records != _OUTSIDE]  # record, link, neighbour's id

        self._labels = [snapshot.entities.label(number) for number in ids.tolist()]
        self._names = [
            readable(snapshot.names[number], several_words=label is not None)
            for number, label in zip(ids.tolist(), self._labels, strict=True)
        ]
        self._is_named: Mask = np.array([any(both) for both in zip(self._labels, self._names, strict=True)], bool)
        self._is_described = np.zeros(len(ids), dtype=bool)
        for column in snapshot.entities.columns.values():
            self._is_described[self._records_among(column.ids)] = True
        self._is_value = np.zeros(len(ids), dtype=bool)
        self._find_records_stored_as_facts()

    @cached_property
    def by_links(self) -> Mask:
        """Those of which nothing is known but what they are called, and facts."""
        return np.asarray(~self._is_described & ~self._is_value & (self._snapshot.kinds.mentions[self.ids] > 0))

    def tables(self, as_one: bool) -> list[EntityTable]:
        """The groups of records that can be compared with each other. With ``as_one``, there is one group."""
        records = np.flatnonzero((self._is_described | self._is_named) & ~self._is_value)
        groups = np.zeros(len(records), dtype=np.int64) if as_one else self._group_types(records)
        tables = [self._table_of(records[groups == group]) for group in np.flatnonzero(np.bincount(groups) > 1)]
        return [table for table in tables if table.columns]

    def title(self, link: int) -> str:
        """The relation's name, after `^` if it is followed backwards."""
        return "^" * direction_of(link) + self._snapshot.names[relation_of(link)]

    def _records_among(self, ids: Ids) -> Ids:
        records = self._record_of_ids[ids]
        return np.asarray(records[records != _OUTSIDE])

    def _find_records_stored_as_facts(self) -> None:
        """In facts such as (p1, title, Some words), the subject is a record, and the object a value and no thing."""
        snapshot = self._snapshot
        is_bare_key = ~self._is_described & ~self._is_named
        edges = self._edges[is_bare_key[self._edges[:, 0]] & (direction_of(self._edges[:, 1]) == 0)]
        if not len(edges):
            return
        is_leaf = np.ones(len(snapshot.names), dtype=bool)
        is_leaf[snapshot.facts[:, 0]] = False
        is_leaf[snapshot.entities.ids] = False

        edges = edges[np.argsort(edges[:, 1], kind="stable")]
        value_edges = [edges[:0]]
        for of_relation in np.split(edges, np.flatnonzero(np.diff(edges[:, 1])) + 1):
            subjects = np.unique(of_relation[:, 0])
            objects = np.unique(of_relation[:, 2])
            is_single = len(of_relation) <= _MOST_VALUES_FOR_A_SUBJECT * len(subjects)
            if not is_single or is_leaf[objects].mean() <= _LEAST_SHARE_OF_LEAVES:
                continue
            value_edges.append(of_relation)
            phrases = sum(readable(snapshot.names[end], several_words=True) is not None for end in objects.tolist())
            if phrases > max(_LEAST_SHARE_OF_TITLES * len(of_relation), 1):
                self._is_described[subjects] = True

        subjects, _, objects = np.concatenate(value_edges).T
        self._is_value[self._records_among(objects[self._is_described[subjects] & is_leaf[objects]])] = True

    def _group_types(self, records: Ids) -> Ids:
        """Each record's group. Types are in one if they share an attribute or a link, or if neither has any."""
        entities = self._snapshot.entities
        type_ids: dict[str | None, int] = {}
        types = np.array(
            [type_ids.setdefault(entities.type(one), len(type_ids)) for one in self.ids.tolist()], np.int64
        )

        # A property is a link or, numbered after all links, an attribute.
        first_attribute = 2 * len(self._snapshot.names)
        uses = [pack(types[self._edges[:, 0]], self._edges[:, 1])]
        for number, column in enumerate(entities.columns.values(), start=first_attribute):
            uses.append(pack(types[self._records_among(column.ids)], np.array(number)))
        users, properties = unpack(np.unique(np.concatenate(uses)))
        bare_types = np.setdiff1d(np.arange(len(type_ids)), users)
        users = np.append(users, bare_types)
        properties = np.append(properties, np.full(len(bare_types), -1))

        property_nodes = len(type_ids) + np.unique(properties, return_inverse=True)[1]
        return connected_components(property_nodes.max(initial=0) + 1, users, property_nodes)[types[records]]

    def _table_of(self, members: Ids) -> EntityTable:
        row_of_ids = np.full(len(self._snapshot.names), _OUTSIDE)
        row_of_ids[self.ids[members]] = np.arange(len(members))
        found = [
            *self._name_columns(members),
            *self._attribute_columns(row_of_ids, len(members)),
            *self._link_columns(row_of_ids, len(members)),
        ]
        origins: dict[str, Origin] = {}
        columns = []
        for origin, column in found:
            name = origin.title
            while name in origins:  # an attribute and a relation may have one name
                name += "'"
            origins[name] = origin
            columns.append(replace(column, name=name))
        link_columns = frozenset(name for name, origin in origins.items() if origin.link is not None)
        return EntityTable(members, columns, link_columns, origins)

    def _name_columns(self, members: Ids) -> Iterator[tuple[Origin, Column]]:
        """What each is called, and its name too where that says something other than its label."""
        labels = [self._labels[record] for record in members.tolist()]
        names = [self._names[record] for record in members.tolist()]
        titles = [label or name for label, name in zip(labels, names, strict=True)]
        if any(titles):
            yield Origin(LABEL if any(labels) else NAME), _text_column(titles)
        other_names = [name if label and name != label else None for label, name in zip(labels, names, strict=True)]
        if any(other_names):
            yield Origin(NAME), _text_column(other_names)

    def _attribute_columns(self, row_of_ids: Ids, row_count: int) -> Iterator[tuple[Origin, Column]]:
        for name, stored in sorted(self._snapshot.entities.columns.items()):
            if (row_of_ids[stored.ids] != _OUTSIDE).any():
                sparse = stored.numbered(row_of_ids)
                values = np.full(row_count, np.nan)
                values[sparse.entities] = sparse.values
                yield Origin(name, is_attribute=True), Column(name, sparse.kind, values, sparse.levels)

    def _link_columns(self, row_of_ids: Ids, row_count: int) -> Iterator[tuple[Origin, Column]]:
        """Neighbours are compared by what they are called, since they may have duplicates too."""
        rows = row_of_ids[self.ids[self._edges[:, 0]]]
        links, counts = np.unique(self._edges[rows != _OUTSIDE, 1], return_counts=True)
        commonest_first = sorted(zip((-counts).tolist(), map(self.title, links.tolist()), links.tolist(), strict=True))
        for _, title, link in commonest_first[:_MOST_LINKS]:
            edges = np.flatnonzero((rows != _OUTSIDE) & (self._edges[:, 1] == link))
            ends = self._edges[edges, 2].tolist()
            if len(set(ends)) == len(ends) and not any(map(self._called, ends)):
                continue  # such as a customer's invoices, which no duplicate can share
            neighbours: list[list[str]] = [[] for _ in range(row_count)]
            for row, end in zip(rows[edges].tolist(), ends, strict=True):
                neighbours[row].append(self._text_of_neighbour(end))
            yield Origin(title, link), _text_column(["; ".join(sorted(some)[:_MOST_NEIGHBOURS]) for some in neighbours])

    def _called(self, number: int) -> str | None:
        return self._snapshot.entities.label(number) or readable(self._snapshot.names[number])

    def _text_of_neighbour(self, number: int) -> str:
        if number not in self._texts_of_neighbours:
            # Keys that look alike are not alike, so each becomes a word of its own.
            digest = hashlib.blake2b(self._snapshot.names[number].encode(), digest_size=8).digest()
            made_up_word = "".join(chr(ord("a") + byte % 26) for byte in digest)
            self._texts_of_neighbours[number] = self._called(number) or made_up_word
        return self._texts_of_neighbours[number]


def _text_column(texts: Sequence[str | None]) -> Column:
    return Column.from_texts("", [text or None for text in texts], "text")
