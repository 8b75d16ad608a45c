"""The sets that the judge is trained on: random variants of a few families, in size, columns and share of repeats."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from benchmarks.matching import cases, generated
from benchmarks.matching.cases import LABELLED, Case
from benchmarks.matching.reference import Row, read

_THING_COUNTS = [10, 30, 100, 300, 1000, 3000]
_MOST_ROWS = 2500
_FAMILY_OF_LIST = {
    "dblp": "dblp-acm",
    "abt": "abt-buy",
    "febrl-once": "febrl",
    "people-once": "people",
}


@dataclass(frozen=True)
class Origin:
    """A set from which variants are drawn."""

    family: str
    make: Callable[[int], Case]  # one table, from a seed
    needed: tuple[str, ...]  # the columns that every variant keeps; the first is a name
    one_table_variants: int
    two_table_variants: int = 0


def variants() -> Iterator[tuple[str, Case]]:
    """Each with its family."""
    for name in cases.MASTERS[::2]:
        yield "names", cases.look_up(name)
    for seed in range(10):
        rows, things = zip(*generated.sister_products(seed), strict=True)
        yield "made up", Case(list(rows), list(things)).joined() if seed > 6 else Case(list(rows), list(things))
    for seed in range(4):
        for name in ("febrl-once", "people-once", "beers", "dblp", "abt"):
            yield _FAMILY_OF_LIST.get(name, "tables"), _copies(_distinct_rows(name), seed)
    for name in ("f1-standings", "f1-constructor-results", "hospital", "f1-races", "dblp", "abt", "chinook-Track"):
        yield "tables", cases.DISTINCT[name]()
    for columns in (("Name", "AlbumId"), ("Name", "Composer", "Milliseconds"), ("Name", "GenreId", "Bytes")):
        yield "tables", cases.DISTINCT["chinook-Track"]().only(*columns).sample(0.6)
    # Among many people, no name is rare, and it takes several fields to single out one.
    for seed in range(1, 9):
        people = cases.one_table(generated.register(seed, 8000))
        yield "made up", people if seed % 4 else people.with_repeats(0)
    yield "made up", cases.one_table(generated.namesakes(15_000, 1, 300))
    for number, origin in enumerate(_origins()):
        for seed in range(origin.one_table_variants + origin.two_table_variants):
            rng = random.Random(1000 * number + seed)
            whole = origin.make(seed)
            count = _THING_COUNTS[-1 - (seed + number) % len(_THING_COUNTS)] if seed else _THING_COUNTS[-1]
            case = _some_things(whole, count, origin.needed[0], rng)
            if seed < origin.one_table_variants:
                case = case.with_repeats(rng.choice([0, 0.03, 0.1, 0.3, 1, 1, 1]) if seed else 1)
            else:
                case = _split(case, rng)
            if min(map(len, case.tables)) > 3:
                yield origin.family, _vary_columns(case, origin.needed, rng) if seed else case


def _origins() -> list[Origin]:
    def public(name: str) -> Callable[[int], Case]:
        return lambda seed: _load(name)

    def made_up(make: Callable[[int], generated.Generated]) -> Callable[[int], Case]:
        return lambda seed: cases.one_table(make(seed + 1))  # seed 0 is kept for measuring

    def with_second_entries(name: str) -> Callable[[int], Case]:
        return lambda seed: _with_second_entries(_distinct_rows(name), seed)

    origins = [
        Origin("dblp-acm", public("dblp-acm"), ("title",), 14, 18),
        Origin("abt-buy", public("abt-buy"), ("name",), 12, 24),
        Origin("childcare", public("childcare"), ("Site name",), 20, 10),
        Origin("febrl", public("febrl"), ("surname", "given_name", "date_of_birth", "suburb"), 10, 6),
        Origin("people", public("people"), ("surname", "first_name", "dob"), 10, 6),
        Origin("patents", public("patents"), ("Name",), 8, 6),
        Origin(
            "made up", made_up(lambda seed: generated.customers(2500, seed, 20 * seed**2)), ("name", "street"), 9, 4
        ),
        Origin(
            "made up",
            made_up(lambda seed: generated.namesakes(2500, seed, 5 * seed**2)),
            ("surname", "first_name", "dob", "postcode"),
            12,
            3,
        ),
        Origin("made up", made_up(generated.citations), ("title",), 6, 2),
        Origin("made up", made_up(generated.films), ("title", "year"), 6, 6),
        Origin("made up", made_up(generated.catalogue), ("name", "size", "colour"), 5, 2),
        Origin("made up", made_up(generated.firms), ("name",), 3, 2),
        Origin("made up", made_up(generated.applicants), ("name",), 4, 2),
        Origin("made up", made_up(generated.households), ("surname", "first_name", "born", "address"), 12, 4),
        Origin("made up", made_up(generated.range_of_products), ("name",), 12, 6),
    ]
    for name in cases.MASTERS[::2]:
        origins.append(Origin("names", lambda seed, name=name: cases.look_up(name).joined(), ("title",), 1, 1))
        origins.append(Origin("names", with_second_entries(name), ("title",), 3, 1))
    for name in ("ames", "concrete", "diamonds", "mlc_churn", "titanic", "txhousing", "wage"):
        columns = tuple(cases.DISTINCT[name]().tables[0][0])
        origins.append(Origin("tables", lambda seed, name=name: cases.DISTINCT[name](), columns, 3))
    origins.append(Origin("tables", with_second_entries("mlc_churn"), tuple(read("tables/mlc_churn.csv")[0]), 2, 1))
    origins.append(Origin("tables", with_second_entries("beers"), ("beer_name", "brewery_name", "ounces"), 8, 3))
    origins += [
        Origin("dblp-acm", with_second_entries("dblp"), ("title",), 8),
        Origin("abt-buy", with_second_entries("abt"), ("name",), 4),
        Origin("febrl", with_second_entries("febrl-once"), ("surname", "given_name", "address_1"), 5),
        Origin("names", with_second_entries("retail-products"), ("Description",), 5, 2),
        Origin("names", with_second_entries("chinook-Track"), ("Name", "AlbumId", "Milliseconds"), 5),
        Origin("names", with_second_entries("freebase"), ("label",), 5, 1),
        Origin("names", with_second_entries("beer-names"), ("beer_name", "brewery_id"), 6, 1),
        Origin("names", with_second_entries("wordnet"), ("label", "description"), 4, 1),
        Origin(
            "made up", made_up(generated.register), ("surname", "first_name", "born", "year", "month", "day"), 16, 4
        ),
        Origin("made up", made_up(generated.letterheads), ("name",), 14, 3),
        Origin("made up", made_up(generated.systematic_names), ("name",), 18, 2),
    ]
    return origins


@cache
def _distinct_rows(name: str) -> list[Row]:
    if name == "beer-names":
        return cases.DISTINCT["beers"]().only("beer_name", "brewery_id", "state").tables[0]
    return cases.DISTINCT[name]().tables[0]


@cache
def _load(name: str) -> Case:
    case = LABELLED[name]()
    return case.joined() if len(case.tables) > 1 else case


def _with_second_entries(rows: list[Row], seed: int) -> Case:
    """With seed 0, the rows as they are. Otherwise some are entered again: once, or a few of them many times."""
    rng = random.Random(seed + len(rows))
    rows = [{name: cell for name, cell in row.items() if name not in ("id", "index")} for row in rows]
    care = rng.choice([0.5, 0.8]) if len(rows[0]) > 2 else 0.1
    share, most = rng.choice([(0.3, 1), (0.3, 1), (0.03, 40)]) if seed else (0, 0)
    again = [row for row in range(len(rows)) if rng.random() < share for _ in range(rng.randint(1, most))]
    entries = [generated.enter_again(rows[row], rng, care) for row in again]
    return Case([rows + entries], [[*range(len(rows)), *again]])


def _copies(rows: list[Row], seed: int) -> Case:
    """Some of the rows, each copied many times, with one further column in which the copies differ."""
    rng = random.Random(seed + len(rows))
    columns = [name for name in rows[0] if name not in ("id", "index")]
    most = rng.choice([3, 10, 60])
    chosen = rng.sample(range(len(rows)), min(1500 // most, len(rows)))
    things = [row for row in chosen for _ in range(rng.randint(1, most))]
    name, make_cell = rng.choice(list(_noise(rng).items()))
    return Case([[{column: rows[row][column] for column in columns} | {name: make_cell()} for row in things]], [things])


def _some_things(case: Case, count: int, name: str, rng: random.Random) -> Case:
    """All the rows of so many things: at random, or with adjacent names, which keeps look-alikes together."""
    (rows,) = case.tables
    (things,) = case.things
    first_rows = case.first_rows()
    rng.shuffle(first_rows)
    if rng.random() < 0.5:
        first_rows.sort(key=lambda row: rows[row][name].strip().lower())
        start = rng.randrange(len(first_rows))
        first_rows = first_rows[start:] + first_rows[:start]
    sizes = Counter(things)
    kept = set()
    row_count = 0
    for row in first_rows[:count]:
        if row_count < _MOST_ROWS:
            kept.add(things[row])
            row_count += sizes[things[row]]
    return case.take([row for row, thing in enumerate(things) if thing in kept])


def _split(case: Case, rng: random.Random) -> Case:
    """Two tables. The right one has first rows. The left one has second rows, or all later ones."""
    (things,) = case.things
    rows_of_things: dict[object, list[int]] = {}
    for row, thing in enumerate(things):
        rows_of_things.setdefault(thing, []).append(row)
    later = slice(1, rng.choice([2, None]))
    left_share, right_share = rng.choice([(1, 1), (1, 1), (1, 0.8), (0.7, 0.7), (0.3, 1), (1, 0.3), (0.4, 0.4)])
    left, right = [], []
    for rows in rows_of_things.values():
        if len(rows) == 1 and rng.random() < 0.1:
            left += rows
            continue
        left += rows[later] if rng.random() < left_share else []
        right += rows[:1] if rng.random() < right_share else []
    return Case(case.tables * 2, case.things * 2).take(left, right)


def _vary_columns(case: Case, needed: tuple[str, ...], rng: random.Random) -> Case:
    """Perhaps without some columns, and perhaps with further ones that say nothing."""
    if rng.random() < 0.35:
        share = rng.choice([0, 0.5, 0.5])
        case = case.only(*(name for name in case.tables[0][0] if name in needed or rng.random() < share))
    noise = _noise(rng)
    added = rng.sample(list(noise), rng.choice([0, 0, 0, 0, 1, 1, 2, 3])) if len(case.tables) == 1 else []

    def widen(row: Row) -> Row:
        return row | {name: noise[name]() for name in added}

    return replace(case, tables=[[widen(row) for row in rows] for rows in case.tables])


def _noise(rng: random.Random) -> dict[str, Callable[[], str]]:
    """Makers of cells that say nothing of which thing a row is, by the name of their column."""
    return {
        "note": lambda: rng.choice(_notes()),
        "remark": lambda: rng.choice(_notes()).split()[-1] if rng.random() < 0.05 else "",
        "shelf": lambda: rng.choice("ABCD"),
        "stock": lambda: str(rng.randrange(500)),
        "round": lambda: str(rng.randrange(1, 20)),
        "total": lambda: f"{rng.expovariate(0.02):.2f}",
        "seen": lambda: f"20{rng.randrange(10, 25)}-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}",
        "ticket": lambda: f"T{rng.randrange(16**6):06X}",
    }


@cache
def _notes() -> list[str]:
    return [row["description"] for row in read("graphs/wn18rr/entities.tsv")[:20_000]]
