import json
import socket

import pytest

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
INVERSE = "http://www.w3.org/2002/07/owl#inverseOf"
FACT = ("http://e.org/José", "http://e.org/knows", "http://e.org/b#c")
TRIPLE = "<{}> <{}> <{}> .\n".format(*FACT)


def xml(body, prolog=""):
    return f'{prolog}<rdf:RDF xmlns:rdf="{RDF}" xmlns:e="http://e.org/">\n{body}</rdf:RDF>'


NODE = (
    '<rdf:Description rdf:about="{}José"><e:knows rdf:resource="http://e.org/b#c"/><e:age>7</e:age></rdf:Description>'
)
JSON_LD = {"@context": {"e": "http://e.org/"}, "@id": "e:José", "e:knows": {"@id": "e:b#c"}, "e:age": "7"}
FILES = {
    "a.nt": TRIPLE + '<http://e.org/José> <http://e.org/age> "7" .\n',
    "a.ttl": '# people\n@prefix e: <http://e.org/> .\ne:José e:knows <http://e.org/b#c> ; e:age 7, "7"@en .',
    "a.rdf": xml(NODE.format("http://e.org/")),
    "a.owl": xml(NODE.format("&e;"), "<!DOCTYPE rdf:RDF [<!ENTITY h 'http://'><!ENTITY e '&h;e.org/'>]>"),
    "a.jsonld": json.dumps(JSON_LD),
    "a.json": json.dumps(JSON_LD, indent=1),
}


