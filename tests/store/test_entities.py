import datetime
import decimal
import random
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from alembic import command
from alembic.config import Config

from relatrix.engine.numbering import Numbering
from relatrix.schemas.common import Refusal
from relatrix.schemas.facts import WriteFacts
from relatrix.services import facts, loading
from relatrix.services.attempts import Attempt
from relatrix.services.checkpoints import Interrupted
from relatrix.services.context import Service
from relatrix.services.graphs import delete as delete_graph
from relatrix.settings import Settings
from relatrix.store import entities, graphs, names, revisions
from relatrix.store.database import Database
from relatrix.store.tables import attributes, entity_blocks
from tests.support.calls import as_facts


@pytest.fixture
def service(tmp_path, database_url):
    with Service.open(Settings(data_dir=tmp_path, database_url=database_url)) as service:
        yield service


def write(service, *chunks, declared=None, **options):
    with service.database.writing() as connection:
        graph = graphs.lock_or_create(connection, "g")
        writer = entities.Writer(connection, graph)
        writer.declare(declared or {})
        for some, columns in chunks:
            writer.put(names.intern(connection, graph, some), columns, **options)
        if writer.changed:
            revisions.advance(connection, graph, np.empty((0, 4), dtype=np.int32))
    return len(writer.added), len(writer.updated), len(writer.unchanged)


def read(service):
    return loading.snapshot(service, loading.head(service, "g"))


def typed(values):
    return {name: (type(value), value) for name, value in values.items()}


def test_a_reader_sees_exactly_what_random_writes_left(service):
    rng, expected = random.Random(0), {}
    values = [None, None, 31, 31.0, -0.5, "31", "007", "", 'é\0"', True, False, 0, 2**70 + 1]
    everyone = [f'e"\\😀{number}' for number in range(2_500)]
    write(service, (everyone, {}))
    for _ in range(12):
        some, clear = rng.sample(everyone[::9], 100), rng.random() < 0.5
        columns = {name: rng.choices(values, k=100) for name in rng.sample("abcd", 2)}
        before = {name: typed(expected.get(name, {})) for name in some}
        for attribute, column in columns.items():
            for name, value in zip(some, column, strict=True):
                if value is not None:
                    expected.setdefault(name, {})[attribute] = value
                elif clear:
                    expected.get(name, {}).pop(attribute, None)
        updated = sum(before[name] != typed(expected.get(name, {})) for name in some)
        assert write(service, (some, columns), clear=clear) == (0, updated, 100 - updated)
        seen = read(service)
        found = {seen.names[number]: typed(one.attributes) for number, one in seen.entities.described()}
        assert found == {name: typed(expected.get(name, {})) for name in everyone}
        assert write(service, (some, columns), clear=clear) == (0, 0, 100)
        assert read(service) is seen


def test_arrow_columns_come_back_as_json_values(service):
    columns = {
        "int": (pa.array([31, None]), 31),
        "long": (pa.array([2**62 + 1, None]), 2**62 + 1),
        "single": (pa.array([0.1, float("nan")], pa.float32()), 0.1),
        "decimal": (pa.array([decimal.Decimal("0.99"), None]), 0.99),
        "flag": (pa.chunked_array([[False], [None]], pa.bool_()), False),
        "code": (pa.array(["007", None]).dictionary_encode(), "007"),
        "day": (pa.array([datetime.date(2024, 2, 29), None]), "2024-02-29"),
        "time": (pa.array([datetime.datetime(2024, 2, 29, 18, 30), None]), "2024-02-29T18:30:00"),
    }
    arriving = {name: column for name, (column, _) in columns.items()} | {"empty": pa.nulls(2)}
    assert write(service, (["a", "b"], arriving), (["b"], {})) == (2, 0, 0)
    seen = read(service).entities
    assert typed(seen.attributes(0)) == typed({name: value for name, (_, value) in columns.items()})
    assert seen.attributes(1) == {}
    assert [column.kind for column in seen.columns.values()] == ["number"] * 4 + ["category"] * 2 + ["date"] * 2


