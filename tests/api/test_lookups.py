import re

import pytest

from tests.support.calls import batch, ok, post_facts, problem

CUSTOMERS = """id,name,street,town,born
c1,Paula Lindqvist,12 Mill Lane,Leeds,1984-03-09
c2,Marlowe Finch,408 Castle Street,York,1971-11-23
c3,Zanele Okafor,77 Harbour Road,Hull,1990-06-02
c4,John Smith,3 Station Parade,Leeds,1965-01-30
c5,John Smith,91 Abbey Walk,York,1999-08-14
c6,Dimitri Papadopoulos,64 Market Square,York,1958-12-05
c7,Ingrid Yamamoto,5 Priory Close,Hull,1979-04-17
c8,José Ñúñez,250 Victoria Avenue,Leeds,1993-10-28
"""


def import_customers(http, graph):
    url = f"/v1/graphs/{graph}/imports?filename=customers.csv&layout=table&type=Customer"
    ok(http.post(url, content=CUSTOMERS.encode()))


def write(http, graph, *entities):
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": list(entities)}))


def look_up(http, graph, label=None, options=None, **attributes):
    (result,) = batch(http, graph, "lookup", "rows", [{"label": label, "attributes": attributes}], **options or {})
    return result


def likely(result):
    return [answer["name"] for answer in result["answers"] if answer["probability"] > 0.5]


@pytest.fixture
def customers(http, graph):
    import_customers(http, graph)
    return graph


def test_a_row_is_found_by_its_label_or_attributes_and_none_is_an_answer(http, customers):
    revision = ok(http.get(f"/v1/graphs/{customers}"))["revision"]
    exact = look_up(http, customers, "Marlowe Finch")
    assert exact["answers"][0]["probability"] > 0.9
    for label in ("FINCH, Marlowe", "Marlow Finch"):
        assert likely(look_up(http, customers, label)) == ["c2"]
    assert likely(look_up(http, customers, "jose nunez")) == ["c8"]
    assert likely(look_up(http, customers, street="77 Harbour Rd", born="1990-06-02")) == ["c3"]
    assert likely(look_up(http, customers, name="Zanele Okafor")) == ["c3"]

    for label in ("Gwendolyn Abernathy", "?", None):
        assert look_up(http, customers, label)["answers"] == []
    twin = look_up(http, customers, "Nadia Lindqvist", street="12 Mill Lane", town="Leeds", born="1984-03-09")
    assert likely(twin) == []
    assert ok(http.get(f"/v1/graphs/{customers}"))["revision"] == revision


def test_namesakes_share_the_probability_until_an_attribute_tells_them_apart(http, customers):
    both = look_up(http, customers, "John Smith")
    assert ([one["name"] for one in both["answers"]], likely(both)) == (["c4", "c5"], [])
    assert [one["code"] for one in both["warnings"]] == ["ambiguous_row"]

    found = look_up(http, customers, "Jon Smith", street="91 Abbey Walk", town="Hull", twon="York")
    assert likely(found) == ["c5"]
    assert found["none_probability"] == pytest.approx(1 - sum(one["probability"] for one in found["answers"]), abs=0.05)
    evidence = {one["field"]: (one["left"], one["right"], one["agreement"]) for one in found["answers"][0]["evidence"]}
    assert evidence == {
        "label": ("Jon Smith", "John Smith", "similar"),
        "street": ("91 Abbey Walk", "91 Abbey Walk", "same"),
        "town": ("Hull", "York", "different"),
    }
    weights = {one["field"]: one["weight"] for one in found["answers"][0]["evidence"]}
    assert weights["town"] <= 0 < weights["street"]
    assert [(one["code"], one["suggestions"]) for one in found["warnings"]] == [("unknown_attribute", ["town"])]


