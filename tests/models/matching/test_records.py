import csv
import random

import numpy as np
import pytest

from relatrix_models.data.graph import unpack
from relatrix_models.data.table import Column
from relatrix_models.fitting.control import Control
from relatrix_models.matching.clusters import cluster
from relatrix_models.matching.decisions import UNDECIDED, Decisions, most_instructive
from relatrix_models.matching.record_pairs import pairs_between_tables, pairs_in_table
from relatrix_models.matching.records.fields import read_fields
from relatrix_models.matching.rivals import Sources, pair_keys, pair_probabilities

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def decided(count, *rows):
    return Decisions.of(count, np.array(rows, dtype=np.int64).reshape(-1, 3))


def keys_of(*pairs):
    return pair_keys(*np.array(pairs).T)


def fields_of(rows):
    columns = enumerate(zip(*rows, strict=True))
    return read_fields([Column.from_texts(f"c{at}", [cell or None for cell in cells])] for at, cells in columns)


def search(rows, first_source=None, decisions=()):
    """The pairs' probabilities, and the clusters."""
    fields = fields_of(rows)
    decisions = decided(len(rows), *decisions)
    if first_source is None:
        found = pairs_in_table(fields, decisions, Control())
    else:
        found = pairs_between_tables(fields, first_source, (False, False), decisions, Control())
    keys, chances = found.keys, decisions.obeyed(found.keys, found.probabilities)
    labels = cluster(decisions.groups, decisions.apart, keys, chances, 0.5)
    groups = [np.flatnonzero(labels == label).tolist() for label in np.flatnonzero(np.bincount(labels) > 1)]
    return dict(zip(zip(*(end.tolist() for end in unpack(keys)), strict=True), chances, strict=True)), groups


def read(path):
    return list(csv.reader(path.read_text(encoding="utf-8").splitlines()))[1:]


@pytest.fixture(scope="module")
def papers(reference_data):
    """Title, authors, venue and year of distinct papers."""
    return [row[1:] for row in read(reference_data / "records/dblp-acm/dblp.csv")[:300]]


def test_products_are_matched_though_half_have_no_match_and_decisions_teach(reference_data):
    abt, buy, true = (read(reference_data / f"records/abt-buy/{name}.csv") for name in ("abt", "buy", "matches"))
    places = {row[0]: place for place, row in enumerate(abt[:500] + buy[:500])}
    rows = [row[1:3] for row in abt[:500] + buy[:500]]
    true = {tuple(sorted(map(places.get, pair))) for pair in true if places.keys() >= set(pair)}

    def errors(groups):
        return true ^ set(map(tuple, groups))

    chances, groups = search(rows, 500)
    assert len(errors(groups)) < 0.2 * len(true)
    assert np.mean([pair in true for pair, chance in chances.items() if chance >= 0.9]) > 0.9
    pairs = list(chances)
    places = most_instructive(keys_of(*pairs), np.array(list(chances.values())), np.arange(len(rows)), 30)
    asked = {pairs[place] for place in places}
    taught, later = search(rows, 500, [(*pair, pair in true) for pair in asked])
    assert len(errors(later)) < len(errors(groups))
    # Wrong answers show that they also move pairs which share no record with them.
    misled, _ = search(rows, 500, [(*pair, False) for pair in asked])
    others = [pair for pair in pairs if set(pair).isdisjoint(np.ravel(list(asked)))]
    assert sum(misled[pair] for pair in others) < sum(taught[pair] for pair in others) - 3


def test_distinct_records_stay_apart_and_three_or_thirty_names_make_one_cluster(papers):
    assert len(search(papers)[1]) <= 0.01 * len(papers)
    rng = random.Random(0)

    def misspelt(text):
        at = rng.randrange(len(text))
        return text[:at] + rng.choice(["", "e", "th"]) + text[at + 1 :]

    copies = [[misspelt(papers[n][0]), rng.choice([papers[n][1], ""]), *papers[n][2:]] for n in [0] * 29 + [1] * 2]
    groups = search(papers + copies)[1]
    assert [0, *range(300, 329)] in groups
    assert [1, 329, 330] in groups
    assert len(groups) <= 2 + 0.01 * len(papers)


