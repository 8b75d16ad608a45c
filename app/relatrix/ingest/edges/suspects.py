"""Warnings about names that are valid but probably not what their author meant."""

import re
from itertools import compress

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
_ID_SPACE = re.compile(r"(?i):\s*(?:start|end)[ _]?id\s*(?:[(（](.+?)[)）])?")  # Neo4j's
# What such names are, how they are known, and the remedy.
_SUSPECTS = {
    "spreadsheet_errors": ("are a spreadsheet's error values", r"^#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)$", ""),
    "rounded_numbers": ("look like whole numbers that a program reformatted", r"^(\d[.,]\d+[Ee]\+\d\d|-?\d+\.0)$", ""),
    "formula_guards": ("start with an apostrophe that may only have been added to stop a formula", "^'[=+@-]", ""),
    "wrapped_names": ("are in quotes or angle brackets", f"^(?:{WRAPPED})", " For the bare names, pass unwrap=true."),
    "missing_values": (
        "may mean that there is no value",
        r"^(?i:null|\\N|nan|nat|n/?a|<NA>|none|\(null\)|nil|undefined|[-?.])$",
        " To leave their rows out, list them in `missing`.",
    ),
    # Control characters, unusual spaces, the mark of a failed decoding, and UTF-8 once read as Windows-1252.
    "odd_characters": (
        "hold line breaks, invisible characters or traces of a wrong encoding",
        "[\\x00-\x1f\x7f-\xa0\u200b\ufeff\ufffd]|[ÂÃ][\xa0-\xbf]|â€",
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
    spaces = [match[1] or "" for end in ends if (match := _ID_SPACE.search(end))]
    declared = len(set(spaces)) == 2
    unknown = not headers.end_columns(ends) and (any(ends) or layout.columns.relation is None)
    if collector.options.prefixes or not (declared or unknown):
        return
    sides = np.zeros((2, len(collector.names)), bool)
    for rows in collector.chunks():
        rows = rows[::2] if collector.options.both_ways else rows
        sides[0, rows[:, 0]] = sides[1, rows[:, 2]] = True
    shared = [name for name in compress(collector.names, sides[0] & sides[1]) if declared or name.isdigit()]
    kinds = [re.sub(r"(?i)[\W_]*id$", "", end) for end in ends] if any(ends) else ["A", "B"]
    remedy = "`prefixes={},{}`.".format(*(kind and f"{kind}:" for kind in (spaces if declared else kinds)))
    if declared and shared:
        raise ambiguous(f"the header names two id spaces, and both have {shown(shared[0])}. Pass {remedy}")
    if declared:
        collector.warn("id_spaces", f"To keep the header's id spaces apart from those of other files, pass {remedy}")
    elif shared:
        detail = f"{shown(shared[0])} is both a subject and an object. If the columns number different things"
        collector.warn("shared_numbers", f"{detail}, pass {remedy}")
