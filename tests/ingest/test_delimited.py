"""CSV and TSV as people save them."""

import gzip

import pytest

FACTS = [("José", "knows", "Zoë"), ("007", "knows", "7"), ("NA", "likes", "null")]
BODY = "José,knows,Zoë\n007,knows,7\nNA,likes,null\n"
HEADER = "subject,relation,object\n"
CLEAN = HEADER + BODY
# Past the rows that are sampled and into several blocks, so that the fast path runs.
MANY = 9_000
FILLER = "".join(f"entity{n},r{n % 5},entity{n + 1}\n" for n in range(MANY))

SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-16 big-endian": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "windows-1252 ending in an accent": "José,knows,Zoë".encode("cp1252"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "gzip": gzip.compress(CLEAN.encode()),
    "sep line": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "comments": '# Exported: 1, 2, "3\n#by,me,today\n' + CLEAN,
    "comment that describes the header": "# subject, relation, object\n" + CLEAN,
    "long preamble": "# key: one, two\n" * 300 + "object;subject;relation\nZoë;José;knows\n7;007;knows\nnull;NA;likes",
    "commented header": "#" + CLEAN,
    "titles": "Who knows whom,,\n,,\nMay 2024\n\n" + CLEAN,
    "title with commas": "Exported by Ann, 3 May, 2024\n" + CLEAN,
    "title with commas above semicolons": "People, places, things\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\n", "\n\n , ,\n"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "all quoted tabs": "".join('"' + line.replace(",", '"\t"') + '"\n' for line in CLEAN.splitlines()),
    "spaces around quotes": "".join('"' + line.replace(",", '" , "') + '"  \n' for line in CLEAN.splitlines()),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in BODY.splitlines()),
    "no header": BODY,
    "no header, tabs": BODY.replace(",", "\t"),
    "no header, comment": "# people, as of May, 2024\n" + BODY,
    "no header, short comment": "#TODO: sort, check\n" + BODY,
    "no header, title": "Who knows whom\n" + BODY,
    "other order": ",Object,note,SUBJECT,Predicate\n0,Zoë,,José,knows\n1,7,x,007,knows\n2,null,y,NA,likes\n",
    "two files joined": HEADER + BODY[:15] + "\ufeff" + HEADER + BODY[15:],
    "pasted as code": f"```csv\n{CLEAN}```\n",
    "markdown": "|subject|relation|object|\n|---|---|---|\n"
    + "".join("| " + line.replace(",", " | ") + " |\n" for line in BODY.splitlines()),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("filename", ["facts.csv", "FACTS.TSV", None])
def test_a_file_gives_the_same_facts_however_it_was_saved(read, way, filename):
    result = read(SAVED[way], filename)
    assert result.facts == (FACTS[:1] if "ending in" in way else FACTS)
    assert result.reading.skipped == 0


def test_the_reading_says_how_the_file_was_read(read):
    reading = read(gzip.compress("Tail;Head;Relation;Note\nZoë;José;knows;\n".encode("cp1252")), "a.csv.gz").reading
    assert (reading.format, reading.gzip, reading.encoding, reading.delimiter) == ("csv", True, "windows-1252", ";")
    assert reading.columns == {"subject": "Head", "relation": "Relation", "object": "Tail"}
    assert reading.available_columns == ["Tail", "Head", "Relation", "Note"]
    assert reading.preview[0].model_dump() == {"subject": "José", "relation": "knows", "object": "Zoë", "holds": True}


def test_quoted_cells_hold_separators_quotes_and_line_breaks(read):
    result = read(HEADER + '"Smith, Ann",said,"a ""b""\r\nc"\n5" disk,is,old\n')
    assert result.facts == [("Smith, Ann", "said", 'a "b"\r\nc'), ('5" disk', "is", "old")]
    assert "odd_characters" in result.warnings


def test_a_quoted_cell_may_span_blocks(read):
    note = "line\n" * 40_000
    assert read(f'subject,relation,object,note\na,r,b,"{note}"\nc,r,d,\n').facts == [("a", "r", "b"), ("c", "r", "d")]


@pytest.mark.parametrize(
    "rows",
    [
        [('"Weird_Al"_Yankovic', "wrote", '"Eat_It"'), ("a", "wrote", "b")],
        [("a", "r", '"open'), ("b", "r", "c"), ("d", "r", 'close"')],
        [("a", "r", '12"'), ("b", "r", '"never closed')],
        [("#metoo", "r", "C#"), ("b", "r", "#1")],
        [("Paris,_Texas", "in", "a,b"), ("x,y", "in", "z,w")],
    ],
)
def test_benchmark_tsv_keeps_names_as_written(read, rows):
    assert read("".join("\t".join(row) + "\n" for row in rows), "train.txt").facts == rows


