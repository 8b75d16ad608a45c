import pandas as pd
import polars as pl

from tests.api.test_lookups import import_customers


def test_rows_in_every_form_are_looked_up(sqlite_server, graph):
    import_customers(sqlite_server.http, graph.name)
    rows = [
        "Marlowe Finch",
        {"label": "John Smith", "attributes": {"street": "91 Abbey Walk"}},
        {"name": "Zanele Okafor"},
    ]
    assert [result.answers[0].name for result in graph.lookup(rows)] == ["c2", "c5", "c3"]

    frame = pd.DataFrame({"who": ["Xu Wei", "Ingrid Yamamoto", None], "town": ["Bath", None, None]}, index=[7, 8, 9])
    for found in (graph.lookup(frame, label="who", type="Customer"), graph.lookup(frame["who"])):
        assert frame.join(found.to_pandas())["name"].fillna("").tolist() == ["", "c7", ""]
    assert graph.lookup(pl.DataFrame({"label": ["Ingrid Yamamoto"]}))[0].answers[0].name == "c7"
