"""CSV and TSV as people save them: finding the separator and what quotes mean."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import BinaryIO

from relatrix.formats import escapes, headers, text
from relatrix.formats.cells import Batch, Line, filled, why_unusable
from relatrix.formats.collector import Collector
from relatrix.formats.layout import find_header, is_remark
from relatrix.formats.problems import ambiguous, bad_option, shown
from relatrix.formats.splitting import Dialect, split_rows
from relatrix.formats.table import read_table, take_sample
from relatrix.schemas.files import ImportOptions, Reading

_DELIMITERS = {"tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_NAMES = {delimiter: name for name, delimiter in _DELIMITERS.items()}
_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*[\r\n]*', re.IGNORECASE)
_SNIFFED_LINES = 1_000


def read_delimited(file: BinaryIO, format_: str, collector: Collector, delimiter: str | None = None) -> Reading:
    options = collector.options
    source = _Source(file, options.skip_lines)
    hint = _HINT.fullmatch("".join(source.head(1)))
    if hint:
        source = _Source(file, options.skip_lines + 1)
    head = source.head(_SNIFFED_LINES)
    delimiter = stated_delimiter(options) or (hint[1] if hint else delimiter) or _sniff(head, format_, options)
    exported = bool(head) and head[0].rstrip("\r\n").split(delimiter) in (escapes.HEADER, escapes.HEADER[:3])
    dialect = Dialect(delimiter, options.quotes != "keep", exported)
    if delimiter == "\t" and not options.quotes and text.contains(file, b'"'):
        dialect = replace(dialect, quoted=_quotes_wrap_cells(source, dialect, collector))
    batches = source.rows(dialect)
    reading = read_table(batches, format_, collector, sample=take_sample(batches))
    reading.delimiter = delimiter
    return reading


def stated_delimiter(options: ImportOptions) -> str | None:
    if not options.delimiter:
        return None
    delimiter = _DELIMITERS.get(options.delimiter.lower(), options.delimiter.replace("\\t", "\t"))
    if len(delimiter) != 1 or delimiter in '"\r\n\0' or not (delimiter.isascii() or delimiter.isprintable()):
        raise bad_option(f"delimiter={shown(delimiter)} should be one character, or one of {', '.join(_DELIMITERS)}.")
    return delimiter


class _Source:
    """A file's lines after the first `skip`, as often as they are wanted."""

    def __init__(self, file: BinaryIO, skip: int) -> None:
        self._file = file
        self._skip = skip

    def head(self, count: int) -> list[str]:
        head, size = [], 0
        for line in islice(chain.from_iterable(self._blocks()), count):
            head.append(line)
            if (size := size + len(line)) > text.LINE_BYTES:
                break
        return head

    def rows(self, dialect: Dialect) -> Iterator[Batch]:
        return split_rows(self._blocks(), dialect, self._skip + 1)

    def _blocks(self) -> Iterator[list[str]]:
        skip = self._skip
        for lines in text.line_blocks(self._file):
            yield lines[skip:]
            skip = max(0, skip - len(lines))


def _sniff(head: list[str], format_: str, options: ImportOptions) -> str:
    """The separator that gives a known header or, failing that, the most rows of one width."""
    # Without quoting, a stray quote cannot hide a tab.
    samples = {mark: take_sample(split_rows([head], Dialect(mark, mark != "\t"), 1)) for mark in "\t,;|"}
    headed = {mark: sample[at] for mark, sample in samples.items() if (at := find_header(sample, options)) is not None}
    if headed and options.header is not False:
        return min(headed, key=lambda mark: (is_remark(headed[mark].cells), headed[mark].number))
    fewest = 2 if options.relation else 3
    shares = {mark: _regular_share(sample, fewest) for mark, sample in samples.items()}
    if not any(shares.values()):
        shares = {mark: _regular_share(sample, 2) for mark, sample in samples.items()}
    best = [mark for mark, share in shares.items() if share == max(shares.values())]
    if shares["\t"] > 0.5:  # names seldom hold tabs
        return "\t"
    spaced = take_sample(split_rows([head], Dialect(" "), 1))
    if not (options.filename or "").lower().removesuffix(".gz").endswith(".csv"):
        widths = [len(filled(row)) for _, row in spaced if not is_remark(row)]
        if shares[best[0]] < 0.5 and len(widths) > 1 and min(widths) == max(widths) >= fewest:
            return " "
    if not shares[best[0]]:
        return "\t" if format_ == "tsv" else ","
    # In "Smith, Ann;knows;Lee, Bo" the commas are prose, which the spaces after them show.
    tight = [mark for mark in best if not any(mark + " " in line for line in head)]
    if len(best) > 1 and len(tight) != 1:
        choices = " or ".join(f"delimiter={_NAMES[mark]}" for mark in best)
        raise ambiguous(f"more than one separator splits the rows evenly. Pass {choices}.")
    return (tight or best)[0]


def _regular_share(sample: list[Line], fewest: int) -> float:
    widths = Counter(len(row) for _, row in sample if not row[0].startswith(("# ", "##")))
    return max((count for width, count in widths.items() if width >= fewest), default=0) / max(1, widths.total())


def _quotes_wrap_cells(source: _Source, dialect: Dialect, collector: Collector) -> bool:
    """Spreadsheets quote a TSV's cells as in CSV, but most programs write names as they are, quotes and all."""
    literal = take_sample(source.rows(replace(dialect, quoted=False)))
    first = next((row for _, row in literal if len(row) > 1 and not is_remark(row)), [""])
    if {"node1", "node2"} <= set(first):  # in KGTK, quotes tell a string from a node
        return False
    if all(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in first):
        return True
    if headers.end_columns(first) and any(cell.startswith('"') for cell in first):
        return True
    if stray := _first_stray_quote(source, dialect, len(first)):
        detail = f"Line {stray} has a stray double quote, so all quotes were read as part of names."
        collector.warn("quotes_kept", f"{detail} If they wrap cells, correct that line and pass quotes=strip.")
        return False
    if not dialect.exported and any(cell.startswith('"') for _, row in literal for cell in row):
        detail = "Double quotes around cells were removed. If they belong to the names, pass quotes=keep."
        collector.warn("quotes_stripped", detail)
    return True


def _first_stray_quote(source: _Source, dialect: Dialect, width: int) -> int | None:
    for numbers, rows in source.rows(dialect):
        for number, row in zip(numbers, rows, strict=True):
            if len(row) == 1 and why_unusable(row[0]):
                return number
            if type(row) is list and "\t" in "".join(row):
                # Two stray quotes pair up and swallow the tabs between them. Read as they are, the lines are whole.
                lines = "\t".join(row).splitlines()
                if all(line.count("\t") == width - 1 for line in lines if line):
                    return number
    return None
