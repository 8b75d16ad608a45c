"""What column names and truth values mean in the tools that people export from, and which row is the header."""

import csv
import re
import unicodedata
from collections import defaultdict
from functools import lru_cache
from itertools import product
from string import digits

from relatrix.ingest.problems import bad_option, shown
from relatrix.ingest.sources.batches import JSON_FALSE, JSON_TRUE, Line, Row, filled
from relatrix.schemas.files import ImportOptions

# Subject and object columns. An earlier tier wins: beside Source and Target, `start` and `end` are Gephi's dates.
_END_TIERS = [
    ":startid/:endid ~from/~to _start/_end _from/_to outv/inv",
    "subject/object head/tail node1/node2",
    "source/target src/dst src/dest src/tgt source/destination subj/obj sub/obj entity1/entity2 "
    "participanta/participantb nodea/nodeb entitya/entityb vertex1/vertex2",
    "from/to",
    "start/end s/o h/t",
]
_SUFFIXES = ["id", "name", "label", "node", "nodeid", "entity", "entityid", "index", "curie", "uri", "iri"]
_BARE_ENDS = [[tuple(pair.split("/")) for pair in tier.split()] for tier in _END_TIERS]
_END_RANKS = [
    rank
    for tier in _BARE_ENDS
    for rank in (tier, [(one + suffix, other + suffix) for (one, other), suffix in product(tier, _SUFFIXES)])
] + [[("x" + suffix, "y" + suffix) for suffix in _SUFFIXES]]

# Relation columns, likewise. KGX has `predicate` (once `edge_label`) and keeps the source's own term in `relation`.
VAGUE_RELATIONS = {"label", "type", "kind"}
RELATION_TIERS = [
    {":type", "~label", "_type", "_label"},
    {"predicate", "edgelabel", "labele"},
    {"relation", "relationship", "interaction", "metaedge", "pred", "rel", "property", "verb"}
    | {"relationtype", "relationshiptype", "reltype", "edgetype", "interactiontype", "linktype"},
    {stem + suffix for stem in ("predicate", "relation", "relationship") for suffix in _SUFFIXES},
    VAGUE_RELATIONS,
    {"p", "r", "edge", "link"},
]
# These mark a header even in the midst of facts.
PLAIN_RELATIONS = {"relation", "predicate"}
# Gephi fills its Type column in the language of its menus.
UNDIRECTED = {"undirected", "non orienté", "non dirigé", "no dirigida", "no dirigido", "ungerichtet", "无向的", "无向"}
_DIRECTED = {"directed", "orienté", "dirigé", "dirigida", "dirigido", "gerichtet", "有向的", "有向"}
DIRECTIONS = {*UNDIRECTED, *_DIRECTED, "mixed", "mutual"}

AFFIRMING = {"holds", "truth", "true", "istrue", "truthvalue"}
NEGATING = {"negated", "isnegated", "negation", "negate", "not", "false", "isfalse", "predicatemodifier"}
# These say whether a row is true only if they hold nothing but truth values.
PERHAPS_AFFIRMING = {"label", "valid", "isvalid", "correct", "iscorrect", "fact", "isfact", "positive", "ispositive"}
PERHAPS_NEGATING = {"negative", "isnegative", "qualifier"}
FALSE_WORDS = {"false", "no", "falsch", "faux", "falso", JSON_FALSE}
TRUTH_VALUES = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "+1", "wahr", "vrai", "verdadero", JSON_TRUE], True),
    **dict.fromkeys([*FALSE_WORDS, "f", "n", "0", "0.0", "-1", "-1.0"], False),
}

_MARKED = {"~from", "~to", "~label", "_start", "_end", "_type", "_from", "_to", "_label", "_id"}
_NEO4J = re.compile(r":(start[ _]?id|end[ _]?id|type)$")
_BRACKETED = re.compile(r"(?<=\w)\s*[({].*[)}]$")  # Neo4j's id spaces, and notes as in "Subject (person)"
_VALUE_TYPE = re.compile(r":(?:bool|boolean|string|int|long|byte)$")
_LONGEST_HEADER = 100
_HEADER_WITHIN = 100


