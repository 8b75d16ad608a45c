def test_deciding_merging_and_undoing(relatrix, graph, tmp_path):
    (file := tmp_path / "people.csv").write_text("id,name,age\np1,Ann Lee,30\np2,A. Lee,31\np3,Bob Roy,40\n")
    relatrix("import", graph, file, "--layout", "table")
    relatrix("decide", graph, "Ann Lee", "p2", "same")

    merged = relatrix("merge", graph, "Ann Lee", "A. Lee")
    assert "Merged A. Lee [p2] into Ann Lee [p1], as merge 1." in merged.stdout
    assert ["age", "30", "31", "p2"] in [line.split() for line in merged.stdout.splitlines()]
    assert relatrix("decisions", graph, "--json")["items"][0]["merged"]
    assert '["p2"]' in relatrix("entity", graph, "p2").stdout
    assert "Renamed Bob Roy [p3] to Bob Roy" in relatrix("merge", graph, "Bob Roy", "p3").stdout
    assert "Undo merge 1" in relatrix("merge", graph, "p2", "p1", code=1).stderr

    assert relatrix("merges", graph, "--undo", 1).stdout == "Undid the merge of A. Lee [p2] into Ann Lee [p1].\n"
    assert [one["drop"] for one in relatrix("merges", graph, "--json")["items"]] == ["p3"]
