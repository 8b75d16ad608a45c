from collections import Counter

import numpy as np
import pytest

from relatrix_models.papers import matrices, pairs, rectifiers, tasks


def test_the_worlds_have_the_papers_sizes():
    family = tasks.family_facts()
    worlds = family, tasks.family_definitions(), tasks.arithmetic_facts(), tasks.addition_definitions()
    assert [len(set(facts)) for facts in worlds] == [len(facts) for facts in worlds] == [112, 12, 288, 36]
    sizes = Counter(relation for _, relation, _ in family)
    assert [sizes[f"has_{kin}"] for kin in ("father", "aunt", "sister", "nephew")] == [12, 8, 6, 8]
    assert {end for *question, end in family if question == ["Colin", "has_uncle"]} == {"Arthur", "Charles"}
    assert {("3", "plus", "+3"), ("3", "minus", "+9"), ("+3", "inverse", "+9")} <= set(tasks.addition_definitions())


def test_the_published_figures_have_the_papers_sums():
    sums = [sum(row.published for row in table.experiments) for table in matrices.tables().values()]
    assert sums == pytest.approx([30.8, 3.6, 10.0, 8.4, 17.6])


@pytest.mark.parametrize(
    ("scores", "expected"), [([0, 3, 2, 1], 0), ([0, 3, 1, 2], 1), ([9, 1, 2, 8], 2), ([0] * 4, 2)]
)
def test_an_answer_must_be_among_as_many_as_its_question_has(scores, expected):
    facts = [("a", "r", "b"), ("a", "r", "c"), ("d", "r", "a")]
    world = tasks.Numbering.of(facts).graph(facts)
    assert (
        matrices.errors(lambda anchors, links: np.tile(scores, (len(anchors), 1)), world, world.facts[:2]) == expected
    )


@pytest.mark.parametrize(("length", "count"), [(2, 4), (5, 32), (10, 1000), (100, 1000)])
def test_equal_pairs_are_half_and_none_is_both_taught_and_tested(length, count):
    taught, tested = rectifiers.equality(length, np.random.default_rng(0))
    both = taught + tested
    assert np.array_equal(both.labels, (both.left == both.right).all(axis=1))
    assert len(np.unique(both.left[both.labels], axis=0)) == count == np.sum(~both.labels)
    assert tested.labels.sum() == np.sum(~tested.labels) == count // 4


def test_coverage_shows_every_tested_vector_on_both_sides():
    random = np.random.default_rng(0)
    taught, tested = rectifiers.equality(5, random)
    covered = pairs.covering(taught, tested, True, random)
    unequal = covered[~covered.labels]
    assert len(covered.labels) == len(taught.labels)
    for side in (unequal.left, unequal.right):
        assert set(map(tuple, tested.left[tested.labels])) <= set(map(tuple, side))


def test_the_other_tasks_labels():
    assert (pairs.at_least(3).labels.sum(), pairs.digit_sum(3).labels.sum()) == (36, 64 - 1 - 6 - 15)
    turned = pairs.reversal(4, np.random.default_rng(0))
    assert np.array_equal(turned.labels, (turned.left[:, ::-1] == turned.right).all(axis=1))
