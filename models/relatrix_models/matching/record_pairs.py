"""Likely pairs among the rows of one table, or between two. Equal rows are set aside, and the rest are searched."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.graph import Doubles, Floats, Ids, Mask, pack, spans, unpack
from relatrix_models.fitting.control import Control
from relatrix_models.matching.clusters import cluster, number_in_order
from relatrix_models.matching.decisions import Decisions
from relatrix_models.matching.records.comparison import Records, compare
from relatrix_models.matching.records.copies import copy_probabilities
from relatrix_models.matching.records.fields import Field, group_equal_records
from relatrix_models.matching.records.redundancy import choose_fields
from relatrix_models.matching.records.search import Estimate, search
from relatrix_models.matching.records.weighing import weigh
from relatrix_models.matching.rivals import Sources, pair_keys

_LEAST_REPEATS = 0.04  # the share of a table's rows that must repeat another, for it to count as repeating things
_LIKELY_REPEAT = 0.8
_SURE_REPEAT = 0.995
_LEAST_VOTE = 0.3  # the share of a cluster's rows that must have one match, for the others to get it too


@dataclass(frozen=True, eq=False)
class RecordPairs:
    """Pairs of rows. Between two tables, the right one's rows are numbered after the left one's."""

    keys: Ids  # ascending
    probabilities: Doubles
    sources: Sources | None
    records: Records  # those that were searched, with the fields that were compared
    record_of_rows: Ids
    estimate: Estimate

    def explain(self, left: Ids, right: Ids) -> tuple[Floats, Floats]:
        """For any pairs of rows, (fields, pairs): each field's similarity, or NaN for a blank, and its match weight."""
        compared = compare(self.records, pair_keys(self.record_of_rows[left], self.record_of_rows[right]))
        if not self.estimate.weights:
            return compared.similarity, np.zeros_like(compared.similarity)
        return compared.similarity, weigh(self.records.fields, self.estimate.weights, compared, self.estimate.partition)


def pairs_in_table(fields: Sequence[Field], decisions: Decisions, control: Control) -> RecordPairs:
    """Of rows that are equal in every field, the first stands for all, and each of the others is paired with it."""
    record_of_rows = number_in_order(group_equal_records(fields))
    first_rows = np.unique(record_of_rows, return_index=True)[1]
    distinct_fields = [field.take(first_rows) for field in fields]
    records, estimate = search(choose_fields(distinct_fields), None, decisions.of_groups(record_of_rows), control)

    left, right = unpack(estimate.keys)
    copies = np.flatnonzero(first_rows[record_of_rows] != np.arange(len(record_of_rows)))
    originals = record_of_rows[copies]
    # An equal row is no less likely a duplicate than one that is merely alike.
    of_copies = copy_probabilities(distinct_fields, np.bincount(record_of_rows))
    np.maximum.at(of_copies, np.append(left, right), np.tile(estimate.probabilities, 2))
    keys = np.append(pair_keys(first_rows[left], first_rows[right]), pair_keys(first_rows[originals], copies))
    order = np.argsort(keys)
    probabilities = np.append(estimate.probabilities, of_copies[originals])
    return RecordPairs(keys[order], probabilities[order], None, records, record_of_rows, estimate)


def pairs_between_tables(
    fields: Sequence[Field],
    left_count: int,
    repeats: tuple[bool | None, bool | None],
    decisions: Decisions,
    control: Control,
) -> RecordPairs:
    """``fields`` have the left table's rows first.

    ``repeats`` says of each table whether it may list a thing many times. Unless that is false, the table is
    deduplicated first. Where it is None, the outcome decides.
    """
    rows = np.arange(len(fields[0].codes))
    things = rows.copy()
    noticed = [False, False]
    for position, side in enumerate(np.split(rows, [left_count])):
        if repeats[position] is not False:
            things[side], does_repeat = _find_things(fields, side, control.part(position / 4, (position + 1) / 4))
            noticed[position] = bool(repeats[position]) or does_repeat
    left_repeats, right_repeats = noticed

    # Of a table that hardly repeats, one row of each thing is searched, so that two of them do not compete.
    is_searched = (things == rows) | np.where(rows < left_count, left_repeats, right_repeats)
    searched = np.flatnonzero(is_searched)
    record_of_rows = searched.searchsorted(np.where(is_searched, rows, things))
    left_searched = int(is_searched[:left_count].sum())
    sources = Sources(left_searched, len(searched) - left_searched, left_repeats, right_repeats)
    searched_fields = choose_fields([field.take(searched) for field in fields])
    records, estimate = search(searched_fields, sources, decisions.of_groups(record_of_rows), control.part(0.5, 1))

    left, right = (searched[end] for end in unpack(estimate.keys))
    left, right, probabilities = _share_matches(left, right, estimate.probabilities, things, is_searched)
    right, left, probabilities = _share_matches(right, left, probabilities, things, is_searched)
    keys = pair_keys(left, right)
    order = np.argsort(keys)
    sources = replace(sources, left_count=left_count, right_count=len(rows) - left_count)
    return RecordPairs(keys[order], probabilities[order], sources, records, record_of_rows, estimate)


def _find_things(fields: Sequence[Field], rows: Ids, control: Control) -> tuple[Ids, bool]:
    """For each of these rows, the first that is the same thing; and whether the table repeats things.

    A few likely pairs in a table are as often look-alikes, so there only the surest are joined.
    """
    undecided = Decisions.none(len(rows))
    found = pairs_in_table([field.take(rows) for field in fields], undecided, control)
    things = rows[cluster(undecided.groups, undecided.apart, found.keys, found.probabilities, _LIKELY_REPEAT)]
    if np.mean(things != rows) >= _LEAST_REPEATS:
        return things, True
    return rows[cluster(undecided.groups, undecided.apart, found.keys, found.probabilities, _SURE_REPEAT)], False


def _share_matches(
    rows: Ids, partners: Ids, probabilities: Doubles, things: Ids, is_searched: Mask
) -> tuple[Ids, Ids, Doubles]:
    """The same pairs, where each row with no match gets those that a good part of its thing's rows have."""
    is_match = probabilities >= 0.5
    votes, vote_ids, counts = np.unique(
        pack(things[rows[is_match]], partners[is_match]), return_inverse=True, return_counts=True
    )
    voting_things, voted_partners = unpack(votes)
    means = np.bincount(vote_ids, probabilities[is_match], len(votes)) / counts
    voters = np.bincount(things, is_searched)[voting_things]
    carried = np.flatnonzero(counts >= _LEAST_VOTE * voters)

    unmatched = np.setdiff1d(np.arange(len(things)), rows[is_match])
    carried_counts = np.bincount(voting_things[carried], minlength=len(things))
    starts = carried_counts.cumsum() - carried_counts
    heirs, positions = spans(starts[things[unmatched]], carried_counts[things[unmatched]])
    new_rows = unmatched[heirs]
    new_partners = voted_partners[carried[positions]]
    is_kept = ~np.isin(pack(rows, partners), pack(new_rows, new_partners))
    return (
        np.append(rows[is_kept], new_rows),
        np.append(partners[is_kept], new_partners),
        np.append(probabilities[is_kept], 0.5 + (means[carried[positions]] - 0.5) * _LIKELY_REPEAT),
    )
