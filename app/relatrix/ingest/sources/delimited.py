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
_FEW_ROWS = 4  # so many may be titles above a table of one row
_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*[\r\n]*', re.IGNORECASE)


def delimited_table(upload: Upload, collector: Collector, delimiter: str | None = None) -> Table:
    """The file's rows. The option, then a `sep=` line, then `delimiter`, then the first rows give the separator."""
    options = collector.options
    skip = options.skip_lines
    head = next(filter(None, text.line_blocks(upload.file, skip)), [])[:SAMPLE_ROWS]
    if head and (hint := _HINT.fullmatch(head[0])):
        delimiter = hint[1]
        head = head[1:]
        skip += 1
    delimiter = stated_delimiter(options) or delimiter or _choose_delimiter(head, upload.format, collector)
    is_export = bool(head) and head[0].rstrip("\r\n").split(delimiter) in (escapes.HEADER, escapes.HEADER[:3])
    dialect = Dialect(delimiter, options.quotes != "keep", options.comment, is_export)
    blocks = partial(text.line_blocks, upload.file, skip)
    if delimiter == "\t" and not options.quotes and text.contains(upload.file, b'"'):
        rows = dialect.rows(blocks(), skip + 1)
        dialect = replace(dialect, quoted=_quotes_wrap_cells(head, rows, dialect, collector))
    return Table(lambda: dialect.batches(blocks(), skip + 1), delimiter=delimiter)


def stated_delimiter(options: ImportOptions) -> str | None:
    """The character that the option `delimiter` gives or names, or None if it is not set."""
    if not options.delimiter:
        return None
    delimiter = _DELIMITERS.get(options.delimiter.lower(), options.delimiter.replace("\\t", "\t"))
    if len(delimiter) != 1 or delimiter in '"\r\n\0' or not (delimiter.isascii() or delimiter.isprintable()):
        raise bad_option(f"delimiter={shown(delimiter)} should be one character, or one of {', '.join(_DELIMITERS)}.")
    return delimiter


def _split_rows(head: list[str], dialect: Dialect) -> list[Line]:
    return [Line(number, row) for number, row in dialect.rows(iter([head]), 1) if any(map(str.strip, row))]


def _choose_delimiter(head: list[str], format_: str, collector: Collector) -> str:
    """The separator that gives a known header or, failing that, the most rows of one width."""
    options = collector.options
    delimiters = [delimiter for delimiter in "\t,;|" if delimiter == "\t" or delimiter != options.split]
    # Tabs are tried without quoting, so that a stray quote cannot hide one.
    samples = {one: _split_rows(head, Dialect(one, one != "\t", options.comment)) for one in delimiters}
    if with_header := _delimiter_of_known_header(samples, options):
        return with_header
    for delimiter in delimiters:
        if _is_only_inside_cells(samples[delimiter]):
            samples[delimiter] = []

    shares = {one: _regular_share(sample, 2 if options.relation else 3) for one, sample in samples.items()}
    pair_shares = {one: _regular_share(sample, 2) for one, sample in samples.items()}
    # Lists in cells are not in every row, or not of one length. The commas of prose have spaces after them.
    unspaced = [one for one in delimiters if not any(one + " " in line for line in head)]
    in_every_row = [one for one in unspaced if pair_shares[one] == 1]
    if not any(shares.values()) or (in_every_row and max(shares.values()) < 1):
        shares = pair_shares
    best_share = max(shares.values())
    if shares["\t"] > 0.5:  # names seldom hold tabs
        return "\t"
    if best_share < 0.5 and _is_separated_by_spaces(head, options):
        return " "
    if not best_share:
        return "\t" if format_ == "tsv" else ","

    best = [one for one in delimiters if shares[one] == best_share]
    best = [one for one in best if one in unspaced] or best
    if len(best) > 1:
        choices = " or ".join(f"delimiter={_NAMES[one]}" for one in best)
        raise ambiguous(f"more than one separator splits the rows evenly. Pass {choices}.")
    if others := [one for one in in_every_row if one != best[0]]:
        detail = f"Rows were split at each {_NAMES[best[0]]}. If those separate the items of a list, pass `split`"
        collector.warn("delimiter_guessed", f"{detail} and delimiter={_NAMES[others[0]]}.")
    return best[0]


