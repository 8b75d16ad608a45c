"""GraphML, GML, OBO and SIF. Each reader imports its own library, since they are slow to load."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector
from relatrix.ingest.edges.columns import note_undirected
from relatrix.ingest.edges.layout import is_comment, note_comment
from relatrix.ingest.edges.mapping import read_statements, read_table
from relatrix.ingest.graphs.nodes import Nodes
from relatrix.ingest.graphs.xml import plain_xml
from relatrix.ingest.problems import damage_refused, require_fits_memory, unreadable
from relatrix.ingest.sources import text
from relatrix.ingest.sources.batches import Line, Row
from relatrix.ingest.sources.delimited import delimited_table, stated_delimiter
from relatrix.ingest.sources.records import records_table
from relatrix.ingest.sources.upload import Upload
from relatrix.schemas.files import Reading

_GML_START = re.compile(r'(?m)^((?:[^"#\n]|"[^"\n]*")*?\bgraph\s*\[)')  # outside quotes and comments
# A string or a comment, to pass over; the digits before an exponent with no point; or a word for a special number.
_GML_REAL = re.compile(
    r'"[^"]*"|#.*|(?<=[ \t])(?:(?P<digits>[-+]?\d+)(?=[eE][-+]?\d)|(?P<word>NaN|-?Inf)$)', re.MULTILINE
)

_OBO_LINKS = ("is_a", "instance_of", "relationship", "disjoint_from", "equivalent_to", "replaced_by")
_OBO_VALUES = ("name", "namespace", "def", "is_obsolete")
# "Has none of these", "if any, then only these", and a link that holds in some species only.
_OBO_CONDITION = re.compile(r'[^!]*\{.*\b((max)?[cC]ardinality="?0\b|all_only="?true|gci_relation=)')
_OBO_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"\s*\[')  # a definition, before its references
_OBO_LONGEST_LINE = 10_000  # obonet's pattern is slow on longer ones

_SIF_HEADER_WITHIN_LINES = 20


def read_graphml(upload: Upload, collector: Collector) -> Reading:
    """Gives the collector a GraphML file's edges and nodes, and returns how it was read.

    networkx only decodes the data. Its graph would forget the lines, and which end of an edge came first.
    """
    from lxml import etree

    require_fits_memory(upload.file.seek(0, os.SEEK_END))
    nodes = Nodes(collector)
    with damage_refused("GraphML file"):
        root = etree.parse(plain_xml(upload, "")).getroot()
        data = _GraphMLData(root, etree.QName(root).namespace or "")
        for node in root.iter("{*}node"):
            nodes.describe(node.get("id", ""), data.read(node, "node"))
        edges = [(edge.sourceline, data.read(edge, "edge") | dict(edge.attrib)) for edge in root.iter("{*}edge")]
    for hyperedge in root.iter("{*}hyperedge"):
        collector.bad_row(hyperedge.sourceline, "a hyperedge has no subject and object")
    if root.xpath("//*[@edgedefault='undirected' or @directed='false']"):
        note_undirected(collector)
    return _read_edges(edges, nodes, "graphml", collector)


class _GraphMLData:
    """Decodes <data> elements by a document's <key> declarations."""

    def __init__(self, root: Any, namespace: str) -> None:
        from networkx.readwrite.graphml import GraphMLReader

        self._reader = GraphMLReader()
        self._reader.NS_GRAPHML = namespace
        for key in root.iter("{*}key"):  # networkx insists on a name and a type that it knows
            key.set("attr.name", key.get("attr.name") or key.get("id"))
            if key.get("attr.type") not in self._reader.python_type:
                key.set("attr.type", "string")
        declared, self._defaults = self._reader.find_graphml_keys(root)
        # By default, Neo4j's APOC declares no keys.
        self._keys = {key: {"name": key, "type": str} for key in map(str, root.xpath("//@key"))} | declared

    def read(self, element: Any, kind: str) -> dict[str, Any]:
        """The values of a "node" or an "edge", by name, with the defaults filled in."""
        values = {}
        for key, default in self._defaults.items():
            if self._keys[key]["for"] in (kind, "all", None):
                values[self._keys[key]["name"]] = default
        # networkx finds yEd's label in only some of its shapes.
        if drawn_label := element.findtext(f"{{*}}data//{{*}}{kind.title()}Label"):
            values["label"] = drawn_label
        return values | dict(self._reader.decode_data_elements(self._keys, element))


def read_gml(upload: Upload, collector: Collector) -> Reading:
    """Gives the collector a GML file's edges and nodes, and returns how it was read.

    It is read as a directed multigraph, so that every edge stays as it was written. Edges count from 1, as lines do.
    """
    from networkx import parse_gml

    require_fits_memory(upload.file.seek(0, os.SEEK_END))
    content = "\n".join(b"".join(text.blocks(upload.file)).decode().splitlines())
    if not re.search(r"\bdirected\s+1", content):
        note_undirected(collector)
    content = _GML_START.sub(r"\1 directed 1 multigraph 1 ", content, count=1)
    content = _GML_REAL.sub(_respell_gml_real, content)
    with damage_refused("GML file"):
        graph = parse_gml(content, label=None)

    nodes = Nodes(collector)
    for node, values in graph.nodes(data=True):
        nodes.describe(str(node), {key: value for key, value in values.items() if not key.lower().endswith("graphics")})
    edges = []
    for source, target, key, values in graph.edges(keys=True, data=True):
        edge = {"source": source, "target": target}
        if isinstance(key, str):  # a number is networkx's own
            edge["key"] = key
        edges.append(edge | values)
    return _read_edges(list(enumerate(edges, 1)), nodes, "gml", collector)


