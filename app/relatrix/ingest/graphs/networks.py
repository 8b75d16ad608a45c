"""GraphML, GML, OBO and SIF. networkx is slow to load, so each reader imports what it needs."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from lxml import etree

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector
from relatrix.ingest.edges.columns import note_undirected
from relatrix.ingest.edges.layout import is_comment, note_comment
from relatrix.ingest.edges.mapping import read_statements, read_table
from relatrix.ingest.graphs.nodes import Nodes
from relatrix.ingest.graphs.xml import plain_xml
from relatrix.ingest.problems import damage_refused, fits_memory, listed, unreadable
from relatrix.ingest.sources import text
from relatrix.ingest.sources.batches import Line, Row
from relatrix.ingest.sources.delimited import delimited_table, stated_delimiter
from relatrix.ingest.sources.records import records_table
from relatrix.ingest.sources.upload import Upload
from relatrix.schemas.files import Reading

_GML_START = re.compile(r'(?m)^((?:[^"#\n]|"[^"\n]*")*?\bgraph\s*\[)')  # outside quotes and comments
# igraph writes 1e-05, which networkx would read as 1 and then a key `e`, and NaN and Inf, which it would refuse.
_GML_REAL = re.compile(r'"[^"]*"|#.*|(?<=[ \t])(?:([-+]?\d+)(?=[eE][-+]?\d)|(NaN|-?Inf)$)', re.MULTILINE)
# "Has none of these", "if any, then only these", and a link that holds in some species only.
_OBO_CONDITION = re.compile(r'[^!]*\{.*\b((max)?[cC]ardinality="?0\b|all_only="?true|gci_relation=)')
_OBO_LINKS = ("is_a", "instance_of", "relationship", "disjoint_from", "equivalent_to", "replaced_by")
_OBO_VALUES = ("name", "namespace", "def", "is_obsolete")


def read_graphml(upload: Upload, collector: Collector) -> Reading:
    """networkx decodes the data. Its graph would forget which end of an undirected edge came first, and the lines."""
    from networkx.readwrite.graphml import GraphMLReader

    fits_memory(upload.file.seek(0, 2))
    nodes, reader = Nodes(collector), GraphMLReader()
    with damage_refused("GraphML file"):
        root = etree.parse(plain_xml(upload, "")).getroot()
        reader.NS_GRAPHML = etree.QName(root).namespace or ""
        for key in root.iter("{*}key"):
            key.set("attr.name", key.get("attr.name") or key.get("id"))
            key.set("attr.type", key.get("attr.type") if key.get("attr.type") in reader.python_type else "string")
        keys, defaults = reader.find_graphml_keys(root)
        # By default, Neo4j's APOC declares no keys.
        keys = {key: {"name": key, "type": str} for key in map(str, root.xpath("//@key"))} | keys

        def data(element: Any, kind: str) -> dict[str, Any]:
            usual = {
                keys[key]["name"]: value for key, value in defaults.items() if keys[key]["for"] in (kind, "all", None)
            }
            drawn = element.findtext(f"{{*}}data//{{*}}{kind.title()}Label")  # networkx knows only some of yEd's shapes
            return usual | ({"label": drawn} if drawn else {}) | dict(reader.decode_data_elements(keys, element))

        for node in root.iter("{*}node"):
            nodes.describe(node.get("id", ""), data(node, "node"))
        edges = [(edge.sourceline, data(edge, "edge") | dict(edge.attrib)) for edge in root.iter("{*}edge")]
    for hyperedge in root.iter("{*}hyperedge"):
        collector.bad_row(hyperedge.sourceline, "a hyperedge has no subject and object")
    if root.xpath("//*[@edgedefault='undirected' or @directed='false']"):
        note_undirected(collector)
    return _read_edges(edges, nodes, "graphml", collector)


def read_gml(upload: Upload, collector: Collector) -> Reading:
    """Read as a directed multigraph, so that every edge stays as it was written. Edges count from 1, as lines do."""
    from networkx import parse_gml

    fits_memory(upload.file.seek(0, 2))
    content = "\n".join(b"".join(text.blocks(upload.file)).decode().splitlines())
    if not re.search(r"\bdirected\s+1", content):
        note_undirected(collector)
    content = _GML_START.sub(r"\1 directed 1 multigraph 1 ", content, count=1)
    content = _GML_REAL.sub(
        lambda real: f"{real[1]}.0" if real[1] else real[0].upper() if real[2] else real[0], content
    )
    with damage_refused("GML file"):
        graph = parse_gml(content, label=None)
    nodes = Nodes(collector)
    for node, values in graph.nodes(data=True):
        nodes.describe(str(node), {key: value for key, value in values.items() if not key.lower().endswith("graphics")})
    edges = [
        {"source": source, "target": target} | ({"key": key} if isinstance(key, str) else {}) | values
        for source, target, key, values in graph.edges(keys=True, data=True)
    ]
    return _read_edges(list(enumerate(edges, 1)), nodes, "gml", collector)


def _read_edges(edges: list[tuple[int, Any]], nodes: Nodes, format_: str, collector: Collector) -> Reading:
    nodes.finish()
    table = records_table(lambda: iter(edges), ends=("source", "target"))
    return read_table(table, format_, collector) if edges else Reading(format=format_)


def read_obo(upload: Upload, collector: Collector) -> Reading:
    """obonet parses each line. Its graph would lose a stanza that has no blank line above it."""
    from obonet.read import parse_tag_line

    nodes, ignored = Nodes(collector), {}

    def rows() -> Iterator[tuple[int, Row]]:
        stanza = term = ""
        for number, line in text.numbered_lines(upload.file):
            if (line := line.strip()).startswith("["):
                stanza, term = line, ""
            elif stanza.startswith(("[Term]", "[Instance]")) and line[:1] not in "!":
                if len(line) > 10_000 or not re.match(r"[\w-]+:", line):  # obonet's pattern is slow on long lines
                    collector.bad_row(number, "the line is not `tag: value`, or has over 10,000 characters")
                    continue
                tag, value = (clause := parse_tag_line(line)).tag, clause.value or ""
                names = [tag] * (tag != "relationship") + value.partition("!")[0].partition("{")[0].split()
                if tag == "id":
                    term = value
                elif tag in _OBO_LINKS and _OBO_CONDITION.match(line):
                    collector.skip("conditions_skipped", f"Line {number} gave no fact: its braces deny or limit it.")
                elif tag in _OBO_LINKS:
                    yield number, [term, *names, "", ""][:3]
                elif tag in _OBO_VALUES:
                    value = quoted[1] if (quoted := re.match(r'"((?:[^"\\]|\\.)*)"\s*\[', value)) else value
                    nodes.describe(term, {tag: re.sub(r"\\(.)", lambda sign: sign[1].strip("ntW") or " ", value)})
                else:
                    ignored[tag] = True

    read_statements(rows(), collector)
    nodes.finish()
    return Reading(format="obo", ignored_columns=list(ignored))


def read_sif(upload: Upload, collector: Collector) -> Reading:
    """Cytoscape's Simple Interaction Format: a source, a relation, and any number of targets."""
    options = collector.options
    # The format's own rule: with one tab anywhere, spaces belong to names.
    delimiter = stated_delimiter(options) or ("\t" if text.contains(upload.file, b"\t") else " ")

    def lines() -> Iterator[Line]:
        for number, line in text.numbered_lines(upload.file, options.skip_lines):
            if line.strip() and not line.startswith(options.comment or "\n"):
                yield Line(number, line.split() if delimiter == " " else line.rstrip().split(delimiter))

    def rows() -> Iterator[tuple[int, Row]]:
        for number, cells in lines():
            if cells[0][:1] == "#" and is_comment([delimiter.join(cells), *cells[1:]], options):
                note_comment(number, collector)
            elif len(cells) == 1:
                collector.skip("nodes_skipped", f"Nodes with no relation were skipped, such as {listed(cells)}.")
            else:
                for target in list(filter(str.strip, cells[2:])) or [""]:
                    yield number, [cells[0], cells[1], target]

    # Hetionet and Pathway Commons publish tables with headers under this ending.
    headed = options.header is None and headers.find_header(list(islice(lines(), 20)), options) is not None
    if options.header or options.columns or headed:
        return read_table(delimited_table(upload, collector, delimiter), "sif", collector)
    read_statements(rows(), collector)
    if collector.skipped and not collector.names and options.on_error != "skip":
        raise unreadable("no line has a source, a relation and a target. Check `format`, or pass `delimiter`.")
    return Reading(format="sif", delimiter=delimiter, header=False)
