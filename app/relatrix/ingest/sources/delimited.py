"""CSV and TSV as people save them: finding the separator and what quotes mean."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from relatrix.ingest import escapes, headers
from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import ambiguous, bad_option, shown
from relatrix.ingest.sources import text
from relatrix.ingest.sources.batches import SAMPLE_ROWS, Line, Row, Table, filled, row_fault
from relatrix.ingest.sources.dialect import Dialect
from relatrix.ingest.sources.upload import Upload
from relatrix.schemas.files import ImportOptions

_DELIMITERS = {"tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_NAMES = {delimiter: name for name, delimiter in _DELIMITERS.items()}
_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*[\r\n]*', re.IGNORECASE)


def delimited_table(upload: Upload, collector: Collector, delimiter: str | None = None) -> Table:
    options = collector.options
    skip = options.skip_lines
    head = next(filter(None, text.line_blocks(upload.file, skip)), [])[:SAMPLE_ROWS]
    if hint := _HINT.fullmatch("".join(head[:1])):
        skip, head, delimiter = skip + 1, head[1:], hint[1]
    delimiter = stated_delimiter(options) or delimiter or _sniff(head, upload.format, collector)
    exported = "".join(head[:1]).rstrip("\r\n").split(delimiter) in (escapes.HEADER, escapes.HEADER[:3])
    dialect = Dialect(delimiter, options.quotes != "keep", options.comment, exported)
    blocks = partial(text.line_blocks, upload.file, skip)
    if delimiter == "\t" and not options.quotes and text.contains(upload.file, b'"'):
        rows = dialect.rows(blocks(), skip + 1)
        dialect = replace(dialect, quoted=_quotes_wrap_cells(head, rows, dialect, collector))
    return Table(lambda: dialect.batches(blocks(), skip + 1), delimiter=delimiter)


def stated_delimiter(options: ImportOptions) -> str | None:
    if not options.delimiter:
        return None
    delimiter = _DELIMITERS.get(options.delimiter.lower(), options.delimiter.replace("\\t", "\t"))
    if len(delimiter) != 1 or delimiter in '"\r\n\0' or not (delimiter.isascii() or delimiter.isprintable()):
        raise bad_option(f"delimiter={shown(delimiter)} should be one character, or one of {', '.join(_DELIMITERS)}.")
    return delimiter


def _sample(head: list[str], dialect: Dialect) -> list[Line]:
    return [Line(number, row) for number, row in dialect.rows(iter([head]), 1) if any(map(str.strip, row))]


def _sniff(head: list[str], format_: str, collector: Collector) -> str:
    """The separator that gives a known header or, failing that, the most rows of one width."""
    options = collector.options
    # Without quoting, a stray quote cannot hide a tab.
    marks = [mark for mark in "\t,;|" if mark == "\t" or mark != options.split]
    samples = {mark: _sample(head, Dialect(mark, mark != "\t", options.comment)) for mark in marks}
    found = {mark: headers.find_header(sample, options) for mark, sample in samples.items()}
    headed = {mark: samples[mark][index] for mark, index in found.items() if index is not None}
    if headed and options.header is not False:
        return min(headed, key=lambda mark: (headers.is_remark(headed[mark].cells), headed[mark].number))
    fewest = 2 if options.relation else 3
    shares = {mark: _regular_share(sample, fewest) for mark, sample in samples.items()}
    pairs = {mark: _regular_share(sample, 2) for mark, sample in samples.items()}
    # Lists in cells are not in every row, or not of one length. The commas of prose have spaces after them.
    tight = [mark for mark in marks if not any(mark + " " in line for line in head)]
    even = [mark for mark in tight if pairs[mark] == 1]
    if not any(shares.values()) or (even and max(shares.values()) < 1):
        shares = pairs
    best = [mark for mark, share in shares.items() if share == max(shares.values())]
    if shares["\t"] > 0.5:  # names seldom hold tabs
        return "\t"
    if shares[best[0]] < 0.5 and not (options.filename or "").lower().removesuffix(".gz").endswith(".csv"):
        spaced = _sample(head, Dialect(" ", comment=options.comment))
        widths = [len(filled(row)) for _, row in spaced if not headers.is_remark(row) and row[0] not in ("%", "!")]
        widths = widths[widths[:1] == [1] :]  # benchmarks start with the number of their rows
        if len(widths) > 1 and min(widths) == max(widths) > 1:
            return " "
    if not shares[best[0]]:
        return "\t" if format_ == "tsv" else ","
    best = [mark for mark in best if mark in tight] or best
    if len(best) > 1:
        choices = " or ".join(f"delimiter={_NAMES[mark]}" for mark in best)
        raise ambiguous(f"more than one separator splits the rows evenly. Pass {choices}.")
    if others := [mark for mark in even if mark != best[0]]:
        detail = f"Rows were split at each {_NAMES[best[0]]}. If those separate the items of a list, pass `split`"
        collector.warn("delimiter_guessed", f"{detail} and delimiter={_NAMES[others[0]]}.")
    return best[0]


def _regular_share(sample: list[Line], fewest: int) -> float:
    widths = Counter(len(row) for _, row in sample if not row[0].startswith(("# ", "##")))
    return max((count for width, count in widths.items() if width >= fewest), default=0) / max(1, widths.total())


def _quotes_wrap_cells(
    head: list[str], rows: Iterator[tuple[int, Row]], dialect: Dialect, collector: Collector
) -> bool:
    """Spreadsheets quote a TSV's cells as in CSV, but most programs write names as they are, quotes and all."""
    literal = [row for _, row in _sample(head, replace(dialect, quoted=False))]
    first = next((row for row in literal if len(row) > 1 and not headers.is_remark(row)), [""])
    if {"node1", "node2"} <= set(first):  # in KGTK, quotes tell a string from a node
        return False
    quoted = [len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in first]
    if all(quoted) or (any(quoted) and headers.end_columns(first)):
        return True
    for number, row in rows:
        # Two stray quotes pair up and swallow the tabs between them. Read as they are, the lines are whole.
        lines = "\t".join(row).splitlines() if type(row) is list and "\t" in "".join(row) else []
        if row_fault(row) or (lines and all(line.count("\t") == len(first) - 1 for line in lines if line)):
            detail = f"Line {number} has a stray double quote, so all quotes were read as part of names."
            collector.warn("quotes_kept", f"{detail} If they wrap cells, correct that line and pass quotes=strip.")
            return False
    if not dialect.exported and any(cell.startswith('"') for row in literal for cell in row):
        detail = "Double quotes around cells were removed. If they belong to the names, pass quotes=keep."
        collector.warn("quotes_stripped", detail)
    return True