def _delimiter_of_known_header(samples: dict[str, list[Line]], options: ImportOptions) -> str | None:
    """The one that gives the earliest header of facts. A header beats a comment that looks like one."""
    ranks = {}
    for delimiter, sample in samples.items():
        index = headers.find_header(sample, options)
        if index is not None:
            ranks[delimiter] = (headers.is_remark(sample[index].cells), sample[index].number)
    return min(ranks, key=ranks.__getitem__) if ranks and options.header is not False else None


def _is_only_inside_cells(sample: list[Line]) -> bool:
    """Whether the separator splits neither the first row nor most others. Titles come before all that it splits."""
    are_split = [len(row) > 1 for _, row in sample if not row[0].startswith("#")]
    if not any(are_split) or are_split[0]:
        return False
    from_first_split = are_split[are_split.index(True) :]
    return 2 * sum(from_first_split) <= len(from_first_split) or (sum(are_split) == 1 and len(are_split) > _FEW_ROWS)


def _is_separated_by_spaces(head: list[str], options: ImportOptions) -> bool:
    if (options.filename or "").lower().removesuffix(".gz").endswith(".csv"):
        return False
    rows = _split_rows(head, Dialect(" ", comment=options.comment))
    widths = [len(filled(row)) for _, row in rows if not headers.is_remark(row) and row[0] not in ("%", "!")]
    if widths[:1] == [1]:  # benchmarks start with the number of their rows
        del widths[0]
    return len(widths) > 1 and min(widths) == max(widths) > 1


def _regular_share(sample: list[Line], fewest_cells: int) -> float:
    """The share of rows that have the commonest width of at least `fewest_cells`."""
    widths = Counter(len(row) for _, row in sample if not row[0].startswith(("# ", "##")))
    commonest = max((count for width, count in widths.items() if width >= fewest_cells), default=0)
    return commonest / max(1, widths.total())


def _quotes_wrap_cells(
    head: list[str], rows: Iterator[tuple[int, Row]], dialect: Dialect, collector: Collector
) -> bool:
    """Whether a TSV's double quotes wrap its cells, judged by its first lines and by all `rows` as read that way.

    Spreadsheets quote a TSV's cells as in CSV, but most programs write names as they are, quotes and all.
    """
    literal = [row for _, row in _split_rows(head, replace(dialect, quoted=False))]
    first = next((row for row in literal if len(row) > 1 and not headers.is_remark(row)), [""])
    if {"node1", "node2"} <= set(first):  # in KGTK, quotes tell a string from a node
        return False
    quoted = [len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in first]
    if all(quoted) or (any(quoted) and headers.end_columns(first)):
        return True
    for number, row in rows:
        if row_fault(row) or _swallows_lines(row, len(first)):
            detail = f"Line {number} has a stray double quote, so all quotes were read as part of names."
            collector.warn("quotes_kept", f"{detail} If they wrap cells, correct that line and pass quotes=strip.")
            return False
    if not dialect.exported and any(cell.startswith('"') for row in literal for cell in row):
        detail = "Double quotes around cells were removed. If they belong to the names, pass quotes=keep."
        collector.warn("quotes_stripped", detail)
    return True


def _swallows_lines(row: Row, width: int) -> bool:
    """Whether two stray quotes paired up around tabs, so that read as they are, the row's lines would be whole."""
    if type(row) is not list or "\t" not in "".join(row):  # a Verbatim row is as our export wrote it
        return False
    lines = "\t".join(row).splitlines()
    return all(line.count("\t") == width - 1 for line in lines if line)
