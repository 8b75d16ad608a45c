"""Warnings about names that are valid but probably not what their author meant."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector
from relatrix.ingest.edges.layout import Layout
from relatrix.ingest.edges.spelling import WRAPPED
from relatrix.ingest.problems import ambiguous, listed, shown
from relatrix.ingest.sources.batches import Texts, cell_at, mask, matches
from relatrix.schemas.common import Notice

_EXAMPLES = 3
# What such names are, how they are known, and the remedy.
_SUSPECTS = {
    "spreadsheet_errors": ("are a spreadsheet's error values", r"^#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)$", ""),
    "rounded_numbers": ("look like whole numbers that a program reformatted", r"^(\d[.,]\d+E\+\d\d|-?\d+\.0)$", ""),
    "formula_guards": ("start with an apostrophe that may only have been added to stop a formula", "^'[=+@-]", ""),
    "wrapped_names": ("are in quotes or angle brackets", f"^(?:{WRAPPED})", " For the bare names, pass unwrap=true."),
    "missing_values": (
        "may mean that there is no value",
        r"^(?i:null|\\N|nan|nat|n/?a|<NA>|none|\(null\)|nil|undefined|[-?.])$",
        " To leave their rows out, list them in `missing`.",
    ),
    # Control characters, zero-width spaces, the mark of a failed decoding, and UTF-8 once read as Windows-1252.
    "odd_characters": (
        "hold line breaks, invisible characters or traces of a wrong encoding",
        "[\\x00-\x1f\x7f-\x9f\u200b\ufeff\ufffd]|[ÂÃ][\xa0-\xbf]|â€",
        "",
    ),
}
_SURELY_MISSING = {"NULL", "\\N", "NaN", "N/A", "<NA>", "None"}  # other markers are also words, until they come again


def check_names(names: list[str], uses: NDArray[np.int64], collector: Collector) -> None:
    first: dict[str, str] = {}
    twins = [(twin, name) for name in names if (twin := first.setdefault(name.casefold(), name)) is not name]
    for notice in case_twins(twins, "differ"):
        collector.warn(notice.code, notice.detail)
    texts = pa.array(names, pa.string())
    for code, (what, pattern, remedy) in _SUSPECTS.items():
        hits = np.flatnonzero(matches(texts, pattern)).tolist()
        found = [names[at] for at in hits if code != "missing_values" or uses[at] > 1 or names[at] in _SURELY_MISSING]
        detail = f"Some names {what}, and were kept as written: {listed(found[:_EXAMPLES])}.{remedy}"
        collector.count(code, detail, len(found))


def case_twins(twins: list[tuple[str, str]], differ: str) -> list[Notice]:
    examples = "; ".join(f"{shown(one)} and {shown(other)}" for one, other in twins[:_EXAMPLES])
    detail = f"Some names {differ} only in letter case, and were kept apart: {examples}. ({len(twins):,} in all.)"
    return [Notice(code="letter_case", detail=detail)] if twins else []


def check_conversion(cells: Texts, values: Texts, collector: Collector) -> None:
    """Spreadsheets make dates out of codes like MARCH1, and show fewer digits than they hold, or more."""
    odd = matches(values, r"^-?\d+[-:]|^-?\d{16}") | mask(pc.not_equal(pc.ascii_lower(cells), values))
    if found := cells.filter(odd & matches(cells, r"^[^\x00]"))[:_EXAMPLES].to_pylist():
        detail = f"Some names come from dates, or from numbers as the sheet shows them, such as {listed(found)}."
        collector.warn("converted_cells", f"{detail} If they are not what was typed, format the cells as text.")


def check_numbering(layout: Layout, collector: Collector) -> None:
    """Where subjects and objects are numbered apart, shop 1 is not town 1."""
    ends = [cell_at(layout.header, column) for column in (layout.columns.subject, layout.columns.object)]
    spaces = [match[1] for end in ends if (match := re.search(r"(?i):\s*(?:start|end)[ _]?id\s*\((.+?)\)", end))]
    declared = len(set(spaces)) == 2
    unknown = not headers.end_columns(ends) and (any(ends) or layout.columns.relation is None)
    if collector.options.prefixes is not None or not (declared or unknown):
        return
    sides = np.zeros((2, len(collector.names)), bool)
    for rows in collector.chunks():
        rows = rows[::2] if collector.options.both_ways else rows
        sides[0, rows[:, 0]] = sides[1, rows[:, 2]] = True
    shared = (collector.names[at] for at in np.flatnonzero(sides.all(axis=0)))
    if name := next((name for name in shared if declared or name.isdigit()), None):
        kinds = (
            spaces
            if declared
            else [re.sub(r"(?i)[\W_]*id$", "", end) or kind for end, kind in zip(ends, "AB", strict=True)]
        )
        cause = f"{shown(name)} is both a subject and an object"
        remedy = f"prefixes={kinds[0]}:,{kinds[1]}:"
        if declared:
            raise ambiguous(f"the header names two id spaces, and {cause}. To keep them apart, pass {remedy}")
        collector.warn("shared_numbers", f"{cause}. If the columns number different things, pass {remedy}")
