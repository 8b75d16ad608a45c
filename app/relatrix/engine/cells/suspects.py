"""A table's suspect cells: those that cleaning would mend or list, and those that the model did not expect."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from relatrix.engine.cells.constraints import MinedTable
from relatrix.engine.cells.predictors import feature_store, predictor_for
from relatrix.engine.columns import StoredColumn
from relatrix.engine.tables import graph_tables, read_column
from relatrix.engine.view import View
from relatrix.values import units
from relatrix_models.fitting import Control
from relatrix_models.tables import Change, CleanOptions, Suspect, clean_table
from relatrix_models.tables.constraints import show_value
from relatrix_models.tables.prediction import CategoryPrediction, StoredRows, find_suspects

# For each attribute, the cells that a person has changed or cleared since an import, with the values that it supplied.
Edits = Mapping[str, StoredColumn]

Cell = tuple[int, str]  # a row and a column


def find_table_suspects(
    view: View, mined: MinedTable, names: Sequence[str], edits: Edits, limit: int, control: Control
) -> list[Suspect]:
    """Among the stored values of these attributes, in no order. The model, if there is one, adds up to ``limit``."""
    suspects = {(one.row, one.column): one for one in _clean(view, mined, names, edits, control.part(0, 0.3))}
    unclean_rows = {row for (row, _), suspect in suspects.items() if suspect.suspicion >= 0.5}
    for surprise in _find_surprises(view, mined, names, limit, control.part(0.3, 1)):
        known = suspects.get((surprise.row, surprise.column))
        if known is not None:
            suspicion = max(known.suspicion, surprise.suspicion)
            better = known if known.repair is not None else surprise
            suspects[surprise.row, surprise.column] = replace(better, suspicion=suspicion)
        elif surprise.row not in unclean_rows:  # there, the error that was found explains the surprise
            suspects[surprise.row, surprise.column] = surprise
    return list(suspects.values())


def _clean(view: View, mined: MinedTable, names: Sequence[str], edits: Edits, control: Control) -> list[Suspect]:
    """The table is cleaned as it was imported, with each edit as a corrected example."""
    table = graph_tables(view.snapshot).as_sheet(mined.table.name)
    columns = {column.name: column for column in table.columns}
    examples: dict[Cell, str | None] = {}
    for name in edits.keys() & mined.attributes.keys():
        rows = np.flatnonzero(np.isin(mined.entities, edits[name].ids))
        corrected = table[name].texts.take(rows).to_pylist()
        examples |= {(row, name): text for row, text in zip(rows.tolist(), corrected, strict=True)}
        columns[name] = read_column(_undo_edits(mined.attributes[name], edits[name]), mined.entities)

    options = CleanOptions(tuple(names), min_probability=1.0, examples=examples, read_unit=units.parse)
    odd = clean_table(replace(table, columns=tuple(columns.values())), options, control).odd
    is_stored = {name: np.isin(mined.entities, mined.attributes[name].ids) for name in names}
    return [suspect for suspect in odd if is_stored[suspect.column][suspect.row]]


def _undo_edits(stored: StoredColumn, supplied: StoredColumn) -> StoredColumn:
    ids, firsts = np.unique(np.concatenate([supplied.ids, stored.ids]), return_index=True)
    return StoredColumn(stored.name, stored.kind, ids, pa.concat_tables([supplied.values, stored.values]).take(firsts))


def _find_surprises(
    view: View, mined: MinedTable, names: Sequence[str], limit: int, control: Control
) -> Iterator[Suspect]:
    """The cells that the rest of their rows speak against, though they break no constraint."""
    predictors = {name: predictor for name in mined.attributes if (predictor := predictor_for(view, name))}
    if not predictors.keys() & set(names):
        return
    store = feature_store(view)
    cells = {name: np.intersect1d(store.columns[name].entities, mined.entities) for name in names if name in predictors}
    found = find_suspects(predictors, store, cells, limit, control)
    for name in cells:
        suspicions = {cell.entity: cell.score for cell in found if cell.attribute == name}
        for entities in predictors[name].batches(np.array(list(suspicions), dtype=np.int64)):
            predicted = predictors[name].predict(StoredRows(store, entities))
            for place, row in enumerate(mined.entities.searchsorted(entities).tolist()):
                if isinstance(predicted, CategoryPrediction):
                    value = predicted.classes[predicted.probabilities[place].argmax()]
                    reason = f"The rest of the row points to {value}"
                    repair = Change(row, name, value, reason, float(predicted.probabilities[place].max()))
                else:
                    interval = (float(predicted.low[place]), float(predicted.high[place]))
                    low, high = (show_value(mined.table[name], end) for end in interval)
                    reason = f"Rows like this one mostly have {name} from {low} to {high}"
                    repair = Change(row, name, float(predicted.values[place]), reason, interval=interval)
                yield Suspect(row, name, suspicions[int(entities[place])], reason, repair)
