"""Frames in, and tables out."""

import dataclasses
import datetime
import decimal
import io
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from safetensors.numpy import load

from relatrix.client import RelatrixError
from relatrix.schemas.facts import Entity
from tests.client.services import COUNTRIES

FRAMES = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"])
DAY = datetime.datetime(2024, 3, 31)


@pytest.fixture(scope="module")
def trained(api):
    graph = api.graph("frames-countries")
    graph.import_file(COUNTRIES)
    graph.train(restarts=1, epochs=10)
    return graph


def statements(graph):
    return sorted((fact.subject, fact.relation, fact.object, fact.holds) for fact in graph.facts())


def attributes(graph):
    return {one.name: graph.entity(one.name).attributes for one in graph.entities()}


@FRAMES
def test_facts_go_by_their_columns_names(graph, frame):
    columns = {"object": ["007", "NA"], "note": [1, 2], "relation": ["r", "r"], "subject": [7.0, 8.0], "holds": [1, 0]}
    graph.add_facts(frame(columns))
    graph.add_facts(frame({"source": ["a"], "target": [DAY], "type": ["born"]}))
    graph.add_facts(frame({"who": ["a"], "does": ["likes"], "what": ["b"]}))
    assert statements(graph) == [
        ("7", "r", "007", True),
        ("8", "r", "NA", False),
        ("a", "born", "2024-03-31", True),
        ("a", "likes", "b", True),
    ]
    assert graph.add_matches(frame({"left": [7, 8], "right": ["a", "a"], "same": [True, None]})).added == 1
    assert graph.merge(frame({"drop": [8], "keep": [7]})).merges[0].keep == "7"
    assert graph.delete_facts(frame(columns)).deleted == 2
    assert graph.delete_entities(frame({"name": ["b"], "note": [1]})).deleted == 1


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (pd.DataFrame({"subject": [1, None], "relation": "r", "object": "b"}), r"facts\[1\].subject"),
        (pd.DataFrame({"subject": [2.0**60], "relation": "r", "object": "b"}), "last digits"),
        (pd.DataFrame({"subject": np.float32([2**25]), "relation": "r", "object": "b"}), "last digits"),
        (pd.DataFrame({"relation": ["r"], "one": "a", "other": "b"}), "Rename or select"),
        (pd.DataFrame({"one": ["a"], "other": "b", "predicate": "r"}), "Rename or select"),
        (pd.DataFrame({"source": ["a"], "target": "b", "weight": 3}), "Rename or select"),
        (pd.DataFrame({"one": ["a"], "other": "b", "holds": 1}), "Rename or select"),
        (pd.DataFrame([["a", "r", "b", "c"]]), "Rename or select"),
        (pd.DataFrame([["a", "r", "b"]], columns=["x", "x", "y"]), "two columns"),
    ],
)
def test_a_frame_that_could_be_misread_is_refused(graph, frame, cause):
    with pytest.raises(RelatrixError, match=cause):
        graph.add_facts(frame)


def test_a_column_of_mixed_types_keeps_each_cell(graph):
    frame = pd.DataFrame({"built": [DAY.date(), 2020], "size": [2.5, True]}, index=["a", "b"])
    graph.add_entities(frame)
    assert repr(attributes(graph)) == repr(
        {"a": {"built": "2024-03-31", "size": 2.5}, "b": {"built": 2020, "size": True}}
    )
    with pytest.raises(RelatrixError, match="Rename or select"):
        graph.delete_entities(frame[["built"]])


def awkward_pandas():
    columns = {
        "age": [31, np.nan, 40],
        "share": np.float32([0.1, 2, np.nan]),
        "code": ["007", "NA", None],
        "floor": ["1", "2", "3"],
        "class": pd.Categorical([1, None, 3]),
        "band": pd.cut([1, 5, 9], [0, 3, 6]),
        "born": [DAY, pd.NaT, DAY],
        "seen": [DAY.replace(hour=9), DAY, pd.NaT],
        "took": pd.to_timedelta(["90s", None, "1.5s"]),
        "member": pd.array([True, pd.NA, False]),
        "big": pd.array([2**60 + 1, pd.NA, 1]),
        "month": pd.PeriodIndex(["2024-03", None, None], freq="M"),
        "price": [decimal.Decimal("1.50"), None, None],
        "nothing": [None, np.nan, None],
    }
    return pd.DataFrame(columns).set_axis(pd.Index([10.0, 20.0, 30.0], name="customer"))


