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


def test_merging_the_clusters_of_a_file_and_undoing_them(relatrix, graph, tmp_path):
    (file := tmp_path / "people.csv").write_text("id,name,age\np1,A. Lee,31\np2,Ann Lee,30\np3,Ann Lee,30\n")
    relatrix("import", graph, file, "--layout", "table")
    assert "not UTF-8 JSON" in relatrix("merge", graph, "--clusters", file, code=2).stderr

    (found := tmp_path / "found.json").write_text('{"clusters": [["p1", "p2", "p3"]]}')
    batch = relatrix("merge", graph, "--clusters", found).stdout.split()[-1]
    assert relatrix("entity", graph, "p1", "--json")["attributes"] == {"age": 30}
    assert relatrix("merges", graph, "--undo-batch", batch).stdout == "Undid 2 merges.\n"