@pytest.mark.parametrize("filename", FILES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_iris_stay_whole_and_literals_are_counted_or_kept(read, filename, encoding):
    content = FILES[filename].encode(encoding)
    result = read(content, filename)
    assert (result.facts, result.reading.skipped) == ([FACT], 2 if filename == "a.ttl" else 1)
    assert set(read(content, None, literals="keep").facts) == {FACT, (FACT[0], "http://e.org/age", "7")}


def test_xml_is_read_in_the_encoding_that_it_declares(read):
    content = xml(NODE.format("http://e.org/ł"), '<?xml version="1.0" encoding="ISO-8859-2"?>').encode("iso-8859-2")
    assert read(content, "a.rdf").facts[0][0] == "http://e.org/łJosé"


def test_blank_nodes_belong_to_their_file(read):
    content = "_:b1 <e:r> _:b2 .\n_:b2 <e:r> _:b1 .\n"
    first, second = read(content, "a.nt").facts, read(content.replace("e:r", "e:q"), "a.nt").facts
    assert first[0] == first[1][::-1]
    assert first[0][0] not in (first[0][2], second[0][0])


def test_an_inverse_is_a_higher_order_fact(read):
    result = read(f"<e:parent> <{INVERSE}> <e:child> .", "a.nt")
    assert result.facts == [("e:parent", INVERSE, "e:child")]
    assert [(d.name, d.subject_kind, d.object_kind) for d in result.declarations] == [(INVERSE, "relation", "relation")]


def test_a_negative_assertion_is_a_false_statement(read):
    content = """@prefix owl: <http://www.w3.org/2002/07/owl#> .
    [ owl:sourceIndividual <e:a>; owl:assertionProperty <e:r>; owl:targetIndividual <e:b>;
      a owl:NegativePropertyAssertion ] ."""
    assert read(content, "a.ttl").rows == [("e:a", "e:r", "e:b", False)]


def test_relative_iris_resolve_against_the_file_or_the_option(read):
    content = "@prefix : <#> . :a :r <b> ."
    result = read(content, "my onto.ttl")
    assert result.facts == [("file:///my%20onto.ttl#a", "file:///my%20onto.ttl#r", "file:///b")]
    assert "base" in result.warnings["relative_iris"]
    assert read(content, "a.ttl", base="http://e.org/x").facts[0][::2] == ("http://e.org/x#a", "http://e.org/b")


def test_a_syntax_error_names_its_line(read, refused):
    content = TRIPLE + "\n<e:a> <e:r> <e:b> oops .\n" + TRIPLE
    assert refused(content, "a.nt").line == refused(content, "a.ttl", on_error="skip").line == 3
    assert read(content, "a.nt", on_error="skip").facts == [FACT, FACT]
    assert refused(xml('\n<rdf:Description\n/>\n<e:Mill rdf:about="a b:"/>\n\n'), "a.rdf").line == 5


def test_nothing_is_fetched(refused):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/context"
        for context in (url, [{"@version": 1.1, "@import": url}]):
            assert refused(json.dumps(JSON_LD | {"@context": context}), "a.jsonld").code == "remote_context"
        entity = f'<!DOCTYPE rdf:RDF [<!ENTITY e SYSTEM "{url}">]>'
        assert "fetch nothing" in refused(xml("&e;", entity), "a.rdf").detail
        assert "fetch nothing" in refused(xml(NODE.format("&e;"), f'<!DOCTYPE x SYSTEM "{url}">'), "a.rdf").detail
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
CHAIN = {f"t{n}": f"t{n + 1}:x/" for n in range(30_000)} | {"t30000": "http://e.org/"}
REFUSED = {
    "cut short.rdf": (FILES["a.rdf"][:-10], "not valid"),
    "gexf.xml": ('<gexf xmlns="http://gexf.net/1.3"><graph/></gexf>', "not RDF/XML"),
    "owl xml.owl": (f'<Ontology xmlns="http://www.w3.org/2002/07/owl#" xmlns:rdf="{RDF}"/>', "not RDF/XML"),
    "entities.rdf": (xml("&e9;", f'<!DOCTYPE x [<!ENTITY e0 "ha">{LAUGHS}]>'), "expands"),
    "deep.rdf": (xml("<e:a>" * 10_000), "nested"),
    "deep.jsonld": ('{"e:r":' * 10_000 + "1" + "}" * 10_000, "nested"),
    "deep.ttl": ("<e:a> <e:r> " + "<<( <e:a> <e:r> " * 50_000 + "<e:b>" + " )>>" * 50_000 + " .", "triple terms"),
    "chain.jsonld": (json.dumps({"@context": CHAIN, "@id": "e:a", "t0": 1}), "@context"),
    "no context.jsonld": ('{"name": "Ann"}', "@context"),
}


@pytest.mark.parametrize("filename", REFUSED)
def test_files_that_would_be_misread_or_exhaust_the_parser(refused, filename):
    content, cause = REFUSED[filename]
    assert cause in refused(content, filename).detail


PREFIXES = """@prefix : <e:> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""
RESTRICTION = PREFIXES + ":Spoke rdfs:subClassOf [ a owl:Restriction ; owl:onProperty :partOf ; owl:{} :Wheel ] ."
ANONYMOUS = {
    "a.ttl": RESTRICTION.format("someValuesFrom") + " :a :r ( :b [ :r :c ] ) .",
    "a.rdf": xml('<e:A><e:r rdf:parseType="Collection"><e:B/><e:C/></e:r></e:A>'),
    "a.jsonld": json.dumps({"@context": {"@vocab": "e:"}} | {key: [{"r": {"n": key}}, {}] for key in "abcdefgh"}),
}


@pytest.mark.parametrize("filename", ANONYMOUS)
def test_anonymous_nodes_get_the_same_names_each_time(read, filename):
    first, second = read(ANONYMOUS[filename], filename), read(ANONYMOUS[filename], filename)
    assert len({name for name in first.names if name.startswith("_:")}) > 3
    assert (first.facts, first.entities) == (second.facts, second.entities)


def test_only_a_restriction_that_asserts_a_link_is_flattened(read):
    some, only = RESTRICTION.format("someValuesFrom"), RESTRICTION.format("allValuesFrom")
    assert "restrictions=flatten" in read(some, "a.ttl").warnings["restrictions"]
    assert read(some, "a.ttl", restrictions="flatten").facts == [("e:Spoke", "e:partOf", "e:Wheel")]
    assert set(read(only, "a.ttl", restrictions="flatten").facts) == set(read(only, "a.ttl").facts)


@pytest.mark.parametrize("repeated", range(4))
def test_a_repeated_triple_does_not_lose_a_negative_assertion(read, repeated):
    parts = ["a owl:NegativePropertyAssertion", "owl:sourceIndividual :a", "owl:assertionProperty :r"]
    parts.append("owl:targetIndividual :b")
    content = PREFIXES + "".join(f"_:n {part} ." for part in [parts[repeated], *parts, parts[repeated]])
    assert read(content, "a.ttl").rows == [("e:a", "e:r", "e:b", False)]


def test_iris_that_become_one_name_are_announced(read):
    result = read("<e:\u2126> <e:r> <e:\u03a9> .", "a.nt")
    assert result.facts == [("e:\u03a9", "e:r", "e:\u03a9")]
    assert "\\u2126" in result.warnings["normalized_iris"]


def test_a_bad_iri_in_json_ld_is_a_bad_row(read, refused):
    content = json.dumps([{"@id": "e:Old Mill", "e:r": {"@id": "e:b"}}, {"@id": "e:b", "e:r": {"@id": "e:c"}, "x": 1}])
    assert "Old Mill" in refused(content, "a.jsonld").detail
    result = read(content, "a.jsonld", on_error="skip")
    assert (result.facts, list(result.warnings)) == ([("e:b", "e:r", "e:c")], ["keys_skipped", "bad_row"])


def test_odd_but_legal_languages_and_bases(read):
    assert read('<e:a> <e:r> <e:b> .\n<e:a> <e:n> "x"@zh-classical .', "a.nt").facts == [("e:a", "e:r", "e:b")]
    node = '<rdf:Description xml:base="sub/" rdf:about="a"><e:r rdf:resource="../b"/><e:n xml:lang="">x</e:n>'
    result = read(xml(node + "</rdf:Description>"), "a.rdf", base="http://e.org/top/")
    assert result.facts == [("http://e.org/top/sub/a", "http://e.org/r", "http://e.org/top/b")]


def test_literals_become_labels_and_attributes(read):
    content = f"""{PREFIXES} :a :r :b ; rdfs:label "Mühle"@de, "Mill"@en-GB ; :floors 3 ; :height 7.5 ; :open true ;
    :built "1850-03-01Z"^^xsd:date ; :zip "01067" ; :note "one", "two" . :r rdfs:label "feeds" ."""
    result = read(content, "a.ttl")
    values = {"floors": 3, "height": 7.5, "open": True, "built": "1850-03-01", "zip": "01067", "note": "one"}
    others = {"label (others)": '["Mühle"]', "e:note (others)": '["two"]'}
    assert result.entities == {"e:a": ("Mill", None, {f"e:{key}": value for key, value in values.items()} | others)}
    assert result.facts == [("e:a", "e:r", "e:b")]
    assert "(2 in all.)" in result.warnings["several_values"]
    assert read(content, "a.ttl", literals="keep").entities == read(content, "a.ttl", attributes=False).entities == {}


@pytest.mark.parametrize("filename", ["a.ttl", "a.trig"])
@pytest.mark.parametrize("bad", [r":a\u0039 :p :o .", r":a :p :o\q .", ':a :p "open .\n:b :p closed" .'])
def test_bad_syntax_is_never_read_as_something_else(refused, filename, bad):
    problem = refused(f'@prefix : <e:> . :a :p "x"@en-averylongsubtag .\n{bad}', filename)
    assert (problem.code, problem.line) == ("unreadable_file", 2)


def test_what_is_nested_in_an_undefined_key_gives_no_facts(read, refused):
    document = {"@id": "e:a", "e:r": {"@id": "e:b"}, "draft": {"@id": "e:x", "e:r": {"@id": "e:y"}}}
    result = read(json.dumps(document), "a.jsonld")
    assert (result.facts, list(result.warnings)) == ([("e:a", "e:r", "e:b")], ["keys_skipped"])
    assert refused(json.dumps(document | {"e:q": {"@id": "e:c d"}}), "a.jsonld").code == "bad_row"
