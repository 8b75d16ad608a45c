"""Pairs of names in a graph that stand for one entity: by what their records say, or by their links alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, Mask, distinct, unpack
from relatrix_models.data.table import Column
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.regression import sigmoid
from relatrix_models.matching.decisions import Decisions
from relatrix_models.matching.network import Duplicates, candidate_pairs
from relatrix_models.matching.record_pairs import RecordPairs, pairs_between_tables, pairs_in_table
from relatrix_models.matching.records.alignment import read_shared_fields
from relatrix_models.matching.records.fields import Field, read_fields
from relatrix_models.matching.rivals import Sources, logit, pair_keys
from relatrix_models.matching.traits import PEERS, Traits

_MOST_ENTITIES = 20_000  # that are tried by their links
_TELLING_TRAITS = 8  # more do not make an entity's closest peer more promising
_CROWD = 100_000  # among so many entities, each peer brings rivals of its own to be judged
_PEERS_IN_A_CROWD = 4
_UNRELATED = 0.1  # a similarity of names
_SUREST = 1 - 1e-6  # only a decision is certain
_SLOPE_SPREAD = 0.15  # how far decisions are expected to move the network's log-odds, as a share


@dataclass(frozen=True, eq=False)
class RecordTable:
    """Some of the records, which can be compared with each other."""

    records: Ids  # ascending
    columns: Sequence[Column]  # with a row for each of them, and each with a name of its own
    link_columns: frozenset[str]  # the names of those that hold what a record's neighbours are called


@dataclass(frozen=True, eq=False)
class Links:
    """What is needed to compare records by their links alone."""

    network: Duplicates
    traits: Traits
    entities: Ids  # each record's number in the traits, or negative
    tried: Mask  # the records whose duplicates are sought by links


@dataclass(frozen=True, eq=False)
class Findings:
    keys: Ids  # of pairs of records, ascending
    probabilities: Doubles
    before_decisions: Doubles  # the probabilities before decisions overrule them
    by_records: list[RecordPairs | None]  # for each table; None where it had nothing to compare
    by_links: Doubles  # each pair's probability by its links, or 0


def find_duplicates(
    tables: Sequence[RecordTable], links: Links | None, sources: Sources | None, decisions: Decisions, control: Control
) -> Findings:
    """A pair is as likely as that either its records or its links show it. Decisions overrule both.

    With ``sources``, only pairs between the two are sought.
    """
    sizes = [len(table.records) for table in tables] + [0 if links is None else int(links.tried.sum())]
    shares = np.cumsum([0, *sizes]) / max(sum(sizes), 1)
    by_records = [
        _by_records(table, sources, decisions.among(table.records), control.part(*shares[position : position + 2]))
        for position, table in enumerate(tables)
    ]
    found = []
    for table, pairs in zip(tables, by_records, strict=True):
        if pairs is not None:
            left, right = (table.records[end] for end in unpack(pairs.keys))
            is_tried = np.zeros(len(left), dtype=bool) if links is None else links.tried[left] & links.tried[right]
            found.append((pair_keys(left, right), pairs.probabilities * ~_share_only_links(pairs, is_tried)))
    if links is not None:
        found.append(_by_links(links, sources, decisions, control.part(shares[-2], 1)))

    keys = distinct(np.concatenate([decisions.keys, *(some for some, _ in found)]))
    estimates = np.zeros((len(found), len(keys)))
    for estimate, (some, probabilities) in zip(estimates, found, strict=True):
        estimate[keys.searchsorted(some)] = probabilities
    either = np.zeros(len(keys))
    for estimate in estimates:
        either += estimate * (1 - either)
    either = either.clip(max=_SUREST)
    by_links = np.zeros(len(keys)) if links is None else estimates[-1]
    return Findings(keys, decisions.obeyed(keys, either), either, by_records, by_links)


def _by_records(
    table: RecordTable, sources: Sources | None, decisions: Decisions, control: Control
) -> RecordPairs | None:
    if sources is None:
        fields = _mark_links(read_fields([column] for column in table.columns), table)
        return pairs_in_table(fields, decisions, control) if fields else None

    left_count = int(table.records.searchsorted(sources.left_count))
    left, right = (
        [column.take(rows) for column in table.columns if not column.is_blank[rows].all()]
        for rows in np.split(np.arange(len(table.records)), [left_count])
    )
    fields = _mark_links(read_shared_fields(left, right), table)
    if not fields:
        return None
    return pairs_between_tables(fields, left_count, (sources.left_repeats, sources.right_repeats), decisions, control)


def _share_only_links(pairs: RecordPairs, is_tried: Mask) -> Mask:
    """Which of the pairs that are tried by links have unrelated names. Those are left to the network for links."""
    similarities, _ = pairs.explain(*unpack(pairs.keys[is_tried]))
    is_name = [not field.is_link for field in pairs.records.fields]
    are_unrelated = is_tried.copy()
    are_unrelated[is_tried] = ~(similarities[is_name] > _UNRELATED).any(axis=0)
    return are_unrelated


def _mark_links(fields: list[Field], table: RecordTable) -> list[Field]:
    return [replace(field, is_link=table.link_columns.issuperset(chain(*field.column_names))) for field in fields]


def _by_links(links: Links, sources: Sources | None, decisions: Decisions, control: Control) -> tuple[Ids, Doubles]:
    def stage(name: str, start: float, end: float) -> Callable[[float], None]:
        return lambda done: control.part(start, end).report(Progress(done, name))

    keys = _candidates_by_links(links, decisions, stage("pairing entities", 0, 0.2))
    if sources is not None:
        keys = keys[sources.are_across(keys)]
    left, right = (links.entities[end] for end in unpack(keys))
    probabilities = links.network.probabilities(links.traits, left, right, stage("judging pairs", 0.2, 1))
    log_odds = logit(probabilities.astype(np.float64))
    slope = _SLOPE_SPREAD * log_odds.clip(-logit(np.array(_SUREST)), None)[None].astype(np.float32)
    return keys, sigmoid(log_odds + decisions.correction(keys, sigmoid(log_odds), slope))


def _candidates_by_links(links: Links, decisions: Decisions, report: Callable[[float], None]) -> Ids:
    """Keys of the pairs of a tried record and one of its peers, and of those that were decided."""
    traits = links.traits
    is_known = links.entities >= 0
    described = traits.describe(np.sort(links.entities[links.tried & is_known]), report=report)
    peer_count = PEERS if len(described.entities) <= _CROWD else _PEERS_IN_A_CROWD
    if len(described.entities) > _MOST_ENTITIES:
        # A close peer means little to an entity with hardly any facts.
        promise = described.cosines[:, 0] * np.minimum(traits.sizes[described.entities], _TELLING_TRAITS)
        described = described[np.argsort(-promise, kind="stable")[:_MOST_ENTITIES]]

    record_of_entities = np.full(len(traits.sizes), -1)
    record_of_entities[links.entities[is_known]] = np.flatnonzero(is_known)
    peers = record_of_entities[np.column_stack(unpack(candidate_pairs(described, peer_count)))]
    pairs = np.vstack([peers, decisions.rows[:, :2]])
    is_usable = (pairs >= 0).all(axis=1) & is_known[pairs].all(axis=1) & links.tried[pairs].any(axis=1)
    return distinct(pair_keys(pairs[is_usable, 0], pairs[is_usable, 1]))
