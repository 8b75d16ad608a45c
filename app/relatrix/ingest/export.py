"""Writing facts as CSV, TSV, JSON Lines or N-Triples."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

from relatrix.ingest import escapes
from relatrix.schemas.files import ExportFormat

FactRow = tuple[str, str, str, bool]

MEDIA_TYPES: dict[ExportFormat, str] = {
    "csv": "text/csv; charset=utf-8",
    "tsv": "text/tab-separated-values; charset=utf-8",
    "jsonl": "application/x-ndjson",
    "nt": "application/n-triples",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
}
# A piece is one write to the response. Records may be far longer than facts.
_FACTS_A_PIECE = 5_000
_RECORDS_A_PIECE = 500
_JSON = json.JSONEncoder(ensure_ascii=False)
_CACHED_NAMES = 50_000  # names repeat, so each is examined once; this bounds the cache at a few megabytes


def write_facts(format: ExportFormat, facts: Iterable[FactRow], any_false: bool) -> Iterator[bytes]:
    """The file, in large pieces. A table has a `holds` column if `any_false`, and without one no false statement."""
    if format == "nt":
        lines = _triples(facts)
    elif format == "jsonl":
        lines = (to_json_line(_as_record(fact)) for fact in facts)
    else:
        lines = _delimited_lines(facts, "," if format == "csv" else "\t", any_false)
    return _join_lines(lines, _FACTS_A_PIECE)


def write_records(records: Iterable[object]) -> Iterator[bytes]:
    """The records as JSON Lines, in large pieces."""
    return _join_lines(map(to_json_line, records), _RECORDS_A_PIECE)


def _join_lines(lines: Iterator[str], at_once: int) -> Iterator[bytes]:
    while piece := list(islice(lines, at_once)):
        yield ("\n".join(piece) + "\n").encode()


def _as_record(fact: FactRow) -> dict[str, str | bool]:
    subject, relation, object_, holds = fact
    return {"subject": subject, "relation": relation, "object": object_, "holds": bool(holds)}


def _delimited_lines(facts: Iterable[FactRow], delimiter: str, with_holds: bool) -> Iterator[str]:
    yield delimiter.join(escapes.HEADER if with_holds else escapes.HEADER[:3])
    is_plain = lru_cache(_CACHED_NAMES)(escapes.is_plain)
    for subject, relation, object_, holds in facts:
        cells = [subject, relation, object_]
        if with_holds:
            cells.append("true" if holds else "false")
        elif not holds:
            continue
        if is_plain(subject) and is_plain(relation) and is_plain(object_) and not escapes.is_heading(relation):
            yield delimiter.join(cells)
        else:
            yield escapes.quote_row(cells, delimiter)


def to_json_line(value: object) -> str:
    """JSON with no character at which any reader of lines would split it."""
    return _JSON.encode(value).replace("\x85", "\\u0085").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def _triples(facts: Iterable[FactRow]) -> Iterator[str]:
    iri = lru_cache(_CACHED_NAMES)(escapes.to_iri)
    for number, (subject, relation, object_, holds) in enumerate(facts):
        if holds:
            yield f"<{iri(subject)}> <{iri(relation)}> <{iri(object_)}> ."
            continue
        # RDF asserts every triple that it holds, so a false statement is described, in OWL's terms, and not stated.
        yield f"_:false{number} <{escapes.RDF}type> <{escapes.DENIAL}> ."
        for part, name in zip(escapes.DENIAL_PARTS, (subject, relation, object_), strict=True):
            yield f"_:false{number} <{part}> <{iri(name)}> ."
