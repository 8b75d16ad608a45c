import random
from collections import Counter

import pytest

from tests.api.test_merges import get, merge, write
from tests.support.calls import ok, problem

PEOPLE = b"""id,name,age,town,phone
a,Anne Lee,31,Lodnon,
b,Ann Lee,30,London,
c,Ann Lee,30,LONDON,555 0101
d,Ann Lee,,London,
e,Bob Roy,40,York,
f,Bob Roy,,York,555 0199
g,Cy Day,22,Hull,
"""


def import_people(http, graph):
    return ok(http.post(f"/v1/graphs/{graph}/imports?filename=people.csv&layout=table", content=PEOPLE))


def merge_clusters(http, graph, *clusters):
    return http.post(f"/v1/graphs/{graph}/merges", json={"clusters": [list(cluster) for cluster in clusters]})


def undo(http, graph, batch):
    return http.delete(f"/v1/graphs/{graph}/merges", params={"batch": batch})


def everyone(http, graph):
    return [get(http, graph, "entity", name=name) for name in "abcdefg"]


@pytest.fixture
def people(http, graph):
    import_people(http, graph)
    return graph


def test_each_field_gets_its_best_supported_value_and_the_batch_is_undone_whole(http, people):
    before = everyone(http, people)
    reply = ok(merge_clusters(http, people, "abcd", "ef", "g"))
    ann, bob, cy = reply["clusters"]
    assert (ann["name"], ann["aliases"], ann["label"]) == ("a", ["b", "c", "d"], "Ann Lee")
    assert ann["attributes"] == {"age": 30, "town": "London", "phone": "555 0101"}
    assert ann["sources"] == {"age": ["b", "c"], "town": ["b", "c", "d"], "phone": ["c"]}
    assert ann["label_sources"] == ["b", "c", "d"]
    assert (bob["attributes"], cy["aliases"]) == ({"age": 40, "town": "York", "phone": "555 0199"}, [])
    assert ("age", 30, 31) in [(one["attribute"], one["kept"], one["dropped"]) for one in reply["conflicts"]]

    import_people(http, people)
    seen = get(http, people, "entity", name="d")
    assert (seen["name"], seen["label"], seen["attributes"]) == ("a", "Ann Lee", ann["attributes"])
    assert ok(merge_clusters(http, people, "abcd"))["batch"] is None

    assert ok(undo(http, people, reply["batch"]))["undone"] == 4
    assert everyone(http, people) == before
    problem(undo(http, people, reply["batch"]), 404, "unknown_merge")


def test_a_later_write_wins_and_an_undo_leaves_other_batches(http, people):
    first = ok(merge(http, people, ("c", "b")))["batch"]
    reply = ok(merge_clusters(http, people, "ab", "db"))
    assert [(one["name"], one["aliases"]) for one in reply["clusters"]] == [("a", ["c", "b", "d"])]
    assert get(http, people, "entity", name="a")["attributes"]["age"] == 30
    write(http, people, "a", age=31)
    assert get(http, people, "entity", name="a")["attributes"]["age"] == 31
    ok(undo(http, people, reply["batch"]))
    assert [(one["drop"], one["batch"]) for one in get(http, people, "merges")["items"]] == [("b", first)]


def test_a_copy_of_the_graph_keeps_the_values_and_the_batch(http, people):
    before = everyone(http, people)
    batch = ok(merge_clusters(http, people, "abcd", "ef"))["batch"]
    exported = http.get(f"/v1/graphs/{people}/export", params={"format": "jsonl", "entities": True})
    copy = f"{people}-copy"
    ok(http.post(f"/v1/graphs/{copy}/imports?filename=all.jsonl", content=exported.content))
    ok(http.post(f"/v1/graphs/{copy}/imports?filename=all.jsonl", content=exported.content))
    assert everyone(http, copy) == everyone(http, people)
    ok(undo(http, copy, batch))
    assert everyone(http, copy) == before


def test_a_bad_request_merges_nothing(http, people):
    problem(merge_clusters(http, people, "ab", "ze"), 404, "unknown_name")
    problem(merge_clusters(http, people, "ab", ""), 422, "invalid_request")
    problem(http.post(f"/v1/graphs/{people}/merges", json={"merges": [], "clusters": []}), 422, "invalid_request")
    problem(http.delete(f"/v1/graphs/{people}/merges"), 422, "invalid_request")
    assert ok(merge_clusters(http, people))["merges"] == get(http, people, "merges")["items"] == []


def test_what_is_read_afterwards_is_what_the_reply_said(http, graph):
    rng = random.Random(0)
    cells = {"size": [1, 2, -2, 2.5, "n/a", None], "colour": ["red", "Red", "blue", None]}
    rows = {f"r{n}": {name: rng.choice(values) for name, values in cells.items()} for n in range(150)}
    entities = [{"name": name, "attributes": attributes} for name, attributes in rows.items()]
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": entities}))
    for is_first in (True, False):
        reply = ok(merge_clusters(http, graph, *(rng.sample(list(rows), 3) for _ in range(20))))
        for cluster in reply["clusters"]:
            assert get(http, graph, "entity", name=cluster["name"])["attributes"] == cluster["attributes"]
            sizes = [rows[name]["size"] for name in (cluster["name"], *cluster["aliases"])]
            votes = Counter(size for size in sizes if size not in ("n/a", None))
            if is_first and votes:
                assert votes[cluster["attributes"]["size"]] == max(votes.values())


def test_thousands_of_clusters_merge_in_one_request_and_are_undone_in_one(http, graph):
    towns = {"a": "Yrok", "b": "York", "c": "York"}
    rows = [f"{letter}{number},{town}" for number in range(2000) for letter, town in towns.items()]
    ok(http.post(f"/v1/graphs/{graph}/imports?filename=t.csv&layout=table", content="\n".join(["id,town", *rows])))

    def exported():
        return http.get(f"/v1/graphs/{graph}/export?layout=table&type=t&as_imported=true").text.split()[1:]

    reply = ok(merge_clusters(http, graph, *([f"{letter}{number}" for letter in towns] for number in range(2000))))
    assert exported() == [f"a{number},York" for number in range(2000)]
    assert ok(undo(http, graph, reply["batch"]))["undone"] == 4000
    assert exported() == rows
