import csv
import io

import pyoxigraph
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relatrix.ingest.export import write_facts
from relatrix.schemas.names import clean_name

FORMATS = ("csv", "tsv", "jsonl", "nt")  # the others hold tables of entities

FORMULAS = ["+3", "=1+1", "-x", "@home", '=HYPERLINK("a","b")', "＝1"]
AWKWARD = [
    *FORMULAS,
    *["'=1+1", "''+3", "'tis", "'", "#tag", "# note", "---", "sep=;", '"', '"a"', 'a "b', "a\tb", "a\nb", "a\r\nb"],
    *[
        "a\rb",
        "a,b",
        "a;=1",
        "a|b",
        "a\u2028b",
        "a\\tb",
        "\ufeffa",
        "subject",
        "relation",
        "object",
        "Subject",
        "holds",
    ],
    *["007", "NA", "José", "50%25", "_:b1", "<e:a>", "http://e.org/a", "a:b c", "urn:relatrix:name:a", "Undirected"],
]


def is_name(text):
    try:
        return clean_name(text) == text
    except ValueError:
        return False


def export(format_, rows):
    return b"".join(write_facts(format_, iter(rows), not all(row[3] for row in rows)))


names = st.sampled_from(AWKWARD) | (st.text("a'\"=+#,;\t\r\n :", max_size=6) | st.text(max_size=6)).filter(is_name)


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.tuples(names, names, names), st.booleans(), max_size=6))
def test_any_facts_round_trip(read, facts):
    rows = [(*fact, holds) for fact, holds in facts.items()]
    for format_ in FORMATS:
        assert read(export(format_, rows), f"export.{format_}").rows == rows


@pytest.mark.parametrize("format_", FORMATS)
@pytest.mark.parametrize("holds", [True, False])
def test_awkward_names_round_trip_in_every_slot_without_a_filename(read, format_, holds):
    awkward = [("subject", "relation", "object", holds), ("s", "Predicate", "o", True), ("---", "---", "---", True)]
    awkward += [row for name in AWKWARD for row in [(name, "r", "x", True), ("x", name, name, holds)]]
    rows = awkward + [(f"entity{n}", "r", f"entity{n + 1}", True) for n in range(6_000)] + awkward
    assert read(export(format_, rows), None).rows == rows


def test_a_spreadsheet_sees_text(read):
    content = export("csv", [(name, name, name, True) for name in FORMULAS] + [("a", "r", "b", True)]).decode()
    assert list(csv.reader(io.StringIO(content)))[1:-1] == [["'" + name] * 3 for name in FORMULAS]
    assert content.startswith("subject,relation,object\n")
    assert content.endswith("\na,r,b\n")


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_apostrophes_in_other_files_stay(read, quoting):
    rows = [("'=1", "'+r", "'-a,b"), ("'tis", "r", "'@b")]
    csv.writer(file := io.StringIO(), quoting=quoting).writerows([("subject", "relation", "object"), *rows])
    result = read(file.getvalue())
    assert result.facts == rows
    assert "formula_guards" in result.warnings


def test_n_triples_asserts_only_true_statements():
    content = export("nt", [("e:a", "e:r", "e:b", True), ("e:a", "e:r", "e:c", False)])
    triples = pyoxigraph.parse(content, pyoxigraph.RdfFormat.N_TRIPLES)
    assert [triple.object.value for triple in triples if triple.predicate.value == "e:r"] == ["e:b"]


def test_a_table_without_a_truth_column_has_no_false_statement():
    assert b"".join(write_facts("tsv", [("a", "r", "b", False)], False)) == b"subject\trelation\tobject\n"