def _respell_gml_real(match: re.Match[str]) -> str:
    """igraph writes 1e-05, which networkx would read as 1 and a key `e`, and NaN and Inf, which it would refuse."""
    if match["digits"]:
        return match["digits"] + ".0"
    return match[0].upper() if match["word"] else match[0]


def _read_edges(edges: list[tuple[int, Any]], nodes: Nodes, format_: str, collector: Collector) -> Reading:
    """Each edge is its line and its values, whose keys are matched like a table's header."""
    if not edges:
        nodes.finish()
        return Reading(format=format_)
    table = records_table(lambda: iter(edges), ends=("source", "target"))
    return read_table(table, format_, collector, nodes)


def read_obo(upload: Upload, collector: Collector) -> Reading:
    """Gives the collector an OBO ontology's links and terms, and returns how it was read.

    obonet only parses each line. Its graph would lose a stanza that has no blank line above it.
    """
    nodes = Nodes(collector)
    ignored_tags: dict[str, None] = {}

    def statements() -> Iterator[tuple[int, Row]]:
        for number, line, term, tag, value in _obo_clauses(upload, collector):
            if tag in _OBO_LINKS and _OBO_CONDITION.match(line):
                collector.skip("conditions_skipped", f"Line {number} gave no fact: its braces deny or limit it.")
            elif tag in _OBO_LINKS:
                yield number, _obo_statement(term, tag, value)
            elif tag in _OBO_VALUES:
                nodes.describe(term, {tag: _obo_text(value)})
            else:
                ignored_tags[tag] = None

    read_statements(statements(), collector)
    nodes.finish()
    return Reading(format="obo", ignored_columns=list(ignored_tags))


def _obo_clauses(upload: Upload, collector: Collector) -> Iterator[tuple[int, str, str, str, str]]:
    """Each `tag: value` line of the terms and instances: its number, its text, its stanza's id, the tag and value."""
    from obonet.read import parse_tag_line

    in_term = False
    term = ""
    for number, line in text.numbered_lines(upload.file):
        line = line.strip()
        if line.startswith("["):
            in_term = line.startswith(("[Term]", "[Instance]"))
            term = ""
            continue
        if not in_term or not line or line.startswith("!"):
            continue
        if len(line) > _OBO_LONGEST_LINE or not re.match(r"[\w-]+:", line):
            collector.bad_row(number, f"the line is not `tag: value`, or has over {_OBO_LONGEST_LINE:,} characters")
            continue
        clause = parse_tag_line(line)
        if clause.tag == "id":
            term = clause.value or ""
        else:
            yield number, line, term, clause.tag, clause.value or ""


def _obo_statement(term: str, tag: str, value: str) -> Row:
    """From `is_a: X:3` or `relationship: part_of X:2`. A name that is lacking is empty, and so makes a bad row."""
    names = value.partition("!")[0].partition("{")[0].split()
    if tag != "relationship":
        names.insert(0, tag)
    return [term, *names, "", ""][:3]


def _obo_text(value: str) -> str:
    """Without its quotes, references and backslashes. The escapes for a line break, a tab and a space give a space."""
    if quoted := _OBO_QUOTED.match(value):
        value = quoted[1]
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "ntW" else escape[1], value)


def read_sif(upload: Upload, collector: Collector) -> Reading:
    """Gives the collector the facts of a file in Cytoscape's Simple Interaction Format, and returns how it was read.

    A line is a source, a relation and any number of targets, or one node.
    """
    options = collector.options
    # The format's own rule: with one tab anywhere, spaces belong to names.
    delimiter = stated_delimiter(options) or ("\t" if text.contains(upload.file, b"\t") else " ")
    nodes = Nodes(collector)

    def lines() -> Iterator[Line]:
        for number, line in text.numbered_lines(upload.file, options.skip_lines):
            if line.strip() and not (options.comment and line.startswith(options.comment)):
                yield Line(number, line.split() if delimiter == " " else line.rstrip().split(delimiter))

    def statements() -> Iterator[tuple[int, Row]]:
        for number, cells in lines():
            if cells[0].startswith("#") and is_comment([delimiter.join(cells), *cells[1:]], options):
                note_comment(number, collector)
            elif len(cells) == 1:
                collector.skipped += 1
                nodes.describe(cells[0], {})
            else:
                targets = [cell for cell in cells[2:] if cell.strip()]
                for target in targets or [""]:  # an empty one makes a bad row
                    yield number, [cells[0], cells[1], target]

    # Hetionet and Pathway Commons publish tables with headers under this ending.
    first_lines = list(islice(lines(), _SIF_HEADER_WITHIN_LINES))
    has_known_header = options.header is None and headers.find_header(first_lines, options) is not None
    if options.header or options.columns or has_known_header:
        return read_table(delimited_table(upload, collector, delimiter), "sif", collector)
    read_statements(statements(), collector)
    if collector.names:
        nodes.finish()
    elif collector.skipped and options.on_error != "skip":
        raise unreadable("no line has a source, a relation and a target. Check `format`, or pass `delimiter`.")
    return Reading(format="sif", delimiter=delimiter, header=False)
