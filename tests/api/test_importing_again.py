"""A table that comes again: what changes, what stays, and what is asked."""

import io
import sqlite3
from contextlib import closing

import openpyxl
import pytest

from tests.support.calls import ok, post_facts, problem, stored

JANUARY = """id,name,city,seats,manager
C1,Firm 1,Rome,11,Bob
C2,Firm 2,Bern,12,Cy
C3,Firm 3,Oslo,13,Ann
C4,Firm 4,Rome,14,Bob
C5,Firm 5,Bern,15,Cy
"""
FEBRUARY = """id,name,city,seats,manager
C1,Firm 1,Bern,11,Bob
C2,Firm 2,Bern,,Ann
C3,Firm 3,Oslo,13,
C4,Firm 4,Rome,14.5,Bob
C6,Firm 6,Oslo,6,Cy
"""
STAFF = "name,dept,salary,phone\nAnn,HR,50,555-0101\nBob,IT,90,555-0102\nCy,IT,,\nDi,HR,61,555-0104\n"


class Graph:
    def __init__(self, http, name):
        self.http, self.name, self.path = http, name, f"/v1/graphs/{name}"

    def send(self, content, filename="customers.csv", **options):
        return self.http.post(f"{self.path}/imports", params={"filename": filename, **options}, content=content)

    def changes(self, content, filename="customers.csv", **options):
        """The counts that are not zero."""
        changes = ok(self.send(content, filename, **options))["changes"]
        return {name: count for name, count in changes.items() if count and name != "examples"}

    def values(self, name):
        return ok(self.http.get(f"{self.path}/entity", params={"name": name}))["attributes"]

    def names(self, type_name):
        return [one["name"] for one in ok(self.http.get(f"{self.path}/entities", params={"type": type_name}))["items"]]

    def write(self, name, **fields):
        return ok(self.http.post(f"{self.path}/entities", json={"entities": [{"name": name, **fields}]}))

    def facts(self):
        return {fact[:3] for fact in stored(self.http, self.name) if fact[3]}

    def as_imported(self, type_name, **options):
        params = {"layout": "table", "type": type_name, "as_imported": True, **options}
        response = self.http.get(f"{self.path}/export", params=params)
        assert response.status_code == 200, response.text
        return response.content if "format" in options else response.text.replace("\r\n", "\n")


@pytest.fixture
def shop(http, graph):
    return Graph(http, graph)


@pytest.fixture
def local(sqlite_server, graph):
    """For what no database could do otherwise."""
    return Graph(sqlite_server.http, graph)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def database(folder, script):
    (path := folder / "source.sqlite").unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path.read_bytes()


def test_next_months_file_updates_clears_and_relinks_whatever_it_is_called(shop):
    assert shop.changes(JANUARY, links="manager") == {"added": 5}
    preview = ok(shop.send(FEBRUARY, "export (3).csv", dry_run=True))
    assert shop.values("C1")["city"] == "Rome"
    reply = ok(shop.send(FEBRUARY, "export (3).csv"))
    assert reply["changes"] == preview["changes"]
    examples = {tuple(one.values()) for one in reply["changes"].pop("examples")}
    assert reply["changes"] == {"added": 1, "changed": 4, "removed": 0, "absent": 1, "cleared": 2}
    assert examples >= {
        ("changed", "customers", "C1", "city", "Rome", "Bern"),
        ("changed", "customers", "C2", "manager", "Cy", "Ann"),
        ("cleared", "customers", "C2", "seats", 12, None),
        ("cleared", "customers", "C3", "manager", "Ann", None),
        ("absent", "customers", "C5", None, None, None),
    }
    assert shop.values("C5") == {"city": "Bern", "seats": 15}
    assert shop.changes(FEBRUARY, mode="replace") == {"removed": 1}
    assert shop.names("customers") == ["C1", "C2", "C3", "C4", "C6"]
    assert shop.values("C2") == {"city": "Bern"}
    managers = {"C1": "Bob", "C2": "Ann", "C4": "Bob", "C6": "Cy"}
    assert shop.facts() == {(name, "manager", manager) for name, manager in managers.items()}
    revision = ok(shop.http.get(shop.path))["revision"]
    assert ok(shop.send(FEBRUARY))["revision"] == revision


