"""Whether each row of a table of facts is true."""

import re
from collections import defaultdict
from functools import cached_property

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector
from relatrix.ingest.edges.columns import label, truth_key
from relatrix.ingest.edges.layout import Layout
from relatrix.ingest.problems import ambiguous, shown
from relatrix.ingest.sources.batches import Batch, Table, Texts, cell_at, initial, matches, why_unusable
from relatrix.ingest.tables.headings import is_some_id

NOT = r"^\s*NOT(\||\s*$)"  # the qualifier of ontology annotations, alone or as in NOT|enables
TRUE = 1
FALSE = 0
BAD_ROW = -1

_DENYING = rf"(?i){NOT}|^\s*false\s*$"
_NEVER_TRUTH = {"", "key", "index", "directed"}  # headings of row numbers, and of what graph formats say of an edge
_PLAINLY_FALSE = {*headers.FALSE_WORDS, "-1", "-1.0"}  # a column of nothing but `0`, `f` or `n` could be anything
_FIRST_CELLS = 20  # these rule most columns out, at no cost


class TruthColumn:
    """Reads the column that says whether a row is true."""

    def __init__(self, table: Table, layout: Layout, column: int, collector: Collector) -> None:
        self._table = table
        self._column = column
        self._collector = collector
        self._name = label(layout.header, column)
        self._is_negating = truth_key(self._name) in headers.NEGATING | headers.PERHAPS_NEGATING

    def read(self, batch: Batch) -> NDArray[np.int8]:
        """TRUE or FALSE for each row, or BAD_ROW for one that has been reported."""
        marks = _marks(batch, self._column).dictionary_encode()
        meanings = np.fromiter(map(self._meaning, marks.dictionary.to_pylist()), np.int8)
        truths: NDArray[np.int8] = meanings[marks.indices]
        for line, row in batch.take(truths == BAD_ROW).rows():
            mark = row[self._column]
            fault = why_unusable(mark) or f"holds {shown(mark)}, which is neither true nor false"
            self._collector.bad_row(line, f"the column {shown(self._name)} {fault} (holds=none ignores it)")
        return truths

    def _meaning(self, mark: str) -> int:
        word = mark.strip().casefold()
        is_stated = bool(self._collector.options.holds)
        if not word:
            if self._table.keys is None and not self._is_negating:
                self._collector.warn("truth_missing", f"Rows with nothing in {shown(self._name)} were read as true.")
            return TRUE
        if word in headers.TRUTH_VALUES:
            holds = headers.TRUTH_VALUES[word] != self._is_negating
        elif re.match(NOT, word.upper()):
            holds = False
        else:
            is_qualifier = is_stated and not why_unusable(mark) and self._has_qualifiers
            return TRUE if is_qualifier else BAD_ROW
        if not holds and not is_stated and truth_key(self._name) not in ("holds", "negated"):
            detail = f"The column {shown(self._name)} marked rows as false. To ignore it, pass holds=none."
            self._collector.warn("truth_column", detail)
        return TRUE if holds else FALSE

    @cached_property
    def _has_qualifiers(self) -> bool:
        """Beside NOT, any other word is a qualifier that denies nothing."""
        return any(matches(batch.column(self._column), NOT).any() for batch in self._table.batches())


class UnreadTruths:
    """Watches a table with no truth column for another that may mark rows as false, which would be stored as true."""

    def __init__(self, layout: Layout, collector: Collector) -> None:
        self._layout = layout
        self._collector = collector
        self._words: dict[int, set[str]] = defaultdict(set)  # by column, while all are truth values
        self._with_not: set[int] = set()
        self._ruled_out = set(layout.columns.used)
        for column, heading in enumerate(layout.header):
            if headers.key(heading) in _NEVER_TRUTH or is_some_id(heading):
                self._ruled_out.add(column)

    def watch(self, batch: Batch) -> None:
        """Notes which of the unread columns hold only truth values in this batch, or say NOT."""
        for column, cells in enumerate(batch.cells):
            if column in (self._layout.columns.subject, self._layout.columns.object):
                continue
            if column not in self._ruled_out:
                self._gather_words(column, _marks(batch, column))
            suspects = cells.filter(initial(cells, "NnFf"))
            if not matches(suspects, _DENYING).any():
                continue
            if column != self._layout.columns.relation and matches(suspects, NOT).any():
                self._with_not.add(column)
            remedy = f"If they are false, pass holds={label(self._layout.header, column)}."
            self._collector.warn("truth_ignored", f"Rows that are marked NOT or false were read as true. {remedy}")

    def _gather_words(self, column: int, marks: Texts) -> None:
        for some in (marks[:_FIRST_CELLS], marks):
            words = {mark.strip().casefold() for mark in some.unique().to_pylist()} - {""}
            if not words <= headers.TRUTH_VALUES.keys():
                self._ruled_out.add(column)
                self._words.pop(column, None)
                return
            self._words[column] |= words

    def refuse_if_any(self) -> None:
        """After the last batch: raises `ambiguous_file` if an unread column may mark rows as false."""
        columns = set(self._with_not)
        for column, words in self._words.items():
            has_both = len({headers.TRUTH_VALUES[word] for word in words}) == 2
            if has_both or words & _PLAINLY_FALSE:
                columns.add(column)
        if columns:
            column = min(columns)
            name = label(self._layout.header, column)
            described = shown(name) if cell_at(self._layout.header, column) else name
            remedy = f"Pass holds={name} if it does, or holds=none to read every row as true."
            raise ambiguous(f"the column {described} may say which rows are false. {remedy}")


def _marks(batch: Batch, column: int) -> Texts:
    """A column's cells, with a typed truth value or number in its plain form."""
    return pc.coalesce(batch.typed(column), batch.column(column), "")
