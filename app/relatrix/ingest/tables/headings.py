"""What a wide table's column names say: which is an id, a name or a code, and what tools' node files mean by them."""

import re
from typing import NamedTuple

from relatrix.schemas.entities import AttributeKind

# The first columns of our own export, by which an import knows it.
EXPORTED = ["name", "label", "type"]
CONFIDENCE = ("probability", "low", "high")

_IDS = {"id", "uuid", "guid", "uid", "pk", "identifier", "curie"}
_CODES = _IDS | set(
    "ids zip zipcode postcode postal postalcode plz postleitzahl cep pincode fips phone telephone tel telefon "  # noqa: SIM905
    "telefono telefone téléphone cellphone whatsapp fax isbn issn ean upc gtin sku ssn iban barcode code zcta geoid "
    "pmid mrn npi cik imei ip 郵便番号 邮编".split()
)
_CODES_ALONE = {"mobile", "cp", "account", "acct", "key", "ref"}  # in `account_balance` the word says nothing
_NUMBERED = {"no", "nr", "num", "number", "key"}
# `order_number` is a code, but `page_number` and `atomic_number` are numbers.
_NUMBERED_THINGS = set(
    "account customer order invoice serial part item ticket card member employee passport policy tracking reference "  # noqa: SIM905
    "product student patient mobile cell contact house flight registration license licence "
    "cust emp acct dept ref".split()
)
# Two words written as one. Not any that ends in `id`, as `paid` and `lipid` do.
_OWNERS = _NUMBERED_THINGS | _CODES | {"user", "person", "client", "store", "movie", "session", "record", "row"}
_RUN_TOGETHER = re.compile(rf"(?:{'|'.join(sorted(_OWNERS))})(?:id|no|num|number|code)|\w{{3,}}(?:nummer|nr)")
_MEASURES = set(
    "count total rate price cost amount minutes calls bill size lines of population usage income score age length "  # noqa: SIM905
    "quality coverage density mean median average avg percent pct duration hours".split()
)
_AMOUNTS = set(
    "amount budget cap cost count downloads followers funding income installs likes population price revenue "  # noqa: SIM905
    "reviews salary sales subscribers total value views volume votes".split()
)
_DURATIONS = set(
    "duration elapsed length runtime pace lap split spent taken wait waiting played talk handle dauer durée".split()  # noqa: SIM905
)
_TIMES_OF_DAY = set(
    "at start started end ended open opens opened close closes closed arrival departure clock day timestamp "  # noqa: SIM905
    "sunrise sunset uhrzeit".split()
)
_PEERS = {"parent", "manager", "boss", "supervisor", "reports", "mother", "father", "spouse", "friend", "friends"}
_LABELS = ["label", "name", "full name", "display name", "title", "nom", "nombre", "nome", "titel", "titre"]

_KINDS: dict[str, AttributeKind] = {
    **dict.fromkeys(["number", "int", "long", "short", "byte", "float", "double"], "number"),
    **dict.fromkeys(["date", "datetime", "localdatetime"], "date"),
    **dict.fromkeys(["category", "bool", "boolean"], "category"),
    "text": "text",
}
_NAMESPACES = {"dc", "dct", "dcterms", "rdfs", "schema", "biolink"}
_TEXTS = {"string", "char", "time", "localtime", "duration", "point"}
_ROLES = {"id": "key", "label": "type", "ignore": "ignored", "link": "link"}
_MARKED = {"~id": "key", "~label": "type", "_id": "key", "_labels": "type"}
# Neo4j's `born:int`, `personId:ID(Person)` and `tags:string[]`, and Gremlin's `age:Int(single)`.
_ANNOTATED = re.compile(r"(?P<name>.*):(?P<mark>[A-Za-z]+)(?:\((?P<space>[^()]*)\))?(?:\{.*\})?(?P<list>\[\])?", re.S)


class Heading(NamedTuple):
    """What a heading declares of its column, as `born:int` or `:ID(Person)` does."""

    name: str
    role: str | None = None
    kind: AttributeKind | None = None
    textual: bool = False  # declared to be no number, so its cells are taken as they are
    boolean: bool = False
    space: str | None = None  # Neo4j's id space


def parse(cell: str, exported: bool = False) -> Heading:
    """The name in a heading, with any role or kind that it declares. `exported` says that Relatrix wrote the table."""
    if cell.casefold() in _MARKED:
        return Heading(cell, _MARKED[cell.casefold()])
    if not (found := _ANNOTATED.fullmatch(cell)):
        return Heading(cell)
    name = found["name"].strip()
    mark = found["mark"].casefold()
    # In `dc:label` or `dcterms:date`, what comes first is a namespace.
    if name and not exported and (name in _NAMESPACES or found["mark"] in ("id", "label")):
        return Heading(cell)
    if exported and mark in CONFIDENCE:
        return Heading(cell, "ignored")
    if mark in _ROLES:
        return Heading(name or cell, _ROLES[mark], space=found["space"])
    if name and (mark in _TEXTS or (mark in _KINDS and found["list"])):
        return Heading(name, textual=True)
    if name and mark in _KINDS:
        kind = _KINDS[mark]
        return Heading(name, kind=kind, textual=kind in ("category", "text"), boolean=mark.startswith("bool"))
    return Heading(cell)


