"""GraphML, GML, OBO and JSON graphs, with their nodes."""

import json

import networkx
import pytest

GRAPHML = """<?xml version="1.0"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="r" for="edge" attr.name="label" attr.type="string"><default>feeds</default></key>
<key id="n" for="node" attr.name="name"/><key id="y" for="node" attr.name="built" attr.type="int"/>
<key id="t" for="node" attr.name="labels"/><key id="w" for="edge" attr.name="weight" attr.type="double"/>
<graph edgedefault="undirected">
<node id="1"><data key="n">Mill</data><data key="y">1850</data><data key="t">:Building</data></node>
<node id="2"><data key="n">Café</data></node><node id="3"/>
<edge source="2" target="1"><data key="w">0.5</data></edge>
<edge source="2" target="1"><data key="r">hides</data></edge>
</graph></graphml>"""
GML = """Creator "a graph [tool]"
graph [
  node [ id 1 label "Mill" built 1850 type "Building" graphics [ x 1.0 ] ] node [ id 2 label "Caf&#233;" ] node [ id 3 ]
  edge [ source 2 target 1 label "feeds" weight 0.5 ] edge [ source 2 target 1 label "hides" ]
]"""
NODES = [{"id": 1, "name": "Mill", "built": 1850, "type": "Building"}, {"id": 2, "name": "Café"}, {"id": 3}]
LINKS = [{"source": 2, "target": 1, "label": "feeds", "weight": 0.5}, {"source": 2, "target": 1, "label": "hides"}]
FILES = {
    "a.graphml": GRAPHML,
    "bare.xml": GRAPHML.replace(' xmlns="http://graphml.graphdrawing.org/xmlns"', ""),
    "a.gml": GML,
    "a.json": json.dumps({"directed": False, "nodes": NODES, "links": LINKS}),
    "a.cyjs": json.dumps(
        {"directed": False, "elements": {"nodes": [{"data": n} for n in NODES], "edges": [{"data": e} for e in LINKS]}}
    ),
}
OBO = r"""format-version: 1.2
[Term]
id: X:1
name: spoke \! and nut
def: "A \"rod\"! Thin." [X:ref]
synonym: "ray" EXACT []
is_a: X:3 {source="me"} ! rod
relationship: part_of  X:2 ! wheel
[Term]
id: X:2
name: wheel

[Typedef]
id: part_of
is_a: overlaps
"""


@pytest.mark.parametrize("filename", FILES)
@pytest.mark.parametrize("named", [True, False])
def test_edges_keep_their_direction_and_nodes_become_entities(read, filename, named):
    result = read(FILES[filename], filename if named else None)
    assert result.facts == [("2", "feeds", "1"), ("2", "hides", "1")]
    assert result.entities == {
        "1": ("Mill", "Building", {"built": 1850}),
        "2": ("Café", None, {}),
        "3": (None, None, {}),
    }
    assert result.reading.entities == 3
    assert (result.reading.ignored_columns, list(result.warnings)) == (["weight"], ["undirected"])


def test_nodes_follow_the_options(read):
    assert read(GML, "a.gml", attributes=False).entities == {}
    assert list(read(GML, "a.gml", prefixes="n,n").entities) == ["n1", "n2", "n3"]
    assert list(read(GML, "a.gml", prefixes="s,o").entities) == ["o1", "s2", "s3"]


@pytest.mark.parametrize("write", [networkx.generate_graphml, networkx.generate_gml])
def test_what_networkx_writes(read, refused, write):
    content = "\n".join(write(networkx.DiGraph([(0, 1), (1, 0)])))
    assert "relation=NAME" in refused(content, None).detail
    assert read(content, None, relation="r").facts == [("0", "r", "1"), ("1", "r", "0")]


@pytest.mark.parametrize("filename", ["a.graphml", "a.gml"])
def test_a_file_that_was_cut_short_is_refused(refused, filename):
    assert refused(FILES[filename][:-3], filename).code == "unreadable_file"


