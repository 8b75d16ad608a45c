"""The options that turn cells into names: `missing`, `split`, `unwrap`, `relation`, `prefixes` and `both_ways`."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import bad_option, shown, unreadable
from relatrix.ingest.sources.batches import Mask, Texts, mask, matches
from relatrix.ingest.sources.sheet_cells import error
from relatrix.schemas.files import ImportOptions

# 'a', <a>, "a"@en or "a"^^xsd:string, with the bare name in one of three groups.
WRAPPED = r"""'(.+)'$|<(\S+)>$|"(.+)"(?:@[\w-]+|\^\^\S+)?$"""

_SUBJECT, _RELATION, _OBJECT = range(3)
_MOST_SPLIT_FACTS = 2_000_000  # from one batch; lists on both sides multiply


class _Statements(NamedTuple):
    lines: NDArray[np.int64]
    names: list[Texts]  # the subjects, relations and objects
    holds: Mask

    def take(self, rows: NDArray[np.intp]) -> "_Statements":
        return _Statements(self.lines[rows], [cells.take(rows) for cells in self.names], self.holds[rows])


def prefixes(options: ImportOptions) -> list[str]:
    """What goes before each subject, and before each object."""
    parts = [part.lstrip() for part in (options.prefixes or ",").split(",")]
    if len(parts) != 2:
        raise bad_option(f"prefixes={shown(options.prefixes or '')} should be two texts, as in prefixes=Shop:,Town:")
    return parts


def add_facts(lines: NDArray[np.int64], names: list[Texts], holds: Mask, collector: Collector) -> None:
    """Applies the options to the cells of subjects, relations and objects, and gives the facts to the collector."""
    options = collector.options
    names = [pc.utf8_trim_whitespace(cells.fill_null("")) for cells in names]
    if options.relation:
        names[_RELATION] = pc.if_else(pc.equal(names[_RELATION], ""), options.relation, names[_RELATION])
    statements = _Statements(lines, names, holds)
    if options.split:
        for slot in (_SUBJECT, _OBJECT) if options.relation else (_SUBJECT, _RELATION, _OBJECT):
            statements = _split_lists(statements, slot, options.split)
    if options.unwrap:
        bare = [pc.replace_substring_regex(cells, f"(?s)^(?:{WRAPPED})", r"\1\2\3") for cells in statements.names]
        statements = statements._replace(names=bare)
    if options.missing:
        statements = _drop_missing(statements, options.missing, collector)
    for slot, prefix in zip((_SUBJECT, _OBJECT), prefixes(options), strict=True):
        if prefix:
            statements.names[slot] = _add_prefix(prefix, statements.names[slot])
    collector.add_columns(statements.lines, statements.names, statements.holds, both_ways=options.both_ways)


def _split_lists(statements: _Statements, slot: int, separator: str) -> _Statements:
    """One statement for each item of the lists in a slot."""
    lists = pc.split_pattern(statements.names[slot], separator)
    row_of_item = pc.list_parent_indices(lists).to_numpy()
    if len(row_of_item) > _MOST_SPLIT_FACTS:
        cause = f"the lists from here on give over {_MOST_SPLIT_FACTS:,} facts. Check `split`."
        raise unreadable(cause, int(statements.lines[0]))
    items = pc.utf8_trim_whitespace(lists.flatten())
    is_filled = mask(pc.not_equal(items, ""))
    # A list with no item keeps one empty name, so that its row is reported.
    in_empty_list = np.bincount(row_of_item, is_filled)[row_of_item] == 0
    is_first_of_row = np.diff(row_of_item, prepend=-1) > 0
    is_kept = is_filled | (in_empty_list & is_first_of_row)
    split = statements.take(row_of_item[is_kept])
    split.names[slot] = items.filter(is_kept)
    return split


def _drop_missing(statements: _Statements, missing: str, collector: Collector) -> _Statements:
    texts = [marker.strip() for marker in missing.split(",")]
    markers = pa.array([*texts, *map(error, texts)])  # in a workbook, #N/A is an error cell and no text
    has_marker = np.any([mask(pc.is_in(cells, markers)) for cells in statements.names], axis=0)
    collector.skip("missing_skipped", "Rows with a missing value gave no fact.", int(has_marker.sum()))
    return statements.take(np.flatnonzero(~has_marker))


def _add_prefix(prefix: str, cells: Texts) -> Texts:
    """Empty and unusable cells stay as they are, so that their rows are reported."""
    is_name = matches(cells, r"^[^\x00]")
    return pc.if_else(is_name, pc.binary_join_element_wise(prefix, cells, ""), cells)
