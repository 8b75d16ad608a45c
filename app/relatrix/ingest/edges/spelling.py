"""The options that turn cells into names: `missing`, `split`, `unwrap`, `relation`, `prefixes` and `both_ways`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import bad_option, shown, unreadable
from relatrix.ingest.sources.batches import Mask, Texts, mask, matches
from relatrix.ingest.sources.sheet_cells import error
from relatrix.schemas.files import ImportOptions

WRAPPED = r"""'(.+)'$|<(\S+)>$|"(.+)"(?:@[\w-]+|\^\^\S+)?$"""
_SPLIT_FACTS = 2_000_000  # from one batch; lists on both sides multiply


def prefixes(options: ImportOptions) -> list[str]:
    parts = [part.lstrip() for part in (options.prefixes or ",").split(",")]
    if len(parts) != 2:
        raise bad_option(f"prefixes={shown(options.prefixes or '')} should be two texts, as in prefixes=Shop:,Town:")
    return parts


def add_facts(lines: NDArray[np.int64], names: list[Texts], holds: Mask, collector: Collector) -> None:
    options = collector.options
    names = [pc.utf8_trim_whitespace(cells.fill_null("")) for cells in names]
    if options.relation:
        names[1] = pc.if_else(pc.equal(names[1], ""), options.relation, names[1])
    for slot in ((0, 2) if options.relation else (0, 1, 2)) if options.split else ():
        items = pc.split_pattern(names[slot], options.split)
        if len(rows := pc.list_parent_indices(items).to_numpy()) > _SPLIT_FACTS:
            raise unreadable(f"the lists from here on give over {_SPLIT_FACTS:,} facts. Check `split`.", int(lines[0]))
        cells = pc.utf8_trim_whitespace(items.flatten())
        filled = mask(pc.not_equal(cells, ""))
        lone = (np.bincount(rows, filled)[rows] == 0) & (np.diff(rows, prepend=-1) > 0)  # stays, to be reported
        lines, holds = lines[rows := rows[filled | lone]], holds[rows]
        names = [cells.filter(filled | lone) if at == slot else names[at].take(rows) for at in range(3)]
    if options.unwrap:
        names = [pc.replace_substring_regex(cells, f"(?s)^(?:{WRAPPED})", r"\1\2\3") for cells in names]
    if options.missing:
        texts = [marker.strip() for marker in options.missing.split(",")]
        markers = pa.array([*texts, *map(error, texts)])
        keep = ~np.any([mask(pc.is_in(cells, markers)) for cells in names], axis=0)
        collector.skip("missing_skipped", "Rows with a missing value gave no fact.", int((~keep).sum()))
        lines, holds, names = lines[keep], holds[keep], [cells.filter(keep) for cells in names]
    for slot, prefix in zip((0, 2), prefixes(options), strict=True):
        if prefix:
            joined = pc.binary_join_element_wise(prefix, names[slot], "")
            names[slot] = pc.if_else(matches(names[slot], r"^[^\x00]"), joined, names[slot])
    collector.add_columns(lines, names, holds, both_ways=options.both_ways)
