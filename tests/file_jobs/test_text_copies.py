import json

import pytest

from relatrix.schemas.common import Refusal
from tests.file_jobs.editing import days, edited_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\n", "\r"])
def test_every_other_character_stays(encoding, line_end):
    text = (
        "Übersicht\n\nid;note;price;day;kind\n"
        'a;"x;\n""y""";1.200,50 €;31.01.2024;"p;q"\n'
        'b;"é\n;";{};{};{}\n'
        ";;;;\n"
        "c; 007 ;7,00 €;01.02.2024;r"
    ).replace("\n", line_end)
    values = {"price": 2345.678, "day": days("2024-03-05"), "kind": "p;q"}
    copy = edited_file("a.csv", text.format(" NA ", "", "").encode(encoding), values)
    assert copy == text.format("2.345,68 €", "05.03.2024", '"p;q"').encode(encoding)


@pytest.mark.parametrize(
    ("cells", "value", "expected"),
    [
        (["3750", "3800"], 3777.6, "3778"),
        (["22.0", "38.0"], 29.7, "30.0"),
        (["$1,200", "($5)"], -1234.2, "($1,234)"),
        (["12,-", "7,55"], 9.25, "9,25"),
        (["Rs. 1,200.50", "Rs. 5"], 2000.25, "Rs. 2,000.25"),
        (["12.5%", "7%"], -0.26, "-0.3%"),
        (["$5.1M", "$30.4M"], 7_230_000.0, "$7.2M"),
        (["0:43:11", "1:02:00"], 2924.0, "0:48:44"),
        (["15Jan2024"], days("2024-03-05"), "05Mar2024"),
        (["1/31/2024", "2/1/2024"], days("2024-03-05T11:00"), "3/5/2024"),
        (["31 Jan 2024", "1 Feb 2024"], days("2024-11-15"), "15 Nov 2024"),
        (["2024-01-31 10:00:07"], days("2024-03-05T07:08:09"), "2024-03-05 07:08:09"),
        (["2024-06-03T09:20:00+09:00"], days("2024-06-03T00:50Z"), "2024-06-03T09:50:00+09:00"),
        (["2024-06-03T09:20:00Z"], days("2024-06-03T00:50Z"), "2024-06-03T00:50:00Z"),
    ],
)
def test_a_value_is_spelled_like_its_column(cells, value, expected):
    text = "id\tv\n" + "".join(f"r{at}\t{cell}\n" for at, cell in enumerate(cells)) + "b"
    assert edited_file("a.tsv", text.encode(), {"v": value}, row=len(cells)).decode() == f"{text}\t{expected}"


def test_a_time_follows_summer_time():
    text = "id,at\na,2024-01-10T09:00:00+01:00\nc,2024-07-01T09:00:00+02:00\nb,"
    for utc, local in (
        ("2024-02-01T08:00Z", "2024-02-01T09:00:00+01:00"),
        ("2024-08-01T08:00Z", "2024-08-01T10:00:00+02:00"),
    ):
        assert edited_file("a.csv", text.encode(), {"at": days(utc)}, row=2).decode() == text + local


def test_a_time_has_the_offset_of_its_row():
    text = (
        "id,opened,closed\n"
        "a,2024-01-10T09:00+09:00,2024-01-10T10:00+09:00\n"
        "c,2024-03-01T09:00-05:00,2024-03-01T10:00-05:00\n"
        "b,2024-03-02T09:00+09:00,"
    )
    copy = edited_file("a.csv", text.encode(), {"closed": days("2024-03-02T01:00Z")}, row=2)
    assert copy.decode() == text + "2024-03-02T10:00+09:00"


def test_a_text_that_the_encoding_lacks_is_refused():
    with pytest.raises(Refusal, match="as UTF-8"):
        edited_file("a.csv", "id,city\na,Köln\nb,\n".encode("cp1252"), {"city": "Łódź"}, encoding="cp1252")


@pytest.mark.parametrize("header", ["name,label,type,sum", "name\tlabel\ttype\tsum"])
def test_an_exported_text_stays_a_text(header):
    text = "\n".join([header, *(row.replace(",", header[4]) for row in ("a,,T,'=1", "b,,T,"))]).encode()
    assert edited_file("a.csv", text, {"sum": "=1"}) == text + b"'=1"


def test_json_lines_keep_their_lists_objects_and_types():
    first = '{"id":"a", "n":1.50, "code":7, "c":"x", "tags":["p"], "properties":{"m":2}}\r\n\r\n'
    second = {"id": "b", "n": None, "c": {"deep": 1}, "tags": ["p", "q"], "properties": {"z": "é"}}
    values = {"n": 2.5, "code": "7", "properties.m": 3.0}
    copy = edited_file("a.jsonl", (first + json.dumps(second) + "\r\n").encode(), values).decode()
    assert (copy[: len(first)], copy[-2:]) == (first, "\r\n")
    assert json.loads(copy[len(first) :]) == second | {"n": 2.5, "code": 7, "properties": {"z": "é", "m": 3}}


def test_another_format_keeps_an_na_that_is_not_filled():
    copy = edited_file("a.csv", b"id,name,n\na,Ann,1\nb,NA,\n", {"n": 2.0}, ending="tsv")
    assert copy == b"id\tname\tn\r\na\tAnn\t1\r\nb\tNA\t2\r\n"
