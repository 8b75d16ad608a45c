"""The search for duplicates among distinct records, top to bottom: block, compare, weigh, judge and cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.graph import Doubles, Floats, Ids, distinct, unpack
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.matching.clusters import cluster
from relatrix_models.matching.decisions import UNDECIDED, Decisions
from relatrix_models.matching.records import candidates, families, signals, weighing
from relatrix_models.matching.records.comparison import EQUAL, Comparisons, Records, compare
from relatrix_models.matching.records.copies import least_log_odds_of_retyped, probabilities_as_copies
from relatrix_models.matching.records.echoes import Echoes, find_echoes, highest_log_odds
from relatrix_models.matching.records.fields import Field
from relatrix_models.matching.records.judge import judge_pairs
from relatrix_models.matching.records.seeds import seed_things
from relatrix_models.matching.records.weighing import FieldWeights, PairCounts, Partition
from relatrix_models.matching.rivals import SUREST_LOG_ODDS, Sources, logit, pair_probabilities

_ROUNDS = 4  # of EM
_LATER_ROUNDS = 2
_PASSES = 3
_FEW_JOINED = 0.85  # a pass that leaves this share of the things is the last
_KEPT_CANDIDATE = 0.02  # the probability from which a pair is compared again in the next pass
_LEFT_TO_EVENTS = 0.05  # of their probability; too little to be listed for checking
_PARTNERS_WITHIN = 2  # further pairs for each record, within its thing
_WEIGHT_OF_PROSE = 0.6  # in the search for candidates, before anything is estimated
_LEAST_FIELD_WEIGHT = 0.2  # and afterwards
# How far decisions are expected to move a field's match weight, as a share, and the worth of a DR unit.
_FIELD_SPREAD = 0.1
_UNIT_SPREAD = 1.0


@dataclass(frozen=True, eq=False)
class Candidates:
    """The pairs of one pass."""

    compared: Comparisons
    cosines: Floats  # of the whole records
    as_copies: Doubles  # the probability that equality in every field gives. One table's equal rows are one record.
    at_random: Comparisons  # other pairs, which show how unrelated things compare
    stands_for: float  # how many pairs each of those represents


@dataclass(frozen=True, eq=False)
class Estimate:
    """Where EM stands."""

    keys: Ids  # ascending
    probabilities: Doubles
    partition: Partition
    weights: Sequence[FieldWeights] = ()  # none before the first round
    log_odds: Doubles | None = None  # of each pair on its own
    rounds: int = 0  # of EM so far, in all passes
    event_fields: Sequence[int] = ()  # the positions of those that show seeming duplicates to be distinct events


def search(
    fields: Sequence[Field], sources: Sources | None, decisions: Decisions, control: Control
) -> tuple[Records, Estimate]:
    """The probabilities of the candidate pairs in one table, or between two ``sources``.

    Large clusters hide each other in the index, and make their own words look common. So where a pass joins many
    records, the next one looks for neighbours, and counts words, thing by thing.
    """
    rng = np.random.default_rng(0)
    count = len(fields[0].codes)
    seeds = seed_things(fields) if sources is None else np.arange(count)
    partition = Partition(seeds, np.ones(count, dtype=bool) if sources is None else sources.is_counted)
    seeded = distinct(candidates.pairs_within(seeds, _PARTNERS_WITHIN, rng))
    estimate = Estimate(seeded, np.ones(len(seeded)), partition)
    records = Records(fields, _one_for_each_thing(partition))
    echoes = find_echoes(fields)
    for done in range(_PASSES):
        stage = control.part(1 - 0.3**done, 1 - 0.3 ** (done + 1))
        things_before = len(records.counted)
        found = _find_candidates(records, estimate, sources, decisions, rng, stage.part(0, 0.7))
        estimate = _carry_over(estimate, found.compared.keys)
        if not len(estimate.keys):
            break
        rounds = _LATER_ROUNDS if done else _ROUNDS
        for finished in range(rounds):
            stage.report(Progress(0.7 + 0.3 * finished / rounds, "weighing"))
            estimate = _improve(fields, echoes, found, estimate, seeds, sources)
        if len(decisions.rows):
            estimate = _learn_from_decisions(fields, found.compared, estimate, sources, decisions)
        if sources is not None:
            break
        things = estimate.partition.things
        own = families.own_columns_of_events(fields, found.compared, estimate.probabilities, things)
        if own and not len(seeded):  # a name in many spellings was typed each time, and not copied to each event
            return records, _keep_events_apart(estimate, found.compared, own)
        if estimate.partition.thing_count >= _FEW_JOINED * things_before:
            break
        records.count_rarity(_one_for_each_thing(estimate.partition))
    return records, estimate


def _keep_events_apart(estimate: Estimate, compared: Comparisons, event_fields: list[int]) -> Estimate:
    are_two_events = (compared.similarity[event_fields] < EQUAL).any(axis=0)
    probabilities = estimate.probabilities * np.where(are_two_events, _LEFT_TO_EVENTS, 1)
    return replace(estimate, probabilities=probabilities, event_fields=event_fields)


def _one_for_each_thing(partition: Partition) -> Ids:
    counted = np.flatnonzero(partition.is_counted)
    return counted[np.unique(partition.things[counted], return_index=True)[1]]


def _find_candidates(
    records: Records,
    estimate: Estimate,
    sources: Sources | None,
    decisions: Decisions,
    rng: np.random.Generator,
    control: Control,
) -> Candidates:
    control.report(Progress(0, "indexing"))
    vectors = candidates.record_vectors(records, _field_weights(records.fields, estimate))
    control.report(Progress(0.2, "indexing"))
    if sources is None:
        things = estimate.partition.things
        found = [
            candidates.pairs_between_things(vectors, things, rng),
            candidates.pairs_within(things, _PARTNERS_WITHIN, rng),
            candidates.sorted_neighbours(records.fields),
            estimate.keys[estimate.probabilities >= _KEPT_CANDIDATE],
        ]
        pair_count = records.count * (records.count - 1) // 2
    else:
        found = [candidates.pairs_between_sources(vectors, sources)]
        pair_count = sources.left_count * sources.right_count
    keys = distinct(np.concatenate([*found, decisions.keys]))
    if sources is not None:
        keys = keys[sources.are_across(keys)]
    cosines = candidates.cosines(vectors, keys)
    del vectors  # the largest thing in memory

    others = np.setdiff1d(candidates.random_pairs(records.count, sources, rng), keys)
    compared = compare(records, keys, lambda done: control.report(Progress(0.5 + done / 2, "comparing")))
    as_copies = np.zeros(len(keys)) if sources is None else probabilities_as_copies(records.fields, keys)
    stands_for = (pair_count - len(keys)) / max(len(others), 1)
    return Candidates(compared, cosines, as_copies, compare(records, others), stands_for)


def _field_weights(fields: Sequence[Field], estimate: Estimate) -> Doubles:
    """How much each field counts in the search for a record's neighbours."""
    if not estimate.weights:
        return np.array([_WEIGHT_OF_PROSE if field.is_prose else 1.0 for field in fields])
    importance = np.array([field.importance for field in estimate.weights])
    return np.asarray(np.sqrt(importance / importance.max()).clip(min=_LEAST_FIELD_WEIGHT))


