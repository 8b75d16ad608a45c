"""Pairs of names that stand for one entity: by what their records say, or by their links alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from relatrix_models.data.graph import Doubles, Floats, Ids, Mask, distinct, unpack
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.matching.decisions import Decisions
from relatrix_models.matching.network import Duplicates, candidate_pairs
from relatrix_models.matching.records.fields import Values
from relatrix_models.matching.records.search import Matched, match_records
from relatrix_models.matching.rivals import pair_keys
from relatrix_models.matching.traits import PEERS, Traits

_MOST_ENTITIES, _TELLING_TRAITS = 20_000, 8
_CROWD, _PEERS_IN_A_CROWD = 100_000, 4  # among so many entities, each peer brings rivals of its own to be judged
_SUREST = 1 - 1e-6  # only a decision is certain
_SLOPE_SPREAD = 0.15  # how far decisions are expected to move the network's log-odds, as a share


@dataclass(frozen=True, eq=False)
class Table:
    """Records that can be compared with each other."""

    records: Ids  # ascending
    values: Sequence[Values]


@dataclass(frozen=True, eq=False)
class Links:
    network: Duplicates
    traits: Traits
    entities: Ids  # each record's number in the traits, or negative
    tried: Mask  # the records whose duplicates are sought by links


@dataclass(frozen=True, eq=False)
class Findings:
    keys: Ids  # of pairs of records, ascending
    chances: Doubles
    unaided: Doubles  # the chances before decisions overrule them
    by_records: list[tuple[Table, Matched]]
    by_links: Doubles  # each pair's chance by the network, or 0


def duplicates(
    tables: Sequence[Table], links: Links | None, second: Mask | None, decisions: Decisions, control: Control
) -> Findings:
    """A pair is as likely as that either its records or its links show it. Decisions overrule both."""
    sizes = [len(table.records) for table in tables] + [0 if links is None else int(links.tried.sum())]
    ends = np.cumsum([0, *sizes]) / max(sum(sizes), 1)
    by_records, found = [], [(decisions.keys, np.zeros(len(decisions.rows)))]
    for place, table in enumerate(tables):
        side, part = None if second is None else second[table.records], control.part(*ends[place : place + 2])
        if matched := match_records(table.values, side, decisions.among(table.records), part):
            by_records.append((table, matched))
            found.append((pair_keys(*(table.records[end] for end in unpack(matched.compared.keys))), matched.chances))
    if links is not None:
        found.append(_by_links(links, second, decisions, control.part(ends[-2], 1)))
    keys = distinct(np.concatenate([some for some, _ in found]))
    chances, these = np.zeros(len(keys)), np.zeros(len(keys))
    for some, theirs in found:
        these = np.zeros(len(keys))
        these[keys.searchsorted(some)] = theirs
        chances += these * (1 - chances)
    chances = chances.clip(max=_SUREST)
    return Findings(keys, decisions.obeyed(keys, chances), chances, by_records, these * (links is not None))


def _by_links(links: Links, second: Mask | None, decisions: Decisions, control: Control) -> tuple[Ids, Doubles]:
    def stage(name: str, start: float, end: float) -> Callable[[float], None]:
        return lambda done: control.part(start, end).report(Progress(done, name))

    traits, known = links.traits, links.entities >= 0
    described = traits.describe(np.sort(links.entities[links.tried & known]), report=stage("pairing entities", 0, 0.2))
    peers = PEERS if len(described.entities) <= _CROWD else _PEERS_IN_A_CROWD
    if len(described.entities) > _MOST_ENTITIES:
        # A close peer means little to an entity with hardly any facts.
        promise = described.cosines[:, 0] * np.minimum(traits.sizes[described.entities], _TELLING_TRAITS)
        described = described[np.argsort(-promise, kind="stable")[:_MOST_ENTITIES]]
    records = np.full(len(traits.sizes), -1)
    records[links.entities[known]] = np.flatnonzero(known)
    pairs = np.vstack([records[np.column_stack(unpack(candidate_pairs(described, peers)))], decisions.rows[:, :2]])
    pairs = pairs[(pairs >= 0).all(axis=1) & known[pairs].all(axis=1) & links.tried[pairs].any(axis=1)]
    keys = np.unique(pair_keys(*(pairs if second is None else pairs[np.not_equal(*second[pairs.T])]).T))
    left, right = (links.entities[end] for end in unpack(keys))
    chances = links.network.probabilities(traits, left, right, stage("judging pairs", 0.2, 1)).astype(np.float64)
    slope: Floats = (_SLOPE_SPREAD * logit(chances.clip(1 - _SUREST, _SUREST))[None]).astype(np.float32)
    return keys, expit(logit(chances) + decisions.correction(keys, chances, slope)[1])
