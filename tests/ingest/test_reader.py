"""Whole files: real ones, packed ones, and garbage."""

import bz2
import gzip
import io
import re
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relatrix.schemas.common import Refusal

CSV = b"subject,relation,object,holds\na,r,b,true\n"


@pytest.mark.parametrize(
    ("filename", "count", "skipped", "first"),
    [
        ("neo4j-stock_concept.csv", 9_442, 0, ("600007", "concept_of", "5002146d64e919ca0d3af525a8b4083e")),
        ("cytoscape-galFiltered.sif", 359, 0, ("YKR026C", "pp", "YGL122C")),
        ("kgx-monarch-tiny_edges.tsv", 341, 0, ("PomBase:SPAC6G9.11", "biolink:has_phenotype", "FYPO:0002150")),
        ("owl-time.ttl", 1_364 - 880, 880, None),
    ],
)
def test_public_files(read, reference_data, filename, count, skipped, first):
    result = read((reference_data / "files" / filename).read_bytes(), filename)
    assert (len(set(result.facts)), result.reading.skipped) == (count, skipped)
    if first:
        assert result.facts[0] == first
    else:
        assert len({fact for fact in result.facts if fact[1].endswith("#inverseOf")}) == 14


@pytest.mark.parametrize("graph", ["umls", "kinships", "nations", "codex-s", "wn18rr"])
def test_benchmark_splits_need_no_option_and_get_no_warning(read, reference_data, graph):
    content = (reference_data / "graphs" / graph / "valid.tsv").read_text()
    result = read(content, "valid.txt")
    assert (result.facts, result.warnings) == ([tuple(line.split("\t")) for line in content.splitlines()], {})


@pytest.mark.parametrize("literals", ["skip", "keep"])
def test_the_w3c_n_triples_suite(read, reference_data, literals):
    folder = reference_data / "w3c-n-triples"
    manifest = (folder / "manifest.ttl").read_text()
    cases = re.findall(r"TestNTriples(Positive|Negative)Syntax.*?mf:action\s+<(.*?)>", manifest, re.DOTALL)

    def outcome(filename):
        try:
            read((folder / filename).read_bytes(), filename, literals=literals)
        except Refusal:
            return "Negative"
        return "Positive"

    assert len(cases) == 70
    assert [(outcome(filename), filename) for _, filename in cases] == cases


def test_gzip_is_bounded_and_must_be_whole(read, refused):
    packed = gzip.compress(CSV)
    assert read(packed, max_bytes=len(CSV)).facts == [("a", "r", "b")]
    assert refused(packed, max_bytes=len(CSV) - 1).status == 413
    assert "cut short" in refused(packed[:-4]).detail


def test_other_kinds_of_file_are_named(refused):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("facts.csv"))
    for content in (archive.getvalue(), bz2.compress(CSV), b"\xd0\xcf\x11\xe0" + bytes(100), b"<!DOCTYPE html><html>"):
        assert refused(content).code == "unsupported_format"


def test_an_empty_table_is_refused_but_a_bare_header_is_not(read, refused):
    assert "empty" in refused(b"\n").detail
    assert list(read("subject,relation,object\n").warnings) == ["no_facts"]


def test_an_endless_line_is_refused(refused):
    assert refused(CSV + b"x" * 5_000_000).line == 3


PIECES = [
    *b", ; \t | \" ' # = \\ \0 \xff \xe9 \xef\xbb\xbf \xff\xfe { } [ ] : . < > 1 0 1e999 null true".split(b" "),
    *[b" ", b"\n", b"\r", b"\t", b"a", b"sep=", b"subject", b"object", b"type", b"holds", b"<e:a>", b'"\\ud800"'],
]
SEEDS = [
    b"",
    CSV,
    b"a\tr\tb\nc\tr\td\n",
    b'{"subject": "a", "relation": "r", "object": "b"}\n["a", "r", "b"]\n',
    b'{"nodes": [{"name": "a"}], "links": [{"source": 0, "target": 0, "type": "r"}]}',
    b'{"@context": {"e": "e:/"}, "@id": "e:a", "e:r": [{"@id": "e:b"}, 1]}',
    b'<e:a> <e:r> "b" .\n_:a <e:r> <e:b> .\n',
    b'<?xml version="1.0" encoding="latin1"?><r:Description xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"/>',
]
words = st.sampled_from(["1", "2", "4", "0", "none", "subject", "links", "utf-16", "utf-7", ",", " "]) | st.text(
    max_size=3
)
options = st.fixed_dictionaries(
    {},
    optional={
        "format": st.sampled_from(["csv", "tsv", "sif", "json", "jsonl", "xlsx", "nt", "ttl", "rdfxml", "jsonld"]),
        "header": st.booleans(),
        "relation": st.just("r"),
        "comments": st.booleans(),
        "on_error": st.just("skip"),
        "literals": st.just("keep"),
    },
)
odd_option = st.dictionaries(
    st.sampled_from(["columns", "holds", "sheet", "encoding", "delimiter", "base"]),
    words | st.lists(words, min_size=2, max_size=3).map(",".join),
    max_size=1,
)
edits = st.lists(st.tuples(st.integers(0, 120), st.integers(0, 3), st.sampled_from(PIECES)), max_size=12)


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(SEEDS), edits, options, odd_option)
def test_garbage_is_read_or_refused(read, content, edits, options, odd_option):
    for start, length, piece in edits:
        content = content[:start] + piece + content[start + length :]
    try:
        result = read(content, None, **options, **odd_option)
    except Refusal as refusal:
        problem = refusal.problem
    else:
        assert set(result.facts).isdisjoint(result.false)
        return
    assert problem.status == 422
    assert problem.line is None or f"Line {problem.line}" in problem.detail