def _carry_over(estimate: Estimate, keys: Ids) -> Estimate:
    """The same estimate for other pairs. A new pair starts as a duplicate if its records are in one thing."""
    left, right = unpack(keys)
    probabilities = (estimate.partition.things[left] == estimate.partition.things[right]).astype(np.float64)
    _, new, old = np.intersect1d(keys, estimate.keys, assume_unique=True, return_indices=True)
    probabilities[new] = estimate.probabilities[old]
    return replace(estimate, keys=keys, probabilities=probabilities, log_odds=None)


def _improve(
    fields: Sequence[Field], echoes: Echoes, found: Candidates, estimate: Estimate, seeds: Ids, sources: Sources | None
) -> Estimate:
    """One round of EM: the weights from the probabilities, then the probabilities from the weights."""
    keys = estimate.keys
    counts = _count_pairs(found, estimate)
    weights = []
    for position, field in enumerate(fields):
        similarity = np.append(found.compared.similarity[position], found.at_random.similarity[position])
        information = np.append(found.compared.information[position], found.at_random.information[position])
        levels = weighing.to_levels(similarity)
        weights.append(weighing.estimate_weights(field, levels, information, counts, estimate.partition))

    duplicates = counts.duplicates[: len(keys)]
    parts = weighing.weigh(fields, weights, found.compared, estimate.partition)
    log_odds = judge_pairs(keys, _signals(fields, found, estimate, weights, parts, duplicates, seeds, sources), sources)
    by_weights = parts.sum(axis=0) - np.log(estimate.partition.thing_count + 1)
    log_odds = np.maximum(log_odds, least_log_odds_of_retyped(fields, found.compared, by_weights))
    log_odds = np.minimum(log_odds, highest_log_odds(echoes, found.compared, parts, by_weights))
    seeming = weighing.per_thing(keys, pair_probabilities(keys, log_odds, sources))
    limits = families.probability_limits(fields, weights, found.compared, seeming, is_one_table=sources is None)
    log_odds = np.minimum(log_odds, logit(np.maximum(limits, found.as_copies)))
    probabilities = pair_probabilities(keys, log_odds, sources)
    partition = estimate.partition
    if sources is None:
        alone = np.arange(len(seeds))
        partition = replace(partition, things=cluster(alone, np.empty(0, np.int64), keys, probabilities, 0.5))
    return Estimate(keys, probabilities, partition, weights, log_odds, estimate.rounds + 1)


