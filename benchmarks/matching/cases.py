"""The labelled sets, and cases derived from them."""

import csv
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from tests.support.calls import REFERENCE_DATA

Row = dict[str, str]
Pair = frozenset[str]


@dataclass(frozen=True)
class Case:
    """One table, or two that each list a thing once. Every row has an `id`."""

    tables: list[list[Row]]
    labelled: set[Pair]

    @property
    def true(self) -> set[Pair]:
        ids = {row["id"] for table in self.tables for row in table}
        return {pair for pair in self.labelled if pair <= ids}

    def f1(self, clusters: Iterable[Sequence[str]]) -> float:
        found, true = pairs_in(clusters), self.true
        return 2 * len(found & true) / (len(found) + len(true))

    def each(self, change) -> "Case":
        return Case([change(table, random.Random(side)) for side, table in enumerate(self.tables)], self.labelled)

    def sample(self, share: float) -> "Case":
        return self.each(lambda table, rng: [row for row in table if rng.random() < share])

    def only(self, *columns: str) -> "Case":
        return self.each(lambda table, _: [{name: row[name] for name in ("id", *columns)} for row in table])

    def noisy(self) -> "Case":
        """With three columns that say nothing, and in a second table other names for all the columns."""
        notes = [row["description"] for row in read("graphs/wn18rr/entities.tsv")[:20_000]]

        def noise(rng: random.Random) -> Row:
            return {"note": rng.choice(notes), "shelf": rng.choice("ABCD"), "stock": str(rng.randrange(500))}

        first, *others = self.each(lambda table, rng: [row | noise(rng) for row in table]).tables
        renamed = [
            [{f"c{at}" if at else "id": cell for at, cell in enumerate(row.values())} for row in rows]
            for rows in others
        ]
        return Case([first, *renamed], self.labelled)

    def joined(self) -> "Case":
        return Case([[row for table in self.tables for row in table]], self.labelled)


def pairs_in(clusters: Iterable[Sequence[str]]) -> set[Pair]:
    return {frozenset(pair) for names in clusters for pair in combinations(names, 2)}


def read(path: str) -> list[Row]:
    with (REFERENCE_DATA / path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, **{"delimiter": "\t", "quoting": csv.QUOTE_NONE} if ".tsv" in path else {}))


def labelled() -> dict[str, Case]:
    files = {"dblp-acm": ["dblp", "acm"], "abt-buy": ["abt", "buy"], "childcare": ["childcare"]}
    return {
        name: Case(
            [read(f"records/{name}/{table}.csv") for table in tables],
            {frozenset(row.values()) for row in read(f"records/{name}/matches.csv")},
        )
        for name, tables in files.items()
    }


def derived() -> dict[str, Case]:
    papers, products, sites = labelled().values()
    rng, forms = random.Random(0), ["", "Inc", "Inc.", "LLC", "Corp", "Corporation", "Ltd", "International", "USA"]
    names = {row["Site name"].strip(): None for row in _one_each(sites) if "purple" in row["Source"]}
    firms = [
        [{"id": f"{thing}.{copy}", "name": misspelt(f"{name} {rng.choice(forms)}", rng)} for copy in range(size)]
        for thing, name in enumerate(rng.sample(list(names), min(len(names), 100)))
        for size in [min(int(2 * rng.paretovariate(0.8)), 150)]
    ]
    return {
        "dblp-acm, 60% with no match": papers.sample(0.4),
        "abt-buy, half with no match": products.sample(0.5),
        "abt-buy, the same with noise and renamed columns": products.sample(0.5).noisy(),
        "abt-buy, names alone": products.only("name"),
        "abt-buy as one table": products.joined(),
        "childcare with noise columns": sites.noisy(),
        "childcare, names alone": sites.only("Site name"),
        "misspelt names in clusters of up to 150": Case(
            [[row for rows in firms for row in rows]], pairs_in([row["id"] for row in rows] for rows in firms)
        ),
    }


def distinct() -> dict[str, Case]:
    """Tables in which the labels know of no duplicate."""
    papers, products, sites = labelled().values()
    penguins = [{"id": f"p{at}"} | row for at, row in enumerate(read("tables/penguins.csv"))]
    tables = {"dblp": papers.tables[0], "abt": products.tables[0], "buy": products.tables[1]}
    tables |= {"one listing of each childcare site": _one_each(sites), "penguins": penguins}
    return {name: Case([table], set()) for name, table in tables.items()}


def _one_each(case: Case) -> list[Row]:
    later = {max(pair) for pair in case.labelled}
    return [row for row in case.tables[0] if row["id"] not in later]


def people(count: int) -> Case:
    """Made up, from the parts of real names and streets. A tenth are second entries, with slips and blanks."""
    papers, _, sites = labelled().values()
    authors = [name.split() for row in papers.tables[0] for name in row["authors"].split(", ") if " " in name]
    streets, rng = [row["Address"].split(None, 1)[-1].strip() for row in sites.tables[0]], random.Random(0)
    rows = [
        {
            "id": f"p{at}",
            "name": f"{(first := rng.choice(authors)[0])} {(last := rng.choice(authors)[-1])}",
            "email": f"{first}.{last}{rng.randrange(100)}@example.org",
            "street": f"{rng.randrange(1, 3000)} {rng.choice(streets)}",
            "town": rng.choice(authors[:200])[-1],
            "born": str(rng.randrange(1940, 2005)),
        }
        for at in range(count - count // 10)
    ]
    again = [
        {name: "" if rng.random() < 0.1 else misspelt(cell, rng) for name, cell in row.items()}
        | {"id": f"{row['id']}.1", "name": misspelt(row["name"], rng)}
        for row in rows[: count // 10]
    ]
    return Case([rows + again], {frozenset((row["id"], row["id"][:-2])) for row in again})


def misspelt(text: str, rng: random.Random) -> str:
    words = text.split()
    for place, word in enumerate(words):
        if len(word) > 3 and not word.isdigit() and rng.random() < 0.15:
            at = rng.randrange(len(word))
            words[place] = word[:at] + rng.choice(["", *"aeilnorst"]) + word[at + 1 :]
    return " ".join(words)
