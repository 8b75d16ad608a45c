"""What column names and truth values mean, in the tools that people export from."""

import re
import unicodedata
from collections import defaultdict
from functools import lru_cache
from itertools import product

from relatrix.formats.cells import JSON_FALSE, JSON_TRUE, Row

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
    {"predicate", "edgelabel"},
    {"relation", "relationship", "interaction", "metaedge", "pred", "rel", "property", "verb"}
    | {"relationtype", "relationshiptype", "reltype", "edgetype", "interactiontype", "linktype"},
    {stem + suffix for stem in ("predicate", "relation", "relationship") for suffix in _SUFFIXES},
    VAGUE_RELATIONS,
    {"p", "r", "edge", "link"},
]
# These mark a header even in the midst of facts.
PLAIN_RELATIONS = {"relation", "predicate"}
DIRECTIONS = {"directed", "undirected", "mixed", "mutual"}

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


def truth(cell: str, negating: bool) -> bool | None:
    """Whether a row holds, by its cell in a truth column. None where the cell is no truth value."""
    word = cell.strip().casefold()
    if not word:
        return True
    if word == "not":
        return False
    value = TRUTH_VALUES.get(word)
    return None if value is None else value != negating
