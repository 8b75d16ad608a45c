"""Which fields of a pair agree, which differ, and how much each counted."""

from typing import Literal

import numpy as np

from relatrix.engine.duplicates.records import LABEL, Records, Source, SourcedTable
from relatrix.engine.numbering import Numbering
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.duplicates import FieldEvidence
from relatrix.schemas.entities import Value
from relatrix_models.data.graph import Doubles, Ids, unpack
from relatrix_models.matching.duplicate_pairs import Links
from relatrix_models.matching.records.search import Matched
from relatrix_models.matching.rivals import pair_keys

Agreement = Literal["same", "similar", "different", "missing"]

_MOST_CHARACTERS, _MOST_NEIGHBOURS, _MOST_LINKS = 200, 8, 8
_SIMILAR = 0.4  # likeness


def of_records(
    snapshot: Snapshot, records: Records, table: SourcedTable, matched: Matched, keys: Ids
) -> dict[int, list[FieldEvidence]]:
    """By key, for those of the pairs that were compared in this table."""
    left, right = unpack(matched.compared.keys)
    pairs = np.flatnonzero(np.isin(pair_keys(table.records[left], table.records[right]), keys))
    ends, parts = (left[pairs], right[pairs]), matched.parts(pairs)
    found: list[list[FieldEvidence]] = [[] for _ in pairs]
    for place, field in enumerate(matched.weights.fields):
        sources = [table.sources[source] for source in field.sources]
        title = " ~ ".join(dict.fromkeys(source.title for source in sources))
        ids = [records.ids[table.records[end]] for end in ends]
        shown = _shown(snapshot, sources[0], *ids), _shown(snapshot, sources[1], *ids[::-1])
        equal, likeness = field.codes[ends[0]] == field.codes[ends[1]], matched.compared.likeness[place, pairs]
        for evidence, one, other, same, alike, weight in zip(found, *shown, equal, likeness, parts[place], strict=True):
            if one is not None or other is not None:
                agreement: Agreement = "same" if same else "similar" if alike >= _SIMILAR else "different"
                agreement = "missing" if np.isnan(alike) else agreement
                evidence.append(_evidence(title, one, other, agreement, weight))
    return dict(zip(pair_keys(*(table.records[end] for end in ends)).tolist(), found, strict=True))


def of_links(
    snapshot: Snapshot, records: Records, links: Links, numbering: Numbering, keys: Ids
) -> dict[int, list[FieldEvidence]]:
    """By key: the links in which each pair has most facts."""
    rows = []
    for key, left, right in zip(keys.tolist(), *(links.entities[end] for end in unpack(keys)), strict=True):
        held = links.traits.by_link.indices[links.traits.vectors[[left, right]].indices]
        kinds, counts = np.unique(held, return_counts=True)
        rows += [(key, left, right, link) for link in kinds[np.argsort(-counts, kind="stable")[:_MOST_LINKS]]]
    owners, lefts, rights, kinds = np.array(rows, dtype=np.int64).reshape(-1, 4).T
    weights: Doubles = links.network.weights_of_links(links.traits, lefts, rights, kinds)
    found: dict[int, list[FieldEvidence]] = {key: [] for key in keys.tolist()}
    for key, link, weight in zip(
        owners.tolist(), 2 * numbering.relations.ids[kinds >> 1] + (kinds & 1), weights, strict=True
    ):
        one, other = records.ids[list(unpack(key))].tolist()
        ends = snapshot.stored.to(one, link), snapshot.stored.to(other, link)
        shared, (mine, theirs) = int(np.isin(*ends).sum()), map(len, ends)
        agreement: Agreement = "same" if mine == theirs == shared else "similar" if shared else "different"
        shown = _neighbours(snapshot, one, other, link), _neighbours(snapshot, other, one, link)
        found[key].append(_evidence(records.title(link), *shown, agreement if mine and theirs else "missing", weight))
    return found


def _evidence(
    title: str, left: Value | None, right: Value | None, agreement: Agreement, weight: float
) -> FieldEvidence:
    left, right = (
        value[: _MOST_CHARACTERS - 1] + "…" if isinstance(value, str) and len(value) > _MOST_CHARACTERS else value
        for value in (left, right)
    )
    return FieldEvidence(field=title, left=left, right=right, agreement=agreement, weight=round(float(weight), 3))


def _shown(snapshot: Snapshot, source: Source, ids: Ids, partners: Ids) -> list[Value | None]:
    if source.is_attribute:
        return snapshot.entities.columns[source.title].given(ids)
    if source.link is not None:
        return [_neighbours(snapshot, *pair, source.link) for pair in zip(ids.tolist(), partners.tolist(), strict=True)]
    return [(source.title == LABEL and snapshot.entities.label(one)) or snapshot.names[one] for one in ids.tolist()]


def _neighbours(snapshot: Snapshot, entity: int, partner: int, link: int) -> str | None:
    """Those that the partner has too come first."""
    ends = snapshot.stored.to(entity, link)
    first = ends[np.argsort(~np.isin(ends, snapshot.stored.to(partner, link)), kind="stable")[:_MOST_NEIGHBOURS]]
    more = f" and {len(ends) - _MOST_NEIGHBOURS:,} more" if len(ends) > _MOST_NEIGHBOURS else ""
    return ", ".join(snapshot.entities.label(end) or snapshot.names[end] for end in first.tolist()) + more or None
