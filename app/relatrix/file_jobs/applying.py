"""The job `apply`: a copy of a file with just the changes that a person accepted from a review. Nothing is learned."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic import ValidationError

from relatrix.file_jobs import changing, wording
from relatrix.file_jobs.edited_copy import EditedCopy
from relatrix.file_jobs.edits import Edit, to_edits
from relatrix.file_jobs.locks import lock_cells
from relatrix.file_jobs.results import Part, Result
from relatrix.file_jobs.reviewing import checksum_of
from relatrix.file_jobs.sheets import Sheet, Source
from relatrix.ingest.problems import bad_option, shown
from relatrix.schemas.common import invalid_request
from relatrix.schemas.file_jobs import ApplyReport
from relatrix.schemas.reviews import AcceptedChanges, CellChange
from relatrix_models.tables import Change


def apply_changes(source: Source, review: bytes) -> Result[ApplyReport]:
    """`review` is the JSON of an earlier job's review of this very file."""
    try:
        accepted = AcceptedChanges.model_validate_json(review)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None
    if accepted.checksum != checksum_of(source):
        raise bad_option(f"{source.name} is not the file that these changes were found in, or has changed since.")

    by_sheet = defaultdict(list)
    for change in accepted.changes:
        by_sheet[change.sheet].append(change)
    edits = {sheet: _to_edits(source, sheet, by_sheet.pop(sheet.table.name, [])) for sheet in source.sheets}
    if by_sheet:
        raise bad_option(f"{source.name} has no table {shown(next(iter(by_sheet)))}. Read it as the review did.")

    report = ApplyReport(changed=sum(map(len, edits.values())))
    report.summary = wording.summarise_apply(report)
    parts: dict[str, Part] = {"table": EditedCopy(source, edits), "changes": changing.list_changes(source, edits)}
    return Result(report, [source], parts)


def _to_edits(source: Source, sheet: Sheet, accepted: Sequence[CellChange]) -> list[Edit]:
    """Refuses a change whose cell is not there, holds another text, or is one that no job changes."""
    if not accepted:
        return []
    locked = lock_cells(source, sheet)
    by_cell = {(change.row, change.column): change for change in accepted}
    for (row, column), change in by_cell.items():
        is_changeable = column in locked.locked and row < len(sheet.lines) and locked.may_change(row, column)
        if not is_changeable or sheet.columns[column].cells.texts[row].as_py() != change.old:
            raise bad_option(f"The change to {shown(column)} in row {row} does not fit {source.name}.")
    changes = [Change(one.row, one.column, one.new, one.reason, one.probability) for one in by_cell.values()]
    return [edit._replace(interval=by_cell[edit.row, edit.column].interval) for edit in to_edits(sheet, changes)]
