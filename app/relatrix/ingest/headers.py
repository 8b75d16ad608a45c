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


def _rank_end_pairs() -> list[list[tuple[str, str]]]:
    """Pairs of headings, best rank first: each tier's bare, as `source`, and then with suffixes, as `sourceid`."""
    ranks = []
    for tier in _END_TIERS:
        pairs = [(subject, object_) for subject, object_ in (pair.split("/") for pair in tier.split())]
        ranks.append(pairs)
        ranks.append([(subject + suffix, object_ + suffix) for subject, object_ in pairs for suffix in _SUFFIXES])
    ranks.append([("x" + suffix, "y" + suffix) for suffix in _SUFFIXES])  # as PrimeKG has them
    return ranks


_END_RANKS = _rank_end_pairs()
_SUBJECT_HEADINGS = {subject for rank in _END_RANKS for subject, _ in rank}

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

# Headings of the columns that say whether a row is true.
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
_LONGEST_HEADING = 100
_ROWS_SEARCHED = 100  # for a header, not counting comments


def key(cell: str) -> str:
    """A column's name without its letter case, spacing and punctuation, but with the marks that tools give meaning."""
    return _key(cell[:_LONGEST_HEADING])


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
    if _SUBJECT_HEADINGS.isdisjoint(places):
        return []
    for rank in _END_RANKS:
        named = [(places[one], places[other]) for one, other in rank if one in places and other in places]
        if named:
            return [pair for subjects, objects in named for pair in product(subjects[:2], objects[:2])]
    return []


def names_relation(cell: str) -> bool:
    """Whether the cell is a heading that a column of relations may have."""
    return any(key(cell) in tier for tier in RELATION_TIERS)


def wanted_columns(options: ImportOptions) -> list[str]:
    """The two or three names or numbers in the option `columns`, if it is given."""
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
    """The number that an option gives in place of a name, if it does."""
    return int(name) if name.isascii() and name.isdigit() and len(name) < 10 else None


def find_header(sample: list[Line], options: ImportOptions) -> int | None:
    """The index of the row that has the names in `columns`, or else names that we know."""
    wanted = {key(name) for name in wanted_columns(options) if column_number(name) is None}
    commented = None  # a header that is commented out, or a comment that describes the real one
    comments = sum(line.cells[0].startswith("#") for line in sample)
    for index, (_, row) in enumerate(sample[: comments + _ROWS_SEARCHED]):
        is_header = wanted <= set(map(key, row)) if wanted else _is_known_header(row, sample)
        if not is_header:
            continue
        if row[0].startswith("#"):
            commented = index
        elif commented is not None and _has_facts(sample[commented + 1 : index]):
            return commented
        else:
            return index
    return commented


def _has_facts(lines: list[Line]) -> bool:
    """Whether any row is more than a comment or a title."""
    return any(not row[0].startswith("#") and len(filled(row)) != 1 for _, row in lines)


def _is_known_header(row: Row, sample: list[Line]) -> bool:
    """A row of three that names the ends of an edge may also be a fact, and then the other rows decide."""
    if not end_columns(row):
        return False
    if len(row) != 3 or not end_columns([row[0], row[2]]):
        return True
    subject, relation, _ = row
    others = [other for _, other in sample if other != row]
    # In generated data, (node1, rel, node2) is a fact like (node2, rel, node3).
    if subject[-1].isdigit() and any(other[0].rstrip(digits) == subject[:-1] for other in others):
        return key(relation) in ("label", "relation")
    if names_relation(relation):
        return True
    # (start, opposite of, end) is a fact if it follows another, or if its relation comes again.
    first = next((other for _, other in sample if len(filled(other)) == 3 and not is_remark(other)), row)
    return first == row and all(other[1:2] != [relation] for other in others)


def is_remark(row: Row) -> bool:
    """Whether a row of a file of facts is a comment, unlike `#metoo,is,a hashtag`."""
    return row[0].startswith(("# ", "##")) or (row[0].startswith("#") and len(filled(row)) == 1)