def _count_pairs(found: Candidates, estimate: Estimate) -> PairCounts:
    """The candidates, and then the random pairs. Two things count as one pair, however many records they have."""
    things = estimate.partition.things
    left, right = unpack(np.append(estimate.keys, found.at_random.keys))
    sizes = np.bincount(things)[things]
    of_two_things = (things[left] != things[right]) / (sizes[left] * sizes[right])
    none = np.zeros(len(found.at_random.keys))
    return PairCounts(
        duplicates=np.append(weighing.per_thing(estimate.keys, estimate.probabilities), none),
        neighbours=np.append(1 - estimate.probabilities, none) * of_two_things,
        distinct=np.append(1 - estimate.probabilities, none + found.stands_for) * of_two_things,
    )


def _signals(
    fields: Sequence[Field],
    found: Candidates,
    estimate: Estimate,
    weights: Sequence[FieldWeights],
    parts: Floats,
    duplicates: Doubles,
    seeds: Ids,
    sources: Sources | None,
) -> Iterator[signals.Signal]:
    compared = found.compared
    keys = compared.keys
    thing_count = estimate.partition.thing_count
    similarity = signals.mean_similarity(compared, weights)
    yield from signals.weight_signals(compared, weights, parts, thing_count)
    yield from signals.agreement_signals(fields, compared, weights, thing_count)
    yield from signals.unit_signals(fields, compared, weights)
    yield from signals.rival_signals("similarity", keys, similarity, estimate.probabilities, sources)
    yield from signals.rival_signals("cosine", keys, found.cosines, estimate.probabilities, sources)
    yield from signals.table_signals(keys, similarity, duplicates, sources)
    yield "cosine", found.cosines
    yield "first round", float(not estimate.weights)
    if sources is None:
        left, right = unpack(keys)
        yield from signals.partner_signals(keys, estimate.probabilities, len(seeds))
        yield from signals.typing_signals(fields, compared, estimate.probabilities, duplicates)
        yield "late round", float(estimate.rounds >= _ROUNDS - 1)
        yield "same seed", (seeds[left] == seeds[right]).astype(np.float32)
        yield "records for each thing", float(np.log(len(seeds) / thing_count))
    else:
        yield "tables that repeat", float(sources.left_repeats + sources.right_repeats)


def _learn_from_decisions(
    fields: Sequence[Field], compared: Comparisons, estimate: Estimate, sources: Sources | None, decisions: Decisions
) -> Estimate:
    """Move the log-odds of all pairs, by the worth of each field and DR unit that best fits people's decisions."""
    assert estimate.log_odds is not None
    keys = estimate.keys
    parts = weighing.weigh(fields, estimate.weights, compared, estimate.partition)
    units = [values for _, values in signals.unit_signals(fields, compared, estimate.weights)]
    features = np.vstack([_FIELD_SPREAD * parts, _UNIT_SPREAD * np.array(units)], dtype=np.float32)
    log_odds = estimate.log_odds + decisions.correction(keys, estimate.probabilities, features)
    if sources is not None:  # a record that is spoken for leaves its other candidates free
        verdicts = decisions.verdicts(keys)
        undecided = log_odds.clip(max=SUREST_LOG_ODDS - 10)
        log_odds = np.where(verdicts == UNDECIDED, undecided, SUREST_LOG_ODDS * (2 * verdicts - 1))
    return replace(estimate, probabilities=pair_probabilities(keys, log_odds, sources), log_odds=log_odds)
