"""Text files that are easily misread, and the options that settle them."""

import pytest

HEADER = "subject,relation,object\n"
NUMBERED = {"header": False, "columns": "2,3,4"}
FILLER = "".join(f"DB\tg{n}\tacts_in\tT:1\tnote\n" for n in range(20_000))  # past the sample and the first block


def test_two_id_spaces_are_never_joined(read, refused):
    content = (
        ":START_ID(Shop),:END_ID(Town),:TYPE\n" + "".join(f"s{n},t,IN\n" for n in range(2_000)) + "1,2,IN\n2,1,IN\n"
    )
    assert "prefixes=Shop:,Town:" in refused(content).detail
    assert read(content, prefixes="Shop:,Town:").facts[-2:] == [("Shop:1", "IN", "Town:2"), ("Shop:2", "IN", "Town:1")]
    assert read(content.replace("Town", "Shop")).facts[-1] == ("2", "IN", "1")
    assert read(content.removesuffix("2,1,IN\n")).facts[-1] == ("1", "IN", "2")


@pytest.mark.parametrize("header", ["user1,user2", "user_id,friend_id", "follower_id,followee_id", "id_a,id_b"])
def test_columns_that_number_one_sort_of_thing_may_share_numbers(read, header):
    result = read(f"{header}\n1,2\n2,1\n", columns=header, relation="r")
    assert (len(result.names), list(result.warnings)) == (3, ["shared_numbers"])


def test_numbers_that_two_sorts_of_thing_share_are_refused(read, refused):
    options = {"columns": "toolID,makerID", "relation": "made_by"}
    content = "toolID,makerID,shelfID\n1,1,2\n2,1,3\n"
    assert "prefixes=tool:,maker:" in refused(content, **options).detail
    assert read(content, prefixes=",", **options).reading.ignored_columns == ["shelfID"]
    assert not read("toolID,makerID\n1,7\n", **options).warnings
    assert read("toolID,makerID\n1,1\n", prefixes="t,", **options).facts == [("t1", "made_by", "1")]
    assert not read("source,target\n1,2\n2,1\n", relation="cites").warnings


def test_a_prefix_does_not_make_a_name_of_an_empty_cell(refused):
    assert refused(HEADER + "a,r,\n", prefixes="A:,B:").line == 2
    assert refused(HEADER + "a,r,b\n", prefixes="A:").code == "invalid_option"


def test_numbered_triples_below_their_count(read, refused):
    content = "40\n" + "".join(f"{n} {n * 7 % 41} {n % 3}\n" for n in range(40))
    assert "columns=1,3,2" in refused(content, "train2id.txt").detail
    assert read(content, "train2id.txt", columns="1,3,2").facts[:2] == [("0", "0", "0"), ("1", "1", "7")]


def test_two_spaced_columns_ask_for_a_relation(read, refused):
    assert "relation=NAME" in refused("oak elm\nelm ash\n", "edges.txt").detail
    assert read("oak elm\nelm ash\n", "edges.txt", relation="r").facts == [("oak", "r", "elm"), ("elm", "r", "ash")]


def test_lists_in_cells(read, refused):
    content = "film,genre\nRed Kite,drama|comedy|musical\nBlue Door,war| epic|\n"
    assert "relation=NAME" in refused(content).detail
    result = read(content, relation="is|was", split="|")
    assert [fact[2] for fact in result.facts] == ["drama", "comedy", "musical", "war", "epic"]
    assert result.facts[-1] == ("Blue Door", "is|was", "epic")
    assert "header=false" in result.warnings["header_guessed"]
    assert read(HEADER + "a;b,r,c;d\n", split=";").facts == [(s, "r", o) for s in "ab" for o in "cd"]
    assert refused(HEADER + "a,r,b\na,r,;\n", split=";").line == 3
    assert "`split`" in read("Red Kite,a|b|c\nBlue Door,d|e|f\n", header=False).warnings["delimiter_guessed"]


def test_an_unknown_header_above_two_columns_gets_a_warning(read):
    content = "Author,Book\nOak,Roots\nElm,Leaves\n"
    assert "header=true" in read(content, relation="wrote").warnings["no_header"]
    assert len(read(content, relation="wrote", header=True).facts) == 2


@pytest.mark.parametrize("mark", ["!", "%", "//"])
def test_other_comment_marks(read, refused, mark):
    content = f'{mark}version: "1\nDB\tg1\tin\tT:1\t\n{mark} second batch\nDB\tg2\tin\tT:2\t\n'
    assert f"comment={mark}" in refused(content, "a.tsv", **NUMBERED).detail
    assert read(content, "a.tsv", comment=mark, **NUMBERED).facts == [("g1", "in", "T:1"), ("g2", "in", "T:2")]


def test_a_comment_as_wide_as_a_fact_gets_a_warning(read):
    content = "% 2\n1 2\n2 3\n"
    assert "comment=%" in read(content, "out.txt", relation="r").warnings["marked_rows"]
    assert read(content, "out.txt", relation="r", comment="%").facts == [("1", "r", "2"), ("2", "r", "3")]


@pytest.mark.parametrize(("true", "false"), [("true", "False"), ("1", "-1"), ("1", "0"), ("Y", "N"), ("", "no")])
def test_a_column_of_truth_values_cannot_be_left_out_unasked(read, refused, true, false):
    content = "".join(f"a{n},r,b,{true}\n" for n in range(3_000)) + f"a,r,c,{false}\n"
    assert "holds=4" in refused(content, columns="1,2,3").detail
    assert read(content, columns="1,2,3", holds="4").false == [("a", "r", "c")]


