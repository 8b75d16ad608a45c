"""The jobs `dedupe` and `match`: which rows of one source, or of two, stand for one thing."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.file_jobs import wording
from relatrix.file_jobs.new_table import CopiedColumn, NewTable, ResultColumn, own_columns, row_numbers, unused_name
from relatrix.file_jobs.results import Result
from relatrix.file_jobs.sheets import Source
from relatrix.ingest.writing.columns import OutputColumn
from relatrix.schemas.common import Notice
from relatrix.schemas.file_jobs import (
    LISTED_ITEMS,
    SURE,
    DedupeParameters,
    DedupeReport,
    MatchParameters,
    MatchReport,
    PairToCheck,
)
from relatrix_models.fitting import Control
from relatrix_models.matching import (
    ColumnEvidence,
    Deduplication,
    MatchingWarning,
    RowPairs,
    deduplicate,
    match_tables,
    merge_clusters,
)

Rows = NDArray[np.int64]

_PROBABILITY_DECIMALS = 4


def dedupe_source(source: Source, parameters: DedupeParameters, control: Control) -> Result[DedupeReport]:
    sheet = source.only_sheet
    found = deduplicate(sheet.table, min_probability=parameters.min_probability, control=control)
    report = DedupeReport(
        rows=len(found.clusters),
        things=len(found.probabilities),
        clusters=int((np.bincount(found.clusters) > 1).sum()),
        unsure=int((found.probabilities < SURE).sum()),
        to_check=_describe_pairs(source, source, found.to_check),
        warnings=[*_reading_warnings(source), *_as_notices(found.warnings)],
    )
    report.summary = wording.summarise_dedupe(report)
    every_row = np.arange(len(found.clusters))
    first_rows = np.unique(found.clusters, return_index=True)[1]
    repeats = every_row[first_rows[found.clusters] != every_row]

    def clustered_rows() -> list[ResultColumn]:
        return [*_cluster_columns(source, found, found.clusters), *own_columns(source, sheet, every_row)]

    def repeated_rows() -> list[ResultColumn]:
        originals = first_rows[found.clusters[repeats]]
        return [
            _row_names("row", source, repeats),
            _row_names("same_as", source, originals),
            _probabilities("probability", found.probabilities[found.clusters[repeats]]),
            _reasons(found.explain(originals, repeats)),
        ]

    parts = {
        "table": NewTable(clustered_rows, source.frame, every_row),
        "changes": NewTable(repeated_rows, source.frame),
        "merged": NewTable(lambda: _merged_columns(source, found, first_rows), source.frame),
    }
    return Result(report, [source], parts)


def match_sources(left: Source, right: Source, parameters: MatchParameters, control: Control) -> Result[MatchReport]:
    tables = [left.only_sheet.table, right.only_sheet.table]
    found = match_tables(
        *tables, many=parameters.many or None, min_probability=parameters.min_probability, control=control
    )
    matches = found.matches
    named_warnings = [
        Notice(code=warning.code, detail=f"{source.name}: {warning.detail}")
        for source in (left, right)
        for warning in _reading_warnings(source)
    ]
    report = MatchReport(
        rows=[len(table) for table in tables],
        matches=len(matches),
        unsure=int((matches.probabilities < SURE).sum()),
        to_check=_describe_pairs(left, right, found.to_check),
        warnings=[*named_warnings, *_as_notices(found.warnings)],
    )
    report.summary = wording.summarise_match(report, len(np.unique(matches.left)), len(np.unique(matches.right)))

    def pairs() -> list[ResultColumn]:
        names = [_row_names("left", left, matches.left), _row_names("right", right, matches.right)]
        return [*names, _probabilities("probability", matches.probabilities)]

    def cells(side: str, source: Source, rows: Rows) -> list[CopiedColumn]:
        sheet = source.only_sheet
        return [copy for copy in own_columns(source, sheet, rows, f"{side}_") if copy.column.name != sheet.table.key]

    def side_by_side() -> list[ResultColumn]:
        return [*pairs(), *cells("left", left, matches.left), *cells("right", right, matches.right)]

    like = right.frame if left.frame is None else left.frame
    parts = {
        "table": NewTable(side_by_side, like),
        "changes": NewTable(lambda: [*pairs(), _reasons(found.explain(matches.left, matches.right))], like),
    }
    return Result(report, [left, right], parts)


def _merged_columns(source: Source, found: Deduplication, first_rows: Rows) -> list[ResultColumn]:
    """A row for each cluster. `rows` names its members, and `taken_from` the cells that are not its first member's."""
    sheet = source.only_sheet
    merged = merge_clusters(sheet.table, found.clusters)
    source_rows = dict(zip((column.name for column in sheet.table.columns), merged.source_rows.T, strict=True))
    naming = _row_names("", source, np.arange(len(found.clusters)))
    names = (naming.to_output() if isinstance(naming, CopiedColumn) else naming).texts.fill_null("")

    offsets = np.concatenate([[0], np.cumsum(np.bincount(found.clusters))])
    members = pa.ListArray.from_arrays(offsets, names.take(np.argsort(found.clusters, kind="stable")))
    origins = pa.repeat("", len(first_rows))
    cells = []
    for column in sheet.columns.values():
        rows = source_rows.get(column.name, first_rows)
        cells.append(CopiedColumn(column.heading, source, sheet, column, rows))
        differs = pc.not_equal(*(column.cells.texts.take(some).fill_null("") for some in (rows, first_rows)))
        with_this = pc.binary_join_element_wise(origins, f"; {column.heading}: ", names.take(rows), "")
        origins = pc.if_else(differs, with_this, origins)
    origins = pc.if_else(pc.equal(origins, ""), None, pc.utf8_slice_codeunits(origins, len("; ")))
    return [
        *_cluster_columns(source, found, np.arange(len(first_rows))),
        OutputColumn.from_array(unused_name("rows", sheet), pc.binary_join(members, ", ")),
        OutputColumn.from_array(unused_name("taken_from", sheet), origins),
        *cells,
    ]


