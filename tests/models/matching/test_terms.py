import numpy as np
import pytest

from relatrix_models.data.graph import Graph
from relatrix_models.fitting import from_tensors, to_tensors
from relatrix_models.matching.terms import TermEquality, fit_term_equality
from relatrix_models.papers.tasks import Numbering, family_facts

FAMILY = Numbering.of(family_facts()).graph(family_facts())


@pytest.fixture(scope="module", params=[FAMILY, Graph.plain(np.array([[0, 0, 0]]))], ids=["family", "one loop"])
def terms(request):
    return from_tensors(TermEquality, to_tensors(fit_term_equality(request.param, [], seed=0)))


def chances(*values, length=400):
    return np.pad(np.array(values, dtype=np.float32), (0, length - len(values)))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1,), (1,)),
        ((1, 1, 1), (1, 1, 1)),
        ((1,) * 300, (1,) * 300),
        ((0.6, 0.05, 0.02), (1,)),
        ((0.8, 0.7, 0.03), (1, 1)),
        ((0.9, 0.1), (0.5, 0, 0.04)),
    ],
)
def test_the_same_set_is_equal_whether_stored_or_predicted(terms, left, right):
    assert terms.probability(chances(*left), chances(*right)) > 0.9


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1,), (0, 1)),
        ((1, 1), (1,)),
        ((1,) * 300, (1,) * 299),
        ((0.05, 0.7), (1,)),
        ((0.9, 0.9), (1,)),
        ((0.03, 0.001), (1,)),
        ((0.03,), (0.03,)),
        ((), ()),
        ((), (1,)),
    ],
)
def test_other_sets_and_terms_with_no_answer_are_not(terms, left, right):
    assert terms.probability(chances(*left), chances(*right)) < 0.1


def test_order_and_number_of_candidates_do_not_matter(terms):
    left, right = chances(0.7, 0.3), chances(1, 0, 0.1)
    expected = terms.probability(left, right)
    assert terms.probability(right[::-1], left[::-1]) == expected
    assert terms.probability(left[:3], right[:3]) == expected
    assert terms.probability(chances(1, length=1), chances(1, length=1)) > 0.9


def test_trust_in_a_predicted_step_is_learned_from_held_out_facts():
    def trial(shift):
        def predict(anchors, links):
            rows, answers = FAMILY.answers.to_each(anchors, links)
            predicted = np.zeros((len(anchors), FAMILY.entities), dtype=np.float32)
            predicted[rows, (answers + shift) % FAMILY.entities] = 0.35
            return predicted

        return fit_term_equality(FAMILY, [(predict, FAMILY.facts)], seed=0).probability(chances(0.35), chances(1))

    assert trial(shift=1) < 0.5 < trial(shift=0)
