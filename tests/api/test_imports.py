"""Import and export through HTTP, on both databases. How each kind of file is read is tested in tests/ingest."""

import gzip

import pytest

from tests.support.calls import as_facts, ask, names, ok, post_facts, problem

CSV = "Source;Target;Label;negated\r\nJosé;007;knows;\r\nJosé;7;knows;true\r\nJosé;007;knows;false\r\n"
STORED = {("José", "knows", "007", True), ("José", "knows", "7", False)}
INVERSE = "http://www.w3.org/2002/07/owl#inverseOf"


def send(http, graph, content, headers=None, **options):
    return http.post(f"/v1/graphs/{graph}/imports", params=options, content=content, headers=headers)


def stored(http, graph):
    items = ok(http.get(f"/v1/graphs/{graph}/facts", params={"limit": 1000}))["items"]
    return {(item["subject"], item["relation"], item["object"], item["holds"]) for item in items}


@pytest.mark.parametrize("content_type", ["text/csv", "application/json", "application/x-www-form-urlencoded"])
def test_a_raw_body_of_any_type(http, graph, content_type):
    reply = ok(send(http, graph, CSV.encode("utf-16"), {"content-type": content_type}, filename="a.csv"))
    assert (reply["added"], reply["existing"], reply["skipped"], reply["revision"]) == (2, 1, 0, 1)
    assert (reply["format"], reply["encoding"], reply["delimiter"], reply["header"]) == ("csv", "utf-16", ";", True)
    assert reply["columns"] == {"subject": "Source", "relation": "Label", "object": "Target", "holds": "negated"}
    assert stored(http, graph) == STORED


def test_a_multipart_file_is_read_by_its_own_name(http, graph):
    files = {"file": ("net.sif.gz", gzip.compress(b"a pp b c\n"))}
    assert ok(http.post(f"/v1/graphs/{graph}/imports", files=files))["format"] == "sif"
    assert stored(http, graph) == {("a", "pp", "b", True), ("a", "pp", "c", True)}


def test_a_second_import_changes_nothing(http, graph):
    ok(send(http, graph, CSV))
    reply = ok(send(http, graph, CSV))
    assert (reply["added"], reply["existing"], reply["revision"]) == (0, 3, 1)


def test_an_import_counts_what_it_overturns(http, graph):
    post_facts(http, graph, [("José", "knows", "007"), ("José", "knows", "7"), ("a", "r", "b")], holds=False)
    for dry_run in (True, False):
        reply = ok(send(http, graph, CSV + "c;d;knows;\r\n", dry_run=dry_run))
        assert (reply["added"], reply["changed"], reply["warnings"][0]["code"]) == (2, 1, "changed")
    reply = ok(http.post(f"/v1/graphs/{graph}/facts", json={"facts": as_facts([("a", "r", "b"), ("a", "r", "c")])}))
    assert (reply["added"], "changed" in reply) == (2, False)


def test_a_file_with_no_facts_makes_no_graph(http, graph):
    assert ok(send(http, graph, "subject,relation,object\n"))["warnings"][0]["code"] == "no_facts"
    assert http.get(f"/v1/graphs/{graph}").status_code == 404


def test_literals_are_stored_with_the_facts_and_only_once(http, graph):
    content = '<e:a> <e:r> [ <e:size> 7 ] ; <http://www.w3.org/2000/01/rdf-schema#label> "Mill" ; <e:size> 2.5 .'
    replies = [ok(send(http, graph, content, filename="a.ttl")) for _ in range(2)]
    assert [(reply["added"], reply["revision"]) for reply in replies] == [(1, 1), (0, 1)]
    entity = ok(http.get(f"/v1/graphs/{graph}/entity", params={"name": "e:a"}))
    assert (entity["label"], entity["attributes"]) == ("Mill", {"e:size": 2.5})
    assert ok(http.get(f"/v1/graphs/{graph}/attributes"))["items"][0]["kind"] == "number"


def test_a_name_that_the_graph_has_in_another_letter_case_gets_a_warning(http, graph):
    post_facts(http, graph, [("Paris", "in", "France"), ("LYON", "in", "France")])
    ok(http.post(f"/v1/graphs/{graph}/facts/delete", json={"facts": as_facts([("LYON", "in", "France")])}))
    (warning,) = ok(send(http, graph, "subject,relation,object\nparis,in,France\nLyon,in,France\n"))["warnings"]
    assert warning["code"] == "letter_case"
    assert "'paris' and 'Paris'. (1 in all.)" in warning["detail"]


def test_a_dry_run_shows_the_facts_and_stores_nothing(http, graph):
    reply = ok(send(http, graph, CSV, dry_run=True))
    assert (reply["dry_run"], reply["added"], len(reply["preview"])) == (True, 2, 3)
    assert http.get(f"/v1/graphs/{graph}").status_code == 404


def test_a_late_bad_row_stores_nothing_unless_skipped(http, graph):
    content = "".join(f"e{n},r,e{n + 1}\n" for n in range(10_000)) + "lost,r\n"
    refusal = problem(send(http, graph, content), 422, "bad_row")
    assert refusal["line"] == refusal["bad_rows"][0]["line"] == 10_001
    assert http.get(f"/v1/graphs/{graph}").status_code == 404
    reply = ok(send(http, graph, content, on_error="skip"))
    assert (reply["added"], reply["skipped"]) == (10_000, 1)
    assert ok(http.get(f"/v1/graphs/{graph}/entities", params={"search": "lost"}))["items"] == []


def test_the_option_that_a_refusal_names_settles_it(http, graph):
    content = "Source,Target,Type\na,b,Undirected\n"
    assert "relation=" in problem(send(http, graph, content), 422, "ambiguous_file")["detail"]
    ok(send(http, graph, content, relation="knows"))
    assert names(ask(http, graph, subject="a", relation="knows")) == ["b"]


def test_an_owl_inverse_relates_relations(http, graph):
    ok(send(http, graph, f"<e:parent> <{INVERSE}> <e:child> .", filename="a.ttl"))
    relations = {item["name"]: item for item in ok(http.get(f"/v1/graphs/{graph}/relations"))["items"]}
    assert (relations[INVERSE]["subject_kind"], relations[INVERSE]["object_kind"]) == ("relation", "relation")
    assert set(relations) == {INVERSE, "e:parent", "e:child"}


def test_blank_nodes_of_two_imports_stay_apart(http, graph):
    for target in ("a", "b"):
        ok(send(http, graph, f"_:x <e:r> <e:{target}> .", filename="a.nt"))
    assert len({fact[0] for fact in stored(http, graph)}) == 2


@pytest.mark.parametrize("format_", ["csv", "tsv", "jsonl", "nt"])
def test_an_export_imports_as_the_same_graph(http, graph, format_):
    awkward = ["+3", "'=1+1", "#a", 'a "b"\tc\r\nd', "007", "NA", "José", "http://e.org/a#b", "_:b", "a,b"]
    post_facts(http, graph, [("subject", "relation", "object"), *((name, "=r", name) for name in awkward)])
    post_facts(http, graph, [("+3", "is not", "007")], holds=False)
    exported = http.get(f"/v1/graphs/{graph}/export", params={"format": format_})
    assert ok(send(http, f"{graph}-copy", exported.content))["added"] == len(awkward) + 2
    assert stored(http, f"{graph}-copy") == stored(http, graph)


def test_a_public_file(http, graph, reference_data):
    content = (reference_data / "files" / "kgx-monarch-tiny_edges.tsv").read_bytes()
    reply = ok(send(http, graph, content, filename="edges.tsv"))
    assert (reply["added"], reply["existing"]) == (341, 159)