def key(cell: str) -> str:
    """A column's name without its letter case, spacing and punctuation, but with the marks that tools give meaning."""
    return _key(cell[:_LONGEST_HEADER])


@lru_cache(maxsize=4096)
def _key(cell: str) -> str:
    name = _BRACKETED.sub("", unicodedata.normalize("NFKC", cell).strip().casefold())
    if name in _MARKED:
        return name
    if neo4j := _NEO4J.search(name):
        return ":" + re.sub("[ _]", "", neo4j[1])
    return re.sub(r"[\W_]", "", _VALUE_TYPE.sub("", name))


def end_columns(row: Row) -> list[tuple[int, int]]:
    """The best candidates for the subject and object columns, if this row is a header. Several means a tie."""
    places = defaultdict(list)
    for column, cell in enumerate(row):
        places[key(cell)].append(column)
    for rank in _END_RANKS:
        named = [(places[one], places[other]) for one, other in rank if one in places and other in places]
        if named:
            return [pair for subjects, objects in named for pair in product(subjects[:2], objects[:2])]
    return []


def names_relation(cell: str) -> bool:
    return any(key(cell) in tier for tier in RELATION_TIERS)


def wanted_columns(options: ImportOptions) -> list[str]:
    if not options.columns:
        return []
    try:
        names = [name.strip() for name in next(csv.reader([options.columns], skipinitialspace=True))]
    except csv.Error:
        names = []
    if len(names) == 3 and not names[1]:
        del names[1]
    if all(names) and (len(names) == 3 or (len(names) == 2 and options.relation)):
        return names
    raise bad_option(
        f"columns={shown(options.columns)} should be S,R,O: the subject, relation and object columns, by name or by "
        "number from 1. For a file with no relation column, pass columns=S,O and relation=NAME."
    )


def column_number(name: str) -> int | None:
    return int(name) if name.isascii() and name.isdigit() and len(name) < 10 else None


def find_header(sample: list[Line], options: ImportOptions) -> int | None:
    """The index of the row that has the names in `columns`, or else names that we know."""
    wanted = {key(name) for name in wanted_columns(options) if column_number(name) is None}
    found: list[int] = []
    comments = sum(line.cells[0].startswith("#") for line in sample)
    for index, (_, row) in enumerate(sample[: comments + _HEADER_WITHIN]):
        if wanted <= set(map(key, row)) if wanted else _is_known_header(row, sample):
            if not row[0].startswith("#"):
                between = [cells for _, cells in sample[found[-1] + 1 : index]] if found else []
                return index if all(cells[0][:1] == "#" or len(filled(cells)) == 1 for cells in between) else found[-1]
            found.append(index)  # a header that is commented out, or a comment that describes the real one
    return found[-1] if found else None


def _is_known_header(row: Row, sample: list[Line]) -> bool:
    if not end_columns(row):
        return False
    if len(row) != 3 or not end_columns(row[::2]):
        return True
    others = [other for _, other in sample if other != row]
    if row[0][-1].isdigit() and any(other[0].rstrip(digits) == row[0][:-1] for other in others):
        return key(row[1]) in ("label", "relation")  # in generated data, (node1, rel, node2) is a fact
    if names_relation(row[1]):
        return True
    # So is (start, opposite of, end), if it follows another fact or its relation comes again.
    first = next((other for _, other in sample if len(filled(other)) == 3 and not is_remark(other)), row)
    return first == row and all(other[1:2] != row[1:2] for other in others)


def is_remark(row: Row) -> bool:
    return row[0].startswith(("# ", "##")) or (row[0].startswith("#") and len(filled(row)) == 1)