def test_the_remembered_tables_are_listed_a_page_at_a_time(shop):
    ok(shop.send(JANUARY))
    ok(shop.send(STAFF, "staff.csv", layout="table"))
    first = ok(shop.http.get(f"{shop.path}/tables", params={"limit": 1}))
    second = ok(shop.http.get(f"{shop.path}/tables", params={"cursor": first["next_cursor"]}))
    listed = [(table["type"], table["headings"]) for table in first["items"] + second["items"]]
    assert listed == [
        ("customers", ["id", "name", "city", "seats", "manager"]),
        ("staff", ["name", "dept", "salary", "phone"]),
    ]


def test_what_a_person_wrote_stays_until_the_source_changes_it(shop):
    ok(shop.send(JANUARY, links="manager"))
    shop.write("C1", attributes={"seats": 1, "city": "Graz"})
    shop.write("C5", attributes={"note": "mine"})
    shop.write("C9", type="customers", attributes={"seats": 9})
    post_facts(shop.http, shop.name, [("C3", "manager", "Di")])
    reply = ok(shop.send(FEBRUARY, mode="replace"))
    assert [shop.values(name) for name in ("C1", "C5", "C9")] == [
        {"city": "Bern", "seats": 1},
        {"note": "mine"},
        {"seats": 9},
    ]
    assert ("C3", "manager", "Di") in shop.facts()
    assert [warning["code"] for warning in reply["warnings"]] == ["values_kept"]


def test_a_merged_entity_keeps_what_its_other_names_have(shop):
    ok(shop.send(JANUARY))
    shop.write("X", attributes={"seats": 70})
    ok(shop.http.post(f"{shop.path}/merges", json={"merges": [{"keep": "C2", "drop": "X"}]}))
    ok(shop.send(FEBRUARY))
    assert shop.values("C2")["seats"] == 70


@pytest.mark.parametrize("bad", ["C5,Firm 5,Bern,many,Cy", "C5,Firm 5,Bern,15,Cy,too,long"])
def test_a_skipped_row_is_not_removed(local, bad):
    ok(local.send(JANUARY))
    without_the_first = JANUARY.replace("C1,Firm 1,Rome,11,Bob\n", "").replace("C5,Firm 5,Bern,15,Cy", bad)
    assert local.changes(without_the_first, mode="replace", on_error="skip") == {"removed": 1, "absent": 1}
    assert local.values("C5")["seats"] == 15


def test_rows_with_no_key_keep_their_names_and_a_number_is_never_used_again(shop):
    ok(shop.send(STAFF, "staff.csv", layout="table"))
    assert shop.changes(STAFF, "staff.csv") == {}
    without_bob_and_di = "name,dept,salary,phone\nCy,IT,,\nAnn,HR,50,555-0101\n"
    assert "mode=replace" in problem(shop.send(without_bob_and_di, "staff.csv"), 422, "ambiguous_file")["detail"]
    assert shop.changes(without_bob_and_di, "staff.csv", mode="replace") == {"removed": 2}
    assert shop.changes(without_bob_and_di, "staff.csv", mode="append") == {"added": 2, "absent": 2}
    assert shop.names("staff") == ["staff/1", "staff/3", "staff/5", "staff/6"]
    assert shop.values("staff/3") == {"dept": "IT"}


@pytest.mark.parametrize("filename", ["products.csv", "clients.csv"])
def test_keys_of_another_table_are_refused_wherever_they_stand(shop, filename):
    ok(shop.send("id,name,age\n" + "".join(f"{n},Client {n},30\n" for n in range(900, 903)), "clients.csv"))
    products = "id,name,price\n" + "".join(f"{n},Product {n},9.5\n" for n in range(1000))
    detail = problem(shop.send(products, filename), 422, "key_collision")["detail"]
    assert all(part in detail for part in ("3 of the keys", "prefix=", "type="))
    assert shop.values("900") == {"age": 30}
    assert shop.changes(products, filename, prefix="product/", type="product") == {"added": 1000}


def test_a_list_of_other_things_with_the_same_columns_is_another_table(local):
    ok(local.send(JANUARY))
    others = JANUARY.replace("Firm", "Mill").replace("Rome", "Pisa").replace("Bern", "Sion").replace(",1", ",9")
    problem(local.send(others, "suppliers.csv"), 422, "key_collision")
    assert ok(local.send(others.replace("\nC", "\nS"), "suppliers.csv"))["table"]["type"] == "suppliers"
    assert ok(local.send(others.replace("\nC", "\nT"), "customers_2024-03.csv"))["table"]["type"] == "customers"


