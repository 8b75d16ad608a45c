"""The facts that tables supply: those of link columns, and those of a database's join tables."""

from collections.abc import Sequence

import numpy as np

from relatrix.ingest.problems import ambiguous, shown
from relatrix.ingest.tables.entities import JoinTable
from relatrix.schemas.files import Changes, Mode
from relatrix.services.graph_write import GraphWrite
from relatrix.services.table_import import pairing
from relatrix.services.table_import.numbered import LinkTargets
from relatrix.services.table_import.three_way import are_among, group_by_block
from relatrix.store import sources
from relatrix.store.facts import Rows
from relatrix.store.sources import NO_LINKS, UNKNOWN_ORIGIN, Links, Supplied
from relatrix_models.data import direction_of, forward_link, relation_of


def store_links(write: GraphWrite, source: int, added: Sequence[Links], removed: Sequence[Links]) -> None:
    """Adds and removes their facts, once the source's blocks are up to date."""
    gone = np.concatenate(removed)
    unwanted = _as_facts(gone)
    if _are_backward(gone).any():  # stored both ways, a fact may still come from the row at its other end
        still_supplied = _as_facts(sources.links(write.connection, write.graph.id, source))
        unwanted = unwanted[~are_among(unwanted, still_supplied)]
    write.remove_true_facts(unwanted)
    write.add_facts(_as_facts(np.concatenate(added)))


def update_join_table(write: GraphWrite, table: JoinTable, targets: LinkTargets, mode: Mode | None) -> Changes:
    """Each row of a join table is one fact, and nothing else."""
    connection, graph_id = write.connection, write.graph.id
    definition = table.definition()
    stored = pairing.open_table(write, definition, sources.definitions(connection, graph_id))
    link = forward_link(targets.intern_one(table.relation))
    parts = [
        np.column_stack([targets.intern(subjects), np.full(len(subjects), link), targets.intern(objects)])
        for subjects, objects in table.pairs
    ]
    arriving = np.unique(np.concatenate([NO_LINKS, *parts]).astype(np.int32), axis=0)
    supplied = sources.links(connection, graph_id, stored.source)
    unknown = sources.links(connection, graph_id, UNKNOWN_ORIGIN)
    claimed = (unknown[:, 1] == link) if mode == "replace" else are_among(unknown, arriving)
    before = np.concatenate([supplied, unknown[claimed]])

    added = arriving[~are_among(arriving, before)]
    absent = before[~are_among(before, arriving)]
    removed = absent if mode in (None, "replace") else NO_LINKS
    if mode is None:
        require_mode_if_most(table.relation, len(removed), len(before))
    after = np.concatenate([before[~are_among(before, removed)], added])
    _put_links(write, stored.source, after, touched=np.concatenate([added, removed, unknown[claimed]]))
    _put_links(write, UNKNOWN_ORIGIN, unknown[~claimed], touched=unknown[claimed])
    if definition != stored.definition:
        sources.put(connection, graph_id, stored.source, definition, stored.rows)
    store_links(write, stored.source, [added], [removed])
    write.count_unchanged_facts(sum(map(len, parts)) - len(added))
    return Changes(added=len(added), removed=len(removed), absent=len(absent) - len(removed))


def require_mode_if_most(table: str, removed: int, stored: int) -> None:
    """A source that has lost most of its rows is more often the wrong one, or half loaded, than meant."""
    if 2 * removed > stored:
        cause = f"the source lacks {removed:,} of the {stored:,} stored rows of {shown(table)}"
        raise ambiguous(f"{cause}. To remove them pass mode=replace, or to keep them mode=update.")


def _put_links(write: GraphWrite, source: int, links: Links, touched: Links) -> None:
    """Stores a source's links in the blocks of those ``touched``."""
    by_block = group_by_block(links)
    numbers = list(group_by_block(touched))
    held = sources.read_blocks(write.connection, write.graph.id, source, numbers)
    for number, supplied in zip(numbers, held, strict=True):
        now = Supplied(supplied.cells, by_block.get(number, NO_LINKS))
        sources.put_block(write.connection, write.graph.id, source, number, now)


def _are_backward(links: Links) -> np.ndarray:
    return np.asarray(direction_of(links[:, 1].astype(np.int64)) == 1)


def _as_facts(links: Links) -> Rows:
    facts = np.ones((len(links), 4), dtype=np.int32)  # the last column says that each holds
    facts[:, :3] = np.where(_are_backward(links)[:, None], links[:, ::-1], links)
    facts[:, 1] = relation_of(links[:, 1].astype(np.int64))
    return facts