def awkward_polars():
    frame = awkward_pandas().drop(columns=["band", "month", "class"]).reset_index(names="name")
    words = {"band": ["(0, 3]", "(3, 6]", None], "month": ["2024-03", None, None]}
    more = [pl.Series(name, cells, pl.Categorical) for name, cells in words.items()]
    return pl.from_pandas(frame, nan_to_null=False).with_columns(*more, pl.Series("class", [1, None, 3]))


FIRST = {"age": 31, "share": 0.1, "code": "007", "floor": "1", "class": 1, "band": "(0, 3]", "born": "2024-03-31"}
FIRST |= {"seen": "2024-03-31T09:00:00", "took": 90, "member": True, "month": "2024-03", "price": 1.5}


@pytest.mark.parametrize("frame", [awkward_pandas, awkward_polars])
@pytest.mark.parametrize("method", ["add_entities", "import_file"])
def test_every_type_of_cell_arrives_as_it_is(graph, frame, method):
    options = {"key": "name"} if (frame, method) == (awkward_polars, "import_file") else {}
    getattr(graph, method)(frame(), **options)
    found = attributes(graph)
    assert list(found) == ["10", "20", "30"]
    assert str(found["10"].pop("big")) == str(2**60 + 1)
    assert found["10"] == FIRST
    assert (type(found["10"]["age"]), type(found["10"]["member"])) == (int, bool)
    assert found["20"].pop("seen").startswith("2024-03-31")
    assert found["20"] == {"share": 2, "code": "NA", "floor": "2", "band": "(3, 6]"}


def test_a_table_keeps_its_order_and_its_categories_and_comes_back(graph):
    frame = pd.DataFrame({"a, b": pd.Categorical([3, 1, 2]), "mixed": [1, "x", 2.5], "zip": ["01", "02", "03"]})
    reply = graph.import_file(frame.set_axis([9, 4, 7]), type="row", kinds="mixed:text")
    assert reply.to_pandas()["kind"].tolist() == ["category", "text", "category"]
    assert graph.to_pandas(type="row").drop(columns=["label", "type"]).to_dict("list") == {
        "name": ["row/1", "row/2", "row/3"],
        "a, b": [3, 1, 2],
        "mixed": ["1", "x", "2.5"],
        "zip": ["01", "02", "03"],
    }
    assert graph.import_file(frame.set_axis(["p", "q", "r"])).table.key == "index"
    assert graph.import_file(pl.DataFrame({"head": ["p"], "relation": ["knows"], "tail": ["q"]})).added == 1
    assert graph.add_entities(graph.entities().to_pandas()).unchanged == 6
    assert graph.delete_entities(pd.Series(["p", "q"], pd.Index(["x", "y"], name="name"))).deleted == 2
    with pytest.raises(RelatrixError, match="last digits"):
        graph.import_file(pd.DataFrame({"id": [2.0**60], "age": [1]}))
    with pytest.raises(RelatrixError, match="got a LazyFrame"):
        graph.import_file(pl.LazyFrame({"age": [1]}))
    assert (
        "2 of the 3 rows" in graph.import_file(pd.DataFrame({"read": [1, None, 3]}), type="meter").warnings[-1].detail
    )


