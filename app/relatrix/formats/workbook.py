"""Excel workbooks, a row at a time."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from typing import Any, BinaryIO
from xml.parsers import expat

import openpyxl
from openpyxl.utils.escape import unescape

from relatrix.formats.cells import Row, batched, filled, unusable
from relatrix.formats.collector import Collector
from relatrix.formats.columns import column_number
from relatrix.formats.layout import find_header
from relatrix.formats.problems import ambiguous, bad_option, listed, shown, too_large, unreadable
from relatrix.formats.table import read_table, take_sample
from relatrix.schemas.common import Refusal
from relatrix.schemas.files import ImportOptions, Reading

# openpyxl warns of each feature that it would lose on saving, and we never save.
warnings.filterwarnings("ignore", module="openpyxl")

_EXCEL_ROWS = 1_048_576
_EXCEL_DIGITS = 15
# Cells further right are not read, or one stray cell in each row would stand for 16,384.
_COLUMNS = 1_024
_PEEKED_ROWS = 200
# Shared strings, styles and any one row are held in memory, so a tiny upload must not unpack into a huge part.
_SMALL_PART_BYTES = 10 * 2**20
_PACKING_RATIO = 100


def read_workbook(file: BinaryIO, collector: Collector, max_bytes: int) -> Reading:
    with _as_refusal():
        _check_archive(file, max_bytes)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    with closing(book):
        sheet = _choose_sheet(book.worksheets, collector)
        converted: set[str] = set()
        batches = batched(_lines(sheet, collector.options, converted))
        reading = read_table(batches, "xlsx", collector, sample=take_sample(batches))
    if example := next((name for name in collector.names if name in converted), None):
        collector.warn(
            "converted_cells",
            f"Some names come from dates or very long numbers, such as {shown(example)}. Spreadsheets make those out "
            "of codes like MARCH1; if that happened, format the cells as text and type them again.",
        )
    reading.sheet = str(sheet.title)
    return reading


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception as error:  # openpyxl has no exception of its own: damage surfaces as almost any other
        raise unreadable(
            f"the workbook is damaged or cut short ({shown(str(error))}). Open it and save it again as xlsx or CSV."
        ) from None


def _check_archive(file: BinaryIO, max_bytes: int) -> None:
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        # zipfile never unpacks more than the size that a part declares.
        if sum(part.file_size for part in parts) > max_bytes:
            raise too_large(max_bytes)
        if not any(part.filename.endswith("workbook.xml") for part in parts):
            cause = "the file is a zip archive but no xlsx workbook. Unpack it, or save it as xlsx or CSV."
            raise unreadable(cause, code="unsupported_format")
        for part in parts:
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("a part is packed in a way that workbooks do not use")
            if part.file_size > max(_SMALL_PART_BYTES, _PACKING_RATIO * part.compress_size):
                raise Refusal(413, "too_large", "The workbook unpacks far more than real ones do. Save it as CSV.")
            with archive.open(part) as content:
                _refuse_entities(content)


def _refuse_entities(part: Any) -> None:
    """Reads up to the first element, which is where XML can declare entities that expand without bound."""

    def found(*_: object) -> None:
        raise ValueError("a part declares XML entities")

    def stop(*_: object) -> None:
        raise expat.ExpatError

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = found
    parser.StartElementHandler = stop
    with suppress(expat.ExpatError):
        parser.ParseFile(part)


def _choose_sheet(sheets: list[Any], collector: Collector) -> Any:
    options = collector.options
    titles = [str(sheet.title) for sheet in sheets]
    if options.sheet:
        return sheets[_named_sheet(options.sheet, titles)]
    promise = [_promise(sheet, options) for sheet in sheets]
    if not any(promise):
        raise unreadable("the workbook has no sheet with anything in it. Save it as an ordinary xlsx workbook or CSV.")
    best = [index for index, value in enumerate(promise) if value == max(promise)]
    if len(best) > 1:
        raise ambiguous(f"several sheets could hold the facts: {listed([titles[i] for i in best])}. Pass sheet=NAME.")
    if others := [title for index, title in enumerate(titles) if promise[index] and index != best[0]]:
        detail = f"Only the sheet {shown(titles[best[0]])} was read. To read one of {listed(others)}, pass sheet=NAME."
        collector.warn("other_sheets", detail)
    return sheets[best[0]]


def _named_sheet(name: str, titles: list[str]) -> int:
    if name in titles:
        return titles.index(name)
    folded = [title.strip().casefold() for title in titles]
    if name.strip().casefold() in folded:
        return folded.index(name.strip().casefold())
    if (number := column_number(name)) and number <= len(titles):
        return number - 1
    raise bad_option(f"The workbook has no sheet {shown(name)}. Pass one of {listed(titles)} as `sheet`.")


def _promise(sheet: Any, options: ImportOptions) -> float:
    """A known header beats a table, which beats a note, which beats nothing. Hidden sheets lose ties."""
    sample = take_sample(batched(islice(_lines(sheet, options, set()), _PEEKED_ROWS)))
    if not sample:
        return 0
    is_table = any(len(filled(row)) >= (2 if options.relation else 3) for _, row in sample)
    promise = 3 if find_header(sample, options) is not None else 1 + is_table
    return promise if sheet.sheet_state == "visible" else promise - 0.5


def _lines(sheet: Any, options: ImportOptions, converted: set[str]) -> Iterator[tuple[int, Row]]:
    """The rows that are not empty. `converted` gathers the cells that may no longer be what was typed."""
    with _as_refusal():
        sheet.reset_dimensions()  # some programs state too small a size, and rows beyond it would be lost
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if number > _EXCEL_ROWS:
                raise ValueError(f"a sheet has more than {_EXCEL_ROWS:,} rows")
            if cells and number > options.skip_lines:
                row = [_text(cell, converted) for cell in cells[:_COLUMNS]]
                if any(row):
                    yield number, row


def _text(cell: Any, converted: set[str]) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return unusable(f"is the spreadsheet error {shown(str(value))}")
    if isinstance(value, str):
        return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16") if "_x" in value else value
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | float):
        if abs(value) < 10**_EXCEL_DIGITS:
            return f"{value:.{_EXCEL_DIGITS}g}"
        value = int(value)
    elif isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    text = value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
    converted.add(text)
    return text
