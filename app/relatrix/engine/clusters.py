"""Merging clusters of entities: whose value each field gets, and which names support it. Ids are the store's."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from relatrix.engine import claims
from relatrix.engine.aliases import MergeForest, MergePair, cell_field
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.entities import Value
from relatrix.schemas.merges import MergedCluster
from relatrix.values import blocks
from relatrix_models.data import Column, Table
from relatrix_models.matching import merge_clusters

_LARGEST_EXACT_INTEGER = 2**53


class ClusterMerge:
    """Some clusters of names, each as the one entity that it is to become."""

    def __init__(self, snapshot: Snapshot, clusters: Iterable[Sequence[int]]) -> None:
        """``clusters`` hold kept names. Those that share one are joined, under the name that was listed first."""
        self.clusters = _join_overlapping(clusters)
        # By entity: the fields in which it beats its cluster's first.
        self.taken: dict[int, set[int]] = defaultdict(set)
        self._snapshot = snapshot
        self._values: list[dict[int, Value]] = [{} for _ in self.clusters]  # by field
        self._sources: list[dict[int, list[str]]] = [defaultdict(list) for _ in self.clusters]
        self._names = [
            [name for entity in cluster for name in snapshot.aliases.names(entity)] for cluster in self.clusters
        ]
        self._choose_values()

    def describe(self) -> list[MergedCluster]:
        attribute_names = {field: name for name, (field, _) in self._snapshot.entities.defined.items()}
        described = []
        for ids, values, sources in zip(self._names, self._values, self._sources, strict=True):
            name, *aliases = (self._snapshot.names[number] for number in ids)
            fields = [field for field in values if field >= blocks.FIRST_ATTRIBUTE]
            cluster = {
                "name": name,
                "aliases": aliases,
                "label": values.get(blocks.LABEL),
                "type": values.get(blocks.TYPE),
                "attributes": {attribute_names[field]: values[field] for field in fields},
                "label_sources": sources.get(blocks.LABEL, []),
                "sources": {attribute_names[field]: sources[field] for field in fields},
            }
            described.append(MergedCluster.model_validate(cluster))
        return described

    def _choose_values(self) -> None:
        """Each name is a row of a table, so an entity that is merged already counts as often as it has names."""
        names = [name for cluster in self._names for name in cluster]
        cells = _read_cells(self._snapshot, names)
        if not cells:
            return
        cluster_of_rows = np.repeat(np.arange(len(self._names)), [len(cluster) for cluster in self._names])
        columns = tuple(_to_column(str(field), values, len(names)) for field, values in cells.items())
        records = merge_clusters(Table("clusters", columns), cluster_of_rows)

        kept_of = self._snapshot.aliases.kept_of
        for position, (field, values) in enumerate(cells.items()):
            chosen_rows = records.source_rows[:, position].tolist()
            for row, value in values.items():
                cluster = cluster_of_rows.item(row)
                if row == chosen_rows[cluster]:
                    if field in self._values[cluster] and self._values[cluster][field] != value:
                        self.taken[kept_of.get(names[row], names[row])].add(field)
                    self._values[cluster][field] = value
                self._values[cluster].setdefault(field, value)  # with no field taken, the first value would stand
                if row == chosen_rows[cluster] or records.agrees.item(row, position):
                    self._sources[cluster][field].append(self._snapshot.names[names[row]])


def _join_overlapping(clusters: Iterable[Sequence[int]]) -> list[list[int]]:
    forest = MergeForest([])
    listed = []
    for cluster in clusters:
        for entity in cluster:
            listed.append(entity)
            if forest.kept(entity) != forest.kept(cluster[0]):
                forest.add(MergePair(len(listed), cluster[0], entity))
    joined: dict[int, list[int]] = defaultdict(list)
    for entity in dict.fromkeys(listed):
        joined[forest.kept(entity)].append(entity)
    return list(joined.values())


def _read_cells(snapshot: Snapshot, names: list[int]) -> dict[int, dict[int, Value]]:
    """By field, then by position in ``names``, both ascending. Values that an earlier merge hides stay out."""
    ids = np.array(names, dtype=np.int64)
    written = claims.from_entities(snapshot.unmerged.entities, ids)
    seen = claims.from_entities(snapshot.entities, snapshot.aliases.kept(ids)) if snapshot.aliases else written
    row_of = {name: row for row, name in enumerate(names)}
    cells: dict[int, dict[int, Value]] = defaultdict(dict)
    for key, claim in written.items():
        if claim == seen.get(snapshot.aliases.resolve(key)):
            cells[cell_field(key)][row_of[key[0]]] = claim.value
    return {field: dict(sorted(cells[field].items())) for field in sorted(cells)}


def _to_column(name: str, values: dict[int, Value], row_count: int) -> Column:
    """It is of numbers if most values are. Then a stray text, such as `n/a`, loses to any number."""
    texts: list[str | None] = [None] * row_count
    numbers = np.full(row_count, np.nan)
    for row, value in values.items():
        texts[row] = str(value)
        if isinstance(value, float) or (isinstance(value, int) and abs(value) <= _LARGEST_EXACT_INTEGER):
            numbers[row] = value
    if 2 * np.count_nonzero(~np.isnan(numbers)) <= len(values):
        return Column.from_texts(name, texts)
    return replace(Column.from_numbers(name, numbers), written=pa.array(texts, pa.string()))
