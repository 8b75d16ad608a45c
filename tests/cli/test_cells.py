import re

from tests.support.calls import ok


def test_cells_are_predicted_by_label_and_searched(relatrix, sqlite_server, graph):
    rows = [{"name": f"r{n}", "label": f"Row {n}", "attributes": {"side": n, "rim": 4 * n}} for n in range(40)]
    rows[20]["attributes"]["rim"], rows[30]["attributes"]["rim"] = None, 1200
    ok(sqlite_server.http.post(f"/v1/graphs/{graph}/entities", json={"entities": rows}))
    trained = relatrix("train", graph, "--target", "rim", "--target", "side", "--if-better").stdout
    assert re.search(r"rim +off by [\d.]+ on average +[\d.]+ \(median\)", trained)
    asked = relatrix("models", graph, 1, "--json")["options"]
    assert (asked["targets"], asked["activate"]) == (["rim", "side"], "if_better")
    assert "only one" in relatrix("train", graph, "--if-better", "--no-activate", code=2).stderr

    value = relatrix("predict", graph, "Row 20", "rim", "--json")["value"]
    assert value == 80
    shown = relatrix("predict", graph, "Row 20", "rim").stdout
    assert "rim of Row 20 [r20]: 80 (probability 0.9" in shown
    assert "rim = 4 × side in 38 of 39 full rows." in shown
    assert "Did you mean 'rim'?" in relatrix("predict", graph, "r20", "rims", code=1).stderr
    new_row = relatrix("predict", graph, "rim", "--set", "side=20", "--set", "Sides=3")
    assert 76 <= int(re.search(r"rim of the new row: (\d+)", new_row.stdout)[1]) <= 84
    assert "Did you mean 'side'?" in new_row.stderr
    assert "NAME=VALUE" in relatrix("predict", graph, "rim", "--set", "side", code=2).stderr
    first = relatrix("discover", graph, "suspect_cells", "--attribute", "rim").stdout.splitlines()[2]
    assert first.split()[:4] == ["Row", "30", "[r30]", "rim"]
    assert "1200" in first