def test_writes_deletions_and_merges_are_seen_at_once(http, customers):
    only = {"type": "Customer"}
    assert likely(look_up(http, customers, "Quentin Blackwood", only)) == []
    write(http, customers, {"name": "c9", "type": "Customer", "label": "Quentin Blackwood"})
    write(http, customers, {"name": "c2", "label": "Harriet Vane"}, {"name": "x1", "label": "Wimsey Detective Agency"})
    post_facts(http, customers, [("c1", "shops_at", "Blue Heron Bakery")])
    assert likely(look_up(http, customers, "Quentin Blackwod", only)) == ["c9"]
    assert likely(look_up(http, customers, "Harriet Vane", only)) == ["c2"]
    assert likely(look_up(http, customers, "Marlowe Finch", only)) == []
    assert likely(look_up(http, customers, "Blue Heron Bakery Ltd")) == ["Blue Heron Bakery"]
    assert likely(look_up(http, customers, "Wimsey Detective Agency", only)) == []

    merged = ok(http.post(f"/v1/graphs/{customers}/merges", json={"merges": [{"keep": "c2", "drop": "x1"}]}))
    (answer,) = look_up(http, customers, "Wimsey Detective Agency", only)["answers"]
    assert (answer["name"], answer["label"], answer["type"]) == ("c2", "Harriet Vane", "Customer")
    ok(http.delete(f"/v1/graphs/{customers}/merges", params={"batch": merged["batch"]}))
    assert likely(look_up(http, customers, "Wimsey Detective Agency")) == ["x1"]

    ok(http.post(f"/v1/graphs/{customers}/entities/delete", json={"names": ["c9"]}))
    assert look_up(http, customers, "Quentin Blackwood", only)["answers"] == []


def test_a_bad_row_fails_alone_and_an_unknown_type_fails_all(http, customers):
    rows = [{}, {"label": "Marlowe Finch"}, {"attributes": {"town": ["York"]}}]
    empty, good, listed = batch(http, customers, "lookup", "rows", rows, limit=1, evidence=False)
    assert [one["error"]["code"] for one in (empty, listed)] == ["invalid_request"] * 2
    assert [(one["name"], one["evidence"]) for one in good["answers"]] == [("c2", [])]
    refused = http.post(f"/v1/graphs/{customers}/lookup", json={"rows": rows, "type": "Custmer"})
    assert problem(refused, 404, "unknown_name")["suggestions"] == ["Customer"]
    problem(http.post("/v1/graphs/no-such-graph/lookup", json={"rows": []}), 404, "unknown_graph")


PRODUCTS = """sku,name,brand,weight,launched
AB-100,Olive Oil,Elvaro,750 g,01/02/2021
AB-217,Olive Oil,Norvik,2 kg,30/06/2019
CD-352,Garden Hose,Fenwick,3 kg,N/A
EF-468,Fleece Jacket,Dunmore,400 g,15/11/2022
"""


def test_a_row_is_read_as_the_imported_table_spells_it(http, graph):
    url = f"/v1/graphs/{graph}/imports?filename=products.csv&layout=table&links=brand&prefix=shop/"
    ok(http.post(url, content=PRODUCTS.encode()))
    assert likely(look_up(http, graph, sku="ab217")) == ["shop/AB-217"]
    for cells in ({"weight": "2 kg"}, {"Launched": "30/06/2019"}, {"launched": "June 30, 2019"}, {"SKU": "AB-217"}):
        found = look_up(http, graph, "Olive oil", **cells)
        assert (likely(found), found["warnings"]) == (["shop/AB-217"], [])
        assert [one["agreement"] for one in found["answers"][0]["evidence"]] == ["same", "same"]

    found = look_up(http, graph, "Fleece Jacket", launched="N/A", brand="Dunmore")
    assert [one["field"] for one in found["answers"][0]["evidence"]] == ["label"]
    assert [one["code"] for one in found["warnings"]] == ["not_compared"]


def test_a_first_and_a_last_name_make_a_label_and_another_list_s_id_misleads_nobody(http, graph):
    people = CUSTOMERS.replace("id,name", "id,first name,last name")
    people = re.sub(r"(?m)^(c\d,\w+) ", r"\1,", people)
    ok(http.post(f"/v1/graphs/{graph}/imports?filename=people.csv&layout=table", content=people.encode()))
    found = look_up(http, graph, id="c7", first_name="Dimitry", last_name="Papadopulos")
    assert (likely(found), [one["code"] for one in found["warnings"]]) == (["c6"], ["not_compared"])


def test_a_look_up_loads_no_torch(sqlite_server, graph):
    import_customers(sqlite_server.http, graph)
    assert likely(look_up(sqlite_server.http, graph, "Marlow Finch")) == ["c2"]
    libraries = [mapped.path for mapped in sqlite_server.family()[0].memory_maps()]
    assert any("numpy" in path for path in libraries)
    assert not any("libtorch" in path for path in libraries)
