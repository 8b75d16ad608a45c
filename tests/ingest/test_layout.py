"""Headers, columns and truth values."""

import pytest

from relatrix.ingest import collector

FACT = [("a", "knows", "b")]


@pytest.mark.parametrize(
    "content",
    [
        "HEAD,Relation,tail\na,knows,b",
        "h,t,r\na,b,knows",
        "Source,Target,Type,Id,Label,timeset,Weight\na,b,Undirected,0,knows,,1",
        "Source,Target,Type\na,b,knows",
        "Source,Target,Label,start,end\na,b,knows,2001,2002",
        ":START_ID,role,:END_ID,:TYPE\na,Neo,b,knows",
        "personId:START_ID(Person),type,:END_ID(Person),:TYPE\na,x,b,knows",
        '"_id","_labels","name","_start","_end","_type"\n"a",":P","Ann",,,\n,,,"a","b","knows"',
        "~id,~from,~to,~label,weight:Double\ne1,a,b,knows,0.5",
        "id,original_subject,predicate,relation,subject,object,subject_label,object_label\n1,x,knows,RO:1,a,b,A,B",
        ":Start Id（Stock）,:End Id,:Type\na,b,knows",
        "Subject (person),Relation,Object (person)\na,knows,b",
        "subject,edge_label,object,relation\na,knows,b,RO:1",
        "id\tnode1\tlabel\tnode2\tnode1;label\ne1\ta\tknows\tb\tAnn",
        "id\tnode1\trelation\tnode2\tnode1;label\trelation;label\tsource\ne1\ta\tknows\tb\tAnn\tk\tCN",
        "source\tmetaedge\ttarget\na\tknows\tb",
        "Source Node,Edge Type,Target Node\na,knows,b",
        "from,to,label\na,b,knows",
        "head_id,relation_id,tail_id\na,knows,b",
        "?s\t?p\t?o\na\tknows\tb",
    ],
)
def test_known_headers(read, content):
    assert read(content).facts == FACT


@pytest.mark.parametrize(
    "content",
    [
        "Source,Target,Type,Id,Label,Weight\na,b,Undirected,0,,1",
        "Source;Target;Type\na;b;Directed",
        "Source,Target,Weight\na,b,2",
        "source,target\na,b",
        "a,b",
    ],
)
def test_a_table_without_relations_needs_the_option(read, refused, content):
    assert "relation=NAME" in refused(content).detail
    assert read(content, relation="knows").facts == FACT


def test_the_relation_option_fills_empty_labels_and_says_so(read):
    content = "Source,Target,Label\na,b,likes\na,b,\n"
    result = read(content, relation="knows")
    assert result.facts == [("a", "likes", "b"), *FACT]
    assert "columns=S,O" in result.warnings["relation_column"]
    assert read(content, relation="knows", columns="Source,Target").facts == FACT * 2


def test_a_late_direction_is_no_relation(refused):
    assert refused("Source,Target,Type\n" + "a,b,knows\n" * 20_000 + "a,b,Undirected\n").line == 20_002


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("relation,display_relation,x_id,x_name,y_id,y_name\nknows,k,1,a,2,b", "x_name,relation,y_name"),
        ("subject,relation,object,head,tail\nx,knows,y,a,b", "head,relation,tail"),
        ("source,target,label,type\na,b,old friend,knows", "source,type,target"),
        ("subject,relation,object,object\na,knows,x,b", "subject,relation,4"),
    ],
)
def test_several_candidates_are_refused_with_the_choices(read, refused, content, columns):
    problem = refused(content)
    assert problem.code == "ambiguous_file"
    assert f"columns={columns}" in problem.detail
    assert read(content, columns=columns).facts == FACT


@pytest.mark.parametrize(
    "header",
    [
        "Drug,Interaction,Gene",
        "person,relationship,friend",
        "col1,col2,col3",
        "Subjekt,Prädikat,Objekt",
        "实体1,关系,实体2",
        "Who,Does,Whom",
        "Employee,Role,Department",
        "0,1,2",
        "~who,~does,~whom",
    ],
)
def test_an_unknown_header_never_becomes_a_fact(read, refused, header):
    content = f"{header}\na,knows,b\nc,knows,d\n"
    problem = refused(content)
    assert (problem.code, problem.line) == ("ambiguous_file", 1)
    assert "header=true" in problem.detail
    assert read(content, header=True).facts == [*FACT, ("c", "knows", "d")]
    assert read(content, header=False).facts[0] == tuple(header.split(","))


@pytest.mark.parametrize(
    "content",
    [
        "a,r,b",
        "x,r,y\ny,r,z",
        "hot,warmer than,cold\nstart,opposite of,end",
        "007,7,NA",
        "Alice,type,Person\nBob,knows,Carol",
        "Alice,knows,Bob\nCarol,age,30\nDan,age,41",
        "Colin,has_father,James\nAnn,has_mother,Eve\nBo,has_mother,Eve",
        "node1,knows,node2\nnode2,knows,node3",
        "entity1,rel1,entity2\nentity3,rel2,entity1",
        "3,plus,+3\n4,plus,+4\n3,+4,7\n4,+3,7",
        "Gene::1,bioarx::HumGenHumGen:Gene:Gene,Gene::2",
    ],
)
def test_three_plain_columns_just_work(read, content):
    assert read(content).facts == [tuple(line.split(",")) for line in content.splitlines()]


