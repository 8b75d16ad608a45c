import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relatrix.client import RelatrixError, _inputs
from relatrix.schemas import limits
from relatrix.schemas.facts import Fact

AWKWARD = ["007", "7", "NA", "José", 'say "hi", twice', "a/b?c=d&e#f", "+3", "=1+1", "two\nlines", "🙂"]


def stored(graph, **filters):
    return {(fact.subject, fact.relation, fact.object, fact.holds) for fact in graph.facts(**filters)}


def test_facts_may_be_tuples_mappings_schemas_or_arrays(graph):
    graph.add_facts(
        [
            (1, "r", 2),
            ["a", "r", "b", False],
            {"subject": "c", "relation": "r", "object": np.int64(3)},
            Fact(subject="d", relation="r", object="e", holds=False),
            np.array([4, 5, 6]),
        ]
    )
    assert stored(graph, holds=True) == {("1", "r", "2", True), ("c", "r", "3", True), ("4", "5", "6", True)}
    assert stored(graph, holds=False) == {("a", "r", "b", False), ("d", "r", "e", False)}
    assert stored(graph, subject=1) == {("1", "r", "2", True)}


@pytest.mark.parametrize(
    "facts",
    [
        ("abc", "def", "ghi"),
        [("a", "r")],
        [{"a", "r", "b"}],
        [("a", "r", 1.5)],
        [("a", "r", True)],
        [("a", "r", "b", 0.9)],
    ],
)
def test_what_is_no_fact_is_refused(graph, facts):
    with pytest.raises(RelatrixError) as raised:
        graph.add_facts(facts)
    assert (raised.value.code, raised.value.status) == ("invalid_request", 422)


def test_names_survive_query_strings(graph):
    graph.add_facts((name, "r", "x") for name in AWKWARD)
    for name in AWKWARD:
        assert stored(graph, subject=name) == {(name, "r", "x", True)}


def test_large_writes_are_split_and_lists_are_paged(graph, monkeypatch):
    monkeypatch.setattr(limits, "WRITE_FACTS", 10)
    monkeypatch.setattr(limits, "PAGE_ITEMS", 7)
    facts = [(f"e{number}", "r", "x") for number in range(25)]
    written = graph.add_facts([*facts, facts[0]])
    assert (written.added, written.existing, written.revision) == (25, 1, 3)
    assert len(list(graph.facts())) == len(stored(graph)) == 25
    assert len(list(graph.entities())) == 26
    assert graph.delete_facts(facts[:21]).deleted == 21


def test_a_bad_fact_in_a_later_part_stores_nothing(graph, monkeypatch):
    monkeypatch.setattr(limits, "WRITE_FACTS", 2)
    graph.add_facts([("a", "r", "b")])
    with pytest.raises(RelatrixError, match=r"facts\[3\]\.object: a name cannot be empty"):
        graph.add_facts([("c", "r", "d"), ("e", "r", "f"), ("g", "r", "h"), ("i", "r", " ")])
    assert graph.summary().facts == 1


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.text(max_size=30)), st.integers(1, 5))
def test_parts_keep_every_item_in_order_within_both_limits(items, most):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_inputs, "PART_BYTES", 40)
        parts = _inputs.split(items, most)
    assert [item for part in parts for item in json.loads(_inputs.join("x", part, {"y": 1}))["x"]] == items
    assert all(len(part) <= most and (len(part) == 1 or len(b",".join(part)) <= 40) for part in parts)


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "nt"])
def test_export_and_import_round_trip(api, graph, tmp_path, ending):
    graph.add_facts((name, "r", "x") for name in AWKWARD)
    file, sent = tmp_path / f"facts.{ending}", []
    size = graph.export(file)
    copy = api.graph(f"{graph.name}-copy")
    report = copy.import_file(file, on_progress=sent.append)
    assert size == file.stat().st_size == sent[-1]
    assert report.format == ending
    assert stored(copy) == stored(graph)


def test_open_files_and_import_options(graph):
    options = {"format": "csv", "header": False, "relation": "knows"}
    assert graph.import_file(io.BytesIO(b"a,b\nb,c\n"), dry_run=True, **options).dry_run
    assert graph.import_file(io.BytesIO(b"a,b\nb,c\n"), **options).added == 2
    graph.export(buffer := io.BytesIO(), format="jsonl")
    assert [json.loads(line)["relation"] for line in buffer.getvalue().splitlines()] == ["knows", "knows"]


def test_a_bad_row_carries_its_line(graph):
    with pytest.raises(RelatrixError) as raised:
        graph.import_file(io.BytesIO(b"subject,relation,object\na,r,b\nc,r,\n"), filename="facts.csv")
    assert (raised.value.status, raised.value.line) == (422, 3)


def test_an_ending_that_export_cannot_write_is_refused(graph, tmp_path):
    with pytest.raises(RelatrixError, match=r"Cannot export as \.docx"):
        graph.export(tmp_path / "facts.docx")


def test_settings_declarations_and_deletion(api, graph):
    graph.add_facts([("a", "likes", "b")])
    assert graph.configure(settle_seconds=7).settle_seconds == 7
    graph.declare_relation("opposite", subject_kind="relation", object_kind="relation")
    assert [relation.object_kind for relation in graph.relations(search="oppo")] == ["relation"]
    assert graph.name in [summary.name for summary in api.graphs()]
    graph.delete()
    assert graph.name not in [summary.name for summary in api.graphs()]
