"""Warnings about names that are valid but probably not what their author meant."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest.collector import Collector
from relatrix.ingest.edges.cell_options import WRAPPED
from relatrix.ingest.problems import listed, shown
from relatrix.ingest.sources.batches import Texts, mask, matches
from relatrix.schemas.common import Notice

_EXAMPLES = 3


class _Suspicion(NamedTuple):
    description: str  # follows the words "Some names"
    pattern: str
    remedy: str = ""


_SUSPICIONS_BY_CODE = {
    "spreadsheet_errors": _Suspicion(
        "are a spreadsheet's error values", r"^#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)$"
    ),
    "rounded_numbers": _Suspicion(
        "look like whole numbers that a program reformatted", r"^(\d[.,]\d+[Ee]\+\d\d|-?\d+\.0)$"
    ),
    "formula_guards": _Suspicion(
        "start with an apostrophe that may only have been added to stop a formula", "^'[=+@＝＋－＠-]"
    ),
    "wrapped_names": _Suspicion(
        "are in quotes or angle brackets", f"^(?:{WRAPPED})", " For the bare names, pass unwrap=true."
    ),
    "missing_values": _Suspicion(
        "may mean that there is no value",
        r"^(?i:null|\\N|nan|nat|n/?a|<NA>|none|\(null\)|nil|undefined|[-?.])$",
        " To leave their rows out, list them in `missing`.",
    ),
    # Control characters, unusual spaces, the mark of a failed decoding, and UTF-8 once read as Windows-1252.
    "odd_characters": _Suspicion(
        "hold line breaks, invisible characters or traces of a wrong encoding",
        "[\\x00-\x1f\x7f-\xa0\u200b\ufeff\ufffd]|[ÂÃ][\xa0-\xbf]|â€",
    ),
}
_SURELY_MISSING = {"NULL", "\\N", "NaN", "N/A", "<NA>", "None"}  # other markers are also words, until they come again


def check_names(names: list[str], uses: NDArray[np.int64], collector: Collector) -> None:
    """Warns of suspect names among a file's distinct names. `uses` counts each one's facts."""
    first_spellings: dict[str, str] = {}
    twins = []
    for name in names:
        first = first_spellings.setdefault(name.casefold(), name)
        if first != name:
            twins.append((first, name))
    for notice in case_twins(twins, "differ"):
        collector.warn(notice.code, notice.detail)

    texts = pa.array(names, pa.string())
    for code, suspicion in _SUSPICIONS_BY_CODE.items():
        places = np.flatnonzero(matches(texts, suspicion.pattern)).tolist()
        if code == "missing_values":
            places = [place for place in places if uses[place] > 1 or names[place] in _SURELY_MISSING]
        examples = listed([names[place] for place in places[:_EXAMPLES]])
        detail = f"Some names {suspicion.description}, and were kept as written: {examples}.{suspicion.remedy}"
        collector.count(code, detail, len(places))


def case_twins(twins: list[tuple[str, str]], differ: str) -> list[Notice]:
    """One warning about pairs of names that differ only in letter case, or none. `differ` is the sentence's verb."""
    if not twins:
        return []
    examples = "; ".join(f"{shown(one)} and {shown(other)}" for one, other in twins[:_EXAMPLES])
    detail = f"Some names {differ} only in letter case, and were kept apart: {examples}. ({len(twins):,} in all.)"
    return [Notice(code="letter_case", detail=detail)]


def check_conversion(cells: Texts, values: Texts, collector: Collector) -> None:
    """Warns of a sheet's cells that may not be what was typed, given them as shown and their true values.

    Spreadsheets make dates out of codes like MARCH1, and show fewer digits than they hold, or more.
    """
    is_date_or_long = matches(values, r"^-?\d+[-:]|^-?\d{16}")
    is_shown_otherwise = mask(pc.not_equal(pc.ascii_lower(cells), values))
    is_usable = matches(cells, r"^[^\x00]")
    examples = cells.filter((is_date_or_long | is_shown_otherwise) & is_usable)[:_EXAMPLES].to_pylist()
    if examples:
        detail = f"Some names come from dates, or from numbers as the sheet shows them, such as {listed(examples)}."
        collector.warn("converted_cells", f"{detail} If they are not what was typed, format the cells as text.")