def test_appending_a_stored_key_with_other_values_is_refused(local):
    ok(local.send(JANUARY))
    assert "mode=update" in problem(local.send(FEBRUARY, mode="append"), 422, "key_collision")["detail"]


def test_a_column_that_becomes_a_link_is_no_attribute_too(local):
    ok(local.send(JANUARY))
    ok(local.send(JANUARY, links="manager"))
    assert (local.values("C1"), len(local.facts())) == ({"city": "Rome", "seats": 11}, 5)
    ok(local.send(JANUARY, kinds="manager:category"))
    assert (local.values("C1")["manager"], local.facts()) == ("Bob", set())


def test_a_link_stored_both_ways_stays_while_either_row_has_it(shop):
    ok(shop.send("id,friends\na,b;c\nb,a\nc,\n", links="friends", split=";", both_ways=True))
    ok(shop.send("id,friends\na,\nb,a\nc,\n"))
    assert shop.facts() == {("a", "friends", "b"), ("b", "friends", "a")}


def test_a_column_keeps_its_scale_and_its_order_of_day_and_month(local):
    ok(local.send("id,share,mass,since\n1,12%,345 g,31/01/2024\n2,5%,20 g,15/03/2024\n", "parts.csv"))
    book = workbook(
        parts=[["id", "share", "mass", "since"], [1, 0.12, "0.345 kg", "31/01/2024"], [2, 0.07, "2 kg", "01/02/2024"]]
    )
    for cell in book["parts"]["B"][1:]:
        cell.number_format = "0%"
    assert local.changes(saved(book), "parts.xlsx") == {"changed": 1}
    assert local.values("2") == {"share": 7, "mass": 2000, "since": "2024-02-01"}


def test_a_stray_text_is_stored_as_typed_and_reported(shop):
    reply = ok(shop.send(JANUARY.replace(",13,", ",2x,")))
    assert reply["strays"] == [{"line": 4, "column": "seats", "text": "2x"}]
    assert "'2x' on line 4" in reply["warnings"][0]["detail"]
    assert shop.values("C3")["seats"] == "2x"
    problem(
        shop.http.post(f"{shop.path}/entities", json={"entities": [{"name": "C1", "attributes": {"seats": "x"}}]}),
        422,
        "kind_mismatch",
    )
    assert problem(shop.send(JANUARY.replace(",13,", ",2x,"), on_error="fail"), 422, "bad_row")["line"] == 4


def test_each_sheet_has_its_own_options(local):
    orders, customers = [["id", "note", "total"], ["o1", "late", 5]], [["id", "note", "age"], ["c1", "kind", 30]]
    book = saved(workbook(orders=orders, customers=customers))
    ok(local.send(book, "shop.xlsx", ignore="orders!note"))
    assert local.changes(book, "shop.xlsx") == {}
    assert (local.values("o1"), local.values("c1")) == ({"total": 5}, {"note": "kind", "age": 30})


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "jsonl", "parquet"])
def test_a_table_is_exported_as_it_came_and_imports_as_no_change(local, ending):
    sheet = 'Order No,Name,Total,Due,Buyer,Note\n7,Saw,"$1,200.50",31.01.2024,c1,=1+1\n-3,Nail,-$5.00,01.02.2024,,ok\n'
    ok(local.send(sheet, "orders.csv", key="Order No", prefix="order/", links="Buyer:customer/"))
    assert local.as_imported("orders") == sheet.replace("=1", "'=1").replace("\n-3", "\n'-3")
    assert local.changes(local.as_imported("orders", format=ending), f"back.{ending}") == {}


def test_an_edited_export_changes_values_and_links(local):
    ok(local.send(JANUARY, links="manager"))
    exported = local.http.get(f"{local.path}/export", params={"layout": "table", "type": "customers"}).text
    ok(local.send(exported.replace("Oslo,13,Ann", "Graz,13,Bob"), "edited.csv"))
    assert local.values("C3")["city"] == "Graz"
    assert {fact[2] for fact in local.facts() if fact[0] == "C3"} == {"Bob"}


