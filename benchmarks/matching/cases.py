"""The sets on which matching is measured: public ones, sets derived from them, and lists with no duplicates."""

import csv
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from benchmarks.matching import generated
from benchmarks.matching.reference import Row, read, read_sqlite
from relatrix.file_jobs.reading import read_table
from relatrix_models.data.table import Table
from tests.support.calls import REFERENCE_DATA

Pair = tuple[int, int]  # two rows of one table, the earlier first, or a row of each of two tables


@dataclass(frozen=True)
class Case:
    """One table to deduplicate, or two to match. ``things`` has the true thing of each row of each table."""

    tables: list[list[Row]]
    things: list[Sequence[Hashable]]

    def is_right(self, pair: Pair) -> bool:
        return self.things[0][pair[0]] == self.things[-1][pair[1]]

    def score(self, pairs: Iterable[Pair]) -> tuple[float, float, float]:
        """The F1, precision and recall of these pairs."""
        verdicts = [self.is_right(pair) for pair in pairs]
        left, right = Counter(self.things[0]), Counter(self.things[-1])
        true = sum(size * right[thing] for thing, size in left.items())
        if len(self.tables) == 1:
            true = (true - len(self.things[0])) // 2
        hits = sum(verdicts)
        return 2 * hits / max(len(verdicts) + true, 1), hits / max(len(verdicts), 1), hits / max(true, 1)

    def write(self, folder: Path) -> list[Path]:
        """A CSV file for each table. Rows that have no `id` are given one."""
        paths = [folder / f"table{side}.csv" for side in range(len(self.tables))]
        for path, rows in zip(paths, self.tables, strict=True):
            with path.open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, {"id": ""} | rows[0])
                writer.writeheader()
                writer.writerows({"id": f"r{number}"} | row for number, row in enumerate(rows))
        return paths

    def take(self, *rows: Sequence[int]) -> "Case":
        """These rows of each table."""
        return Case(
            [[table[row] for row in kept] for table, kept in zip(self.tables, rows, strict=True)],
            [[things[row] for row in kept] for things, kept in zip(self.things, rows, strict=True)],
        )

    def sample(self, share: float) -> "Case":
        rng = random.Random(0)
        return self.take(*([row for row in range(len(table)) if rng.random() < share] for table in self.tables))

    def with_repeats(self, share: float) -> "Case":
        """Each thing's first row, and each later row with this probability."""
        rng = random.Random(0)
        first_rows = set(self.first_rows())
        return self.take([row for row in range(len(self.things[0])) if row in first_rows or rng.random() < share])

    def against_first_rows(self) -> "Case":
        """The later rows, to be matched to a list that has the first row of four things in five."""
        first_rows = self.first_rows()
        later_rows = sorted(set(range(len(self.things[0]))) - set(first_rows))
        listed = [row for position, row in enumerate(first_rows) if position % 5]
        return Case(self.tables * 2, self.things * 2).take(later_rows, listed)

    def first_rows(self) -> list[int]:
        return sorted({thing: row for row, thing in reversed(list(enumerate(self.things[0])))}.values())

    def only(self, *columns: str) -> "Case":
        return Case([[{name: row[name] for name in columns} for row in rows] for rows in self.tables], self.things)

    def read_as_tables(self) -> list[Table]:
        with tempfile.TemporaryDirectory() as folder:
            return [read_table(path, delimiter=",") for path in self.write(Path(folder))]

    def disguised(self) -> "Case":
        """With three further columns of noise, the columns in reverse, and headings that say nothing."""
        notes = [row["description"] for row in read("graphs/wn18rr/entities.tsv")[:20_000]]
        rng = random.Random(0)

        def disguise(row: Row, letter: str) -> Row:
            cells = [cell for name, cell in row.items() if name != "id"]
            cells += [rng.choice(notes), rng.choice("ABCD"), str(rng.randrange(500))]
            return {f"{letter}{position}": cell for position, cell in enumerate(reversed(cells))}

        return Case([[disguise(row, "cd"[side]) for row in rows] for side, rows in enumerate(self.tables)], self.things)

    def joined(self) -> "Case":
        return Case([self.tables[0] + self.tables[1]], [[*self.things[0], *self.things[1]]])


def pairs_in(clusters: Iterable[Hashable]) -> list[Pair]:
    """Every pair of rows that have the same cluster."""
    members: dict[Hashable, list[int]] = {}
    for row, cluster in enumerate(clusters):
        members.setdefault(cluster, []).append(row)
    return [pair for rows in members.values() for pair in combinations(rows, 2)]


def _labelled(name: str, *files: str) -> Case:
    tables = [read(f"records/{name}/{file}.csv") for file in files or [name]]
    if (REFERENCE_DATA / f"records/{name}/clusters.csv").exists():
        thing_of = {row["id"]: row["cluster"] for row in read(f"records/{name}/clusters.csv")}
    else:
        thing_of = {}
        for first, second in (sorted(row.values()) for row in read(f"records/{name}/matches.csv")):
            thing_of[second] = min(first, thing_of.get(second, first))
    return Case(tables, [[thing_of.get(row["id"], row["id"]) for row in table] for table in tables])


def one_table(made: generated.Generated) -> Case:
    return Case([made[0]], [made[1]])


