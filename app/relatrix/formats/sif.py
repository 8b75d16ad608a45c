"""Cytoscape's Simple Interaction Format: a source, a relation, and any number of targets."""

from itertools import islice
from typing import BinaryIO

from relatrix.formats import text
from relatrix.formats.cells import Line
from relatrix.formats.collector import Collector
from relatrix.formats.delimited import read_delimited, stated_delimiter
from relatrix.formats.layout import find_header, is_comment, note_comment
from relatrix.formats.problems import listed, unreadable
from relatrix.schemas.files import Reading

_HEADER_WITHIN = 20


def read_sif(file: BinaryIO, collector: Collector) -> Reading:
    options = collector.options
    # The format's own rule: with one tab anywhere, spaces belong to names.
    delimiter = stated_delimiter(options) or ("\t" if text.contains(file, b"\t") else " ")

    def split(line: str) -> list[str]:
        return line.split() if delimiter == " " else line.rstrip().split(delimiter)

    head = islice(text.numbered_lines(file), options.skip_lines, options.skip_lines + _HEADER_WITHIN)
    sample = [Line(number, split(line)) for number, line in head if line.strip()]
    # Hetionet and Pathway Commons publish tables with headers under this ending.
    if options.header or options.columns or (options.header is None and find_header(sample, options) is not None):
        return read_delimited(file, "sif", collector, delimiter)

    for number, line in islice(text.numbered_lines(file), options.skip_lines, None):
        if not line.strip():
            continue
        cells = split(line)
        if is_comment([line, *cells[1:]], options):
            note_comment(number, collector)
        elif len(cells) == 1:
            collector.skip("nodes_skipped", f"Nodes with no relation were skipped, such as {listed(cells)}.")
        elif len(cells) == 2:
            collector.bad_row(number, f"a SIF line needs a source, a relation and a target, but has {listed(cells)}")
        else:
            for target in filter(str.strip, cells[2:]):
                collector.add(number, cells[0], cells[1], target)
    if collector.skipped and not collector.names and options.on_error == "fail":
        raise unreadable("no line has a source, a relation and a target. Check `format`, or pass `delimiter`.")
    return Reading(format="sif", delimiter=delimiter, header=False)
