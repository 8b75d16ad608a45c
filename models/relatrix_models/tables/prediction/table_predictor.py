"""Predicting the columns of one table of a database."""

import math
import zlib
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from relatrix_models.data.attributes import AttributeColumn, Attributes
from relatrix_models.data.database import Database
from relatrix_models.data.graph import Doubles, Ids, Mask, no_triples
from relatrix_models.data.table import NO_ROW, Table
from relatrix_models.fitting.control import Control
from relatrix_models.tables.prediction import fit, search
from relatrix_models.tables.prediction.categories import Classes
from relatrix_models.tables.prediction.plan import within
from relatrix_models.tables.prediction.predictions import CategoryPrediction, NumberPrediction, Quality
from relatrix_models.tables.prediction.predictor import Predictor
from relatrix_models.tables.prediction.sheet import Sheet


@dataclass(frozen=True, eq=False)
class TablePredictor:
    """Predicts one column of ``database[table]``. It can be pickled."""

    database: Database
    table: str
    column: str
    quality: Quality
    predictor: Predictor
    excluded_rows: Mask

    def predict(self, rows: Ids) -> CategoryPrediction | NumberPrediction:
        """Some rows of the table, by position. A stored cell is predicted out of fold, by models that never saw it."""
        return self._predict(_sheet(self.database, self.table, self.column, self.excluded_rows), np.asarray(rows))

    def predict_new(self, rows: Table) -> CategoryPrediction | NumberPrediction:
        """Rows that are not in the table. A column that they lack is blank, and their own target is ignored."""
        sheet = _sheet(self.database, self.table, self.column, self.excluded_rows, rows)
        return self._predict(sheet, np.arange(sheet.size - len(rows), sheet.size))

    def error_log_odds(self, rows: Ids) -> Doubles:
        """For stored cells: log of p(value | it is an entry error) / p(value | the prediction), out of fold.

        It is minus infinity for the predicted class, and for a number within its interval.
        """
        sheet = _sheet(self.database, self.table, self.column, np.zeros_like(self.excluded_rows))
        return np.asarray(search._log_odds(self.predictor, sheet, rows, self.predictor.ensemble.read(sheet, rows)))

    def _predict(self, sheet: Sheet, rows: Ids) -> CategoryPrediction | NumberPrediction:
        found = self.predictor.predict(self.predictor.ensemble.read(sheet, rows))
        if isinstance(found, Classes):
            classes = self.predictor.target.classes
            return CategoryPrediction(classes, found.probabilities[:, : len(classes)].astype(np.float64))
        return NumberPrediction(found.values, found.low, found.high)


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

    A column with no stored value gets none. A text is predicted as a category. The table's key is never a feature.
    ``excluded_features`` gives, for a predicted column, other columns of the table that it must not read.
    ``excluded_rows`` marks, for a predicted column, rows that are neither learned from nor expected to be asked about.
    """
    control = control or Control()
    predictors = {}
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(2) as pool:
        for name in columns:
            excluded = (excluded_rows or {}).get(name, np.zeros(len(database[table]), dtype=bool))
            sheet = _sheet(database, table, name, excluded)
            if name not in sheet.columns:
                continue
            task = fit._task(sheet, name, True)
            unread = (excluded_features or {}).get(name, ())
            features = tuple(one for one in task.features if one.path or one.attribute not in unread)
            task = replace(task, features=features, blanks=task.blanks[~excluded[task.blanks]])
            task = replace(task, need=task.need if features else 0)
            clock = fit._Clock(name, math.inf, 1, control)
            plan = within(task.size, 1 + task.size.rows / 3000)
            learned = fit._learn(sheet, task, plan, seed + zlib.crc32(b""), pool, clock)
            figures = learned.quality
            score = figures.get("accuracy", figures.get("mean_absolute_error"))
            quality = Quality(score, figures["baseline"], figures.get("coverage"), figures["beats_baseline"])
            predictors[name] = TablePredictor(database, table, name, quality, learned.predictor, excluded)
    return predictors


def _sheet(database: Database, name: str, target: str, excluded: Mask, new: Table | None = None) -> Sheet:
    """The database as entities and links. The named table's rows come first, and the new rows last."""
    tables = [database[name], *(table for table in database.tables if table.name != name)]
    starts = dict(zip([table.name for table in tables], np.cumsum([0, *map(len, tables)]).tolist(), strict=False))
    size = sum(map(len, tables))
    columns, facts, relations = [], [no_triples()], 0
    for table in tables:
        is_own = table.name == name
        for column in table.columns:
            is_target = is_own and column.name == target
            if column.name == table.key and not is_target:
                continue
            stored = np.flatnonzero(~column.is_blank & ~excluded if is_target else ~column.is_blank)
            entities, values, levels = stored + starts[table.name], column.values[stored], column.levels
            if is_own and new is not None and not is_target and column.name in [one.name for one in new.columns]:
                added = new[column.name]
                there = np.flatnonzero(~added.is_blank)
                more = added.values[there]
                if added.levels:
                    codes = {level: code for code, level in enumerate(levels)}
                    more = np.array([codes.setdefault(level, len(codes)) for level in added.levels])[more.astype(int)]
                    levels = tuple(codes)
                entities, values = np.append(entities, there + size), np.append(values, more)
            kind = "category" if is_target and column.kind == "text" else column.kind
            full_name = column.name if is_own else f"{table.name}.{column.name}"
            columns.append(AttributeColumn(full_name, kind, entities, values, levels))
        for key in table.foreign_keys:
            parts = [(starts[table.name], key.rows)]
            if is_own and new is not None:
                parts += [(size, one.rows) for one in new.foreign_keys if one.name == key.name]
            for start, ends in parts:
                rows = np.flatnonzero(ends != NO_ROW)
                facts.append(np.column_stack([rows + start, 0 * rows + relations, ends[rows] + starts[key.target]]))
            relations += 1
    types = np.append(np.repeat(np.arange(len(tables)), list(map(len, tables))), np.zeros(len(new or ()), dtype=int))
    attributes = Attributes(tuple(columns), tuple(starts), types)
    no_matrices = np.empty((0, 8), dtype=np.float32)
    return Sheet(np.concatenate(facts), attributes, np.arange(len(types)), np.arange(relations), no_matrices, None)
