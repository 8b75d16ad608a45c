import json

import pytest

FACTS = [("a", "knows", "7"), ("7", "likes", "c")]
OBJECTS = [{"subject": "a", "relation": "knows", "object": 7}, {"object": "c", "subject": 7, "relation": "likes"}]
LINKS = [{"source": s, "target": o, "label": r, "weight": 0.5} for s, r, o in FACTS]
APOC = [{"type": "node", "id": "a", "labels": ["Person"], "properties": {"name": "Ann"}}] + [
    {"type": "relationship", "id": "0", "label": r, "start": {"id": s}, "end": {"id": o}} for s, r, o in FACTS
]
POSITIONS = [{"source": 0, "target": 1, "type": "knows"}, {"source": 1, "target": 2, "type": "likes"}]
DOCUMENTS = {
    "objects": OBJECTS,
    "lists": FACTS,
    "lists with a header": [["head", "relation", "tail"], *FACTS],
    "a write": {"facts": OBJECTS},
    "with dates": {"from": "2020", "to": "2024", "facts": OBJECTS},
    "a page": {"items": OBJECTS, "next_cursor": None},
    "networkx": {"directed": True, "nodes": [{"id": "a"}, {"id": "7"}, {"id": "c"}], "links": LINKS},
    "d3": {"nodes": [{"name": "a"}, {"name": "7"}, {"name": "c"}], "links": POSITIONS},
    "cytoscape": {"elements": {"nodes": [{"data": {"id": "a"}}], "edges": [{"data": link} for link in LINKS]}},
    "obographs": {"graphs": [{"edges": [{"sub": s, "pred": r, "obj": o} for s, r, o in FACTS]}]},
    "sparql": {
        "head": {"vars": ["s", "p", "o"]},
        "results": {"bindings": [{key: {"value": name} for key, name in zip("spo", f, strict=True)} for f in FACTS]},
    },
    "apoc": APOC,
}


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


@pytest.mark.parametrize("shape", DOCUMENTS)
@pytest.mark.parametrize(("filename", "indent"), [("a.json", None), ("a.jsonl", 2), (None, 1)])
def test_documents(read, shape, filename, indent):
    assert read(json.dumps(DOCUMENTS[shape], indent=indent), filename).facts == FACTS


@pytest.mark.parametrize("values", [OBJECTS, FACTS, APOC])
@pytest.mark.parametrize("filename", ["a.jsonl", "a.json", None])
def test_lines(read, values, filename):
    assert read(lines(values).replace("\n", "\r\n\r\n").encode("utf-16"), filename).facts == FACTS


@pytest.mark.parametrize("value", [OBJECTS[0], FACTS[0], OBJECTS[0] | {"sources": [{"page": 1}]}])
def test_a_single_line(read, value):
    assert read(lines([value]), "a.jsonl").facts == FACTS[:1]


def test_integer_ids_are_not_positions(read):
    document = {"nodes": [{"id": 2, "name": "x"}, {"id": 0}, {"id": 1}], "links": POSITIONS}
    assert read(json.dumps(document), "a.json").facts == [("0", "knows", "1"), ("1", "likes", "2")]


def test_a_truth_key_counts_however_late_it_appears(read):
    result = read(lines([OBJECTS[0]] * 3_000 + [OBJECTS[1] | {"negated": True}]), "a.jsonl")
    assert (len(result.facts), result.false) == (3_000, FACTS[1:])


def test_the_truth_of_a_whole_write_applies_to_facts_that_do_not_say(read):
    result = read(json.dumps({"facts": [OBJECTS[0], OBJECTS[1] | {"holds": True}], "holds": False}), "a.json")
    assert (result.false, result.facts) == (FACTS[:1], FACTS[1:])


@pytest.mark.parametrize(
    "bad",
    [
        '{"subject": "a", "relation": "r"}',
        '{"subject": "a", "relation": "r", "object": null}',
        '{"subject": "a", "relation": "r", "object": 1.5}',
        '{"subject": "a", "relation": "r", "object": true}',
        '{"subject": "a", "relation": "r", "object": ["b", "c"]}',
        '{"subject": "a", "relation": "r", "object": "b", "holds": "perhaps"}',
        '{"subject": "a", "relation": "r", "object": "b", "object": "c"}',
        '{"subject": "a", "relation"',
        "{}",
        "7",
        "[" * 5_000,
    ],
    ids=lambda bad: bad[-24:],
)
def test_a_bad_line_is_refused_or_skipped(read, refused, bad):
    content = lines(OBJECTS[:1]) + "\n" + bad + "\n" + lines(OBJECTS[1:])
    assert refused(content, "a.jsonl").line == 3
    result = read(content, "a.jsonl", on_error="skip")
    assert (result.facts, result.reading.skipped) == (FACTS, 1)
    assert refused("[\n" + lines(OBJECTS[:1]) + "," + bad + "]", "a.json").line == 3


def test_half_a_surrogate_pair_is_a_bad_line(refused):
    assert refused(lines([OBJECTS[0], OBJECTS[0] | {"object": "\ud800"}]), "a.jsonl").line == 2


def test_several_lists_need_the_option(read, refused):
    content = json.dumps({"train": OBJECTS[:1], "test": OBJECTS[1:]})
    assert "sheet=" in refused(content, "a.json").detail
    assert read(content, "a.json", sheet="test").facts == FACTS[1:]


def test_a_list_that_was_not_read_gets_a_warning(read):
    assert "'negatives'" in read(json.dumps({"facts": OBJECTS, "negatives": []}), "a.json").warnings["other_sheets"]


def test_unknown_keys_need_columns(read, refused):
    content = json.dumps([{"who": "a", "whom": 7, "does": "knows"}])
    assert "columns=" in refused(content, "a.json").detail
    assert read(content, "a.json", columns="who,does,whom").facts == FACTS[:1]


def test_numbers_that_json_lacks(read, refused):
    links = [link | {"weight": float("nan"), "size": 10**30} for link in LINKS]
    assert read(lines(links), "a.jsonl").facts == FACTS
    document = json.dumps({"links": links}, indent=1)
    assert read(document.replace("NaN", "null"), "a.json").facts == FACTS
    problem = refused(document, "a.json")
    assert "NaN" in problem.detail
    assert "NaN" in document.splitlines()[problem.line - 1]


@pytest.mark.parametrize("document", ["{}", '[["a", "r", {}]]', '{{"size": -{}}}'])
def test_an_endless_integer_is_refused(refused, document):
    assert "4,300 digits" in refused(document.format("1" * 5_000), "a.json").detail
