import random

import numpy as np
import pyarrow as pa
import pytest

from relatrix_models.matching.lookup import LABEL, Cells, StoredList
from relatrix_models.matching.lookup.keys import text_keys

PRODUCTS = [
    "Norvik Kettle A209 1.5 l",
    "Altera Blender B361 500 W",
    "Brisko Monitor C410 24 in",
    "Corvan Drill H792",
    "Corvan Sander K118",
    "Dunmore Fleece Jacket M",
    "Elvaro Olive Oil 750 ml",
    "Fenwick Garden Hose 25 m",
    "Gräf Süßwaren Nougat",
    "東京電子 炊飯器",
]


def labels(by_row):
    texts = pa.array(by_row.values(), pa.string())
    return Cells.read(np.fromiter(by_row, np.int64), np.full(len(by_row), LABEL), texts, texts)


def updated(stored, by_row):
    """A label of None removes its row."""
    return stored.updated(np.fromiter(by_row, np.int64), labels({row: one for row, one in by_row.items() if one}))


def likely(stored, label):
    found = stored.look_up(labels({0: label}))
    return [] if found is None else found.stored_rows[found.probabilities > 0.5].tolist()


@pytest.mark.parametrize(
    ("label", "rows"),
    [
        ("NORVIK A209 kettle, 1,5l", [0]),
        ("Corvan Dril H-792", [3]),
        ("Graf Susswaren Nougat", [8]),
        ("東京電子炊飯器", [9]),
        ("Norvik Kettle A209 15 l", []),
        ("Altera Blender B361 800 W", []),
        ("Brisko Monitor C410 27in", []),
        ("Corvan Drill H793", []),
        ("Dunmore Fleece Jacket XL", []),
        ("Corvan", []),
    ],
)
def test_another_spelling_is_the_same_thing_and_another_size_or_code_is_not(label, rows):
    assert likely(updated(StoredList(), dict(enumerate(PRODUCTS))), label) == rows


def test_another_number_of_a_series_is_none_of_the_list():
    numbers = [f"020 7946 {number:04}" for number in random.Random(0).sample(range(10_000), 260)]
    stored = updated(StoredList(), dict(enumerate(numbers[:200])))
    assert [likely(stored, number) for number in numbers[199:]] == [[199]] + [[]] * 60


def test_a_list_that_was_changed_bit_by_bit_holds_what_one_made_at_once_does():
    rng = random.Random(0)
    words = [f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    stored, rows = StoredList(), {}
    for size in [300, *rng.choices([1, 3, 20], k=25)]:
        changes = {rng.randrange(400): rng.choice([None, *[" ".join(rng.sample(words, 3))] * 3]) for _ in range(size)}
        stored = updated(stored, changes)
        rows = {row: label for row, label in sorted((rows | changes).items()) if label}
        held = stored.index.cells_of(np.arange(400))
        assert dict(zip(held.rows.tolist(), held.texts.to_pylist(), strict=True)) == rows
        counts = [sum(word in label for label in rows.values()) for word in words]
        assert stored.index.count(text_keys(words)).tolist() == counts

    asked = labels(dict(enumerate(rng.sample(list(rows.values()), 20))))
    assert np.array_equal(stored.index.candidates(asked), updated(StoredList(), rows).index.candidates(asked))
    assert updated(stored, dict.fromkeys(rows)).look_up(asked) is None
