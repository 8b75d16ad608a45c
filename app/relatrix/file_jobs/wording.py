"""Each job's report in sentences."""

from collections.abc import Mapping, Sequence

from relatrix.file_jobs.edits import Edit
from relatrix.file_jobs.sheets import Sheet
from relatrix.ingest.problems import shown
from relatrix.schemas.file_jobs import (
    SURE,
    ApplyReport,
    CleanReport,
    DedupeReport,
    FillReport,
    MatchReport,
    PairToCheck,
)

_SHOWN_ITEMS = 5  # enough to see what kind they are


def summarise_fill(report: FillReport) -> list[str]:
    if not report.columns:
        return ["Filled 0 cells: there were no blanks."]
    lines = []
    for column in report.columns:
        for left in column.left:
            where = _column_name(column.name, column.sheet)
            lines.append(f"Left {_count(left.count, 'blank')} in {where}: {left.reason.removesuffix('.')}.")
    blank = sum(column.blank for column in report.columns)
    left_alone = f", and left {blank - report.filled:,} blank" if blank > report.filled else ""
    return [*lines, f"Filled {_count(report.filled, 'cell')}{left_alone}."]


def summarise_clean(report: CleanReport, edits: Mapping[Sheet, Sequence[Edit]]) -> list[str]:
    lines = []
    for sheet, sheet_edits in edits.items():
        examples: dict[str, Edit] = {}
        for edit in sorted(sheet_edits, key=lambda edit: edit.old_text is None):  # a repair says more than a fill
            examples.setdefault(edit.column, edit)
        for column in report.columns:
            if column.changed and column.sheet in (None, sheet.table.name):
                edit = examples[column.name]
                where = _column_name(column.name, column.sheet)
                example = f"{_cell(edit.old_text)} to {_cell(edit.text)}. {edit.reason.removesuffix('.')}"
                lines.append(f"Changed {_count(column.changed, 'cell')} in {where}, such as {example}.")
    if report.odd:
        lines.append(f"Left {_count(report.odd, 'odd cell')} unchanged, for want of a likely repair. The oddest:")
    for cell in report.odd_cells[:_SHOWN_ITEMS]:
        lines.append(f"  {cell}, {shown(cell.column)}: {_cell(cell.value)}. {_sentence(cell.reason)}")
    if report.rows_to_check:
        rows = ", ".join(map(str, report.rows_to_check[:_SHOWN_ITEMS]))
        more = len(report.rows_to_check) - _SHOWN_ITEMS
        rows += f" and {more} more" if more > 0 else ""
        lines.append(f"To teach it more, correct these rows and give them back as examples: {rows}.")
    learned = f", after learning from {_count(report.examples, 'corrected row')}" if report.examples else ""
    return [*lines, f"Changed {_count(report.changed, 'cell')}{learned}."]


def summarise_apply(report: ApplyReport) -> list[str]:
    return [f"Changed {_count(report.changed, 'cell')}."]


def summarise_dedupe(report: DedupeReport) -> list[str]:
    lines = [f"Took {_count(report.rows, 'row')} for {_count(report.things, 'thing')}."]
    if report.unsure:
        clusters = _count(report.clusters, "cluster")
        lines.append(f"Of {clusters} with several rows, check {report.unsure:,} under {SURE:.0%}.")
    return [*lines, *_pairs_to_check(report.to_check)]


def summarise_match(report: MatchReport, left_matched: int, right_matched: int) -> list[str]:
    left_rows, right_rows = report.rows
    lines = [f"Matched {left_matched:,} of {_count(left_rows, 'row')} with {right_matched:,} of {right_rows:,}."]
    if report.unsure:
        lines.append(f"Check the last {report.unsure:,}, which are under {SURE:.0%} likely.")
    return [*lines, *_pairs_to_check(report.to_check)]


def _pairs_to_check(pairs: list[PairToCheck]) -> list[str]:
    if not pairs:
        return []
    listed = [f"  {pair.left} and {pair.right} ({pair.probability:.0%})" for pair in pairs[:_SHOWN_ITEMS]]
    return ["Left apart, but perhaps one thing:", *listed]


def _column_name(name: str, sheet: str | None) -> str:
    return f"{shown(name)} of {shown(sheet)}" if sheet else shown(name)


def _cell(text: str | None) -> str:
    return "a blank" if text is None else shown(text)


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
