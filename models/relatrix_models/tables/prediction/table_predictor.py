"""Predicting the columns of one table of a database."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.attributes import AttributeColumn, Attributes
from relatrix_models.data.database import Database
from relatrix_models.data.direction import forward_link
from relatrix_models.data.graph import Doubles, Ids, Mask, no_triples
from relatrix_models.data.table import NO_ROW, Column, Table
from relatrix_models.fitting.control import Control
from relatrix_models.fitting.threads import in_parallel, single_threaded_maths
from relatrix_models.tables.prediction.clock import propose_clocks
from relatrix_models.tables.prediction.column_predictor import ColumnPredictor
from relatrix_models.tables.prediction.column_training import ColumnTask
from relatrix_models.tables.prediction.feature_proposal import propose_features
from relatrix_models.tables.prediction.feature_store import FeatureStore
from relatrix_models.tables.prediction.multimap import Multimap
from relatrix_models.tables.prediction.predictions import (
    CategoryPrediction,
    NumberPrediction,
    Quality,
    join_predictions,
)
from relatrix_models.tables.prediction.query_rows import NewRows, QueryRows, StoredRows
from relatrix_models.tables.prediction.scheduling import train_columns

_MIN_LEARNING_SHARE = 0.5  # of a time limit


@dataclass(frozen=True, eq=False)
class TablePredictor:
    """Predicts one column of a table. It holds the database's cells, which it reads, and can be pickled."""

    predictor: ColumnPredictor
    store: FeatureStore  # its first entities are the table's rows
    foreign_keys: dict[str, tuple[int, int]]  # by name: the link, and the entity of its target's first row

    @property
    def quality(self) -> Quality:
        return self.predictor.quality

    @property
    def is_forecast(self) -> bool:
        return self.predictor.is_forecast

    def predict(self, rows: Ids) -> CategoryPrediction | NumberPrediction:
        """Some rows of the table, by position. A stored cell is predicted out of fold, by models that never saw it."""
        return self._predict(StoredRows(self.store, np.asarray(rows, dtype=np.int64)))

    def predict_new(self, rows: Table) -> CategoryPrediction | NumberPrediction:
        """Rows that are not in the table. A column that they lack is blank, and their own target is ignored."""
        return self._predict(self._to_new_rows(rows))

    def estimate_new(self, rows: Table) -> Doubles:
        """For a number: the values of ``predict_new`` before they are rounded as the column's own are."""
        new_rows = self._to_new_rows(rows)
        batches = [new_rows.take(batch) for batch in self.predictor.batches(np.arange(len(rows)))]
        with single_threaded_maths():
            return np.concatenate([np.empty(0), *in_parallel(self.predictor.estimate, batches)])

    def _to_new_rows(self, rows: Table) -> NewRows:
        numbers = {}
        texts = {}
        for column in rows.columns:
            name = _name_in_store(0, column.name)
            if column.kind in ("number", "date"):
                numbers[name] = column.values
            else:
                levels = np.array([*column.levels, None], dtype=object)
                texts[name] = levels[np.nan_to_num(column.values, nan=-1).astype(np.int64)].tolist()
        links = {}
        for key in rows.foreign_keys:
            if key.name in self.foreign_keys:
                link, first_entity = self.foreign_keys[key.name]
                linked = np.flatnonzero(key.rows != NO_ROW)
                links[link] = Multimap(linked, key.rows[linked] + first_entity)
        return NewRows(self.store, len(rows), numbers, texts, links)

    def error_log_odds(self, rows: Ids) -> Doubles:
        """For stored cells: log of p(value | it is an entry error) / p(value | the prediction), out of fold.

        It is minus infinity for the predicted class, and for a number within its interval.
        """
        batches = [StoredRows(self.store, batch) for batch in self.predictor.batches(np.asarray(rows, dtype=np.int64))]
        with single_threaded_maths():
            return np.concatenate([np.empty(0), *in_parallel(self.predictor.error_log_odds, batches)])

    def _predict(self, rows: QueryRows) -> CategoryPrediction | NumberPrediction:
        batches = self.predictor.batches(np.arange(len(rows)))
        with single_threaded_maths():
            if len(batches) <= 1:
                return self.predictor.predict(rows)
            return join_predictions(in_parallel(lambda batch: self.predictor.predict(rows.take(batch)), batches))


