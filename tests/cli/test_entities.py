import datetime

import numpy as np
import pytest

from relatrix.client import Client, RelatrixError


@pytest.fixture
def medicine(sqlite_server, graph):
    with Client(sqlite_server.url) as client:
        medicine = client.graph(graph)
        medicine.add_facts([("C1", "treats", "D1"), ("C1", "treats", "D2"), ("C2", "treats", "D2")])
        labels = {"C1": "Salbutamol", "C2": "D1", "D1": "Asthma", "D2": "Cold", "W1": "Cold"}
        medicine.add_entities((name, label, name[0]) for name, label in labels.items())
        yield medicine


def test_a_label_stands_for_its_one_entity_but_a_name_always_wins(relatrix, medicine):
    asked = relatrix("ask", medicine.name, "-s", "salbutamol", "-r", "treats", "--type", "D")
    assert "Asthma [D1]" in asked.stdout
    assert "Salbutamol [C1]" in asked.stderr
    assert relatrix("check", medicine.name, "Salbutamol", "treats", "D1", "--json")["known"] is True
    assert relatrix("explain", medicine.name, "C1", "treats", "asthma", "--json")["known"] is True
    assert relatrix("equal", medicine.name, "Asthma", "D1", "--json")["equal"] is True


def test_a_shared_label_lists_its_entities_and_a_mistyped_one_is_suggested(relatrix, medicine):
    shared = relatrix("ask", medicine.name, "-o", "Cold", "-r", "treats", code=1).stderr
    assert "'D2' (Cold, D), 'W1' (Cold, W)" in shared
    assert "'D1', labelled 'Asthma'" in relatrix("entity", medicine.name, "Astma", code=1).stderr


def test_writing_showing_and_deleting_an_entity(relatrix, medicine):
    values = ["--set", "icd=045", "--set", "since=1880", "--set", 'code="7"', "--set", "rule=a=b"]
    written = relatrix("entity", medicine.name, "Asthma", "--type", "", *values, "--json")
    assert (written["name"], written["type"]) == ("D1", None)
    assert written["attributes"] == {"icd": "045", "since": 1880, "code": "7", "rule": "a=b"}
    assert "1880" in relatrix("entity", medicine.name, "D1").stdout
    assert relatrix("entity", medicine.name, "new", "--label", "Nouvel été", "--json")["facts"] == 0
    assert [one["name"] for one in relatrix("entities", medicine.name, "ETE", "--json")["items"]] == ["new"]
    declared = relatrix("attributes", medicine.name, "--declare", "since=category", "--json")["items"]
    assert declared[-1] == {"name": "since", "kind": "category", "entities": 1, "declared": True}
    assert "kind_mismatch" in relatrix("attributes", medicine.name, "--declare", "icd=date", code=1).stderr
    assert relatrix("entity", medicine.name, "D2", "--delete", "--yes", "--json")["facts"] == 2


def test_the_client_takes_python_values_and_checks_all_before_it_sends_any(medicine):
    values = {"born": datetime.date(1994, 2, 28), "age": np.int64(31), "blank": float("nan")}
    assert medicine.add_entities([{"name": "p", "attributes": values}]).added == 1
    assert medicine.entity("p").attributes == {"born": "1994-02-28", "age": 31}
    assert medicine.add_entities([medicine.entity("p"), *medicine.entities(type="D")]).unchanged == 3
    with pytest.raises(RelatrixError, match=r"entities\[1\].attributes.tags"):
        medicine.add_entities([("q",), {"name": "r", "attributes": {"tags": [1]}}])
    with pytest.raises(RelatrixError, match="list of names"):
        medicine.delete_entities("pq")
    assert [fact.subject_label for fact in medicine.facts(object="D1", labels=True)] == ["Salbutamol"]


def test_an_export_with_entities_imports_whole(relatrix, medicine, tmp_path):
    relatrix("export", medicine.name, tmp_path / "all.jsonl", "--entities")
    relatrix("import", f"{medicine.name}-copy", tmp_path / "all.jsonl")
    assert relatrix("entities", f"{medicine.name}-copy", "--json") == relatrix("entities", medicine.name, "--json")