def _cluster_columns(source: Source, found: Deduplication, clusters: Rows) -> list[OutputColumn]:
    sheet = source.only_sheet
    return [
        OutputColumn.from_values(unused_name("cluster", sheet), clusters + 1, pa.int64()),
        _probabilities(unused_name("probability", sheet), found.probabilities[clusters]),
    ]


def _row_names(heading: str, source: Source, rows: Rows) -> ResultColumn:
    """Their ids or, where there are none, their numbers."""
    sheet = source.only_sheet
    if sheet.table.key is None:
        return row_numbers(heading, source, sheet, rows)
    return CopiedColumn(heading, source, sheet, sheet.columns[sheet.table.key], rows)


def _probabilities(heading: str, probabilities: NDArray[np.float64]) -> OutputColumn:
    return OutputColumn.from_values(heading, probabilities.round(_PROBABILITY_DECIMALS), pa.float64())


def _reasons(evidence: list[list[ColumnEvidence]]) -> OutputColumn:
    """Such as `same: name, phone; different: address`."""
    reasons = []
    for columns in evidence:
        groups = {
            agreement: [column.left_column for column in columns if column.agreement == agreement]
            for agreement in ("same", "similar", "different")
        }
        reasons.append("; ".join(f"{agreement}: {', '.join(names)}" for agreement, names in groups.items() if names))
    return OutputColumn.from_values("reason", reasons, pa.string())


def _describe_pairs(left: Source, right: Source, pairs: RowPairs) -> list[PairToCheck]:
    return [
        PairToCheck(
            left=left.row_name(left.only_sheet, int(pairs.left[index])),
            right=right.row_name(right.only_sheet, int(pairs.right[index])),
            probability=round(float(pairs.probabilities[index]), _PROBABILITY_DECIMALS),
        )
        for index in range(min(len(pairs), LISTED_ITEMS))
    ]


def _reading_warnings(source: Source) -> list[Notice]:
    """But for those of values that differ only in case or spacing, which are compared as one."""
    return [warning for warning in source.warnings if warning.code != "similar_values"]


def _as_notices(warnings: Iterable[MatchingWarning]) -> list[Notice]:
    return [Notice(code=warning.code, detail=warning.detail) for warning in warnings]
