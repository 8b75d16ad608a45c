"""Whether each row of a table holds."""

import re
from functools import cached_property

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector
from relatrix.ingest.edges.columns import label, truth_key
from relatrix.ingest.edges.layout import Layout
from relatrix.ingest.problems import shown
from relatrix.ingest.sources.batches import Batch, Table, initial, matches, why_unusable

NOT = r"^\s*NOT(\||\s*$)"  # the qualifier of ontology annotations, alone or as in NOT|enables
_DENYING = rf"(?i){NOT}|^\s*false\s*$"


class Truth:
    def __init__(self, table: Table, layout: Layout, collector: Collector) -> None:
        self._table, self._layout, self._collector = table, layout, collector
        self._column = layout.columns.holds or 0
        self._name = label(layout.header, self._column)
        self._negating = truth_key(self._name) in headers.NEGATING | headers.PERHAPS_NEGATING

    def of(self, batch: Batch) -> NDArray[np.int8]:
        """1 for a true row, 0 for a false one, and -1 for one that was reported as bad."""
        subject, _, object_, holds = self._layout.columns
        for column, cells in enumerate([] if self._collector.options.holds or holds is not None else batch.cells):
            if column not in (subject, object_) and matches(cells.filter(initial(cells, "NnFf")), _DENYING).any():
                remedy = f"If they are false, pass holds={label(self._layout.header, column)}."
                self._collector.warn("truth_ignored", f"Rows that are marked NOT or false were read as true. {remedy}")
        if holds is None:
            return np.ones(len(batch.lines), np.int8)
        marks = pc.coalesce(batch.typed(holds), batch.column(holds), "").dictionary_encode()
        truths: NDArray[np.int8] = np.fromiter(map(self._meaning, marks.dictionary.to_pylist()), np.int8)[marks.indices]
        for line, row in batch.take(truths < 0).rows():
            fault = why_unusable(row[holds]) or f"holds {shown(row[holds])}, which is neither true nor false"
            self._collector.bad_row(line, f"the column {shown(self._name)} {fault} (holds=none ignores it)")
        return truths

    def _meaning(self, mark: str) -> int:
        word, name, stated = mark.strip().casefold(), shown(self._name), self._collector.options.holds
        if not word:
            if self._table.keys is None and not self._negating:
                self._collector.warn("truth_missing", f"Rows with nothing in {name} were read as true.")
            return 1
        if word not in headers.TRUTH_VALUES and not re.match(NOT, word.upper()):
            return 1 if stated and not why_unusable(mark) and self._has_qualifiers else -1
        holds = headers.TRUTH_VALUES.get(word, self._negating) != self._negating
        if not holds and not stated and truth_key(self._name) not in ("holds", "negated"):
            detail = f"The column {name} marked rows as false. To ignore it, pass holds=none."
            self._collector.warn("truth_column", detail)
        return holds

    @cached_property
    def _has_qualifiers(self) -> bool:
        """Beside NOT, any other word is a qualifier that denies nothing."""
        return any(matches(batch.column(self._column), NOT).any() for batch in self._table.batches())
