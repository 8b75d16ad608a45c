"""The facts in a JSON document, and the nodes beside them in D3's, NetworkX's, Cytoscape's and APOC's files."""

from collections import Counter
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
_NO_NUMBER = -1  # stands for an end that is no integer, and so no position


def read_json(upload: Upload, collector: Collector) -> Reading:
    """Gives the document's facts and nodes to the collector."""
    document = Document(upload)
    path = _choose_list(document, collector)
    nodes = Nodes(collector)
    names_by_position = _read_nodes(document, path, nodes, collector) if path else []
    shared_truth = document.top.get("holds") if path else None  # the body of a write may have one for all its facts
    if document.top.get("directed") is False:
        note_undirected(collector)

    def records() -> Iterator[tuple[int, Any]]:
        for line, record in document.values(path):
            if shared_truth is not None and not isinstance(record, dict):
                raise unreadable("beside a `holds` for the whole file, each fact must be an object.", line)
            if shared_truth is not None and record.get("holds") is None:
                record = record | {"holds": shared_truth}
            if names_by_position:
                record = record | {end: names_by_position[record[end]] for end in _ENDS}
            yield line, record

    table = records_table(records, path or "")
    format_ = "jsonl" if document.has_lines else upload.format
    if not table.sample:
        nodes.finish()
        return Reading(format=format_)
    if {"_id", "_start"} <= set(table.keys or ()):
        _read_apoc_nodes(document, path, nodes)
    return read_table(table, format_, collector, nodes)


def _choose_list(document: Document, collector: Collector) -> str | None:
    """The path of the list of facts: "" where the document is that list, and None where it is a single fact."""
    wanted = collector.options.sheet
    named = [path for path in document.lists if path.rpartition(".")[2].casefold() in _FACT_LISTS]
    if not wanted and not named and headers.end_columns(list(document.top)):
        return None
    candidates = document.lists_of_rows(wanted, named)
    if len(candidates) > 1:
        raise ambiguous(f"several lists could hold the facts: {listed(candidates)}. Pass one as sheet=NAME.")
    if not candidates and not named:
        is_empty_list = "" in document.lists and not any(document.values(""))
        return "" if is_empty_list else None
    chosen = (candidates or named)[0]
    outermost = chosen.partition(".")[0]
    unread = [path for path in document.top if path in document.lists and path not in (outermost, *_NODE_LISTS)]
    if chosen and unread and not wanted:
        detail = f"Only the list {shown(chosen)} was read. To read one of {listed(unread)}, pass sheet=NAME."
        collector.warn("other_sheets", detail)
    return chosen


def _read_apoc_nodes(document: Document, path: str | None, nodes: Nodes) -> None:
    """APOC writes nodes and relationships into one list."""
    for _, record in document.values(path):
        if isinstance(record, dict) and record.get("type") == "node" and "id" in record:
            properties = record.get("properties")
            nodes.describe(cell(record["id"]), {"labels": record.get("labels")})
            nodes.describe(cell(record["id"]), properties if isinstance(properties, dict) else {})


def _read_nodes(document: Document, links_path: str, nodes: Nodes, collector: Collector) -> list[str]:
    """Describes the list `nodes` beside the links. Returns their names if the links' ends are positions in it."""
    nodes_path = ".".join([*links_path.split(".")[:-1], "nodes"])
    if nodes_path not in document.lists or nodes_path == links_path:
        return []
    written = [node for _, node in document.values(nodes_path)]
    are_bare_numbers = all(type(node) is int for node in written)
    records = [_unwrap(node) for node in written]
    ends = _integer_ends(document, links_path)
    id_key = next((key for key in _ID_KEYS if _holds_the_ends(key, records, ends)), None)
    ends_are_positions = not id_key and not are_bare_numbers and all(0 <= end < len(records) for end in ends)

    preferred_keys = [id_key or "id"] if ends_are_positions else [id_key or "id", "key"]
    name_keys = [_choose_name_key(record, preferred_keys) for record in records]
    names = ["" if key is None else cell(record[key]) for key, record in zip(name_keys, records, strict=True)]
    if ends_are_positions:
        names = _make_distinct(names, ends, collector)
    else:
        _check_linked(document, links_path, names, collector)

    for name, key, record in zip(names, name_keys, records, strict=True):
        if key is not None and cell(record[key]) == name:
            del record[key]
        nodes.describe(name, record)
        if record.get("type") == "PROPERTY":  # OBO Graphs lists its relations among the nodes
            nodes.relations.add(name)
    return names if ends_are_positions else []


def _unwrap(node: Any) -> dict[str, Any]:
    """A node's values, out of Cytoscape's `data` or graphology's `attributes`. A bare value is an id."""
    values = node if isinstance(node, dict) else {"id": node}
    for wrapping in ("data", "attributes"):
        if isinstance(values.get(wrapping), dict):
            inner = values.pop(wrapping)
            values = inner | values
    return values


def _integer_ends(document: Document, links_path: str) -> set[int]:
    ends = set()
    for _, link in document.values(links_path):
        for key in _ENDS:
            end = link.get(key) if isinstance(link, dict) else None
            ends.add(end if type(end) is int else _NO_NUMBER)
    return ends


def _holds_the_ends(key: str, records: list[dict[str, Any]], ends: set[int]) -> bool:
    """Whether the links use this key's values. An unusual key that just repeats each node's position does not count."""
    ids = [cell(record.get(key)) for record in records]
    repeats_positions = ids == [str(position) for position in range(len(ids))]
    return set(ids) >= set(map(str, ends)) and (key in ("id", "key") or not repeats_positions)


def _choose_name_key(record: dict[str, Any], preferred: list[str]) -> str | None:
    key = next((key for key in preferred if key in record), None) or naming_key(record)
    is_size = key == "value" and not isinstance(record["value"], str)
    return None if is_size else key


def _make_distinct(names: list[str], ends: set[int], collector: Collector) -> list[str]:
    """A name for each position. Nodes with one name are still two nodes, so their positions are added."""
    if any(name_fault(names[end]) for end in ends):
        return [str(position) for position in range(len(names))]
    collector.warn("node_positions", "The links' ends were read as positions in `nodes`, and named after those.")
    counts = Counter(name.strip() for name in names)
    distinct = []
    for position, name in enumerate(names):
        if name.strip() and counts[name.strip()] > 1:
            name = f"{name.strip()} #{position}"
            detail = f"Nodes that share a name were kept apart by their positions, as in {shown(name)}."
            collector.count("shared_names", detail)
        distinct.append(name)
    return distinct


def _check_linked(document: Document, links_path: str, names: list[str], collector: Collector) -> None:
    """Warns if the first link uses none of the nodes' names."""
    first_link = next((fields(link) for _, link in document.values(links_path) if isinstance(link, dict)), {})
    if names and first_link and set(names).isdisjoint(map(cell, first_link.values())):
        detail = "The links do not use the ids or names in `nodes`, so those nodes are entities of their own."
        collector.warn("nodes_unlinked", detail)
