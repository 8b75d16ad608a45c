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
from relatrix.ingest.sources.records import cell, records_table
from relatrix.ingest.sources.upload import Upload
from relatrix.schemas.files import Reading

_FACT_LISTS = {"facts", "triples", "triplets", "statements", "edges", "links", "relationships", "rels", "bindings"}
_NODE_LISTS = ("nodes", "vertices", "entities")
_NODE_KEYS = ("id", "key", "@id", "name", "label")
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
    unread = [path for path in document.top if path in document.lists and path not in (chosen, *_NODE_LISTS)]
    if chosen and unread and not wanted:
        detail = f"Only the list {shown(chosen)} was read. To read one of {listed(unread)}, pass sheet=NAME."
        collector.warn("other_sheets", detail)
    return "" if chosen is None and "" in document.lists and not any(document.values("")) else chosen


def _read_nodes(document: Document, links: str, collector: Collector) -> list[str]:
    """Gives the nodes' names if the links' ends are positions among them."""
    if (path := ".".join([*links.split(".")[:-1], "nodes"])) not in document.lists or path == links:
        return []
    given = [node if isinstance(node, dict) else {"id": node} for _, node in document.values(path)]
    given = [node["data"] if isinstance(node.get("data"), dict) and "id" not in node else node for node in given]
    keys = [next((key for key in _NODE_KEYS if key in node), "") for node in given]
    names = [cell(node.get(key, position)) for position, (node, key) in enumerate(zip(given, keys, strict=True))]
    ends: set[Any] = set()
    for _, link in document.values(links):
        ends.update(link[end] if isinstance(link, dict) and type(link.get(end)) is int else -1 for end in _ENDS)
        if -1 in ends:
            break
    ids = {name for name, key in zip(names, keys, strict=True) if key in ("id", "key", "")}
    positions = all(0 <= end < len(names) and not name_fault(names[end]) for end in ends) and not ids >= set(
        map(str, ends)
    )
    if positions:
        collector.warn(
            "node_positions", "The links' ends were read as positions in `nodes`, and named after those nodes."
        )
        detail = "Some nodes have the name of another, and became one entity with it. Give each node an `id`."
        collector.count("shared_names", detail, len(names) - len(set(names)))
    nodes = Nodes(collector)
    for name, key, node in zip(names, keys, given, strict=True):
        inner = node.pop("attributes") if isinstance(node.get("attributes"), dict) else {}
        nodes.describe(name, {field: value for field, value in (node | inner).items() if field != key})
    nodes.finish()
    return names if positions else []