def test_a_model_gets_the_columns_in_its_own_numbering(service):
    columns = {"size": [3, None, "1.5"], "class": [2, "b", True], "born": ["1970-01-03", "1970-01-01T12:00Z", None]}
    write(
        service, (["z", "y", "x"], columns), declared={"size": "number"}, types=["T", None, "S"], labels=[7, None, "X"]
    )
    facts.write(service, "g", WriteFacts(facts=as_facts([("a", "r", "z")])))
    seen = read(service)
    graph = Numbering.of(seen).graph(seen)
    assert (graph.entities, graph.facts.tolist()) == (4, [[0, 0, 3]])
    assert (graph.attributes.type_names, graph.attributes.types.tolist()) == (("S", "T"), [-1, 0, -1, 1])
    assert [(c.name, c.kind, c.entities.tolist(), c.values.tolist(), c.levels) for c in graph.attributes.columns] == [
        ("born", "date", [2, 3], [0.5, 2], ()),
        ("class", "category", [1, 2, 3], [2, 1, 0], ("2", "b", "true")),
        ("size", "number", [1, 3], [1.5, 3], ()),
    ]
    assert seen.entities.columns["class"].given_levels == {"2": 2, "b": "b", "true": True}
    assert seen.entities.columns["size"].given(np.array([2, 1, 0, 4])) == ["1.5", None, 3, None]
    assert [seen.entities.label(number) for number in range(4)] == ["7", None, "X", None]


def test_a_write_reloads_only_what_it_touched(service):
    write(service, ([str(number) for number in range(3_000)], {"n": pa.array(range(3_000))}))
    first = read(service).entities
    facts.write(service, "g", WriteFacts(facts=as_facts([("1", "r", "2")])))
    assert read(service).entities is first
    index = read(service).stored
    write(service, (["1500"], {"n": [0]}))
    assert [block is first.blocks[n] for n, block in read(service).entities.blocks.items()] == [True, False, True]
    assert read(service).stored is index


def test_a_bad_value_is_refused_with_its_entity(service):
    with pytest.raises(Refusal, match="'c' has '2023-02-29'"):
        write(service, (["a", "b", "c"], {"born": [None, "2024-02-29", "2023-02-29"]}), declared={"born": "date"})


def test_a_known_name_among_many_new_ones_keeps_its_number(service):
    write(service, (["known"], {}))
    arriving = ["first", "known", *map(str, range(5_000))]
    with service.database.writing() as connection:
        graph = graphs.lock(connection, "g")
        assert names.intern(connection, graph, arriving).tolist() == [1, 0, *range(2, 5_002)]
        assert names.since(connection, graph.id, 0) == ["known", "first", *arriving[2:]]


def test_deleting_a_graph_leaves_no_cell_of_it(service):
    write(service, (["a"], {"n": [1]}))
    delete_graph(service, "g")
    with service.database.reading() as connection:
        assert [connection.execute(table.select()).all() for table in (attributes, entity_blocks)] == [[], []]


def test_a_resumed_training_reads_the_entities_that_it_began_with(service):
    write(service, (["a", "b"], {"n": [1, 2]}), declared={"n": "category"}, types=["T", None])
    job = SimpleNamespace(id="job", graph="g")
    first = Attempt(service, job)
    _, control = first.resumable(loading.head(service, "g"))
    first.pausing.set()
    with pytest.raises(Interrupted):
        control.checkpoint(lambda: {"weights": np.ones(2)})
    write(service, (["b", "late"], {"n": [5, 6], "m": [7, 8]}), declared={"n": "number"})

    resumed, _ = Attempt(service, job).resumable(loading.head(service, "g"))
    graph = Numbering.of(resumed).graph(resumed)
    assert (graph.entities, graph.attributes.types.tolist()) == (2, [0, -1])
    assert [(one.name, one.kind, one.levels) for one in graph.attributes.columns] == [("n", "category", ("1", "2"))]


def test_a_database_of_the_first_schema_keeps_its_facts_and_takes_entities(tmp_path, database_url):
    settings, config = Settings(data_dir=tmp_path, database_url=database_url), Config()
    config.set_main_option("script_location", "relatrix_migrations:.")
    with closing(Database(settings.database)) as database, database.writing() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        for sql in (
            "INSERT INTO graphs VALUES (1, 'g', 1, 3, NULL, 0, false, 5, 0, NULL)",
            "INSERT INTO names VALUES (1, 0, 'José'), (1, 1, 'knows'), (1, 2, '007')",
            "INSERT INTO facts VALUES (1, 0, 1, 2, true)",
        ):
            connection.exec_driver_sql(sql)
    with Service.open(settings) as service:
        write(service, (["new", "José"], {"age": [5, 31]}))
        seen = read(service)
        assert (seen.revision, seen.names, seen.facts.tolist()) == (2, ["José", "knows", "007", "new"], [[0, 1, 2]])
        assert seen.entities.attributes(0) == {"age": 31}
