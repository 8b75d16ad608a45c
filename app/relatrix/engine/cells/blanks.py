"""Filling a graph's blanks by the rules of `fill`, with the model's predictors in place of new ones."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from relatrix.engine.cells.constraints import MinedTable, mined_table, types_with
from relatrix.engine.cells.predictors import feature_store, predictor_for
from relatrix.engine.cells.values import Filled
from relatrix.engine.tables import graph_tables
from relatrix.engine.view import View
from relatrix_models.data import Ids, Mask
from relatrix_models.fitting import Control, Progress
from relatrix_models.tables import Change, Filling, FillOptions
from relatrix_models.tables.filling import Guess, fill_with, guess_with
from relatrix_models.tables.prediction import StoredRows

# An export asks for a column and a few thousand rows at a time, but a row's blanks are filled together.
_exported: WeakKeyDictionary[View, dict[str, dict[str, dict[int, Change]]]] = WeakKeyDictionary()


def learned_attributes(view: View, mined: MinedTable) -> list[str]:
    return [name for name in mined.attributes if predictor_for(view, name)]


def fill_table(view: View, mined: MinedTable, options: FillOptions, control: Control) -> Filling:
    """``options.columns`` are attributes that the model has learned."""
    store = feature_store(view)

    def guess(wanted: Mapping[str, Mask], _: Mapping[str, Mask]) -> dict[str, list[Guess]]:
        guesses = {}
        for done, (name, is_wanted) in enumerate(wanted.items()):
            control.report(Progress(done / len(wanted), f"reading {name}"))
            predictor = predictor_for(view, name)
            assert predictor is not None
            guesses[name] = guess_with(predictor, StoredRows(store, mined.entities), is_wanted, mined.solver)
        return guesses

    # Entities with no type may be of many sorts, and only those like an attribute's holders lack it.
    blanks = {name: store.is_blank(name)[mined.entities] for name in options.columns or ()}
    return fill_with(mined.solver, guess, options, blanks)


def blank_values(view: View, attribute: str, entities: Ids) -> list[Filled | None]:
    """None where a value is stored, or where the blank is to stay."""
    values: list[Filled | None] = [None] * len(entities)
    if predictor_for(view, attribute) is None:
        return values
    for type_name in types_with(view.snapshot, attribute):
        mined = mined_table(view.snapshot, type_name)
        positions = np.flatnonzero(np.isin(entities, mined.entities))
        if not len(positions):
            continue
        changes = _changes_of(view, mined).get(attribute, {})
        rows = graph_tables(view.snapshot).row_of[entities[positions]]
        for position, row in zip(positions.tolist(), rows.tolist(), strict=True):
            if row in changes:
                values[position] = mined.writer(attribute).write_change(changes[row])
    return values


def _changes_of(view: View, mined: MinedTable) -> dict[str, dict[int, Change]]:
    """By attribute and row."""
    tables = _exported.setdefault(view, {})
    if mined.table.name not in tables:
        options = FillOptions(tuple(learned_attributes(view, mined)))
        tables[mined.table.name] = _index(fill_table(view, mined, options, Control()).changes)
    return tables[mined.table.name]


def _index(changes: Sequence[Change]) -> dict[str, dict[int, Change]]:
    indexed: dict[str, dict[int, Change]] = defaultdict(dict)
    for change in changes:
        indexed[change.column][change.row] = change
    return indexed