def test_a_rare_value_counts_for_more_and_a_missing_one_is_no_disagreement(papers):
    title = papers[0][0]
    first = [[*row[:2], "common" if n % 2 else f"rare{chr(97 + n % 20)}"] for n, row in enumerate(papers)]

    def weight(left, right):
        rows = [*first[2:], [title, "", left], [" ".join(title.split()[:-2]), "", right]]
        _, weights = pairs_in_table(fields_of(rows), decided(300), Control()).explain(np.array([298]), np.array([299]))
        return weights[-1, 0]

    assert weight("rarea", "rarea") > weight("common", "common") > weight("common", "") == 0 > weight("common", "rarea")


def test_one_pair_does_not_chain_two_clusters_and_a_decision_keeps_them_apart():
    sure = [(0, 1), (0, 2), (1, 2), (3, 4), (3, 5), (4, 5)]
    keys = keys_of(*sure, (2, 3), (1, 3), (2, 4))

    def clusters(across, *rows):
        decisions = decided(6, *rows)
        return len(set(cluster(decisions.groups, decisions.apart, keys, np.array([0.99] * 6 + across), 0.5)))

    assert clusters([0.8, 0.1, 0.1]) == 2
    assert clusters([0.8, 0.7, 0.7]) == 1
    assert clusters([0.8, 0.7, 0.7], (0, 5, 0)) == 2


def test_two_candidates_for_one_record_share_its_chance():
    chances = pair_probabilities(keys_of((0, 2), (1, 2)), np.log([6.0, 3.0]), Sources(2, 1))
    assert chances == pytest.approx([0.6, 0.3])


def test_decisions_imply_others_and_the_newest_win_a_contradiction():
    asked = keys_of((0, 2), (0, 3), (0, 4))
    assert decided(5, (0, 1, 1), (1, 2, 1), (2, 3, 0)).verdicts(asked).tolist() == [1, 0, UNDECIDED]
    triangle = keys_of((0, 1), (1, 2), (0, 2))
    assert decided(3, (0, 1, 1), (1, 2, 1), (0, 2, 0)).verdicts(triangle).tolist() == [0, 1, 0]
    assert decided(3, (0, 2, 0), (0, 1, 1), (1, 2, 1)).verdicts(triangle).tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "spellings",
    [
        ("+44 20 7946 0958", "020 7946 0958", "+44 (0)20 7946 0958", "(+44) 2079460958"),
        ("+1 415 555 0100", "(415) 555-0100", "415.555.0100", "+14155550100"),
        ("+353 1 555 0123 4", "01 555 01234"),
    ],
)
def test_a_telephone_number_is_one_value_with_or_without_its_country_code(spellings):
    (field,) = fields_of([[spelling] for spelling in (*spellings, "+1 415 555 0101")])
    assert (field.codes == field.codes[0]).tolist() == [True] * len(spellings) + [False]


def test_long_decimal_numbers_are_not_taken_for_telephone_numbers():
    (field,) = fields_of([["1234567.891"], ["12345678.91"], ["none"]])
    assert len(field.texts) == 3


@pytest.mark.parametrize(("amounts", "matched"), [(np.arange(100, 90_000) / 100, 60), ([2.5, 3, 3.5], 0)])
def test_two_ledgers_match_by_date_and_amount_unless_chance_explains_it(amounts, matched):
    rng = np.random.default_rng(0)
    rows = np.array([*range(100), *range(100 - matched, 200 - matched)])
    days, paid = rng.integers(19_000, 19_100, 200).astype(float), rng.choice(amounts, 200)
    fields = read_fields([[Column("day", "date", days[rows])], [Column("amount", "number", paid[rows])]])
    found = pairs_between_tables(fields, 100, (False, False), decided(200), Control())
    left, right = unpack(found.keys[found.probabilities >= 0.5])
    assert rows[left].tolist() == rows[right].tolist() == list(range(100 - matched, 100))
