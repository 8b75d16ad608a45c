from tests.api.test_lookups import CUSTOMERS


def test_looking_up_a_label_and_a_file(relatrix, graph, tmp_path):
    (file := tmp_path / "customers.csv").write_text(CUSTOMERS, encoding="utf-8")
    relatrix("import", graph, file, "--layout", "table")
    shown = relatrix("lookup", graph, "Jon Smith", "--set", "street=91 Abbey Walk").stdout
    assert "John Smith [c5]" in shown
    assert "Agreement" in shown
    assert "(none)" in relatrix("lookup", graph, "Gwendolyn Abernathy", "Marlowe Finch").stdout

    (asked := tmp_path / "asked.csv").write_text("name,born\nJohn Smith,30/01/1965\nZanele Okafr,02/06/1990\n")
    results = relatrix("lookup", graph, "--file", asked, "--json")["results"]
    assert [result["answers"][0]["name"] for result in results] == ["c4", "c3"]
    assert "Give either" in relatrix("lookup", graph, code=2).stderr

    asked.write_text("id;first name;last name;born\nc1;John;Smith;14.08.1999\nc2;Ingrid;Yamamoto;\n")
    found = relatrix("lookup", graph, "--file", asked, "--json")["results"]
    assert [(result["answers"][0]["name"], result["warnings"]) for result in found] == [("c5", []), ("c7", [])]
    asked.write_text("who,town\nJohn Smith,Leeds\n")
    assert "John Smith [c4]" in relatrix("lookup", graph, "--file", asked, "--label", "who").stdout
