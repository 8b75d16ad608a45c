import numpy as np
import pytest

from relatrix.engine.entities import NO_ENTITIES
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.tables import UNTYPED, graph_tables
from relatrix.values import arrays, blocks
from relatrix_models.data.table import NO_ROW

NAMES = ["ann", "bob", "o1", "o2", "o3", "oslo", "placed", "lives_in", "likes"]
FACTS = ["ann placed o1", "ann placed o2", "bob lives_in oslo"]
FACTS += [f"{person} likes {order}" for person in ("ann", "bob") for order in ("o1", "o2")]


@pytest.fixture(scope="module")
def tables():
    cells = {
        blocks.EXISTS: dict.fromkeys(range(5), True),
        blocks.LABEL: {0: "Ann"},
        blocks.TYPE: {0: "person", 1: "person", 2: "order", 3: "order", 4: "order"},
        3: {0: "gold", 2: "open", 4: "closed"},
        4: {2: 7.5, 3: "2x"},
    }
    parts = [(field, np.array(list(own)), arrays.encode(list(own.values()))) for field, own in cells.items()]
    written = [(number, blocks.to_bytes(block)) for number, block in blocks.by_block(parts)]
    entities = NO_ENTITIES.after(written, {"name": (3, "category"), "total": (4, "number")})
    rows = np.array([[*map(NAMES.index, fact.split()), 1] for fact in FACTS], dtype=np.int32)
    return graph_tables(Snapshot(1, NAMES, rows, {}, entities))


def test_each_type_is_a_table_of_its_own_attributes_and_values(tables):
    people, orders = tables.database["person"], tables.database["order"]
    assert people[people.key].texts.to_pylist() == ["ann", "bob"]
    assert people[people.label].texts.to_pylist() == ["Ann", None]
    assert [column.name for column in people.columns] == ["(name)", "label", "name"]
    assert (orders.label, orders["name"].levels) == (None, ("closed", "open"))
    assert tables.entities["order"].tolist() == [2, 3, 4]
    assert tables.row_of[tables.entities["order"]].tolist() == [0, 1, 2]


def test_a_stray_text_has_no_value_but_is_kept_as_written(tables):
    total = tables.database["order"]["total"]
    assert (total.is_blank.tolist(), total.texts.to_pylist()) == ([False, True, True], ["7.5", "2x", None])


def test_a_relation_is_a_foreign_key_in_the_direction_in_which_it_leads_to_one(tables):
    keys = {
        (table.name, key.name): (key.target, key.rows.tolist())
        for table in tables.database.tables
        for key in table.foreign_keys
    }
    assert keys == {("order", "^placed"): ("person", [0, 0, NO_ROW]), ("person", "lives_in"): (UNTYPED, [NO_ROW, 0])}
