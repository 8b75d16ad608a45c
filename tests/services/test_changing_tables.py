"""Random changes to a source, imports, edits, merges and kills, beside a plain model of what the graph should hold."""

import csv
import io
import random
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing, suppress

from relatrix.schemas.common import Refusal
from relatrix.schemas.entities import WriteEntities
from relatrix.schemas.facts import WriteFacts
from relatrix.schemas.files import ImportOptions
from relatrix.schemas.merges import NewMerge, WriteMerges
from relatrix.services import entities, facts, loading, merges, transfer
from relatrix.services.context import Service
from relatrix.settings import Settings
from tests.support.calls import ROOT, as_facts
from tests.support.processes import environment

KEYS = range(1, 10)
NAMES = [f"customer/{key}" for key in KEYS]
VALUES = {"town": ["Oslo", "Rome", "Bern"], "seats": [2, 3, 4.5]}
LINK, RELATION = "referrer", "customer.referrer"
SCHEMA = f"""
CREATE TABLE customer (id INTEGER PRIMARY KEY, town TEXT, seats REAL, {LINK} INTEGER REFERENCES customer);
CREATE TABLE visit (minutes REAL, room TEXT);
"""
KILLED_IMPORT = """
import os, signal, sys
from relatrix.schemas.files import ImportOptions
from relatrix.services import transfer
from relatrix.services.context import Service
from relatrix.settings import Settings

with Service.open(Settings()) as service, open(sys.argv[1], "rb") as file:
    options = ImportOptions(filename="shop.sqlite", mode="replace")
    transfer.import_file(service, "g", file, options, finish=lambda *_: os.kill(os.getpid(), signal.SIGKILL))
"""


class Source:
    """A keyed table that refers to itself, and a table with no key in which rows repeat."""

    def __init__(self, rng):
        self.rng = rng
        self.customers = {key: {"town": "Oslo", "seats": 4.5, LINK: 1} for key in KEYS[:6]}
        self.visits = [(1.5, "hall"), (1.5, "hall"), (2.5, "loft")]

    def change(self):
        rng, key = self.rng, self.rng.choice(KEYS)
        if key in self.customers and rng.random() < 0.25 and len(self.customers) > 3:
            del self.customers[key]
            for row in self.customers.values():
                row[LINK] = None if row[LINK] == key else row[LINK]
        else:
            row = self.customers.setdefault(key, dict.fromkeys([*VALUES, LINK]))
            column = rng.choice(list(row))
            row[column] = rng.choice([*VALUES.get(column, self.customers), None])
        if len(self.visits) > 1 and rng.random() < 0.5:
            self.visits.pop(rng.randrange(len(self.visits)))
        else:
            visit = (rng.choice([1.5, 2.5]), rng.choice(["hall", "loft"]))
            self.visits.insert(rng.randrange(len(self.visits)), visit)

    def save_database(self, path):
        path.unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.executescript(SCHEMA)
            rows = [(key, *row.values()) for key, row in self.customers.items()]
            connection.executemany("INSERT INTO customer VALUES (?, ?, ?, ?)", rows)
            connection.executemany("INSERT INTO visit VALUES (?, ?)", self.visits)
        return path

    def extract(self):
        """Some rows and columns of the keyed table, in any order."""
        keys = self.rng.sample(list(self.customers), self.rng.randint(3, len(self.customers)))
        columns = self.rng.sample([*VALUES, LINK], self.rng.randint(2, 3))
        return {key: {column: self.customers[key][column] for column in columns} for key in keys}


class Model:
    """Each name's own cells and facts, and what the table last supplied of them."""

    def __init__(self):
        self.cells, self.facts, self.supplied = {}, set(), {}
        self.visits, self.visit_names = {}, set()

    def take(self, rows, removes):
        if removes:
            absent = {name for name, _ in self.supplied} - {f"customer/{key}" for key in rows}
            for name, column in [cell for cell in self.supplied if cell[0] in absent]:
                self.supply(name, column, None)
        for key, row in rows.items():
            for column, value in row.items():
                self.supply(f"customer/{key}", column, value)

    def supply(self, name, column, value):
        before = self.supplied.get((name, column))
        self.supplied[name, column] = value
        if value == before:
            return
        if column == LINK:
            self.facts.discard((name, RELATION, f"customer/{before}"))
            if value is not None:
                self.facts.add((name, RELATION, f"customer/{value}"))
        elif value is not None:
            self.cells[name, column] = value
        elif self.cells.get((name, column)) == before:
            del self.cells[name, column]

    def take_visits(self, rows, stored):
        """Of equal rows any may go, so the names are checked here and then taken over."""
        assert Counter(stored.values()) == Counter(rows)
        kept = {name: row for name, row in stored.items() if name in self.visit_names}
        assert kept.items() <= self.visits.items()
        assert Counter(kept.values()) == Counter(rows) & Counter(self.visits.values())
        self.visits = stored
        self.visit_names |= stored.keys()


def cells_of(snapshot, type_name):
    return {
        (snapshot.names[number], column.removeprefix(f"{type_name}.")): value
        for number, (_, _, attributes) in snapshot.entities.described()
        if snapshot.names[number].startswith(f"{type_name}/")
        for column, value in attributes.items()
    }


