"""Which fields of a pair agree, which differ, and how much each counted."""

import numpy as np

from relatrix.engine.duplicates.records import LABEL, EntityRecords, EntityTable, Origin
from relatrix.engine.numbering import Numbering
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.duplicates import FieldEvidence
from relatrix.schemas.entities import Value
from relatrix_models.data import Ids, direction_of, forward_link, relation_of, unpack
from relatrix_models.matching import Agreement, Links, RecordPairs, agreement_of

_MOST_CHARACTERS = 200  # of a value that is shown
_MOST_NEIGHBOURS = 8
_MOST_LINKS = 8


def of_records(
    snapshot: Snapshot, records: EntityRecords, table: EntityTable, found: RecordPairs, keys: Ids
) -> dict[int, list[FieldEvidence]]:
    """By key, for those of the pairs whose records are both in this table."""
    keys = keys[np.isin(unpack(keys), table.records).all(axis=0)]
    left, right = unpack(keys)
    similarities, weights = found.explain(table.records.searchsorted(left), table.records.searchsorted(right))
    evidence: dict[int, list[FieldEvidence]] = {key: [] for key in keys.tolist()}
    for position, field in enumerate(found.records.fields):
        left_origins, right_origins = ([table.origins[name] for name in names] for names in field.column_names)
        titles = [" + ".join(origin.title for origin in origins) for origins in (left_origins, right_origins)]
        title = " ~ ".join(dict.fromkeys(titles))
        left_values = _shown_together(snapshot, left_origins, records.ids[left], records.ids[right])
        right_values = _shown_together(snapshot, right_origins, records.ids[right], records.ids[left])
        for pair, (key, one, other) in enumerate(zip(evidence, left_values, right_values, strict=True)):
            if one is not None or other is not None:
                agreement = agreement_of(similarities[position, pair])
                evidence[key].append(_field_evidence(title, one, other, agreement, weights[position, pair]))
    return evidence


def of_links(
    snapshot: Snapshot, records: EntityRecords, links: Links, numbering: Numbering, keys: Ids
) -> dict[int, list[FieldEvidence]]:
    """By key: the links in which each pair has most facts."""
    rows = []
    left_entities, right_entities = (links.entities[end] for end in unpack(keys))
    for key, left, right in zip(keys.tolist(), left_entities, right_entities, strict=True):
        links_of_facts = links.traits.by_link.indices[links.traits.vectors[[left, right]].indices]
        used, counts = np.unique(links_of_facts, return_counts=True)
        rows += [(key, left, right, link) for link in used[np.argsort(-counts, kind="stable")[:_MOST_LINKS]]]
    row_keys, lefts, rights, model_links = np.array(rows, dtype=np.int64).reshape(-1, 4).T
    weights = links.network.weights_of_links(links.traits, lefts, rights, model_links)
    stored_links = forward_link(numbering.relations.ids[relation_of(model_links)]) + direction_of(model_links)

    evidence: dict[int, list[FieldEvidence]] = {key: [] for key in keys.tolist()}
    for key, link, weight in zip(row_keys.tolist(), stored_links.tolist(), weights, strict=True):
        one, other = records.ids[list(unpack(key))].tolist()
        agreement = _agreement_of_neighbours(snapshot.stored.to(one, link), snapshot.stored.to(other, link))
        shown = _neighbours(snapshot, one, other, link), _neighbours(snapshot, other, one, link)
        evidence[key].append(_field_evidence(records.title(link), *shown, agreement, weight))
    return evidence


def _agreement_of_neighbours(ones: Ids, others: Ids) -> Agreement:
    if not len(ones) or not len(others):
        return "missing"
    shared = int(np.isin(ones, others).sum())
    if shared == len(ones) == len(others):
        return "same"
    return "similar" if shared else "different"


def _field_evidence(
    title: str, left: Value | None, right: Value | None, agreement: Agreement, weight: float
) -> FieldEvidence:
    weight = round(float(weight), 3)
    return FieldEvidence(field=title, left=_cut(left), right=_cut(right), agreement=agreement, weight=weight)


def _cut(value: Value | None) -> Value | None:
    if isinstance(value, str) and len(value) > _MOST_CHARACTERS:
        return value[: _MOST_CHARACTERS - 1] + "…"
    return value


def _shown_together(snapshot: Snapshot, origins: list[Origin], ids: Ids, partners: Ids) -> list[Value | None]:
    """Values from several origins make one text."""
    columns = [_shown(snapshot, origin, ids, partners) for origin in origins]
    if len(columns) == 1:
        return columns[0]
    return [" ".join(str(part) for part in parts if part is not None) or None for parts in zip(*columns, strict=True)]


def _shown(snapshot: Snapshot, origin: Origin, ids: Ids, partners: Ids) -> list[Value | None]:
    """Each entity's value from this origin, as the user knows it."""
    if origin.is_attribute:
        return snapshot.entities.columns[origin.title].given(ids)
    if origin.link is not None:
        return [_neighbours(snapshot, *pair, origin.link) for pair in zip(ids.tolist(), partners.tolist(), strict=True)]
    if origin.title == LABEL:
        return [snapshot.entities.label(one) or snapshot.names[one] for one in ids.tolist()]
    return [snapshot.names[one] for one in ids.tolist()]


def _neighbours(snapshot: Snapshot, entity: int, partner: int, link: int) -> str | None:
    """What the entity's neighbours by this link are called. Those that the partner has too come first."""
    ends = snapshot.stored.to(entity, link)
    is_shared = np.isin(ends, snapshot.stored.to(partner, link))
    first = ends[np.argsort(~is_shared, kind="stable")[:_MOST_NEIGHBOURS]]
    listed = ", ".join(snapshot.entities.label(end) or snapshot.names[end] for end in first.tolist())
    if len(ends) > _MOST_NEIGHBOURS:
        listed += f" and {len(ends) - _MOST_NEIGHBOURS:,} more"
    return listed or None
