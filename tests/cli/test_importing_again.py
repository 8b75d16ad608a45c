JANUARY = "id,Full name,Seats\nC1,Ann,11\nC2,Bob,12\nC3,Cy,13\n"
FEBRUARY = "id,Full name,Seats\nC1,Ann,\nC2,Bob,20\n"


def test_a_second_import_says_what_changes_and_the_table_comes_back_as_it_came(relatrix, graph, tmp_path):
    (sheet := tmp_path / "customers.csv").write_text(JANUARY)
    relatrix("import", graph, sheet)
    sheet.write_text(FEBRUARY)
    preview = relatrix("import", graph, sheet, "--dry-run").stdout
    assert "Rows: 0 added, 2 changed, 0 removed. Cells cleared: 1." in preview
    assert "--mode replace" in preview
    assert relatrix("import", graph, sheet, "--mode", "replace", "--json")["changes"]["removed"] == 1
    relatrix("export", graph, copy := tmp_path / "copy.csv", "--type", "customers", "--as-imported")
    assert copy.read_text() == FEBRUARY