def facts_of(snapshot):
    return {tuple(snapshot.names[part] for part in row[:3]) for row in snapshot.rows.tolist()}


def visits_of(snapshot):
    cells = cells_of(snapshot, "visit")
    return {name: (cells[name, "minutes"], cells[name, "room"]) for name, _ in cells}


class History:
    def __init__(self, service, settings, seed):
        self.service, self.settings, self.rng = service, settings, random.Random(seed)
        self.source, self.model, self.merge_ids = Source(self.rng), Model(), []
        self.path = settings.data_dir / "shop.sqlite"

    def snapshot(self):
        return loading.snapshot(self.service, loading.head(self.service, "g"))

    def kept(self, name):
        snapshot = self.snapshot()
        return snapshot.names[snapshot.ids[name]] if name in snapshot.ids else name

    def send(self, content, **options):
        return transfer.import_file(self.service, "g", io.BytesIO(content), ImportOptions(**options))

    def import_database(self):
        content = self.source.save_database(self.path).read_bytes()
        preview = self.send(content, filename="shop.sqlite", mode="replace", dry_run=True)
        assert self.send(content, filename="shop.sqlite", mode="replace").changes == preview.changes
        self.model.take(self.source.customers, removes=True)
        self.model.take_visits(self.source.visits, visits_of(self.snapshot()))

    def import_extract(self):
        rows, mode = self.source.extract(), self.rng.choice([None, "update", "replace"])
        columns = list(next(iter(rows.values())))
        csv.writer(text := io.StringIO()).writerows([["id", *columns], *([key, *rows[key].values()] for key in rows)])
        self.send(text.getvalue().encode(), filename="extract.csv", type="customer", mode=mode)
        self.model.take(rows, removes=mode == "replace")

    def kill_import(self):
        """At the last moment, when all is written and nothing committed."""
        command = [sys.executable, "-c", KILLED_IMPORT, self.source.save_database(self.path)]
        variables = environment(data_dir=self.settings.data_dir, database_url=self.settings.database)
        assert subprocess.run(command, env=variables, cwd=ROOT, check=False).returncode == -signal.SIGKILL

    def edit_cell(self):
        name, column = self.rng.choice(NAMES), self.rng.choice(list(VALUES))
        value = self.rng.choice([*VALUES[column], None])
        written = WriteEntities(entities=[{"name": name, "attributes": {f"customer.{column}": value}}])
        entities.write(self.service, "g", written.entities)
        if value is not None:
            self.model.cells[name, column] = value
            return
        for other in NAMES:
            if self.kept(other) == self.kept(name):
                self.model.cells.pop((other, column), None)

    def edit_fact(self):
        if self.model.facts and self.rng.random() < 0.5:
            fact = self.rng.choice(sorted(self.model.facts))
            facts.delete(self.service, "g", WriteFacts(facts=as_facts([fact])).facts)
            self.model.facts = {one for one in self.model.facts if self.merged(one) != self.merged(fact)}
        else:
            fact = (self.rng.choice(NAMES), RELATION, self.rng.choice(NAMES))
            facts.write(self.service, "g", WriteFacts(facts=as_facts([fact])))
            self.model.facts.add(fact)

    def merge_or_undo(self):
        if self.merge_ids and self.rng.random() < 0.5:
            merges.undo(self.service, "g", self.merge_ids.pop(self.rng.randrange(len(self.merge_ids))))
            return
        keep, drop = self.rng.sample(NAMES, 2)
        if self.kept(keep) != self.kept(drop):
            with suppress(Refusal):  # `drop` is not in the graph now
                request = WriteMerges(merges=[NewMerge(keep=keep, drop=drop)])
                self.merge_ids.append(merges.write(self.service, "g", request).merges[0].id)

    def merged(self, names):
        return tuple(map(self.kept, names))

    def check(self):
        snapshot, model = self.snapshot(), self.model
        assert cells_of(snapshot.unmerged, "customer") == model.cells
        assert facts_of(snapshot.unmerged) == model.facts
        assert visits_of(snapshot) == model.visits
        assert facts_of(snapshot) == set(map(self.merged, model.facts))
        offered = {(self.kept(name), column, value) for (name, column), value in model.cells.items()}
        seen = cells_of(snapshot, "customer")
        assert seen.keys() == {cell[:2] for cell in offered}
        assert {(*cell, value) for cell, value in seen.items()} <= offered


def live_through(settings, seed, steps, kills):
    with Service.open(settings) as service:
        history = History(service, settings, seed)
        history.import_database()
        weights = {
            history.import_database: 3,
            history.import_extract: 3,
            history.edit_cell: 3,
            history.edit_fact: 2,
            history.merge_or_undo: 2,
        }
        acts = history.rng.choices(list(weights), list(weights.values()), k=steps)
        for place in history.rng.sample(range(steps), kills):
            acts[place] = history.kill_import
        for act in acts:
            history.source.change()
            act()
            history.check()


def test_any_history_gives_what_the_model_does(tmp_path, database_url):
    live_through(
        Settings(data_dir=tmp_path, database_url=database_url), seed=int(bool(database_url)), steps=60, kills=1
    )