def words(name: str) -> list[str]:
    """The words of a heading, in lower case. `customerID` and `customer_id` both give `customer` and `id`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def names_a_code(name: str) -> bool:
    """Whether digits under this heading are a code and no quantity, as under `zip` or `order_number`."""
    found = [word.rstrip("0123456789") for word in words(name) if not word.isdigit()]
    if not found or not _MEASURES.isdisjoint(found):
        return False
    numbered = (found[-1] in _NUMBERED or name.endswith("#")) and not _NUMBERED_THINGS.isdisjoint(found)
    alone = len(found) == 1 and found[0] in _CODES_ALONE
    return numbered or alone or bool(_RUN_TOGETHER.fullmatch(found[-1])) or not _CODES.isdisjoint(found)


def names_a_birth(name: str) -> bool:
    """Whether the heading is that of a date of birth."""
    return any(re.match(r"dob$|born$|birth|dateofbirth|geburt|naissance|nacimiento", word) for word in words(name))


def names_a_date(name: str) -> bool:
    """Whether the heading suggests dates, as `birth_date`, `created_at` and `joined` do."""
    return any(
        re.fullmatch(r"date|datum|day|time|timestamp|dob|born|seen|due|since|\w{3,}ed", word) for word in words(name)
    )


def names_an_amount(name: str) -> bool:
    """Whether `12K` under this heading is twelve thousand, as under `followers` or `market cap`."""
    return not _AMOUNTS.isdisjoint(words(name))


def names_a_duration(name: str) -> bool:
    """Whether `9:15` under this heading is a duration, as under `lap` or `runtime`."""
    found = words(name)
    return not _DURATIONS.isdisjoint(found) and _TIMES_OF_DAY.isdisjoint(found)


def names_a_time_of_day(name: str) -> bool:
    """Whether `9:15` under this heading is a time of day, as under `start` or `arrival`."""
    return not _TIMES_OF_DAY.isdisjoint(words(name))


def is_own_id(name: str) -> bool:
    """Whether the column, by its name alone, is the id of its table's rows."""
    return " ".join(words(name)) in _IDS


def is_some_id(name: str) -> bool:
    """Whether the heading names an id, as `customer_id` does. It may be that of another table's rows."""
    found = words(name)
    ends = {*found[:1], *found[-1:]}
    if len(found) == 1 and found[0].endswith("id") and found[0][:-2] in _OWNERS:
        return True
    return not ends.isdisjoint(_IDS) or found in (["key"], ["sku"], ["isbn"]) or is_numbered(found)


def is_surrogate(key: str) -> bool:
    """Whether a key is one system's own numbering, as `id` and `CustomerId` are, and `isbn` and `email` are not."""
    found = words(key)
    has_id = not _IDS.isdisjoint(found) or (is_some_id(key) and found[0].endswith("id"))
    return has_id or set(found) <= _NUMBERED | {"ref", "row", "rownames", "index", "unnamed", "0"}


def is_numbered(found: list[str]) -> bool:
    """Whether a heading's words are a thing and its number, as `invoice` and `no` are."""
    return len(found) == 2 and found[0] in _NUMBERED_THINGS and found[1] in _NUMBERED | {"code"}


def is_about(name: str, table: str) -> bool:
    """Whether a name such as `customer_id` or `CustomerName` speaks of the rows of `customers`."""
    stems = ["".join(words(name)[:-1]), "".join(words(name))]
    thing = "".join(words(table))
    return any(stem and thing in (stem, stem + "s", stem + "es", stem[:-1] + "ies") for stem in stems)


def names_a_peer(name: str) -> bool:
    """Whether a column such as `manager_id` is plainly about other rows of its own table."""
    return not _PEERS.isdisjoint(words(name))


def label_columns(names: list[str], table: str) -> list[list[int]]:
    """The columns that may give a row's label, likeliest first. A person's takes two."""
    spoken = [" ".join(words(name)) for name in names]
    choices = [[spoken.index(label)] for label in _LABELS if label in spoken]
    for given, family in (("first name", "last name"), ("firstname", "lastname"), ("given name", "family name")):
        if given in spoken and family in spoken:  # beside them, `title` is Dr or Sales Manager
            place = sum(spoken[choice[0]] in _LABELS[:4] for choice in choices)
            choices.insert(place, [spoken.index(given), spoken.index(family)])
    named = [place for place, name in enumerate(spoken) if name.endswith((" name", " title"))]
    return choices + [[place] for place in sorted(named, key=lambda place: not is_about(names[place], table))[:1]]
