"""Reading a file of RDF, in any of its syntaxes."""

import hashlib
from urllib.parse import quote

from relatrix.ingest.collector import Collector
from relatrix.ingest.edges.mapping import read_statements
from relatrix.ingest.escapes import is_iri
from relatrix.ingest.graphs.nodes import Nodes
from relatrix.ingest.problems import bad_option
from relatrix.ingest.sources import text
from relatrix.ingest.sources.upload import Upload
from relatrix.schemas.files import ImportOptions, Reading

SYNTAXES = ("nt", "nq", "ttl", "trig", "rdfxml", "jsonld")
_FILENAME_CHARACTERS = 100  # of the default base, which becomes part of names


def read_rdf(upload: Upload, collector: Collector) -> Reading:
    """Gives the file's facts, labels and attributes to the collector."""
    # These two load the RDF library.
    from relatrix.ingest.graphs.quads import parse_quads
    from relatrix.ingest.graphs.triples import Triples

    base = _choose_base(collector.options)
    nodes = Nodes(collector)
    triples = Triples(collector, nodes, _blank_node_prefix(upload))
    read_statements(triples.to_statements(parse_quads(upload, base, collector)), collector)
    nodes.finish()
    if not collector.options.base and upload.format != "nt" and any(name.startswith(base) for name in collector.names):
        collector.warn("relative_iris", f"Relative IRIs were resolved against {base}. To choose another, pass `base`.")
    return Reading(format=upload.format)


def _choose_base(options: ImportOptions) -> str:
    """The IRI that relative ones start from."""
    filename = (options.filename or "import").replace("\\", "/").rpartition("/")[2].removesuffix(".gz")
    base = options.base or "file:///" + quote(filename[:_FILENAME_CHARACTERS], errors="replace")
    if not is_iri(base):
        raise bad_option("`base` should be an absolute IRI, like https://example.org/.")
    return base


def _blank_node_prefix(upload: Upload) -> str:
    """From the content: two files may both say _:b1 and mean different things, but one means the same each time."""
    digest = hashlib.sha256()
    for block in text.blocks(upload.file):
        digest.update(block.translate(None, b" \t\r\n"))
    return f"_:{digest.hexdigest()[:12]}-"
