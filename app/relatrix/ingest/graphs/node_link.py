"""The facts in a JSON document, and the nodes beside them in D3's, NetworkX's and Cytoscape's files."""

from collections.abc import Iterator
from typing import Any

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector, name_fault
from relatrix.ingest.edges.columns import note_undirected
from relatrix.ingest.edges.mapping import read_table
from relatrix.ingest.graphs.nodes import Nodes
from relatrix.ingest.problems import ambiguous, listed, shown, unreadable
from relatrix.ingest.sources.documents import Document
from relatrix.ingest.sources.records import cell, fields, naming_key, records_table
from relatrix.ingest.sources.upload import Upload
from relatrix.schemas.files import Reading

_FACT_LISTS = {"facts", "triples", "triplets", "statements", "edges", "links", "relationships", "rels", "bindings"}
_NODE_LISTS = ("nodes", "vertices", "entities")
_ID_KEYS = ("id", "key", "Id", "ID", "_id", "uid", "node_id", "nodeId")
_ENDS = ("source", "target")


def read_json(upload: Upload, collector: Collector) -> Reading:
    document = Document(upload)
    path = _choose_list(document, collector)
    names = _read_nodes(document, path, collector) if path else []
    holds = document.top.get("holds") if path else None  # the body of a write may have one for all its facts
    if document.top.get("directed") is False:
        note_undirected(collector)

    def records() -> Iterator[tuple[int, Any]]:
        for line, record in document.values(path):
            if holds is not None and not isinstance(record, dict):
                raise unreadable("beside a `holds` for the whole file, each fact must be an object.", line)
            if holds is not None and record.get("holds") is None:
                record = record | {"holds": holds}
            yield line, record | {end: names[record[end]] for end in _ENDS} if names else record

    table, format_ = records_table(records, path or ""), "jsonl" if document.has_lines else upload.format
    return read_table(table, format_, collector) if table.sample else Reading(format=format_)


def _choose_list(document: Document, collector: Collector) -> str | None:
    """The path of the list of facts, or None where the document is a single fact."""
    named = [path for path in document.lists if path.rpartition(".")[2].casefold() in _FACT_LISTS]
    if not (wanted := collector.options.sheet) and not named and headers.end_columns(list(document.top)):
        return None
    if len(candidates := document.lists_of_rows(wanted, named)) > 1:
        raise ambiguous(f"several lists could hold the facts: {listed(candidates)}. Pass one as sheet=NAME.")
    chosen = next(iter(candidates or named), None)
    outermost = (chosen or "").partition(".")[0]
    unread = [path for path in document.top if path in document.lists and path not in (outermost, *_NODE_LISTS)]
    if chosen and unread and not wanted:
        detail = f"Only the list {shown(chosen)} was read. To read one of {listed(unread)}, pass sheet=NAME."
        collector.warn("other_sheets", detail)
    return "" if chosen is None and "" in document.lists and not any(document.values("")) else chosen


def _read_nodes(document: Document, path: str, collector: Collector) -> list[str]:
    """Gives the nodes' names if the links' ends are positions among them."""
    if (beside := ".".join([*path.split(".")[:-1], "nodes"])) not in document.lists or beside == path:
        return []
    given = [_unwrapped(node) for _, node in document.values(beside)]
    links = (link if isinstance(link, dict) else {} for _, link in document.values(path))
    ends = {link[key] if type(link.get(key)) is int else -1 for link in links for key in _ENDS}
    own = next((key for key in _ID_KEYS if _numbers_nodes(key, given, ends)), None)
    bare = all(type(node) is int for _, node in document.values(beside))
    positions = not own and not bare and all(0 <= end < len(given) for end in ends)
    nodes, names = Nodes(collector), []
    for node in given:
        preferred = [own or "id", *["key"] * (not positions)]
        key = next((key for key in preferred if key in node), None) or naming_key(node)
        names.append("" if key is None or (key == "value" and not isinstance(node[key], str)) else cell(node.pop(key)))
        nodes.describe(names[-1], node)
    if positions := positions and not any(name_fault(names[end]) for end in ends):
        collector.warn("node_positions", "The links' ends were read as positions in `nodes`, and named after those.")
        detail = "Some nodes have the name of another, and became one entity with it. Give each node an `id`."
        collector.count("shared_names", detail, len(names) - len(set(names)))
    first = next((fields(link) for _, link in document.values(path) if isinstance(link, dict)), {})
    if positions or not first or not set(names).isdisjoint(map(cell, first.values())):
        # OBO Graphs lists its relations among the nodes.
        nodes.finish(but={name for name, node in zip(names, given, strict=True) if node.get("type") == "PROPERTY"})
    elif names:
        collector.warn("nodes_skipped", "The list `nodes` was left out, since the links do not use its ids or names.")
    return names if positions else []


def _numbers_nodes(key: str, nodes: list[dict[str, Any]], ends: set[int]) -> bool:
    """An unusual key that just repeats each position leaves the nodes their names."""
    ids = [cell(node.get(key)) for node in nodes]
    return set(ids) >= set(map(str, ends)) and (key in ("id", "key") or ids != list(map(str, range(len(ids)))))


def _unwrapped(node: Any) -> dict[str, Any]:
    found = node if isinstance(node, dict) else {"id": node}
    for wrapping in ("data", "attributes"):
        found = found.pop(wrapping) | found if isinstance(found.get(wrapping), dict) else found
    return found