def test_a_bad_graphml_edge_has_its_line(refused):
    assert refused(GRAPHML.replace('target="1"><data key="r"', '><data key="r"'), "a.graphml").line == 10


def test_obo(read, refused):
    result = read(OBO, None)
    assert result.facts == [("X:1", "is_a", "X:3"), ("X:1", "part_of", "X:2")]
    assert result.entities == {"X:1": ("spoke ! and nut", None, {"def": 'A "rod"! Thin.'}), "X:2": ("wheel", None, {})}
    assert result.reading.ignored_columns == ["synonym"]
    assert refused(OBO.replace("part_of  X:2", "part_of"), "a.obo").line == 8


@pytest.mark.parametrize("embedded", [False, True])
def test_a_d3_node_is_never_named_by_its_size(read, embedded):
    nodes = [{"name": "Mill", "value": 4}, {"name": "Barn", "value": 4}]
    link = {"source": nodes[0], "target": nodes[1]} if embedded else {"source": 0, "target": 1}
    result = read(json.dumps({"nodes": nodes, "links": [link]}), "a.json", relation="r")
    assert (result.facts, result.entities["Barn"]) == ([("Mill", "r", "Barn")], (None, None, {"value": 4}))


def test_d3_nodes_with_one_name_or_none(read):
    def links(*nodes):
        return read(json.dumps({"nodes": nodes, "links": [{"source": 0, "target": 1}]}), "a.json", relation="r")

    assert links({"value": 4}, {"value": 4}).facts == [("0", "r", "1")]
    twins = links({"name": "Mill"}, {"name": "Mill"})
    assert (twins.facts, twins.entities["Mill #1"][0]) == ([("Mill #0", "r", "Mill #1")], "Mill")


def test_values_that_do_not_fit_one_attribute_are_kept_in_further_ones(read):
    text = "".join(map(str, range(30_000)))
    nodes = [{"id": 1, "name": "x" * 3_000, "text": text, "box": {"w": 1}, "size": [2, 2, 3], "labels": ["A", "B"]}]
    label, type_name, values = read(json.dumps({"nodes": nodes, "links": LINKS}), "a.json").entities["1"]
    assert "".join(values.pop(name) for name in list(values) if name.startswith("text")) == text
    others = {"size (others)": "[2, 3]", "type (others)": '["B"]', "label (others)": json.dumps(["x" * 3_000])}
    assert (label, type_name, values) == (None, "A", {"box": '{"w": 1}', "size": 2} | others)


def test_more_values_than_memory_may_hold_are_refused(read, refused, monkeypatch):
    monkeypatch.setattr("relatrix.ingest.graphs.nodes._MEMORY_BYTES", 1_000)
    for filename in ("a.json", "a.graphml"):
        assert refused(FILES[filename], filename).code == "too_large"
        assert len(read(FILES[filename], filename, attributes=False).facts) == 2


def test_nodes_that_the_links_do_not_name_are_entities_of_their_own(read):
    result = read(json.dumps({"nodes": [{"uid": 1, "name": "Mill"}], "links": LINKS}), "a.json")
    assert (result.entities, list(result.warnings)) == ({"Mill": (None, None, {"uid": 1})}, ["nodes_unlinked"])


def test_nodes_among_the_edges_are_kept(read):
    table = "_id,_labels,name,born,_start,_end,_type\n1,:Person:Actor,Ann,1964,,,\n,,,,1,2,KNOWS\n"
    node = {"type": "node", "id": "1", "labels": ["Person", "Actor"], "properties": {"name": "Ann", "born": 1964}}
    edge = {"type": "relationship", "label": "KNOWS", "start": {"id": "1"}, "end": {"id": "2"}}
    for result in (read(table), read(json.dumps([node, edge]), "a.json")):
        assert result.entities == {"1": ("Ann", "Person", {"born": 1964, "type (others)": '["Actor"]'})}
    assert list(read("a pp b\nlone\n", "a.sif").entities) == ["lone"]


def d3(read, nodes, source=0, target=1, **link):
    document = {"nodes": nodes, "links": [{"source": source, "target": target} | link]}
    return read(json.dumps(document), "a.json", relation="r")