def test_tsv_from_a_spreadsheet_is_unquoted_unless_told_otherwise(read):
    content = 'a\tr\t"5"" disk"\n'
    assert read(content, "a.tsv").facts == [("a", "r", '5" disk')]
    assert read(content, "a.tsv", quotes="keep").facts == [("a", "r", '"5"" disk"')]


def test_prose_commas_are_no_separator_but_a_true_tie_is_refused(read, refused):
    assert read("Smith, Ann;knows;Lee, Bo\n").facts == [("Smith, Ann", "knows", "Lee, Bo")]
    assert "delimiter=semicolon" in refused("1,5;times;2,5\n").detail
    assert read("1,5;times;2,5\n", delimiter="semicolon").facts == [("1,5", "times", "2,5")]


def test_spaces_separate_in_a_text_file(read):
    assert read(BODY.replace(",", "  "), "train.txt").facts == FACTS


@pytest.mark.parametrize("before", [BODY, FILLER], ids=["early", "late"])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,r", "only 2"),
        ("a,r,Smith, Ann", "4 cells"),
        ("a,,b", "relation is empty"),
        ("a,r," + "x" * 2001, "2,000"),
        ("a\0,r,b", "NUL"),
        ('a,r,"b', "quote"),
        ('"a"b,r,c', "quote"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_row_is_refused_with_its_line_or_skipped(read, refused, before, row, cause):
    content = HEADER + '"two\nlines",r,b\n\n' + before + row + "\ny,r,z\n"
    line = 5 + before.count("\n")
    problem = refused(content)
    assert (problem.status, problem.code, problem.line) == (422, "bad_row", line)
    assert f"Line {line}" in problem.detail
    assert cause in problem.detail
    result = read(content, on_error="skip")
    assert (result.reading.skipped, len(result.facts), result.facts[-1]) == (1, line - 3, ("y", "r", "z"))
    assert f"Line {line}" in result.warnings["bad_row"]


def test_late_headers_and_comments_are_no_facts(read):
    result = read(HEADER + FILLER + "Subject,Relation,Object\n" + FILLER + "# one, two, three\ns,predicate,o\n")
    assert len(result.facts) == 2 * MANY
    assert {"repeated_header", "comments"} == set(result.warnings)


def test_a_header_that_only_a_later_part_has_is_no_fact(read):
    content = FILLER + "head,relation,tail\n" + FILLER
    assert len(read(content).facts) == 2 * MANY == len(read(content, header=False).facts) - 1


def test_rows_that_start_with_a_hash_follow_the_option(read):
    content = "#a,r,b\n# c,r,d\ne,r,f\n"
    assert [fact[0] for fact in read(content).facts] == ["#a", "e"]
    assert "comments=false" in read("# of rooms,is,3\ne,r,f\n").warnings["comments"]
    assert [fact[0] for fact in read(content, comments=True).facts] == ["e"]
    assert [fact[0] for fact in read(content, comments=False).facts] == ["#a", "# c", "e"]


@pytest.mark.parametrize(("encoding", "name"), [("cp1251", "Москва"), ("gbk", "北京大学"), ("shift_jis", "東京タワー")])
def test_other_encodings_are_not_guessed(read, refused, encoding, name):
    content = f"{name},r,b\n".encode(encoding)
    assert "encoding=" in refused(content).detail
    assert read(content, encoding=encoding).facts == [(name, "r", "b")]


def test_mixed_encodings_are_refused_at_the_line(refused):
    assert refused((CLEAN + FILLER).encode() + "René,r,b\n".encode("cp1252")).line == MANY + 5


@pytest.mark.parametrize(
    ("name", "code"),
    [("JOSÉ", "letter_case"), ("#N/A", "spreadsheet_errors"), ("7.0", "rounded_numbers"), ("ZoÃ«", "odd_characters")],
)
def test_suspect_names_are_kept_with_a_warning(read, name, code):
    result = read(f"{CLEAN}a,r,{name}\n")
    assert result.facts[-1] == ("a", "r", name)
    assert list(result.warnings) == [code]
    assert name in result.warnings[code]


def test_sif_has_several_targets_and_lone_nodes(read, refused):
    facts = [("a", "pp", "b"), ("a", "pp", "c"), ("d", "pd", "a")]
    result = read("a pp b  c\nlone\n\nd pd a \n", "net.sif")
    assert (result.facts, result.reading.skipped) == (facts, 1)
    assert read("gene a\tbinds to\tb\tc d\t\nlone one\n", "net.sif").facts == [
        ("gene a", "binds to", "b"),
        ("gene a", "binds to", "c d"),
    ]
    assert read("source\tmetaedge\ttarget\na\tpp\tb\n", "edges.sif").facts == facts[:1]
    assert "`format`" in refused(CLEAN, "net.sif").detail
    assert refused("a pp b\nc pp\n", "net.sif").line == 2
