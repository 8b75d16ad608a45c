import json

from tests.api.test_comparators import equality_pairs


def test_a_comparator_is_trained_from_a_file_asked_and_deleted(relatrix, graph, tmp_path):
    pairs = equality_pairs(40, length=3)
    rows = [",".join(map(str, [int(pair["label"]), *pair["left"], *pair["right"]])) for pair in pairs]
    (table := tmp_path / "pairs.csv").write_text("\n".join(["label,left1,left2,left3,right1,right2,right3", *rows]))
    (lines := tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, pairs)))
    assert "training_accuracy" in relatrix("train-comparator", graph, table).stdout

    results = relatrix("compare", graph, "--file", lines, "--json")["results"]
    assert [result["holds"] for result in results] == [pair["label"] for pair in pairs]
    assert relatrix("compare", graph, "1,0,1", "1,0,1").stdout.split()[-2] == "yes"
    assert "wrong_length" in relatrix("compare", graph, "1,0", "1,0", code=1).stderr
    relatrix("compare", graph, "1,x", "1,0", code=2)
    lines.write_text('{"left": [1], "right": [1]}')
    assert "pair 1 has no `label`" in relatrix("train-comparator", graph, lines, code=1).stderr

    assert graph in relatrix("comparators").stdout
    relatrix("comparators", graph, "--delete", "--yes")
    relatrix("comparators", graph, code=1)