@pytest.mark.parametrize(("heading", "cells"), [("count", "012"), ("id", "01"), ("", "01"), ("sex", "FF"), ("n", "11")])
def test_other_columns_can_be_left_out(read, heading, cells):
    content = f"{heading},subject,relation,object\n" + "".join(f"{cell},a,r,b\n" for cell in cells)
    assert set(read(content).facts) == {("a", "r", "b")}


def test_a_comment_mark_inside_a_quoted_cell_is_text(read):
    assert read(HEADER + 'a,r,"b\n!c"\n!d,r,e\n', comment="!").facts == [("a", "r", "b\n!c")]


def test_an_extra_cell_after_the_chosen_columns_is_harmless_unless_it_may_be_half_a_name(read, refused):
    result = read("DB\tg\tacts_in\tT:1\tnote\textra\n" + FILLER[:46], "a.tsv", **NUMBERED)
    assert (len(result.facts), result.reading.ignored_columns) == (3, ["1", "5", "6"])
    assert refused("a,r,b\nc,r,d\ne,r,Smith, Ann\n", header=False, columns="1,2,3").line == 3


@pytest.mark.parametrize("before", ["", FILLER], ids=["early", "late"])
def test_the_qualifier_not(read, refused, before):
    content = before + "DB\ta\tacts_in\tT:1\t\nDB\tb\tNOT|acts_in\tT:2\t\nDB\tc\tNOT\tT:2\t\n"
    options = {"header": False, "columns": "2,4", "relation": "acts_in"}
    assert "holds=3" in refused(content, "a.tsv", **options).detail
    assert read(content, "a.tsv", holds="3", **options).false == [("b", "acts_in", "T:2"), ("c", "acts_in", "T:2")]
    assert read(content, "a.tsv", holds="3", on_error="skip", **NUMBERED).false == [("b", "acts_in", "T:2")]


def test_a_column_with_no_truth_values_cannot_say_what_holds(refused):
    assert refused("subject,relation,object,status\na,r,b,refuted\n", holds="status").code == "bad_row"


def test_ignored_columns_are_named(read):
    assert read("head,relation,tail,confidence,\na,r,b,0.9,\n").reading.ignored_columns == ["confidence"]
    assert read('[{"s": "a", "p": "r", "o": "b", "w": 1.5}]', "a.json").reading.ignored_columns == ["w"]


def test_markers_of_missing_values(read):
    content = HEADER + "oak,in,NULL\nash,in,\\N\nfir,in,\nyew,in,Vale\n"
    assert "`missing`" in read(content, on_error="skip").warnings["missing_values"]
    result = read(content, missing="NULL,\\N,")
    assert (result.facts, result.reading.skipped) == ([("yew", "in", "Vale")], 3)


@pytest.mark.parametrize("row", ["'a'\t'r'\t'it's'", '<a>\t<r>\t"it\'s"@en', '<a>\t<r>\t"it\'s"^^<xsd:string>'])
def test_wrapped_names(read, row):
    assert "unwrap=true" in read(f"?s\t?p\t?o\n{row}\n", "a.tsv").warnings["wrapped_names"]
    assert read(f"?s\t?p\t?o\n{row}\n", "a.tsv", unwrap=True).facts == [("a", "r", "it's")]


def test_gephi_in_other_languages(read, refused):
    assert "relation=NAME" in refused("Source,Target,Type\na,b,Orienté\nb,c,Non orienté\n").detail
    assert "relation=NAME" in read("Source,Target,Type\na,b,Suunnattu\n").warnings["relation_column"]


def test_both_ways(read):
    content = "Source,Target,Type,Label\na,b,Undirected,r\n"
    assert "both_ways=true" in read(content).warnings["undirected"]
    result = read(content, both_ways=True)
    assert (result.facts, result.warnings) == ([("a", "r", "b"), ("b", "r", "a")], {})


@pytest.mark.parametrize("content", [";a;b\na;0;1\nb;1;0\n", "id,a,b\na,0,0.5\nb,1,0\n", ",x,y,z\na,1,,1\nb,,1,\n"])
def test_a_matrix_is_called_one(refused, content):
    assert "matrix" in refused(content, relation="near").detail


def test_every_bad_row_is_listed_up_to_a_hundred(read, refused):
    content = HEADER + "a,r,b\na,,b\na,r\n" * 80
    lines = [line for line in range(2, 152) if line % 3 != 2]
    assert [row.line for row in refused(content).bad_rows] == lines
    reading = read(content, on_error="skip").reading
    assert ([row.line for row in reading.bad_rows], reading.skipped) == (lines, 160)
    assert "60 more" in reading.warnings[-1].detail


def test_a_guessed_encoding_gets_a_warning(read):
    assert "utf-16-le" in read((HEADER + "a,r,b\n").encode("utf-16-le")).warnings["encoding_guessed"]
    assert not read((HEADER + "a,r,b\n").encode("utf-16")).warnings
    assert read((FILLER + "DB\tZoë\tr\tb\t\n").encode("cp1252"), **NUMBERED).facts[-1] == ("Zoë", "r", "b")


def test_facts_with_a_note_and_no_header_are_no_table_of_entities(read, refused):
    content = "oak,near,elm,seen\n" + "".join(f"{tree},near,oak,told\n" for tree in ("ash", "fir", "yew", "box"))
    assert "columns=S,R,O" in refused(content).detail
    assert len(read(content, columns="1,2,3").facts) == 5


def test_a_space_from_a_web_page_gets_a_warning(read):
    assert "odd_characters" in read(HEADER + "Ann Lee,knows,Ann\xa0Lee\n").warnings