def test_a_first_row_that_shares_nothing_with_a_long_table_is_doubted(read, refused):
    rows = [f"{one},eats,{other}\n" for one in ("cat", "dog", "fox", "owl") for other in "abcde"]
    assert "header=true" in refused("animal,diet,food\n" + "".join(rows)).detail
    assert "header=true" in read("animal,diet,food\n" + "".join(rows[:5])).warnings["no_header"]


def test_a_header_below_a_skipped_row_is_still_doubted(refused):
    assert refused("Report, May\nDrug,Link,Gene\na,r,b\nc,r,d\n", on_error="skip").line == 2


def test_the_order_of_numbered_columns_is_never_taken_for_granted(read, refused):
    assert "columns=1,3,2" in read("0,1,2\n1,2,0\n2,0,0\n").warnings["column_order"]
    assert "relation=NAME" in refused("0 1 0.5\n1 2 1\n2 0 1\n", "edges.txt").detail


@pytest.mark.parametrize("content", ["just some words", "No table here.\nOnly prose, really, and no more."])
def test_prose_gives_no_facts(refused, content):
    assert refused(content, "notes.txt").line == 1


def test_a_relation_in_the_first_column_is_noticed(refused):
    assert "columns=2,1,3" in refused("".join(f"IsA,thing{n},thing{n + 1}\n" for n in range(9))).detail


def test_a_relation_or_a_weight_in_the_last_column_is_noticed(read, refused):
    assert "columns=1,3,2" in refused("a\tb\tknows\nb\tc\tknows\nc\ta\tlikes\n").detail
    assert read("a\tb\tknows\nb\tc\tknows\n", columns="1,3,2").facts == [*FACT, ("b", "knows", "c")]
    weighted = "a,b,0.5\nb,c,0.25\nc,a,2\n"
    assert "relation=NAME" in refused(weighted).detail
    assert read(weighted, relation="knows").facts[:1] == FACT


def test_more_columns_without_a_header_need_numbers(read, refused):
    content = "a,knows,b,1\na,knows,c,-1\n"
    assert "columns=S,R,O" in refused(content).detail
    result = read(content, holds="4")
    assert (result.facts, result.false) == (FACT, [("a", "knows", "c")])


def test_numbered_columns_still_leave_a_known_header_out(read):
    assert read("head,tail,relation\na,b,knows", columns="1,3,2").facts == FACT


def test_facts_above_a_header_are_not_dropped(read, refused):
    content = "a,knows,b\nsubject,relation,object\nb,knows,c\n"
    assert "skip_lines=1" in refused(content).detail
    assert read(content, skip_lines=1).facts == [("b", "knows", "c")]


@pytest.mark.parametrize(
    "options",
    [
        {"columns": "0,1,2"},
        {"columns": "1,2,9"},
        {"columns": "1,1,2"},
        {"columns": "1,2"},
        {"columns": "subject,verb,object"},
        {"holds": "nothing"},
        {"format": "docx"},
        {"encoding": "zlib"},
        {"delimiter": "::"},
    ],
)
def test_a_wrong_option_is_named(refused, options):
    problem = refused("subject,relation,object\na,knows,b", **options)
    assert problem.code == "invalid_option"
    assert next(iter(options)) in problem.detail


@pytest.mark.parametrize("repeats", [1, 6_000])
@pytest.mark.parametrize(
    ("column", "true", "false"),
    [("holds", "TRUE", "False"), ("Truth", "yes", "no"), ("negated", "", "True"), ("negated:boolean", "false", "1")],
)
def test_a_truth_column_marks_rows_false(read, repeats, column, true, false):
    result = read(f"subject,relation,object,{column}\n" + f"a,knows,b,{true}\na,knows,c,{false}\n" * repeats)
    assert (result.facts, result.false) == (FACT * repeats, [("a", "knows", "c")] * repeats)


def test_a_label_of_ones_and_zeros_is_truth_with_a_warning(read):
    content = "head,relation,tail,label\na,knows,b,1\na,knows,c,0\n"
    result = read(content)
    assert (result.facts, list(result.warnings)) == (FACT, ["truth_column"])
    assert len(read(content, holds="none").facts) == 2


def test_a_column_of_truth_values_under_another_name_is_asked_about(read, refused):
    content = "subject,relation,object,confirmed\na,knows,b,yes\na,knows,c,no\n"
    assert "holds=confirmed" in refused(content).detail
    assert len(read(content, holds="none").facts) == 2
    assert read(content, holds="confirmed").facts == FACT


def test_an_unknown_truth_value_is_a_bad_row(refused):
    assert refused("subject,relation,object,holds\na,r,b,true\na,r,c,maybe").line == 3


@pytest.mark.parametrize("chunk_rows", [2, 1000])
def test_no_statement_comes_out_both_true_and_false(read, refused, monkeypatch, chunk_rows):
    monkeypatch.setattr(collector, "CHUNK_ROWS", chunk_rows)
    content = "subject,relation,object,holds\nx,r,y,1\na,knows,b,1\nb,knows,a,0\na,r,b,0\nx,r,y,0\nx,r,y,0\nx,r,y,1"
    assert "('x', 'r', 'y')" in refused(content).detail
    result = read(content, on_error="skip")
    assert (result.facts, result.false) == (FACT, [("b", "knows", "a"), ("a", "r", "b")])
    assert (result.reading.skipped, list(result.warnings)) == (4, ["contradiction"])