SHOP = """
CREATE TABLE customer (id INTEGER PRIMARY KEY, town TEXT);
CREATE TABLE sale (customer INTEGER REFERENCES customer, total REAL);
CREATE TABLE knows (a INTEGER REFERENCES customer, b INTEGER REFERENCES customer);
INSERT INTO customer VALUES (1, 'Oslo'), (2, 'Rome'), (3, 'Bern');
INSERT INTO sale VALUES (1, 5.5), (2, 7.5), (2, 7.5);
INSERT INTO knows VALUES (1, 2), (2, 3), (3, 1);
"""


def test_a_database_replaces_its_tables_but_asks_before_losing_most_of_one(shop, tmp_path):
    ok(shop.send(database(tmp_path, SHOP), "shop.sqlite"))
    later = f"""{SHOP} UPDATE customer SET town = NULL WHERE id = 1; DELETE FROM knows WHERE a = 3;
        DELETE FROM sale WHERE rowid = 1; INSERT INTO sale (rowid, customer, total) VALUES (0, 3, 1.5);"""
    assert shop.changes(database(tmp_path, later), "shop.sqlite") == {
        "added": 1,
        "changed": 1,
        "removed": 2,
        "cleared": 1,
    }
    assert shop.names("sale") == ["sale/2", "sale/3", "sale/4"]
    assert shop.as_imported("sale") == "customer,total\n3,1.5\n2,7.5\n2,7.5\n"
    assert len(shop.facts()) == 5
    emptied = database(tmp_path, f"{SHOP} DELETE FROM sale;")
    assert "mode=replace" in problem(shop.send(emptied, "shop.sqlite"), 422, "ambiguous_file")["detail"]
    assert ok(shop.send(emptied, "shop.sqlite", mode="replace"))["tables"][1]["changes"]["removed"] == 3


def test_a_deleted_entity_comes_back_with_its_links(shop, tmp_path):
    ok(shop.send(source := database(tmp_path, SHOP), "shop.sqlite"))
    before = shop.facts()
    ok(shop.http.post(f"{shop.path}/entities/delete", json={"names": ["customer/1"]}))
    ok(shop.send(source, "shop.sqlite"))
    assert {fact[1:] for fact in shop.facts()} == {fact[1:] for fact in before}
    assert len(shop.facts()) == len(before)
    assert shop.values("customer/1") == {"customer.town": "Oslo"}


def test_a_copy_of_the_whole_graph_remembers_its_tables(shop):
    ok(shop.send(JANUARY.replace(",14,", ",2x,"), links="manager"))
    shop.write("C1", attributes={"seats": 1})
    shop.write("C4", attributes={"city": None})
    whole = shop.http.get(f"{shop.path}/export", params={"format": "jsonl", "entities": True}).content
    assert whole.count(b"Rome") == 2  # C1's value, and what its table supplied
    copy = Graph(shop.http, f"{shop.name}-copy")
    ok(copy.send(whole, "whole.jsonl"))
    assert copy.http.get(f"{copy.path}/export", params={"format": "jsonl", "entities": True}).content == whole
    assert copy.changes(FEBRUARY, mode="replace") == {"added": 1, "changed": 4, "removed": 1, "cleared": 2}
    assert copy.values("C1") == {"city": "Bern", "seats": 1}


def test_the_case_files(local, reference_data):
    def send(name, **options):
        return local.send((reference_data / "cases" / name).read_bytes(), name.rpartition("/")[2], **options)

    ok(send("jan/customers.csv", links="manager"))
    changes = ok(send("feb/customers.csv"))["changes"]
    assert [changes[name] for name in ("added", "changed", "absent", "cleared")] == [2, 6, 2, 3]
    ok(send("jan/staff.csv"))
    problem(send("feb/staff.csv"), 422, "ambiguous_file")
    ok(send("feb/staff.csv", mode="replace"))
    assert local.as_imported("staff") == (reference_data / "cases/feb/staff.csv").read_text()
    ok(send("clients.csv"))
    problem(send("products.csv"), 422, "key_collision")
    numbered = ok(send("import-id-with-one-blank.csv", dry_run=True))
    assert (numbered["entities"], numbered["table"]["key"], numbered["warnings"][0]["code"]) == (
        12,
        None,
        "rows_numbered",
    )
    assert [stray["line"] for stray in ok(send("import-one-stray.csv", prefix="s/", dry_run=True))["strays"]] == [8]