def test_a_size_that_came_from_a_csv_file_is_no_name_either(read, refused):
    nodes = [{"name": "Mill", "value": "4"}, {"name": "Barn", "value": "4"}]
    assert d3(read, nodes, *nodes).facts == [("Mill", "r", "Barn")]
    nodes = [{"title": "Mill", "value": "4"}, {"title": "Barn", "value": "4"}]
    assert d3(read, nodes).facts == [("0", "r", "1")]
    assert d3(refused, nodes, *nodes).code == "bad_row"


@pytest.mark.parametrize("node", [lambda n: {"ID": n}, lambda n: {"data": {"id": n}}])
def test_numbers_that_the_nodes_carry_are_not_positions(read, node):
    result = d3(read, [node(n) | {"name": name} for n, name in enumerate("ABC", 1)], 1, 2)
    assert (result.facts, result.entities["1"][0]) == ([("1", "r", "2")], "A")


def test_nodes_that_repeat_their_positions_keep_their_names(read):
    assert d3(read, [{"ID": 0, "name": "A"}, {"ID": 1, "name": "B"}]).facts == [("A", "r", "B")]


def test_an_edge_attribute_never_takes_the_place_of_an_end(read):
    gml = GML.replace("weight 0.5", 'subject "Lunch" object "menu"')
    assert read(gml, "a.gml").facts == [("2", "feeds", "1"), ("2", "hides", "1")]
    assert "`columns`" in d3(read, [], "a", "b", head="arrow", tail="none").warnings["other_ends"]
    record = {"subject": "a", "relation": "r", "object": "b", "data": {"source": "x", "target": "y", "label": "z"}}
    assert read(json.dumps([record]), "a.json").facts == [("a", "r", "b")]


def test_yed_labels_in_any_shape_and_keys_that_neo4j_does_not_declare(read):
    content = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml">
    <key for="node" id="n" yfiles.type="nodegraphics"/><key for="edge" id="e" yfiles.type="edgegraphics"/><graph>
    <node id="a"><data key="n"><y:GroupNode><y:NodeLabel>Farm</y:NodeLabel></y:GroupNode></data>
      <graph><node id="b"><data key="name">Barn</data></node></graph></node>
    <edge source="b" target="a"><data key="e"><y:GenericEdge><y:EdgeLabel>in</y:EdgeLabel></y:GenericEdge></data></edge>
    </graph></graphml>"""
    result = read(content, "a.graphml", relation="r")
    assert (result.facts, result.entities) == ([("b", "in", "a")], {"a": ("Farm", None, {}), "b": ("Barn", None, {})})


def test_numbers_as_igraph_writes_them(read):
    result = read(GML.replace("built 1850", 'p 1e-05\n q NaN\n r -Inf\n s "is 1e-05"'), "a.gml")
    assert result.entities["1"][2] == {"p": 1e-05, "r (others)": '["-inf"]', "s": "is 1e-05"}


@pytest.mark.parametrize("braces", ['cardinality="0"', 'all_only="true"', 'gci_filler="T:9", gci_relation="in"'])
def test_an_obo_link_that_its_braces_deny_or_limit_is_no_fact(read, braces):
    result = read(OBO.replace("X:2 !", f"X:2 {{{braces}}} !"), "a.obo")
    assert (result.facts, result.reading.skipped) == ([("X:1", "is_a", "X:3")], 1)
    assert len(read(OBO.replace("X:2 !", 'X:2 {minCardinality="2"} !'), "a.obo").facts) == 2


def test_the_relations_of_obo_graphs_are_no_entities(read):
    nodes = [{"id": "X:1", "lbl": "spoke", "type": "CLASS"}, {"id": "in", "lbl": "is in", "type": "PROPERTY"}]
    graph = {"nodes": nodes, "edges": [{"sub": "X:1", "pred": "in", "obj": "X:2"}]}
    result = read(json.dumps({"graphs": [graph]}), "a.json")
    assert (list(result.entities), list(result.warnings)) == (["X:1"], ["relations_undescribed"])
