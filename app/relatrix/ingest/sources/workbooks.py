"""Workbooks as tables. calamine reads all three kinds, but gives no number formats, errors or bound on memory."""

import zipfile
from collections.abc import Iterator
from functools import partial

from relatrix.ingest.headers import column_number
from relatrix.ingest.problems import (
    bad_option,
    damage_refused,
    listed,
    require_fits_memory,
    shown,
    too_large,
    unreadable,
)
from relatrix.ingest.sources.batches import MOST_COLUMNS, Batch, Row, Table, batched
from relatrix.ingest.sources.sheet_cells import Sheet
from relatrix.ingest.sources.upload import Upload
from relatrix.schemas.common import Refusal
from relatrix.schemas.files import ImportOptions

_MOST_ROWS = 1_048_576
_MOST_WIDE_ROWS = 100  # one stray cell in the last column makes a row of 16,384
# Shared strings, styles and any one row are held in memory, so a tiny upload must not unpack into a huge part.
_SMALL_PART_BYTES = 10 * 2**20
_MOST_PACKING_RATIO = 100


def sheets(upload: Upload, options: ImportOptions) -> list[Table]:
    """A table for each sheet, or for the one that the option `sheet` names."""
    with damage_refused("workbook"):
        found = list(_open_sheets(upload))
    if options.sheet:
        found = [_find_sheet(found, options.sheet)]
    return [Table(partial(_batches, sheet, options), sheet.name, hidden=sheet.hidden) for sheet in found]


def _open_sheets(upload: Upload) -> Iterator[Sheet]:
    """Each format's library is loaded only when it is needed."""
    if upload.format == "xls":
        from relatrix.ingest.sources.xls import xls_sheets

        return xls_sheets(upload.file)
    _check_archive(upload)
    if upload.format == "ods":
        from relatrix.ingest.sources.ods import ods_sheets

        return ods_sheets(upload.file)
    from relatrix.ingest.sources.xlsx import xlsx_sheets

    return xlsx_sheets(upload.file)


def _find_sheet(found: list[Sheet], name: str) -> Sheet:
    """By its exact name, by its name in any letter case, or by its number from 1."""
    chosen = [sheet for sheet in found if sheet.name == name]
    chosen += [sheet for sheet in found if sheet.name.strip().casefold() == name.strip().casefold()]
    if number := column_number(name):
        chosen += found[number - 1 : number]
    if not chosen:
        names = listed([sheet.name for sheet in found])
        raise bad_option(f"The workbook has no sheet {shown(name)}. Pass one of {names} as `sheet`.")
    return chosen[0]


def _batches(sheet: Sheet, options: ImportOptions) -> Iterator[Batch]:
    with damage_refused("workbook"):
        yield from batched(_spread_merged_cells(_wanted_rows(sheet, options), sheet), typed=True)


def _wanted_rows(sheet: Sheet, options: ImportOptions) -> Iterator[tuple[int, Row]]:
    """The rows that have cells, and that the options do not leave out."""
    wide_rows = 0
    for number, row in sheet.rows():
        if number > _MOST_ROWS:
            raise ValueError(f"a sheet has more than {_MOST_ROWS:,} rows")
        if not any(row) or number <= options.skip_lines or (options.comment and row[0].startswith(options.comment)):
            continue
        wide_rows += len(row) > MOST_COLUMNS
        if wide_rows > _MOST_WIDE_ROWS:
            cause = f"over {_MOST_WIDE_ROWS} rows of the sheet {shown(sheet.name)} go past column {MOST_COLUMNS:,}"
            raise unreadable(f"{cause}. Delete those cells, or split the sheet.", number)
        yield number, row


def _spread_merged_cells(rows: Iterator[tuple[int, Row]], sheet: Sheet) -> Iterator[tuple[int, Row]]:
    """A merged cell counts in each of its rows. It is not spread across, or a title would look like a fact."""
    open_merges: dict[int, tuple[int, str]] = {}  # by column, the last row and the cell
    for number, row in rows:
        for column, (last_row, cell) in open_merges.items():
            if number <= last_row:
                row = row + [""] * (column + 1 - len(row))
                row[column] = cell
        if sheet.merges:
            for column, cell in enumerate(row):
                if last_row := sheet.merges.get((number, column), 0):
                    open_merges[column] = last_row, cell
        if len(row) == 1:
            row = [*row, ""]  # a cell alone would stand for a row that was not parsed
        yield number, row


def _check_archive(upload: Upload) -> None:
    """Refuses a zip archive that is no workbook, or that would cost far more to read than its size suggests."""
    with zipfile.ZipFile(upload.file) as archive:
        parts = archive.infolist()
        unpacked_bytes = sum(part.file_size for part in parts)  # zipfile unpacks no more than a part declares
        if unpacked_bytes > upload.max_bytes:
            raise too_large(upload.max_bytes)
        if upload.format == "ods":
            require_fits_memory(unpacked_bytes)
        elif not any(part.filename.endswith("workbook.xml") for part in parts):
            cause = "the file is a zip archive but no workbook. Unpack it, or save it as xlsx or CSV."
            raise unreadable(cause, code="unsupported_format")
        for part in parts:
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("a part is packed in a way that workbooks do not use")
            if part.file_size > max(_SMALL_PART_BYTES, _MOST_PACKING_RATIO * part.compress_size):
                raise Refusal(413, "too_large", "The workbook unpacks far more than real ones do. Save it as CSV.")
            with archive.open(part) as content:
                if b"<!ENTITY" in content.read(_SMALL_PART_BYTES).replace(b"\0", b""):
                    raise ValueError("a part declares XML entities")