def fit_predictors(
    database: Database,
    table: str,
    columns: Sequence[str],
    *,
    seed: int = 0,
    control: Control | None = None,
    excluded_features: Mapping[str, Collection[str]] | None = None,
    excluded_rows: Mapping[str, Mask] | None = None,
) -> dict[str, TablePredictor]:
    """A predictor for each of these columns of a table, from the row's other cells and from linked rows.

    A column with no value to learn from gets none. A text is predicted as a category. A key is a feature only if
    it is a time.
    ``excluded_features`` gives, for a predicted column, other columns of the table that it must not read.
    ``excluded_rows`` marks, for a predicted column, rows that are neither learned from nor expected to be asked about.
    """
    own_table = database[table]
    tables = [own_table, *(other for other in database.tables if other is not own_table)]
    first_entities = {one.name: sum(map(len, tables[:position])) for position, one in enumerate(tables)}
    store = _build_store(tables, first_entities)
    keys = {_name_in_store(number, one.key) for number, one in enumerate(tables) if one.key is not None}
    keys = {key for key in keys if key not in store.columns or not propose_clocks([store.columns[key]])}

    tasks = {}
    for name in columns:
        is_included = ~(excluded_rows or {}).get(name, np.zeros(len(own_table), dtype=bool))
        stored = StoredRows(store, np.flatnonzero(is_included & ~own_table[name].is_blank))
        blank = StoredRows(store, np.flatnonzero(is_included & own_table[name].is_blank))
        if len(stored):
            unread = {_name_in_store(0, other) for other in (excluded_features or {}).get(name, ())}
            features = tuple(
                feature
                for feature in propose_features(store, _name_in_store(0, name))
                if feature.attribute not in keys and (feature.path or feature.attribute not in unread)
            )
            tasks[name] = ColumnTask(_name_in_store(0, name), name, features, stored, blank)

    # The blanks are predicted next, and that must fit within the deadline too.
    stored_count = sum(len(task.stored) for task in tasks.values())
    blank_count = sum(len(task.blank) for task in tasks.values())
    time_share = max(stored_count / max(stored_count + blank_count, 1), _MIN_LEARNING_SHARE)
    trained = train_columns([list(tasks.values())], seed, (control or Control()).with_time_share(time_share))
    foreign_keys = {
        key.name: (forward_link(relation), first_entities[key.target])
        for relation, key in enumerate(own_table.foreign_keys)
    }
    return {name: TablePredictor(trained[task.name], store, foreign_keys) for name, task in tasks.items()}


def _name_in_store(table_number: int, column_name: str) -> str:
    """Two tables may have a column of one name. The predicted table has the number 0."""
    return f"{table_number}.{column_name}"


def _build_store(tables: list[Table], first_entities: dict[str, int]) -> FeatureStore:
    """Each row becomes an entity, whose type is its table, and each foreign key a relation, in the tables' order."""
    columns = []
    facts: list[Ids] = []
    for number, table in enumerate(tables):
        first = first_entities[table.name]
        columns += [_to_attribute(_name_in_store(number, column.name), column, first) for column in table.columns]
        for key in table.foreign_keys:
            linked = np.flatnonzero(key.rows != NO_ROW)
            relations = np.full(len(linked), len(facts))
            facts.append(np.column_stack([linked + first, relations, key.rows[linked] + first_entities[key.target]]))
    types = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    attributes = Attributes(tuple(columns), tuple(first_entities), types)
    return FeatureStore(
        np.concatenate([no_triples(), *facts]), attributes, np.arange(len(types)), np.arange(len(facts))
    )


def _to_attribute(name: str, column: Column, first_entity: int) -> AttributeColumn:
    rows = np.flatnonzero(~column.is_blank)
    return AttributeColumn(name, column.kind, rows + first_entity, column.values[rows], column.levels)