def distinct(rows: list[Row]) -> Case:
    return Case([rows], [range(len(rows))])


def look_up(name: str) -> Case:
    """Other spellings, against their master list with a fifth of its rows taken out."""
    asked = read(f"lookups/{name}/asked.csv")
    master = [row for position, row in enumerate(read(f"lookups/{name}/master.csv")) if position % 5]
    answers = [row["answer"] or row["title"] for row in asked]
    return Case([asked, master], [answers, [row["id"] for row in master]]).only("title")


Makers = dict[str, Callable[[], Case]]

LABELLED: Makers = {
    "dblp-acm": lambda: _labelled("dblp-acm", "dblp", "acm"),
    "abt-buy": lambda: _labelled("abt-buy", "abt", "buy"),
    "childcare": lambda: _labelled("childcare"),
    "febrl": lambda: _labelled("febrl"),
    "people": lambda: _labelled("people"),
    "patents": lambda: _labelled("patents"),
}

DISGUISED: Makers = {f"{name}-disguised": lambda make=make: make().disguised() for name, make in LABELLED.items()}

DERIVED: Makers = {
    "dblp-acm-sampled": lambda: LABELLED["dblp-acm"]().sample(0.4),
    "dblp-acm-joined": lambda: LABELLED["dblp-acm"]().joined(),
    "abt-buy-sampled": lambda: LABELLED["abt-buy"]().sample(0.5),
    "abt-buy-names": lambda: LABELLED["abt-buy"]().only("name"),
    "abt-buy-joined": lambda: LABELLED["abt-buy"]().joined(),
    "childcare-names": lambda: LABELLED["childcare"]().only("Site name"),
    "patents-names": lambda: LABELLED["patents"]().only("Name"),
    **{f"{name}-few": lambda name=name: LABELLED[name]().with_repeats(0.05) for name in list(LABELLED)[2:5]},
    **{f"{name}-many": lambda name=name: LABELLED[name]().against_first_rows() for name in list(LABELLED)[2:]},
}

GENERATED: Makers = {
    "customers": lambda: one_table(generated.customers(5000)),
    "namesakes": lambda: one_table(generated.namesakes(5000)),
    "register": lambda: one_table(generated.register()),
    "letterheads": lambda: one_table(generated.letterheads()),
    "citations": lambda: one_table(generated.citations()),
    "films": lambda: one_table(generated.films()),
    "catalogue": lambda: one_table(generated.catalogue()),
    "firms": lambda: one_table(generated.firms()),
    "mailing-list": lambda: one_table(generated.mailing_list()),
}

_TABLES = ["ames", "concrete", "diamonds", "mlc_churn", "ncbirths", "penguins", "titanic", "txhousing", "wage"]
MASTERS = sorted(path.name for path in (REFERENCE_DATA / "lookups").glob("*/"))

DISTINCT: Makers = {
    **{name: lambda name=name: distinct(read(f"tables/{name}.csv")[:6000]) for name in _TABLES},
    **{name: lambda name=name: distinct(read(f"lookups/{name}/master.csv")) for name in MASTERS},
    "dblp": lambda: distinct(read("records/dblp-acm/dblp.csv")),
    "abt": lambda: distinct(read("records/abt-buy/abt.csv")),
    "buy": lambda: distinct(read("records/abt-buy/buy.csv")),
    **{f"{name}-once": lambda name=name: LABELLED[name]().with_repeats(0) for name in list(LABELLED)[2:]},
    **{name: lambda name=name: distinct(read(f"dirty/{name}/clean.csv")) for name in ("beers", "hospital")},
    "freebase": lambda: distinct(read("graphs/fb15k-237/entities.tsv")),
    "wordnet": lambda: distinct(sorted(read("graphs/wn18rr/entities.tsv"), key=lambda row: row["label"])[:6000]),
    "retail-products": lambda: distinct(read_sqlite("databases/retail.sqlite", "Product")),
    "retail-invoices": lambda: distinct(read_sqlite("databases/retail.sqlite", "Invoice", 2000)),
    "retail-lines": lambda: distinct(read_sqlite("databases/retail.sqlite", "Line", 2000)),
    "chinook-Track": lambda: distinct(read_sqlite("tables/chinook.sqlite", "Track")),
    "f1-races": lambda: distinct(read_sqlite("databases/f1.sqlite", "races")),
    "f1-standings": lambda: distinct(read_sqlite("databases/f1.sqlite", "standings", 2000)),
    "f1-constructor-results": lambda: distinct(read_sqlite("databases/f1.sqlite", "constructor_results", 2000)),
}

# Some of its sites are listed twice under different labels, with one name and telephone.
WITH_UNLABELLED_DUPLICATES = {"childcare-once"}

# The judge is not trained on these.
HELD_OUT_DISTINCT: Makers = {
    f"{Path(database).stem}-{table}": lambda database=database, table=table: distinct(read_sqlite(database, table))
    for database, tables in {
        "tables/chinook.sqlite": "Album Artist Customer Employee Invoice InvoiceLine",
        "databases/f1.sqlite": "circuits constructors drivers qualifying results",
    }.items()
    for table in tables.split()
}

LOOK_UPS: Makers = {f"{name}-asked": lambda name=name: look_up(name) for name in MASTERS}
