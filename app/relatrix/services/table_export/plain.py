"""The layout that any entities can have: name, label and type, then attributes, then links."""

from collections.abc import Callable

import numpy as np

from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.ingest.tables import export, headings
from relatrix.schemas.files import ExportOptions
from relatrix.services.table_export.columns import ExportedTable, attribute_column, entities_of_type, text_column
from relatrix_models.data import Ids


def lay_out(view: View, options: ExportOptions) -> ExportedTable:
    snapshot, entities = view.snapshot, view.snapshot.entities
    ids = _all_entities(snapshot) if options.type is None else entities_of_type(snapshot, options.type)
    readers: tuple[Callable[[int], str | None], ...] = (snapshot.names.__getitem__, entities.label, entities.type)
    columns = [text_column(heading, read) for heading, read in zip(headings.EXPORTED, readers, strict=True)]
    names = list(entities.columns)
    for column in entities.columns.values():
        if (held := np.isin(column.ids, ids)).any():
            field = export.field_of(column.name, column.kind, column.values.filter(held), names)
            columns.append(attribute_column(view, column, field, column.name, options))
    for relation, objects in _single_links(snapshot, ids).items():
        columns.append(text_column(f"{snapshot.names[relation]}:link", objects.get))
    return ExportedTable(ids, columns)


def _all_entities(snapshot: Snapshot) -> Ids:
    """Those that were written as entities come first, in the order in which their names arrived."""
    written = snapshot.entities.ids
    return np.concatenate([written, np.setdiff1d(np.flatnonzero(snapshot.kinds.is_entity), written)])


def _single_links(snapshot: Snapshot, ids: Ids) -> dict[int, dict[int, str]]:
    """Each subject's object, for the relations that fit in a column: one a row, and from written entities alone."""
    facts = snapshot.facts[np.isin(snapshot.facts[:, 0], ids)]
    from_unwritten = facts[~np.isin(facts[:, 0], snapshot.entities.ids), 1]
    facts = facts[~np.isin(facts[:, 1], from_unwritten)]
    facts = facts[np.argsort(facts[:, 1], kind="stable")]
    found = {}
    for some in np.split(facts, np.flatnonzero(np.diff(facts[:, 1])) + 1):
        if len(some) and len(np.unique(some[:, 0])) == len(some):
            found[int(some[0, 1])] = {subject: snapshot.names[target] for subject, target in some[:, ::2].tolist()}
    return found
