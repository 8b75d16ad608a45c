"""Subjects and objects that are numbered apart: user 1 is not movie 1, but as names they would be one entity."""

import re
from itertools import compress

import numpy as np

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector
from relatrix.ingest.edges.layout import Layout
from relatrix.ingest.problems import ambiguous, listed, shown
from relatrix.ingest.sources.batches import cell_at
from relatrix.ingest.tables import headings

_ID_SPACE = re.compile(r"(?i):\s*(?:start|end)[ _]?id\s*(?:[(（](.+?)[)）])?")  # Neo4j's :START_ID(Shop)
_ID_WORDS = {"id", "no", "nr", "num", "number", "code", "key", "index", "idx"}
# Headings that name a part in a relation between things of one sort, and not a sort of thing.
_ROLE = re.compile(
    r"follow(er|ee|ed|ing|s)|cit(ing|ed|es)|winner|loser|sender|receiver|recipient|caller|callee|child|"
    r"neighbou?r|origin|destination|home|away|predecessor|successor|trust(or|er|ee)|rat(er|ee)"
)


def check_numbering(layout: Layout, collector: Collector) -> None:
    """After the facts are read: refuses a file whose header says that a shared number means two things.

    Where the header leaves that open, or there is none, it warns. `prefixes` settles it either way.
    """
    if collector.options.prefixes:
        return
    ends = [cell_at(layout.header, column) for column in (layout.columns.subject, layout.columns.object)]
    spaces = [match[1] or "" for match in map(_ID_SPACE.search, ends) if match]
    if len(set(spaces)) == 2:
        _check_id_spaces(spaces, collector)
        return
    is_headless_triples = not any(ends) and layout.columns.relation is not None
    if headers.end_columns(ends) or is_headless_triples:  # `source` and `target` are nodes of one graph
        return
    number = next((name for name in _names_on_both_sides(collector) if name.isdigit()), None)
    if number is None:
        return
    sorts = [re.sub(r"(?i)[\W_]*id$", "", end) for end in ends] if any(ends) else ["A", "B"]
    if _name_different_things(*ends):
        same = "If they do number the same things, pass `prefixes=,`."
        raise ambiguous(f"the columns {listed(ends)} both have {shown(number)}. Pass {_prefixes_option(sorts)} {same}")
    detail = f"{shown(number)} is both a subject and an object. If the columns number different things"
    collector.warn("shared_numbers", f"{detail}, pass {_prefixes_option(sorts)}")


def _check_id_spaces(spaces: list[str], collector: Collector) -> None:
    remedy = _prefixes_option(spaces)
    if shared := _names_on_both_sides(collector):
        raise ambiguous(f"the header names two id spaces, and both have {shown(shared[0])}. Pass {remedy}")
    collector.warn("id_spaces", f"To keep the header's id spaces apart from those of other files, pass {remedy}")


def _names_on_both_sides(collector: Collector) -> list[str]:
    is_subject = np.zeros(len(collector.names), bool)
    is_object = np.zeros(len(collector.names), bool)
    for rows in collector.chunks():
        if collector.options.both_ways:  # every second row is the one before it, reversed
            rows = rows[::2]
        is_subject[rows[:, 0]] = True
        is_object[rows[:, 2]] = True
    return list(compress(collector.names, is_subject & is_object))


def _name_different_things(one: str, other: str) -> bool:
    """True of `userId` and `movieId`. False of `user1` and `user2`, and of `user_id` and `friend_id`."""
    first = _words_for_things(one)
    second = _words_for_things(other)
    names_a_role = headings.names_a_peer(f"{one} {other}") or any(map(_ROLE.fullmatch, first | second))
    return first != second and first.isdisjoint(second) and not names_a_role


def _words_for_things(heading: str) -> set[str]:
    words = {word.strip("0123456789") for word in headings.words(heading)} - _ID_WORDS
    return {word.removesuffix("id") for word in words if len(word) > 1}


def _prefixes_option(sorts: list[str]) -> str:
    return "`prefixes=" + ",".join(f"{sort}:" if sort else "" for sort in sorts) + "`."