def test_a_batchs_table_lines_up_with_its_frame(trained):
    asked = pd.DataFrame({"subject": ["Spain", "Atlantis"], "relation": "borders", "object": "France"}, index=[5, 2])
    checked = trained.check(asked).to_pandas()
    assert checked.index.tolist() == [5, 2]
    assert (checked.loc[5, "subject"], checked.loc[5, "probability"]) == ("Spain", 1)
    assert "Atlantis" in checked.loc[2, "error"]
    answers = trained.query_many(asked.assign(object=None, limit=[2, np.nan], note="mine")).to_pandas()
    with pytest.raises(RelatrixError, match="two of the columns"):
        trained.query_many(pd.DataFrame([["Spain", "borders"]]))
    assert answers["query"].tolist() == [5, 5, 2]
    assert answers["name"].tolist()[:2] == [
        one.name for one in trained.query(subject="Spain", relation="borders").answers[:2]
    ]
    assert trained.equal(pl.DataFrame({"a": ["Spain"], "b": ["Spain"]})).to_pandas().loc[0, "left"] == "Spain"
    assert trained.evaluate(asked[:1]).to_pandas()["relation"].tolist() == ["borders"]
    assert (
        "attribute" in trained.predict(pl.DataFrame({"entity": ["Spain"], "attribute": ["x"]})).to_pandas()["error"][0]
    )


def test_whatever_holds_rows_is_a_table(trained):
    facts = trained.facts()
    first = next(facts)
    assert len(facts.to_pandas()) == trained.summary().facts == len(list(facts)) + 1
    assert facts.to_pandas().iloc[0].to_dict() == first.model_dump()
    assert facts._repr_html_().count("<tr>") == 21
    assert list(trained.merges().to_pandas())[:3] == ["id", "keep", "drop"]
    for reply, column in [
        (trained.query(subject="Spain", relation="borders"), "probability"),
        (trained.similar("Spain"), "score"),
        (trained.explain([("Spain", "borders", "France")])[0], "rule"),
        (trained.discover("missing", limit=3), "object"),
        (trained.models(), "version"),
    ]:
        assert reply.to_pandas()[column].notna().sum() > 0
        assert f"<th>{column}</th>" in reply._repr_html_()


def test_answers_make_a_frame_by_themselves(trained):
    answers = trained.query(subject="Spain", path=["borders", "borders"]).answers
    for some in (answers, trained.similar("Spain").answers):
        for frame in (pd.DataFrame(some), pl.DataFrame(some)):
            assert list(zip(frame["name"], frame["rank"], strict=True)) == [(one.name, one.rank) for one in some]
    assert np.array(answers).shape == (len(answers),)
    assert ("rank", 1) in list(answers[0])
    assert dict(answers[0])["via"] == answers[0].via


def test_replies_are_still_what_release_1_gave(trained):
    results = trained.check([("Spain", "borders", "France")])
    assert dataclasses.asdict(dataclasses.make_dataclass("Run", ["results"])(results)) == {"results": results}
    assert isinstance(next(trained.entities()), Entity)


def test_text_stays_text_in_a_notebook_and_pandas_is_not_needed(graph, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    markup = "<img src=x>"
    graph.add_facts([(markup, "r", markup)])
    graph.add_entities([{"name": markup, "attributes": {markup: markup}}])
    for reply in (graph.facts(), graph.entity(markup), graph.query(subject=markup, relation="r")):
        assert "&lt;img src=x&gt;" in reply._repr_html_()
        assert markup not in reply._repr_html_()
    with pytest.raises(ImportError, match="pip install pandas"):
        graph.facts().to_pandas()


def test_embeddings_are_the_models_under_todays_names(trained):
    trained.export_model(1, file := io.BytesIO())
    names, vectors = trained.embeddings()
    assert names == sorted(one.name for one in trained.entities())
    assert np.array_equal(vectors, load(file.getvalue())["ranker.embedding.entities"].reshape(len(names), -1))
    assert f"<td>{names[0]}</td><td>[" in trained.embeddings()._repr_html_()
    assert set(trained.embeddings(kind="relation").names) == {one.name for one in trained.relations()}
    made = trained.merge([("España", "Spain"), ("France", "Italy")]).merges
    after = trained.embeddings().to_pandas()
    for merge in made:
        trained.undo_merge(merge)
    assert set(after.index) == {*names, "España"} - {"Spain", "Italy"}
    assert np.array_equal(after.loc["España"], vectors[names.index("Spain")])
